"""What is too old is named, with a remedy that can be installed, and the values stay right."""

import importlib.machinery
import importlib.util
import tomllib

import numpy as np
import pytest

import gpumetrics
from gpumetrics.__main__ import _main
from gpumetrics._arrays import cuda_status
from tests.agreement import assert_agrees
from tests.emulation import device, inventory
from tests.subprocesses import REPOSITORY


@pytest.fixture
def pretend(cupy, monkeypatch):
    def forget():
        cuda_status.bfloat16_problem.cache_clear()
        cuda_status._cupy_problem.cache_clear()

    def to_have(library, version):
        monkeypatch.setattr(f"{library}.__version__", version)
        monkeypatch.setattr(cuda_status, "_verdicts", {})
        forget()

    yield to_have
    forget()


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("library", "version", "costs"),
    [
        ("cupy", "14.2.0", []),
        ("cupy", "15.0.0a1", []),
        ("cupy", "14.1.1", ["upgrade CuPy"]),
        ("cupy", "13.6.0", ["upgrade CuPy"]),
        ("numpy", "2.1.1", ["bfloat16"]),
        ("numpy", "2.1.2", []),
    ],
)
def test_the_command_says_what_is_too_old(pretend, capsys, library, version, costs):
    pretend(library, version)
    assert _main([]) == 0
    printed = capsys.readouterr().out
    complaints = [line for line in printed.splitlines() if f"{version} is older" in line]
    assert all(cost in line for cost, line in zip(costs, complaints, strict=True))
    assert ("install gpumetrics with the extra" in printed) == bool(costs)


def test_the_oldest_cupy_is_the_one_that_the_extras_ask_for():
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    oldest = cuda_status._OLDEST_CUPY.removesuffix(".0")
    for cuda in (12, 13):
        assert f"cupy-cuda{cuda}x>={oldest}" in extras["optional-dependencies"][f"cuda{cuda}"]


@pytest.mark.cuda
def test_arrays_of_an_older_cupy_are_scored_on_the_host(pretend, cupy):
    pretend("cupy", "13.6.0")
    with pytest.warns(UserWarning, match="copied to the host.*13.6.0 is older.*upgrade CuPy"):
        assert gpumetrics.mean_squared_error(cupy.asarray([0.0, 1]), cupy.asarray([2.0, 1])) == 2


@pytest.mark.emulated
def test_bfloat16_on_a_side_stream_still_runs_our_kernels(pretend, torch_cuda):
    import torch

    pretend("numpy", "2.1.1")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        values = torch_cuda.asarray(np.arange(4, dtype=np.float32), device="cuda:0")
        true, pred = (torch_cuda.astype(part, torch.bfloat16) for part in (values, values * 2))
        with device.recording() as log:
            assert_agrees(gpumetrics.mean_squared_error(true, pred), 14 / 4)

    ours = [name for name in log.launches if name.split("<")[0] in inventory.global_functions()]
    assert ours
    assert not any("bfloat16" in name for name in ours)
    assert log.launch_streams[log.launches.index(ours[0])] == stream.cuda_stream


@pytest.mark.parametrize(
    ("cuda", "remedy"),
    [
        ("13.0", "extra cuda13, since torch was built for CUDA 13.0"),
        ("12.8", "extra cuda12, since torch was built for CUDA 12.8"),
        ("11.8", "replace torch"),
        (None, "cuda12 for a driver older than 580"),
    ],
)
def test_the_remedy_names_the_extra_that_installs_beside_torch(tmp_path, monkeypatch, cuda, remedy):
    (tmp_path / "version.py").write_text(f"cuda = {cuda!r}")
    torch = importlib.machinery.ModuleSpec("torch", None, origin=str(tmp_path / "__init__.py"))
    monkeypatch.setattr(importlib.util, "find_spec", {"torch": torch}.get)
    assert remedy in cuda_status._install()
