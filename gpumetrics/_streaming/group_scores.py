"""From each statistic's state per group to a table of results."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._arrays.libraries import convert_like, to_numpy
from gpumetrics._errors import import_optional
from gpumetrics._exports import public
from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._inputs.group_labels import Headings, in_order
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._state.samples import GroupKeys
from gpumetrics._statistics.base import Holds, State
from gpumetrics._statistics.contingency import Table
from gpumetrics._statistics.groups import by_group
from gpumetrics._statistics.many_groups import Scorer
from gpumetrics._streaming.plan import Plan
from gpumetrics._tables import TableRows, Tabular, shortened

if TYPE_CHECKING:
    import pandas


@public
class GroupScores(Tabular, dict[Any, dict[str, Any]]):
    """What `evaluate_groups` and `compute_groups` return: a dict that prints as a table."""

    _columns: Sequence[Any] = (None,)  # the names of those that `groups` had

    def _table(self) -> tuple[list[str], TableRows]:
        names = list(next(iter(self.values()), {}))
        rows = [[str(group), *map(_cell, scores.values())] for group, scores in self.items()]
        return ["group", *map(str, names)], shortened(rows)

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


def scorers_of(
    plan: Plan, states: Mapping[str, State], layout: Layout, options: InputOptions
) -> dict[str, tuple[GroupKeys, Scorer]]:
    return {
        key: (state.keys, by_group(plan.statistics[key]).scorer(state, layout, options))
        for key, state in states.items()
    }


def score_groups(
    plan: Plan, scorers: Mapping[str, tuple[GroupKeys, Scorer]], headings: Headings, like: ArrayLike
) -> GroupScores:
    """`scorers` has each statistic's groups, and what scores them. Call inside their context."""
    scores: dict[Any, dict[str, Any]] = {}
    for name, request in plan.requests.items():
        keys, scorer = scorers[plan.serving[name].key]
        blocks = scorer(plan.serving[name], functools.partial(_result, plan, name), request.options)
        values = [value for block in blocks for value in _by_group(block, like)]
        for group, value in zip(keys, values, strict=True):
            scores.setdefault(group, {})[name] = value
    scores.pop(None, None)  # of the samples that had no group, and so do not count
    table = GroupScores((key, plan.named(scores[key])) for key in in_order(list(scores), headings))
    table._columns = [name for name, _ in headings]
    return table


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
