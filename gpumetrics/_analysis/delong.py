"""DeLong's variance of a binary ROC AUC, or of the difference of two, from one sort each."""

import math
from collections.abc import Sequence

from gpumetrics._analysis.resampled_rankings import table_of, wanted_areas
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.ranking.steps import sort_into_steps
from gpumetrics._metrics.ranking.areas import roc_auc_score


def is_binary_auc(model: Model) -> bool:
    wanted, layout = wanted_areas(model), model.batch.layout
    if wanted is None or model.request.declaration.function is not roc_auc_score:
        return False
    # The scores of two classes rank the samples in opposite orders, so both have the same area.
    is_pair = layout == ("classes", 2) and wanted.arrangement(layout) != "pooled"
    return wanted.max_fpr is None and model.is_plain and (layout.form == "vector" or is_pair)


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
            float(xp.var(side, correction=1)) / (size * others**2)
            for side, size, others in zip(by_side, sizes, sizes[::-1], strict=True)
        )
    )


def _wins(model: Model) -> tuple[Array, Array]:
    """Per sample, its rightly ordered pairs with the other class, ties as half; and its side."""
    table = table_of(model)
    last_column = table.rankings(slice(-1, None), table.other_classes())
    scores, sides = last_column.pred[:, 0, 0], last_column.true[:, 0]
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
