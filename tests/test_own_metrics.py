"""Users' own metrics are taken wherever ours are, and give what their functions give."""

import math
import pickle
from functools import partial

import numpy as np
import pytest
import sklearn.metrics
import torch
from sklearn.linear_model import LogisticRegression

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.own_metrics import LABELS, OWN, WEIGHTS, absolute_error, precision

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

each_kind = pytest.mark.parametrize("own", OWN.values(), ids=OWN)
everywhere = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "torch", "torch-native", "cupy"))], indirect=True
)
RNG = np.random.default_rng(0)
IMAGES, LOGITS = RNG.integers(3, size=(6, 4, 5)), RNG.normal(size=(6, 3, 4, 5))


def fed(backend, metric, own, *parts):
    accumulator = gm.Accumulator([metric])
    for rows in parts:
        y, p, w = (backend.array(each[rows]) for each in (*own.data, WEIGHTS))
        accumulator.update(y, p, sample_weight=w)
    return accumulator


@each_kind
@everywhere
def test_a_call_a_stream_a_merge_and_a_resume_agree(backend, own):
    expected = own.twin(*own.data, sample_weight=WEIGHTS)
    y, p, w = map(backend.array, (*own.data, WEIGHTS))
    assert_agrees(own.metric(y, p, sample_weight=w), expected)
    assert_agrees(own.metric(y, p), own.twin(*own.data))

    resumed = gm.Accumulator([own.metric])
    resumed.load_state_dict(fed(backend, own.metric, own, slice(1), slice(1, 20)).state_dict())
    resumed = pickle.loads(pickle.dumps(resumed))
    resumed.update(y[20:30], p[20:30], sample_weight=w[20:30])
    (value,) = resumed.merge(fed(backend, own.metric, own, slice(30, None))).compute().values()
    assert_agrees(value, expected)


@each_kind
def test_groups(backend, own):
    y, p, w, groups = map(backend.array, (*own.data, WEIGHTS, np.arange(len(WEIGHTS)) % 4))
    metrics = {"own": own.metric, "twin": own.twin}
    for scores in gm.evaluate_groups(metrics, y, p, groups, sample_weight=w).values():
        assert_agrees(scores["own"], scores["twin"])


@each_kind
def test_intervals_and_comparisons(backend, own):
    y, p, other = map(backend.array, (*own.data, np.roll(own.data[1], 1, axis=0)))
    options = {"n_resamples": 20, "random_state": 0, "sample_weight": backend.array(WEIGHTS)}
    for call, data in ((gm.confidence_interval, (y, p)), (gm.compare, (y, p, other))):
        ours, twins = (call(metric, *data, **options) for metric in (own.metric, own.twin))
        assert_agrees((ours.low, ours.high), (twins.low, twins.high))


@each_kind
def test_masked_samples_may_be_nan(backend, own):
    y, p = (each.astype(float) for each in own.data)
    mask = np.arange(len(y)) % 5 > 0
    y[~mask], p[~mask] = np.nan, np.nan
    accumulator = gm.Accumulator({"own": own.metric})
    accumulator.update(backend.array(y), backend.array(p), mask=backend.array(mask))
    assert_agrees(accumulator.compute()["own"], own.twin(y[mask], p[mask]))


@each_kind
def test_nothing_that_counts_is_an_error(own):
    accumulator = gm.Accumulator([own.metric])
    accumulator.update(*own.data, mask=np.zeros(len(WEIGHTS), bool))
    with pytest.raises(ValueError, match="No sample counts"):
        accumulator.compute()


@pytest.mark.parametrize("kind", OWN)
def test_dask(kind):
    array = pytest.importorskip("dask.array")
    own = OWN[kind]
    y, p, w = (array.from_array(each, chunks=25) for each in (*own.data, WEIGHTS))
    if kind in ("samples", "rows"):
        with pytest.raises(TypeError, match="no distributed form"):
            own.metric(y, p)
        return
    expected = own.twin(*own.data, sample_weight=WEIGHTS)
    assert_agrees(own.metric(y, p, sample_weight=w), expected)
    assert_agrees(gm.evaluate({"own": own.metric}, y, p, sample_weight=w)["own"], expected)


@pytest.mark.parametrize("kind", ["counts", "mean", "samples"])
def test_make_scorer(kind):
    X = np.c_[LABELS + RNG.normal(size=len(LABELS))]
    model, own = LogisticRegression().fit(X, LABELS), OWN[kind]
    scorer = pickle.loads(pickle.dumps(sklearn.metrics.make_scorer(own.metric)))
    expected = own.twin(LABELS, model.predict(X), sample_weight=WEIGHTS)
    assert_agrees(scorer(model, X, LABELS, sample_weight=WEIGHTS), expected)


@pytest.mark.parametrize("zero_division", ["warn", 1, np.nan])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(("counts", {"average": each}) for each in (None, "micro", "macro", "weighted")),
        ("counts", {"average": "macro", "labels": [7, 1]}),
        ("rows", {"average": "samples"}),
        ("rows", {"average": "samples", "labels": [2, 0]}),
        ("rows", {"average": "micro"}),
    ],
)
def test_from_counts_takes_the_options_of_precision(kind, options, zero_division):
    options = {**options, "zero_division": zero_division, "sample_weight": WEIGHTS}
    expected = sklearn.metrics.precision_score(*OWN[kind].data, **options)
    assert_agrees(precision(*OWN[kind].data, **options), expected)


@pytest.mark.parametrize("cell", range(4))
def test_the_formula_gets_the_counts_of_the_selected_classes(cell):
    metric, data = gm.from_counts(lambda *counts: counts[cell]), OWN["counts"].data
    tn, fp, fn, tp = (
        sklearn.metrics.multilabel_confusion_matrix(*data, labels=[2, 9]).reshape(2, 4).T
    )
    assert metric(*data, labels=[2, 9], average=None).tolist() == (tp, fp, fn, tn)[cell].tolist()
    assert metric(["a", "a", "b"], ["a", "b", "b"], pos_label="b") == (1, 1, 0, 1)[cell]


def test_zero_over_zero_warns():
    with pytest.warns(gm.UndefinedMetricWarning, match="precision is undefined"):
        assert precision([0, 1], [0, 0]) == 0


def cross_entropy(labels, logits):
    assert not logits.requires_grad
    return torch.nn.functional.cross_entropy(logits, labels, reduction="none")


@pytest.mark.parametrize("backend", ["torch", "torch-native"], indirect=True)
def test_a_running_loss_beside_our_metrics(backend):
    def kept(labels, logits):
        assert logits.shape == (len(labels), 3)
        return (labels == logits.argmax(1)).mean()

    metrics = [gm.mean_of(cross_entropy), gm.mean_of(cross_entropy, finish=math.exp, name="ppl")]
    metrics += [gm.from_samples(kept), "log_loss", "accuracy"]
    accumulator = gm.Accumulator(metrics, predictions="logits", ignore_index=-100)
    labels = np.where(RNG.random(IMAGES.shape) < 0.2, -100, IMAGES)
    logits = np.where(labels[:, None] == -100, np.nan, LOGITS)
    for rows in (slice(2), slice(2, 4), slice(4, 5), slice(5, 6)):
        accumulator.update(
            torch.tensor(labels[rows]), torch.tensor(logits[rows], requires_grad=True)
        )
    values = accumulator.compute()
    assert_agrees(values["cross_entropy"], values["log_loss"])
    assert_agrees(values["ppl"], math.exp(values["log_loss"]))
    assert_agrees(values["kept"], values["accuracy"])


def test_a_term_gets_the_batch_as_it_was_passed():
    def term(y_true, y_pred):
        seen.append((y_true, y_pred))
        return np.ones(len(y_true))

    seen, half = [], torch.ones(2, 1, dtype=torch.bfloat16)
    gm.mean_of(term)(["a", "b"], half)
    assert seen[0][0].tolist() == ["a", "b"]
    assert (seen[0][1].dtype, seen[0][1].shape) == (half.dtype, half.shape)


def test_a_term_takes_shapes_that_our_metrics_refuse():
    per_image = gm.mean_of(lambda y, p: abs(y - p).mean((1, 2, 3)))
    assert_agrees(per_image(LOGITS, 2 * LOGITS), abs(LOGITS).mean())
    tokens, logits = torch.tensor(IMAGES[:, 0]), torch.tensor(LOGITS[:, :, 0]).movedim(1, 2)
    flat = gm.mean_of(lambda y, z: cross_entropy(y.reshape(-1), z.reshape(-1, 3)))
    expected = gm.evaluate(["log_loss"], tokens, logits.movedim(2, 1), predictions="logits")
    assert_agrees(gm.evaluate([flat], tokens, logits)["<lambda>"], expected["log_loss"])


def test_a_value_per_row_counts_if_any_of_its_entries_does():
    accumulator = gm.Accumulator({"first": gm.mean_of(lambda y, p: p[:, 0])}, ignore_index=-1)
    y, p = [[0, 0], [0, -1], [-1, -1]], [[1, 0], [4, 0], [99, 0]]
    accumulator.update(y, p, sample_weight=[2, 1, 1])
    assert accumulator.compute() == {"first": 2}


def test_a_sum_is_float64_whatever_the_term_gives(backend):
    values = backend.array([2048, 1, 1, 2], "float16")
    assert gm.mean_of(lambda y, p: p)(values, values) == 513


def test_terms_of_one_name_do_not_share_a_sum():
    metrics = {"true": gm.mean_of(lambda y, p: y), "pred": gm.mean_of(lambda y, p: p)}
    assert gm.evaluate(metrics, [1, 1], [2, 4]) == {"true": 1, "pred": 3}


@pytest.mark.emulated
@pytest.mark.parametrize("kind", ["mean", "samples"])
def test_an_update_does_not_wait_for_the_gpu(kind):
    import cupy

    from tests.emulation import device

    y, p, w = map(cupy.asarray, (*OWN[kind].data, WEIGHTS))
    accumulator, mask = gm.Accumulator([OWN[kind].metric], ignore_index=-100), w > 1
    accumulator.update(y, p, sample_weight=w, mask=mask)
    with device.recording() as log:
        accumulator.update(y, p, sample_weight=w, mask=mask)
    assert (log.syncs, log.downloads, log.uploads) == ([], [], [])


@pytest.mark.emulated
def test_a_term_in_any_gpu_library_is_added_with_no_sync(to_gpu, checked_streams):
    from tests.emulation import device

    def term(y_true, y_pred):
        assert type(y_pred) is type(values)
        return y_pred

    values, accumulator = to_gpu(np.float32([1, 2, 6])), gm.Accumulator([gm.mean_of(term)])
    accumulator.update(values, values)
    with device.recording() as log:
        accumulator.update(values, values)
    assert (log.syncs, log.downloads, log.uploads) == ([], [], [])
    assert accumulator.compute() == {"term": 3}


def test_kept_strings_and_weights_that_come_late():
    accumulator = gm.Accumulator([gm.from_samples(sklearn.metrics.accuracy_score)])
    accumulator.update(["b", "c"], ["b", "b"])
    accumulator.load_state_dict(accumulator.state_dict())
    accumulator.update(["wasp", "a"], ["wasp", "b"], sample_weight=[5, 1])
    assert accumulator.compute() == {"accuracy_score": 0.75}


def test_texts_that_keep_appearing(backend):
    accumulator = gm.Accumulator({"all": gm.from_samples(lambda y, p: "".join(y))})
    texts = [str(number * 7919 % 5000) for number in range(5000)]
    for start in range(0, 5000, 500):
        accumulator.update(texts[start : start + 500], backend.array(np.zeros(500)))
    assert accumulator.compute()["all"] == "".join(texts)


def test_a_loss_alone_takes_the_options_of_class_scores():
    loss, options = gm.mean_of(lambda y, z: z[:, 0]), {"predictions": "logits", "num_classes": 3}
    assert gm.evaluate({"loss": loss}, [0, 1], [[1, 0, 0], [2, 0, 0]], **options) == {"loss": 1.5}


def test_one_of_our_names_does_not_make_it_our_metric():
    theirs = gm.from_samples(sklearn.metrics.accuracy_score)
    assert gm.confidence_interval(theirs, LABELS, LABELS, n_resamples=3).method == "bootstrap"
    with pytest.raises(ValueError, match="another configuration"):
        gm.Accumulator([theirs]).load_state_dict(gm.Accumulator([gm.accuracy_score]).state_dict())


def test_a_checkpoint_knows_a_metric_by_its_key():
    state = gm.Accumulator([gm.mean_of(absolute_error)]).state_dict()
    gm.Accumulator([gm.mean_of(np.hypot, name="absolute_error")]).load_state_dict(state)
    with pytest.raises(ValueError, match="another configuration"):
        gm.Accumulator([gm.mean_of(absolute_error, name="other")]).load_state_dict(state)


def test_a_group_for_which_the_function_raises_is_nan():
    metric = gm.from_samples(lambda y, p: math.log(p.sum()), name="log")
    scores = gm.evaluate_groups([metric], [0, 0], [0, 1], ["a", "b"])
    assert_agrees(dict(scores), {"a": {"log": math.nan}, "b": {"log": 0.0}})
    with pytest.raises(ValueError, match=r"math domain|positive"):
        gm.evaluate_groups([metric], [0, 0], [0, 0], ["a", "b"])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (gm.from_counts(lambda tp, fp, fn, tn: tp.sum()), "a number for each"),
        (gm.from_counts(lambda tp, fp, fn, tn: None), "a number for each"),
        (gm.mean_of(lambda y, p: (y - p).mean()), "one value per sample.*reduction='none'"),
        (gm.mean_of(lambda y, p: y - p[:, None]), r"shape \(3, 3\)"),
        (gm.mean_of(lambda y, p: None), "one value per sample"),
        (gm.mean_of(absolute_error, finish=lambda mean: [mean]), "one number"),
    ],
)
def test_a_result_of_the_wrong_shape_is_refused(metric, message):
    with pytest.raises(ValueError, match=message):
        metric([0, 1, 1], [0, 1, 0])


def test_a_term_that_raises_leaves_the_state():
    accumulator = gm.Accumulator(["mae", gm.mean_of(lambda y, p: p + np.zeros(2))])
    accumulator.update([0, 0], [1, 3])
    with pytest.raises(ValueError, match="broadcast"):
        accumulator.update([0, 0, 0], [9, 9, 9])
    assert accumulator.compute() == {"mae": 2, "<lambda>": 2}


def test_a_row_that_is_partly_left_out_cannot_be_passed_on():
    with pytest.raises(ValueError, match="part of a row"):
        gm.evaluate([OWN["samples"].metric], [[1, -1], [1, 2]], [[1, 1], [1, 1]], ignore_index=-1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gm.mean_of("mse"), "must be a function"),
        (lambda: gm.mean_of(absolute_error, finish=2), "finish must be"),
        (lambda: gm.from_samples(absolute_error, name=3), "name must be"),
        (lambda: gm.Accumulator([partial(OWN["mean"].metric, average=None)]), "has no option"),
        (lambda: gm.Accumulator([absolute_error]), "from_samples"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(TypeError, match=message):
        make()


@pytest.mark.parametrize("to_sample", [float, np.float32, np.array])
def test_a_term_gets_every_single_sample_as_a_row(to_sample):
    accumulator = gm.Accumulator({"gap": gm.mean_of(lambda y, p: (p - y)[:], name="gap")})
    for true, pred in [(1, 2), (1, 4), (0, 5)]:
        accumulator.update(to_sample(true), to_sample(pred))
    assert accumulator.compute() == {"gap": 3}


def test_a_term_gets_true_values_in_any_container_after_a_tensor():
    accumulator = gm.Accumulator({"true": gm.mean_of(lambda y, p: y, name="true")})
    for true in (torch.ones(2, dtype=torch.float64), [3.0, 3.0], np.full(2, 5.0)):
        accumulator.update(true, [0.0, 0.0])
    assert accumulator.compute() == {"true": 3}


def tversky(a):
    return gm.from_counts(lambda tp, fp, fn, tn: tp / (tp + a * fp + (1 - a) * fn))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (tversky, (1 / 2.4, 0.625)),
        (lambda a: gm.per_image(tversky(a)), (1 / 2.4, 0.625)),
        (
            lambda a: partial(gm.per_image(partial(tversky(a), pos_label=1), name="m")),
            (1 / 2.4, 0.625),
        ),
        (lambda a: gm.mean_of(lambda y, p: round(10 * a) * abs(y - p), name="m"), (1.5, 3.5)),
        (lambda a: gm.from_samples(lambda y, p: a * abs(y - p).mean()), (0.15, 0.35)),
    ],
)
def test_two_metrics_of_one_name_keep_their_own_values(backend, make, expected):
    y, p = backend.array(np.array([[1, 1, 1, 0]])), backend.array(np.array([[1, 0, 0, 0]]))
    metrics, expected = {"a": make(0.3), "b": make(0.7)}, dict(zip("ab", expected, strict=True))
    assert_agrees(gm.evaluate(metrics, y, p, task="binary"), expected)
    assert_agrees(gm.evaluate_groups(metrics, y, p, [0], task="binary")[0], expected)
    saved = gm.Accumulator(metrics, task="binary")
    saved.update(y, p)
    reordered = gm.Accumulator(dict(reversed(metrics.items())), task="binary")
    reordered.load_state_dict(saved.state_dict())
    assert_agrees(tuple(map(reordered.compute().get, "ab")), tuple(expected.values()))
    with pytest.raises(ValueError, match="print alike"):
        gm.Accumulator({1: make(0.3), "1": make(0.7)})


def test_an_undefined_loss_is_not_a_perfect_one():
    false_discoveries = gm.from_counts(lambda tp, fp, fn, tn: fp / (tp + fp))
    assert false_discoveries([0, 1], [0, 0]) == 1
    for loss, label in (
        (false_discoveries, 0),
        (gm.false_negative_rate, 0),
        (gm.false_positive_rate, 1),
    ):
        with pytest.warns(gm.UndefinedMetricWarning, match="left out, or NaN"):
            assert math.isnan(loss([label], [label]))
        assert loss([label], [label], zero_division=0) == 0
    # Class 2 is only predicted, and a rate of 0 for it would lower the mean.
    assert gm.false_negative_rate([0, 0, 1, 1], [0, 2, 1, 0], average="macro") == 0.5
