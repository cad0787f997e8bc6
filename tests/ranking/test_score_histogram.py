"""exact=False: the bins, and the bounds that they guarantee."""

from functools import partial

import numpy as np
import pytest
import scipy.special

from gpumetrics import Accumulator, average_precision_score, roc_auc_score, roc_curve
from gpumetrics._statistics.score_histogram import choose_binning
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.dtypes import numpy_dtype

HOST = BACKENDS["numpy"]


def binned(backend, y, scores, metric=roc_auc_score, *, weights=None, mask=None, **options):
    accumulator = Accumulator({"area": metric}, exact=False, **options)
    weights, mask = (None if each is None else backend.array(each) for each in (weights, mask))
    accumulator.update(backend.array(y), backend.array(scores), sample_weight=weights, mask=mask)
    return accumulator


def value_and_bound(accumulator):
    return accumulator.compute()["area"], accumulator.error_bounds()["area"]


@pytest.mark.parametrize("slope", [1, 5])
@pytest.mark.parametrize("shift", [0, -8])
@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
def test_the_binary_bound_is_tight(slope, shift, predictions):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 50_000)
    scores = slope * (rng.normal(size=len(y)) + y) + shift
    scores = scores if predictions == "logits" else scipy.special.expit(scores)
    value, bound = value_and_bound(binned(HOST, y, scores, predictions=predictions))
    assert abs(roc_auc_score(y, scores) - value) <= bound < 1e-3


@pytest.mark.parametrize(
    "metric",
    [
        partial(roc_auc_score, average=None),
        partial(roc_auc_score, average="micro", max_fpr=0.2),
        partial(average_precision_score, average="weighted"),
    ],
)
def test_the_bound_holds_for_any_order_within_bins(metric):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 2, (300, 2)), rng.random(300) ** 4
    levels, noise = rng.integers(2, 6, y.shape), rng.random(y.shape)
    best, worst, random = (levels + 1e-6 * (noise + lift) for lift in (y, 1 - y, 0))
    value, bound = value_and_bound(binned(HOST, y, random, metric, weights=weights))
    errors = [abs(metric(y, each, sample_weight=weights) - value) for each in (best, worst, random)]
    assert np.all(np.max(errors, axis=0) <= bound + 1e-12)
    if metric.func is roc_auc_score:
        assert_agrees(np.max(errors, axis=0), bound)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_has_its_own_bin(backend, dtype):
    scores = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))
    with np.errstate(invalid="ignore"):
        scores = scores[np.isfinite(scores)]
    y = np.random.default_rng(0).integers(0, 2, len(scores))
    accumulator = binned(backend, y, scores, average_precision_score, predictions="logits")
    value, bound = value_and_bound(accumulator)
    assert bound == 0
    assert_agrees(value, average_precision_score(y, scores), rtol=1e-12)


@pytest.mark.parametrize("scores", [[0, 1e-300], [1e200, 1e300], [2**60, 2**60 + 1], [1, 1 + 1e-9]])
def test_scores_that_share_a_bin_widen_the_bound(backend, scores):
    assert value_and_bound(binned(backend, [0, 1], scores)) == (0.5, 0.5)


def same_histogram_as_numpy(backend, *data, **options):
    ours = binned(backend, *data, predictions="logits", **options)
    with HOST.active():
        host = binned(HOST, *data, predictions="logits", **options)
    is_same = ours.state_dict()["states"] == host.state_dict()["states"]
    assert is_same  # pytest would take minutes to print the difference
    return host


@pytest.mark.parametrize("classes", [3, 40])
def test_logits_fall_in_the_same_bins_on_every_back_end(backend, classes):
    rng = np.random.default_rng(0)
    y = np.arange(90) % classes
    logits = (3 * rng.normal(size=(90, classes)) + 4 * np.eye(classes)[y]).round().astype("float32")
    host = same_histogram_as_numpy(backend, y, logits)
    if backend.name == "numpy":
        exact, (value, bound) = Accumulator("roc_auc", predictions="logits"), value_and_bound(host)
        exact.update(y, logits)
        assert abs(exact.compute()["roc_auc"] - value) <= bound + 1e-12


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


def test_a_batch_larger_than_the_table_adds_to_a_small_one():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 1_300_000), rng.integers(0, 64, 1_300_000) / 64
    accumulator = binned(HOST, y[:9], scores[:9], predictions="probabilities")
    accumulator.update(y[9:], scores[9:])
    assert_agrees(value_and_bound(accumulator), (roc_auc_score(y, scores), 0.0))


def test_negative_weights_are_refused(backend):
    with pytest.raises(ValueError, match="sample_weight contains a negative"):
        binned(backend, [0, 1], [0.1, 0.2], weights=[1, -1]).compute()


def test_a_third_label_is_refused(backend):
    accumulator = binned(backend, [0, 1], [0.1, 0.2])
    with pytest.raises(ValueError, match="y_true has 3 labels"):
        accumulator.update(backend.array([2]), backend.array([0.3]))
    assert accumulator.compute() == {"area": 1}


@pytest.mark.parametrize(
    "metric",
    [
        roc_curve,
        partial(roc_auc_score, multi_class="ovo"),
        partial(roc_auc_score, average="samples"),
    ],
)
def test_what_needs_the_samples_is_refused(metric):
    with pytest.raises(ValueError, match="exact=True"):
        Accumulator({"area": metric}, exact=False)
