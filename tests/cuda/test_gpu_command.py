"""ci/gpu, which runs rarely and so must not fail for a reason of its own."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda.gpu_run import OPTIONAL

COMMAND = Path(__file__).parents[2] / "ci" / "gpu"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(COMMAND))


def run(*arguments):
    return subprocess.run([sys.executable, COMMAND, *arguments], capture_output=True, text=True)


def test_the_limits_add_up_to_under_eight_minutes(script):
    assert sum(limit for name, limit in script.items() if name.endswith("_LIMIT")) < 8 * 60


def test_it_goes_on_past_failures_and_reports_each(script, tmp_path):
    step, python = script["Step"], script["python"]
    stages = [
        ([step("hangs", python("-c", "import time; time.sleep(600)"))], 0.1),
        ([step("fails", python("-c", "exit('the cause')")), step("absent", ["./absent"])], 60),
        ([step("works", python("-c", "pass"))], 60),
    ]
    script["run_stages"](stages, tmp_path, "# Title")

    report = (tmp_path / "report.md").read_text()
    for row in ("hangs | timed out", "fails | failed", "absent | not run", "works | passed"):
        assert row in report
    assert "\nthe cause\n" in report


@pytest.mark.emulated
def test_the_tests_load_without_the_optional_packages(script, tmp_path):
    for name in OPTIONAL:
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    process = subprocess.run(
        script["pytest"]("--collect-only"),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        cwd=script["REPOSITORY"],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout[-3000:]
    assert "matplotlib is not installed" in process.stdout
    assert "tests/test_matrix.py::" in process.stdout


@pytest.mark.emulated
def test_it_refuses_to_pass_off_emulation_as_a_gpu(tmp_path):
    process = run("--out", tmp_path)
    assert process.returncode != 0
    assert "finds no GPU" in process.stderr


@pytest.mark.emulated
def test_rehearsal(tmp_path):
    process = run("--rehearse", "--out", tmp_path)

    report = (tmp_path / "report.md").read_text()
    assert process.returncode == 0, report
    assert "nothing ran on a GPU" in report
    for step in ("matrix-0", "real-gpu", "memcheck", "racecheck", "benchmarks"):
        assert f"| {step} | passed" in report
