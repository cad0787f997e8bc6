"""Every metric's declaration. Importing a family is what declares its metrics."""

from gpumetrics._metrics import (  # noqa: F401
    biclusters,
    classification,
    data_clustering,
    label_clustering,
    label_ranking,
    probabilistic,
    ranking,
    regression,
)
from gpumetrics._metrics.registry import DECLARED_SO_FAR

DECLARATIONS = DECLARED_SO_FAR
