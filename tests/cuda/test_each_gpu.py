"""Each GPU is judged by itself, and only what cannot pass is remembered of it."""

from unittest import mock

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics.__main__ import _main
from gpumetrics._arrays import cuda_status, device_choice
from tests.emulation import device

pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("error::UserWarning")]

TRUE, PRED = np.float32([0, 1]), np.float32([2, 1])
CHECK = ["check", "--tiny", "--only"]


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(cuda_status, "_verdicts", {})
    monkeypatch.setattr(device_choice, "_warned_of_slow_path", set())


def gpus_of_our_kernels(true, pred):
    with device.recording() as log:
        assert gm.mean_squared_error(true, pred) == 2
    launches = zip(log.launches, log.launch_devices, strict=True)
    return {index for name, index in launches if name.startswith("term_totals")}


def test_a_full_gpu_costs_its_neighbour_nothing(to_gpu):
    arrays = to_gpu(TRUE, 1), to_gpu(PRED, 1)
    with device.full(0):
        with gm.use_device("cuda"), pytest.raises(RuntimeError, match=r"GPU 0 is full.*memory"):
            gm.mean_squared_error(TRUE, PRED)
        assert gpus_of_our_kernels(*arrays) == {1}
        with gm.use_device("cuda"):
            assert gpus_of_our_kernels(*arrays) == {1}
        with gm.use_device("cuda:1"):
            assert gpus_of_our_kernels(TRUE, PRED) == {1}


def test_a_gpu_that_was_full_is_used_once_it_has_room(cupy):
    arrays = cupy.asarray(TRUE), cupy.asarray(PRED)
    with device.full(0), pytest.warns(UserWarning, match="to the host.*GPU 0 is full"):
        assert gpus_of_our_kernels(*arrays) == set()
    assert gpus_of_our_kernels(*arrays) == {0}


def test_a_driver_that_was_out_of_memory_is_asked_again(cupy):
    def out_of_memory():
        raise cupy.cuda.runtime.CUDARuntimeError(2)  # cudaErrorMemoryAllocation

    with gm.use_device("cuda"):
        failing = mock.patch.object(cupy.cuda.runtime, "getDeviceCount", out_of_memory)
        with failing, pytest.raises(RuntimeError, match="out of memory"):
            gm.mean_squared_error(TRUE, PRED)
        assert gpus_of_our_kernels(TRUE, PRED) == {0}


def test_a_gpu_that_is_too_old_for_nvrtc_still_gets_the_answer(cupy, torch_cuda):
    def tensors(index):
        return [torch_cuda.asarray(each, device=f"cuda:{index}") for each in (TRUE, PRED)]

    cause = r"GPU 0 has compute capability 6\.0.*extra cuda12"
    with device.of_capability(0, 6, 0):
        with pytest.warns(UserWarning, match=f"own library's operations.*{cause}"):
            assert gpus_of_our_kernels(*tensors(0)) == set()
        with pytest.warns(UserWarning, match=f"to the host.*{cause}"):
            assert gpus_of_our_kernels(cupy.asarray(TRUE), cupy.asarray(PRED)) == set()
        assert gpus_of_our_kernels(*tensors(1)) == {1}


def test_missing_headers_are_named(cupy, monkeypatch):
    real = cupy.RawKernel
    monkeypatch.setattr(
        cupy, "RawKernel", lambda code, *rest, **options: real("#error no cuda_fp16.h", *rest)
    )
    with gm.use_device("cuda"), pytest.raises(RuntimeError, match=r"no cuda_fp16.h.*the extra"):
        gm.mean_squared_error(TRUE, PRED)


def test_the_check_fails_only_the_gpu_that_cannot_be_used(capsys):
    with device.full(0):
        assert _main([*CHECK, "cuda:1 regression MSE"]) == 0
        assert "cuda:0 is not used. GPU 0 is full" in capsys.readouterr().out
        assert _main([*CHECK, "cuda:0 regression MSE"]) == 1
        assert "MSE raised RuntimeError: GPU 0 is full" in capsys.readouterr().out
