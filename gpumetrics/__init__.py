"""scikit-learn's metrics, computed where the data is."""

from gpumetrics._arrays.setting import use_device as use_device
from gpumetrics._errors import UndefinedMetricWarning as UndefinedMetricWarning
from gpumetrics._metrics.biclusters import consensus_score as consensus_score
from gpumetrics._metrics.classification import *  # noqa: F403
from gpumetrics._metrics.data_clustering import *  # noqa: F403
from gpumetrics._metrics.label_clustering import *  # noqa: F403
from gpumetrics._metrics.label_ranking import *  # noqa: F403
from gpumetrics._metrics.probabilistic import *  # noqa: F403
from gpumetrics._metrics.ranking import *  # noqa: F403
from gpumetrics._metrics.regression import *  # noqa: F403
from gpumetrics._streaming.accumulator import Accumulator as Accumulator
from gpumetrics._streaming.accumulator import evaluate as evaluate
