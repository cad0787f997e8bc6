"""A call keeps to its caller's streams, and leaves them and their memory as it found them."""

import contextlib
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics._arrays import device_choice
from gpumetrics._arrays.context import StreamTrail
from gpumetrics._arrays.device_choice import choose_device
from tests.agreement import assert_agrees
from tests.subprocesses import python

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("checked_streams")]

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=(3, 2000))  # three batches
SCORES = RNG.random((3, 2000), np.float32)
ERROR = sklearn.metrics.mean_squared_error(LABELS.ravel(), SCORES.ravel().astype(float))
MSE = ["mean_squared_error"]


def test_a_tensor_on_a_gpu_that_is_not_torchs_current_one(two_gpus, torch_cuda):
    import torch

    arrays = [torch_cuda.asarray(each.ravel(), device="cuda:1") for each in (LABELS, SCORES)]
    assert_agrees(gpumetrics.mean_squared_error(*arrays), ERROR)
    assert torch.cuda.current_device() == 0


def test_tensors_on_the_default_stream(torch_cuda, cupy):
    arrays = [torch_cuda.asarray(each.ravel(), device="cuda:0") for each in (LABELS, SCORES)]
    assert_agrees(gpumetrics.mean_squared_error(*arrays), ERROR)
    with cupy.cuda.Stream(non_blocking=True):
        assert_agrees(gpumetrics.mean_squared_error(*arrays), ERROR)


def test_in_a_new_process_with_per_thread_default_streams():
    """There, too, torch has no context on GPU 0 yet when the first of these runs."""
    chosen = "not_torchs_current_one or on_the_default_stream"
    arguments = [__file__, "--cuda", "-q", "-p", "no:cacheprovider", "-k", chosen]
    code = f"import pytest, sys; sys.stdout = sys.stderr; sys.exit(pytest.main({arguments}))"
    python(code, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1")


@pytest.mark.parametrize("metric", ["mean_squared_error", "log_loss", "roc_auc_score", "roc_curve"])
def test_scores_that_exist_only_briefly_on_a_side_stream(torch_cuda, keep_busy, metric):
    import torch

    host = LABELS[0], SCORES[0].astype(float)
    labels, ready = (torch_cuda.asarray(each, device="cuda:0") for each in host)
    getattr(gpumetrics, metric)(labels, ready)  # compiling would give the stream time to catch up
    scores = ready * np.nan
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        keep_busy(side)
        scores.copy_(ready)
        result = getattr(gpumetrics, metric)(labels, scores)
        scores.fill_(np.nan)
        assert_agrees(result, getattr(sklearn.metrics, metric)(*host))
    torch.cuda.synchronize()


def test_a_place_follows_the_default_stream_of_another_thread(cupy, keep_busy):
    def fill():
        with cupy.cuda.Stream.ptds as stream, choose_device([values]) as context:
            keep_busy(stream)
            values.fill(1)
        return context

    values = cupy.zeros(10)
    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(fill).result()
        with cupy.cuda.Stream.ptds, earlier.now() as context:
            assert earlier.current_stream_key() == context.stream_key != earlier.stream_key
            context.follow(earlier)
            assert values.get().all()


@pytest.mark.parametrize("mode", ["input", "cpu"])
def test_the_stream_that_the_caller_uses_stays_current(cupy, to_gpu, mode):
    stream = cupy.cuda.Stream(non_blocking=True).use()
    try:
        every_other = cupy.asarray(LABELS.repeat(2))[::2]  # CuPy's `get` of these loses the stream
        scores = to_gpu(SCORES.ravel())
        with gpumetrics.use_device(mode):
            assert_agrees(gpumetrics.mean_squared_error(every_other, scores), ERROR)
        assert cupy.cuda.get_current_stream() is stream
    finally:
        cupy.cuda.Stream.null.use()


@pytest.mark.parametrize("then", ["freed", "overwritten"])
def test_a_cupy_array_beside_a_tensor_on_a_side_stream(cupy, torch_cuda, keep_busy, then):
    import torch

    accumulator, side = gpumetrics.Accumulator(MSE), torch.cuda.Stream()
    labels = cupy.empty_like(LABELS[0])
    with torch.cuda.stream(side):
        for batch, scores in zip(LABELS, torch_cuda.asarray(SCORES, device="cuda:0"), strict=True):
            if then == "freed":
                del labels
                labels = cupy.empty_like(batch)
            labels[...] = cupy.asarray(batch)
            keep_busy(side)
            accumulator.update(labels, scores)
        assert_agrees(accumulator.compute(), {MSE[0]: ERROR})


@pytest.mark.parametrize("metric", ["roc_curve", "confusion_matrix"])
def test_array_results_are_ready_on_the_stream_of_their_library(cupy, to_gpu, torch_cuda, metric):
    import torch

    values = LABELS[1] if metric == "confusion_matrix" else SCORES[0]
    expected = getattr(sklearn.metrics, metric)(LABELS[0], values)
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        arrays = torch_cuda.asarray(LABELS[0], device="cuda:0"), to_gpu(values)
        assert_agrees(getattr(gpumetrics, metric)(*arrays), expected, rtol=1e-6)
        accumulator = gpumetrics.Accumulator([metric])
        accumulator.update(*arrays)
        assert_agrees(accumulator.compute()[metric], expected, rtol=1e-6)


def test_jax_arrays_can_be_donated_after_a_function(jax_cuda):
    arrays = [jax_cuda.asarray(each.ravel()) for each in (LABELS, SCORES)]
    assert_agrees(gpumetrics.mean_squared_error(*arrays), ERROR)
    for array in arrays:
        jax_cuda.overwrite(array)


def test_jax_batches_can_be_donated_while_the_update_is_queued(cupy, jax_cuda, keep_busy):
    accumulator = gpumetrics.Accumulator(MSE)
    for batch in zip(LABELS, SCORES, strict=True):
        arrays = [*map(jax_cuda.asarray, batch)]
        keep_busy(cupy.cuda.get_current_stream())
        accumulator.update(*arrays)
        for array in arrays:
            jax_cuda.overwrite(array)
    assert_agrees(accumulator.compute(), {MSE[0]: ERROR})


@pytest.mark.emulated
def test_jax_updates_do_not_wait_and_their_copies_end_with_compute(cupy, jax_cuda):
    from tests.emulation import device

    accumulator = gpumetrics.Accumulator(MSE)
    arrays = [jax_cuda.asarray(each.ravel()) for each in (LABELS, SCORES)]
    accumulator.update(*arrays)
    held = device.bytes_in_use()
    with device.recording() as log:
        accumulator.update(*arrays)
    assert log.syncs == []
    assert_agrees(accumulator.compute(), {MSE[0]: ERROR})
    assert device.bytes_in_use() <= held - SCORES.nbytes


@contextlib.contextmanager
def on_each_event_in_a_context(react):
    """Python looks for an interrupt as a function starts and after one written in C returns."""

    def profile(frame, event, argument):
        if frame.f_code.co_filename.startswith(os.path.dirname(device_choice.__file__)):
            react(frame, event)

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_a_place_is_reused_in_a_few_calls(to_gpu):
    arrays = to_gpu(LABELS), to_gpu(SCORES)
    context = choose_device(arrays, may_wait=False)
    converters, events = [*map(context.converter, arrays)], []
    with on_each_event_in_a_context(lambda frame, event: events.append(event)):
        assert context.current_stream_key() == context.stream_key
        with context:
            taken = [take(array) for take, array in zip(converters, arrays, strict=True)]
    assert events.count("call") <= 8 + len(arrays)  # three of them only to hold JAX's
    with context.now():
        assert_agrees(tuple(taken), (LABELS, SCORES))


def test_an_interrupt_while_entering_leaves_the_device_and_stream(cupy, two_gpus, torch_cuda):
    import torch

    with torch.cuda.stream(torch.cuda.Stream(1)):
        context = choose_device([torch_cuda.asarray(SCORES, device="cuda:1")])
    cupy.cuda.Device(0).use()
    stream = cupy.cuda.get_current_stream(1)

    def enter_unless_interrupted(at):
        chances = iter(range(at, -1, -1))

        def react(frame, event):
            if event in ("call", "c_return") and not next(chances):
                raise KeyboardInterrupt

        with contextlib.ExitStack() as stack, on_each_event_in_a_context(react):
            stack.enter_context(context)

    for at in range(100):
        try:
            enter_unless_interrupted(at)
            break
        except KeyboardInterrupt:  # its traceback keeps the frames, as a notebook would
            assert cupy.cuda.runtime.getDevice() == 0
            assert cupy.cuda.get_current_stream(1) is stream
    assert 2 < at < 99


@pytest.mark.parametrize("end", ["settled", "dropped", "collected"])
def test_a_trail_keeps_freed_memory_from_its_first_stream(cupy, keep_busy, end):
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(3)]
    trail = StreamTrail()
    with streams[0]:
        state = cupy.zeros(10)
    for stream in streams:
        with stream, choose_device([state]) as context:
            trail.move_to(context)
            keep_busy(stream)
            state += 1
    del state
    if end == "settled":
        trail.settle()
    elif end == "dropped":
        del trail
    else:  # the collector would destroy the later streams first, were they garbage too
        trail.cycle = trail
        del trail, stream, context, streams[1:]
        gc.collect()
    with streams[0]:
        successor = cupy.zeros(10)
    cupy.cuda.Device().synchronize()
    assert not successor.get().any()
