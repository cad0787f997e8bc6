"""Each row's influence on a metric: its weight times the metric's derivative by that weight.

On large data, the error of an estimate is the sum of its rows' influences. So their squares add up
to its variance, and those of a difference between models are the differences of theirs.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from gpumetrics._analysis import bias
from gpumetrics._analysis.area_intervals import is_plain_auc
from gpumetrics._analysis.bootstrap import state_size
from gpumetrics._analysis.count_tables import label_codes, summary_of_table
from gpumetrics._analysis.resampled_rankings import columns_of, table_of, wanted_areas
from gpumetrics._analysis.resampled_rows import as_matrix
from gpumetrics._analysis.scoring import Model, checked_state
from gpumetrics._analysis.subjects import callers_rows
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._arrays.selection import take_each
from gpumetrics._kernels.counts.pairs import Tables
from gpumetrics._kernels.labels.encoding import look_up
from gpumetrics._kernels.ranking.steps import Areas, Weights, ratio, sort_into_steps, step_areas
from gpumetrics._metrics.ranking.areas import roc_auc_score
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._runtime.threads import even_slices, map_parts
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._statistics.base import Holds, State
from gpumetrics._statistics.contingency import Contingency
from gpumetrics._statistics.groups import grouped, with_found_classes, with_samples
from gpumetrics._statistics.ranking import RankedAreas

_STEP = 1e-6  # of a central difference, relative to the sum that it moves
_MOST_SUMS = 1 << 12  # whose derivatives take time in their square
_FEW_SUMS = 16  # NumPy is slow along so short an axis
_SUMS_PER_BLOCK = 1 << 20


class Influence(NamedTuple):
    estimate: float  # NaN if the metric is undefined
    of_rows: Array  # of the Samples; float64, on their device


def of_model(model: Model) -> Influence | None:
    if (key := ("influence", model.key)) not in model.shared:
        model.shared[key] = (find := finder(model)) and find(model)
    return model.shared[key]


def finder(model: Model) -> Callable[[Model], Influence | None] | None:
    """What gives its influences, if the metric is a smooth one. That may still decline."""
    statistic, batch = model.statistic, model.batch
    if is_sparse(batch.samples.true) or batch.query or bias.is_gap(model):
        return None
    if wanted := wanted_areas(model):
        is_plain_mean = wanted.average == "macro" and wanted.arrangement(batch.layout) == "columns"
        is_one = batch.layout.form == "vector" or is_plain_auc(model)
        is_whole = wanted.max_fpr is None and (is_plain_mean or is_one)
        return _of_areas if is_whole else None
    if statistic.holds is Holds.LABEL_PAIRS and batch.layout.form != "matrix":
        return _of_cells
    return (
        _of_sums if statistic.takes_groups and statistic.resampling.sum_axis is not None else None
    )


class _Sorted(NamedTuple):
    """One ranking."""

    steps: Weights
    areas: Areas
    places: Array  # per sample: twice the index of its step, plus 1 if it is positive
    weights: Array  # per sample: 0 if it does not count; None if all count once


def _sort(ranking: Samples) -> _Sorted:
    ((scores, sides, weights, *_),) = columns_of(ranking)
    xp, order = namespace(scores), sort_into_steps(scores)
    steps, index = (
        order.weigh(sides, weights),
        scatter_add(order.order, order.index, sides.shape[0]),
    )
    if not xp.all(counts := sides >= 0):
        weights = xp.astype(counts, xp.float64) if weights is None else zero_unless(counts, weights)
    places = 2 * xp.astype(index, xp.int64) + xp.astype(sides == 1, xp.int64)
    return _Sorted(steps, step_areas(steps), places, weights)


def _of_areas(model: Model) -> Influence | None:
    of_ranking = _of_roc if model.request.declaration.function is roc_auc_score else _of_precision
    if model.batch.layout.form == "vector":
        table = table_of(model)
        if (key := ("sorted", table.positive)) not in model.shared:  # AUC and AP take one sort
            model.shared[key] = _sort(table.pooled())
        ranking = model.shared[key]
        areas = Areas(*(to_numpy(field)[None] for field in ranking.areas))
        estimate, values = (
            model.defined(RankedAreas(areas, None, is_single=True)),
            of_ranking(ranking),
        )
    else:
        estimate, rankings = model.defined(), list(_averaged_columns(model))
        table = table_of(model)
        others = table.other_classes()
        each = (of_ranking(_sort(table.rankings(slice(at, at + 1), others))) for at in rankings)
        values = sum(each) / len(rankings) if rankings else None
    if values is None:
        return None
    xp, n = namespace(values), model.rows.true.shape[0]
    return Influence(
        estimate, values if values.shape[0] == n else xp.sum(xp.reshape(values, (n, -1)), axis=1)
    )


def _averaged_columns(model: Model) -> Iterator[int]:
    ranked, counted = model.summary, np.flatnonzero(table_of(model).counted)
    if ranked.is_single:  # of two columns, the positive class's
        options, statistic = model.batch.options, cast(Any, model.statistic)
        yield int(statistic.wanted.positive(options) != (options.classes or (0, 1))[0])
    elif is_plain_auc(model):
        yield 1
    else:
        yield from counted[ranked.areas.positives > 0].tolist()


def _of_roc(ranking: _Sorted) -> Array:
    """With these, the variance is DeLong's."""
    (positive, negative), (positives, negatives, area, _) = ranking.steps, ranking.areas
    xp = namespace(positive)
    above = ratio(xp.cumulative_sum(positive) - positive / 2, positives)
    below = 1 - ratio(xp.cumulative_sum(negative) - negative / 2, negatives)
    return _per_sample(ranking, ratio(above - area, negatives), ratio(below - area, positives))


def _of_precision(ranking: _Sorted) -> Array:
    """A sample moves the precision of every step from its own down."""
    (positive, negative), (positives, _, _, average) = ranking.steps, ranking.areas
    xp = namespace(positive)
    true = xp.cumulative_sum(positive)
    passed = true + xp.cumulative_sum(negative)
    precision, share = ratio(true, passed), ratio(positive, passed)
    lowered, reach = (
        xp.flip(xp.cumulative_sum(xp.flip(each))) for each in (share * precision, share)
    )
    of_positives = precision - average + reach - lowered
    return _per_sample(ranking, -ratio(lowered, positives), ratio(of_positives, positives))


def _per_sample(ranking: _Sorted, of_negatives: Array, of_positives: Array) -> Array:
    xp = namespace(of_negatives)
    by_place = xp.reshape(xp.stack([of_negatives, of_positives], axis=1), (-1,))
    values = xp.take(by_place, ranking.places)
    return values if ranking.weights is None else values * ranking.weights


def _of_cells(model: Model) -> Influence | None:
    """For a formula of the table of labels, a sample's derivative is that of its cell."""
    batch, pairs = model.batch, Contingency()
    table = pairs.finish(checked_state(pairs, batch), batch.layout, batch.options)
    if not 0 < len(table.rows) <= _MOST_SUMS:
        return None

    def summary(sums: HostArray) -> Any:
        counts = np.broadcast_to(table.tables.counts, sums.shape)
        return summary_of_table(model, table.with_cells(Tables(counts, sums)))

    sums = table.values.astype(np.float64)
    estimate, slopes = (
        model.defined(summary_of_table(model, table)),
        _slopes(model, summary, sums, sums),
    )
    (true, pred, keep), width = label_codes(batch), len(table.pred_classes)
    xp, cells = namespace(true), table.rows * width + table.columns
    index = zero_unless(keep, look_up(true * width + pred, cells, np.arange(len(cells))))
    values = take_each(copy_beside(slopes, true), index)
    weights = batch.samples.kept_weights(keep)
    return Influence(estimate, xp.sum(values if weights is None else values * weights, axis=1))


def _of_sums(model: Model) -> Influence | None:
    """For a state that is a sum over the rows: each row's own state, times the slopes."""
    statistic, resampling, whole = model.statistic, model.statistic.resampling, model.state
    if (size := state_size(model)) > _MOST_SUMS:
        return None
    batch = with_found_classes(model.batch, statistic, whole)
    samples, on_host, xp = batch.samples, whole.map(to_numpy), namespace(batch.samples.true)
    n, span, axis = samples.true.shape[0], samples.span, resampling.sum_axis or 0
    is_divisible = span == 1 and not statistic.takes.any_shape  # else it reads the caller's arrays
    parts = (
        even_slices(n, max(1, 4 * chunk_elements(samples.true) // size)) if is_divisible else [None]
    )

    def of_rows(rows: slice | None) -> State:
        part = batch if rows is None else with_samples(batch, samples.part(rows))
        each_alone = grouped(part, *callers_rows(part.samples))
        return resampling.as_addends(statistic.collect(each_alone, Faults()), whole)

    first = of_rows(parts[0])
    matrix, unpack = as_matrix(first.arrays(), axis)
    template = first.map(lambda array: None)

    def summary(sums: HostArray) -> Any:
        state = resampling.from_sums(template.replace(**unpack(sums.copy())), on_host)
        return statistic.finish(state, batch.layout, batch.options)

    sums = np.concatenate([np.ravel(each) for each in on_host.arrays().values()]).astype(np.float64)
    # A sum of both signs may be far smaller than its terms.
    is_signed, mean_size = (
        to_numpy(xp.any(matrix < 0, axis=0)),
        to_numpy(xp.mean(xp.abs(matrix), axis=0)),
    )
    scales = np.maximum(abs(sums), is_signed * mean_size * n / span)
    slopes = _slopes(model, summary, sums, scales)

    def weighed(rows: slice | None) -> Array:
        own = matrix if rows is parts[0] else as_matrix(of_rows(rows).arrays(), axis)[0]
        if size > _FEW_SUMS:
            return xp.sum(own * copy_beside(slopes, own), axis=1)
        terms = (own[:, at] * slope for at, slope in enumerate(slopes.tolist()) if slope)
        return sum(terms, xp.zeros_like(own[:, 0]))

    values = xp.concat(map_parts(matrix, weighed, parts))
    return Influence(model.defined(), values if span == 1 else xp.repeat(values / span, span))


def _slopes(
    model: Model, summary: Callable[[HostArray], Any], sums: HostArray, scales: HostArray
) -> HostArray:
    """The formula's derivative by each sum, from rows of sums that it takes as it takes groups."""
    slopes, moving = np.zeros(len(sums)), np.flatnonzero(scales)
    for block in even_slices(len(moving), _SUMS_PER_BLOCK // len(sums)):
        columns = moving[block]
        steps = np.zeros((len(columns), len(sums)))
        steps[np.arange(len(columns)), columns] = _STEP * scales[columns]
        up, down = (
            model.metric.result(summary(sums + each), undefined=AS_NAN) for each in (steps, -steps)
        )
        slopes[columns] = (up - down) / (2 * _STEP * scales[columns])
    return slopes


class Spread(NamedTuple):
    """Of an estimate, from the influences of independent rows or subjects."""

    error: float  # the standard error
    skew: float
    carriers: float  # how many equal influences would give the variance as precisely

    @classmethod
    def of(cls, influences: Array) -> "Spread":
        xp, n = namespace(influences), influences.shape[0]
        largest = max(float(xp.max(influences)), -float(xp.min(influences)))
        if not 0 < largest < math.inf or n < 2:
            return cls(math.nan if largest else 0.0, 0.0, 0.0)
        moments = np.zeros(3)
        for rows in even_slices(n, chunk_elements(influences)):
            scaled = influences[rows] / largest
            squares = scaled * scaled
            sums = [xp.sum(each) for each in (squares, squares * scaled, squares * squares)]
            moments += to_numpy(xp.stack(sums))
        second, third, fourth = moments.tolist()
        return cls(
            largest * math.sqrt(second * n / (n - 1)), third / second**1.5, second**2 / fourth
        )

    def as_normal(self, distance: float) -> float:
        """For an estimate this far above the truth: Hall's (1992) cubic, which undoes the skew."""
        t = distance / self.error
        return t + self.skew * t**2 / 3 + self.skew**2 * t**3 / 27 + self.skew / 6

    def distance(self, z: float) -> float:
        """The inverse of `as_normal`."""
        shifted = z - self.skew / 6
        root = math.cbrt(1 + self.skew * shifted)
        return self.error * 3 * shifted / (root**2 + root + 1)
