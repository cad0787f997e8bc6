"""A bound update costs a few Python calls, and its launches serve any later batch."""

import functools
import gc
import sys
from pathlib import Path

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::UserWarning")]

MOST_CALLS = 40
ROWS = 3000
RNG = np.random.default_rng(0)
LABELS, LOGITS = RNG.integers(5, size=ROWS), RNG.normal(size=(ROWS, 5)).astype(np.float32)
INDICATORS, AMOUNTS = RNG.integers(2, size=(ROWS, 5)), 1 + RNG.random((2, ROWS, 3), np.float32)
# Their sums are exact in the float32 that JAX may be held to.
EXTRAS = {"mask": RNG.random(ROWS) < 0.8, "sample_weight": RNG.integers(1, 9, ROWS) / 8}
AS_LOGITS = {"predictions": "logits"}
LOSSES = ["log_loss", "brier_score_loss", "hinge_loss"]
STREAMS = {
    "classes": (
        ["accuracy", "f1_macro", "confusion_matrix", "roc_auc_ovr", "top_2_accuracy", *LOSSES],
        AS_LOGITS,
        (LABELS, LOGITS),
    ),
    "binary": (["f1", "roc_auc", *LOSSES], AS_LOGITS, (LABELS % 2, LOGITS[:, 0].copy())),
    "running loss": (["mse", gm.mean_of(lambda y, p: p, name="loss")], {}, tuple(AMOUNTS[..., 0])),
    "calibration": (["ece"], AS_LOGITS, (LABELS, LOGITS)),
    "histogram": (["roc_auc_ovr"], {**AS_LOGITS, "exact": False}, (LABELS, LOGITS)),
    "labels": (["f1_macro"], {"num_classes": 5}, (LABELS, LABELS[::-1].copy())),
    "listed cells": (
        [functools.partial(gm.cohen_kappa_score, weights="linear")],
        {"num_classes": 5000},
        (LABELS, LABELS[::-1].copy()),
    ),
    "multilabel": (
        ["f1_samples", "average_precision", "label_ranking_loss", "ndcg_score", "log_loss"],
        AS_LOGITS,
        (INDICATORS, LOGITS),
    ),
    "regression": (
        [
            *("mse", "mae", "mape", "r2", "explained_variance", "median_absolute_error"),
            *("mean_squared_log_error", "d2_absolute_error_score", "pearson", "smape", "wape"),
        ],
        {},
        tuple(AMOUNTS),
    ),
}


def calls_in_the_package(work):
    package, calls = str(Path(gm.__file__).parent), []

    def count(frame, event, argument):
        if event == "call" and frame.f_code.co_filename.startswith(package):
            calls.append(frame.f_code.co_qualname)

    gc.disable()  # or it may finalise another test's accumulator in the middle
    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
        gc.enable()
    return calls


def part(data, extras, rows):
    return {"y_true": data[0][rows], "y_pred": data[1][rows]} | {
        name: EXTRAS[name][rows] for name in extras
    }


@pytest.mark.parametrize("extras", [(), tuple(EXTRAS)], ids=["plain", "masked and weighted"])
@pytest.mark.parametrize("name", STREAMS)
def test_few_calls_for_any_rows(to_gpu, name, extras):
    metrics, options, data = STREAMS[name]
    ours, on_host = gm.Accumulator(metrics, **options), gm.Accumulator(metrics, **options)
    calls = []
    for start, stop in [(0, 2), (2, 600), (600, 601), (601, 900), (900, 1000), (1000, ROWS)]:
        batch = part(data, extras, slice(start, stop))
        on_host.update(**batch)
        on_gpu = {argument: to_gpu(values) for argument, values in batch.items()}
        calls.append(calls_in_the_package(functools.partial(ours.update, **on_gpu)))
    most = max(calls[1:], key=len)
    assert len(most) <= MOST_CALLS, " ".join(most)
    assert_agrees(ours.compute(), on_host.compute())


def test_few_calls_for_sequences_of_any_length(to_gpu):
    metrics, options = ["accuracy", "perplexity", "n_samples"], {**AS_LOGITS, "ignore_index": 0}
    ours, on_host = gm.Accumulator(metrics, **options), gm.Accumulator(metrics, **options)
    calls = []
    for shape in [(2, 7), (3, 5), (1, 40), (4, 9)]:
        flat = part((LABELS, LOGITS), EXTRAS, slice(shape[0] * shape[1]))
        on_host.update(**flat)
        on_gpu = {
            name: to_gpu(each.reshape(*shape, *each.shape[1:])) for name, each in flat.items()
        }
        calls.append(calls_in_the_package(functools.partial(ours.update, **on_gpu)))
    most = max(calls[1:], key=len)
    assert len(most) <= MOST_CALLS, " ".join(most)
    assert_agrees(ours.compute(), on_host.compute())


@pytest.mark.parametrize("name", ["classes", "labels", "regression"])
def test_batches_of_any_alignment_and_strides(cupy, name):
    metrics, options, data = STREAMS[name]
    ours, on_host = gm.Accumulator(metrics, **options), gm.Accumulator(metrics, **options)
    on_gpu = [cupy.asarray(values) for values in data]
    for rows in (
        slice(64),
        slice(65, 200),
        slice(200, 400, 2),
        slice(401, 200, -3),
        slice(64, 128),
    ):
        ours.update(*(values[rows] for values in on_gpu))
        on_host.update(*(values[rows] for values in data))
    assert_agrees(ours.compute(), on_host.compute())


def test_a_batch_of_another_alignment_counts_once_after_a_merge(cupy):
    """The merge leaves two lists of cells, which `compute` joins between the updates."""
    metrics, options, _ = STREAMS["listed cells"]
    data = np.random.default_rng(0).integers(options["num_classes"], size=(2, ROWS))
    on_gpu = [cupy.asarray(values) for values in data]
    results = []
    for arrays in (on_gpu, data):
        ours, other = gm.Accumulator(metrics, **options), gm.Accumulator(metrics, **options)
        ours.update(*arrays)
        other.update(*(values[:8] for values in arrays))
        ours.merge(other).update(*(values[:16] for values in arrays))
        ours.compute()
        for _ in range(2):
            ours.update(*(values[1:100] for values in arrays))
        results.append(ours.compute())
    assert_agrees(*results)


@pytest.mark.usefixtures("checked_streams")
@pytest.mark.parametrize(
    ("metric", "options", "mask", "columns"),
    [
        pytest.param("roc_auc", AS_LOGITS, None, 10, id="kept samples"),
        pytest.param("accuracy", {}, None, 10, id="labels to find"),
        pytest.param("accuracy", {"num_classes": 2}, "int64", 10, id="a mask of integers"),
        pytest.param("accuracy", {"num_classes": 2}, None, 7, id="cropped images"),
    ],
)
def test_an_update_that_allocates_refuses_to_be_captured(cupy, metric, options, mask, columns):
    labels = cupy.asarray(LABELS % 2).reshape(30, 10, 10)[:, :, :columns]
    labels = labels if "num_classes" in options else labels.ravel()
    mask = mask and cupy.ones(len(labels), mask)
    accumulator = gm.Accumulator([metric], **options)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(2):  # leaves blocks in this stream's pool, so that CUDA notices nothing
            accumulator.update(labels, labels, mask=mask)
        stream.synchronize()
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="CUDA graph of it would go wrong"):
            accumulator.update(labels, labels, mask=mask)
        stream.end_capture()
    assert accumulator.compute() == {metric: 1}


@pytest.mark.emulated
@pytest.mark.parametrize(
    "option", [{"window": 2}, {"num_groups": 3}, {"invalid": "skip"}], ids=lambda each: min(each)
)
@pytest.mark.parametrize("name", STREAMS)
def test_windows_means_declared_groups_and_skipping_never_wait(cupy, name, option):
    from tests.emulation import device

    metrics, options, data = STREAMS[name]
    ours, on_host = (gm.Accumulator([*metrics, gm.mean("x")], **options, **option) for _ in "ab")
    for rows in np.split(np.arange(120), 4):
        batch = part(data, ["mask"], rows) | (
            {"groups": rows % 3} if "num_groups" in option else {}
        )
        on_host.update(**batch, values={"x": rows.mean()})
        on_gpu = {argument: cupy.asarray(values) for argument, values in batch.items()}
        loss = cupy.asarray(rows.mean())
        with device.recording() as log:
            ours.update(**on_gpu, values={"x": loss})
        assert (log.syncs, log.downloads) == ([], [])
    assert_agrees(ours.compute(), on_host.compute())
