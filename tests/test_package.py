"""The package as a whole: its names, its layers, and what it needs to run."""

import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics._kernels.counts.multilabel import RowTerm
from gpumetrics._kernels.counts.pairs import Rule
from gpumetrics._kernels.retrieval.terms import QueryTerm
from gpumetrics._state.faults import Fault
from tests.subprocesses import python

PACKAGE = Path(gpumetrics.__file__).parent
HEAVY = {"cupy", "dask", "jax", "matplotlib", "numba", "pandas", "scipy", "sklearn", "torch"}


def test_importing_and_a_small_call_load_nothing_heavy():
    code = """
import sys, gpumetrics, gpumetrics.cluster, gpumetrics.distributed
import gpumetrics.integrations.transformers
labels = [0, 1] * 500
for name in ("f1_score", "roc_auc_score", "log_loss", "r2_score", "adjusted_mutual_info_score"):
    getattr(gpumetrics, name)(labels, labels)
gpumetrics.silhouette_score([[i] * 8 for i in range(1000)], labels)
print(*sys.modules)
"""
    assert not HEAVY & set(python(code).split())


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [(sklearn.metrics, gpumetrics), (sklearn.metrics.cluster, gpumetrics.cluster)],
)
def test_every_name_of_scikit_learn_is_ours_with_its_signature_or_theirs(theirs, ours):
    for name in set(theirs.__all__) - {"cluster"}:
        if name not in ours.__all__:
            assert getattr(ours, name) is getattr(theirs, name)
        else:
            extra = ("noise_label", "progress")
            assert parameters(getattr(ours, name), but=extra) == parameters(
                getattr(theirs, name)
            ), name


def parameters(function, but=()):
    given = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, repr(each.default)) for each in given if each.name not in but]


def test_all_69_metrics_are_here():
    names = {*gpumetrics.__all__, *gpumetrics.cluster.__all__}
    assert len(names & {*sklearn.metrics.__all__, *sklearn.metrics.cluster.__all__}) == 69


USER_SCRIPT = """
from typing import Any, assert_type
import gpumetrics as gm
from gpumetrics import make_scorer, {names}
y = [0, 1]
assert_type(gm.f1_score(y, y), float)
assert_type(gm.roc_auc_score(y, y, multi_class="ovr"), float)
assert_type(gm.r2_score(y, y, multioutput=[0.3, 0.7]), float)
assert_type(gm.classification_report(y, y, output_dict=True), dict[str, Any])
assert_type(gm.confidence_interval("f1", y, y), gm.Interval)
assert_type(gm.cluster.rand_score(y, y), float)
gm.f1_score(y, y, average=None)[0]
gm.mean_squared_error(y, y, multioutput="raw_values")[0]
gm.f1_score(y, y, average="marco")  # type: ignore[call-overload]
gm.r2_score(y, y, multioutput="raw")  # type: ignore[arg-type]
gm.f2_score  # type: ignore[attr-defined]
"""


def test_a_type_checker_sees_every_name_and_its_types(tmp_path):
    script = tmp_path / "user.py"
    script.write_text(USER_SCRIPT.format(names=", ".join(gpumetrics.__all__)))
    # Under the project's settings, which share its cache and report an unused ignore.
    command = sys.executable, "-m", "mypy", script
    run = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    "module", ["", ".cluster", ".distributed", ".embeddings", ".plot", ".retrieval"]
)
def test_only_the_listed_names_are_public(module):
    module = importlib.import_module(f"gpumetrics{module}")
    public = {name for name in dir(module) if not name.startswith("_")}
    submodules = {
        "cluster",
        "distributed",
        "embeddings",
        "integrations",
        "pairwise",
        "plot",
        "retrieval",
    }
    assert public - submodules == set(module.__all__)


@pytest.mark.parametrize(
    ("file", "python_enum"),
    [
        ("_kernels/shared/common.cuh", Fault),
        ("_kernels/labels/pairs.cuh", Rule),
        ("_kernels/counts/multilabel.cu", RowTerm),
        ("_kernels/retrieval/totals.cu", QueryTerm),
    ],
)
def test_cuda_enums_match_pythons(file, python_enum):
    source = (PACKAGE / file).read_text("utf-8")
    names = re.findall(
        r"\w+", re.search(rf"enum {python_enum.__name__} {{(.*?)}}", source, re.S)[1]
    )
    names = [name.removeprefix("RULE_") for name in names if name != "ROW_TERMS"]
    assert names == [member.name for member in python_enum]


SELF_CHECK = "import runpy; runpy.run_module('gpumetrics', run_name='__main__')"
WITHOUT_CUPY = """
import sys
class Hide:
    def find_spec(self, name, *rest):
        if name == "cupy":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Hide())
"""
FAKE_CUPY = """
import sys, unittest.mock
sys.modules["cupy"] = cupy = unittest.mock.MagicMock(ndarray=type("ndarray", (), {}))
cupy.__version__ = "14.2.0"
"""


@pytest.mark.parametrize(
    ("set_up", "diagnosis"),
    [
        (WITHOUT_CUPY, "CuPy is not installed.*extra cuda13"),
        (
            "import os; os.environ['CUDA_VISIBLE_DEVICES'] = ''",
            "No NVIDIA driver or GPU.*install a driver",
        ),
        (
            FAKE_CUPY + "cupy.cuda.nvrtc.getVersion.side_effect = RuntimeError('no libnvrtc.so')",
            r"NVRTC is missing \(no libnvrtc.so\).*extra cuda13",
        ),
        (
            FAKE_CUPY + "cupy.__version__ = '14.1.1'",
            "CuPy 14.1.1 is older than 14.2.0.*upgrade CuPy.*extra",
        ),
    ],
    ids=["no CuPy", "no driver", "no NVRTC", "old CuPy"],
)
def test_a_broken_cuda_set_up_is_diagnosed_and_the_cpu_works(set_up, diagnosis):
    use = """
import gpumetrics, numpy
y = numpy.arange(10**6) % 2
assert gpumetrics.roc_auc_score(y, y) == 1
try:
    with gpumetrics.use_device("cuda"):
        gpumetrics.accuracy_score(y, y)
except RuntimeError as error:
    print("refused:", error)
"""
    hide_numba = "import sys; sys.modules['numba'] = None"
    printed = python(
        "\n".join([hide_numba, set_up, use, SELF_CHECK]),
        GPUMETRICS_DEVICE="auto",
        PYTHONWARNINGS="error::UserWarning",
    )
    assert re.search(f"refused: .*{diagnosis}", printed)
    assert re.search(f"CUDA: not used. {diagnosis}", printed)
    assert re.search(r"cpu \(.*\): self-check passed", printed)


def test_installs_from_a_git_url_and_runs_on_its_required_dependencies(tmp_path):
    """pip builds the wheel from the clone and installs that."""
    repository, environment = tmp_path / "repository", tmp_path / "environment"
    shutil.copytree(
        PACKAGE, repository / "gpumetrics", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PACKAGE.parent / name, repository)

    def run(*command, cwd=tmp_path):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=cwd, env=clean, text=True)

    run("git", "init", "-q", cwd=repository)
    run("git", "add", ".", cwd=repository)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "test", cwd=repository)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    interpreter = environment / "bin/python"
    pip = sys.executable, "-m", "pip", "--python", interpreter
    run(*pip, "install", "-q", "--no-compile", f"git+{repository.as_uri()}")

    assert "self-check passed" in run(interpreter, "-m", "gpumetrics")
    assert "sizes passed" in run(interpreter, "-m", "gpumetrics", "check", "--tiny")
    (site,) = environment.glob("lib/*/site-packages")
    installed = {path.name.partition("-")[0] for path in site.glob("*.dist-info")}
    assert installed == {"gpumetrics", "numpy", "array_api_compat", "threadpoolctl"}
    assert {path.name for path in site.glob("gpumetrics/**/*.cu*")} == {
        path.name for path in PACKAGE.rglob("*.cu*")
    }
    missing_extra = subprocess.run(
        [interpreter, "-c", "import gpumetrics.plot as p; p.roc([0, 1], [0, 1])"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert re.search("ImportError: .*matplotlib.*plot", missing_extra.stderr)
