"""An update never stalls the GPU, and its state follows devices and streams."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

RNG = np.random.default_rng(0)
Y, LOGITS = RNG.integers(5, size=64), RNG.normal(size=(64, 5)).astype(np.float32)
INDICATORS = RNG.integers(2, size=(64, 5))
AS_LOGITS = {"predictions": "logits"}
COUNTED = ["accuracy", "f1_macro", "matthews_corrcoef", "confusion_matrix", "adjusted_rand_score"]

# Metrics, options, data, and the number of passes that they share.
FIXED_SIZE = {
    "counts": (COUNTED, AS_LOGITS, (Y, LOGITS), 1),
    "labels": (COUNTED, {"num_classes": 5, "ignore_index": -100}, (Y, Y[::-1]), 1),
    "multilabel": (["accuracy", "f1_micro", "f1_samples"], AS_LOGITS, (INDICATORS, LOGITS), 1),
    "losses": (["accuracy", "log_loss", "top_k_accuracy"], AS_LOGITS, (Y, LOGITS), 1),
    "histogram": (
        ["roc_auc", "average_precision"],
        {**AS_LOGITS, "exact": False},
        (Y % 2, LOGITS[:, 0]),
        1,
    ),
    "retrieval": (["ndcg@2", "recall@3", "map"], AS_LOGITS, (INDICATORS, LOGITS), 1),
    "regression": (
        ["mean_squared_error", "root_mean_squared_error", "r2"],
        {},
        (Y, LOGITS[:, 0]),
        2,
    ),
}
GROWING = {
    "kept scores": (["roc_auc_ovr", "average_precision"], AS_LOGITS, (Y, LOGITS), 1),
    "kept errors": (["median_absolute_error"], {}, (Y, LOGITS[:, 0]), 1),
    "sparse table": (["adjusted_rand_score"], {"num_classes": 50_000}, (Y, Y[::-1]), 1),
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.emulated
@pytest.mark.parametrize("name", [*FIXED_SIZE, *GROWING])
@pytest.mark.parametrize("masked", [False, True])
def test_an_update_is_one_launch_per_pass_and_no_sync(name, masked):
    import cupy

    from tests.emulation import device

    metrics, options, data, passes = (FIXED_SIZE | GROWING)[name]
    data, mask = [*map(cupy.asarray, data)], cupy.asarray(Y != 3) if masked else None
    accumulator = gm.Accumulator(metrics, **options)
    accumulator.update(*data, mask=mask)
    with device.recording() as log:
        accumulator.update(*data, mask=mask)
    assert (log.syncs, log.downloads, log.uploads) == ([], [], [])
    assert len(log.launches) == passes


@pytest.mark.cuda
@pytest.mark.parametrize("name", FIXED_SIZE)
def test_updates_replay_from_a_cuda_graph(name, cupy, checked_streams):
    metrics, options, host_data, _ = FIXED_SIZE[name]
    accumulator = gm.Accumulator(metrics, **options)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        data = [*map(cupy.asarray, host_data)]
        accumulator.update(*(array[:9] for array in data))
        accumulator.update(*data)
        stream.begin_capture()
        accumulator.update(*data)
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        results = accumulator.compute()
        stream.synchronize()  # array results are read on another
    everything = (np.concatenate([array[:9], *[array] * 4]) for array in host_data)
    assert_agrees(results, gm.evaluate(metrics, *everything, **options))


@pytest.mark.emulated
def test_compute_waits_for_the_stream_of_the_updates():
    import cupy

    from tests.emulation import device

    accumulator, side, other = (
        gm.Accumulator(COUNTED, **AS_LOGITS),
        cupy.cuda.Stream(),
        cupy.cuda.Stream(),
    )
    with side:
        accumulator.update(cupy.asarray(Y), cupy.asarray(LOGITS))
    with other, device.recording() as log:
        results = accumulator.compute()
    assert log.waits[0] == (other.ptr, side.ptr)
    assert_agrees(results, gm.evaluate(COUNTED, Y, LOGITS, **AS_LOGITS))


@pytest.mark.emulated
def test_torch_tensors_are_counted_on_their_device_and_stream():
    import array_api_compat.torch as xp
    import torch

    from tests.emulation import device
    from tests.emulation.fake_torch import torch_with_cuda

    accumulator = gm.Accumulator(COUNTED, **AS_LOGITS)
    with torch_with_cuda():
        data = [xp.asarray(array, device="cuda:1") for array in (Y, LOGITS)]
        with torch.cuda.stream(side := torch.cuda.Stream(1)), device.recording() as log:
            accumulator.update(*data)
        matrix = accumulator.compute()["confusion_matrix"]
    assert (set(log.launch_devices), set(log.launch_streams)) == ({1}, {side.cuda_stream})
    assert log.syncs == []
    assert str(matrix.device) == "cuda:1"


@pytest.mark.cuda
@pytest.mark.parametrize("name", [*FIXED_SIZE, *GROWING])
def test_state_goes_from_gpu_to_cpu_and_back(name):
    import cupy

    metrics, options, data, _ = (FIXED_SIZE | GROWING)[name]
    state = gm.Accumulator(metrics, **options).state_dict()
    for part, xp in enumerate([cupy, np, cupy, np]):
        accumulator = gm.Accumulator(metrics, **options)
        accumulator.load_state_dict(state)
        accumulator.update(*(xp.asarray(array[part::8]) for array in data))
        accumulator.update(*(cupy.asarray(array[part + 4 :: 8]) for array in data))
        state = accumulator.state_dict()
    assert_agrees(accumulator.compute(), gm.evaluate(metrics, *data, **options))
