"""Exact areas under curves whose scores no one process holds.

Each block sorts its scores into steps and cuts them at the same scores as every other block. One
task then takes all steps of a range, and needs to know of the rest only the weight above it.
Equal scores are merged into one step before they are sent, so ties never overload a task.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._dask.blocks import BlockReader, Blocks, unless_none
from gpumetrics._dask.score_sketch import (
    RankedSamples,
    Sketch,
    SketchSummary,
    rankings_in,
)
from gpumetrics._inputs.batch import InputOptions
from gpumetrics._inputs.labels import positions
from gpumetrics._kernels.ranking.steps import Areas, Weights, sort_into_steps, step_areas
from gpumetrics._kernels.shared.keys import as_float64, descending_keys, may_round
from gpumetrics._runtime.threads import even_slices
from gpumetrics._statistics.ranking import RankedAreas, WantedAreas, one_against_one, ranked_areas

SCORES_PER_TASK = 1 << 22
_SORTED_AT_ONCE = 1 << 20  # which bounds a task's scratch memory, for chunks of any size
_FEWEST_TASKS = 8  # unless there are fewer blocks


class Run(NamedTuple):
    """Steps of one range of one ranking. Counts travel in the narrowest type that holds them."""

    scores: Array
    positive: Array
    negative: Array


class Ranges(NamedTuple):
    """A cell is one range of one ranking. They are in order of ranking, then of falling score."""

    cuts: list[HostArray]  # per ranking, the highest score of each range but the first
    bounds: list[int]  # task i takes the cells from bounds[i] up to bounds[i + 1]

    @property
    def first_cells(self) -> HostArray:
        """Of each ranking."""
        return np.cumsum([0, *(len(cuts) + 1 for cuts in self.cuts[:-1])])


def choose_ranges(sketches: Sequence[Sketch], n_blocks: int) -> Ranges:
    """Long rankings are cut up and short ones put together, for tasks of about one size."""
    total = sum(sketch.samples for sketch in sketches)
    per_task = max(1, min(SCORES_PER_TASK, -(-total // min(n_blocks, _FEWEST_TASKS))))
    all_cuts, sizes = [], []
    for points, samples in sketches:
        n_ranges = max(1, -(-samples // min(per_task, _SORTED_AT_ONCE)))
        cuts = np.unique(points[len(points) * np.arange(1, n_ranges) // n_ranges])[::-1]
        all_cuts.append(cuts.copy())
        sizes += [samples / (len(cuts) + 1)] * (len(cuts) + 1)
    tasks = (np.cumsum(sizes) - np.divide(sizes, 2)) // per_task
    return Ranges(all_cuts, [*np.unique(tasks, return_index=True)[1].tolist(), len(sizes)])


class RangeSweeps:
    """The second pass of exact rankings. ROC AUC and average precision share one."""

    def __init__(self, blocks: Blocks, reader: BlockReader) -> None:
        self._blocks, self._reader = blocks, reader
        self._swept: dict[object, Areas] = {}

    def areas(self, summary: SketchSummary, options: InputOptions) -> RankedAreas:
        if summary.by_rows is not None:
            return summary.by_rows
        wanted = _wanted(summary)
        if wanted.arrangement(summary.layout) == "pairs":
            return one_against_one(wanted, summary.sizes, functools.partial(self._areas, summary))
        areas = self._areas(summary, balanced=False)
        return ranked_areas(areas, wanted, summary.classes, summary.layout, options)

    def _areas(self, summary: SketchSummary, balanced: bool) -> Areas:
        wanted = _wanted(summary)
        is_pooled = wanted.arrangement(summary.layout) == "pooled"
        key = summary.statistic.key, is_pooled, balanced, wanted.max_fpr, repr(summary.positive)
        if key not in self._swept:
            self._swept[key] = self._sweep(summary if balanced else summary._replace(sizes=None))
        return self._swept[key]

    def _sweep(self, summary: SketchSummary) -> Areas:
        ranges, graph = choose_ranges(summary.sketches, len(self._blocks)), self._blocks.graph()
        cut = functools.partial(
            _cut_block, summary=summary._replace(sketches=[]), cuts=ranges.cuts, reader=self._reader
        )
        holders = self._blocks.map(graph, "steps", cut)
        weighed = [graph.add("weigh", _weigh_cells, holder) for holder in holders]
        whole = graph.tree("add", unless_none(operator.add), weighed)
        around = graph.add("around", _weights_around, whole, first_cells=ranges.first_cells)
        joined, max_fpr = graph.exchange(holders, ranges.bounds, _join), _wanted(summary).max_fpr
        parts = [
            graph.add("areas", _cell_areas, runs, around, first=first, max_fpr=max_fpr)
            for runs, first in zip(joined, ranges.bounds, strict=False)
        ]
        cells = graph.compute(graph.tree("list", operator.add, parts))
        return Areas(*np.add.reduceat(np.array(cells), ranges.first_cells).T)


def _wanted(summary: SketchSummary) -> WantedAreas:
    assert isinstance(summary.statistic.wanted, WantedAreas)
    return summary.statistic.wanted


def _cut_block(
    *block: Any, summary: SketchSummary, cuts: list[HostArray], reader: BlockReader
) -> list[Run]:
    statistic = summary.statistic
    with reader.batch(block, cost=statistic.cost) as batch:
        state = reader.collect(statistic, batch)
        table, classes = statistic.table(state, batch.layout, batch.options), state.classes
        if summary.positive is not None:  # found from all blocks; this one may lack it
            codes = [code for code in positions(classes, summary.positive).tolist() if code >= 0]
            table.positive = codes[0] if codes else len(classes)
        if summary.sizes is not None:
            table = table.balanced(summary.sizes)
        rankings = rankings_in(table, _wanted(summary).arrangement(batch.layout))
        return [run for pair in zip(rankings, cuts, strict=True) for run in _cut_ranking(*pair)]


def _cut_ranking(ranking: RankedSamples, cuts: HostArray) -> list[Run]:
    """The runs are copies, so that sending or dropping one does not depend on the others."""
    parts = even_slices(max(ranking.scores.shape[0], 1), _SORTED_AT_ONCE)
    pieces = [_cut_steps(_steps_of(ranking, rows, cuts.dtype.name), cuts) for rows in parts]
    return [_concatenated(runs) for runs in zip(*pieces, strict=True)]


def _steps_of(ranking: RankedSamples, rows: slice, dtype: str) -> Run:
    """`dtype` holds the scores of all blocks."""
    scores, sides = ranking.scores[rows], ranking.sides[rows]
    weights = None if ranking.weights is None else ranking.weights[rows]
    xp = namespace(scores)
    if dtype_name(scores) != dtype:
        if dtype == "float64" and may_round(scores):
            raise ValueError(
                "The chunks' scores differ in dtype, and float64 would round their integers. "
                "Give every chunk one dtype."
            )
        scores = as_float64(scores) if dtype == "float64" else xp.astype(scores, getattr(xp, dtype))
    steps = sort_into_steps(scores)
    totals = steps.weigh(sides, weights)
    leaders = xp.take(scores, steps.leaders)
    return Run(leaders, *(map(_narrowed, totals) if weights is None else totals))


def _cut_steps(steps: Run, cuts: HostArray) -> list[Run]:
    keys = descending_keys(steps.scores)
    ends = namespace(keys).searchsorted(keys, copy_beside(descending_keys(cuts), keys))
    bounds = itertools.pairwise([0, *to_numpy(ends).tolist(), keys.shape[0]])
    return [Run(*(field[start:stop] for field in steps)) for start, stop in bounds]


def _concatenated(runs: Sequence[Run]) -> Run:
    return Run(*map(namespace(runs[0].scores).concat, zip(*runs, strict=True)))


def _narrowed(counts: Array) -> Array:
    xp = namespace(counts)
    largest = int(xp.max(counts)) if counts.shape[0] else 0
    return xp.astype(counts, getattr(xp, np.min_scalar_type(-largest - 1).name))


def _weigh_cells(runs: list[Run] | None) -> HostArray | None:
    """(cells, 2): the positive and the negative weight."""
    if runs is None:
        return None
    xp = namespace(runs[0].scores)
    with choose_device([runs[0].scores]):
        sums = [xp.sum(side, dtype=xp.float64) for run in runs for side in run[1:]]
        return to_numpy(xp.stack(sums)).reshape(-1, 2)


def _weights_around(weights: HostArray, first_cells: HostArray) -> HostArray:
    """(cells, 2, 2): the weights above each cell, and those of its whole ranking."""
    parts = []
    for ranking in np.split(weights, first_cells[1:]):
        running = np.cumulative_sum(ranking, axis=0, include_initial=True)
        parts.append(np.stack(np.broadcast_arrays(running[:-1], running[-1]), axis=1))
    return np.concatenate(parts)


def _join(runs: Sequence[Run]) -> Run:
    with choose_device([runs[0].scores]):
        return _concatenated(runs)


def _cell_areas(
    runs: list[Run], around: HostArray, first: int, max_fpr: float | None
) -> list[HostArray]:
    with choose_device([runs[0].scores]):
        return [_run_areas(*pair, max_fpr) for pair in zip(runs, around[first:], strict=False)]


def _run_areas(run: Run, around: HostArray, max_fpr: float | None) -> HostArray:
    xp, steps = namespace(run.scores), sort_into_steps(run.scores)
    size = steps.leaders.shape[0]
    weights = Weights(
        *(scatter_add(steps.index, xp.take(side, steps.order), size) for side in run[1:])
    )
    above, totals = (Weights(*copy_beside(row, run.scores)) for row in around)
    return to_numpy(xp.stack(step_areas(weights, max_fpr, above=above, totals=totals)))
