"""Model outputs that are easily misread, each beside its right value."""

import functools
import math
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.special
import sklearn.metrics as sk
import torch

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LOGITS = {"predictions": "logits"}
INF = math.inf


def scored(backend, metrics, y, p, **options):
    arrays = {name: backend.array(options.pop(name)) for name in options.keys() & {"mask"}}
    results = gm.evaluate(metrics, backend.array(y), backend.array(p), **arrays, **options)
    return tuple(results.values())


def tokens(length, rows=2, vocabulary=3):
    """Labels, and logits that get them all right."""
    y = np.random.default_rng(length).integers(vocabulary, size=(rows, length))
    logits = 4 * np.eye(vocabulary)[y]
    y[0, -1] = -100
    return y, logits


def test_classes_last(backend):
    options = {"ignore_index": -100, **LOGITS}
    assert scored(backend, ["accuracy", "n_samples"], *tokens(5), **options) == (1, 9)
    with pytest.raises(ValueError, match="class_axis=-1"):
        scored(backend, "accuracy", *tokens(3), **options)
    assert scored(backend, "accuracy", *tokens(3), class_axis=-1, **options) == (1,)


@pytest.mark.parametrize("through", ["updates", "checkpoint", "pickle", "merge"])
def test_the_first_batch_settles_the_class_axis(through):
    def new():
        return gm.Accumulator("accuracy", ignore_index=-100, **LOGITS)

    first, later = new(), new()
    first.update(*tokens(5))
    if through == "checkpoint":
        later.load_state_dict(first.state_dict())
    elif through == "merge":
        later.merge(first)
    else:
        later = pickle.loads(pickle.dumps(first)) if through == "pickle" else first
    later.update(*tokens(3))
    assert later.compute() == {"accuracy": 1}
    y, logits = tokens(5)
    with pytest.raises(ValueError, match="earlier batches had the classes along the last axis"):
        later.update(y, logits.swapaxes(1, 2))
    other = new()
    other.update(y, logits.swapaxes(1, 2))
    with pytest.raises(ValueError, match="class_axis"):
        later.merge(other)


@pytest.mark.parametrize("of_ids", [False, True])
def test_sequences_of_any_length(backend, of_ids):
    options = {"num_classes": 3} if of_ids else LOGITS
    accumulator = gm.Accumulator(
        ["accuracy", "n_samples"], task="multiclass", ignore_index=-100, **options
    )
    for length in (5, 3, 1, 7):
        y, logits = tokens(length)
        arrays = y, logits.argmax(-1) if of_ids else logits, np.ones(y.shape)
        y, pred, weights = map(backend.array, arrays)
        accumulator.update(y, pred, sample_weight=weights)
    assert accumulator.compute() == {"accuracy": 1, "n_samples": 28}


def test_token_ids(backend):
    y, p = [[1, 2, -100, 0], [2, -100, 1, 1]], [[1, 2, 0, 1], [2, 0, 1, 1]]
    with pytest.raises(ValueError, match="task='multiclass'"):
        scored(backend, "accuracy", y, p, ignore_index=-100)
    assert scored(backend, "accuracy", y, p, ignore_index=-100, task="multiclass") == (5 / 6,)


def test_one_hot_rows(backend):
    y = np.eye(3)[[0, 1, 2, 2]]
    p = [[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.1, 0.1, 0.8], [0.6, 0.2, 0.2]]
    options = {"predictions": "probabilities", "task": "multiclass"}
    results = scored(backend, ["accuracy", "log_loss"], y, p, **options)
    assert_agrees(results, (0.75, -math.log(0.4 * 0.4 * 0.8 * 0.2) / 4))
    y[0, 1] = 1
    with pytest.raises(ValueError, match=r"sum to 1.*task='multilabel'"):
        scored(backend, "accuracy", y, p, **options)


@pytest.mark.parametrize("metric", ["log_loss", "brier_score", "roc_auc_ovr", "ece"])
def test_scores_are_no_map_of_labels(metric):
    y, p = np.arange(12) % 3, np.random.default_rng(0).dirichlet(np.ones(3), 12)
    one_hot = functools.partial(gm.evaluate, metric, np.eye(3)[y], p, task="multiclass")
    with pytest.raises(ValueError, match="add predictions="):
        one_hot()
    options = {"predictions": "probabilities"}
    assert_agrees(one_hot(**options), gm.evaluate(metric, y, p, **options))


@pytest.mark.parametrize("metric", ["accuracy", "log_loss", "roc_auc", "ece"])
def test_multilabel_rows_that_look_one_hot_are_refused(backend, metric):
    y, logits = np.eye(3)[np.arange(20) % 3], np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="task='multiclass'"):
        scored(backend, metric, y, logits, **LOGITS)
    scored(backend, metric, y, logits, task="multilabel", **LOGITS)
    scored(backend, metric, y[:19], logits[:19], **LOGITS)
    y[0, 1] = 1
    scored(backend, metric, y, logits, **LOGITS)


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(gm.evaluate_groups, groups=np.arange(21) % 2),
        functools.partial(gm.confidence_interval, n_resamples=20, random_state=0),
    ],
)
def test_groups_and_intervals_refuse_one_hot_rows(backend, call):
    y, mask = np.eye(3)[np.arange(21) % 3], np.arange(21) > 0
    y[0, 1] = 1
    arrays = backend.array(y), backend.array(np.random.default_rng(0).normal(size=y.shape))
    with pytest.raises(ValueError, match=r"20 rows.*task='multiclass'"):
        call("accuracy", *arrays, mask=backend.array(mask), **LOGITS)
    call("accuracy", *arrays, **LOGITS)


def test_one_hot_and_overlapping_masks(backend):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=(2, 4, 5))
    y = np.moveaxis(np.eye(3)[labels], -1, 1)
    z = y + rng.normal(size=y.shape)
    with pytest.raises(ValueError, match=r"task='multiclass'.*task='multilabel'"):
        scored(backend, "miou", y, z, **LOGITS)
    by_pixel = [np.moveaxis(each, 1, -1).reshape(-1, 3) for each in (y, z > 0)]
    expected = {
        "multiclass": sk.jaccard_score(labels.ravel(), z.argmax(1).ravel(), average="macro"),
        "multilabel": sk.jaccard_score(*by_pixel, average="macro"),
        "binary": sk.jaccard_score(y.ravel(), z.ravel() > 0, average="macro"),
    }
    for task, value in expected.items():
        assert_agrees(scored(backend, "miou", y, z, task=task, **LOGITS), (value,))


def test_soft_targets(backend):
    y, p, options = [0.9, 0.1], [0.8, 0.3], {"predictions": "probabilities"}
    with pytest.raises(ValueError, match="task='binary'"):
        scored(backend, "log_loss", y, p, **options)
    loss = -(0.9 * math.log(0.8 * 0.7) + 0.1 * math.log(0.2 * 0.3)) / 2
    metrics = ["log_loss", "brier_score", "accuracy"]
    assert_agrees(scored(backend, metrics, y, p, task="binary", **options), (loss, 0.025, 1))
    assert_agrees(scored(backend, metrics[:2], y, p, task="binary"), (loss, 0.025))


@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("width", [3, 70])
def test_soft_targets_give_torchs_losses(backend, task, predictions, width):
    rng, losses = np.random.default_rng(0), torch.nn.functional
    z, y = rng.normal(size=(6, 4, width)), rng.dirichlet(np.full(width, 0.2), (6, 4))
    y[0, 0] = np.eye(width)[1]
    flat = [torch.tensor(each.reshape(-1, width)) for each in (z, y)]
    if task == "multiclass":
        p = scipy.special.softmax(z, axis=-1)
        expected = losses.cross_entropy(*flat).item(), ((p - y) ** 2).sum(-1).mean()
        labels = y.argmax(-1).ravel(), p.argmax(-1).ravel()
    else:
        p = scipy.special.expit(z)
        expected = losses.binary_cross_entropy_with_logits(*flat).item(), ((p - y) ** 2).mean()
        labels = y.reshape(-1, width) > 0.5, p.reshape(-1, width) > 0.5
    metrics, given = ["log_loss", "brier_score", "f1_micro"], z if predictions == "logits" else p
    results = scored(backend, metrics, y, given, task=task, predictions=predictions, class_axis=-1)
    assert_agrees(results, (*expected, sk.f1_score(*labels, average="micro")))


@pytest.mark.parametrize("backend", [column("numpy"), column("numba")], indirect=True)
@pytest.mark.parametrize("smoothing", [0, 0.25])
def test_soft_targets_beside_bfloat16_logits(backend, smoothing):
    z = torch.linspace(-9, 9, 120).reshape(5, 6, 4).sin().bfloat16()
    y = (1 - smoothing) * torch.eye(4)[torch.arange(30).reshape(5, 6) % 4] + smoothing / 4
    options = {"task": "multiclass", "class_axis": -1, **LOGITS}
    metrics = ["log_loss", "accuracy", "n_samples"]
    expected = gm.evaluate(metrics, y, z.double(), **options)
    assert_agrees(gm.evaluate(metrics, y, z, **options), expected)


def test_soft_targets_of_two_columns_and_of_dropped_samples(backend):
    y, z = np.array([0.9, 0.2, -100, 0.5, np.nan]), np.array([1, -2, np.nan, 40, np.nan])
    weights = np.array([1, 2, np.nan, 0.5, 1])
    options = {"task": "binary", "ignore_index": -100, "mask": ~np.isnan(y), **LOGITS}
    losses = (np.logaddexp(0, z[[0, 1, 3]]) - (y * z)[[0, 1, 3]]) @ weights[[0, 1, 3]]
    for logits in (z, np.stack([0 * z, z], axis=1)):
        results = scored(backend, "log_loss", y, logits, sample_weight=weights, **options)
        assert_agrees(results, (losses / 3.5,))


@pytest.mark.parametrize("backend", [column("torch-native"), column("cupy")], indirect=True)
@pytest.mark.parametrize("width", [2, 40])
def test_a_device_leaves_out_bad_samples_with_soft_targets(backend, width):
    y, z = np.full((5, width), 1 / width), np.zeros((5, width))
    y[1, 1], y[2], z[3, 1], z[4] = np.nan, 0, INF, -INF
    accumulator = gm.Accumulator("log_loss", task="multiclass", **LOGITS)
    accumulator.update(backend.array(y), backend.array(z))
    with pytest.warns(UserWarning, match="left out"):
        assert_agrees(accumulator.compute(skip_invalid=True), {"log_loss": math.log(width)})


@pytest.mark.parametrize("metric", ["ndcg_score", "dcg_score", "ndcg@5"])
def test_gains_are_no_soft_targets(metric):
    gains, scores = np.random.default_rng(0).random((2, 8, 5))
    expected = (sk.dcg_score if metric == "dcg_score" else sk.ndcg_score)(gains, scores)
    assert_agrees(gm.evaluate(metric, gains, scores, task="multilabel")[metric], expected)


def test_skill_scores_go_by_the_labels_of_soft_targets():
    y, p, options = [0.9, 0.1, 0.6], [0.8, 0.3, 0.4], {"predictions": "probabilities"}
    results = gm.evaluate(["d2_brier_score", "brier_score"], y, p, task="binary", **options)
    assert_agrees(tuple(results.values()), (gm.d2_brier_score([1, 0, 1], p), 0.03))


RULED_OUT = np.array([[2, 1, -INF], [0, 1, -INF], [3, 1, -INF]])


def test_classes_ruled_out(backend):
    metrics = ["accuracy", "log_loss", "brier_score", "hinge_loss", "top_2_accuracy"]
    results = scored(backend, metrics, [0, 1, 1], RULED_OUT, **LOGITS)
    assert results[:2] == pytest.approx((2 / 3, 0.917817))
    assert_agrees(results, scored(backend, metrics, [0, 1, 1], RULED_OUT.clip(-1e4), **LOGITS))
    soft = scored(backend, "log_loss", np.eye(3)[[0, 1, 1]], RULED_OUT, task="multiclass", **LOGITS)
    assert_agrees(soft, results[1:2])


def test_a_true_class_that_is_ruled_out(backend):
    y, z = backend.array([2, 1, 1]), backend.array(RULED_OUT)
    metrics = ["log_loss", "top_3_accuracy"]
    with pytest.warns(gm.UndefinedMetricWarning):
        assert gm.evaluate(metrics, y, z, **LOGITS) == {"log_loss": INF, "top_3_accuracy": 2 / 3}
    weights = backend.array([0.0, 1, 0])
    loss = gm.evaluate("log_loss", y, z, sample_weight=weights, **LOGITS)["log_loss"]
    assert_agrees(loss, math.log1p(math.exp(-1)))


@pytest.mark.parametrize("metric", ["accuracy", "log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize("row", [[0, np.nan, 0], [0, INF, 0], [-INF] * 3])
def test_bad_logits(backend, metric, row):
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        scored(backend, metric, [0, 1, 2], [[1, 0, 0], [0, 1, 0], row], **LOGITS)


def test_forecasts_and_depth_maps(backend):
    y = np.arange(12.0).reshape(4, 1, 3)
    with pytest.raises(ValueError, match="evaluate: as it is for regression"):
        gm.mean_squared_error(y, y + 1)
    r2 = sk.r2_score(y.ravel(), y.ravel() + 1)
    assert_agrees(scored(backend, ["mse", "r2", "n_samples"], y, y + 1), (1, r2, 12))
    assert_agrees(scored(backend, "r2", y, y + 1, class_axis=-1), (1 - 1 / y[:, 0, 0].var(),))


def test_missing_targets(backend):
    y, p = np.array([[1, np.nan], [2, 4], [3, 8]]), np.array([[2, 0], [2, 6], [5, 8]])
    assert_agrees(scored(backend, "mse", y, p, mask=~np.isnan(y)), (11 / 6,))


@pytest.mark.parametrize(
    ("y", "p"),
    [
        ([0, None, 1], [0, None, 0]),
        (["a", None, "b"], ["a", "a", "a"]),
        (np.ma.masked_equal([0, 9, 1], 9), [0, np.nan, 0]),
    ],
)
def test_what_is_masked_may_be_missing(y, p):
    accumulator = gm.Accumulator("accuracy")
    accumulator.update(y, p, mask=[True, False, True], sample_weight=[1, None, 1])
    accumulator.update(y, p, mask=[False] * 3)
    with pytest.raises(ValueError, match="missing"):
        accumulator.update(y, y, mask=[True] * 3)
    with pytest.raises(ValueError, match=r"missing|y_pred mixes"):
        accumulator.update(y, p, mask=[True] * 3)
    assert accumulator.compute() == {"accuracy": 0.5}


def test_masked_pandas_values_may_be_missing():
    import pandas as pd

    words = pd.Series(["a", None, "b"]), pd.Series(["a", np.nan, "a"], dtype="category")
    test_what_is_masked_may_be_missing(*words)
    test_what_is_masked_may_be_missing(pd.array([0, None, 1], dtype="Int64"), [0, "pad", 0])


def test_what_is_ignored_may_be_missing():
    scores = [[1, 0], [None, None], [1, 0]]
    assert gm.evaluate("accuracy", [0, -1, 1], scores, ignore_index=-1, **LOGITS)["accuracy"] == 0.5
    assert gm.evaluate("accuracy", ["a", -1], ["a", None], ignore_index=-1)["accuracy"] == 1


@pytest.mark.parametrize("metric", ["f1_macro", "log_loss", "roc_auc_ovr", "mae"])
def test_groups_intervals_and_dask_take_a_mask(metric):
    import dask.array as da

    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=90) + 1.0, rng.dirichlet(np.ones(3), 90)
    p = p.argmax(1) + 1.0 if metric in ("f1_macro", "mae") else p
    mask, groups = rng.random(90) < 0.8, np.arange(90) % 2
    y[~mask] = p[~mask] = np.nan
    expected = gm.evaluate(metric, y[mask], p[mask])
    lazy = [da.from_array(each, chunks=40) for each in (y, p, mask)]
    assert_agrees(gm.evaluate(metric, y, p, mask=mask), expected)
    assert_agrees(gm.evaluate(metric, *lazy[:2], mask=lazy[2]), expected)
    by_group = gm.evaluate_groups(metric, y[mask], p[mask], groups[mask])
    assert_agrees(gm.evaluate_groups(metric, y, p, groups, mask=mask), by_group)
    interval = gm.confidence_interval(metric, y, p, mask=mask, n_resamples=50, random_state=0)
    assert_agrees(interval.estimate, expected[metric])
    assert interval.low < interval.estimate < interval.high
    with pytest.warns(UserWarning, match="no width"):
        assert gm.compare(metric, y, p, p, mask=mask, method="bootstrap", n_resamples=5).high == 0


@pytest.mark.parametrize("metric", ["mae", "median_absolute_error"])
def test_an_interval_draws_whole_images(metric):
    errors = np.random.default_rng(0).random(21)
    images = np.broadcast_to(errors[:, None, None], (21, 3, 3))
    of_images, of_rows = (
        gm.confidence_interval(metric, 0 * each, each, n_resamples=200, random_state=0)
        for each in (images, errors)
    )
    assert_agrees((of_images.low, of_images.high), (of_rows.low, of_rows.high))


def test_one_rule_for_classes(backend):
    y, p = [1, 2, 3, 3], np.random.default_rng(0).dirichlet(np.ones(3), 4)
    assert_agrees(scored(backend, "log_loss", y, p), (sk.log_loss(y, p),))


@pytest.mark.parametrize("classes", [["cat", "ant", "bee"], [30, 10, 20]])
def test_classes_name_the_columns(backend, classes):
    rng = np.random.default_rng(0)
    codes, p = np.arange(30) % 3, rng.dirichlet(np.ones(3), 30)
    y, options = np.array(classes)[codes], {"predictions": "probabilities"}
    metrics = {name: name for name in ("confusion_matrix", "log_loss", "roc_auc_ovr", "f1_macro")}
    accumulator = gm.Accumulator(
        metrics | {"of_one": functools.partial(gm.recall_score, labels=classes[:1], average=None)},
        classes=np.array(classes),
        **options,
    )
    for rows in (slice(1), slice(1, 3), slice(3, None)):
        accumulator.update(backend.array(y[rows]), backend.array(p[rows]))
    metrics["of_one"] = functools.partial(gm.recall_score, labels=[0], average=None)
    expected = gm.evaluate(metrics, codes, p, **options)
    assert_agrees(pickle.loads(pickle.dumps(accumulator)).compute(), expected)
    with pytest.raises(ValueError, match="not one of the classes"):
        scored(backend, "accuracy", y, p, classes=[*classes[:2], classes[2] * 2], **options)
    with pytest.raises(ValueError, match="classes is None here"):
        gm.Accumulator(metrics, **options).load_state_dict(accumulator.state_dict())


@pytest.mark.parametrize("predictions", [None, "probabilities"])
@pytest.mark.parametrize(("width", "exact"), [(1, True), (3, True), (3, False)])
def test_classes_serve_rankings_and_losses(predictions, width, exact):
    classes, metrics = np.array(["c", "a", "b"][: max(width, 2)]), ["roc_auc_ovr", "log_loss"]
    codes, p = np.arange(30) % len(classes), np.random.default_rng(0).dirichlet(np.ones(3), 30)
    p, options = p[:, :width], {"predictions": predictions, "exact": exact}
    results = gm.evaluate(metrics, classes[codes], p, classes=classes, **options)
    assert_agrees(results, gm.evaluate(metrics, codes, p, **options))


@pytest.mark.parametrize("classes", [[1, 2], [1, 0]])
@pytest.mark.parametrize(
    "metric", [gm.average_precision_score, gm.equal_error_rate, gm.brier_score_loss]
)
def test_a_single_score_is_that_of_the_last_class(metric, classes):
    codes, p = np.arange(30) % 2, np.random.default_rng(0).random(30)

    def score(**named):
        metrics, y = {"it": functools.partial(metric, **named)}, np.array(classes)[codes]
        return gm.evaluate(metrics, y, p, classes=classes, predictions="probabilities")["it"]

    with pytest.raises(ValueError, match=f"Pass pos_label={classes[1]}"):
        score(pos_label=classes[0])
    assert_agrees(score(), metric(codes, p))
    assert_agrees(score(pos_label=classes[1]), metric(codes, p))


@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
def test_a_threshold_per_label(backend, predictions):
    rng, threshold = np.random.default_rng(0), [0.2, 0.5, 1]
    y, p = rng.integers(2, size=(30, 3)), rng.random((30, 3))
    given = scipy.special.logit(p) if predictions == "logits" else p.copy()
    options = {"predictions": predictions, "threshold": threshold}
    expected = sk.f1_score(y, p > threshold, average="macro"), sk.roc_auc_score(y, p)
    assert_agrees(scored(backend, ["f1_macro", "roc_auc"], y, given, **options), expected)
    with pytest.raises(ValueError, match="threshold is for 3 labels"):
        scored(backend, "f1_macro", y[:, :2], given[:, :2], **options)
    given[0, 0] = np.nan
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        scored(backend, "f1_macro", y, given, **options)


def test_axes_of_length_one_and_single_samples(backend):
    accumulator = gm.Accumulator(["accuracy", "n_samples"], **LOGITS)
    z = np.array([0.0, 2, 1])
    for y_shape, z_shape in [((), (3,)), ((), (1, 3)), ((1,), (3,)), ((1, 1), (1, 3, 1))] * 2:
        accumulator.update(backend.array(np.ones(y_shape, int)), backend.array(z.reshape(z_shape)))
    assert accumulator.compute() == {"accuracy": 1, "n_samples": 8}
    assert gm.evaluate("mae", 1.0, backend.array(3.0), sample_weight=backend.array(2.0))["mae"] == 2
    y = np.arange(6).reshape(2, 3) % 2
    assert scored(backend, "accuracy", y, y[..., None] - 0.5, **LOGITS) == (1,)


def test_a_vector_against_one_row(backend):
    y, p, mask = np.array([0, 1, 1, 0]), np.array([0, 1, 0, 0]), np.arange(4) < 3
    metrics = ["accuracy", "rmse", "n_samples"]
    assert scored(backend, metrics, y, p[None]) == (0.75, 0.5, 4)
    assert scored(backend, "accuracy", y[None], p, mask=mask[None]) == (2 / 3,)
    assert scored(backend, "n_samples", y[None], p, task="multilabel") == (1,)
    accumulator = gm.Accumulator("n_samples")
    accumulator.update(backend.array(y[None]), backend.array(p))
    assert accumulator.compute() == {"n_samples": 1}


@pytest.mark.parametrize(
    ("y_shape", "z_shape", "options", "advice"),
    [
        ((2, 5), (2, 5, 3), {"class_axis": 1, **LOGITS}, {"class_axis": -1}),
        ((2, 5), (2, 3, 5), {"class_axis": -1, **LOGITS}, {"class_axis": 1}),
        ((2,), (2, 3), {"task": "multilabel", **LOGITS}, {"task": "multiclass"}),
        ((2,), (2, 3), {"task": "binary", **LOGITS}, {"task": "multiclass"}),
        ((2, 4, 5), (2, 4, 5), {}, {"task": "multiclass"}),
        ((2, 4), (2, 4), {}, {"task": "multiclass"}),
        ((2, 4), (2, 4), LOGITS, {"task": "binary"}),
        ((2, 4), (2, 4), {"num_classes": 3}, {"task": "multiclass"}),
    ],
)
def test_an_error_about_shapes_names_the_option_that_settles_it(y_shape, z_shape, options, advice):
    y, z = np.zeros(y_shape, int), np.zeros(z_shape)
    y[0] = 1
    ((name, value),) = advice.items()
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        gm.evaluate("confusion_matrix", y, z, **options)
    assert (
        gm.evaluate("confusion_matrix", y, z, **options | advice)["confusion_matrix"].sum()
        == y.size
    )


@pytest.mark.parametrize(
    ("options", "y_shape"),
    [
        ({"task": "multilabel", "class_axis": 1}, (8, 8, 128, 256)),
        ({"task": "multiclass", "class_axis": 1}, (8, 8, 128, 256)),
        ({"class_axis": -1}, (8, 8, 128)),
    ],
)
@pytest.mark.parametrize("backend", [column("numpy")], indirect=True)
def test_no_transposed_copy_is_made(backend, options, y_shape):
    z = np.random.default_rng(0).normal(size=(8, 8, 128, 256))
    y = np.zeros(y_shape, np.float32)
    y[:, 0] = 1
    accumulator = gm.Accumulator("hamming_loss", **options, **LOGITS)
    tracemalloc.start()
    for _ in range(2):
        accumulator.update(y, z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < z.nbytes / 2
    if options.get("task") == "multilabel":
        assert_agrees(accumulator.compute()["hamming_loss"], np.mean(y != (z > 0)))
        before, z[-1, 0, 0, 0] = accumulator.state_dict(), np.nan
        with pytest.raises(ValueError, match="NaN"):
            accumulator.update(y, z)
        assert accumulator.state_dict() == before
