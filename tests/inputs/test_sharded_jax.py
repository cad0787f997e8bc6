"""A JAX array may lie on several devices. JAX makes several of the CPU only when it starts."""

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.subprocesses import python

RNG = np.random.default_rng(0)
LABELS, SCORES = RNG.integers(2, size=40), RNG.random(40, np.float32)


def check_every_layout():
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    devices = jax.devices()
    split = NamedSharding(Mesh(devices, "rows"), PartitionSpec("rows"))
    replicated = NamedSharding(Mesh(devices[::-1], "rows"), PartitionSpec())
    area = sklearn.metrics.roc_auc_score(LABELS, SCORES)
    for layouts in [
        (split, split),
        (replicated, replicated),
        (devices[0], split),
        (split, replicated),
    ]:
        labels, scores = map(jax.device_put, (LABELS, SCORES), layouts)
        assert_agrees(gpumetrics.roc_auc_score(labels, scores), area)

        accumulator = gpumetrics.Accumulator(["roc_auc"])
        accumulator.update(labels, scores, sample_weight=labels * 0 + 2)
        assert_agrees(accumulator.compute(), {"roc_auc": area})

        with gpumetrics.use_device("cpu"):
            curve = gpumetrics.roc_curve(labels, scores)
        assert_agrees(curve, sklearn.metrics.roc_curve(LABELS, SCORES), rtol=1e-6)
        assert curve[0].devices() == {devices[0]}

        if devices[0].platform == "cpu":
            with BACKENDS["jax-native"].active():
                matrix = gpumetrics.confusion_matrix(labels, scores > 0.5)
            assert_agrees(matrix, sklearn.metrics.confusion_matrix(LABELS, SCORES > 0.5))


def test_arrays_on_several_cpu_devices():
    pytest.importorskip("jax")
    code = f"from {__name__} import check_every_layout; check_every_layout()"
    python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")


@pytest.mark.real_gpu
def test_arrays_on_several_gpus(pytestconfig, two_gpus, jax_cuda):
    if not pytestconfig.on_real_gpu:
        pytest.skip("the fake JAX has no sharding")
    check_every_layout()


def test_an_array_with_parts_in_other_processes_is_refused():
    jax = pytest.importorskip("jax")

    class Global:
        """What a job over several processes holds, which one process cannot make."""

        is_fully_addressable = is_fully_replicated = False
        sharding = type("Sharding", (), {"num_devices": 2})
        dtype, ndim = SCORES.dtype, 1
        __array_namespace__ = __dlpack__ = jax.numpy

    with pytest.raises(ValueError, match="other processes"):
        gpumetrics.roc_auc_score(LABELS, Global())
