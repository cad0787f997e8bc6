"""The interval of each model, group and metric, and of each difference from the baseline."""

import dataclasses
import functools
import math
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.bootstrap import normal_below
from gpumetrics._analysis.interval_methods import Found, Question, many_carry_the_variance
from gpumetrics._analysis.intervals import answer, check_weights, doubt_about
from gpumetrics._analysis.scoring import Model, PlacedModels, models_of
from gpumetrics._analysis.subjects import Subjects, numbered_subjects
from gpumetrics._arrays.libraries import Array, copy_beside, is_foreign, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.group_labels import in_order
from gpumetrics._inputs.objects import missing
from gpumetrics._inputs.operands import as_array
from gpumetrics._inputs.shapes import without_ones
from gpumetrics._kernels.counts.kept import count_kept
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import map_parts
from gpumetrics._statistics.groups import take_rows, with_found_classes
from gpumetrics._statistics.many_groups import distinct_keys
from gpumetrics._streaming.plan import Plan

ALL = "all"
_NO_VALUE = Found(math.nan, math.nan, math.nan)


class Estimate(NamedTuple):
    model: Any
    group: Any
    metric: str
    estimate: float
    low: float
    high: float
    n: int
    doubt: str | None  # to follow "The interval"


class Difference(NamedTuple):
    """`model` less `other`."""

    model: Any
    group: Any
    metric: str
    difference: float
    low: float
    high: float
    p_value: float  # not yet adjusted
    other: Any


class ReportCells(NamedTuple):
    estimates: list[Estimate]
    differences: list[Difference]  # from the baseline
    leads: list[Difference]  # on all rows: of each metric's best model, over each of the others
    directions: dict[str, bool | None]  # whether greater is better

    @classmethod
    def of(cls, estimates: Any, differences: Any, leads: Any, directions: Any) -> "ReportCells":
        """From plain tuples."""
        pairs = (list(map(Difference._make, each)) for each in (differences, leads))
        return cls(list(map(Estimate._make, estimates)), next(pairs), next(pairs), directions)


def find_cells(
    plan: Plan,
    placed: PlacedModels,
    names: Sequence[Any],
    baseline: Any,
    settings: Question,
    advance: Advance,
) -> ReportCells:
    cells = ReportCells([], [], [], {})
    everyone = [models_of(plan, batch, placed.subjects) for batch in placed.batches]
    check_weights(everyone[0][0])
    groups = _rows_of_groups(placed, skips=bool(plan.options.invalid))
    share = 1 / len(plan.keys) / (2 if groups else 1)
    with warnings.catch_warnings():
        # An undefined value is NaN, and a doubt is kept.
        warnings.simplefilter("ignore", UserWarning)
        for models in zip(*everyone, strict=True):
            _add(cells, ALL, dict(zip(names, models, strict=True)), baseline, settings)
            advance(share)
        whole = [_with_its_classes(models) for models in everyone] if groups else []
        del everyone, models
        for group, rows in groups.items():
            subjects = _subjects_of(placed.subjects, rows)
            parts = (models_of(plan, _part(plan, batch, rows), subjects) for batch in whole)
            for models in zip(*parts, strict=True):
                _add(cells, group, dict(zip(names, models, strict=True)), baseline, settings)
                advance(share / len(groups))
    order = {name: index for index, name in enumerate(names)}
    for rows in cells.estimates, cells.differences:
        rows.sort(key=lambda row: order[row.model])
    return cells


def _add(
    cells: ReportCells, group: Any, models: Mapping[Any, Model], baseline: Any, settings: Question
) -> None:
    first, of_all = models[baseline], is_all(group)
    each = functools.partial(_of_one, settings=settings, of_all=of_all)
    found = dict(zip(models, map_parts(first.rows.true, each, models.values()), strict=True))
    n = int(to_numpy(count_kept(first.rows, first.batch.layout.form == "matrix").count)[0])
    for name, own in found.items():
        cells.estimates.append(Estimate(name, group, first.key, *own[:3], n, doubt_about(own)))

    @functools.cache
    def difference(name: Any, other: Any) -> Difference:
        pair = _NO_VALUE
        if not math.isnan(found[name].value - found[other].value):
            pair = answer([models[name], models[other]], settings)[1]
        return Difference(name, group, first.key, *pair[:3], _p_value(pair, settings), other)

    cells.differences.extend(difference(name, baseline) for name in models if name != baseline)
    if of_all:
        cells.directions[first.key] = direction = first.request.declaration.greater_is_better
        best = best_of({name: own.value for name, own in found.items()}, direction)
        for other in [] if best is None else [name for name in models if name != best]:
            # In the table's own order, so that a seed gives the table's own p-value.
            cells.leads.append(
                difference(other, best) if best == baseline else difference(best, other)
            )
    for model in models.values():  # each is as long as the data
        model.shared.pop(("influence", model.key), None)


def best_of(values: Mapping[Any, float], greater_is_better: bool | None) -> Any:
    """The first key with the best value; None if there is no direction, or no value."""
    keys = [key for key, value in values.items() if not math.isnan(value)]
    if greater_is_better is None or not keys:
        return None
    return (max if greater_is_better else min)(keys, key=values.__getitem__)


def _of_one(model: Model, settings: Question, of_all: bool) -> Found:
    """Bad data is refused on all rows. What then fails for a group is undefined there."""
    try:
        is_sound = many_carry_the_variance(dataclasses.replace(settings, models=[model]))
        if not is_sound and math.isnan(model.defined()):
            return _NO_VALUE
        return answer([model], settings)[1]
    except ValueError:
        if of_all:
            raise
        return _NO_VALUE


def _p_value(found: Found, settings: Question) -> float:
    """Where no resample crossed zero, a fitted tail, since Holm's factor would swamp their own."""
    p_value, near = found.p_value, min(found.low, found.high, key=abs)
    if found.beyond_resamples is not None:
        p_value = found.beyond_resamples
    elif p_value == 2 / (settings.n_resamples + 1) and near != found.value:
        z = settings.z * found.value / (found.value - near)
        p_value = min(p_value, 2 * normal_below(-abs(z)))
    return p_value if math.isnan(p_value) else max(p_value, sys.float_info.min)


def adjusted_differences(cells: ReportCells) -> list[Difference]:
    adjusted = holm([row.p_value for row in cells.differences])
    return [row._replace(p_value=p) for row, p in zip(cells.differences, adjusted, strict=True)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for the number of those that are not NaN."""
    values = np.array(p_values, np.float64)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.minimum(
        np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)), 1
    )
    return list(values.tolist())


def _rows_of_groups(placed: PlacedModels, *, skips: bool) -> dict[Any, Array]:
    """Indices into the Samples, by the label of each group."""
    if placed.groups is None:
        return {}
    samples, (keys, codes) = (
        rows_alone(placed.batches[0].samples),
        placed.groups.encode(placed.context),
    )
    xp, span, n = namespace(codes), samples.span, samples.true.shape[0] // samples.span
    if codes.shape[0] != n or without_ones(tuple(codes.shape[1:])):
        raise ValueError(
            f"groups has shape {tuple(codes.shape)}, but needs one label for each of {n} rows."
        )
    if any(isinstance(key, str) and key == ALL for key in keys):
        raise ValueError(f"groups has the label {ALL!r}, which stands for all rows. Rename it.")
    codes = xp.reshape(codes, (-1,))
    codes = codes if span == 1 else xp.repeat(codes, span)
    if keys[-1] is None and not skips:
        keep, lacking = samples.kept(), codes == len(keys) - 1
        if xp.any(lacking if keep is None else lacking & xp.any(keep, axis=1)):
            raise missing("groups")
    narrow = xp.astype(codes, xp.int16) if len(keys) < 2**15 else codes  # which sorts far faster
    order, sizes = xp.argsort(narrow, stable=True), to_numpy(scatter_add(codes, None, len(keys)))
    ends = zip(keys, sizes.tolist(), sizes.cumsum().tolist(), strict=True)
    rows = {key: order[end - size : end] for key, size, end in ends if size and key is not None}
    return {key: rows[key] for key in in_order(list(rows), placed.groups.headings)}


def _with_its_classes(models: Sequence[Model]) -> Batch:
    """A group may lack some of the classes that its scores are for."""
    batch = models[0].batch
    for model in models:
        if batch.layout.form != "matrix" and model.statistic.takes.class_scores:
            batch = with_found_classes(batch, model.statistic, model.state)
    return batch


def _part(plan: Plan, batch: Batch, rows: Array) -> Batch:
    part, (*given, context) = take_rows(batch, rows), batch.samples.given
    if not any(each.takes.any_shape for each in plan.statistics.values()):
        return part
    span = batch.samples.span
    own = to_numpy(rows)[::span] // span
    values = {name: _rows_as_given(each, own) for name, each in (given[2] or {}).items()}
    as_given = *(_rows_as_given(each, own) for each in given[:2]), values, context
    return part._replace(samples=part.samples._replace(given=as_given))


def _rows_as_given(value: Any, rows: Any) -> Any:
    """A user's own term gets the type of container that the user passed."""
    if not getattr(value, "ndim", hasattr(value, "__len__")):
        return value
    if is_foreign(value):
        return namespace(value).take(value, copy_beside(rows, value), axis=0)
    return getattr(
        value, "iloc", as_array(value, "The data") if isinstance(value, list | tuple) else value
    )[rows]


def _subjects_of(subjects: Subjects | None, rows: Array) -> Subjects | None:
    if subjects is None:
        return None
    used, codes = distinct_keys(namespace(rows).take(subjects.of_rows, rows), subjects.number)
    return numbered_subjects(codes, used.shape[0], 1)


def gaps_of(cells: ReportCells) -> list[tuple[Any, str, Any, Any, float]]:
    """Each model and metric, its best and its worst group, and how far apart their values are."""
    values: dict[tuple[Any, str], dict[Any, float]] = {}
    for row in cells.estimates:
        if not is_all(row.group):
            values.setdefault((row.model, row.metric), {})[row.group] = row.estimate
    gaps = []
    for (model, metric), each in values.items():
        up = cells.directions[metric] is not False
        best, worst = best_of(each, up), best_of(each, not up)
        gap = math.nan if best is None else abs(each[best] - each[worst])
        gaps.append((model, metric, best, worst, gap))
    return gaps


def is_all(group: Any) -> bool:
    return isinstance(group, str) and group == ALL


def group_name(group: Any) -> str:
    return ", ".join(map(str, group)) if isinstance(group, tuple) else str(group)


def worst_groups(cells: ReportCells, metric: str, most: int) -> list[Any]:
    """All in their order if they are few, and else those where the best model is weakest."""
    rows = [row for row in cells.estimates if row.metric == metric]
    groups = list(dict.fromkeys(row.group for row in rows if not is_all(row.group)))
    if len(groups) <= most:
        return groups
    up = cells.directions[metric] is not False
    best = best_of({row.model: row.estimate for row in rows if is_all(row.group)}, up)
    own = [row for row in rows if row.model == best and not is_all(row.group)]
    own = sorted((row for row in own if not math.isnan(row.estimate)), key=lambda row: row.estimate)
    return [row.group for row in (own if up else own[::-1])[:most]]
