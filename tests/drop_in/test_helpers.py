"""The names that come from scikit-learn, with it and without."""

import inspect
import pydoc
import sys

import pytest
import sklearn.metrics.pairwise

import gpumetrics
import gpumetrics.cluster
from tests.subprocesses import python


@pytest.fixture
def without_sklearn(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "sklearn"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "gpumetrics.pairwise", raising=False)
    monkeypatch.delitem(vars(gpumetrics), "pairwise", raising=False)


def test_changing_the_import_is_enough():
    from gpumetrics import f1_score, make_scorer
    from gpumetrics.pairwise import cosine_similarity

    assert make_scorer(f1_score)._score_func is gpumetrics.f1_score
    assert cosine_similarity is sklearn.metrics.pairwise.cosine_similarity
    assert gpumetrics.pairwise is sklearn.metrics.pairwise


@pytest.mark.usefixtures("without_sklearn")
@pytest.mark.parametrize(
    "code",
    [
        "from gpumetrics import f1_score, make_scorer",
        "from gpumetrics import pairwise",
        "from gpumetrics.pairwise import cosine_similarity",
        "from gpumetrics.cluster import expected_mutual_information",
        "gpumetrics.RocCurveDisplay",
        "gpumetrics.patch_sklearn()",
    ],
)
def test_without_scikit_learn_the_error_says_to_install_it(code):
    with pytest.raises(ImportError, match="Install scikit-learn"):
        exec(code, {"gpumetrics": gpumetrics})


@pytest.mark.usefixtures("without_sklearn")
@pytest.mark.parametrize("module", [gpumetrics, gpumetrics.cluster])
def test_without_scikit_learn_the_package_can_be_inspected(module):
    assert "rand_score" in dict(inspect.getmembers(module))
    assert "rand_score" in pydoc.render_doc(module)
    gpumetrics.unpatch_sklearn()


def test_only_using_a_helper_loads_scikit_learn_and_lists_never_show_one():
    python("""
import sys, gpumetrics
from gpumetrics import *
from gpumetrics.cluster import *
assert not hasattr(gpumetrics, "f2_score")
assert "make_scorer" not in globals() and "sklearn" not in sys.modules
listed = dir(gpumetrics)
assert gpumetrics.make_scorer.__module__.startswith("sklearn.")
assert dir(gpumetrics) == listed and "make_scorer" not in listed
""")
