"""How well scores rank the relevant items of each query, averaged over the queries."""

from gpumetrics._metrics.retrieval import (
    auc,
    average_precision,
    hit_rate,
    map_at_r,
    ndcg,
    precision,
    r_precision,
    recall,
    reciprocal_rank,
)

__all__ = [
    "auc",
    "average_precision",
    "hit_rate",
    "map_at_r",
    "ndcg",
    "precision",
    "r_precision",
    "recall",
    "reciprocal_rank",
]
