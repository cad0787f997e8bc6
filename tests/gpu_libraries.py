"""Fixtures that give a test the real libraries on a GPU, and their fakes on the emulated one.

CuPy is imported in fixtures only, so that a run without --cuda never loads it.
"""

import contextlib
import functools
import os

import numpy as np
import pytest

from tests import emulation

BUSY_BYTES, BUSY_PASSES = 2**28, 200  # tens of milliseconds on the fastest GPUs


@pytest.fixture(scope="session")
def cupy(pytestconfig):
    if not pytestconfig.on_real_gpu:
        emulation.require()
    import cupy

    return cupy


@pytest.fixture
def checked_streams(pytestconfig, cupy):
    """CuPy's pool is on. The emulated device reports a fault of order; a GPU may suffer it."""
    if pytestconfig.on_real_gpu:
        yield
        return
    from tests.emulation import device

    with device.checked_streams():
        yield


@pytest.fixture
def keep_busy(pytestconfig, cupy):
    """`keep_busy(stream)` makes a CuPy or torch stream run late, as emulated ones always do."""
    ballast = cupy.empty(BUSY_BYTES, np.uint8) if pytestconfig.on_real_gpu else None

    def keep_busy(stream):
        if ballast is not None:
            handle = stream.cuda_stream if hasattr(stream, "cuda_stream") else stream.ptr
            for _ in range(BUSY_PASSES):
                cupy.cuda.runtime.memsetAsync(ballast.data.ptr, 0, BUSY_BYTES, handle)

    yield keep_busy
    if ballast is not None:
        cupy.cuda.Device().synchronize()


@pytest.fixture
def two_gpus(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("this machine has one GPU")


@pytest.fixture
def torch_cuda(pytestconfig):
    """torch's Array API namespace, which takes `device="cuda:N"`. `torch.cuda` works too."""
    torch = pytest.importorskip("torch")
    if pytestconfig.on_real_gpu:
        if not torch.cuda.is_available():
            pytest.skip("this build of torch has no CUDA")
        context = contextlib.nullcontext()
    else:
        from tests.emulation.fake_torch import torch_with_cuda

        context = torch_with_cuda()
    with context:
        import array_api_compat.torch

        yield array_api_compat.torch


class RealJax:
    """The calls that tests make of the fake, on JAX itself."""

    def __init__(self, jax, devices):
        self._jax, self._devices = jax, devices
        self.overwrite = jax.jit(lambda array: array * 0 - 1, donate_argnums=0)

    def asarray(self, values, device=0):
        return self._jax.numpy.array(values, device=self._devices[device])


@pytest.fixture
def jax_cuda(pytestconfig, monkeypatch):
    """`asarray(values, gpu)` and `overwrite(donated)`."""
    yield from _jax_cuda(pytestconfig, monkeypatch, enable_x64=False)


def _jax_cuda(config, monkeypatch, enable_x64):
    if not config.on_real_gpu:
        from tests.emulation.fake_jax import Jax, JaxArray

        monkeypatch.setattr("array_api_compat.is_jax_array", lambda x: isinstance(x, JaxArray))
        yield Jax(enable_x64)
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes 75% of the GPU
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this build of JAX has no CUDA")
    with jax.enable_x64(enable_x64):
        yield RealJax(jax, jax.devices())


@pytest.fixture(params=["cupy", "torch", "jax", "jax-x64"])
def to_gpu(request, pytestconfig, monkeypatch, cupy):
    """`to_gpu(host_array, index=0)`, for each library in turn."""
    if request.param == "cupy":
        yield functools.partial(_to_cupy, cupy)
    elif request.param == "torch":
        torch = request.getfixturevalue("torch_cuda")
        yield lambda values, index=0: torch.asarray(values, device=f"cuda:{index}")
    else:
        for jax in _jax_cuda(pytestconfig, monkeypatch, request.param == "jax-x64"):
            yield jax.asarray


def _to_cupy(cupy, values, index=0):
    with cupy.cuda.Device(index):
        return cupy.asarray(values)
