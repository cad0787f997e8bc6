"""What the per-row kernels cost on a GPU, and the memory layouts that they read."""

import numpy as np
import pytest
from scipy.special import log_softmax

import gpumetrics as gm
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._inputs.batch import InputOptions, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._statistics.ranking_totals import RankingTotals
from gpumetrics._statistics.score_terms import BrierTotals, HingeTotals, LogTotals, TopKTotals
from tests.agreement import assert_agrees
from tests.states import added

cupy = pytest.importorskip("cupy")

LOGITS = InputOptions("logits", streamed=True, model_outputs=True)


def batch_of(y_true, logits):
    arguments = read_arguments(y_true, logits)
    with choose_device(arguments.arrays) as context:
        return make_batch(arguments, context, LOGITS)


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("statistic", "true_shape", "pred_shape", "launches"),
    [
        (LogTotals(), (600,), (600,), 1),
        (BrierTotals(), (600, 3), (600, 3), 1),
        (HingeTotals(), (600,), (600, 10), 1),
        (TopKTotals(k=5), (2, 8, 8), (2, 21, 8, 8), 1),
        (RankingTotals("ndcg"), (9, 512), (9, 512), 1),
        (RankingTotals("ndcg"), (2, 513), (2, 513), None),
        (RankingTotals("loss"), (2, 513), (2, 513), None),
    ],
)
def test_an_update_never_waits(statistic, true_shape, pred_shape, launches):
    from tests.emulation import device

    batch = batch_of(cupy.zeros(true_shape, "int64"), cupy.zeros(pred_shape, "float32"))
    faults = Faults()
    state = statistic.collect(batch, faults)
    addresses = [array.data.ptr for array in state.arrays().values()]
    with device.recording() as log:
        state = added(statistic, batch, faults, state)
    assert (log.syncs, log.uploads) == ([], [])
    assert launches is None or len(log.launches) == launches
    assert [array.data.ptr for array in state.arrays().values()] == addresses


@pytest.mark.emulated
def test_a_call_reads_the_data_once_and_downloads_a_summary():
    from tests.emulation import device

    y_true, y_proba = cupy.arange(1000) % 10, cupy.full((1000, 10), 0.1)
    with device.recording() as log:
        gm.d2_log_loss_score(y_true, y_proba)
    assert sum("survey_scores" in name for name in log.launches) == 1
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
    batch = batch_of(cupy.asarray(y_true), view(cupy.asarray(stored)))
    total = LogTotals().collect(batch, Faults()).totals.item()
    assert_agrees(total, -np.take_along_axis(logs, y_true[:, None], axis=1).sum())


@pytest.mark.cuda
def test_bad_samples_are_flagged_and_left_out():
    logits = cupy.asarray([[0.0, 0.0], [0.0, np.inf], [0.0, 0.0]])
    batch, faults = batch_of(cupy.asarray([1, 0, 2]), logits), Faults()
    state = LogTotals().collect(batch, faults)
    assert set(faults.found()) == {Fault.PRED_NOT_FINITE, Fault.TRUE_NOT_ALLOWED}
    assert state.counts.tolist() == [0, 1]
    assert_agrees(state.totals.item(), np.log(2))
