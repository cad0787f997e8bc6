"""`python -m gpumetrics run` beside plain `python`, and the patch in worker processes."""

import os
import signal
import subprocess
import sys
import zipapp

import pytest

from tests.subprocesses import REPOSITORY

RUN = "-m", "gpumetrics", "run"


@pytest.fixture
def launch(tmp_path):
    """Runs Python from outside the folder `app`, which holds this source as `script.py`."""

    def launch(source, *arguments):
        (tmp_path / "app").mkdir(exist_ok=True)
        (tmp_path / "app/script.py").write_text(source)
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, done.stderr

    return launch


SURROUNDINGS = """
import atexit, inspect, pickle, sys
class Own: pass
epochs: int = 3
print(sys.argv, sys.path, __name__, __file__, __package__, globals().get("__cached__"), __doc__)
print(inspect.get_annotations(sys.modules["__main__"]))
print(sorted(globals()), type(__loader__), type(__builtins__), __spec__ and __spec__.name)
print({"numpy", "sklearn", "joblib"} & set(sys.modules))  # it may yet set their variables
atexit.register(lambda: print(pickle.loads(pickle.dumps(Own())).__class__ is Own))
"""


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ([], "app/script.py"),
        (["-P"], "./app/script.py"),
        ([], "link.py"),
        ([], "app"),
        (["-P"], "app.pyz"),
    ],
)
def test_a_script_sees_what_it_sees_under_python(launch, tmp_path, options, target):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(SURROUNDINGS)
    (tmp_path / "link.py").symlink_to("app/script.py")
    zipapp.create_archive(tmp_path / "app")
    command = target, "--", "--help", "-h", "run", "", "--only"
    expected = launch(SURROUNDINGS, *options, *command)
    assert expected[1].endswith("set()\nTrue\n")
    assert launch(SURROUNDINGS, *options, *RUN, *command) == expected


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import argparse; argparse.ArgumentParser().parse_args()", 0),
        ("raise SystemExit(3)", 3),
        ("raise SystemExit('why')", 1),
        ("def f():\n    raise KeyError(1) from OSError()\nf()", 1),
        ("def f(:", 1),
        ("import sys; sys.excepthook = lambda *error: print(error[2].tb_lineno)\n1 / 0", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
def test_a_script_ends_as_it_does_under_python(launch, source, status):
    expected = launch(source, "app/script.py", "--help")
    assert expected[0] == status
    assert launch(source, *RUN, "app/script.py", "--help") == expected


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [([], 2, "required: SCRIPT\n"), (["--help"], 0, "SCRIPT [ARGS"), (["no.py"], 2, "no.py: No")],
)
def test_without_a_script_the_command_explains_itself(launch, arguments, status, text):
    found, output, errors = launch("", *RUN, *arguments)
    assert found == status
    assert text in output + errors


# The square overflows in scikit-learn's float32, and so the value shows whose function ran.
WHOSE = """
import numpy as np
from sklearn.metrics import mean_squared_error
LARGE = np.full(4, 2.0**100, np.float32)
def whose(error):
    return {2.0**200: "ours", np.inf: "theirs"}[abs(error)]
def call():
    return whose(mean_squared_error(LARGE, 0 * LARGE))
"""


def test_a_script_and_the_processes_that_it_starts_are_patched(launch):
    source = """
import multiprocessing, sklearn.metrics
class Own:
    def __init__(self):
        self.whose = call()
if __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(call(), pool.apply(Own).whose, type(sklearn.metrics.__loader__).__name__)
"""
    status, output, errors = launch(WHOSE + source, *RUN, "app/script.py")
    assert (status, output, errors) == (0, "ours ours SourceFileLoader\n" * 2, "")


def test_a_worker_can_patch_the_script_that_it_has_loaded(launch):
    source = """
import gpumetrics, multiprocessing
def patched():
    with gpumetrics.patch_sklearn():
        during = call()
    return during, call()
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.apply(patched))
"""
    status, output, errors = launch(WHOSE + source, "app/script.py")
    assert (status, output) == (0, "ours theirs\n"), errors


def test_a_patch_that_is_never_taken_back_ends_quietly(launch):
    source = "import gpumetrics; gpumetrics.patch_sklearn()"
    assert launch(source, "app/script.py") == (0, "", "")


def test_joblibs_workers_follow_the_patch_though_they_are_reused(launch):
    source = """
import gpumetrics, joblib
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_score
def in_workers():
    called = joblib.Parallel(2)(joblib.delayed(call)() for _ in range(4))
    model = DummyRegressor(strategy="constant", constant=np.float32(0))
    options = {"scoring": "neg_mean_squared_error", "cv": 4, "n_jobs": 2}
    scores = cross_val_score(model, LARGE[:, None], LARGE, **options)
    print(*{*called, *map(whose, scores)})
for _ in range(2):
    with gpumetrics.patch_sklearn():
        in_workers()
    in_workers()
"""
    status, output, errors = launch(WHOSE + source, "app/script.py")
    assert (status, output.split()) == (0, ["ours", "theirs"] * 2), errors
