"""Two Dask worker processes, which are started once."""

import contextlib
import json
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import gpumetrics
from benchmarks import scale_dask
from examples import dask_evaluation
from tests.agreement import assert_agrees


@pytest.fixture(scope="module")
def client():
    with scale_dask.two_workers() as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("workload", scale_dask.WORKLOADS, ids=lambda workload: workload.name)
def test_the_benchmark_finds_its_closed_forms(client, workload):
    assert scale_dask.measure(client, workload, 4000, 1000).startswith(f"| {workload.name} | 4,000")


def test_the_example_prints_the_values_of_one_process(client, monkeypatch, capsys):
    running = contextlib.nullcontext(client.cluster)
    monkeypatch.setattr(dask_evaluation, "LocalCluster", lambda **options: running)
    dask_evaluation.main()
    expected = dask_evaluation.score(*dask.compute(*dask_evaluation.make_data()))
    assert_agrees(json.loads(capsys.readouterr().out), expected)


def test_columns_of_a_shuffled_frame_stay_paired(client):
    frame = pd.DataFrame({"y": np.arange(3000.0), "key": np.arange(3000) % 97})
    shuffled = dd.from_pandas(frame.assign(p=frame.y), npartitions=6).shuffle("key")
    assert gpumetrics.max_error(shuffled.y, shuffled.p) == 0


def test_a_worker_killed_in_the_exchange_changes_nothing(client, tmp_path):
    def die_at_the_second_reading(block, block_id):
        if block_id == (6,):
            readings = len(list(tmp_path.iterdir()))
            (tmp_path / str(readings)).touch()
            if readings == 1:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    rng = np.random.default_rng(0)
    true, scores = rng.integers(2, size=8000), rng.normal(size=8000).round(2)
    lazy = da.from_array(scores, chunks=1000).map_blocks(die_at_the_second_reading, meta=scores[:0])
    metrics, workers = ["f1", "roc_auc"], set(client.run(os.getpid).values())
    assert_agrees(
        gpumetrics.evaluate(metrics, true, lazy, predictions="logits"),
        gpumetrics.evaluate(metrics, true, scores, predictions="logits"),
    )
    client.wait_for_workers(2)
    assert len(workers - set(client.run(os.getpid).values())) == 1
