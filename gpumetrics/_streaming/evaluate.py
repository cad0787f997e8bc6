"""Several metrics of one data set."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import any_dask
from gpumetrics._dask.summaries import distributed_form
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Arguments
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.scales import with_scale
from gpumetrics._inputs.shapes import shapes_of
from gpumetrics._metrics.registry import Declaration
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.classes import with_all_labels
from gpumetrics._streaming.accumulator import per_result
from gpumetrics._streaming.binding import bind_and_add
from gpumetrics._streaming.collections import evaluate_collections
from gpumetrics._streaming.options import check_option_names, read_options
from gpumetrics._streaming.plan import Plan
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
    values: Mapping[str, ArrayLike] | None = None,
    scale: ArrayLike = None,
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
    values : dict, optional
        For each `mean(name)`, its values.
    scale : array-like, optional
        For MASE or RMSSE, each row's divisor; for both, a dict by "mase" and "rmsse".
    **options
        Those of `Accumulator`: `predictions` ("logits" or "probabilities"), `task`, `class_axis`,
        `classes`, `pos_label`, `num_classes`, `threshold`, `ignore_index`, `exact`, `empty` and
        `invalid`; but not `num_groups` or `window`.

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
    given, values = (y_true, y_pred, sample_weight, mask, query), with_scale(values, scale)
    if any_dask(*given):
        return evaluate_collections(metrics, given, values, options)
    plan = Plan(metrics, read_options(**options))
    arguments = read_batch(given, plan.options, bits=plan.takes.bfloat16_bits).with_values(values)
    store = Store(plan.statistics)
    if not arguments.is_empty:
        if plan.may_need_labels():
            _settle_classes(plan, arguments)
        context = choose_device(arguments.arrays, cost=plan.cost)
        bind_and_add(plan, store, arguments, None, context, is_dirty=True)
    return per_result(plan, store, store.faultless_states(), plan.result)


def _settle_classes(plan: Plan, arguments: Arguments) -> None:
    """With all the data at hand, the columns of scores go by its labels, as in a function."""
    layout = shapes_of(arguments.true, arguments.pred, plan.options).layout
    if layout.form == "classes":
        plan.options = with_all_labels(plan.options, plan.labels_in(arguments), layout.width)


def dask_form(declaration: Declaration) -> str | None:
    """For the docs: how a metric with its default options takes Dask collections, if it does."""
    if declaration.cannot_stream:
        return declaration.over_dask
    # Any number will do for one that has no default, such as fbeta_score's beta.
    required = {name: 1 for name, value in declaration.defaults.items() if value is Parameter.empty}
    form = distributed_form(declaration.make(required).statistic)
    return form and form.value
