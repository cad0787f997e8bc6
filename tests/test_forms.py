"""A metric's value does not depend on the form in which the same data comes."""

import dataclasses
import functools

import numpy as np
import pytest
from scipy.special import expit

import gpumetrics as gm
from gpumetrics._metrics.catalog import DECLARATIONS
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases import all_cases
from tests.dtypes import numpy_dtype
from tests.streaming.helpers import streaming_cases

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_both_back_ends = pytest.mark.parametrize(
    "backend", [column("numpy"), column("cupy")], indirect=True
)

_RNG = np.random.default_rng(0)
N = 120
CODES, BITS, TAGS = np.arange(N) % 3, np.arange(N) // 3 % 2, _RNG.random((N, 3)) < 0.4
LOGIT, LOGITS = _RNG.normal(size=N) + BITS, _RNG.normal(size=(N, 3)) + np.eye(3)[CODES]
TARGETS = _RNG.gamma(2, size=N)
AS_LOGITS = {"predictions": "logits"}
# Of each kind of task: y_true, y_pred and the options.
TASKS = {
    "binary": (BITS, LOGIT, AS_LOGITS),
    "multiclass": (CODES, LOGITS, AS_LOGITS),
    "multilabel": (TAGS, LOGITS, {"task": "multilabel", **AS_LOGITS}),
    "labels": (CODES, LOGITS.argmax(1), {"task": "multiclass"}),
    "regression": (TARGETS, TARGETS * _RNG.lognormal(0, 0.3, N), {}),
}
METRICS = {
    f"{case.metric}{case.options}": functools.partial(case.function, **case.options)
    for case in streaming_cases()
    if not case.options.keys() & {"labels", "pos_label"}
}


def outcome(function, *arguments, **options):
    """The result, or None if the call is refused."""
    try:
        return function(*arguments, **options)
    except (ValueError, NotImplementedError):
        return None


@functools.cache
def alone(task):
    """The value of each metric that takes this task."""
    y, p, options = TASKS[task]
    results = (outcome(gm.evaluate, {key: METRICS[key]}, y, p, **options) for key in METRICS)
    values = {key: value for result in filter(None, results) for key, value in result.items()}
    assert len(values) > 20
    return values


def assert_value(key, result, expected):
    try:
        assert_agrees(result, expected)
    except AssertionError as error:
        raise AssertionError(f"{key}: {result} for {expected}") from error


def assert_same(task, backend, y, p, leaving_out=(), **options):
    expected = {
        key: value
        for key, value in alone(task).items()
        if not any(text in key for text in leaving_out)
    }
    metrics, options = {key: METRICS[key] for key in expected}, TASKS[task][2] | options
    results = gm.evaluate(metrics, backend.array(y), backend.array(p), **options)
    for key, value in expected.items():
        assert_value(key, results[key], value)


@on_both_back_ends
@pytest.mark.parametrize("task", TASKS)
def test_alone_or_beside_all_the_others(backend, task):
    assert_same(task, backend, *TASKS[task][:2])


@pytest.mark.parametrize("task", TASKS)
def test_alone_or_beside_a_metric_that_reads_the_data_its_own_way(task):
    y, p, options = TASKS[task]
    others = ["n_samples", gm.mean_of(lambda y, p: np.ones(len(y))), "mae", "confusion_matrix"]
    for other in others:
        if outcome(gm.evaluate, [other], y, p, **options):
            for key, value in alone(task).items():
                both = gm.evaluate({key: METRICS[key], "other": other}, y, p, **options)
                assert_value(key, both[key], value)


@on_both_back_ends
@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
def test_one_column_or_two(backend, predictions):
    two = np.c_[0 * LOGIT, LOGIT] if predictions == "logits" else expit(np.c_[-LOGIT, LOGIT])
    for key, value in alone("binary").items():
        if "'average'" in key and key.startswith(("roc_auc", "average_precision")):
            continue  # an average over the columns, which was asked for
        if predictions == "probabilities" and key.startswith("hinge_loss"):
            continue  # margins are not probabilities
        metric, options = {key: METRICS[key]}, {"predictions": predictions}
        result = gm.evaluate(metric, backend.array(BITS), backend.array(two), **options)[key]
        if "_curve" in key or "_at_thresholds" in key:
            result, value = result[:2], value[:2]  # thresholds are in the scores' unit
        if key.startswith("gains_table"):
            result = dataclasses.replace(result, lowest_score=value.lowest_score)
        assert_value(key, result, value)


@on_both_back_ends
@pytest.mark.parametrize("class_axis", [1, -1])
@pytest.mark.parametrize("task", TASKS)
def test_flat_or_with_more_axes(backend, task, class_axis):
    def as_images(array):
        images = array.reshape(-1, 4, 5, *array.shape[1:])
        return np.moveaxis(images, -1, class_axis) if array.ndim > 1 else images

    y, p, _ = TASKS[task]
    options = {"class_axis": class_axis} if p.ndim > 1 else {}
    assert_same(task, backend, as_images(y), as_images(p), **options)


@on_both_back_ends
@pytest.mark.parametrize("names", [["c", "a", "b"], [7, -1, 3]], ids=str)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_renamed_classes_of_scores(backend, task, names):
    y, p, _ = TASKS[task]
    classes = np.array(names[: y.max() + 1])
    by_name = ["classification_report", *["'weights'"] * (classes.dtype.kind == "i")]  # on a scale
    assert_same(task, backend, classes[y], p, by_name, classes=classes)


@pytest.mark.parametrize("names", [["c", "a", "b"], [7, -1, 3]], ids=str)
def test_renamed_labels(names):
    y, p, options = TASKS["labels"]
    for key, value in alone("labels").items():
        family = DECLARATIONS[key.partition("{")[0]].family
        is_ordinal = family == "regression" or "'weights'" in key
        if isinstance(value, float) and not is_ordinal:
            result = gm.evaluate({key: METRICS[key]}, *np.array(names)[[y, p]], **options)
            assert_value(key, result[key], value)


def has_floats(case):
    return any(each.dtype.kind == "f" for each in case.make("float64", case.sizes[0])[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize(
    "case",
    {(c.metric, c.data): c for c in all_cases() if has_floats(c)}.values(),
    ids=lambda case: case.id,
)
def test_a_narrow_dtype_or_its_float32_copy(case, dtype):
    arguments, weights = case.make("float64", min(case.sizes[-1], 257))

    def score(*dtypes):
        arrays = list(arguments)
        for each in dtypes:
            arrays = [
                array.astype(numpy_dtype(each)) if original.dtype.kind == "f" else array
                for array, original in zip(arrays, arguments, strict=True)
            ]
        return outcome(case.function, *arrays, **weights, **case.options)

    wide = score(dtype, "float32")
    if wide is not None:  # else rounding has spoiled the data
        assert_agrees(score(dtype), wide, rtol=case.rtol, atol=case.atol)
