"""`evaluate` and `evaluate_groups` of Dask collections."""

import functools
from collections.abc import Mapping
from typing import Any

from gpumetrics._arrays.lazy import chunk_example, is_dask
from gpumetrics._dask.blocks import BlockReader, Blocks, over_blocks
from gpumetrics._dask.summaries import Summaries, refuse_query, require_form, true_labels
from gpumetrics._inputs.shapes import VECTOR
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.classes import with_all_labels, with_positive_class
from gpumetrics._statistics.groups import by_group
from gpumetrics._streaming.group_scores import score_groups, scorers_of
from gpumetrics._streaming.options import read_options
from gpumetrics._streaming.plan import Plan, may_be_one_hot, refuse_one_hot_rows
from gpumetrics._streaming.requests import Metrics


def group_columns(groups: Any) -> dict[Any, Any]:
    """By name, if they are in a dict; by position in a list of collections; or else as one."""
    if isinstance(groups, Mapping):
        return dict(groups)
    is_listed = isinstance(groups, list | tuple) and any(map(is_dask, groups[:1]))
    return dict(enumerate(groups)) if is_listed else {None: groups}


def evaluate_collections(
    metrics: Metrics,
    given: tuple[Any, ...],
    values: Any,
    options: Mapping[str, Any],
    groups: Any = None,
) -> dict[Any, Any]:
    """`given` is y_true, y_pred, the weights, the mask and the queries' ids."""
    plan = Plan(metrics, read_options(**options))
    plan.check_values(values)
    refuse_query(given[4])
    for key, statistic in plan.serving.items():
        require_form(statistic, key)
        if groups is not None and statistic.holds is Holds.SCORES:
            raise TypeError(
                f"{key} per group needs every sample in one process. Pass exact=False, or compute "
                "the data first with dask.compute."
            )
    columns = {} if groups is None else group_columns(groups)
    data = dict(zip(("y_true", "y_pred", "sample_weight", "mask"), given, strict=False))
    data |= {f"values[{name!r}]": each for name, each in (values or {}).items()}
    data |= {
        "groups" if name is None else f"groups[{name!r}]": each for name, each in columns.items()
    }
    reader = BlockReader(plan.options, values=tuple(values or ()), groups=tuple(columns))
    return over_blocks(functools.partial(_of_blocks, plan, reader, chunk_example(given[1])), data)


def _of_blocks(plan: Plan, reader: BlockReader, like: ArrayLike, blocks: Blocks) -> dict[Any, Any]:
    _settle_classes(plan, blocks)
    statistics = [by_group(each) if reader.groups else each for each in plan.serving.values()]
    summaries = Summaries(blocks, statistics, reader._replace(options=plan.options), plan.check)
    if (whole := summaries.whole) is None:
        raise ValueError("y_true and y_pred are empty. Pass at least one sample.")
    if whole.states.keys() == plan.statistics.keys() and may_be_one_hot(whole.layout, plan.options):
        states = whole.states
        if whole.headings:
            states = {key: by_group(plan.statistics[key]).pooled(states[key]) for key in states}
        refuse_one_hot_rows(plan.one_hot_rows(states, whole.layout))
    if whole.headings:
        scorers = scorers_of(plan, whole.states, whole.layout, plan.options.naming(whole.columns))
        return score_groups(plan, scorers, whole.headings, like)
    return plan.named(
        {
            key: each.result(summaries.of(plan.serving[key]), like)
            for key, each in plan.metrics.items()
        }
    )


def _settle_classes(plan: Plan, blocks: Blocks) -> None:
    columns = blocks.scored_classes()
    is_open = plan.may_need_labels() if columns else plan.needs_negative_class(VECTOR)
    if not is_open or (labels := true_labels(blocks, "y_true", plan.options)) is None:
        return
    if columns:
        plan.options = with_all_labels(plan.options, labels, columns)
    else:
        plan.options = with_positive_class(plan.options, labels)
