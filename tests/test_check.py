"""`python -m gpumetrics check` runs every kernel, and notices a wrong one."""

import collections
import os
import re
import subprocess
import sys
from unittest import mock

import pytest

from gpumetrics.__main__ import _main
from gpumetrics._check import backends, command
from gpumetrics._check.trials import Trial
from gpumetrics._check.workloads import FAMILIES
from gpumetrics._runtime.dispatch import Primitive
from tests.emulation import device, inventory
from tests.subprocesses import REPOSITORY, python
from tests.test_overrides import declared

ADD_A_ROW = "add a row that runs each of these to gpumetrics/_check/workloads.py"


@pytest.fixture
def check(capsys, monkeypatch, pytestconfig):
    """Runs a tiny check, and returns its exit status and its output."""
    if not pytestconfig.emulated:  # CuPy must stay out of the host tests' process
        for module in ("backends", "status"):
            monkeypatch.setattr(f"gpumetrics._check.{module}.install_problem", lambda: "No GPU")
    return lambda only: (_main(["check", "--tiny", "--only", only]), capsys.readouterr().out)


def pasted(printed):
    return printed.split("```")[-2]


def test_names_tell_the_workloads_apart_and_each_family_is_timed():
    names = [each.name for workloads in FAMILIES.values() for each in workloads]
    assert len(set(names)) == len(names)
    folders = {path.parent.name for path in inventory.DIRECTORY.glob("*/*/*.cu")}
    assert set(FAMILIES) == folders - {"labels", "rows", "shared"}  # these serve every family
    assert all(any(each.timed for each in workloads) for workloads in FAMILIES.values())


@pytest.mark.emulated
def test_it_launches_every_kernel(check):
    with device.recording() as log:
        status, printed = check("cuda:0")

    assert status == 0, printed
    launched = {name.partition("<")[0] for name in log.launches}
    assert not inventory.global_functions() - launched, ADD_A_ROW
    assert re.search(r"cuda:0 \(Emulated GPU.*(\d+) of \1 agree\n.*MSE .*%", pasted(printed))


@pytest.fixture
def accepted(monkeypatch):
    """By back end, the primitives whose override has taken an input."""
    found, load = collections.defaultdict(set), Primitive.override

    def watched(primitive, backend):
        def override(*arguments, **options):
            result = load(primitive, backend)(*arguments, **options)
            if result is not NotImplemented:
                found[backend].add(primitive)
            return result

        return override

    monkeypatch.setattr(Primitive, "override", watched)
    return found


def test_it_reaches_every_numba_override(check, accepted):
    status, printed = check("numba")

    assert status == 0, printed
    assert not {each.__name__ for each in declared("numba") - accepted["numba"]}, ADD_A_ROW
    for family in FAMILIES:
        assert re.search(rf"^{family} .*\d%$", printed, re.MULTILINE)


def test_it_reaches_every_numpy_override(accepted):
    """At full size, since these compile nothing and some take only large input."""
    for family, workloads in FAMILIES.items():
        assert Trial(backends.NUMPY, family, [each.name for each in workloads]).failures() == []
    assert not {each.__name__ for each in declared("numpy") - accepted["numpy"]}, ADD_A_ROW


def test_the_reference_is_the_portable_code(monkeypatch):
    monkeypatch.setattr(Primitive, "override", mock.Mock(side_effect=AssertionError))
    assert Trial(backends.PORTABLE, "regression", ["MSE"], tiny=True).failures() == []


@pytest.mark.emulated
def test_each_gpu_runs_its_own_share(check):
    with device.recording() as log:
        status, printed = check("cuda:1 regression MSE")
    ours = [name.partition("<")[0] in inventory.global_functions() for name in log.launches]
    assert status == 0, printed
    assert {index for index, is_ours in zip(log.launch_devices, ours, strict=True) if is_ours} == {
        1
    }


@pytest.mark.emulated
def test_a_wrong_cuda_kernel_fails_it():
    code = """
import sys
from tests.emulation import device
device.install()
import cupy
for absent in ("pytest", "sklearn", "torch", "scipy", "numba", "ml_dtypes"):
    sys.modules[absent] = None
real = cupy.RawModule
cupy.RawModule = lambda code, **rest: real(code=code.replace("sqrt(", "1.001 * sqrt("), **rest)
from gpumetrics.__main__ import _main
print("status", _main(["check", "--tiny", "--only", "cuda:0 distances Davies"]))
"""
    printed = python(code)
    assert re.search(r"1 of 1 FAILED\n  Davies-Bouldin gave [\d.]+, not [\d.]+", pasted(printed))
    assert "status 1" in printed


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda value, rows: value * (1 + 1e-8), "MSE gave"),
        (lambda value, rows: float("nan"), "MSE gave nan"),
        (lambda value, rows: value / 0, "MSE raised ZeroDivisionError"),
    ],
)
def test_a_wrong_value_or_an_error_fails_it(check, monkeypatch, fault, reason):
    plant(monkeypatch, fault)
    monkeypatch.setitem(FAMILIES, "regression", FAMILIES["regression"][:2])
    status, printed = check("numba regression")
    assert status == 1
    assert reason in pasted(printed)
    assert "1 of 2 agree" in printed


def test_a_value_that_is_wrong_only_at_the_timed_size_fails_it(check, monkeypatch):
    plant(monkeypatch, lambda value, rows: value * (rows < 6000))
    monkeypatch.setattr("gpumetrics._check.trials._TINY_BYTES", 100_000)
    status, printed = check("numba regression MSE")
    assert status == 1
    assert "MSE of 10,000 rows gave 0.0" in pasted(printed)


def plant(monkeypatch, fault):
    """Spoil the MSE wherever an override has a part in it."""
    mse, *others = FAMILIES["regression"]

    def call(true, pred):
        with mock.patch.object(
            Primitive, "override", autospec=True, side_effect=Primitive.override
        ) as override:
            value = mse.call(true, pred)
        return fault(value, len(true)) if override.called else value

    monkeypatch.setitem(FAMILIES, "regression", [mse._replace(call=call), *others])


def test_a_choice_of_nothing_fails_it(check):
    status, printed = check("no such workload")
    assert status == 1
    assert "No workload here matches" in printed


class CrashingTrial(Trial):
    def failures(self):
        os._exit(1)


def test_a_crash_fails_its_family():
    (failure,) = command._compare(CrashingTrial(backends.NUMBA, "regression", ["MSE"]))
    assert failure.workload == "MSE"
    assert "crashed" in failure.reason


def test_at_full_size_from_the_command_line():
    arguments = [sys.executable, "-m", "gpumetrics", "check", "--only", "numpy regression MSE"]
    run = subprocess.run(arguments, cwd=REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"copy \d+ GB/s, MSE [\d.]+%\nCheck .* passed", pasted(run.stdout))
