"""Rank areas with weights or wide keys: one walk down the sorted samples."""

import itertools
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.ranking.areas import Segments
from gpumetrics._kernels.ranking.steps import Areas, ratio
from gpumetrics._kernels.shared.keys_numba import sorted_samples
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._runtime.threads import parallel_map, split

_PER_THREAD = 1 << 18
_ROWS_PER_TALLY = 16
_PADDING = 2  # tallies, so that no two workers write to one cache line

# What `_walk` keeps per segment: sums with their rounding errors, and where the open step began.
_SUMS = ("positives", "negatives", "tp", "fp", "roc", "precision")
_FLOATS = (*_SUMS, *(f"{name}_error" for name in _SUMS), "tp_above", "fp_above")
_TALLY = np.dtype([*((name, np.float64) for name in _FLOATS), ("open_step", np.int64)], align=True)


def walked_areas(part: Segments, max_fpr: float) -> Areas:
    """Any weights and segments: one sort by score, and running sums per segment."""
    is_new, columns = sorted_samples(part.scores, [part.sides, part.weights, part.segments])
    runs = _whole_steps(is_new, at_least=max(_PER_THREAD, _ROWS_PER_TALLY * part.n_segments))
    rows = [_cut(run, *columns) for run in runs]
    tallies = np.zeros((len(runs), part.n_segments + _PADDING), _TALLY)[:, : part.n_segments]
    parallel_map(lambda i: _total(*rows[i], tallies[i]), range(len(runs)))
    for reached, side in (("tp", "positives"), ("fp", "negatives")):
        so_far = tallies[side].cumsum(axis=0)
        tallies[reached][1:] = tallies[f"{reached}_above"][1:] = so_far[:-1]
        tallies[side] = so_far[-1]
    parallel_map(lambda i: _walk(is_new[runs[i]], *rows[i], max_fpr, tallies[i]), range(len(runs)))
    positives, negatives = tallies["positives"][0], tallies["negatives"][0]
    roc, precision = tallies["roc"].sum(axis=0), tallies["precision"].sum(axis=0)
    return Areas(positives, negatives, ratio(roc, negatives), ratio(precision, positives))


def _cut(
    run: slice, sides: Array, weights: Array, segments: Array
) -> tuple[HostArray, HostArray | None, HostArray | None]:
    return (
        sides[run],
        None if weights is None else weights[run],
        None if segments is None else segments[run],
    )


def _whole_steps(is_new: HostArray, *, at_least: int) -> list[slice]:
    """A run of the sorted samples per worker, cut only between different scores."""
    even = (run.start for run in split(len(is_new), at_least=at_least)[1:])
    cuts = {start + int(is_new[start:].argmax()) for start in even}
    bounds = [0, *sorted(cut for cut in cuts if is_new[cut]), len(is_new)]
    return [slice(*pair) for pair in itertools.pairwise(bounds)]


@subroutine
def _add(total: float, error: float, value: float) -> tuple[float, float]:
    """Kahan's summation: a hundred million equal weights would drift by more than 1e-9."""
    corrected = value - error
    return total + corrected, ((total + corrected) - total) - corrected


@lean_kernel
def _total(
    sides: HostArray, weights: HostArray | None, segments: HostArray | None, tallies: HostArray
) -> None:
    for i in range(len(sides)):
        t = tallies[0 if segments is None else segments[i]]
        weight = 1.0 if weights is None else weights[i]
        gain, loss = weight * (sides[i] == 1), weight * (sides[i] == 0)
        t.positives, t.positives_error = _add(t.positives, t.positives_error, gain)
        t.negatives, t.negatives_error = _add(t.negatives, t.negatives_error, loss)


@lean_kernel
def _walk(
    is_new: HostArray,
    sides: HostArray,
    weights: HostArray | None,
    segments: HostArray | None,
    max_fpr: float,
    tallies: HostArray,
) -> None:
    """A segment's step is closed when the segment next meets a lower score."""
    step = 0
    for i in range(len(sides)):
        step += is_new[i]
        t = tallies[0 if segments is None else segments[i]]
        if t.open_step != step:
            t.open_step = step
            _close_step(t, max_fpr)
        weight = 1.0 if weights is None else weights[i]
        t.tp, t.tp_error = _add(t.tp, t.tp_error, weight * (sides[i] == 1))
        t.fp, t.fp_error = _add(t.fp, t.fp_error, weight * (sides[i] == 0))
    for t in tallies:
        _close_step(t, max_fpr)


@subroutine
def _close_step(t: Any, max_fpr: float) -> None:
    """Adds the terms of `steps._terms` to one tally."""
    gain, width = t.tp - t.tp_above, t.fp - t.fp_above
    rise, room = gain, max(max_fpr * t.negatives - t.fp_above, 0.0)
    if max_fpr < 1 and width > room:
        rise, width = gain * (2 - room / width), room
    if t.positives != 0:
        t.roc, t.roc_error = _add(t.roc, t.roc_error, width * ((t.tp - rise / 2) / t.positives))
    if t.tp + t.fp != 0:
        term = gain * (t.tp / (t.tp + t.fp))
        t.precision, t.precision_error = _add(t.precision, t.precision_error, term)
    t.tp_above, t.fp_above = t.tp, t.fp
