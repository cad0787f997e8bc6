"""Launches the counting kernels."""

import functools
from typing import Any

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.counts.pairs import (
    Coding,
    ListedCells,
    Rule,
    Tables,
    table_shape,
    zero_tables,
)
from gpumetrics._kernels.scores.one_pass_cuda import (
    COUNTS_CLASSES,
    COUNTS_PAIRS,
    MOST_CLASSES,
    Consumer,
    one_pass,
)
from gpumetrics._kernels.scores.reduction import Need
from gpumetrics._kernels.shared.tally_cuda import (
    SHARED_BYTES,
    TallyPlan,
    plan_tally,
    power_of_two_lanes,
)
from gpumetrics._runtime.arguments import PACKET_BYTES, has_packed_rows
from gpumetrics._runtime.launcher import BLOCK, FLOATS, Kernel, blocks_for, combinations
from gpumetrics._runtime.launches import Grid, bind_launch, ends_of
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

_LABELS = "int64"  # the variant that reads predicted labels, whatever their dtype
PREDICTIONS = combinations((_LABELS, *FLOATS))
_PACKED_LABELS = ("int64", "int32", "uint8")

COUNT = Kernel("_kernels/counts/pairs.cu", "count_labels", PREDICTIONS)
COUNT_PACKED = Kernel(
    "_kernels/counts/pairs.cu", "count_packed_labels", combinations(_PACKED_LABELS)
)
LIST_PAIRS = Kernel("_kernels/counts/pairs.cu", "list_label_pairs", PREDICTIONS)


def _plan_for_label_range(tables: Tables) -> TallyPlan:
    """All the room that its table may need, which the kernel divides into copies."""
    cell_bytes = 4 if tables.weights is None else 12
    cells = min(tables.counts.size, SHARED_BYTES // cell_bytes)
    return TallyPlan(cells, 1, cells * cell_bytes)


def variant_for(pred: Array, coding: Coding) -> tuple[str] | None:
    """None for scores that are left to the portable code, such as integers."""
    if coding.rule == Rule.LABEL:
        return (_LABELS,)
    is_read = pred.dtype.name in FLOATS and pred.shape[1] <= MOST_CLASSES
    return (pred.dtype.name,) if is_read else None


def with_cut_as_key(coding: Coding, pred: Array) -> Coding:
    """The `Coding` of pairs.cuh."""
    address = 0 if coding.label_range is None else coding.label_range.data.ptr
    return coding._replace(cut=_key_at_most(coding.cut, max(4, pred.itemsize)), label_range=address)


@functools.lru_cache
@np.errstate(all="ignore")
def _key_at_most(cut: float, itemsize: int) -> int:
    """The `order_key`, as in screening.cuh, of the greatest float that is not above the cut."""
    nearest = np.array(cut, f"f{itemsize}")
    magnitude = int(np.abs(nearest).view(f"i{itemsize}"))
    return (magnitude if nearest > 0 else -magnitude) - int(float(nearest) > cut)


def count_labels(samples: Samples, faults: Faults, coding: Coding, pairs: bool) -> Any:
    if not variant_for(samples.pred, coding):
        return NotImplemented
    tables = zero_tables(samples, *table_shape(coding, pairs))
    commit(label_adder(samples, faults, coding, pairs, tables)(samples))
    return tables


def label_adder(
    samples: Samples, faults: Faults, coding: Coding, pairs: bool, tables: Tables
) -> Any:
    if not (variant := variant_for(samples.pred, coding)):
        return NotImplemented
    if coding.rule == Rule.ARGMAX:
        kind, is_logit = COUNTS_PAIRS if pairs else COUNTS_CLASSES, not coding.probabilities
        consumer = Consumer(faults, Need.LABEL, kind, not is_logit, is_logit, *tables)
        return one_pass(samples, consumer)
    plan, block = plan_tally(tables), BLOCK
    if coding.label_range is not None:  # larger blocks, since few fit beside so much shared memory
        plan, block = _plan_for_label_range(tables), 2 * BLOCK
    coding, entries = with_cut_as_key(coding, samples.pred), samples.true.shape[1]
    if tables.weights is None and coding.rule == Rule.LABEL and _are_plain_labels(samples):
        return bind_launch(
            COUNT_PACKED,
            Grid(entries * samples.true.itemsize, block * PACKET_BYTES),
            *(samples, faults, coding, pairs, tables.counts, plan.cells, plan.copies),
            variant=(samples.true.dtype.name,),
            block=block,
            shared_bytes=plan.shared_bytes,
        )
    return bind_launch(
        COUNT,
        Grid(entries, block),
        *(samples, faults, coding, pairs, *tables, plan.cells, plan.copies),
        variant=variant,
        block=block,
        shared_bytes=plan.shared_bytes,
    )


def _are_plain_labels(samples: Samples) -> bool:
    true, pred = samples.true, samples.pred
    return (
        all(extra is None for extra in (samples.mask, samples.groups))
        and true.dtype == pred.dtype
        and true.dtype.name in _PACKED_LABELS
        and has_packed_rows(true)
        and has_packed_rows(pred)
    )


def _team_size(scores: Array) -> int:
    """Lanes share a run of adjacent scores; otherwise neighbours read neighbouring samples."""
    if scores.strides[1] != scores.itemsize:
        return 1
    return power_of_two_lanes(scores.shape[1] * scores.itemsize // PACKET_BYTES)


def list_pairs(samples: Samples, faults: Faults, coding: Coding) -> Any:
    if not (variant := variant_for(samples.pred, coding)):
        return NotImplemented
    n, weights, team = samples.true.size, samples.weights, _team_size(samples.pred)
    cells, coding = cupy.empty(n, cupy.int64), with_cut_as_key(coding, samples.pred)
    tables = Tables(cupy.empty_like(cells), None if weights is None else cupy.empty(n))
    LIST_PAIRS(blocks_for(n * team), samples, faults, coding, team, cells, *tables, variant=variant)
    return cells, tables


def pair_lister(samples: Samples, faults: Faults, coding: Coding, listed: ListedCells) -> Any:
    if not (variant := variant_for(samples.pred, coding)):
        return NotImplemented
    entries, team = samples.true.shape[1], _team_size(samples.pred)
    coding, ends = with_cut_as_key(coding, samples.pred), ends_of(listed, entries)
    outputs = ends["cells"], ends["counts"], ends.get("weights")
    arguments = samples, faults, coding, team, *outputs
    return bind_launch(LIST_PAIRS, Grid(entries * team), *arguments, variant=variant)
