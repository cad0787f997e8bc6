"""A long stream costs what its data does, however it is cut into batches."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("metric", ["f1_macro", "adjusted_rand_score"])
def test_labels_that_keep_appearing_are_not_merged_again_for_every_batch(metric):
    y_true, y_pred = np.random.default_rng(0).integers(10**6, size=(2, 256, 256))
    y_pred = np.where(y_pred % 2, y_true, y_pred)
    accumulator, allocated = gm.Accumulator([metric]), []
    gm.evaluate([metric], y_true[0], y_pred[0])  # so that no import counts
    for true, pred in zip(y_true, y_pred, strict=True):
        tracemalloc.start()
        accumulator.update(true, pred)
        allocated.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Four times the batches would allocate sixteen times as much if each met the whole state.
    assert sum(allocated) < 7 * sum(allocated[:64])
    expected = gm.evaluate([metric], y_true.ravel(), y_pred.ravel())
    assert_agrees(pickle.loads(pickle.dumps(accumulator)).compute(), expected)
    assert_agrees(accumulator.compute(), expected)


def test_labels_of_another_type_are_refused_at_once_behind_a_large_state():
    days = np.arange(5000).astype("datetime64[D]")
    accumulator = gm.Accumulator(["adjusted_rand_score"])
    accumulator.update(days, days)
    with pytest.raises(ValueError, match="Convert them to one type"):
        accumulator.update([b"a"], [b"a"])
    assert accumulator.compute() == {"adjusted_rand_score": 1}


@pytest.mark.parametrize(
    ("metric", "options"),
    [("roc_auc", {}), ("roc_auc", {"predictions": "logits"}), ("median_absolute_error", {})],
)
def test_batches_of_one_take_under_20_bytes_a_sample(metric, options):
    rows = 3000
    y_true, y_pred = np.arange(rows) % 2, np.random.default_rng(0).normal(size=rows)
    accumulator = gm.Accumulator([metric], **options)
    accumulator.update(y_true[:1], y_pred[:1])
    tracemalloc.start()
    try:
        for row in range(1, rows):
            accumulator.update(y_true[row : row + 1], y_pred[row : row + 1])
        gc.collect()  # which empties Python's free lists
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 20 * rows
    assert len(pickle.dumps(accumulator.state_dict())) < 12 * rows
    assert_agrees(accumulator.compute(), gm.evaluate([metric], y_true, y_pred, **options))


def test_accumulators_that_shared_kept_samples_go_their_own_ways():
    y_true, y_pred = np.arange(40) % 2, np.random.default_rng(0).normal(size=40)
    first = gm.Accumulator(["roc_auc"], predictions="logits")
    for row in range(0, 20, 2):  # leaves room in the last block
        first.update(y_true[row : row + 2], y_pred[row : row + 2])
    second = gm.Accumulator(["roc_auc"], predictions="logits").merge(first)
    first.update(y_true[20:22], y_pred[20:22])
    second.update(y_true[20:22], -y_pred[20:22])
    assert first.compute()["roc_auc"] == gm.roc_auc_score(y_true[:22], y_pred[:22])
    flipped = np.r_[y_pred[:20], -y_pred[20:22]]
    assert second.compute()["roc_auc"] == gm.roc_auc_score(y_true[:22], flipped)
