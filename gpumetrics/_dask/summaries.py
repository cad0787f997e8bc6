"""Any statistics of a truth and its predictions: each block's states, merged in a tree."""

import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.libraries import HostArray, namespace
from gpumetrics._dask.blocks import BlockReader, Blocks, over_blocks
from gpumetrics._dask.score_ranges import RangeSweeps
from gpumetrics._dask.score_sketch import ScoreSketch
from gpumetrics._inputs.batch import AS_FUNCTION, Batch, InputOptions, Layout
from gpumetrics._inputs.group_labels import Headings
from gpumetrics._inputs.labels import unite_classes
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._statistics.base import (
    NO_WEIGHT,
    Holds,
    State,
    Statistic,
    Summary,
    function_options,
)
from gpumetrics._statistics.classes import labels_in


class DaskForm(enum.Enum):
    MERGED = "merged in a tree"
    SCORE_RANGES = "split by score range"


def distributed_form(statistic: Any) -> DaskForm | None:
    """None if one process would have to hold every sample."""
    if statistic.holds is Holds.SCORES:
        return None if statistic.wanted.grows_with_samples else DaskForm.SCORE_RANGES
    return None if statistic.holds is Holds.SAMPLES else DaskForm.MERGED


class Part(NamedTuple):
    """What some blocks hold, on the host."""

    layout: Layout
    has_weight: bool  # False if every weight is zero
    states: dict[str, State]
    columns: tuple[str, ...] | None  # the classes, if a frame of scores named them
    headings: Headings | None  # of the groups


class Summaries:
    """One pass reads the blocks for all the statistics. Exact rankings then take one more."""

    def __init__(
        self,
        blocks: Blocks,
        statistics: Sequence[Statistic[Any]],
        reader: BlockReader,
        check: Callable[[Batch], None],
    ) -> None:
        collected = {statistic.key: statistic for statistic in map(_collected_as, statistics)}
        reader = reader._replace(skipping=tuple(statistics) if reader.options.invalid else ())
        collect = functools.partial(_collect, statistics=collected, reader=reader, check=check)
        self.whole = blocks.reduce("collect", collect, functools.partial(_merge, collected))
        self._options, self._sweeps = reader.options, RangeSweeps(blocks, reader)

    def of(self, statistic: Statistic[Any]) -> Any:
        """Only if there were rows, that is, if `whole` is not None."""
        assert self.whole is not None
        collected = _collected_as(statistic)
        state, layout = self.whole.states[collected.key], self.whole.layout
        options = self._options.naming(self.whole.columns)
        summary = collected.finish(state, layout, options)
        return summary if collected is statistic else self._sweeps.areas(summary, options)


def summarize_collections(
    statistic: Statistic[Summary],
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    names: tuple[str, str],
    query: Any,
    values: Mapping[str, Any],
) -> Summary | None:
    """The summary for one function's call. None if there are no rows."""
    refuse_query(query)
    require_form(statistic, "This metric")
    data = {names[0]: y_true, names[1]: y_pred, "sample_weight": sample_weight}
    if values:  # which follow the mask in a block
        data |= {"mask": None} | {f"values[{name!r}]": each for name, each in values.items()}
    return over_blocks(functools.partial(_summarize_blocks, statistic, names, tuple(values)), data)


def _summarize_blocks(
    statistic: Statistic[Summary], names: tuple[str, str], values: tuple[str, ...], blocks: Blocks
) -> Summary | None:
    options = function_options(statistic)._replace(
        streamed=True, regression=statistic.takes.numbers
    )
    reader = BlockReader(options, names, values=values)
    if statistic.takes.class_scores and blocks.scored_classes():
        labels = true_labels(blocks, names[0])
        classes = None if labels is None else tuple(labels)
        reader = reader._replace(options=reader.options._replace(classes=classes))
    summaries = Summaries(blocks, [statistic], reader, statistic.check)
    if summaries.whole is None:
        return None
    if not summaries.whole.has_weight:
        raise ValueError(NO_WEIGHT)
    return summaries.of(statistic)


def require_form(statistic: Statistic[Any], whose: str) -> None:
    if distributed_form(statistic) is None:
        raise TypeError(
            f"{whose} has no distributed form: it needs every sample in one process. If the data "
            "fits in this one, compute it first, as in y_true, y_pred = dask.compute(y_true, "
            "y_pred). If not, score a sample of the rows."
        )


def refuse_query(query: Any) -> None:
    if query is not None:
        raise TypeError(
            "query has no distributed form: a query's rows may lie in any chunks. Pass a matrix "
            "with a row per query, or compute the three columns first with dask.compute."
        )


def _collected_as(statistic: Any) -> Statistic[Any]:
    if distributed_form(statistic) is DaskForm.SCORE_RANGES:
        return ScoreSketch(statistic.wanted, statistic.labels)
    return statistic


def _collect(
    *block: Any,
    statistics: Mapping[str, Statistic[Any]],
    reader: BlockReader,
    check: Callable[[Batch], None],
) -> Part:
    cost = sum(statistic.cost for statistic in statistics.values())
    sparse = all(statistic.takes.sparse for statistic in statistics.values())
    with reader.batch(block, cost=cost, sparse=sparse, check=check) as batch:
        states = {
            key: reader.collect(statistic, batch).map(HOST.take)
            for key, statistic in statistics.items()
        }
        weights = batch.samples.weights
        has_weight = weights is None or bool(namespace(weights).any(weights[:, 0] != 0))
        columns = batch.options.classes if batch.options.by_name else None
        return Part(batch.layout, has_weight, states, columns, batch.headings)


def _merge(statistics: Mapping[str, Statistic[Any]], first: Part, second: Part) -> Part:
    if first.layout != second.layout:
        raise ValueError("The chunks differ in their number of columns. Give all the same shape.")
    if first.columns != second.columns:
        raise ValueError("The scores' columns are named after the labels of only some chunks.")
    states = {
        key: statistic.merge(first.states[key], second.states[key])
        for key, statistic in statistics.items()
    }
    return first._replace(has_weight=first.has_weight or second.has_weight, states=states)


def true_labels(blocks: Blocks, name: str, options: InputOptions = AS_FUNCTION) -> HostArray | None:
    """A pass over y_true and the mask alone, for class scores whose columns go by its labels."""
    find = functools.partial(_labels_in, name=name, options=options)
    return blocks.truth_and_mask().reduce("classes", find, unite_classes)


def _labels_in(y_true: Any, mask: Any = None, *, name: str, options: InputOptions) -> HostArray:
    arguments = read_batch((y_true, y_true, None, mask), options, (name, name))
    return labels_in(
        arguments.true, options.ignore_index, arguments.mask, skips=bool(options.invalid)
    )
