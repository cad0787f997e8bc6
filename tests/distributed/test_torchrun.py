"""The example, run as its docstring says, prints the values of one process."""

import json
import socket

import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.distributed.launching import output_of


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_torchrun():
    pytest.importorskip("torch")
    from examples.torchrun_evaluation import METRICS, make_model_and_data

    printed = output_of(
        *("-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-port", free_port()),
        *("--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"),
        "examples/torchrun_evaluation.py",
    )
    model, dataset = make_model_and_data()
    points, labels = dataset.tensors
    expected = gpumetrics.evaluate(METRICS, labels, model(points), predictions="logits")
    assert_agrees(json.loads(printed), expected)
