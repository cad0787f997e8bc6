"""What the regression metrics ask of a GPU."""

from functools import partial

import numpy as np
import pytest

import gpumetrics
from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._kernels.regression.moments import Moments
from gpumetrics._kernels.regression.sums import SQUARED, centred_moments, term_totals
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from tests.backends import BACKENDS
from tests.emulation import device
from tests.regression.feeding import METRICS, NAMES, ONE_OUTPUT, run_grouped

pytestmark = pytest.mark.emulated


def on_device(shape):
    values = np.random.default_rng(0).uniform(1, 2, (2, *shape))
    return [BACKENDS["cupy"].array(part, "float32") for part in values]


@pytest.mark.parametrize(("name", "options"), METRICS, ids=NAMES)
def test_only_a_summary_comes_to_the_host(name, options):
    y, p = on_device((5000,))
    with device.recording() as log:
        getattr(gpumetrics, name)(y, p, **options)
    waits = {"median_absolute_error": 2, "d2_pinball_score": 2, "spearman_corrcoef": 3}
    assert len(log.syncs) == waits.get(name, 1)
    assert sum(log.downloads) <= (160 if name == "spearman_corrcoef" else 128)


@pytest.mark.parametrize("shape", [(5000,), (100, 70)])
@pytest.mark.parametrize(
    ("name", "options", "launches"),
    [
        ("mean_squared_error", {}, 1),
        ("mean_squared_log_error", {}, 1),
        ("explained_variance_score", {}, 1),
        ("weighted_absolute_percentage_error", {}, 1),
        ("pearson_corrcoef", {}, 1),
        ("spearman_corrcoef", {}, 1),
        ("median_absolute_error", {}, 1),
        ("d2_pinball_score", {}, 2),
        ("mean_tweedie_deviance", {"power": 1.5}, 1),
        ("d2_tweedie_score", {"power": 1.5}, None),
    ],
)
def test_an_update_never_waits(name, options, launches, shape):
    y, p = on_device((5000,) if name in ONE_OUTPUT else shape)
    accumulator = gpumetrics.Accumulator({"value": partial(getattr(gpumetrics, name), **options)})
    accumulator.update(y, p)
    with device.recording() as log:
        accumulator.update(y, p)
    assert (log.syncs, log.uploads) == ([], [])
    assert launches is None or len(log.launches) == launches


def test_groups_have_kernels_of_their_own():
    with device.recording() as log:
        run_grouped(BACKENDS["cupy"])
    assert {"grouped_totals", "grouped_moments"} <= {name.split("<")[0] for name in log.launches}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("weight_dtype", [None, "float32", "float64"])
def test_masked_runs_of_subnormals(dtype, order, weight_dtype):
    rng, shape = np.random.default_rng(0), (4200, 3)
    least = {"float16": 2.0**-24, "bfloat16": 2.0**-133, "float32": 2.0**-149}[dtype]
    y, p = rng.integers(-3, 4, (2, *shape)) * 2.0 ** rng.integers(0, 14, (2, *shape)) * least
    y[:, 2], p[:, 2] = 0, rng.integers(-3, 4, len(p)) * 2.0**14
    mask, weights = rng.random(shape) < 0.8, rng.integers(0, 4, shape) if weight_dtype else None
    y[~mask], p[~mask] = np.nan, np.inf

    def results(array):
        given = None if weights is None else array(weights, weight_dtype)
        samples = Samples(array(y, dtype), array(p, dtype)[:, None], given, array(mask, "bool"))
        squares = term_totals(samples, SQUARED, faults := Faults())
        moments = Moments.of(to_numpy(centred_moments(samples, "centred error", faults)))
        assert not faults.found()
        return np.concatenate([to_numpy(squares), moments.n_samples, moments.spread()])

    on_gpu = results(lambda values, dtype: BACKENDS["cupy"].array(values, dtype).copy(order))
    np.testing.assert_allclose(on_gpu, results(lambda values, dtype: values), rtol=1e-11)
