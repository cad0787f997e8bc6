"""Metrics that compare each sample's class probabilities or scores with its true class."""

from gpumetrics._metrics.probabilistic.margins import hinge_loss, top_k_accuracy_score
from gpumetrics._metrics.probabilistic.scoring_rules import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    log_loss,
)

__all__ = [
    "brier_score_loss",
    "d2_brier_score",
    "d2_log_loss_score",
    "hinge_loss",
    "log_loss",
    "top_k_accuracy_score",
]
