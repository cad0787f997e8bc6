"""The exact statistic under batches, masks, logits and groups."""

import numpy as np
import pytest
import sklearn.metrics

from gpumetrics import UndefinedMetricWarning, average_precision_score, roc_auc_score, roc_curve
from gpumetrics._metrics.undefined import AS_NAN
from tests.agreement import assert_agrees
from tests.cases.ranking import multiclass, multilabel, tied
from tests.dtypes import numpy_dtype
from tests.ranking.reference import log_odds_ranks
from tests.ranking.stream import Stream

AREAS = [roc_auc_score, average_precision_score]
both_kinds = pytest.mark.parametrize("exact", [True, False])


def reference(metric):
    return getattr(sklearn.metrics, metric.__name__)


@both_kinds
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("step", [1, -1])
def test_batches_that_each_hold_one_class(backend, labels, step, exact):
    batches = [([labels[0]] * 2, [0.9, 3.0]), ([labels[1]], [2.0])][::step]
    stream = Stream(backend, exact=exact).update([], []).update(*batches[0]).update(*batches[1])
    first, second = (Stream(backend, exact=exact).update(*batch) for batch in batches)
    assert stream.score() == first.merge(second).score() == 0.5
    assert_agrees(stream.score(average_precision_score, pos_label=labels[0]), 5 / 6)


@both_kinds
def test_batches_differ_in_dtype_and_weights(backend, exact):
    stream = Stream(backend, exact=exact).update(
        [0, 1], np.array([0.25, 3], numpy_dtype("bfloat16"))
    )
    stream.update([0, 1], np.float16([2, 0.25]), weights=[2, 3]).update([0], np.int64([3]))
    expected = sklearn.metrics.roc_auc_score(
        [0, 1, 0, 1, 0], [0.25, 3, 2, 0.25, 3], sample_weight=[1, 1, 2, 3, 1]
    )
    assert_agrees(stream.score(), expected)


def test_the_state_holds_no_view_of_the_batch(backend):
    arrays = [backend.array(each) for each in ([0, 1, 0], [0.1, 0.5, 0.9], [3.0, 1, 1])]
    stream = Stream(backend).add(*arrays)
    for array in arrays:
        array[...] = 1
    assert stream.score() == 0.75


def test_one_score_and_one_byte_per_sample(backend):
    state = Stream(backend).update([0, 1], np.float16([0.1, 0.5])).state.to_stored()
    assert set(state) == {"scores", "labels", "classes"}
    assert (state["scores"][0].nbytes, state["labels"][0].nbytes) == (4, 2)


@both_kinds
@pytest.mark.parametrize("channels_last", [False, True])
def test_images_with_a_mask_and_an_ignored_label(backend, exact, channels_last):
    rng = np.random.default_rng(0)
    y, scores = multiclass(rng, 120)
    y[::7], mask, weights = 255, rng.random(120) < 0.8, rng.random(120)
    keep = mask & (y != 255)
    scores[~keep], weights[~keep] = np.nan, np.nan
    images = np.moveaxis(scores.reshape(4, 5, 6, 4), -1, 1)
    y_in, weights_in, mask_in = (backend.array(a.reshape(4, 5, 6)) for a in (y, weights, mask))
    pixels = backend.array(scores.reshape(4, 5, 6, 4)).swapaxes(1, 3).swapaxes(2, 3)
    stream = Stream(backend, predictions="probabilities", ignore_index=255, exact=exact)
    stream.add(y_in, pixels if channels_last else backend.array(images), weights_in, mask_in)
    stream.faults.check()
    for metric in AREAS:
        expected = reference(metric)(np.eye(4)[y[keep]], scores[keep], sample_weight=weights[keep])
        assert_agrees(stream.score(metric), expected)


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("kind", ["tied", "saturating"])
def test_logits_rank_by_their_exact_log_odds(backend, classes, kind):
    rng = np.random.default_rng(0)
    y = rng.permutation(60) % classes
    logits = rng.integers(0, 3, (60, classes)) + np.eye(classes)[y]
    logits = logits if kind == "tied" else 100 * (logits + rng.random(logits.shape))
    logits = (logits + rng.integers(-9, 9, (60, 1))).astype(np.float32)
    stream, ranks = Stream(backend, predictions="logits").update(y, logits), log_odds_ranks(logits)
    for metric in AREAS:
        for average in (None, "micro"):
            expected = reference(metric)(np.eye(classes)[y], ranks, average=average)
            assert_agrees(stream.score(metric, average=average), expected)
    expected = sklearn.metrics.roc_curve(y == 1, ranks[:, 1])
    assert_agrees(stream.score(roc_curve, pos_label=1)[:2], expected[:2])


@both_kinds
@pytest.mark.parametrize("metric", AREAS)
def test_a_macro_average_skips_a_class_without_positives(backend, metric, exact):
    data = [0, 2], [[3.0, 0, 0], [0, 0, 3]]
    with pytest.warns(UndefinedMetricWarning, match="leaves out"):
        assert Stream(backend, predictions="logits", exact=exact).update(*data).score(metric) == 1


@both_kinds
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_averages_leave_out_an_ignored_class(backend, exact, average):
    scores = np.array([[0.6, 0.3, 0.1], [0.6, 0.1, 0.3], [0.1, 0.5, 0.4]])
    stream = Stream(backend, predictions="probabilities", ignore_index=0, exact=exact)
    assert stream.update([1, 2, 0], scores).score(average=average) == 1


@both_kinds
@pytest.mark.parametrize(
    ("y", "score", "message"),
    [(0, np.nan, "NaN"), (2, 0.9, "one of the classes"), (0, 1.5, "not a probability")],
)
def test_a_bad_sample_is_reported_and_left_out(backend, exact, y, score, message):
    stream = Stream(backend, predictions="probabilities", exact=exact).update([0, 1], [0.1, 0.2])
    with pytest.raises(ValueError, match=message):
        stream.update([1, y], [0.3, score]).faults.check()
    assert stream.score() == 1


@both_kinds
@pytest.mark.parametrize("y", [np.zeros(0, int), np.zeros((0, 3), int)])
def test_no_samples(backend, exact, y):
    stream = Stream(backend, predictions="logits", exact=exact).update(y, np.zeros((0, 3)))
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(stream.score())


@pytest.mark.parametrize(
    ("data", "metric", "options", "weighted"),
    [
        (tied, roc_auc_score, {}, False),
        (tied, roc_auc_score, {"max_fpr": 0.3}, True),
        (tied, average_precision_score, {}, False),
        (tied, average_precision_score, {}, True),
        (multiclass, roc_auc_score, {"multi_class": "ovr", "average": None}, False),
        (multiclass, roc_auc_score, {"multi_class": "ovo", "average": "weighted"}, False),
        (multilabel, average_precision_score, {"average": "micro"}, True),
        (multilabel, average_precision_score, {"average": "samples"}, True),
    ],
)
def test_groups(backend, data, metric, options, weighted):
    rng = np.random.default_rng(0)
    (y, scores), groups = data(rng, 150), rng.integers(0, 3, 150)
    scores = scores.astype(np.float32)
    # A heavy group must not swamp the light ones after it.
    weights = rng.random(150) * 1e-20**groups if weighted else None
    expected = [
        reference(metric)(
            y[rows], scores[rows], sample_weight=weights[rows] if weighted else None, **options
        )
        for rows in np.arange(3)[:, None] == groups
    ]
    stream = Stream(backend).update(y, scores, weights=weights, groups=groups)
    assert_agrees(stream.score(metric, **options), np.array(expected))


@pytest.mark.filterwarnings("error")
def test_undefined_groups_are_nan(backend):
    groups = np.array([0, 0, 1, 3])
    stream = Stream(backend).update([0, 1, 0, 1], np.float32([1, 2, 3, 4]), groups=groups)
    assert_agrees(stream.score(undefined=AS_NAN), np.array([1, np.nan, np.nan, np.nan]))
    assert_agrees(stream.score(average_precision_score, AS_NAN), np.array([1, np.nan, np.nan, 1]))


@pytest.mark.parametrize("classes", [1, 8, 5])
@pytest.mark.parametrize(
    ("dtype", "label_dtype"),
    [("float32", "int64"), ("bfloat16", "float32"), ("float16", "uint8"), ("float64", "float16")],
)
@pytest.mark.parametrize(("bad", "message"), [(-np.inf, "NaN"), (-0.5, "not a probability")])
def test_a_bad_score_is_found_at_any_place(backend, classes, dtype, label_dtype, bad, message):
    """Aligned samples, and rows of 8 scores, take wide loads on CUDA."""
    y, good = np.arange(11) % 2, np.resize([0, -0.0, 1, 0.5], (11, classes))
    for offset, row in [(0, 2), (0, 7), (0, 10), (1, 4)]:
        scores = good.copy()
        scores[row, -1] = bad
        arrays = backend.array(y, label_dtype), backend.array(scores.squeeze(), dtype)
        stream = Stream(backend, predictions="probabilities")
        with pytest.raises(ValueError, match=message):
            stream.add(*(array[offset:] for array in arrays)).faults.check()
        if backend.defers_faults:
            labels = np.where(np.arange(11) == row, -1, y)
            assert_agrees(stream.state.true.joined()[:, 0], labels[offset:])
            assert_agrees(stream.state.pred.joined(), scores[offset:])


@both_kinds
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_class_that_is_ruled_out_ranks_last(backend, exact, dtype):
    out = -np.inf
    y = [0, 1, 2, 3, 0, 1]
    logits = [[5, out, out, out], [0, 1, out, 0], [9, out, 0, 2], [1, 2, 3, out], [out, 1, 2, 2]]
    logits = np.array([*logits, [-7, out, out, out]], numpy_dtype(dtype))
    stream = Stream(backend, predictions="logits", exact=exact).update(y, logits)
    stream.faults.check()
    for metric in AREAS:
        expected = reference(metric)(np.eye(4)[y], log_odds_ranks(logits), average=None)
        assert_agrees(stream.score(metric, average=None), expected)
    for bad in ([out] * 4, [0, np.inf, out, 0], [0, 0, -np.nan, 0]):
        stream = Stream(backend, predictions="logits", exact=exact).update(y, logits)
        with pytest.raises(ValueError, match="NaN"):
            stream.update([0], np.array([bad], logits.dtype)).faults.check()
