import tracemalloc
import warnings
from fractions import Fraction

import numpy as np
import pytest
import sklearn.exceptions
import sklearn.metrics

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column


def test_worked_example(backend):
    y, p = backend.array([1, 1, 1, 0, 0, 0]), backend.array([1, 1, 0, 0, 1, 0])
    assert gm.confusion_matrix(y, p).tolist() == [[2, 1], [1, 2]]
    for score in (gm.accuracy_score, gm.precision_score, gm.recall_score, gm.f1_score):
        assert score(y, p) == pytest.approx(2 / 3, rel=1e-15)


@pytest.mark.parametrize("backend", [column("numpy"), column("numba")], indirect=True)
@pytest.mark.parametrize("labels", [None, np.arange(7), [5, 999, 0]], ids=["all", "first", "some"])
@pytest.mark.parametrize("step", [1, 2])
def test_a_large_table_with_some_very_full_cells(backend, labels, step):
    rng = np.random.default_rng(0)
    y, p = rng.integers(400 // step, size=(2, 200_000)) * step
    y[:1280], p[:256], p[256:1280] = 0, 0, 6
    expected = sklearn.metrics.confusion_matrix(y, p, labels=labels)
    np.testing.assert_array_equal(gm.confusion_matrix(y, p, labels=labels), expected)
    assert_agrees(gm.adjusted_rand_score(y, p), sklearn.metrics.adjusted_rand_score(y, p))


def test_a_class_that_is_never_predicted_counts_as_zero(backend):
    y, p = backend.array([0, 1, 2]), backend.array([0, 1, 1])
    assert gm.f1_score(y, p, average="macro") == pytest.approx(5 / 9, rel=1e-15)


def test_a_class_whose_samples_weigh_nothing_still_occurs(backend):
    y, weights = backend.array([0, 1, 2]), backend.array([1.0, 1.0, 0.0])
    score = gm.recall_score(y, y, average="macro", sample_weight=weights, zero_division=0)
    assert score == pytest.approx(2 / 3, rel=1e-15)


@pytest.mark.parametrize("rare", [-1, 90, 10**12])
def test_a_label_that_the_strided_sample_misses_is_counted(backend, rare):
    y = np.arange(5000) % 3
    p = y.copy()
    p[1] = rare
    assert_agrees(
        gm.confusion_matrix(backend.array(y), backend.array(p)),
        sklearn.metrics.confusion_matrix(y, p),
    )


def test_a_million_classes_take_linear_memory():
    y = np.arange(10**6)
    p = np.where(y % 2, y - 1, y)
    gm.f1_score(y, p, average="macro")  # loads whatever is loaded once
    tracemalloc.start()
    score = gm.f1_score(y, p, average="macro")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(1 / 3, rel=1e-12)
    assert peak < 200 * len(y)


def test_integer_weights_give_integers_until_they_would_overflow(backend):
    y = backend.array([0, 1, 1])
    small = gm.confusion_matrix(y, y, sample_weight=backend.array([1, 2, 3]))
    assert "int64" in str(small.dtype)
    assert small.tolist() == [[1, 0], [0, 5]]
    huge = gm.confusion_matrix(y, y, sample_weight=backend.array([2**62] * 3))
    assert huge.tolist() == [[2.0**62, 0], [0, 2.0**63]]


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
@pytest.mark.parametrize("seed", range(3))
def test_lopsided_weights_against_exact_fractions(backend, scale, seed):
    rng = np.random.default_rng(seed)
    y, p = rng.integers(2, size=(2, 60))
    weights = rng.uniform(1, 2, 60) * np.where((y == 0) & (p == 0), 1e13, 1) * scale
    tn, fp, fn, tp = (sum(map(Fraction, weights[2 * y + p == cell])) for cell in range(4))
    covariance = tp * tn - fp * fn
    squared_mcc = covariance**2 / ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    kappa = 2 * covariance / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))

    def score(function, **options):
        y_true, y_pred, w = map(backend.array, (y, p, weights))
        return function(y_true, y_pred, sample_weight=w, **options)

    assert_agrees(score(gm.matthews_corrcoef), float(squared_mcc) ** 0.5)
    for weighting in (None, "linear", "quadratic"):
        assert_agrees(score(gm.cohen_kappa_score, weights=weighting), float(kappa))
    assert_agrees(score(gm.f1_score), float(2 * tp / (2 * tp + fp + fn)))
    assert_agrees(score(gm.zero_one_loss), float((fp + fn) / (tn + fp + fn + tp)), atol=0)


def test_ten_million_equal_weights_do_not_drift():
    y = np.zeros(10**7, np.uint8)
    total = gm.accuracy_score(y, y, normalize=False, sample_weight=np.broadcast_to(0.1, y.shape))
    assert total == pytest.approx(1e6, rel=1e-10)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([0, 1], [0.2, 0.9], {}, "y_pred contains a value that is not a class label"),
        ([0.0, np.nan], [0, 1], {}, "y_true contains NaN"),
        ([0, 1], [0.0, np.inf], {}, "y_pred contains NaN, infinity"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.nan]}, "sample_weight contains NaN"),
        ([0, 1], [0, 1], {"sample_weight": [0, 0]}, "sample_weight is all zeros"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, r"sample_weight has shape \(1,\)"),
        ([0, 1], [0, 1, 1], {}, "y_true has 2 samples but y_pred has 3"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, "Take the argmax"),
        ([[0, 2], [1, 1]], [[0, 1], [1, 1]], {}, "y_true contains a value that is not 0 or 1"),
        ([0, 1, 2], [0, 1, 2], {}, "average='binary' needs two classes"),
        ([2, 3], [2, 3], {}, r"pos_label=1 is not among the labels, \[2, 3\]"),
        ([0, 1], [0, 1], {"average": "mean"}, "average must be one of"),
        ([], [], {}, "y_true and y_pred are empty"),
    ],
)
def test_bad_input_names_its_cause(backend, y_true, y_pred, options, message):
    with pytest.raises(ValueError, match=message):
        gm.f1_score(backend.array(y_true), backend.array(y_pred), **options)


@pytest.mark.parametrize(
    "category", [gm.UndefinedMetricWarning, sklearn.exceptions.UndefinedMetricWarning]
)
def test_either_warning_class_filters_undefined_scores(category):
    with pytest.warns(category, match="precision is undefined") as caught:
        assert gm.precision_score([1, 0], [0, 0]) == 0
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", category)
        gm.precision_score([1, 0], [0, 0])


def test_likelihood_ratios_without_positives_are_nan():
    with pytest.warns(gm.UndefinedMetricWarning, match="no positives"):
        assert np.isnan(gm.class_likelihood_ratios([0, 0], [0, 1])).all()


@pytest.mark.emulated
@pytest.mark.parametrize(
    "function", [gm.accuracy_score, gm.confusion_matrix, gm.adjusted_rand_score]
)
def test_only_a_table_leaves_the_gpu(function):
    import cupy

    from tests.emulation import device

    y = cupy.asarray(np.arange(50_000) % 10)
    with device.recording() as log:
        function(y, y)
    assert sum("count_packed_labels" in name for name in log.launches) == 1
    assert len(log.syncs) == 1
    assert sum(log.downloads) < 33 << 10  # the room for a table of unseen labels


def test_all_samples_in_one_cell_of_an_unaligned_view(backend):
    y = backend.array(np.ones(6001, np.int32))[1:]
    assert gm.confusion_matrix(y, y, labels=[0, 1]).tolist() == [[0, 0], [0, 6000]]


def test_a_label_listed_twice_counts_where_it_is_last():
    data, labels = ([3, 2], [2, 2]), [2, 2, 3]
    expected = sklearn.metrics.confusion_matrix(*data, labels=labels)
    assert_agrees(gm.confusion_matrix(*data, labels=labels), expected)


@pytest.mark.parametrize("labels", [[2], [3, 0], [9, 1]])
def test_a_selection_of_classes_keeps_their_true_negatives(labels):
    y, p = np.array([0, 1, 2, 3, 3, 0]), np.array([0, 2, 2, 1, 3, 3])
    tn = gm.multilabel_confusion_matrix(y, p, labels=labels)[:, 0, 0]
    assert tn.tolist() == [((y != each) & (p != each)).sum() for each in labels]


@pytest.mark.parametrize("backend", [column("numpy"), column("numba")], indirect=True)
@pytest.mark.parametrize("classes", [5, 3000])
def test_the_threads_tables_add_up(backend, classes):
    rng = np.random.default_rng(0)
    y, p = rng.integers(classes, size=(2, 600_000))
    weights = rng.random(len(y))
    tp = np.bincount(y, weights * (y == p))
    expected = 2 * tp / (np.bincount(y, weights) + np.bincount(p, weights))
    assert_agrees(gm.f1_score(y, p, average=None, sample_weight=weights), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("metric", "classes"), [("f1_micro", 20_000), ("confusion_matrix", 200)])
def test_small_batches_into_a_large_table(metric, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=12_000)
    p = np.where(rng.random(len(y)) < 0.5, y, rng.integers(classes, size=len(y)))
    weights, mask = np.ones(len(y)), np.ones(len(y), bool)
    weights[11_200:11_600], mask[11_400:11_800] = rng.random(400), rng.random(400) < 0.5
    accumulator = gm.Accumulator([metric], num_classes=classes)
    accumulator.update(y[:11_000], p[:11_000])
    for rows in np.arange(11_000, len(y)).reshape(-1, 200):
        given = {"sample_weight": weights[rows], "mask": mask[rows]}
        accumulator.update(y[rows], p[rows], **{k: v for k, v in given.items() if (v != 1).any()})
    with pytest.raises(ValueError, match="y_pred contains"):
        accumulator.update(y[:2], np.array([0, classes]))
    if metric == "f1_micro":
        expected = np.average(y == p, weights=weights * mask)
    else:
        expected = sklearn.metrics.confusion_matrix(y, p, sample_weight=weights * mask)
    assert_agrees(accumulator.compute()[metric], expected)
