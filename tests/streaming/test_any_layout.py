"""However a model lays out its outputs, the result is the plain function's on what counts."""

import dataclasses

import numpy as np
import pytest
import scipy.special

import gpumetrics as gm
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees
from tests.cases import widened

pytestmark = pytest.mark.filterwarnings("ignore::gpumetrics.UndefinedMetricWarning")

TASKS = ("multiclass", "one-hot", "label maps", "binary", "multilabel", "outputs", "elements")
WIDTH = 3


@dataclasses.dataclass
class Drawn:
    """Batches as a model gives them, and beside them the flat samples that count."""

    task: str
    rng: np.random.Generator
    backend: object

    def __post_init__(self):
        choose = self.choose
        self.class_axis, self.other_axes = choose(1, -1), choose(0, 1, 1, 2)
        self.dtype = choose("float64", "float32", "float16", "bfloat16")
        self.label_dtype = choose("int64", "int16", "float32")
        if self.backend.name in ("numba", "cupy"):  # each pair of dtypes is compiled anew
            self.dtype = "bfloat16" if self.dtype == "bfloat16" else "float32"
            self.label_dtype = "int64"
        self.memory = choose("contiguous", "other format", "sliced")
        self.mask_per, self.weights_per = (choose(None, "row", "sample") for _ in range(2))
        self.is_regression = self.task in ("outputs", "elements")
        self.ignore_index = None if self.is_regression else choose(None, -100, 255)
        self.predictions = choose("logits", "probabilities")
        self.kept = []

    def choose(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def options(self):
        if self.is_regression:
            return {"class_axis": self.class_axis} if self.task == "outputs" else {}
        task = "multiclass" if self.task in ("one-hot", "label maps") else self.task
        options = {"task": task, "class_axis": self.class_axis, "ignore_index": self.ignore_index}
        return options if self.task == "label maps" else options | {"predictions": self.predictions}

    def batch(self):
        rng = self.rng
        rows = rng.integers(3, 6) if self.other_axes else rng.integers(20, 40)
        shape = (rows, *rng.integers(3, 7, self.other_axes))
        if self.task == "elements" and self.other_axes == 1:
            shape = (*shape, 2)  # two axes would be rows and outputs
        true, pred = self._values(shape)
        keywords, keep, weights = {}, np.ones(shape, bool), np.ones(shape)
        if self.mask_per:
            keywords["mask"], keep = self._per(self.mask_per, rng.random(shape) < 0.8)
        if self.weights_per:
            given, weights = self._per(self.weights_per, rng.uniform(0.5, 2, shape))
            keywords["sample_weight"] = given
        given_true = np.eye(WIDTH)[true] if self.task == "one-hot" else true.copy()
        given_true[~keep] = 77
        if self.ignore_index:
            is_ignored = rng.random(shape) < 0.2
            given_true[is_ignored], keep = self.ignore_index, keep & ~is_ignored
        self.kept.append((true[keep], pred[keep], weights[keep]))
        pred = pred.copy()
        pred[~keep] = np.nan
        true_dtype = "float64" if self.is_regression else self.label_dtype
        arrays = self._held(given_true, shape, true_dtype), self._held(pred, shape, self.dtype)
        return arrays, keywords

    def _values(self, shape):
        """With any axis of classes last."""
        rng, wide = self.rng, (*shape, WIDTH)
        has_classes = self.task in ("multiclass", "one-hot")
        if self.task == "label maps":
            return rng.integers(WIDTH, size=shape), rng.integers(WIDTH, size=shape).astype(float)
        pred = rng.normal(size=shape if self.task in ("binary", "elements") else wide)
        if self.is_regression:
            true = rng.normal(size=pred.shape)
        else:
            true = (
                rng.integers(WIDTH, size=shape) if has_classes else rng.integers(2, size=pred.shape)
            )
            if self.predictions == "probabilities":  # in 64ths, which every dtype holds
                pred = np.round(_probabilities(pred, has_classes) * 60 + 1) / 64
                if has_classes:
                    pred[..., -1] = 1 - pred[..., :-1].sum(-1)
        return true, widened(to_numpy(self.backend.array(pred, self.dtype)))

    def _per(self, unit, values):
        if unit == "sample":
            return self.backend.array(values), values
        rows = values.reshape(len(values), -1)[:, 0]
        spread = np.repeat(rows, values[0].size).reshape(values.shape)
        return self.backend.array(rows), spread

    def _held(self, values, shape, dtype):
        if values.ndim > len(shape):
            values = np.moveaxis(values, -1, self.class_axis)
        if self.memory == "sliced" and values.ndim > 1:
            return self.backend.array(np.concatenate([values, values[:, :1]], 1), dtype)[:, :-1]
        if self.memory == "other format" and values.ndim > 1:
            return self.backend.array(values.swapaxes(1, -1).copy(), dtype).swapaxes(1, -1)
        return self.backend.array(values.copy(), dtype)

    def expected(self):
        true, pred, weights = map(np.concatenate, zip(*self.kept, strict=True))
        weighted = {"sample_weight": weights}
        if self.is_regression:
            names = "mean_squared_error", "r2_score", "median_absolute_error"
            weighted = weighted if self.weights_per else {}
            return {name: getattr(gm, name)(true, pred, **weighted) for name in names}
        has_classes = self.task in ("multiclass", "one-hot")
        if self.predictions == "logits" and self.task != "label maps":
            pred = _probabilities(pred, has_classes)
        labels = (
            pred if self.task == "label maps" else pred.argmax(1) if has_classes else pred > 0.5
        )
        results = {
            "accuracy": gm.accuracy_score(true, labels, **weighted),
            "f1_macro": gm.f1_score(true, labels, average="macro", **weighted),
        }
        if self.task == "label maps":
            return results
        results["roc_auc_ovr"] = gm.roc_auc_score(true, pred, multi_class="ovr", **weighted)
        if self.task == "multilabel":
            true, pred = true.ravel(), pred.ravel()
            weighted = {"sample_weight": np.repeat(weights, WIDTH)}
        results["log_loss"] = gm.log_loss(true, pred, **weighted)
        results["brier_score"] = gm.brier_score_loss(true, pred, **weighted)
        return results


def _probabilities(logits, has_classes):
    return scipy.special.softmax(logits, axis=-1) if has_classes else scipy.special.expit(logits)


@pytest.mark.parametrize("task", TASKS)
def test_a_stream_equals_the_functions_on_the_flat_samples(backend, task):
    for seed in range(12 if backend.name == "numpy" else 3):
        drawn = Drawn(task, np.random.default_rng([seed, TASKS.index(task)]), backend)
        batches = [drawn.batch() for _ in range(3)]
        expected = drawn.expected()
        accumulator = gm.Accumulator(list(expected), **drawn.options())
        for arrays, keywords in batches:
            accumulator.update(*arrays, **keywords)
        assert_agrees(accumulator.compute(), expected)
