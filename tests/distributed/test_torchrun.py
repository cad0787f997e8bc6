"""The example and the recipe, run on two ranks, give the values of one process."""

import json
import socket

import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.distributed.launching import output_of
from tests.subprocesses import REPOSITORY
from tests.test_docs import snippets


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def on_two_ranks(script):
    return output_of(
        *("-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-port", free_port()),
        *("--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", script),
    )


def test_the_recipe_for_accelerate_counts_each_row_once(tmp_path, monkeypatch):
    pytest.importorskip("accelerate")
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    (recipe,) = (
        each for each in snippets(REPOSITORY / "docs/distributed.md") if "Accelerator" in each
    )
    ending = "accelerator.print(accelerator.num_processes, metrics.compute()['n_samples'])"
    (script := tmp_path / "recipe.py").write_text(
        f"import torch, gpumetrics as gm\n{recipe}{ending}"
    )
    assert on_two_ranks(script).split()[-2:] == ["2", "101"]


def test_torchrun():
    pytest.importorskip("torch")
    from examples.torchrun_evaluation import METRICS, make_model_and_data

    printed = on_two_ranks("examples/torchrun_evaluation.py")
    model, dataset = make_model_and_data()
    points, labels = dataset.tensors
    expected = gpumetrics.evaluate(METRICS, labels, model(points), predictions="logits")
    assert_agrees(json.loads(printed), expected)
