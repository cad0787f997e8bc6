"""Columns with few positives: sorts only those, and counts the negatives between them.

Each segment has a cell for the gap above each of its distinct positive scores, one for the ties
with that score, and one for the gap below them all. A negative finds its cell by a rough score in
float32, and by its exact score only if the rough one is within rounding of a positive's. For logits
the rough score is the log-probability, which orders as the log-odds do and takes no exponential.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.ranking.areas import join_columns
from gpumetrics._kernels.ranking.columns import Columns
from gpumetrics._kernels.ranking.log_odds_numba import log_odds_of
from gpumetrics._kernels.ranking.steps import Weights, segment_areas, sort_into_steps
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._runtime.jit import kernel, read_only, subroutine
from gpumetrics._runtime.threads import parallel_map, worker_count

_MOST_PER_SEGMENT = 1 << 12  # positives, on average; searching more is slower than sorting
_MOST_WEIGHTED_ROWS = 1 << 22  # a cell's plain sum of this many weights is within 5e-10
_FEWEST_ROWS_PER_GROUP = 16
_TILE_ROWS, _TILE_COLUMNS = 256, 128
_PIVOTS = 32  # compared with a whole tile in SIMD lanes, before a binary search
# Bounds on a rough log-probability's error: relative, and absolute where float32 underflows.
_ROUNDING, _TINY = 1e-6, 1e-37


class _RowValues(NamedTuple):
    """Per row; those of OtherClasses are empty unless the scores are logits."""

    order: HostArray  # by group
    group_starts: HostArray
    weights: HostArray  # empty if there are none
    top: HostArray
    second: HostArray
    rest: HostArray
    log_total: HostArray  # a logit less `top` and this is its log-probability
    unit: float


class _Positives(NamedTuple):
    """The distinct scores of the positives, by segment and from the highest down."""

    exact: HostArray
    rough: HostArray
    bounds: HostArray  # of the segments


@np.errstate(all="ignore")  # a dropped row may hold anything
def column_areas(scores: HostArray, columns: Columns, max_fpr: float | None) -> Any:
    width, n_segments = scores.shape[1], columns.n_segments
    is_positive = columns.has_positive()
    if not _suits(columns, int(np.count_nonzero(is_positive))):
        return NotImplemented
    scores = read_only(np.ascontiguousarray(scores, np.result_type(scores.dtype, np.float32)))
    rows = _describe_rows(columns)
    positives, gains, segments = _sort_positives(scores, columns, rows, np.flatnonzero(is_positive))

    cells = np.zeros(2 * len(gains) + n_segments)
    labels = read_only(np.ascontiguousarray(columns.labels))
    positive = -1 if columns.positive is None else columns.positive
    rounds = -(-width // (worker_count() * _TILE_COLUMNS))
    step = -(-width // (worker_count() * rounds))
    parallel_map(
        lambda first: _count_negatives(
            scores, labels, positive, first, min(step, width - first), rows, positives, cells
        ),
        range(0, width, step),
    )
    steps = Weights(np.zeros_like(cells), cells)
    steps.positive[2 * np.arange(len(gains)) + segments + 1] = gains
    of_cells = np.repeat(np.arange(n_segments), 2 * np.diff(positives.bounds) + 1)
    weighted = columns.weights is not None
    areas = segment_areas(steps, of_cells, n_segments, max_fpr, weighted=weighted)
    return join_columns([areas], columns.n_groups)


def _suits(columns: Columns, n_positives: int) -> bool:
    scores = columns.scores
    return (
        columns.are_few(n_positives)
        and n_positives <= _MOST_PER_SEGMENT * columns.n_segments
        and len(scores) >= _FEWEST_ROWS_PER_GROUP * columns.n_groups
        and (columns.weights is None or len(scores) <= _MOST_WEIGHTED_ROWS)
        and (scores.dtype.kind == "f" or bit_width(scores) < 64)  # else float64 would round them
    )


def _describe_rows(columns: Columns) -> _RowValues:
    size, nothing = len(columns.scores), np.empty(0)
    order, starts = np.arange(size), np.array([0, size])
    if columns.groups is not None:
        order = np.argsort(columns.groups, stable=True)
        starts = columns.groups[order].searchsorted(np.arange(columns.n_groups + 1))
    weights = nothing if columns.weights is None else columns.weights.copy()
    if (others := columns.other_classes()) is None:
        return _RowValues(
            order, starts, weights, nothing, nothing, np.empty(0, np.int64), nothing, 0.0
        )
    top, second, rest = (field.ravel() for field in others[:3])
    log_total = np.log1p(np.exp(second - top) * (rest / others.unit))
    return _RowValues(order, starts, weights, top, second, rest, log_total, others.unit)


def _sort_positives(
    scores: HostArray, columns: Columns, rows: _RowValues, entries: HostArray
) -> tuple[_Positives, HostArray, HostArray]:
    """With the weight and the segment of each distinct score."""
    width = scores.shape[1]
    if columns.positive is None:
        row, segments = entries, columns.labels[entries, 0].astype(np.int64)
    else:
        row, segments = np.divmod(entries, width)
    values = scores[row, segments]
    if columns.logits:
        values = _exact_scores(values.astype(np.float64), row, rows)
    if columns.groups is not None:
        segments += columns.groups[row].astype(np.int64) * width
    steps = sort_into_steps(values, segments)
    weights = None if columns.weights is None else columns.weights[row[steps.order]]
    gains = scatter_add(steps.index, weights, len(steps.leaders))
    exact, segments = values[steps.leaders].astype(np.float64), segments[steps.leaders]
    rough = -np.logaddexp(0, -exact) if columns.logits else exact
    bounds = segments.searchsorted(np.arange(columns.n_segments + 1))
    return _Positives(exact, rough.astype(np.float32), bounds), gains, segments


@kernel
def _exact_scores(logits: HostArray, row: HostArray, rows: _RowValues) -> HostArray:
    for i, n in enumerate(row):
        logits[i] = log_odds_of(logits[i], rows.top[n], rows.second[n], rows.rest[n], rows.unit)
    return logits


@kernel
def _count_negatives(
    scores: HostArray,
    labels: HostArray,
    positive: int,
    first: int,
    width: int,
    rows: _RowValues,
    positives: _Positives,
    cells: HostArray,
) -> None:
    """For `width` columns from `first` on. A `positive` of -1 means each column's index."""
    tile = np.empty((width, _TILE_ROWS + 16), np.float32)  # padded, to spread over the cache
    places, placed = np.empty(_TILE_ROWS, np.int32), np.empty(_TILE_ROWS, np.int64)
    probes = np.empty(_TILE_ROWS, np.float32)
    for group in range(len(rows.group_starts) - 1):
        members = rows.order[rows.group_starts[group] : rows.group_starts[group + 1]]
        for start in range(0, len(members), _TILE_ROWS):
            own = members[start : start + _TILE_ROWS]
            _read_tile(scores, labels, positive, first, own, rows, tile)
            for c in range(width):
                segment = group * scores.shape[1] + first + c
                begin, end = positives.bounds[segment], positives.bounds[segment + 1]
                rough, exact = positives.rough[begin:end], positives.exact[begin:end]
                size, below = _set_aside_lowest(tile[c], own, rows.weights, rough, placed)
                cells[2 * end + segment] += below
                upper_bounds, own_cells = tile[c, :size], cells[2 * begin + segment :]
                _count_above(rough, upper_bounds, places, probes)
                column = scores[:, first + c]
                _add_to_cells(column, placed, rows, upper_bounds, places, rough, exact, own_cells)


@kernel
def _read_tile(
    scores: HostArray,
    labels: HostArray,
    positive: int,
    first: int,
    own: HostArray,
    rows: _RowValues,
    tile: HostArray,
) -> None:
    """By column: the most that each negative's rough score can be, and NaN for other samples."""
    width = len(tile)
    line = np.empty(width, np.float32)
    for i in range(len(own)):
        n = own[i]
        values = scores[n, first : first + width]
        if rows.unit:
            top, log_total = rows.top[n], rows.log_total[n]
            for c in range(width):
                line[c] = ((values[c] - top) - log_total) * (1 - _ROUNDING) + _TINY
        else:
            for c in range(width):
                line[c] = values[c]
        if positive >= 0:
            sides = labels[n, first : first + width]
            for c in range(width):
                line[c] = (
                    np.float32(math.nan) if (sides[c] < 0) | (sides[c] == positive) else line[c]
                )
        elif labels[n, 0] < 0:
            line[:] = math.nan
        elif 0 <= labels[n, 0] - first < width:
            line[labels[n, 0] - first] = math.nan
        for c in range(width):
            tile[c, i] = line[c]


@subroutine
def _set_aside_lowest(
    upper_bounds: HostArray, own: HostArray, weights: HostArray, rough: HostArray, placed: HostArray
) -> tuple[int, float]:
    """The number of negatives that are not below all positives, and the weight of those that are.

    Moves the former to the front of `upper_bounds`, and lists their rows in `placed`.
    """
    lowest = rough[-1] if len(rough) else np.float32(math.nan)
    size, count, weight = 0, 0, 0.0
    if len(weights):
        for i in range(len(own)):
            is_negative = not math.isnan(upper_bounds[i])
            weight += weights[np.uint64(own[i])] * (is_negative & (not upper_bounds[i] >= lowest))
    else:
        for i in range(len(own)):
            count += (not math.isnan(upper_bounds[i])) & (not upper_bounds[i] >= lowest)
    for i in range(len(own)):
        upper_bound = upper_bounds[i]
        upper_bounds[np.uint64(size)], placed[np.uint64(size)] = upper_bound, own[i]
        size += upper_bound >= lowest
    return size, weight + count


@subroutine
def _count_above(
    rough: HostArray, upper_bounds: HostArray, places: HostArray, probes: HostArray
) -> None:
    """For each bound, how many of the falling `rough` scores are above it. The last is not."""
    stride = 1
    while stride * _PIVOTS < len(rough):
        stride *= 2
    places[:] = 0
    for index in range(stride - 1, len(rough), stride):
        pivot = rough[index]
        for i in range(len(upper_bounds)):
            places[i] += stride if pivot > upper_bounds[i] else 0
    while stride > 1:  # in two loops, because one would be compiled to unpredictable branches
        stride //= 2
        for i in range(len(upper_bounds)):
            probes[i] = rough[np.uint64(min(places[i] + stride, len(rough)) - 1)]
        for i in range(len(upper_bounds)):
            places[i] += stride if probes[i] > upper_bounds[i] else 0


@subroutine
def _add_to_cells(
    column: HostArray,
    placed: HostArray,
    rows: _RowValues,
    upper_bounds: HostArray,
    places: HostArray,
    rough: HostArray,
    exact: HostArray,
    cells: HostArray,
) -> None:
    weights, top, second, rest, unit = rows.weights, rows.top, rows.second, rows.rest, rows.unit
    widening = np.float32(1 + 4 * _ROUNDING if unit else 1)
    margin = np.float32(3 * _TINY if unit else 0)
    for i in range(len(upper_bounds)):
        n, place = np.uint64(placed[i]), places[i]
        cell = 2 * place
        if rough[np.uint64(place)] >= upper_bounds[i] * widening - margin:
            score = float(np.float64(column[n]))
            if unit:
                score = log_odds_of(score, top[n], second[n], rest[n], unit)
            cell = _exact_cell(exact, place, score)
        cells[np.uint64(cell)] += weights[n] if len(weights) else 1.0


@subroutine
def _exact_cell(exact: HostArray, low: int, score: float) -> int:
    """For a score that is below those before `low`."""
    high = len(exact) if exact[low] > score else low
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if exact[middle] > score else (low, middle)
    return 2 * low + (low < len(exact) and exact[low] == score)
