"""How a statistic is found over Dask collections, if it can be."""

import enum
from typing import Any

from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas


class Form(enum.Enum):
    MERGED = "merged in a tree"
    SCORE_RANGES = "split by score range"


def form_of(statistic: Statistic[Any]) -> Form | None:
    """None if one process would have to hold every sample."""
    if isinstance(statistic, KeptScores) and isinstance(statistic.wanted, WantedAreas):
        return Form.SCORE_RANGES
    return None if statistic.keeps_samples else Form.MERGED


def require_form(statistic: Statistic[Any], whose: str) -> None:
    if form_of(statistic) is None:
        raise TypeError(
            f"{whose} has no distributed form: it needs every sample in one process. If the data "
            "fits in this one, compute it first, as in y_true, y_pred = dask.compute(y_true, "
            "y_pred). If not, score a sample of the rows."
        )
