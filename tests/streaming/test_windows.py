"""Accumulator(window=n), and mean(name)."""

import pickle

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.streaming.helpers import Data, accumulator_for, one_case_per_metric
from tests.streaming.test_groups import assert_same_scores, logits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

METRICS = ["accuracy", "roc_auc_ovr", gm.mean("loss")]


@pytest.mark.parametrize(
    ("backend", "case"),
    [column("numpy", case, id=case.id) for case in one_case_per_metric()],
    indirect=["backend"],
)
def test_every_metric_covers_the_last_updates(backend, case):
    data, accumulator = Data(case, backend), accumulator_for(case, window=3)
    for rows in (slice(data.n // 2), *np.array_split(np.arange(data.n), 3)):
        data.feed(accumulator, rows)
    assert_agrees(accumulator.compute()["value"], data.at_once(), rtol=case.rtol, atol=case.atol)


@pytest.mark.parametrize("window", [1, 5])
def test_every_step_and_resume_equal_one_call_on_the_last_batches(backend, window):
    (y, p), groups = logits(12 * 12), np.arange(12 * 12) // 30
    accumulator = gm.Accumulator(METRICS, predictions="logits", window=window)
    for step in range(12):
        rows, last = (
            slice(12 * step, 12 * step + 12),
            slice(max(0, step + 1 - window) * 12, 12 * step + 12),
        )
        arrays = map(backend.array, (y[rows], p[rows]))
        accumulator.update(*arrays, groups=groups[rows], values={"loss": float(step)})
        accumulator = pickle.loads(pickle.dumps(accumulator)) if step == 6 else accumulator
        others = {"values": {"loss": (np.arange(144) // 12)[last]}, "predictions": "logits"}
        assert accumulator.compute() == pytest.approx(
            gm.evaluate(METRICS, y[last], p[last], **others)
        )
    expected = gm.evaluate_groups(METRICS, y[last], p[last], groups[last], **others)
    assert_same_scores(accumulator.compute_groups(), expected)


def losses(*steps, **options):
    accumulator = gm.Accumulator([gm.mean("loss")], **options)
    for loss in steps:
        accumulator.update([0], [0], values={"loss": loss})
    return accumulator


def test_an_update_leaves_no_trace_once_it_is_out():
    assert losses(np.nan, 1e300, 1.0, 2.0, window=2).compute() == {"loss": 1.5}


def test_merged_windows_go_on_update_by_update():
    first, second = losses(9, 1, 2, 3, window=3), losses(20, 30, window=3)
    assert first.merge(second).compute() == {"loss": (1 + 2 + 3 + 20 + 30) / 5}
    for expected in (2 + 3 + 20 + 30) / 5, (3 + 30) / 4, 0:
        first.update([0], [0], values={"loss": 0})
        assert first.compute() == {"loss": expected}
    assert second.compute() == {"loss": 25}
    with pytest.raises(ValueError, match="window is 3 here and None there"):
        first.merge(losses(1))


def test_a_refused_batch_does_not_move_the_window_and_an_empty_one_does():
    accumulator = losses(1, 2, window=2)
    with pytest.raises(ValueError, match=r"values\['loss'\] has shape \(2,\)"):
        accumulator.update([0], [0], values={"loss": [5, 6]})
    assert accumulator.compute() == {"loss": 1.5}
    accumulator.update([], [], values={"loss": 7})
    assert accumulator.compute() == {"loss": 2}


@pytest.mark.parametrize("backend", [column("torch-native"), column("cupy")], indirect=True)
def test_a_devices_fault_leaves_with_its_batch(backend):
    accumulator = gm.Accumulator("mse", window=2)
    for value in 1.0, np.nan, 2.0:
        accumulator.update(backend.array([0.0]), backend.array([value]))
    with pytest.raises(ValueError, match="In batch 2 "):
        accumulator.compute()
    accumulator.update(backend.array([0.0]), backend.array([4.0]))
    assert accumulator.compute() == {"mse": 10}


@pytest.mark.parametrize(
    ("window", "cause"), [(0, "window"), (2.5, "window"), (10_001, "limit of 10,000")]
)
def test_a_bad_window_is_refused_at_once(window, cause):
    with pytest.raises(ValueError, match=cause):
        gm.Accumulator("accuracy", window=window)
    with pytest.raises(TypeError, match="evaluate has no option 'window'"):
        gm.evaluate("accuracy", [0], [0], window=window)


def test_one_number_counts_once_per_row_that_counts(backend):
    accumulator, y = gm.Accumulator([gm.mean("loss")]), backend.array([0, 1, 1])
    accumulator.update(
        y, y, values={"loss": backend.array(2.0)}, mask=backend.array([True, True, False])
    )
    accumulator.update(y, y, values={"loss": backend.array([1.0, 1, 4])}, sample_weight=y)
    assert accumulator.compute() == {"loss": (2 + 2 + 1 + 4) / 4}


def test_a_loss_keeps_no_gradient_and_may_be_bfloat16():
    import torch

    loss = torch.tensor(1.5, dtype=torch.bfloat16, requires_grad=True) * 2
    assert losses(loss, loss[None]).compute() == {"loss": 3}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (None, "needs values="),
        ({"loss": 1, "lr": 1}, "'lr', which no metric reads"),
        (1.0, "a dict"),
    ],
)
def test_values_and_metrics_must_match(values, cause):
    accumulator = losses(1, 1)
    with pytest.raises((ValueError, TypeError), match=cause):
        accumulator.update([0], [0], values=values)
    assert accumulator.compute() == {"loss": 1}
