"""Areas and curves in a stream, under batches, masks, logits and groups."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics as gm
from gpumetrics import UndefinedMetricWarning, average_precision_score, roc_auc_score, roc_curve
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases import widened
from tests.cases.ranking import multiclass, multilabel, tied
from tests.dtypes import numpy_dtype
from tests.ranking.reference import log_odds_ranks

AREAS = [roc_auc_score, average_precision_score]
LOGITS, PROBABILITIES = {"predictions": "logits"}, {"predictions": "probabilities"}
both_kinds = pytest.mark.parametrize("exact", [True, False])
without_numba = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "torch-native", "cupy"))], indirect=True
)


def fed(backend, metrics, *batches, **options):
    """Each batch is its labels and scores, and perhaps weights."""
    accumulator = gm.Accumulator(dict(enumerate(metrics)), **options)
    for batch in batches:
        y, scores, *weights = map(backend.array, batch)
        accumulator.update(y, scores, sample_weight=weights[0] if weights else None)
    return accumulator


def values(accumulator):
    return tuple(accumulator.compute().values())


def reference(metric):
    return getattr(sklearn.metrics, metric.__name__)


@without_numba
@both_kinds
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("step", [1, -1])
def test_batches_that_each_hold_one_class(backend, labels, step, exact):
    batches = [([labels[0]] * 2, [0.9, 3.0]), ([labels[1]], [2.0])][::step]
    named = {"pos_label": "yes"} if "yes" in labels else {}
    for metric, options, expected in (
        (roc_auc_score, named, 0.5),
        (partial(average_precision_score, pos_label=labels[0]), {}, 5 / 6),
    ):
        feed = partial(fed, backend, [metric], exact=exact, **options)
        (merged := feed(batches[0])).merge(feed(batches[1]))
        assert_agrees(values(feed(([], []), *batches)) + values(merged), (expected, expected))


@without_numba
@both_kinds
def test_batches_differ_in_dtype_and_weights(backend, exact):
    batches = (
        ([0, 1], np.array([0.25, 3], numpy_dtype("bfloat16"))),
        ([0, 1], np.float16([2, 0.25]), [2, 3]),
        ([0], np.int64([3])),
    )
    expected = sklearn.metrics.roc_auc_score(
        [0, 1, 0, 1, 0], [0.25, 3, 2, 0.25, 3], sample_weight=[1, 1, 2, 3, 1]
    )
    assert_agrees(values(fed(backend, [roc_auc_score], *batches, exact=exact)), (expected,))


@pytest.mark.parametrize("options", [{}, PROBABILITIES], ids=["collected", "bound"])
def test_the_state_holds_no_view_of_the_batch(backend, options):
    arrays = [backend.array(each) for each in ([0, 1, 0], [0.1, 0.5, 0.9], [3.0, 1, 1])]
    accumulator = gm.Accumulator(["roc_auc"], **options)
    accumulator.update(*arrays[:2], sample_weight=arrays[2])
    for array in arrays:
        array[...] = 1
    assert values(accumulator) == (0.75,)


@without_numba
def test_one_score_and_one_byte_per_sample(backend):
    accumulator = fed(backend, [roc_auc_score], ([0, 1], np.float16([0.1, 0.5])))
    (state,) = accumulator.state_dict()["states"].values()
    assert set(state) == {"scores", "labels", "classes"}
    assert [len(state[name][0]["data"]) for name in ("scores", "labels")] == [4, 2]


@both_kinds
@pytest.mark.parametrize("channels_last", [False, True])
def test_images_with_a_mask_and_an_ignored_label(backend, exact, channels_last):
    rng = np.random.default_rng(0)
    y, scores = multiclass(rng, 120)
    y[::7], mask, weights = 255, rng.random(120) < 0.8, rng.random(120)
    keep = mask & (y != 255)
    scores[~keep], weights[~keep] = np.nan, np.nan if channels_last else 0
    images = np.moveaxis(scores.reshape(4, 5, 6, 4), -1, 1)
    y_in, weights_in, mask_in = (backend.array(a.reshape(4, 5, 6)) for a in (y, weights, mask))
    pixels = backend.array(scores.reshape(4, 5, 6, 4)).swapaxes(1, 3).swapaxes(2, 3)
    accumulator = fed(backend, AREAS, ignore_index=255, exact=exact, **PROBABILITIES)
    scores_in = pixels if channels_last else backend.array(images)
    accumulator.update(y_in, scores_in, sample_weight=weights_in, mask=mask_in)
    for metric, value in zip(AREAS, values(accumulator), strict=True):
        expected = reference(metric)(np.eye(4)[y[keep]], scores[keep], sample_weight=weights[keep])
        assert_agrees(value, expected)


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("kind", ["tied", "saturating"])
def test_logits_rank_by_their_exact_log_odds(backend, classes, kind):
    rng = np.random.default_rng(0)
    y = rng.permutation(60) % classes
    logits = rng.integers(0, 3, (60, classes)) + np.eye(classes)[y]
    logits = logits if kind == "tied" else 100 * (logits + rng.random(logits.shape))
    logits = (logits + rng.integers(-9, 9, (60, 1))).astype(np.float32)
    ranks, kinds = log_odds_ranks(logits), [(m, a) for m in AREAS for a in (None, "micro")]
    metrics = [*(partial(m, average=a) for m, a in kinds), partial(roc_curve, pos_label=1)]
    *areas, curve = values(fed(backend, metrics, (y, logits), **LOGITS))
    for (metric, average), area in zip(kinds, areas, strict=True):
        assert_agrees(area, reference(metric)(np.eye(classes)[y], ranks, average=average))
    assert_agrees(curve[:2], sklearn.metrics.roc_curve(y == 1, ranks[:, 1])[:2])


@without_numba
@both_kinds
@pytest.mark.parametrize("metric", AREAS)
def test_a_macro_average_skips_a_class_without_positives(backend, metric, exact):
    data = [0, 2], [[3.0, 0, 0], [0, 0, 3]]
    with pytest.warns(UndefinedMetricWarning, match="leaves out"):
        assert values(fed(backend, [metric], data, exact=exact, **LOGITS)) == (1,)


@without_numba
@both_kinds
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_averages_leave_out_an_ignored_class(backend, exact, average):
    data = [1, 2, 0], [[0.6, 0.3, 0.1], [0.6, 0.1, 0.3], [0.1, 0.5, 0.4]]
    metric, options = partial(roc_auc_score, average=average), {"ignore_index": 0, "exact": exact}
    assert values(fed(backend, [metric], data, **options, **PROBABILITIES)) == (1,)


def assert_reported(accumulator, y, scores, message):
    """The host refuses the batch. A device leaves the sample out, and reports it later."""
    with pytest.raises(ValueError, match=message):  # noqa: PT012
        accumulator.update(y, scores)
        accumulator.compute()


@both_kinds
@pytest.mark.filterwarnings("ignore:Bad samples were left out")
@pytest.mark.parametrize(
    ("y", "score", "message"),
    [(0, np.nan, "NaN"), (2, 0.9, "one of the classes"), (0, 1.5, "not a probability")],
)
def test_a_bad_sample_is_reported_and_left_out(backend, exact, y, score, message):
    accumulator = fed(backend, [roc_auc_score], ([0, 1], [0.1, 0.2]), exact=exact, **PROBABILITIES)
    assert_reported(accumulator, backend.array([1, y]), backend.array([0.3, score]), message)
    assert accumulator.compute(skip_invalid=True) == {0: 1}


@without_numba
@both_kinds
@pytest.mark.parametrize("y", [np.zeros(2, int), np.zeros((2, 3), int)])
def test_no_sample_counts(backend, exact, y):
    accumulator = fed(backend, [roc_auc_score], exact=exact, **LOGITS)
    y, logits, mask = map(backend.array, (y, np.zeros((2, 3)), [False, False]))
    accumulator.update(y, logits, mask=mask)
    opened = fed(backend, [roc_auc_score], exact=exact, **LOGITS)
    opened.load_state_dict(accumulator.state_dict())
    for each in (accumulator, opened):
        with pytest.warns(UndefinedMetricWarning):
            assert np.isnan(values(each)).all()


@without_numba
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
            y[rows],
            widened(scores[rows]),
            sample_weight=weights[rows] if weighted else None,
            **options,
        )
        for rows in np.arange(3)[:, None] == groups
    ]
    y, scores, groups = map(backend.array, (y, scores, groups))
    weights = backend.array(weights) if weighted else None
    metrics = {"area": partial(metric, **options)}
    found = gm.evaluate_groups(metrics, y, scores, groups, sample_weight=weights)
    assert_agrees(tuple(each["area"] for each in found.values()), tuple(expected))


@without_numba
@pytest.mark.filterwarnings("error")
def test_undefined_groups_are_nan(backend):
    data = [0, 1, 0, 1, 1], np.float32([1, 2, 3, 4, 5]), [0, 0, 1, 2, 3]
    mask = backend.array(np.arange(5) != 3)
    found = gm.evaluate_groups(AREAS, *map(backend.array, data), mask=mask)
    areas = np.array([list(each.values()) for each in found.values()])
    assert_agrees(areas.T, np.array([[1, np.nan, np.nan, np.nan], [1, np.nan, np.nan, 1]]))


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
        accumulator = fed(backend, [roc_auc_score], **PROBABILITIES)
        assert_reported(accumulator, *(array[offset:] for array in arrays), message)
        if backend.defers_faults:
            (state,), rest = (
                accumulator.state_dict()["states"].values(),
                np.r_[offset:row, row + 1 : 11],
            )
            labels, kept = (
                np.frombuffer(state[name][0]["data"], state[name][0]["dtype"])
                for name in ("labels", "scores")
            )
            assert_agrees((labels, kept), (y[rest], scores[rest].ravel()))


@both_kinds
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_class_that_is_ruled_out_ranks_last(backend, exact, dtype):
    out = -np.inf
    y = [0, 1, 2, 3, 0, 1]
    logits = [[5, out, out, out], [0, 1, out, 0], [9, out, 0, 2], [1, 2, 3, out], [out, 1, 2, 2]]
    logits = np.array([*logits, [-7, out, out, out]], numpy_dtype(dtype))
    metrics = [partial(metric, average=None) for metric in AREAS]
    feed = partial(fed, backend, metrics, (y, logits), exact=exact, **LOGITS)
    for metric, value in zip(AREAS, values(feed()), strict=True):
        assert_agrees(value, reference(metric)(np.eye(4)[y], log_odds_ranks(logits), average=None))
    for bad in ([out] * 4, [0, np.inf, out, 0], [0, 0, -np.nan, 0]):
        assert_reported(feed(), *map(backend.array, ([0], np.array([bad], logits.dtype))), "NaN")
