"""No common call compiles one of CuPy's CUB reductions, which take seconds each."""

import inspect

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._arrays.libraries import namespace
from gpumetrics._metrics.catalog import DECLARATIONS
from tests.backends import BACKENDS
from tests.cases import all_cases
from tests.emulation import cub, device

pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("ignore::UserWarning")]

ROWS = WIDE = 130  # CuPy leaves reductions of under 128 elements to its general kernel
FIRST_CASES = {case.metric: case for case in reversed(all_cases())}


@pytest.fixture
def compiled(cupy):
    """`compiled()` lists the CUB reductions that a GPU would have compiled so far."""
    with cub.switched_on(), device.recording() as log:
        yield lambda: cub.compiled_in(log)


def test_the_log_tells_compiled_reductions_from_precompiled_ones(cupy, compiled):
    values = cupy.arange(ROWS, dtype=np.float64)
    assert (float(values.max()), compiled()) == (ROWS - 1, [])
    assert (values > 128).any()
    assert compiled() == ["cupy_cub_any_pass1", "cupy_cub_any_pass2"]


@pytest.mark.parametrize("name", ["any", "all", "count_nonzero", "argmax", "sum"])
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 1), (3, ROWS), (0, 2)])
def test_our_reductions_equal_numpys_and_compile_none(cupy, compiled, name, shape):
    values = (np.random.default_rng(0).random(shape) < 0.99).astype(np.int8) * 3
    reduce = getattr(namespace(on_device := cupy.asarray(values)), name)
    for axis in (None, 0, -1) if values.size or name != "argmax" else (-1,):
        for keepdims in (False, True):
            expected = getattr(np, name)(values, axis=axis, keepdims=keepdims)
            result = reduce(on_device, axis=axis, keepdims=keepdims).get()
            np.testing.assert_array_equal(result, expected, strict=True)
    assert compiled() == []


@pytest.mark.parametrize("metric", DECLARATIONS)
def test_a_metric_compiles_none(cupy, compiled, metric):
    case = FIRST_CASES[metric]
    options = {"metric_func": gm.accuracy_score} if "metric_func" in case.options else case.options
    arrays, keywords = case.make(case.dtypes[0], ROWS)
    arrays = list(map(BACKENDS["cupy"].array, arrays))
    if case.history:
        options = options | {"y_train": BACKENDS["cupy"].array(keywords["y_train"])}
    case.function(*arrays, **options)
    if "sample_weight" in inspect.signature(case.function).parameters:
        case.function(*arrays, sample_weight=cupy.ones(len(arrays[0])), **options)
    assert compiled() == []


RNG = np.random.default_rng(0)
CLASSES, BINARY = np.arange(2 * WIDE) % WIDE, np.arange(ROWS) % 2
CLASSIFICATION = ["accuracy", "f1_macro", "log_loss", "average_precision"]
REGRESSION = [
    "mean_squared_error",
    "r2",
    "median_absolute_error",
    "d2_tweedie_score",
    "d2_pinball_score",
]
LOGITS, PROBABILITIES = {"predictions": "logits"}, {"predictions": "probabilities"}
TASKS = {
    "labels": (["f1_macro", "confusion_matrix"], CLASSES, CLASSES[::-1], {}),
    "binary": ([*CLASSIFICATION, "roc_auc", "roc_curve"], BINARY, RNG.random(ROWS), PROBABILITIES),
    "classes": ([*CLASSIFICATION, "top_k_accuracy"], CLASSES, RNG.random((2 * WIDE, WIDE)), LOGITS),
    "probabilities": (["roc_auc_ovr"], CLASSES, RNG.dirichlet([1] * WIDE, 2 * WIDE), {}),
    "multilabel": (
        CLASSIFICATION,
        np.eye(WIDE, dtype=int),
        RNG.random((WIDE, WIDE)),
        LOGITS | {"task": "multilabel"},
    ),
    "binned": (["roc_auc"], BINARY, RNG.random(ROWS), {"exact": False}),
    "regression": (REGRESSION, RNG.random(ROWS), RNG.random(ROWS), {}),
    "outputs": (REGRESSION[:3], RNG.random((ROWS, 3)), RNG.random((ROWS, 3)), {}),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_evaluate_update_and_compute_compile_none(cupy, compiled, task, weighted):
    metrics, true, pred, options = TASKS[task]
    arrays = cupy.asarray(true), cupy.asarray(pred, np.float32)
    weights = cupy.ones(len(true)) if weighted else None
    gm.evaluate(metrics, *arrays, sample_weight=weights, **options)
    accumulator = gm.Accumulator(metrics, **options)
    for mask in (None, cupy.ones(len(true), bool)):
        accumulator.update(*arrays, sample_weight=weights, mask=mask)
    accumulator.compute()
    assert compiled() == []
