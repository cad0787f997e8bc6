"""Accumulators and chunks on GPUs.

torch's CPU build has no NCCL, so a rehearsal runs the NCCL test's jobs over gloo.
"""

import math

import numpy as np
import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.distributed.launching import run_on_ranks
from tests.streaming.helpers import one_case_per_metric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

A_METRIC_PER_KIND_OF_STATE = ("f1_score", "adjusted_rand_score", "r2_score", "roc_auc_score")


def check_ranks(folder, size, merge_on, **launch):
    pytest.importorskip("torch")
    from tests.distributed import reducing
    from tests.distributed.jobs import Reduce

    cases = [case for case in one_case_per_metric() if case.metric in A_METRIC_PER_KIND_OF_STATE]
    on_gpu = {"backend": "cupy", "merge_on": merge_on}
    jobs = {case.id: reducing.job_for(case, size, **on_gpu) for case in cases}
    batches = [[]] * (size - 1) + [[([0, 1], [0.5, math.nan])]]
    jobs["flagged"] = Reduce(["roc_auc"], batches, {"predictions": "logits"}, **on_gpu)
    outcomes = run_on_ranks(jobs, folder, size=size, **launch)
    for case in cases:
        reducing.assert_case_value(outcomes[case.id], case)
    reducing.assert_raised_everywhere(outcomes["flagged"], ValueError, "y_pred contains NaN")


@pytest.mark.cuda
def test_gloo_takes_states_from_gpus(tmp_path, pytestconfig):
    check_ranks(tmp_path, 2, "input", emulated=pytestconfig.emulated)


@pytest.mark.real_gpu
def test_nccl_with_a_rank_per_gpu(tmp_path, pytestconfig):
    torch = pytest.importorskip("torch")
    if not pytestconfig.on_real_gpu:
        check_ranks(tmp_path, 2, "cuda", emulated=True)
    elif torch.distributed.is_nccl_available():
        check_ranks(tmp_path, min(torch.cuda.device_count(), 3), "input", backend="nccl")
    else:
        pytest.skip("this build of torch has no NCCL")


@pytest.fixture
def on_gpu(synchronous):
    from tests.distributed.chunking import chunked

    rng = np.random.default_rng(0)
    return lambda array: chunked(BACKENDS["cupy"].array(array), rng)


@pytest.mark.real_gpu
def test_cupy_chunks(on_gpu, pytestconfig):
    rng, n = np.random.default_rng(0), 3_000_000 if pytestconfig.on_real_gpu else 300
    labels = rng.integers(3, size=n)
    logits = (rng.normal(size=(n, 3)) + np.eye(3)[labels]).astype(np.float32)
    metrics = ["f1_macro", "roc_auc_ovr", "average_precision", "log_loss"]
    assert_agrees(
        gpumetrics.evaluate(metrics, on_gpu(labels), on_gpu(logits), predictions="logits"),
        gpumetrics.evaluate(metrics, labels, logits, predictions="logits"),
    )
    points, labels = logits[:20_000].astype(np.float64), labels[:20_000]
    for score in (gpumetrics.silhouette_score, gpumetrics.davies_bouldin_score):
        assert_agrees(score(on_gpu(points), on_gpu(labels)), score(points, labels))


@pytest.mark.cuda
@pytest.mark.parametrize("score", [gpumetrics.roc_auc_score, gpumetrics.mean_squared_error])
def test_a_bad_value_in_a_cupy_chunk_raises(on_gpu, score):
    with pytest.raises(ValueError, match="contains NaN"):
        score(on_gpu([0, 1, 1]), on_gpu([0.5, 0.25, math.nan]))


@pytest.mark.emulated
def test_only_summaries_of_cupy_chunks_come_to_the_host(on_gpu, monkeypatch):
    from gpumetrics._dask import score_sketch
    from tests.emulation import device

    monkeypatch.setattr(score_sketch, "SKETCH_POINTS", 16)
    rng, n = np.random.default_rng(0), 4000
    labels, scores = on_gpu(rng.integers(2, size=n)), on_gpu(rng.normal(size=n))
    with device.recording() as log:
        gpumetrics.evaluate(["f1", "roc_auc"], labels, scores, predictions="logits")
    assert sum(log.downloads) < n
