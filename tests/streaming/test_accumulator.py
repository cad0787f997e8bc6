import functools
import inspect
import pickle

import numpy as np
import pytest
import sklearn.metrics
import torch

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column


def fed(accumulator, *batches):
    for batch in batches:
        accumulator.update(*batch)
    return accumulator


def test_results_are_keyed_by_what_was_given():
    macro = functools.partial(gm.f1_score, average="macro")
    data = [0, 1, 1], [0, 1, 0]
    results = gm.evaluate(["accuracy", "recall_score", gm.precision_score, macro], *data)
    assert list(results) == ["accuracy", "recall_score", "precision_score", "f1_score"]
    assert gm.evaluate({"mine": macro}, *data) == {"mine": macro(*data)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sklearn.metrics.get_scorer_names())
def test_every_scorer_name_means_what_it_does_in_scikit_learn(name):
    scorer = sklearn.metrics.get_scorer(name)
    y, p = np.array([1, 2, 2, 1, 2, 1]), np.array([1, 2, 1, 2, 2, 1])
    if scorer._response_method != "predict":
        y, p = y - 1, np.array([0.2, 0.9, 0.4, 0.6, 0.7, 0.1])
    elif name.endswith("_samples"):
        y, p = y.reshape(2, 3) - 1, p.reshape(2, 3) - 1
    (value,) = gm.evaluate([name.removeprefix("neg_")], y, p).values()
    assert_agrees(value, scorer._score_func(y, p, **scorer._kwargs))


@pytest.mark.parametrize(
    ("metrics", "error", "message"),
    [
        (["acuracy"], ValueError, "Did you mean 'accuracy'"),
        (["neg_log_loss"], ValueError, "Did you mean 'log_loss'.*not negated"),
        (["silhouette"], ValueError, "silhouette_score cannot be accumulated: "),
        ([gm.davies_bouldin_score], ValueError, "davies_bouldin_score cannot be accumulated: "),
        ([sklearn.metrics.f1_score], TypeError, "Use gpumetrics.f1_score"),
        ([gm.f1_score, functools.partial(gm.f1_score, average=None)], ValueError, "both be called"),
        ([functools.partial(gm.f1_score, average="mean")], ValueError, "average must be one of"),
        ([functools.partial(gm.f1_score, sample_weight=[1])], TypeError, "only options"),
        ([gm.fbeta_score], TypeError, "beta"),
        ([], ValueError, "metrics is empty"),
    ],
)
def test_bad_metrics_are_refused_before_any_data(metrics, error, message):
    with pytest.raises(error, match=message):
        gm.Accumulator(metrics)


@pytest.mark.parametrize(
    "option",
    [
        {"predictions": "scores"},
        {"num_classes": 0},
        {"threshold": 2},
        {"ignore_index": "pad"},
        {"exact": 1},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        gm.Accumulator(["accuracy"], **option)


def test_no_data_is_an_error():
    with pytest.raises(ValueError, match="no samples to score"):
        fed(gm.Accumulator(["accuracy"]), ([], [])).compute()


def test_many_float16_updates_do_not_stall():
    batch = np.zeros(1, np.float16), np.ones(1, np.float16)
    accumulator = fed(gm.Accumulator(["mean_absolute_error"]), *[batch] * 5000)
    assert accumulator.compute() == {"mean_absolute_error": 1}


def test_one_row_per_update_at_a_large_offset(backend):
    y, p = (backend.array(1e6 + np.array(row), "float32") for row in ([0, 1, 2, 3], [0, 1, 2, 4]))
    accumulator = fed(gm.Accumulator(["r2"]), *((y[i : i + 1], p[i : i + 1]) for i in range(4)))
    assert accumulator.compute()["r2"] == pytest.approx(0.8, rel=1e-12)


def test_scores_are_not_taken_for_logits_batch_by_batch(backend):
    batches = [(backend.array([y]), backend.array([score])) for y, score in [(0, 0.9), (1, 2.0)]]
    assert fed(gm.Accumulator(["roc_auc"]), *batches).compute() == {"roc_auc": 1}


def test_settings_that_agree_on_the_first_batch_keep_their_own_values():
    metrics = {label: functools.partial(gm.recall_score, pos_label=label) for label in (0, 1)}
    accumulator = fed(gm.Accumulator(metrics), ([0, 1], [0, 1]), ([0, 1], [1, 1]))
    assert accumulator.compute() == {0: 0.5, 1: 1}


@pytest.mark.parametrize("metric", ["f1_macro", "confusion_matrix", "mean_squared_error"])
def test_batches_with_and_without_weights(backend, metric):
    y, p = backend.array([0, 1, 2, 2]), backend.array([0, 2, 2, 1])
    accumulator = fed(gm.Accumulator([metric], num_classes=3), (y, p))
    accumulator.update(y, p, sample_weight=backend.array([0.5, 1, 2, 3]))
    accumulator.update(y, p)
    assert_agrees(accumulator.compute(), gm.evaluate([metric], y, p, sample_weight=[2.5, 3, 4, 5]))


SCORES = np.array([[2.0, 1, 0], [0, 1, 3], [0, 2, 1]])
MIXED = ["accuracy", "log_loss", "roc_auc_ovr", "confusion_matrix"]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "keywords", "message"),
    [
        ([0, 1], SCORES, {}, "y_true has 2 samples but y_pred has 3"),
        ([0, 1, 1], SCORES[:, :2], {}, "scores for 2 classes.*so far had scores for 3"),
        (["a", "b", "c"], SCORES, {}, "y_true has labels such as"),
        ([0, 1, 2], SCORES, {"sample_weight": [1, 2]}, "sample_weight has shape"),
        ([0, 1, 2], SCORES, {"mask": [0.5, 1, 1]}, "mask has dtype float64"),
    ],
)
def test_a_refused_batch_changes_nothing(backend, y_true, y_pred, keywords, message):
    accumulator = gm.Accumulator(MIXED, predictions="logits")
    before = fed(accumulator, (backend.array([0, 1, 2]), backend.array(SCORES))).state_dict()
    with pytest.raises((ValueError, TypeError), match=message):
        accumulator.update(backend.array(y_true), backend.array(y_pred), **keywords)
    assert accumulator.state_dict() == before


@pytest.mark.parametrize(
    ("metrics", "options", "good", "bad_row", "message"),
    [
        (MIXED, {"predictions": "logits"}, SCORES, (1, [0, np.nan, 0]), "y_pred contains NaN"),
        (
            MIXED,
            {"predictions": "logits", "exact": False},
            SCORES,
            (3, [0, 1, 0]),
            "y_true contains a value",
        ),
        (
            MIXED,
            {"predictions": "probabilities"},
            np.eye(3),
            (1, [0, 2, -1]),
            "y_pred contains a value",
        ),
        (["accuracy"], {"num_classes": 3}, [0, 2, 2], (1, 3), r"y_pred .* labels 0\.\.2"),
        (["accuracy"], {"num_classes": 3}, [0, 2, 2], (1, -1), r"y_pred .* labels 0\.\.2"),
        (["accuracy"], {}, [0, 2, 2], (1, 0.5), "y_pred .* not a class label"),
        (["r2", "max_error"], {}, [0, 2, 2], (1, np.inf), "y_pred contains NaN, infinity"),
    ],
)
def test_bad_values_are_never_counted(backend, metrics, options, good, bad_row, message):
    clean = backend.array([0, 1, 2]), backend.array(good)
    dirty = backend.array([0, 1, 2, bad_row[0]]), backend.array([*good, bad_row[1]])
    accumulator = fed(gm.Accumulator(metrics, **options), clean)
    if not backend.defers_faults:
        before = accumulator.state_dict()
        with pytest.raises(ValueError, match=message):
            accumulator.update(*dirty)
        assert accumulator.state_dict() == before
        return
    fed(accumulator, dirty, clean, dirty)
    resumed = gm.Accumulator(metrics, **options)
    resumed.load_state_dict(accumulator.state_dict())
    for holder in (accumulator, resumed, gm.Accumulator(metrics, **options).merge(accumulator)):
        with pytest.raises(ValueError, match=rf"In batch 2 \(counting from 1\): {message}"):
            holder.compute()
    with pytest.warns(UserWarning, match="Bad samples were left out"):
        results = accumulator.compute(skip_invalid=True)
    assert_agrees(results, fed(gm.Accumulator(metrics, **options), *[clean] * 4).compute())


def test_metrics_without_weights_refuse_them():
    with pytest.raises(ValueError, match="rand_score takes no sample_weight"):
        gm.evaluate(["accuracy", "rand_score"], [0, 1], [0, 1], sample_weight=[1, 2])


def test_num_classes_must_fit_the_scores():
    with pytest.raises(ValueError, match=r"num_classes is 4, but .* y_pred has 3 columns"):
        gm.evaluate(["accuracy"], [0, 1, 2], SCORES, predictions="logits", num_classes=4)


def test_a_refused_merge_changes_nothing():
    accumulator = fed(gm.Accumulator(["accuracy"]), ([0, 1], [0, 0]))
    with pytest.raises(ValueError, match="ignore_index is None here and 0 there"):
        accumulator.merge(gm.Accumulator(["accuracy"], ignore_index=0))
    with pytest.raises(ValueError, match="strings in y_true"):
        accumulator.merge(fed(gm.Accumulator(["accuracy"]), (["a"], ["a"])))
    assert accumulator.compute() == {"accuracy": 0.5}


def test_metrics_pickle_by_name():
    assert pickle.loads(pickle.dumps(gm.f1_score)) is gm.f1_score


@pytest.mark.parametrize("metric", ["f1_macro", "matthews_corrcoef", "adjusted_rand_score", "r2"])
def test_a_stream_in_which_nothing_counts_is_an_error(backend, metric):
    y, p = backend.array([-1, -1]), backend.array([0, 1])
    with pytest.raises(ValueError, match="No sample counts"):
        gm.evaluate([metric], y, p, ignore_index=-1)


@pytest.mark.parametrize(
    "function", [gm.confusion_matrix, functools.partial(gm.f1_score, average="micro")]
)
def test_labels_cannot_rename_the_columns_of_scores(function):
    metric = functools.partial(function, labels=[1, 2, 3])
    with pytest.raises(ValueError, match=r"make the classes 0\.\.2"):
        gm.evaluate([metric], [1, 2], SCORES[:2], predictions="logits")


@pytest.mark.parametrize("exact", [True, False])
def test_a_third_class_for_a_binary_score_changes_nothing(backend, exact):
    metrics = ["accuracy", "roc_auc", "log_loss"]
    first, second = ([backend.array(y), backend.array([0, 1])] for y in ([0, 1], [2, 3]))
    accumulator = fed(gm.Accumulator(metrics, exact=exact), first)
    before = accumulator.state_dict()
    with pytest.raises(ValueError, match="y_true"):
        accumulator.update(*second)
    with pytest.raises(ValueError, match="y_true"):
        accumulator.merge(fed(gm.Accumulator(metrics, exact=exact), second))
    assert accumulator.state_dict() == before


@pytest.mark.parametrize("metric", ["confusion_matrix", "f1_macro"])
def test_a_batch_that_is_all_ignored(backend, metric):
    batches = [(backend.array(y), backend.array(p)) for y, p in [([255], [-7]), ([0, 1], [0, 1])]]
    accumulator = fed(gm.Accumulator([metric], ignore_index=255), *batches)
    assert_agrees(accumulator.compute(), gm.evaluate([metric], [0, 1], [0, 1]))


with_uint64 = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "numba", "jax-native", "cupy"))], indirect=True
)


@with_uint64
def test_a_negative_ignore_index_is_not_the_unsigned_label_with_its_bits(backend):
    y = backend.array(np.array([0, 2**64 - 1], np.uint64))
    assert gm.evaluate(["accuracy"], y, backend.array([0, 0]), ignore_index=-1) == {"accuracy": 0.5}


@with_uint64
def test_a_negative_ignore_index_is_not_the_unsigned_prediction_with_its_bits(backend):
    score = functools.partial(gm.evaluate, ["accuracy"], num_classes=2, ignore_index=-1)
    y = backend.array([0, 1], "uint64")
    assert score(y, y) == {"accuracy": 1.0}
    assert score(y, backend.array([0, -1])) == {"accuracy": 0.5}
    with pytest.raises(ValueError, match="y_pred"):
        score(y, backend.array([0, 2**64 - 1], "uint64"))


@with_uint64
@pytest.mark.parametrize("num_classes", [None, 3])
@pytest.mark.parametrize("ignore_index", [-100, 1, 255])
@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
def test_unsigned_labels_beside_ignore_index_score_as_signed_ones(
    backend, dtype, ignore_index, num_classes
):
    metrics = ["accuracy", "f1_macro", "confusion_matrix", "adjusted_rand_score"]
    options = {"num_classes": num_classes, "ignore_index": ignore_index}
    y, p = [0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 2, 2]
    found = gm.evaluate(metrics, backend.array(y, dtype), backend.array(p, dtype), **options)
    assert_agrees(found, gm.evaluate(metrics, y, p, **options))


def test_nan_among_whole_labels_is_not_called_a_fraction(backend):
    y = backend.array([-3.0, 5.0, np.nan])
    with pytest.raises(ValueError, match="y_true contains NaN") as raised:
        gm.evaluate(["accuracy"], y, backend.array([-3, 5, 5]))
    assert "fractions" not in str(raised.value)


def test_maps_of_predicted_labels(backend):
    y, p = np.arange(24).reshape(2, 3, 4) % 3, np.arange(24).reshape(2, 3, 4) // 2 % 3
    results = gm.evaluate(["jaccard_macro"], backend.array(y), backend.array(p), num_classes=3)
    assert_agrees(results, gm.evaluate(["jaccard_macro"], y.ravel(), p.ravel()))


def test_updates_in_and_out_of_inference_mode(backend):
    y, accumulator = backend.array([0, 1]), gm.Accumulator(["accuracy"], num_classes=2)
    with torch.inference_mode():
        accumulator.update(y, y)
    assert fed(accumulator, (y, 1 - y)).compute() == {"accuracy": 0.5}


def test_evaluate_raises_as_the_function_does(backend):
    with pytest.raises(ValueError, match=r"^y_pred contains NaN.*samples\.$"):
        gm.evaluate(["r2"], backend.array([0, 1]), backend.array([0, np.nan]))


def test_options_are_compared_by_value_and_copied():
    labels = [0, 1]
    first, second = (
        gm.Accumulator([functools.partial(gm.fbeta_score, beta=beta, labels=given, average=None)])
        for beta, given in [(2, labels), (2.0, np.arange(2))]
    )
    labels.append(2)
    assert first.merge(fed(second, ([0, 1], [0, 1]))).compute()["fbeta_score"].tolist() == [1, 1]


def test_evaluate_names_an_unknown_option():
    with pytest.raises(TypeError, match="evaluate has no option 'average'"):
        gm.evaluate("f1", [0, 1], [0, 1], average="macro")


@pytest.mark.parametrize(
    ("call", "data"),
    [
        (gm.evaluate, 2),
        (gm.evaluate_groups, 3),
        (gm.confidence_interval, 2),
        (gm.compare, 3),
        (gm.best_threshold, 2),
    ],
)
def test_an_unknown_keyword_gets_the_calls_name_and_the_nearest_option(call, data):
    arguments = "accuracy", *[[0, 1]] * data
    with pytest.raises(TypeError, match=f"^{call.__name__} has no option 'verbose'") as raised:
        call(*arguments, verbose=True)
    assert "partial" not in str(raised.value)
    with pytest.raises(TypeError, match="Did you mean 'sample_weight'"):
        call(*arguments, sample_weights=[1, 1])
    with pytest.raises(TypeError, match="To give average= to a metric"):
        call(*arguments, average="macro")


def test_help_lists_every_option():
    for name in list(inspect.signature(gm.Accumulator).parameters)[1:]:
        assert f"`{name}`" in gm.evaluate.__doc__


def test_too_many_declared_classes_are_refused_at_once():
    with pytest.raises(ValueError, match="over the limit of 16,777,216"):
        gm.Accumulator("f1_macro", num_classes=2 * 10**9)
