"""CuPy is imported in fixtures only, so that a run without --cuda never loads it."""

import contextlib

import pytest

from tests import emulation


@pytest.fixture(scope="session")
def cupy(pytestconfig):
    if not pytestconfig.on_real_gpu:
        emulation.require()
    import cupy

    return cupy


@pytest.fixture
def torch_cuda(pytestconfig):
    """torch's Array API namespace, which takes `device="cuda:N"` on a real or an emulated GPU."""
    torch = pytest.importorskip("torch")
    if pytestconfig.on_real_gpu:
        if not torch.cuda.is_available():
            pytest.skip("this build of torch has no CUDA")
        context = contextlib.nullcontext()
    else:
        from tests.emulation.stand_ins import torch_with_cuda

        context = torch_with_cuda()
    with context:
        import array_api_compat.torch

        yield array_api_compat.torch
