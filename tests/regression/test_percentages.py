"""WAPE is one ratio of sums, whatever the form of the data."""

from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.distributed.chunking import chunked

Y, P = np.float64([[100, 1], [100, 1]]), np.float64([[110, 3], [90, 3]])
POOLED = 24 / 202
wape = gm.weighted_absolute_percentage_error


@pytest.mark.parametrize(
    ("shape", "options"),
    [((4,), {}), ((2, 2), {}), ((1, 4), {}), ((2, 2, 1), {}), ((2, 1, 2), {"class_axis": -1})],
)
def test_the_shape_changes_nothing(backend, shape, options):
    true, pred = backend.array(Y.reshape(shape)), backend.array(P.reshape(shape))
    assert_agrees(gm.evaluate(["wape", "mae"], true, pred, **options), {"wape": POOLED, "mae": 6.0})


def test_multioutput_scores_each_output(backend):
    score = partial(wape, backend.array(Y), backend.array(P))
    assert_agrees(score(), POOLED)
    assert_agrees(score(multioutput="raw_values"), np.array([0.1, 2]))
    assert_agrees(score(multioutput="uniform_average"), 1.05)
    assert_agrees(score(multioutput=[3, 1]), 0.575)


def test_an_output_of_zeros_or_gaps_takes_nothing_from_the_others(backend):
    true, pred, mask = map(backend.array, (Y * [1, 0], P, [[True, False]] * 2))
    assert_agrees(wape(true, pred), 26 / 200)
    assert_agrees(gm.evaluate("wape", true, pred, mask=mask), {"wape": 0.1})


def test_groups_intervals_and_dask_pool_the_outputs():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 2, (200, 2)) * [100, 1]
    p, groups = y + rng.normal(size=y.shape), np.arange(200) % 2
    pooled = np.abs(y - p).sum() / y.sum()
    assert_agrees(wape(chunked(y, rng), chunked(p, rng)), pooled)
    interval = gm.confidence_interval("wape", y, p, random_state=0)
    assert 0.8 * pooled < interval.low < pooled < interval.high < 1.2 * pooled
    odd = wape(y[1::2].ravel(), p[1::2].ravel())
    assert_agrees(gm.evaluate_groups("wape", y, p, groups)[1], {"wape": odd})


@pytest.mark.parametrize(
    ("y", "p"), [([[1e308] * 2], [[1e308] * 2]), ([[1e307] * 2], [[-1e308] * 2])]
)
def test_sums_that_overflow_only_together_are_refused(y, p):
    with pytest.raises(ValueError, match="too large for float64"):
        wape(y, p)
