"""Launches the counting kernels."""

from typing import NamedTuple

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.arguments import is_packed
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.launcher import WARP, Kernel, blocks_for, combinations
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.counts.pairs import Coding, Tables

LANES = combinations((1, WARP))
_PACKED_LABELS = ("int64", "int32", "uint8")
_SHARED_BYTES = 40 << 10  # under the default limit, beside a kernel's static arrays
_SPARE_COPY_BYTES = 16 << 10  # more copies are not worth fewer resident blocks

COUNT = Kernel("counts/pairs.cu", "count_labels", LANES)
COUNT_PACKED = Kernel("counts/pairs.cu", "count_packed_labels", combinations(_PACKED_LABELS))
LIST_PAIRS = Kernel("counts/pairs.cu", "list_label_pairs", LANES)


class TallyPlan(NamedTuple):
    """How `Tally` in pairs.cuh uses shared memory."""

    cells: int
    copies: int
    shared_bytes: int


def plan_tally(tables: Tables, entries: int) -> TallyPlan:
    cells = tables.counts.size
    copy_bytes = cells * (4 if tables.weights is None else 12)
    # Clearing and flushing a block's table must cost less than the samples that go into it.
    if copy_bytes > _SHARED_BYTES or not 0 < cells <= entries:
        copies = 0
    else:
        copies = 1 << (min(WARP, max(1, _SPARE_COPY_BYTES // copy_bytes)).bit_length() - 1)
    return TallyPlan(cells, copies, copies * copy_bytes)


def count_pairs(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    return _count(samples, faults, coding, tables, pairs=True)


def count_classes(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    return _count(samples, faults, coding, tables, pairs=False)


def _count(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, *, pairs: bool
) -> Tables:
    n = samples.true.size
    plan = plan_tally(tables, n)
    if tables.weights is None and not coding.rule and _are_plain_labels(samples):
        COUNT_PACKED(
            blocks_for(-(-samples.true.nbytes // 16)),
            *(samples.true, samples.pred, n, faults, coding, pairs),
            *(tables.counts, plan.cells, plan.copies),
            variant=(samples.true.dtype.name,),
            shared_bytes=plan.shared_bytes,
        )
        return tables
    lanes = _lanes_per_sample(samples)
    COUNT(
        blocks_for(n * lanes),
        *(samples, faults, coding, pairs, *tables, plan.cells, plan.copies),
        variant=(lanes,),
        shared_bytes=plan.shared_bytes,
    )
    return tables


def _are_plain_labels(samples: Samples) -> bool:
    true, pred = samples.true, samples.pred
    return (
        all(extra is None for extra in (samples.mask, samples.groups, samples.ignore_index))
        and true.dtype == pred.dtype
        and true.dtype.name in _PACKED_LABELS
        and is_packed(true)
        and is_packed(pred)
    )


def _lanes_per_sample(samples: Samples) -> int:
    """A warp reads a long run of adjacent scores together; otherwise neighbours read neighbours."""
    scores = samples.pred
    return WARP if scores.shape[1] >= WARP and scores.strides[1] == scores.itemsize else 1


def list_pairs(samples: Samples, faults: Faults, coding: Coding) -> tuple[Array, Tables]:
    n, weights, lanes = samples.true.size, samples.weights, _lanes_per_sample(samples)
    cells = cupy.empty(n, cupy.int64)
    tables = Tables(cupy.empty_like(cells), None if weights is None else cupy.empty(n))
    LIST_PAIRS(blocks_for(n * lanes), samples, faults, coding, cells, *tables, variant=(lanes,))
    return cells, tables
