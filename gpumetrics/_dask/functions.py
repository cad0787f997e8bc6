"""A function's summary of Dask collections."""

import functools
from typing import Any

from gpumetrics._dask.batches import Reader
from gpumetrics._dask.blocks import Blocks, over_blocks
from gpumetrics._dask.summaries import Summaries, refuse_query, require_form, true_labels
from gpumetrics._inputs.batch import AS_FUNCTION
from gpumetrics._statistics.base import NO_WEIGHT, Statistic, Summary


def summarize_collections(
    statistic: Statistic[Summary],
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    names: tuple[str, str],
    query: Any,
) -> Summary | None:
    """None if there are no rows."""
    refuse_query(query)
    require_form(statistic, "This metric")
    data = {names[0]: y_true, names[1]: y_pred, "sample_weight": sample_weight}
    return over_blocks(functools.partial(_summarize_blocks, statistic, names), data)


def _summarize_blocks(
    statistic: Statistic[Summary], names: tuple[str, str], blocks: Blocks
) -> Summary | None:
    options = AS_FUNCTION._replace(
        streamed=True, any_shape=statistic.takes.any_shape, regression=statistic.takes.numbers
    )
    reader = Reader(options, names)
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
