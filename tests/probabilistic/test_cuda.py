"""What the per-row kernels cost on a GPU, and the memory layouts that they read."""

import numpy as np
import pytest
from scipy.special import log_softmax

import gpumetrics as gm
from tests.agreement import assert_agrees

cupy = pytest.importorskip("cupy")


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("metric", "true_shape", "pred_shape", "launches"),
    [
        ("log_loss", (600,), (600,), 1),
        ("brier_score", (600, 3), (600, 3), 1),
        ("hinge_loss", (600,), (600, 10), 1),
        ("top_5_accuracy", (2, 8, 8), (2, 21, 8, 8), 1),
        ("ndcg_score", (9, 512), (9, 512), 1),
        ("ndcg_score", (2, 513), (2, 513), None),
        ("label_ranking_loss", (2, 513), (2, 513), None),
    ],
)
def test_an_update_never_waits(metric, true_shape, pred_shape, launches):
    from tests.emulation import device

    batch = cupy.zeros(true_shape, "int64"), cupy.zeros(pred_shape, "float32")
    accumulator = gm.Accumulator([metric], predictions="logits")
    accumulator.update(*batch)
    with device.recording() as log:
        accumulator.update(*batch)
    assert (log.syncs, log.uploads) == ([], [])
    assert launches is None or len(log.launches) == launches


@pytest.mark.emulated
def test_a_call_reads_the_data_once_and_downloads_a_summary():
    from tests.emulation import device

    y_true, y_proba = cupy.arange(1000) % 10, cupy.full((1000, 10), 0.1)
    with device.recording() as log:
        gm.d2_log_loss_score(y_true, y_proba)
    assert sum("reduce_scores" in name for name in log.launches) == 1
    assert len(log.launches) <= 2  # the other fills the record of faults
    assert len(log.syncs) == 1
    assert sum(log.downloads) < 256


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("shape", "view"),
    [
        pytest.param((2, 12, 12, 40), lambda z: z.transpose(0, 3, 1, 2), id="channels last"),
        pytest.param((2, 40, 12, 12), lambda z: z, id="channels first"),
        pytest.param((40, 300), lambda z: z.T, id="by column"),
        pytest.param((9, 72), lambda z: z[:, 1:], id="unaligned"),
        pytest.param((9, 72), lambda z: z[:, :70], id="aligned with a tail"),
        pytest.param((9, 72), lambda z: z[::-1, ::-2], id="reversed"),
        pytest.param((3, 50_000), lambda z: z, id="a block per row"),
    ],
)
def test_memory_layouts(shape, view):
    rng = np.random.default_rng(0)
    stored = rng.normal(0, 200, shape).astype(np.float32)
    logs = log_softmax(view(stored).astype(np.float64), axis=1)
    y_true = rng.integers(0, logs.shape[1], logs[:, 0].shape)
    data = cupy.asarray(y_true), view(cupy.asarray(stored))
    found = gm.evaluate("log_loss", *data, predictions="logits", class_axis=1)
    assert_agrees(found["log_loss"], -np.take_along_axis(logs, y_true[:, None], axis=1).mean())


@pytest.mark.cuda
def test_bad_samples_are_reported_and_left_out():
    accumulator = gm.Accumulator(["log_loss"], predictions="logits")
    accumulator.update(cupy.asarray([1, 0, 2]), cupy.asarray([[0, 0], [0, np.inf], [0, 0.0]]))
    with pytest.warns(UserWarning, match="y_pred contains NaN|y_true contains a value") as warned:
        assert_agrees(accumulator.compute(skip_invalid=True)["log_loss"], np.log(2))
    said = " ".join(str(each.message) for each in warned)
    assert "y_pred contains NaN" in said
    assert "y_true contains a value" in said


@pytest.mark.cuda
def test_rows_that_do_not_sum_to_one_are_reported_and_left_out():
    accumulator = gm.Accumulator(["perplexity", "ece"], predictions="probabilities")
    accumulator.update(cupy.asarray([0, 1]), cupy.asarray([[0.5, 0.25, 0.25], [0.9, 0.9, 0.1]]))
    with pytest.warns(UserWarning, match="does not sum to 1"):
        assert_agrees(accumulator.compute(skip_invalid=True), {"perplexity": 2.0, "ece": 0.5})
