"""evaluate_groups gives what each function gives on each group's rows."""

import functools
import math
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

import gpumetrics
from gpumetrics import evaluate, evaluate_groups
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._metrics.summarize import summarize
from gpumetrics._metrics.undefined import AS_NAN
from tests.agreement import assert_agrees
from tests.backends import column
from tests.streaming.helpers import Data, streaming_cases

CURVES = ("roc_curve", "precision_recall_curve", "det_curve", "confusion_matrix_at_thresholds")
WITHOUT_NUMBA = [*map(column, ("numpy", "torch-native", "cupy"))]


def has_no_groups(case):
    is_refused = case.options.get("samplewise") or case.options.get("sparse")
    return is_refused or case.metric in (
        *CURVES,
        "calibration_curve",
        "gains_table",
        "classification_report",
    )


def nan_if_undefined(name, y_true, y_pred, sample_weight=None, **options):
    """The function's value, but for its conventions."""
    metric = DECLARATIONS[name].make(options)
    summary = summarize(metric.statistic, y_true, y_pred, sample_weight)
    return metric.result(summary, y_pred, AS_NAN)


def with_all_classes(case, data):
    """Options that give one group's result the classes of all the data."""
    true, pred = data.arguments
    needs_labels = case.metric == "confusion_matrix" or (true.ndim == 1 and pred.ndim == 2)
    if needs_labels and "labels" in DECLARATIONS[case.metric].defaults:
        labels = np.union1d(true, pred) if pred.ndim == 1 else np.unique(true)
        return {"labels": labels, **case.options}
    return case.options


def positive_word(case, data):
    """The function takes the greater of two words as positive, but other calls must be told."""
    true = data.arguments[0]
    is_implied = case.metric == "roc_auc_score" and data.arguments[1].ndim == 1
    return {"pos_label": max(true.tolist())} if is_implied and true.dtype.kind in "UO" else {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("backend", "case"),
    [column(name, case, id=case.id) for name in ("numpy", "cupy") for case in streaming_cases()],
    indirect=["backend"],
)
def test_each_group_equals_the_function_on_its_rows(backend, case):
    data = Data(case, backend)
    arguments, keywords = data.batch(slice(None))
    groups = np.random.default_rng(0).choice([7, -2, 40], data.n, p=[0.5, 0.3, 0.2])
    keywords |= positive_word(case, data)
    metrics = {"value": functools.partial(case.function, **case.options)}
    call = functools.partial(
        evaluate_groups, metrics, *arguments, backend.array(groups), **keywords
    )
    if has_no_groups(case):
        with pytest.raises(ValueError, match="per group"):
            call()
        return
    scores = call()
    assert list(scores) == np.unique(groups).tolist()
    for group, of_group in scores.items():
        arguments, keywords = data.batch(groups == group)
        expected = nan_if_undefined(
            case.metric, *arguments, **keywords, **with_all_classes(case, data)
        )
        value = of_group["value"]
        assert type(value) is type(expected)
        if case.metric == "contingency_matrix":  # it has no labels=, so drop the absent clusters
            value = value[(value > value.min()).any(axis=1)][:, (value > value.min()).any(axis=0)]
        assert_agrees(value, expected, rtol=case.rtol, atol=case.atol)


@pytest.mark.filterwarnings("error")
def test_undefined_is_nan_unless_zero_division_says_otherwise(backend):
    metrics = {
        "precision": "precision",
        "chosen": functools.partial(gpumetrics.precision_score, zero_division=1),
        "mcc": "matthews_corrcoef",
        "auc": "roc_auc",
        "ap": "average_precision",
        "r2": "r2",
    }
    y, p, groups = map(backend.array, ([0, 1, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 1, 2]))
    scores = evaluate_groups(metrics, y, p, groups)
    assert scores[0] == dict.fromkeys(metrics, 1.0)
    for group in (1, 2):
        assert scores[group].pop("chosen") == 1
        assert all(map(math.isnan, scores[group].values()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "metric",
    [
        *("accuracy", "f1_macro", "roc_auc", "log_loss", "cohen_kappa_score", "r2", "max_error"),
        *("mean_squared_error", "median_absolute_error", "adjusted_rand_score", "rand_score"),
        *("normalized_mutual_info_score", "v_measure_score", "purity_score", "d2_pinball_score"),
    ],
)
def test_a_group_with_no_sample_that_counts_is_nan(metric):
    y, p = [0, 1, 0, 1, 9, 9], [0, 1, 1, 1, 0, 1]
    scores = evaluate_groups(metric, y, p, list("aaaabb"), ignore_index=9)
    assert_agrees(scores["a"], evaluate(metric, y[:4], p[:4]))
    assert math.isnan(scores["b"][metric])


def test_sparse_multilabel_data():
    y, p = np.random.default_rng(0).integers(2, size=(2, 40, 5))
    metrics, groups = ["f1_macro", "accuracy", "hamming_loss"], np.arange(40) % 3
    scores = evaluate_groups(metrics, csr_array(y), csr_array(p), groups)
    assert_agrees(scores, evaluate_groups(metrics, y, p, groups))


def test_bad_data_raises(backend):
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        evaluate_groups("roc_auc", *map(backend.array, ([0, 1], [0.5, np.nan], [0, 1])))
    with pytest.raises(ValueError, match="are empty"):
        evaluate_groups("accuracy", [], [], [])


@pytest.mark.parametrize("per_pixel", [False, True])
@pytest.mark.parametrize("backend", WITHOUT_NUMBA, indirect=True)
def test_logits_of_images(backend, per_pixel):
    rng = np.random.default_rng(0)
    y, logits = rng.integers(4, size=(6, 5, 5)), rng.normal(size=(6, 3, 5, 5))
    groups = rng.integers(2, size=y.shape) if per_pixel else np.arange(6) % 2
    metrics = ["jaccard_macro", "roc_auc_ovr", "log_loss"]
    options = {"predictions": "logits", "ignore_index": 3}
    scores = evaluate_groups(metrics, *map(backend.array, (y, logits, groups)), **options)
    for group in (0, 1):
        pixels = np.moveaxis(logits, 1, -1)[groups == group].reshape(-1, 3)
        assert_agrees(
            scores[group], evaluate(metrics, y[groups == group].ravel(), pixels, **options)
        )


def test_prints_as_a_table_of_bounded_length():
    scores = evaluate_groups(["accuracy"], np.ones(1000), np.ones(1000), np.arange(1000))
    lines = str(scores).splitlines()
    assert [line.split() for line in (lines[0], lines[31], lines[-1])] == [
        ["group", "accuracy"],
        ["...", "..."],
        ["999", "1"],
    ]
    assert len(lines) == 62
    assert pickle.loads(pickle.dumps(scores)) == scores


@pytest.mark.emulated
def test_more_groups_take_no_more_launches_and_no_samples_come_to_the_host():
    import cupy

    from tests.emulation import device

    rng, n, logs = np.random.default_rng(0), 8000, []
    y, scores = cupy.asarray(rng.integers(2, size=n)), cupy.asarray(rng.random(n, np.float32))
    for n_groups in (2, 20):
        groups = cupy.arange(n) % n_groups
        with device.recording() as log:
            metrics = ["f1", "roc_auc", "log_loss"]
            evaluate_groups(metrics, y, scores, groups, predictions="probabilities")
        logs.append(log)
    assert len(logs[0].launches) == len(logs[1].launches)
    assert sum(logs[1].downloads) < n
