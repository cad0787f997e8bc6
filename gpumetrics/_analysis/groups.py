"""Metrics for each group of rows."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._analysis.group_labels import read_group_labels
from gpumetrics._analysis.scoring import checked_batch, plan_for
from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import convert_like, to_numpy
from gpumetrics._errors import import_optional
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._statistics.base import Holds, Statistic
from gpumetrics._statistics.contingency import Table
from gpumetrics._statistics.groups import read_groups
from gpumetrics._statistics.many_groups import Scorer
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.plan import Plan
from gpumetrics._streaming.requests import Metrics

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 60


@public
class GroupScores(dict[Any, dict[str, Any]]):
    """What `evaluate_groups` returns: a dict that prints as a table."""

    _columns: Sequence[Any] = (None,)  # the names of those that `groups` had

    def __repr__(self) -> str:
        names = list(next(iter(self.values()), {}))
        rows = [[str(group), *map(_cell, scores.values())] for group, scores in self.items()]
        if len(rows) > _ROWS_SHOWN:
            rows[_ROWS_SHOWN // 2 : -_ROWS_SHOWN // 2] = [["..."] * len(rows[0])]
        return format_table(["group", *map(str, names)], rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """The scores as a table.

        Returns
        -------
        pandas.DataFrame
            A row per group and a column per metric. The index has a level for each column of
            `groups`, with its name. A result per class is a NumPy array in its cell.
        """
        pandas = import_optional("pandas", needed_for="to_pandas", install="pandas")
        if len(self._columns) > 1:
            index = pandas.MultiIndex.from_tuples(list(self), names=self._columns)
        else:
            name = "group" if self._columns[0] is None else self._columns[0]
            index = pandas.Index(list(self), name=name, tupleize_cols=False)
        rows = [{name: _on_host(value) for name, value in row.items()} for row in self.values()]
        return pandas.DataFrame(rows, index=index)


def _on_host(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_on_host, value))
    return to_numpy(value) if hasattr(value, "ndim") else value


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
    query: ArrayLike = None,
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
        Or several columns of them, as a data frame, a dict or a list: a group is then a tuple.
    sample_weight : array-like, optional
        Per row, or per pixel.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything, but need a group.
    query : array-like, optional
        For retrieval metrics on flat rows: the id of each row's query.
    **options
        Those of `Accumulator`, such as `predictions="logits"`.

    Returns
    -------
    GroupScores
        `{group: {name: value}}`, with `to_pandas()`. The groups are sorted if they have an order,
        and ordered categories keep theirs. A value is NaN where the metric is undefined, unless it
        was given a `zero_division`. A result per class has the classes of all the data.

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
    check_option_names(options, evaluate_groups)
    plan = plan_for(metrics, options)
    arguments = read_batch((y_true, y_pred, sample_weight, mask, query), plan.options)
    labels = read_group_labels(groups, "groups", arguments, plan.options)
    with choose_device([*arguments.arrays, *labels.arrays], cost=plan.cost) as context:
        keys, codes = labels.encode(context)
        arguments = arguments._replace(groups=codes, n_groups=len(keys))
        batch = checked_batch(plan, arguments, context)
        scorers = {key: _checked_scorer(each, batch) for key, each in plan.statistics.items()}
        scores: list[dict[str, Any]] = [{} for _ in keys]
        for name, request in plan.requests.items():
            statistic, formula = plan.serving[name], functools.partial(_result, plan, name)
            blocks = scorers[statistic.key](statistic, formula, request.options)
            values = [value for block in blocks for value in _by_group(block, y_pred)]
            for of_group, value in zip(scores, values, strict=True):
                of_group[name] = value
    table = GroupScores(zip(keys, scores, strict=True))
    table._columns = labels.names
    return table


def _checked_scorer(statistic: Statistic[Any], batch: Batch) -> Scorer:
    scorer = read_groups(statistic, batch, faults := batch.faults())
    faults.check()
    return scorer


def _result(plan: Plan, name: str, summary: Any) -> Any:
    result = plan.metrics[name].result(summary, undefined=AS_NAN)
    is_clustering = plan.requests[name].declaration.family == "clustering"
    is_table = is_clustering and plan.serving[name].holds is Holds.LABEL_PAIRS
    return _nan_if_empty(result, summary) if is_table else result


def _nan_if_empty(result: Any, table: Table) -> Any:
    """Clustering scores call two empty partitions equal, but an empty group has no score."""
    if isinstance(result, tuple):
        return tuple(_nan_if_empty(part, table) for part in result)
    return np.where(table.values.any(axis=-1), result, np.nan) if np.ndim(result) == 1 else result


def _by_group(result: Any, like: ArrayLike) -> Iterable[Any]:
    if result is None:
        return itertools.repeat(None)
    if isinstance(result, tuple):
        return zip(*(_by_group(part, like) for part in result), strict=False)
    if result.ndim == 1:
        return result.astype(np.float64, copy=False).tolist()
    result = convert_like(result, like)
    return (result[group, ...] for group in range(result.shape[0]))
