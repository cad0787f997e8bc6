"""Metrics for each group of rows."""

from collections.abc import Mapping
from typing import Any

from gpumetrics._analysis.scoring import checked_batch, plan_for
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import any_dask
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.group_labels import read_group_labels
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.scales import with_scale
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.groups import read_groups
from gpumetrics._statistics.many_groups import Scorer
from gpumetrics._streaming.collections import evaluate_collections, group_columns
from gpumetrics._streaming.group_scores import GroupScores, score_groups
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.requests import Metrics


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
    values: Mapping[str, ArrayLike] | None = None,
    scale: ArrayLike = None,
    **options: Any,
) -> GroupScores:
    """Metrics for each group of rows, such as a country, a user or a query.

    The data may be Dask collections, for the metrics whose state has a fixed size.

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
        True for the samples that count. The others may hold anything, and need no group.
    query : array-like, optional
        For retrieval metrics on flat rows: the id of each row's query.
    values : dict, optional
        For each `mean(name)`, its values.
    scale : array-like, optional
        For MASE or RMSSE, each row's divisor; for both, a dict by "mase" and "rmsse".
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
    Accumulator.compute_groups : For data that comes in batches.

    Examples
    --------
    >>> from gpumetrics import evaluate_groups
    >>> evaluate_groups(["accuracy", "recall"], [1, 1, 0, 0], [1, 0, 0, 0], ["a", "a", "b", "b"])
    group  accuracy  recall
    a           0.5     0.5
    b             1     nan
    """
    check_option_names(options, evaluate_groups)
    given, values = (y_true, y_pred, sample_weight, mask, query), with_scale(values, scale)
    if any_dask(*given, *group_columns(groups).values()):
        return evaluate_collections(metrics, given, values, options, groups)  # type: ignore[return-value]
    plan = plan_for(metrics, options)
    arguments = read_batch(given, plan.options).with_values(values)
    labels = read_group_labels(groups, "groups", arguments, plan.options)
    with choose_device([*arguments.arrays, *labels.arrays], cost=plan.cost) as context:
        keys, codes = labels.encode(context)
        batch = checked_batch(plan, arguments._replace(groups=codes, group_keys=keys), context)
        statistics = plan.statistics.items()
        scorers = {key: (keys, _checked_scorer(each, batch)) for key, each in statistics}
        return score_groups(plan, scorers, labels.headings, y_pred)


def _checked_scorer(statistic: Statistic[Any], batch: Batch) -> Scorer:
    scorer = read_groups(statistic, batch, faults := batch.faults())
    faults.check()
    return scorer
