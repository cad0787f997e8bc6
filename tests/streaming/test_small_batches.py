"""Like batches share one binding, which must follow every other change of the state."""

import contextlib

import numpy as np
import pytest
import torch

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column

pytestmark = [
    pytest.mark.parametrize("backend", [column("numpy"), column("switching")], indirect=True),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
RNG = np.random.default_rng(0)
Y, SCORES = RNG.integers(3, size=60), RNG.random((60, 3), np.float32)
STREAMS = {
    "logits": ({"predictions": "logits"}, Y, SCORES),
    "probabilities": ({"predictions": "probabilities", "ignore_index": 1}, Y, SCORES),
    "padded": ({"predictions": "logits", "ignore_index": -100}, np.where(Y == 2, -100, Y), SCORES),
    "binary": ({"predictions": "probabilities"}, Y == 1, SCORES[:, :1]),
    "labels": ({"num_classes": 3}, Y, Y[::-1].copy()),
}


@pytest.mark.parametrize("metrics", [["f1_macro"], ["f1_macro", "confusion_matrix"]], ids=len)
@pytest.mark.parametrize("hold", [np.asarray, torch.asarray], ids=["arrays", "tensors"])
@pytest.mark.parametrize("stream", STREAMS)
def test_between_merges_resumes_and_bad_batches(backend, metrics, hold, stream):
    options, y, p = STREAMS[stream]
    accumulator = gm.Accumulator(metrics, **options)

    def feed(start, into=accumulator, **keywords):
        for rows in (
            slice(start, start + 3),
            slice(start + 3, start + 6),
            slice(start + 6, start + 10),
        ):
            into.update(hold(y[rows]), hold(p[rows]), **keywords)
        return into

    feed(0)
    before = accumulator.state_dict()
    spoiled = p[:5].copy()
    spoiled[-1] = 9 if stream == "labels" else np.nan
    with pytest.raises(ValueError, match="y_pred contains"):
        accumulator.update(hold(np.zeros_like(y[:5])), hold(spoiled))
    with pytest.raises(ValueError, match="same length"):
        accumulator.update(hold(y[:4]), hold(p[:5]))
    assert accumulator.state_dict() == before

    accumulator.merge(feed(10, gm.Accumulator(metrics, **options)))
    feed(20).load_state_dict(accumulator.state_dict())
    feed(30)
    feed(40, sample_weight=1.0)
    feed(50)
    assert_agrees(accumulator.compute(), gm.evaluate(metrics, y, p, **options))


@pytest.mark.parametrize(
    ("predictions", "row", "cause"),
    [
        ("logits", [-np.inf, 0, 0], None),
        ("logits", [-np.inf] * 3, "NaN"),
        ("logits", [0, np.inf, 0], "NaN"),
        ("logits", [0, 1, np.nan], "NaN"),
        ("probabilities", [-0.0, 1, 1], None),
        ("probabilities", [0, 1, -0.5], "not a probability"),
        ("probabilities", [0, 1.5, 0], "not a probability"),
    ],
)
def test_later_batches_are_judged_as_the_first(backend, predictions, row, cause):
    accumulator = gm.Accumulator(["accuracy"], predictions=predictions)
    good, odd = np.eye(3, dtype=np.float32), np.array([[1, 0, 0], row], np.float32, order="F")
    for _ in range(3):
        accumulator.update(np.arange(3), good)
    with pytest.raises(ValueError, match=cause) if cause else contextlib.nullcontext():
        accumulator.update(np.ones(2, int), odd)
    assert accumulator.compute() == {"accuracy": 1 if cause else 10 / 11}
