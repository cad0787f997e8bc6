"""Launches the multilabel kernel."""

from typing import Any

from gpumetrics._kernels.counts.multilabel import LabelTables, Shares, zero_label_tables
from gpumetrics._kernels.counts.pairs import Coding
from gpumetrics._kernels.counts.pairs_cuda import (
    PREDICTIONS,
    variant_for,
    with_cut_as_key,
)
from gpumetrics._kernels.shared.tally_cuda import plan_tally, power_of_two_lanes
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

COUNT_ROWS = Kernel("_kernels/counts/multilabel.cu", "count_label_rows", PREDICTIONS)

_LABELS_PER_LANE = 2  # at least, so that few lanes idle on a row's last trip


def count_multilabel(samples: Samples, faults: Faults, coding: Coding, shares: Shares) -> Any:
    if not variant_for(samples.pred, coding):
        return NotImplemented
    tables = zero_label_tables(samples)
    commit(multilabel_adder(samples, faults, coding, shares, tables)(samples))
    return tables


def multilabel_adder(
    samples: Samples, faults: Faults, coding: Coding, shares: Shares, tables: LabelTables
) -> Any:
    if not (variant := variant_for(samples.pred, coding)):
        return NotImplemented
    width = samples.true.shape[1]
    plan, coding = plan_tally(tables), with_cut_as_key(coding, samples.pred)
    team = power_of_two_lanes(width // _LABELS_PER_LANE)
    return bind_launch(
        COUNT_ROWS,
        Grid(team),
        *(samples, faults, coding, team, *shares, *tables, plan.cells, plan.copies, tables.rows),
        variant=variant,
        shared_bytes=plan.shared_bytes,
    )
