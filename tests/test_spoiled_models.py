"""Every metric with a direction ranks a good model above a spoiled one."""

import functools

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._statistics.base import Holds
from tests.agreement import assert_agrees
from tests.cases import all_cases
from tests.cases.data_clustering import blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 240
TABLES_AND_CURVES = {
    *("confusion_matrix", "multilabel_confusion_matrix", "pair_confusion_matrix"),
    *("contingency_matrix", "classification_report", "confusion_matrix_at_thresholds"),
    *("roc_curve", "precision_recall_curve", "det_curve", "calibration_curve"),
    *("metric_at_thresholds", "auc", "class_likelihood_ratios", "precision_recall_fscore_support"),
    *("gains_table", "alert_rate"),  # the second is a workload, and no merit
    "interval_coverage",  # best at the level that the intervals claim
}


def is_of_points(case):
    return next(iter(DECLARATIONS[case.metric].function.__annotations__)) == "X"


DIRECTED = [case for case in all_cases() if DECLARATIONS[case.metric].greater_is_better is not None]
OF_SAMPLES = [
    case
    for case in DIRECTED
    if not is_of_points(case) and case.metric != "consensus_score" and "4100" not in case.id
]


def good_predictions(case, y, p):
    """Nearly the truth, in the form of the case's own predictions."""
    declaration = DECLARATIONS[case.metric]
    if declaration.family == "regression":
        return 0.99 * (y[..., None] if p.ndim > y.ndim else y) + 0.01 * p
    if y.ndim > 2:  # maps of labels
        return np.concatenate([p[:3], y[3:]])
    if declaration.make(case.options).statistic.holds is Holds.LABEL_PAIRS or "samples" in case.id:
        if y.shape == p.shape and y.dtype.kind == p.dtype.kind:
            return np.concatenate([p[:3], y[3:]])
        if declaration.family == "clustering":
            return y
    if p.ndim > y.ndim:
        return 0.99 * (y[:, None] == np.unique(y)) + 0.01 / p.shape[1]
    if y.ndim == 1:
        return 0.01 + 0.98 * (y == case.options.get("pos_label", np.unique(y)[-1]))
    return 0.01 + 0.98 * (y - y.min()) / np.ptp(y)


def spoiled(good, rng):
    """The same predictions, for the wrong samples."""
    return rng.permutation(good)


def merit(case, value):
    sign = 1 if DECLARATIONS[case.metric].greater_is_better else -1
    return sign * np.nanmean(value)


def is_blind(case):
    """With these options every prediction is as good as any other."""
    return case.options.get("k", 2) >= 2 and (case.metric, case.data.__name__) in [
        ("top_k_accuracy_score", "signs"),
        ("retrieval.precision", "2_relevant_of_7"),
    ]


@pytest.mark.parametrize("case", OF_SAMPLES, ids=lambda case: case.id)
def test_a_good_model_beats_a_spoiled_one(case):
    (y, p), weights = case.make("float64", 1200 if "wide" in case.id else ROWS)
    good, score = good_predictions(case, y, p), functools.partial(case.function, **case.options)
    bad = spoiled(good, np.random.default_rng(0))
    better, worse = (merit(case, score(y, each, **weights)) for each in (good, bad))
    assert better == worse if is_blind(case) else better > worse


@pytest.mark.parametrize(
    "case",
    {
        c.metric: c
        for c in reversed(OF_SAMPLES)
        if not (DECLARATIONS[c.metric].cannot_stream or c.history)
    }.values(),
    ids=lambda case: case.id,
)
def test_spoiling_one_group_improves_no_score(case):
    (y, p), weights = case.make("float64", ROWS)
    good, groups = good_predictions(case, y, p), np.arange(len(y)) % 2
    bad = good.copy()
    bad[groups == 1] = spoiled(good[groups == 1], np.random.default_rng(0))
    metric = {"it": functools.partial(case.function, **case.options)}
    before, after = (gm.evaluate_groups(metric, y, each, groups, **weights) for each in (good, bad))
    assert_agrees(after[0], before[0])
    assert merit(case, after[1]["it"]) < merit(case, before[1]["it"])
    before, after = (gm.evaluate(metric, y, each, **weights)["it"] for each in (good, bad))
    assert merit(case, after) < merit(case, before)


@pytest.mark.parametrize(
    "case",
    {case.metric: case for case in DIRECTED if is_of_points(case)}.values(),
    ids=lambda case: case.metric,
)
def test_true_clusters_beat_shuffled_ones(case):
    rng = np.random.default_rng(0)
    points, labels = (case.data if "X_embedded" in case.function.__annotations__ else blobs)(
        rng, 90
    )
    better, worse = (case.function(points, each) for each in (labels, spoiled(labels, rng)))
    assert merit(case, better) > merit(case, worse)


def test_true_biclusters_beat_shuffled_ones():
    rng = np.random.default_rng(0)
    rows, columns = rng.random((2, 3, 30)) < 0.4
    shuffled = rng.permutation(rows, axis=1), columns
    assert DECLARATIONS["consensus_score"].greater_is_better
    assert gm.consensus_score((rows, columns), shuffled) < 1
    assert gm.consensus_score((rows, columns), (rows, columns)) == 1


def test_only_tables_and_curves_have_no_direction():
    undirected = {name for name, each in DECLARATIONS.items() if each.greater_is_better is None}
    assert undirected <= TABLES_AND_CURVES
