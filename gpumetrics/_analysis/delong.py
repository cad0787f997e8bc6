"""DeLong's variance of a binary ROC AUC, or of the difference of two, from one sort each."""

import math
from collections.abc import Sequence

from gpumetrics._analysis.resampled_rankings import columns_of
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.ranking.steps import sort_into_steps
from gpumetrics._metrics.ranking.areas import roc_auc_score
from gpumetrics._statistics.kept_scores import KeptScores


def is_binary_auc(model: Model) -> bool:
    options, layout = model.request.options, model.batch.layout
    # The scores of two classes rank the samples in opposite orders, so both have the same area.
    is_pair = layout == ("classes", 2) and options.get("average") != "micro"
    is_auc = model.request.declaration.function is roc_auc_score
    is_whole = is_auc and options.get("max_fpr") in (None, 1)
    return is_whole and model.is_plain and (layout.form == "vector" or is_pair)


def standard_error(models: Sequence[Model]) -> float:
    """Of one model's area, or the difference of two. NaN without two samples of each class."""
    wins, sides = _wins(models[0])
    if len(models) == 2:
        wins = wins - _wins(models[1])[0]
    xp, by_side = namespace(wins), [wins[sides == side] for side in (0, 1)]
    sizes = [side.shape[0] for side in by_side]
    if min(sizes) < 2:
        return math.nan
    return math.sqrt(
        sum(
            float(xp.var(side, correction=1)) / (size * rivals**2)
            for side, size, rivals in zip(by_side, sizes, sizes[::-1], strict=True)
        )
    )


def _wins(model: Model) -> tuple[Array, Array]:
    """Per sample, its rightly ordered pairs with the other class, ties as half; and its side."""
    statistic, batch = model.statistic, model.batch
    assert isinstance(statistic, KeptScores)
    table = statistic.table(model.state, batch.layout, batch.options)
    last_column = list(columns_of(table.map_columns(lambda rankings: rankings)[-1]))[-1]
    scores, sides = last_column.scores, last_column.sides
    xp, steps = namespace(scores), sort_into_steps(scores)
    positives, negatives = steps.weigh(sides)
    positives_above = xp.cumulative_sum(positives) - positives / 2
    negatives_below = xp.sum(negatives) - xp.cumulative_sum(negatives) + negatives / 2
    wins = xp.where(
        xp.take(sides, steps.order) == 1,
        xp.take(negatives_below, steps.index),
        xp.take(positives_above, steps.index),
    )
    return scatter_add(steps.order, wins, scores.shape[0]), sides
