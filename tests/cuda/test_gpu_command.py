"""ci/gpu, which runs rarely and so must not fail for a reason of its own."""

import os
import re
import runpy
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from argparse import Namespace
from pathlib import Path

import array_api_compat
import pytest

from benchmarks import paths, workloads
from ci import steps
from ci.report import BENCHMARK_TABLES
from ci.steps import REPOSITORY, Step, pytest_steps, python
from tests.cuda.gpu_run import OPTIONAL

COMMAND = REPOSITORY / "ci" / "gpu"
HANG = "import time; print('so far'); time.sleep(600)"
TRUE = Step("quick", ["true"])
BARE_MACHINE = """
import sys
from importlib.machinery import PathFinder

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {absent} else super().find_spec(name, path, target)

    @staticmethod
    def find_distributions(*context):
        found = PathFinder.find_distributions(*context)
        return (each for each in found if each.name not in {absent})

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("there is no network")

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
sys.addaudithook(refuse_network)
"""


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(COMMAND))


@pytest.fixture
def run_stages(script, tmp_path):
    """Runs (seconds, steps) for each stage, and returns whether all passed, and the report."""

    def run(**given):
        stages = {
            name: script["Stage"](seconds, lambda *_, listed=listed: listed)
            for name, (seconds, listed) in given.items()
        }
        options = Namespace(out=tmp_path, seconds=sum(seconds for seconds, _ in given.values()))
        passed = script["run_stages"](stages, options, "# Title")
        return passed, (tmp_path / "report.md").read_text()

    yield run
    steps.interrupted.clear()


@pytest.fixture
def fake_tests(tmp_path_factory):
    def as_steps(source, **options):
        path = tmp_path_factory.mktemp("fake") / "test_fake.py"
        path.write_text(source)
        return pytest_steps("fake", f"--rootdir={path.parent}", str(path), **options)

    return as_steps


def run(*arguments, **environment):
    command = [sys.executable, COMMAND, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_whole_run_ends_well_within_ten_minutes(script):
    stages = [script["COMPILE"], *script["STAGES"].values()]
    assert sum(stage.seconds + steps.SECONDS_TO_DUMP_STACKS for stage in stages) < 580


def test_it_goes_on_past_failures_and_leaves_two_files(run_stages, tmp_path):
    passed, report = run_stages(
        first=(0.1, [Step("hangs", python("-c", HANG))]),
        second=(60, [Step("fails", python("-c", "exit('the cause')")), Step("absent", ["./no"])]),
        third=(60, [Step("works", python("-c", "pass"))]),
    )
    assert not passed
    for row in ("hangs | timed out", "fails | failed", "absent | not run", "works | passed"):
        assert row in report
    assert "\nthe cause\n" in report
    assert sorted(path.name for path in tmp_path.iterdir()) == ["logs.tar.gz", "report.md"]
    with tarfile.open(tmp_path / "logs.tar.gz") as archive:
        assert archive.extractfile("logs/fails.log").read() == b"the cause\n"


def test_a_stage_alone_gets_all_the_time_and_the_benchmark_stops_before_it_ends(script, tmp_path):
    given = []
    stages = {"only": script["Stage"](1, lambda *arguments: given.append(arguments[2]) or [TRUE])}
    script["run_stages"](stages, Namespace(out=tmp_path, seconds=500), "# Title")
    assert 490 < given[0] <= 500
    (step,) = script["benchmark_steps"](Namespace(rehearse=False), tmp_path, 500)
    assert "--seconds=455" in step.command


def test_the_report_has_the_benchmarks_tables_before_the_stage_ends(script, tmp_path, monkeypatch):
    source = """
import pathlib, sys, time
tables, report = map(pathlib.Path, sys.argv[1:])
tables.parent.mkdir()
tables.write_text("a first row")
while not (report.exists() and "a first row" in report.read_text()): time.sleep(0.01)
assert "the stage only | had not ended" in report.read_text()
"""

    def writing(options, logs, seconds):
        files = logs / BENCHMARK_TABLES, tmp_path / "report.md"
        return [Step("writes", python("-c", source, *map(str, files)))]

    monkeypatch.setattr(steps, "SECONDS_BETWEEN_REPORTS", 0.01)
    stages = {"only": script["Stage"](1, writing)}
    assert script["run_stages"](stages, Namespace(out=tmp_path, seconds=60), "# Title")
    assert "\n| the stage only |" not in (tmp_path / "report.md").read_text()


def test_the_sanitizer_fails_on_faults_but_not_on_api_errors(script, tmp_path):
    listed = script["hardware_steps"](Namespace(rehearse=False), tmp_path, 1)
    commands = [" ".join(step.command) for step in listed if "sanitizer" in step.command[0]]
    assert len(commands) == 2
    for command in commands:
        flags, _, _ = command.partition(sys.executable)  # what follows is the program's
        assert "--report-api-errors no " in flags
        assert "--error-exitcode 1 " in flags


def test_a_stage_gets_the_time_that_earlier_ones_left(run_stages):
    slow = Step("slow", ["sleep", "0.3"])
    passed, report = run_stages(first=(60, [TRUE]), second=(0.01, [slow]))
    assert passed, report


def test_a_timeout_keeps_every_failure_and_names_the_running_test(
    run_stages, fake_tests, tmp_path, monkeypatch
):
    hanging = tmp_path / "hanging"
    source = f"""
import pathlib, time, pytest
@pytest.mark.parametrize("number", range(30))
def test_wrong(number): assert number == -1
def test_right(): pass
def test_skipped(): pytest.skip("a reason")
def test_hangs(): pathlib.Path({str(hanging)!r}).touch(); time.sleep(600)
def test_later(): pass
"""
    # The time runs out once the test hangs, however slow the machine is.
    clock = Namespace(monotonic=lambda: time.monotonic() + 1000 * hanging.exists())
    monkeypatch.setattr(steps, "time", clock)
    _, report = run_stages(only=(500, fake_tests(source)))

    assert "fake-0 | timed out" in report
    assert "1 passed, 30 failed, 1 skipped, 1 cut off, 1 not reached" in report
    assert "It was running `test_fake.py::test_hangs`" in report
    assert "line 7 in test_hangs" in report
    assert "1: Skipped: a reason" in report
    for number in range(30):
        assert f"`test_fake.py::test_wrong[{number}]`" in report
        assert f"assert {number} == -1" in report


def test_tests_go_on_after_a_crash_and_after_a_lost_context(run_stages, fake_tests):
    source = """
import os, sys, unittest.mock
def test_crashes(): os.abort()
def test_loses_the_context():
    sys.modules["cupy"] = cupy = unittest.mock.Mock()
    cupy.cuda.runtime.deviceSynchronize.side_effect = RuntimeError
    raise RuntimeError("an illegal address")
def test_has_a_new_context(): assert "cupy" not in sys.modules
"""
    passed, report = run_stages(only=(500, fake_tests(source)))
    assert not passed
    assert "| 1 passed, 1 failed, 1 cut off |" in report
    assert "It was running `test_fake.py::test_crashes`" in report
    assert "RuntimeError: an illegal address" in report


def test_shards_run_each_test_once(run_stages, fake_tests, tmp_path):
    source = f"""
import pytest
@pytest.mark.parametrize("number", range(20))
def test_number(number): print(number, file=open({str(tmp_path / "seen")!r}, "a"), flush=True)
"""
    passed, report = run_stages(only=(500, fake_tests(source, shards=2)))
    assert passed, report
    assert sorted(map(int, (tmp_path / "seen").read_text().split())) == list(range(20))


def test_an_interrupt_still_leaves_the_report(run_stages):
    threading.Timer(0.2, steps.interrupted.set).start()
    passed, report = run_stages(first=(500, [Step("hangs", python("-c", HANG))]), second=(1, []))
    assert not passed
    assert "hangs | interrupted" in report
    assert "the stage second | not reached" in report


@pytest.mark.emulated
def test_the_tests_load_without_the_optional_packages(tmp_path):
    for name in OPTIONAL:
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    (step,) = pytest_steps("all", "--cuda", "--collect-only")
    process = subprocess.run(
        [argument for argument in step.command if argument != "--no-summary"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        cwd=REPOSITORY,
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
def test_one_stage_alone_with_a_dependency_as_a_wheel(tmp_path):
    (tmp_path / "array_api_compat.py").write_text("raise ModuleNotFoundError('not installed')")
    arguments = "--rehearse", "--stage=check", "--seconds=3000", "--out", tmp_path
    assert "--wheels" in run(*arguments, PYTHONPATH=str(tmp_path)).stderr

    package = Path(array_api_compat.__file__).parent
    with zipfile.ZipFile(tmp_path / "array_api_compat-1-py3-none-any.whl", "w") as wheel:
        for path in package.rglob("*.py"):
            wheel.write(path, path.relative_to(package.parent))
    process = run(*arguments, "--wheels", tmp_path, PYTHONPATH=str(tmp_path))

    assert process.returncode == 0, (tmp_path / "report.md").read_text()
    ran = [line.partition(":")[0] for line in process.stdout.splitlines()]
    assert ran == ["compile", "check", "Passed"]


@pytest.mark.emulated
def test_rehearsal(tmp_path):
    stages = "--stage=check", "--stage=hardware", "--stage=matrix"
    process = run("--rehearse", *stages, "--seconds=3000", "--out", tmp_path)

    report = (tmp_path / "report.md").read_text("utf-8")
    assert process.returncode == 0, report
    assert "nothing ran on a GPU" in report
    for step in ("compile", "check", "demo", "real-gpu-0", "memcheck", "matrix-0"):
        assert f"| {step} | passed" in report
    assert "through CuPy" in report


@pytest.mark.emulated
def test_the_benchmark_stage_needs_no_optional_package_and_no_network(tmp_path):
    absent = (*OPTIONAL, "PIL", "hdbscan", "lightning", "pytrec_eval", "torcheval", "transformers")
    (tmp_path / "sitecustomize.py").write_text(BARE_MACHINE.format(absent=absent))
    bare = {"PYTHONPATH": str(tmp_path)}
    assert subprocess.run(python("-c", "import numba"), env=os.environ | bare).returncode
    process = run("--rehearse", "--stage=benchmarks", "--seconds=3000", "--out", tmp_path, **bare)

    report = (tmp_path / "report.md").read_text("utf-8")
    assert process.returncode == 0, report
    assert "failed" not in report, "nor any peer"
    titles = re.findall(r"^### (.*)", report, re.MULTILINE)
    assert titles == [
        "Which paths earn their lines",
        "An update in a training step",
        "Against the floors",
        "Other work",
        "Every peer on the GPU",
    ]
    verdicts = re.findall(r"^\| (.*) \| \*\*(?:yes|no)\*\* \|", report, re.MULTILINE)
    assert verdicts == list(dict.fromkeys(pair.path.name for pair in paths.PAIRS))
    assert "| Bare step | With gpumetrics | gpumetrics adds | With torchmetrics |" in report
    for workload in workloads.GPU_FLOORS:
        assert re.search(rf"\| {re.escape(workload.tiny().name)} \| [\d.,e-]+ [mµ]?s \|", report)
