"""The counting kernels on every layout of scores, and on scores that are hard to compare."""

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._kernels.counts.pairs import Coding, Rule, count_labels, list_pairs
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples
from tests.backends import BACKENDS
from tests.cases import FLOATS

pytestmark = pytest.mark.cuda

LEAST = {"float16": 2.0**-24, "bfloat16": 2.0**-133, "float32": 2.0**-149, "float64": 2.0**-1074}
LAYOUTS = {
    "short rows": ((4200, 9, 1), lambda z: z),  # enough for a team to have several owners
    "channels last": ((2, 70, 19), lambda z: z.transpose(0, 2, 1)),
    "channels first": ((2, 19, 70), lambda z: z),
    "long unaligned rows": ((9, 1031, 1), lambda z: z),
    "reversed": ((9, 140, 1), lambda z: z[::-1, ::-2]),
}


def on_device(values, dtype=None):
    return BACKENDS["cupy"].array(values, dtype or values.dtype.name)


def counted(true, scores, coding, faults=None):
    samples = Samples(on_device(true), scores)
    return count_labels(samples, faults or Faults(), coding, pairs=True).counts.get()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_first_maximum_of_subnormals_and_zeros(layout, dtype):
    shape, view = LAYOUTS[layout]
    rng = np.random.default_rng(0)
    steps = rng.integers(-100, 2, shape) + rng.integers(0, 3, (shape[0], 1, 1))
    stored = np.where(steps == 0, rng.choice([0.0, -0.0], shape), steps * LEAST[dtype])
    expected = view(steps).argmax(axis=1)
    keep = rng.random(expected.shape) < 0.9
    samples = Samples(on_device(0 * expected), view(on_device(stored, dtype)), mask=on_device(keep))

    cells, _ = list_pairs(samples, Faults(), Coding(1, view(steps).shape[1], Rule.ARGMAX))

    assert cells.tolist() == (expected * keep).ravel().tolist()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [1, 5, 600])
@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (np.nan, Fault.PRED_NOT_FINITE),
        (-np.inf, Fault.PRED_NOT_FINITE),
        (1.01, Fault.PRED_NOT_ALLOWED),
        (None, Fault.PRED_NOT_ALLOWED),  # the negative number nearest to zero
    ],
)
def test_a_bad_score_drops_its_sample(bad, fault, classes, dtype):
    scores, faults = np.full((3, classes, 1), -0.0), Faults()
    scores[1, classes // 2] = bad or -LEAST[dtype]
    scores[2, 0] = 1
    rule = Rule.ARGMAX if classes > 1 else Rule.THRESHOLD
    coding = Coding(1, max(2, classes), rule, cut=0.5, probabilities=True)
    assert counted(np.zeros((3, 1), int), on_device(scores, dtype), coding, faults).sum() == 2
    assert list(faults.found()) == [fault]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("cut", [0.0, 0.1, -0.1, 0.5, 1e-45, -1e-46, 1e-300, 1e39, -np.inf])
def test_a_threshold_is_not_rounded_to_the_scores_dtype(cut, dtype):
    values = [0.0, LEAST[dtype], 0.1, 0.1 - 1e-8, 0.0999, 0.1005, 0.5, 0.504, 6e4]
    scores = on_device(np.multiply.outer([1, -1], values).reshape(-1, 1, 1), dtype)
    above = scores.get().astype(np.float64).ravel() > cut
    true = above.astype(int)[:, None]
    table = counted(true, scores, Coding(2, 2, Rule.THRESHOLD, cut))
    assert table.tolist() == np.diag(np.bincount(above, minlength=2)).tolist()


def test_integer_scores_are_compared_exactly():
    scores = on_device(np.array([[[2**60], [2**60 + 1]]]))
    assert counted(np.zeros((1, 1), int), scores, Coding(1, 2, Rule.ARGMAX)).tolist() == [[0, 1]]


def test_plain_labels_with_an_ignored_one():
    true, pred = on_device(np.tile([0, 1, 255, 1], 9)), on_device(np.tile([0, 255, 7, 1], 9))
    result = gm.evaluate(["accuracy"], true, pred, num_classes=2, ignore_index=255)
    assert result["accuracy"] == 2 / 3


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_many_multilabel_rows_with_float_targets():
    rng = np.random.default_rng(0)
    true, scores = (rng.random((4200, 9)) < 0.3).astype(np.float32), rng.random((4200, 9))
    metrics = ["accuracy", "f1_macro", "f1_samples", "jaccard_samples", "precision_samples"]
    options = {"predictions": "probabilities", "threshold": 0.7}
    result = gm.evaluate(metrics, on_device(true), on_device(scores), **options)
    assert result == pytest.approx(gm.evaluate(metrics, true, scores, **options), rel=1e-12)
