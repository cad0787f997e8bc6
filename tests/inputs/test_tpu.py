"""JAX arrays on a device that DLPack does not know, faked by the platform that they name."""

import jax
import jax.numpy as jnp
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TRUE, SCORES = [0, 0, 1, 1], [0.125, 0.5, 0.25, 0.75]


@pytest.fixture(params=[False, True], ids=["32 bits", "64 bits"])
def on_tpu(request, monkeypatch):
    with jax.enable_x64(request.param):
        arrays = jnp.asarray(TRUE), jnp.asarray(SCORES)
        monkeypatch.setattr(type(arrays[0]), "platform", lambda array: "tpu")
        with pytest.raises(BufferError):
            arrays[0].__dlpack_device__()
        yield arrays


def test_they_are_scored_on_the_host_with_a_warning(on_tpu):
    with pytest.warns(UserWarning, match="copied to the host"):
        curve = gm.roc_curve(*on_tpu)
    assert_agrees(curve, gm.roc_curve(TRUE, SCORES))
    assert all(isinstance(part, jax.Array) for part in curve)


def test_choosing_the_cpu_silences_it(on_tpu):
    accumulator = gm.Accumulator(["roc_auc"])
    with gm.use_device("cpu"):
        assert gm.roc_auc_score(*on_tpu) == 0.75
        for _ in range(2):
            accumulator.update(*on_tpu)
        assert accumulator.compute() == {"roc_auc": 0.75}
