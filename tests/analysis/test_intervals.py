"""confidence_interval and compare, against direct references."""

import dataclasses
import functools
import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, stats

import gpumetrics
from gpumetrics import UndefinedMetricWarning, compare, confidence_interval
from gpumetrics._analysis.proportions import mcnemar_p_value, tango_interval
from gpumetrics._runtime import threads
from tests.agreement import assert_agrees
from tests.backends import BACKENDS

pytestmark = pytest.mark.filterwarnings("ignore:The interval for")  # see test_diagnostics.py

Z = stats.norm.ppf(0.975)


def two_models(n=300):
    """Labels, and the tied scores of a good model and of a slightly worse one."""
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.3).astype(int)
    a = 2 * y - 1 + rng.normal(size=n)
    return y, a.round(1), (a + 0.5 * rng.normal(size=n)).round(1)


def bounds(result):
    return np.array([result.low, result.high])


@pytest.mark.parametrize(("right", "n"), [(81, 263), (0, 20), (20, 20), (1, 1)])
def test_wilson(backend, right, n):
    y, p = backend.array(np.ones(n, int)), backend.array(np.arange(n) < right)
    result = confidence_interval("accuracy", y, p, level=0.9)
    assert (result.estimate, result.method, result.n_undefined) == (right / n, "wilson", 0)
    assert 0 <= result.low <= result.estimate <= result.high <= 1
    assert_agrees(bounds(result), np.array(stats.binomtest(right, n).proportion_ci(0.9, "wilson")))


TRUE, PREDICTED = np.repeat([[1, 1], [0, 1], [0, 0]], [12, 5, 23], axis=0).T
THREE = np.repeat([[0, 0], [0, 1], [1, 1], [2, 1], [2, 2]], [9, 2, 6, 3, 10], axis=0).T


@pytest.mark.filterwarnings("error:The interval")
@pytest.mark.parametrize(
    ("metric", "data", "hits", "n"),
    [
        ("recall", (TRUE, PREDICTED), 12, 12),
        ("precision", (TRUE, PREDICTED), 12, 17),
        ("jaccard", (TRUE, PREDICTED), 12, 17),
        ("specificity", (TRUE, PREDICTED), 23, 28),
        ("npv", (TRUE, PREDICTED), 23, 23),
        ("false_positive_rate", (TRUE, PREDICTED), 5, 28),
        ("false_negative_rate", (TRUE, PREDICTED), 0, 12),
        (functools.partial(gpumetrics.recall_score, pos_label=0), (TRUE, PREDICTED), 23, 28),
        ("zero_one_loss", THREE, 5, 30),
        ("hamming_loss", THREE, 5, 30),
        ("recall_micro", THREE, 25, 30),
        (
            functools.partial(gpumetrics.precision_score, average="micro", labels=[1, 2]),
            THREE,
            16,
            21,
        ),
        (functools.partial(gpumetrics.recall_score, average="macro", labels=[2]), THREE, 10, 13),
        ("top_2_accuracy", (THREE[0], np.eye(3)[THREE[1]] + [0.2, 0.1, 0]), 27, 30),
    ],
)
def test_wilson_is_for_every_share(backend, metric, data, hits, n):
    result = confidence_interval(metric, *map(backend.array, data))
    assert result.method == "wilson"
    assert_agrees(result.estimate, hits / n)
    assert_agrees(bounds(result), np.array(stats.binomtest(hits, n).proportion_ci(0.95, "wilson")))


def delong_by_all_pairs(y, *scores):
    """The areas and their covariance matrix."""
    pairs = np.array([(1 + np.sign(s[y == 1, None] - s[y == 0])) / 2 for s in scores])
    of_positives, of_negatives = pairs.mean(axis=2), pairs.mean(axis=1)
    covariance = np.cov(of_positives) / (y == 1).sum() + np.cov(of_negatives) / (y == 0).sum()
    return pairs.mean(axis=(1, 2)), covariance


def test_delong(backend):
    y, a, b = two_models()
    areas, covariance = delong_by_all_pairs(y, a, b)
    single = confidence_interval("roc_auc", *map(backend.array, (y, a)))
    paired = compare("roc_auc", *map(backend.array, (y, a, b)))
    assert single.method == paired.method == "delong"
    assert_agrees(single.estimate, areas[0])
    assert_agrees(
        bounds(single), stats.norm.interval(0.95, areas[0], covariance[0, 0] ** 0.5) * np.ones(2)
    )
    difference, error = areas[0] - areas[1], np.sqrt([1, -1] @ covariance @ [1, -1])
    assert_agrees(paired.difference, difference)
    assert_agrees(bounds(paired), difference + np.array([-Z, Z]) * error)
    assert_agrees(paired.p_value, 2 * stats.norm.sf(difference / error))


def test_overlapping_intervals_can_hide_a_certain_difference():
    y, a, _ = two_models(3000)
    b = a - 0.03 * y
    ours, theirs = (confidence_interval("roc_auc", y, scores) for scores in (a, b))
    areas, covariance = delong_by_all_pairs(y, a, b)
    expected = 2 * stats.norm.sf((areas[0] - areas[1]) / np.sqrt([1, -1] @ covariance @ [1, -1]))
    assert ours.low < theirs.estimate < ours.estimate < theirs.high
    assert 0 < expected < 1e-27
    assert_agrees(compare("roc_auc", y, a, b).p_value, expected, rtol=1e-8, atol=0)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1"])
def test_other_forms_of_the_same_data(backend, metric):
    y, a, b = two_models()
    options = {"predictions": "logits", "random_state": 0, "n_resamples": 50}
    expected = dataclasses.astuple(compare(metric, y, a, b, **options))
    columns = [np.stack([np.zeros_like(s), s], axis=1) for s in (a, b)]
    padded = np.append(y, [-1, -1]), np.append(a, [9, -9]), np.append(b, [np.nan, 9])
    for data, extra in (((y, *columns), {"exact": False}), (padded, {"ignore_index": -1})):
        result = compare(metric, *map(backend.array, data), **options, **extra)
        assert_agrees(dataclasses.astuple(result), expected)


@pytest.mark.parametrize(
    ("a", "b"), [(0, 0), (3, 4), (5, 5), (0, 6), (12, 3), (99, 1), (900, 2100)]
)
def test_mcnemar_is_exact_far_into_the_tail(a, b):
    tail = Fraction(sum(math.comb(a + b, k) for k in range(min(a, b) + 1)), 2 ** (a + b))
    assert_agrees(mcnemar_p_value(a, b), float(min(1, 2 * tail)), atol=0)


@pytest.mark.parametrize(("a", "b", "n"), [(12, 3, 100), (1, 30, 40), (400, 380, 10_000)])
def test_tango_interval_ends_where_the_score_test_rejects(a, b, n):
    def score(difference):
        def slope(q):  # of the log likelihood, in the share that only b gets right
            return a / (q + difference) + b / q - 2 * (n - a - b) / (1 - 2 * q - difference)

        q = optimize.brentq(slope, max(0, -difference) + 1e-12, (1 - difference) / 2 - 1e-12)
        return (a - b - n * difference) / math.sqrt(n * (2 * q + difference - difference**2))

    assert_agrees(np.array([*map(score, tango_interval(a, b, n, Z))]), np.array([Z, -Z]))


@pytest.mark.parametrize("form", ["numbers", "strings", "multilabel"])
def test_mcnemar(backend, form):
    y, a, b = np.repeat([[0, 0, 0], [1, 1, 2], [2, 0, 2], [1, 0, 3]], [70, 12, 3, 15], axis=0).T
    encoding = {"numbers": np.arange(4), "strings": np.array([*"wxyz"]), "multilabel": np.eye(4)}
    result = compare("accuracy", *(backend.array(encoding[form][labels]) for labels in (y, a, b)))
    assert (result.difference, result.method) == (0.09, "mcnemar")
    assert_agrees(result.p_value, stats.binomtest(3, 15).pvalue)
    assert_agrees((result.low, result.high), tango_interval(12, 3, 100, Z))


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1", "average_precision", "log_loss"])
def test_swapping_the_models_and_comparing_one_with_itself(metric):
    y, a, b = two_models()
    run = functools.partial(compare, metric, y, predictions="logits", random_state=0)
    forward, backward, same = run(a, b), run(b, a), run(a, a)
    assert forward.difference == -backward.difference
    assert forward.low < forward.difference < forward.high
    assert (forward.p_value <= 0.05) == (forward.low > 0 or forward.high < 0)
    assert same.low <= same.difference == 0 <= same.high
    assert same.p_value == 1
    if metric != "f1":  # the cells of its joint table come in another order
        assert_agrees(bounds(forward), -bounds(backward)[::-1])
        assert forward.p_value == backward.p_value


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_the_bootstrap_is_close_to_the_closed_form(metric):
    y, a, b = two_models(1000)
    for run in (
        functools.partial(confidence_interval, metric, y, a),
        functools.partial(compare, metric, y, a, b),
    ):
        closed = bounds(run(predictions="logits"))
        drawn = run(predictions="logits", method="bootstrap", random_state=0)
        assert drawn.method == "bootstrap"
        assert np.abs(bounds(drawn) - closed).max() < 0.06 * (closed[1] - closed[0])


Y, A, B = two_models(60)
PARTIAL_AUC = functools.partial(gpumetrics.roc_auc_score, max_fpr=0.5)


@pytest.mark.parametrize(
    ("metric", "method", "y", "p", "options"),
    [
        ("accuracy", "wilson", Y, A > 0, {"sample_weight": np.abs(B)}),
        (functools.partial(gpumetrics.accuracy_score, normalize=False), "wilson", Y, A > 0, {}),
        ("accuracy", "wilson", Y.reshape(-1, 2, 2), A.reshape(-1, 2, 2), {"predictions": "logits"}),
        ("roc_auc", "delong", Y, A, {"sample_weight": np.abs(B)}),
        ("roc_auc", "delong", Y.reshape(-1, 2), A.reshape(-1, 2), {}),
        (PARTIAL_AUC, "delong", Y, A, {}),
        ("f1_macro", "wilson", Y, A > 0, {}),
        ("roc_auc", "newcombe", Y, A, {"subjects": np.arange(60) // 2}),
        ("roc_auc", "logit", Y, A, {}),
        ("log_loss", "jeffreys", Y, A, {"predictions": "logits"}),
        ("recall_macro", "wilson", *THREE, {}),
        ("jaccard_micro", "wilson", *THREE, {}),
        ("recall_micro", "wilson", Y.reshape(-1, 2), A.reshape(-1, 2) > 0, {}),
        ("hamming_loss", "wilson", Y.reshape(-1, 2), A.reshape(-1, 2) > 0, {}),
    ],
)
def test_where_a_method_does_not_apply(metric, method, y, p, options):
    result = confidence_interval(metric, y, p, n_resamples=50, random_state=0, **options)
    assert result.method != method
    of_rows = {name: value for name, value in options.items() if name != "subjects"}
    assert_agrees(result.estimate, gpumetrics.evaluate({"value": metric}, y, p, **of_rows)["value"])
    assert result.low < result.estimate < result.high
    with pytest.raises(ValueError, match=f"method='{method}' is only for"):
        confidence_interval(metric, y, p, method=method, **options)


@pytest.mark.parametrize("metric", ["recall", "average_precision", "roc_auc"])
def test_undefined_resamples_are_counted(metric):
    y, scores = np.isin(np.arange(50), [0, 40]), np.linspace(1, 0, 50)
    options = {"method": "bootstrap", "predictions": "probabilities", "random_state": 0}
    with pytest.warns(UserWarning, match=r"undefined on \d+ of 2000") as caught:
        result = confidence_interval(metric, y, scores, **options)
    assert len(caught) == 1
    assert stats.binomtest(result.n_undefined, 2000, (48 / 50) ** 50).pvalue > 1e-3
    assert result.low < result.estimate < result.high <= 1


@pytest.mark.filterwarnings("ignore:.*(is undefined for|one class)")
@pytest.mark.parametrize("metric", ["precision", "roc_auc"])
def test_no_interval_is_nan_with_a_warning(metric):
    with pytest.warns(UndefinedMetricWarning, match="interval is NaN"):
        result = confidence_interval(metric, [0, 0, 0], [0, 0, 0])
    assert np.isnan(bounds(result)).all()


@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
@pytest.mark.parametrize("metric", ["f1_macro", "average_precision", "log_loss"])
def test_a_seed_gives_one_interval_on_any_number_of_threads(backend, metric, monkeypatch):
    rng = np.random.default_rng(0)
    y, logits = rng.integers(12, size=3000), rng.normal(size=(3000, 12))
    count = 100 if metric == "average_precision" else 1000

    def run(workers, seed):
        monkeypatch.setattr(threads, "worker_count", lambda: workers)
        options = {"predictions": "logits", "n_resamples": count, "random_state": seed}
        return confidence_interval(metric, y, logits, method="bootstrap", **options)

    assert run(1, 5) == run(3, np.random.default_rng(5)) != run(3, 6)


@pytest.mark.parametrize("metric", ["f1_macro", "mcc", "cohen_kappa_score"])
def test_a_seed_gives_one_interval_of_a_large_table_on_any_back_end(backend, metric):
    y, a, b = np.random.default_rng(0).integers(3, size=(3, 140_000))
    with BACKENDS["numpy"].active():
        expected = compare(metric, y, a, b, method="bootstrap", random_state=0)
    placed = map(backend.array, (y, a, b))
    assert compare(metric, *placed, method="bootstrap", random_state=0) == expected
    assert expected.low < expected.difference < expected.high


@pytest.mark.parametrize("metric", ["f1", "average_precision", "log_loss"])
def test_more_resamples_take_no_more_scratch(metric, monkeypatch):
    monkeypatch.setattr(threads, "worker_count", lambda: 1)
    y, a, _ = two_models(1000)

    def peak(count):
        tracemalloc.start()
        confidence_interval(metric, y, a, predictions="logits", n_resamples=count)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    few = 4096 if metric == "f1" else 200  # at least one full block
    assert peak(5 * few) < 1.5 * peak(few)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1", "mean_squared_error"])
def test_bad_data_names_its_argument(backend, metric):
    y, good, bad = map(backend.array, ([0, 1, 0, 1], [0.0, 1, 1, 1], [0, 1, np.nan, 1]))
    with pytest.raises(ValueError, match="y_pred_b contains NaN"):
        compare(metric, y, good, bad)
    for weights, message in (([1, -1, 1, 1], "negative"), ([0] * 4, "all zeros")):
        with pytest.raises(ValueError, match=f"sample_weight .* {message}"):
            confidence_interval(metric, y, good, sample_weight=backend.array(weights))


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("accuracy", {"level": 95}, "level must be"),
        ("accuracy", {"n_resamples": 0}, "n_resamples must be"),
        ("accuracy", {"random_state": "seed"}, "random_state must be"),
        ("accuracy", {"method": "mcnemar"}, "method must be one of"),
        ("f1", {"average": "macro"}, "confidence_interval has no option .* functools.partial"),
        (["accuracy", "f1"], {}, "one name or function"),
        ("confusion_matrix", {}, "gives several"),
        ("roc_curve", {}, "gives several"),
        ("adjusted_rand_score", {}, "cluster_stability"),
    ],
)
def test_bad_options(metric, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        confidence_interval(metric, [0, 1, 1], [0, 1, 0], **options)


@pytest.mark.emulated
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1", "average_precision", "log_loss"])
def test_samples_stay_on_the_gpu(metric):
    import cupy

    from tests.emulation import device

    data = two_models(n := 5000)
    options = {"predictions": "logits", "n_resamples": 10, "random_state": 0}
    arrays = list(map(cupy.asarray, data))
    with device.recording() as log:
        result = compare(metric, *arrays, **options)
    assert sum(log.downloads) < n
    assert_agrees(
        dataclasses.astuple(result), dataclasses.astuple(compare(metric, *data, **options))
    )
