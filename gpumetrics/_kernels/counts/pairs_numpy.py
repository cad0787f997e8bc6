"""Counting on the host: each thread counts a run of chunks into a table of its own."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.counts.pairs import Coding, Tables, count_chunks, table_shape
from gpumetrics._kernels.scores.reduction import row_chunks
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_FEW_SAMPLES = 4096


def count_labels(samples: Samples, faults: Faults, coding: Coding, pairs: bool) -> Tables:
    return count_on_threads(count_chunks, row_chunks(samples), faults, coding, pairs)


def count_on_threads(
    count: Callable[..., Tables],
    chunks: Sequence[Samples],
    faults: Faults,
    coding: Coding,
    pairs: bool,
) -> Tables:
    """`count` is a back end's form of `count_chunks`."""
    chunk_size, groups = chunks[0].true.size, max(chunks[0].n_groups, 1)
    if not pairs and chunk_size * len(chunks) > max(_FEW_SAMPLES, 16 * coding.n_true**2 * groups):
        # A table of pairs takes one addition per sample, and one of classes takes two.
        return count_on_threads(count, chunks, faults, coding, pairs=True).map(_as_classes)
    if len(chunks) == 1:
        return count(chunks, faults, coding, pairs)
    cells = groups * math.prod(table_shape(coding, pairs))
    runs = split(len(chunks), at_least=1 + cells // chunk_size)  # more samples than cells in each
    count_run = functools.partial(count, faults=faults, coding=coding, pairs=pairs)
    return functools.reduce(Tables.plus, parallel_map(count_run, [chunks[run] for run in runs]))


def _as_classes(pairs: HostArray) -> HostArray:
    """Without subtracting, which would cancel with weights."""
    wrong = pairs * ~np.eye(pairs.shape[-1], dtype=bool)
    return np.stack([np.diagonal(pairs, 0, -2, -1), wrong.sum(-1), wrong.sum(-2)], axis=-1)
