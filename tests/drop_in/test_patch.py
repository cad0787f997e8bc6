"""`patch_sklearn`: what it reaches, what callers see, and that it can be taken back."""

import copy
import functools
import importlib.util
import inspect
import multiprocessing.spawn
import pickle
import pydoc
import sys
import types
import warnings
from unittest import mock

import joblib
import numpy as np
import pytest
import sklearn
from packaging.version import Version
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._param_validation import InvalidParameterError

import gpumetrics
from gpumetrics import patch_sklearn, unpatch_sklearn
from tests.subprocesses import python

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = (X[:, 0] + RANDOM.normal(size=60) > 0.5).astype(int)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, Y)
# 1.10 warns that the default of `average` will change.
IS_LATER = Version(sklearn.__version__).release >= (1, 10)
REDEFINED = {"precision_recall_fscore_support"} if IS_LATER else set()


@pytest.fixture(autouse=True)
def _unpatched_afterwards():
    yield
    unpatch_sklearn()


def spy(name):
    return mock.patch.object(gpumetrics, name, autospec=True, side_effect=getattr(gpumetrics, name))


def is_ours(f1_score=None):
    with spy("f1_score") as ours:
        assert (f1_score or metrics.f1_score)([0, 1, 1], [1, 1, 1]) == 0.8
    return ours.called


@pytest.fixture
def import_metric(monkeypatch):
    """Makes a module that imports F1 under another name."""

    def load():
        module = types.ModuleType(f"users_module_{len(sys.modules)}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec("from sklearn.metrics import f1_score as f1", vars(module))
        return module

    return load


def test_all_69_metrics_are_replaced_and_no_helper_is():
    homes = metrics, metrics.cluster
    before = {(home, name): getattr(home, name) for home in homes for name in home.__all__}
    with patch_sklearn():
        replaced = [key for key, value in before.items() if getattr(*key) is not value]
        assert len({name for _, name in replaced}) == 69
        for home, name in replaced:
            function = getattr(home, name)
            called = before[home, name] if name in REDEFINED else getattr(gpumetrics, name)
            assert function.__wrapped__ is called
            assert str(inspect.signature(function)) == str(inspect.signature(before[home, name]))
    assert all(getattr(*key) is value for key, value in before.items())


def test_modules_follow_the_patch_whenever_they_were_imported(import_metric):
    original, early = metrics.f1_score, import_metric()
    with patch_sklearn():
        late = import_metric()
        assert is_ours(early.f1)
        assert is_ours(late.f1)
    assert early.f1 is late.f1 is original


def test_a_function_kept_from_a_patch_follows_it_too():
    with patch_sklearn():
        kept = metrics.f1_score
    assert not is_ours(kept)
    assert pickle.loads(pickle.dumps(kept)) is copy.deepcopy(kept) is metrics.f1_score
    with patch_sklearn():
        assert is_ours(kept)


def test_a_function_kept_from_before_is_scikit_learns_throughout():
    original = metrics.f1_score
    with patch_sklearn(), spy("fbeta_score") as inner:
        assert not is_ours(original)
        assert pickle.loads(pickle.dumps(original)) is original
    assert not inner.called


def test_scorers_follow_the_patch_whenever_they_were_made():
    def make():
        return [metrics.get_scorer("f1"), metrics.make_scorer(metrics.f1_score, average="binary")]

    scorers, expected = make(), metrics.f1_score(Y, TREE.predict(X))
    with spy("f1_score") as ours:
        with patch_sklearn():
            scorers += make()
            assert [scorer(TREE, X, Y) for scorer in scorers] == pytest.approx([expected] * 4)
        assert ours.call_count == 4
        assert [scorer(TREE, X, Y) for scorer in scorers] == [expected] * 4
        assert ours.call_count == 4


@pytest.mark.parametrize(
    ("model", "scoring", "name"),
    [
        (TREE, None, "accuracy_score"),
        (DummyRegressor(), None, "r2_score"),
        (TREE, "f1_macro", "f1_score"),
        (TREE, "roc_auc", "roc_auc_score"),
        (DummyClassifier(), "neg_log_loss", "log_loss"),
        (TREE, "neg_negative_likelihood_ratio", "class_likelihood_ratios"),
    ],
)
def test_cross_validation_calls_ours_for_each_fold(model, scoring, name):
    expected = cross_val_score(model, X, Y, scoring=scoring, cv=3)
    with patch_sklearn(), spy(name) as ours:
        assert cross_val_score(model, X, Y, scoring=scoring, cv=3) == pytest.approx(expected)
    assert ours.call_count == 3


def test_metadata_is_routed_to_ours():
    def scores():
        scorer = metrics.make_scorer(metrics.f1_score).set_score_request(sample_weight=True)
        model = DecisionTreeClassifier(random_state=0).set_fit_request(sample_weight=False)
        params = {"sample_weight": np.arange(60.0)}
        return cross_validate(model, X, Y, scoring=scorer, cv=2, params=params)["test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        expected = scores()
        with patch_sklearn(), spy("f1_score") as ours:
            assert scores() == pytest.approx(expected)
    assert sum(call.kwargs["sample_weight"].sum() for call in ours.call_args_list) == 59 * 30


def test_a_block_takes_back_only_its_own_call():
    with patch_sklearn():
        with patch_sklearn():
            assert is_ours()
        assert is_ours()
    assert not is_ours()

    first, second = patch_sklearn(), patch_sklearn()  # as two threads' blocks overlap
    with first:
        pass
    assert is_ours()
    with pytest.raises(KeyError), second:
        raise KeyError
    assert not is_ours()


def test_one_unpatch_takes_back_every_call_and_leaves_no_trace():
    def hooks():
        scorer, batch = metrics._scorer._BaseScorer, joblib.parallel.BatchedCalls
        spawn = multiprocessing.spawn.get_preparation_data
        return metrics.f1_score, dict(vars(scorer)), dict(vars(batch)), spawn, list(sys.meta_path)

    before = hooks()
    patch_sklearn()
    with patch_sklearn():
        unpatch_sklearn()
        assert hooks() == before
    unpatch_sklearn()
    assert hooks() == before


def test_lazy_modules_stay_unloaded_and_odd_entries_are_passed_over(tmp_path, monkeypatch):
    (tmp_path / "lazy.py").write_text("raise SystemExit")
    spec = importlib.util.spec_from_file_location("lazy", tmp_path / "lazy.py")
    lazy = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(lazy)
    for name, entry in {"a_lazy_one": lazy, "a_hidden_one": None, "an_object": object()}.items():
        monkeypatch.setitem(sys.modules, name, entry)
    with patch_sklearn():
        assert is_ours()


def test_a_fitted_search_loads_without_gpumetrics(tmp_path):
    with patch_sklearn():
        scoring = {
            "named": "f1",
            "made": metrics.make_scorer(metrics.f1_score),
            "partial": metrics.make_scorer(functools.partial(metrics.f1_score, average="macro")),
        }
        search = GridSearchCV(TREE, {"max_depth": [1, 2]}, scoring=scoring, refit="partial", cv=2)
        search.fit(X, Y)
        joblib.dump((search, X, Y), tmp_path / "during")
    (tmp_path / "after").write_bytes(pickle.dumps((search, X, Y)))
    printed = python(f"""
import sys, joblib
sys.modules["gpumetrics"] = None
for name in ("during", "after"):
    search, X, y = joblib.load({str(tmp_path)!r} + "/" + name)
    print(search.score(X, y))
""")
    assert [float(line) for line in printed.split()] == [search.score(X, Y)] * 2


def test_a_proxy_answers_as_the_function_does():
    import cloudpickle

    original = metrics.f1_score
    with patch_sklearn():
        function = metrics.f1_score
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            assert getattr(function, name) == getattr(original, name)
        assert function._skl_parameter_constraints is original._skl_parameter_constraints
        assert pickle.loads(cloudpickle.dumps(function)) is function  # as joblib sends it
        assert "zero_division" in pydoc.render_doc(function)
        assert inspect.getfullargspec(function).args == ["y_true", "y_pred"]
        decorated = functools.wraps(function)(lambda *args: function(*args))
        assert inspect.signature(decorated) == inspect.signature(original)
        assert repr(metrics.get_scorer("f1")).startswith("make_scorer(f1_score,")


def test_a_table_keyed_by_functions_works_on_both_sides_of_the_patch():
    before = {metrics.f1_score: "higher", metrics.log_loss: "lower"}
    with patch_sklearn():
        assert before[metrics.log_loss] == "lower"
        during = {metrics.f1_score: "higher", metrics.log_loss: "lower"}
        assert metrics.f1_score != metrics.log_loss
    assert during == before


@pytest.mark.parametrize(
    ("parameters", "is_replaced"),
    [
        ("y_true, y_pred, *, normalize=True, sample_weight=None", True),
        ("y_true, y_pred, *, sample_weight=None", True),
        ("y_true, y_pred, *, normalize=True, sample_weight=None, squared=True", False),
        ("y_true, y_pred, *, normalize='warn', sample_weight=None", False),
        ("y_true, y_pred, normalize=True, sample_weight=None", False),
        ("y_pred, y_true, *, normalize=True, sample_weight=None", False),
    ],
)
def test_a_function_with_other_parameters_stays_scikit_learns(monkeypatch, parameters, is_replaced):
    release = {}
    exec(f"def accuracy_score({parameters}): return 'theirs'", release)
    monkeypatch.setattr(metrics, "accuracy_score", release["accuracy_score"])
    with patch_sklearn():
        assert metrics.accuracy_score([0], [0]) == (1 if is_replaced else "theirs")
        assert ("patched by gpumetrics" in repr(metrics.accuracy_score)) == is_replaced


@pytest.mark.parametrize(
    ("version", "name", "is_replaced"),
    [
        ("1.5.2", "r2_score", False),
        ("1.6.1", "r2_score", True),
        ("1.6.1", "det_curve", False),
        ("1.6.1", "adjusted_mutual_info_score", False),
        ("1.7.2", "median_absolute_error", False),
        ("1.8.0rc1", "median_absolute_error", True),
        ("1.8.0", "d2_pinball_score", False),
        ("1.8.0", "d2_absolute_error_score", False),
        ("1.10.dev0", "d2_pinball_score", True),
    ],
)
def test_a_function_with_other_values_stays_scikit_learns(monkeypatch, version, name, is_replaced):
    older = mock.create_autospec(getattr(metrics, name))
    monkeypatch.setattr(metrics, name, older)
    monkeypatch.setattr(sklearn, "__version__", version)
    with patch_sklearn():
        getattr(metrics, name)([0, 1], [0, 1])
    assert older.called != is_replaced


def test_errors_and_warnings_have_scikit_learns_classes():
    with patch_sklearn():
        with pytest.raises(InvalidParameterError, match="average"):
            metrics.f1_score(Y, Y, average="marco")
        with pytest.warns(UndefinedMetricWarning) as caught:
            metrics.precision_score([0, 1], [0, 0])
        assert [each.filename for each in caught] == [__file__]
        with warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", category=UndefinedMetricWarning)
            assert metrics.precision_score([0, 1], [0, 0]) == 0


def test_a_warning_can_leave_a_worker():
    with patch_sklearn(), pytest.warns(UndefinedMetricWarning) as caught:
        metrics.precision_score([0, 1], [0, 0])
    copied = pickle.loads(pickle.dumps(caught[0]))
    assert type(copied.message) is copied.category is caught[0].category
    assert copied.message.args == caught[0].message.args


@pytest.mark.parametrize("library", ["torch", "jax.numpy", "array_api_strict"])
def test_host_arrays_give_numpy_results_but_only_through_scikit_learn(library):
    xp = pytest.importorskip(library)
    scores = X[:, 0].astype(np.float32)
    expected = metrics.roc_curve(Y, scores)
    true, score = xp.asarray(Y), xp.asarray(scores)
    with patch_sklearn():
        curve = metrics.roc_curve(true, y_score=score)
        assert type(gpumetrics.roc_curve(true, score)[0]) is type(score)
        kinds, _ = metrics.metric_at_thresholds(true, score, lambda t, p: type(p) is np.ndarray)
    assert kinds.all()
    for part, reference in zip(curve, expected, strict=True):
        assert type(part) is np.ndarray
        np.testing.assert_allclose(part, reference, rtol=1e-15)


def test_tensors_that_numpy_refuses_give_numpy_results_too():
    torch = pytest.importorskip("torch")
    values = torch.tensor([[1.0, 2.0]])
    with patch_sklearn():
        for predicted in (values.bfloat16(), values.clone().requires_grad_()):
            errors = metrics.mean_squared_error([[0, 0]], predicted, multioutput="raw_values")
            assert type(errors) is np.ndarray
            assert errors.tolist() == [1, 4]


def test_a_traced_array_gets_our_error():
    jax = pytest.importorskip("jax")
    with patch_sklearn(), pytest.raises(TypeError, match="io_callback"):
        jax.jit(lambda values: metrics.r2_score(values, values))(np.arange(3.0))


def test_under_array_api_dispatch_results_follow_the_input(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    labels = torch.tensor([0, 1])
    with patch_sklearn(), sklearn.config_context(array_api_dispatch=True):
        assert torch.equal(metrics.confusion_matrix(labels, labels), torch.eye(2, dtype=int))


@pytest.mark.cuda
def test_gpu_arrays_give_results_on_the_gpu():
    import cupy

    labels = cupy.asarray([0, 1, 1])
    with patch_sklearn():
        matrix = metrics.confusion_matrix(labels, labels)
    assert isinstance(matrix, cupy.ndarray)
    assert matrix.tolist() == [[1, 0], [0, 2]]


@pytest.mark.parametrize("options", [{}, {"average": "macro"}])
def test_a_patched_metric_takes_one_sort_for_all_thresholds(options):
    def values():
        f1 = functools.partial(metrics.f1_score, **options) if options else metrics.f1_score
        return metrics.metric_at_thresholds(Y, X[:, 0], f1)[0]

    expected = values()
    with patch_sklearn(), mock.patch("gpumetrics._metrics.value.summarize") as pass_over_data:
        assert values() == pytest.approx(expected)
    assert not pass_over_data.called


def test_imbalanced_learn_calls_ours():
    reports = pytest.importorskip("imblearn.metrics")
    from imblearn.ensemble import BalancedRandomForestClassifier
    from imblearn.pipeline import make_pipeline
    from imblearn.under_sampling import RandomUnderSampler

    def results():
        forest = BalancedRandomForestClassifier(40, oob_score=True, bootstrap=True, random_state=0)
        pipeline = make_pipeline(RandomUnderSampler(random_state=0), TREE)
        return (
            reports.classification_report_imbalanced(Y, TREE.predict(X), digits=9),
            round(reports.macro_averaged_mean_absolute_error(Y, TREE.predict(X)), 12),
            round(forest.fit(X, Y).oob_score_, 12),
            cross_val_score(pipeline, X, Y, scoring="recall", cv=2).round(12).tolist(),
        )

    expected = results()
    with (
        patch_sklearn(),
        spy("precision_recall_fscore_support") as table,
        spy("mean_absolute_error") as error,
        spy("accuracy_score") as accuracy,
        spy("recall_score") as recall,
    ):
        assert results() == expected
    assert [each.call_count for each in (table, error, accuracy, recall)] == [1, 2, 1, 2]
