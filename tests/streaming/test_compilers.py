"""Inside torch.compile and jax.jit, and with JAX's 32-bit types."""

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import pytest
import sklearn.metrics
import torch
from torch._dynamo.utils import counters

import gpumetrics as gm
from tests.agreement import assert_agrees

METRICS = ["accuracy", "log_loss"]
Y, LOGITS = np.arange(48) % 3, np.random.default_rng(0).normal(size=(48, 3)).astype(np.float32)
EXPECTED = gm.evaluate(METRICS, Y, LOGITS, predictions="logits")


@pytest.mark.filterwarnings("error:Dynamo")
def test_update_in_a_compiled_step_compiles_nothing_per_batch():
    accumulator, frames = gm.Accumulator(METRICS, predictions="logits"), []

    @torch.compile(backend="eager")
    def step(y, halves):
        logits = 2 * halves
        accumulator.update(y, logits)
        return logits.sum()

    for y, logits in zip(torch.tensor(Y).split(4), torch.tensor(LOGITS).split(4), strict=True):
        step(y, (logits / 2).requires_grad_())
        frames.append(counters["frames"]["total"])
    assert_agrees(accumulator.compute(), EXPECTED)
    assert frames[1] == frames[-1]


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_patched_metric_runs_in_a_compiled_step():
    @torch.compile(backend="eager")
    def step(y, logits):
        return sklearn.metrics.accuracy_score(y, logits.argmax(1))

    with gm.patch_sklearn():
        for _ in range(2):
            assert step(torch.tensor(Y), torch.tensor(LOGITS)) == EXPECTED["accuracy"]


@pytest.mark.parametrize(
    "call", [gm.mean_squared_error, gm.silhouette_score, gm.Accumulator("mae").update]
)
def test_a_traced_array_is_refused(call):
    with pytest.raises(TypeError, match="io_callback"):
        jax.jit(call)(jnp.ones((4, 1)), jnp.arange(4))


def test_io_callback_updates_from_a_jitted_step():
    accumulator = gm.Accumulator(METRICS, predictions="logits")

    @jax.jit
    def step(y, logits):
        jax.experimental.io_callback(accumulator.update, None, y, logits, ordered=True)

    for y, logits in zip(np.split(Y, 4), np.split(LOGITS, 4), strict=True):
        step(y, logits)
    jax.effects_barrier()
    assert_agrees(accumulator.compute(), EXPECTED)


def test_counts_that_jax_cannot_hold_come_back_in_numpy():
    accumulator, y = gm.Accumulator("confusion_matrix", num_classes=2), jnp.array([0, 0, 0, 1])
    accumulator.update(y, y)
    assert isinstance(accumulator.compute()["confusion_matrix"], jax.Array)
    for _ in range(30):
        accumulator.merge(accumulator)
    matrix = accumulator.compute()["confusion_matrix"]
    assert isinstance(matrix, np.ndarray)
    assert matrix.tolist() == [[3 << 30, 0], [0, 1 << 30]]
