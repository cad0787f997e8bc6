"""Several metrics of one data set."""

import functools
from inspect import Parameter
from typing import Any

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import any_dask, chunk_example
from gpumetrics._dask.blocks import BlockReader, Blocks, over_blocks
from gpumetrics._dask.summaries import (
    Summaries,
    distributed_form,
    refuse_query,
    require_form,
    true_labels,
)
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Arguments
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.shapes import VECTOR, shapes_of
from gpumetrics._metrics.registry import Declaration
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.classes import labels_in, with_all_labels, with_positive_class
from gpumetrics._streaming.accumulator import per_result
from gpumetrics._streaming.binding import bind_and_add
from gpumetrics._streaming.options import check_option_names, read_options
from gpumetrics._streaming.plan import Plan, refuse_one_hot_rows
from gpumetrics._streaming.requests import Metrics
from gpumetrics._streaming.store import Store


@public
def evaluate(
    metrics: Metrics,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    query: ArrayLike = None,
    **options: Any,
) -> dict[str, Any]:
    """Several metrics at once, reading the data once for all that share a statistic.

    The data may be Dask collections.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Functions, partials of them, or names, as for `Accumulator`.
    y_true, y_pred : array-like
        The truth and the predictions, which are model outputs if `predictions=` says so.
    sample_weight : array-like, optional
        Per row, or per pixel.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    query : array-like, optional
        For retrieval metrics on flat rows: the id of each row's query.
    **options
        Those of `Accumulator`: `predictions` ("logits" or "probabilities"), `task`, `class_axis`,
        `classes`, `pos_label`, `num_classes`, `threshold`, `ignore_index`, `exact` and `empty`.

    Returns
    -------
    dict
        Each metric's result, by its name.

    See Also
    --------
    Accumulator : For data that comes in batches.
    evaluate_groups : Per segment of the data.

    Examples
    --------
    >>> from gpumetrics import evaluate
    >>> evaluate(["accuracy", "recall"], [0, 1, 1, 1], [0, 0, 1, 1])
    {'accuracy': 0.75, 'recall': 0.6666666666666666}
    """
    check_option_names(options, evaluate)
    plan = Plan(metrics, read_options(**options))
    if any_dask(y_true, y_pred, sample_weight, mask, query):
        refuse_query(query)
        for key, statistic in plan.serving.items():
            require_form(statistic, key)
        data = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight, "mask": mask}
        return over_blocks(functools.partial(_evaluate_blocks, plan, chunk_example(y_pred)), data)
    given = y_true, y_pred, sample_weight, mask, query
    arguments = read_batch(given, plan.options, bits=plan.takes.bfloat16_bits)
    store = Store(plan.statistics)
    if not arguments.is_empty:
        if _may_need_labels(plan):
            _settle_classes(plan, arguments)
        bind_and_add(plan, store, arguments, choose_device(arguments.arrays, cost=plan.cost))
    return per_result(plan, store, store.faultless_states(), plan.result)


def _may_need_labels(plan: Plan) -> bool:
    is_declared = plan.options.predictions or plan.options.num_classes or plan.options.classes
    return not is_declared and plan.takes.class_scores


def _settle_classes(plan: Plan, arguments: Arguments) -> None:
    """With all the data at hand, the columns of scores go by its labels, as in a function."""
    layout = shapes_of(arguments.true, arguments.pred, plan.options).layout
    if layout.form == "classes":
        labels = labels_in(arguments.true, plan.options.ignore_index, arguments.mask)
        plan.options = with_all_labels(plan.options, labels, layout.width)


def _evaluate_blocks(plan: Plan, like: ArrayLike, blocks: Blocks) -> dict[str, Any]:
    if _may_need_labels(plan) and (columns := blocks.scored_classes()):
        labels = true_labels(blocks, "y_true", plan.options)
        if labels is not None:
            plan.options = with_all_labels(plan.options, labels, columns)
    if not blocks.scored_classes() and plan.needs_negative_class(VECTOR):
        labels = true_labels(blocks, "y_true", plan.options)
        if labels is not None:
            plan.options = with_positive_class(plan.options, labels)
    summaries = Summaries(
        blocks, list(plan.serving.values()), BlockReader(plan.options), plan.check
    )
    if summaries.whole is None:
        raise ValueError("y_true and y_pred are empty. Pass at least one sample.")
    if summaries.whole.states.keys() == plan.statistics.keys():
        refuse_one_hot_rows(plan.one_hot_rows(summaries.whole.states, summaries.whole.layout))
    return {
        key: metric.result(summaries.of(plan.serving[key]), like)
        for key, metric in plan.metrics.items()
    }


def dask_form(declaration: Declaration) -> str | None:
    """For the docs: how a metric with its default options takes Dask collections, if it does."""
    if declaration.cannot_stream:
        return declaration.over_dask
    # Any number will do for one that has no default, such as fbeta_score's beta.
    required = {name: 1 for name, value in declaration.defaults.items() if value is Parameter.empty}
    form = distributed_form(declaration.make(required).statistic)
    return form and form.value
