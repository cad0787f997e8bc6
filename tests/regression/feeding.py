"""Drives a metric's statistic directly, in batches or with groups."""

import numpy as np

import gpumetrics
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._inputs.batch import InputOptions, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics._state.faults import Faults
from tests.agreement import assert_agrees
from tests.states import added

# One metric for each term and statistic.
METRICS = [
    ("mean_squared_error", {}),
    ("mean_absolute_error", {}),
    ("mean_absolute_percentage_error", {}),
    ("mean_squared_log_error", {}),
    ("mean_pinball_loss", {"alpha": 0.25}),
    ("mean_tweedie_deviance", {"power": 1}),
    ("max_error", {}),
    ("median_absolute_error", {}),
    ("r2_score", {}),
    ("explained_variance_score", {}),
    ("d2_tweedie_score", {"power": 1.5}),
    ("d2_pinball_score", {"alpha": 0.25}),
    ("symmetric_mean_absolute_percentage_error", {}),
    ("weighted_absolute_percentage_error", {}),
    ("pearson_corrcoef", {}),
    ("spearman_corrcoef", {}),
]
NAMES = [name for name, _ in METRICS]
ONE_OUTPUT = ("mean_tweedie_deviance", "max_error", "d2_tweedie_score")
UNWEIGHTED = ("max_error", "spearman_corrcoef")


class Batches:
    """Each batch is a dict of NumPy arrays: `read_arguments`' keywords, and perhaps "groups"."""

    def __init__(self, backend, batches, n_groups=0, **options):
        self.backend, self.batches, self.n_groups = backend, batches, n_groups
        self.options, self.faults = InputOptions(model_outputs=True, **options), Faults()

    def score(self, name, undefined=BY_CONVENTION, **options):
        metric = DECLARATIONS[name].make(options)
        statistic, state = metric.statistic.for_options(self.options), None
        for arrays in self.batches:
            arrays = {name: self.backend.array(array) for name, array in arrays.items()}
            groups = arrays.pop("groups", None)
            arguments = read_arguments(**arrays)._replace(groups=groups, n_groups=self.n_groups)
            with choose_device(arguments.arrays) as context:
                batch = make_batch(arguments, context, self.options)
                statistic.check(batch)
                if groups is None:
                    state = added(statistic, batch, self.faults, state)
                else:
                    part = statistic.collect(batch, self.faults)
                    state = part if state is None else statistic.merge(state, part)
        summary = statistic.finish(state, batch.layout, self.options)
        return metric.result(summary, undefined=undefined)


def cut(edges, **arrays):
    """Batches of the arrays, split before each of the rows in `edges`."""
    parts = {name: np.split(array, edges) for name, array in arrays.items() if array is not None}
    return [{name: parts[name][index] for name in parts} for index in range(len(edges) + 1)]


def run_grouped(backend):
    """Launch the kernels that only groups use, for the sanitizers."""
    rng = np.random.default_rng(0)
    (y, p), groups = rng.normal(size=(2, 300)), rng.integers(0, 5, 300)
    for name in (
        *("max_error", "mean_squared_error", "weighted_absolute_percentage_error"),
        *("explained_variance_score", "pearson_corrcoef", "spearman_corrcoef"),
    ):
        result = Batches(backend, cut((), y_true=y, y_pred=p, groups=groups), 5).score(name)
        assert_agrees(result[4], getattr(gpumetrics, name)(y[groups == 4], p[groups == 4]))
