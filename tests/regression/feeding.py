"""Feeds a metric its data in batches, or with groups."""

from functools import partial

import numpy as np

import gpumetrics
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees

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


def accumulated(backend, batches, name, ignore_index=None, **options):
    """Each batch is a dict of NumPy arrays, by the keywords of `update`."""
    metric = partial(getattr(gpumetrics, name), **options)
    accumulator = gpumetrics.Accumulator({"value": metric}, ignore_index=ignore_index)
    for arrays in batches:
        accumulator.update(**{key: backend.array(array) for key, array in arrays.items()})
    return accumulator


def streamed(backend, batches, name, **options):
    return accumulated(backend, batches, name, **options).compute()["value"]


def grouped(backend, name, y, p, groups, sample_weight=None, mask=None, **options):
    """The groups' results, along a first axis."""
    metric = partial(getattr(gpumetrics, name), **options)
    *data, sample_weight, mask = (
        None if array is None else backend.array(array)
        for array in (y, p, groups, sample_weight, mask)
    )
    rows = gpumetrics.evaluate_groups(
        {"value": metric}, *data, sample_weight=sample_weight, mask=mask
    )
    return np.array([to_numpy(row["value"]) for row in rows.values()])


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
        result = grouped(backend, name, y, p, groups)
        assert_agrees(result[4], getattr(gpumetrics, name)(y[groups == 4], p[groups == 4]))
