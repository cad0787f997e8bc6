"""exact=False: the bins, and the bounds that they guarantee."""

import numpy as np
import pytest
import scipy.special

from gpumetrics import average_precision_score, roc_auc_score, roc_curve
from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._statistics.score_histogram import choose_binning
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.dtypes import numpy_dtype
from tests.ranking.stream import Stream

HOST = BACKENDS["numpy"]


@pytest.mark.parametrize("slope", [1, 5])
@pytest.mark.parametrize("shift", [0, -8])
@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
def test_the_binary_bound_is_tight(slope, shift, predictions):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 50_000)
    scores = slope * (rng.normal(size=len(y)) + y) + shift
    scores = scores if predictions == "logits" else scipy.special.expit(scores)
    stream = Stream(HOST, predictions=predictions, exact=False).update(y, scores)
    value, (low, high) = stream.score(), stream.bounds()
    assert low <= roc_auc_score(y, scores) <= high
    assert max(value - low, high - value) < 1e-3


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        (roc_auc_score, {"average": None}),
        (roc_auc_score, {"average": "micro", "max_fpr": 0.2}),
        (average_precision_score, {"average": "weighted"}),
    ],
)
@pytest.mark.parametrize("order", ["best", "worst", "random"])
def test_bounds_hold_for_any_order_within_bins(metric, options, order):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 2, (300, 2)), rng.random(300) ** 4
    hidden = rng.random(y.shape) + {"best": y, "worst": 1 - y, "random": 0}[order]
    scores = rng.integers(2, 6, y.shape) + 1e-6 * hidden
    low, high = (
        Stream(HOST, exact=False).update(y, scores, weights=weights).bounds(metric, **options)
    )
    exact = metric(y, scores, sample_weight=weights, **options)
    assert np.all(low <= exact + 1e-12)
    assert np.all(exact <= high + 1e-12)
    if metric is roc_auc_score and order != "random":
        assert_agrees(high if order == "best" else low, exact)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_has_its_own_bin(backend, dtype):
    scores = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))
    with np.errstate(invalid="ignore"):
        scores = scores[np.isfinite(scores)]
    y = np.random.default_rng(0).integers(0, 2, len(scores))
    stream = Stream(backend, predictions="logits", exact=False).update(y, scores)
    assert np.count_nonzero(to_numpy(stream.state.weights).sum(axis=1)) == len(scores) - 1  # ±0
    low, high = stream.bounds(average_precision_score)
    assert low == high
    assert_agrees(low, average_precision_score(y, scores))


@pytest.mark.parametrize("scores", [[0, 1e-300], [1e200, 1e300], [2**60, 2**60 + 1], [1, 1 + 1e-9]])
def test_scores_that_share_a_bin_widen_the_bounds(backend, scores):
    assert Stream(backend, exact=False).update([0, 1], scores).bounds() == [0, 1]


def same_histogram_as_numpy(backend, *data, **options):
    ours = Stream(backend, predictions="logits", exact=False).update(*data, **options)
    with HOST.active():
        host = Stream(HOST, predictions="logits", exact=False).update(*data, **options)
    for name in ("weights", "rounded"):
        assert np.array_equal(to_numpy(getattr(ours.state, name)), getattr(host.state, name))
    return host


@pytest.mark.parametrize("classes", [3, 40])
def test_logits_fall_in_the_same_bins_on_every_back_end(backend, classes):
    rng = np.random.default_rng(0)
    y = np.arange(90) % classes
    logits = (3 * rng.normal(size=(90, classes)) + 4 * np.eye(classes)[y]).round().astype("float32")
    host = same_histogram_as_numpy(backend, y, logits)
    if backend.name == "numpy":
        low, high = host.bounds()
        assert low <= Stream(HOST, predictions="logits").update(y, logits).score() <= high


@pytest.mark.parametrize("has_classes", [False, True])
def test_weighted_and_masked_columns_fill_the_same_bins_on_every_back_end(backend, has_classes):
    rng, rows = np.random.default_rng(0), 22_000 if backend.compiled else 99  # past one chunk
    y = rng.integers(0, 3, rows) if has_classes else rng.integers(0, 2, (rows, 3))
    scores, mask = rng.normal(size=(rows, 3)), rng.random(rows) < 0.8
    scores[~mask] = np.nan
    same_histogram_as_numpy(backend, y, scores, weights=rng.integers(0, 4, rows), mask=mask)


@pytest.mark.parametrize("width", [1, 7, 8, 32, 33, 1000, 5000])
@pytest.mark.parametrize("logits", [False, True])
def test_many_columns_fit_in_64_mb(width, logits):
    assert width * choose_binning(width, logits=logits).size * 16 <= 64 << 20


def test_negative_weights_are_refused(backend):
    with pytest.raises(ValueError, match="sample_weight contains a negative"):
        Stream(backend, exact=False).update([0, 1], [0.1, 0.2], weights=[1, -1]).faults.check()


def test_a_third_label_is_refused(backend):
    stream = Stream(backend, exact=False).update([0, 1], [0.1, 0.2])
    with pytest.raises(ValueError, match="y_true has 3 labels"):
        stream.update([2], [0.3])
    assert stream.score() == 1


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        (roc_curve, {}),
        (roc_auc_score, {"multi_class": "ovo"}),
        (roc_auc_score, {"average": "samples"}),
    ],
)
def test_what_needs_the_samples_is_refused(metric, options):
    with pytest.raises(ValueError, match="exact=True"):
        Stream(HOST, exact=False).score(metric, **options)
