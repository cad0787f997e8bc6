"""Metrics per segment of the data, in one pass."""

import contextlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from gpumetrics._analysis.scoring import checked_batch, checked_state, plan_for
from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.libraries import Array, HostArray, convert_like, namespace
from gpumetrics._arrays.placement import Place, choose_place
from gpumetrics._exports import public
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._inputs.loose_batches import read_batch
from gpumetrics._inputs.operands import Operand, as_operand, is_missing
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._statistics.contingency import Table
from gpumetrics._streaming.requests import Metrics

_ROWS_SHOWN = 60


@public
class GroupScores(dict[Any, dict[str, Any]]):
    """What `evaluate_groups` returns: a dict that prints as a table."""

    def __repr__(self) -> str:
        names = list(next(iter(self.values()), {}))
        rows = [[str(group), *map(_cell, scores.values())] for group, scores in self.items()]
        if len(rows) > _ROWS_SHOWN:
            rows[_ROWS_SHOWN // 2 : -_ROWS_SHOWN // 2] = [["..."] * len(rows[0])]
        return format_table(["group", *map(str, names)], rows)


def _cell(value: object) -> object:
    return value if isinstance(value, float) else " ".join(str(value).split())


@public
def evaluate_groups(
    metrics: Metrics,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    groups: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    **options: Any,
) -> GroupScores:
    """Metrics for each group of rows, such as a country, a user or a query.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Functions, partials of them, or names, as for `Accumulator`.
    y_true, y_pred : array-like
        The truth and the predictions, which are model outputs if `predictions=` says so.
    groups : array-like
        A label per row, or per pixel: numbers, strings, dates, tuples or other hashable values.
    sample_weight : array-like, optional
        Per row, or per pixel.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    **options
        Those of `Accumulator`, such as `predictions="logits"`.

    Returns
    -------
    GroupScores
        `{group: {name: value}}`, with the groups sorted if they have an order. A value is NaN
        where the metric is undefined, unless it was given a `zero_division`. A result per class
        has the classes of all the data, so that the groups line up.

    See Also
    --------
    evaluate : For the data as a whole.

    Examples
    --------
    >>> from gpumetrics import evaluate_groups
    >>> evaluate_groups(["accuracy", "recall"], [1, 1, 0, 0], [1, 0, 0, 0], ["a", "a", "b", "b"])
    group  accuracy  recall
    a           0.5     0.5
    b             1     nan
    """
    plan = plan_for(metrics, options)
    arguments = read_batch((y_true, y_pred, sample_weight, mask), plan.options)
    labels = _read_groups(groups)
    with choose_place([*arguments.arrays, labels.values], cost=plan.cost) as place:
        keys, codes = _encode(labels, place)
        arguments = arguments._replace(groups=codes, n_groups=len(keys))
        batch = checked_batch(plan, arguments, place, sparse=plan.takes_sparse)
        states = {key: checked_state(each, batch) for key, each in plan.statistics.items()}
        scores: list[dict[str, Any]] = [{} for _ in keys]
        for name, request in plan.requests.items():
            statistic = plan.serving[name]
            summary = statistic.finish(states[statistic.key], batch.layout, plan.options)
            result = plan.metrics[name].result(summary, undefined=AS_NAN)
            if request.declaration.family == "clustering":
                result = _nan_if_empty(result, summary)
            for of_group, value in zip(scores, _by_group(result, len(keys), y_pred), strict=True):
                of_group[name] = value
    return GroupScores(zip(keys, scores, strict=True))


def _nan_if_empty(result: Any, table: Table) -> Any:
    """The functions take two partitions of nothing as equal, which says nothing about a group."""
    if isinstance(result, tuple):
        return tuple(_nan_if_empty(part, table) for part in result)
    return np.where(table.values.any(axis=-1), result, np.nan) if result.ndim == 1 else result


def _by_group(result: Any, n_groups: int, like: ArrayLike) -> Iterable[Any]:
    if result is None:
        return [None] * n_groups
    if isinstance(result, tuple):
        return zip(*(_by_group(part, n_groups, like) for part in result), strict=True)
    if result.ndim == 1:
        return result.astype(np.float64, copy=False).tolist()
    result = convert_like(result, like)
    return (result[group, ...] for group in range(n_groups))


def _read_groups(groups: ArrayLike) -> Operand:
    """Unlike classes, groups may be tuples, be of mixed types, and have no order."""
    if hasattr(groups, "factorize") and groups.dtype.kind not in "biuf":  # pandas keeps its types
        codes, distinct = groups.factorize(use_na_sentinel=False)
        return _with_vocabulary(codes, list(distinct))
    if hasattr(getattr(groups, "dtype", None), "is_temporal") and groups.dtype.is_temporal():
        groups = groups.to_list()  # Polars' own dates, and not NumPy's
    if isinstance(groups, np.ndarray) and groups.dtype.kind == "O" and groups.ndim == 1:
        groups = groups.tolist()
    if isinstance(groups, list | tuple) and groups and isinstance(groups[0], Hashable):
        index = {label: code for code, label in enumerate(dict.fromkeys(groups))}
        codes = np.fromiter(map(index.__getitem__, groups), np.int64, len(groups))
        return _with_vocabulary(codes, list(index))
    return as_operand(groups, "groups")


def _with_vocabulary(codes: HostArray, distinct: list[Any]) -> Operand:
    if any(map(is_missing, distinct)):
        raise ValueError("groups contains NaN or a missing value. Give those rows a label.")
    order = list(range(len(distinct)))
    with contextlib.suppress(TypeError):
        order = sorted(order, key=distinct.__getitem__)
    vocabulary = np.fromiter(distinct, object, len(distinct))[order]
    return Operand(np.argsort(order)[codes], "groups", "object", vocabulary)


def _encode(labels: Operand, place: Place) -> tuple[list[Any], Array]:
    """The groups, and each row's index among them."""
    labels = labels.holding(place.take(labels.values))
    if (distinct := labels.vocabulary) is not None:
        codes = labels.values
    else:
        distinct = find_classes(labels, None, faults := Faults(("groups", "")), fractions=True)
        faults.check()
        codes = encode_labels(labels, distinct)
    xp = namespace(codes)
    # As Python values, times in nanoseconds would be plain integers.
    keys = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return keys, xp.astype(codes, xp.int64, copy=False)
