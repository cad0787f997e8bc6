"""torch and JAX arrays on a GPU reach CuPy with no copy, and results go back to their library."""

import warnings
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics._arrays import device_choice
from gpumetrics._arrays.cuda_status import CudaProblem
from gpumetrics._arrays.device_choice import choose_device
from tests.agreement import assert_agrees
from tests.dtypes import numpy_dtype
from tests.emulation import device

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("checked_streams")]

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=2000)
SCORES = RNG.integers(128, size=2000).astype(np.float32) / 128  # exact in bfloat16
SUMMARY_BYTES = 1000  # less than any copy of the data


@pytest.fixture(params=[0, 1])
def index(request):
    if request.param:
        request.getfixturevalue("two_gpus")
    return request.param


def assert_mean_squared_error_is_right(y_true, y_pred):
    expected = sklearn.metrics.mean_squared_error(LABELS, SCORES.astype(float))
    assert_agrees(gpumetrics.mean_squared_error(y_true, y_pred), expected)


def test_arrays_are_scored_on_any_gpu(to_gpu, index):
    assert_mean_squared_error_is_right(to_gpu(LABELS, index), to_gpu(SCORES, index))


@pytest.mark.emulated
def test_work_runs_on_the_gpu_of_the_data_and_only_a_summary_moves(cupy, to_gpu, index):
    arrays = to_gpu(LABELS, index), to_gpu(SCORES, index)
    with device.recording() as log:
        assert_mean_squared_error_is_right(*arrays)

    assert set(log.launch_devices) == {index}
    assert sum(log.uploads) + sum(log.downloads) < SUMMARY_BYTES
    assert cupy.cuda.runtime.getDevice() == 0


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_strided_tensor_that_requires_grad_is_read_in_place(torch_cuda, dtype):
    pairs = np.stack([-SCORES, SCORES], axis=1)
    matrix = torch_cuda.asarray(pairs, dtype=getattr(torch_cuda, dtype), device="cuda:0")
    scores = matrix.requires_grad_()[:, 1]

    with choose_device([scores]) as context:
        taken = context.take(scores)

    assert (taken.data.ptr, taken.dtype.name) == (scores.data_ptr(), dtype)
    assert_mean_squared_error_is_right(LABELS, scores)
    assert scores.requires_grad


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_jax_array_is_read_in_place(jax_cuda, dtype):
    scores = jax_cuda.asarray(SCORES.astype(numpy_dtype(dtype)))
    with choose_device([scores]) as context:
        taken = context.take(scores)

    assert (taken.data.ptr, taken.dtype.name) == (scores.unsafe_buffer_pointer(), dtype)
    assert_mean_squared_error_is_right(LABELS, scores)


def negated_view(torch_cuda, values):
    """As `z.conj().imag`: the memory holds the opposite values, and a bit of the tensor says so."""
    opposite = torch_cuda.asarray(values * -1j, device="cuda:0")
    view = opposite.conj().imag
    assert view.is_neg()
    return view


def test_a_negated_view_keeps_its_sign(torch_cuda):
    scores = negated_view(torch_cuda, SCORES)
    assert_mean_squared_error_is_right(LABELS, scores)

    accumulator = gpumetrics.Accumulator(["mse"])
    accumulator.update(LABELS, torch_cuda.asarray(SCORES, device="cuda:0"))
    accumulator.update(LABELS, scores)
    assert_agrees(accumulator.compute(), {"mse": np.mean((LABELS - SCORES) ** 2)})


@pytest.mark.parametrize("metric", ["confusion_matrix_at_thresholds", "det_curve", "roc_curve"])
def test_results_that_are_parts_of_an_array_can_be_computed_with(to_gpu, metric):
    """XLA refuses an address that is no multiple of 16, and so does its fake."""
    for rows in (5, 6):  # either leaves an odd number of values before some part
        results = getattr(gpumetrics, metric)(LABELS[:rows], to_gpu(SCORES[:rows]))
        for result in results:
            assert getattr(result, "unsafe_buffer_pointer", int)() % 16 == 0
        assert_agrees(results, getattr(gpumetrics, metric)(LABELS[:rows], SCORES[:rows]), rtol=1e-6)


class TestTorchWithoutCupy:
    """The portable code then runs in torch, on its current stream."""

    @pytest.fixture(autouse=True)
    def _without_cupy(self, torch_cuda):
        import torch

        problem = CudaProblem("CuPy is not installed", "install it")
        with (
            mock.patch.object(device_choice, "cuda_problem", return_value=problem),
            mock.patch.object(device_choice, "_warned_of_slow_path", {0}),
            torch.cuda.stream(torch.cuda.Stream()),
        ):
            yield

    @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
    @pytest.mark.parametrize(
        "metric", ["mean_squared_error", "brier_score_loss", "roc_auc_score", "roc_curve"]
    )
    def test_function(self, torch_cuda, metric, dtype):
        scores = torch_cuda.asarray(SCORES, dtype=getattr(torch_cuda, dtype), device="cuda:0")
        assert choose_device([scores]).name == "torch:cuda:0"
        result = getattr(gpumetrics, metric)(LABELS, scores.requires_grad_())
        assert_agrees(result, getattr(sklearn.metrics, metric)(LABELS, SCORES.astype(float)))

    def test_a_negated_view_keeps_its_sign(self, torch_cuda):
        result = gpumetrics.roc_auc_score(LABELS, negated_view(torch_cuda, SCORES))
        assert_agrees(result, sklearn.metrics.roc_auc_score(LABELS, SCORES))

    def test_it_is_said_once(self, torch_cuda, monkeypatch):
        monkeypatch.setattr(device_choice, "_warned_of_slow_path", set())
        scores = torch_cuda.asarray(SCORES, device="cuda:0")
        with pytest.warns(UserWarning, match="cuda:0 .* slower.*CuPy is not installed") as caught:
            assert_mean_squared_error_is_right(LABELS, scores)
        assert [each.filename for each in caught] == [__file__]
        with warnings.catch_warnings(action="error"):
            assert_mean_squared_error_is_right(LABELS, scores)
            gpumetrics.Accumulator(["mse"]).update(LABELS, scores)

    def test_updates_on_two_streams(self, torch_cuda, keep_busy):
        import torch

        accumulator = gpumetrics.Accumulator(["accuracy"], predictions="probabilities")
        for part in (slice(500), slice(500, None)):
            with torch.cuda.stream(side := torch.cuda.Stream()):
                batch = [torch_cuda.asarray(a[part], device="cuda:0") for a in (LABELS, SCORES)]
                keep_busy(side)
                accumulator.update(*batch)
        assert_agrees(accumulator.compute(), {"accuracy": np.mean((SCORES > 0.5) == LABELS)})


@pytest.mark.emulated
@pytest.mark.parametrize("metric", ["mean_squared_error", "roc_auc_score", "roc_curve"])
def test_kernels_run_on_the_current_stream_of_torch(cupy, torch_cuda, metric, index):
    import torch

    arrays = [torch_cuda.asarray(values, device=f"cuda:{index}") for values in (LABELS, SCORES)]
    side = torch.cuda.Stream(index)
    with torch.cuda.stream(side), device.recording() as log:
        getattr(gpumetrics, metric)(*arrays)

    assert set(log.launch_streams) == {side.cuda_stream}
    assert cupy.cuda.get_current_stream(index).ptr == 0


@pytest.mark.parametrize("mode", ["input", "cpu", "cuda:0"])
def test_array_results_are_in_the_library_and_on_the_gpu_of_the_predictions(to_gpu, index, mode):
    scores, predicted = to_gpu(SCORES, index), to_gpu(LABELS[::-1].copy(), index)
    with gpumetrics.use_device(mode):
        results = (
            *gpumetrics.roc_curve(LABELS, scores),
            gpumetrics.confusion_matrix(LABELS, predicted),
        )

    expected = (
        *sklearn.metrics.roc_curve(LABELS, SCORES),
        sklearn.metrics.confusion_matrix(LABELS, LABELS[::-1]),
    )
    assert_agrees(results, expected, rtol=1e-6)  # JAX holds 32 bits by default
    assert {(type(r), *r.__dlpack_device__()) for r in results} == {
        (type(scores), *scores.__dlpack_device__())
    }


@pytest.mark.emulated
@pytest.mark.parametrize("container", [np.asarray, list])
def test_host_labels_move_beside_gpu_scores(to_gpu, container):
    scores = to_gpu(SCORES, 1)
    with device.recording() as log:
        assert_mean_squared_error_is_right(container(LABELS), scores)

    assert LABELS.nbytes in log.uploads
    assert sum(log.downloads) < SUMMARY_BYTES
    assert set(log.launch_devices) == {1}


def test_arrays_on_two_gpus_are_refused_unless_one_is_chosen(two_gpus, to_gpu):
    arrays = to_gpu(LABELS, 0), to_gpu(SCORES, 1)
    with pytest.raises(ValueError, match="cuda:0 and cuda:1"):
        gpumetrics.mean_squared_error(*arrays)
    with gpumetrics.use_device("cuda:1"):
        assert_mean_squared_error_is_right(*arrays)


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("mode", "for_host_data", "for_data_on_gpu_1"),
    [
        ("input", set(), {1}),
        ("auto", set(), {1}),
        ("cpu", set(), set()),
        ("cuda", {0}, {1}),
        ("cuda:0", {0}, {0}),
        ("cuda:1", {1}, {1}),
    ],
)
def test_use_device_chooses_the_gpu(to_gpu, mode, for_host_data, for_data_on_gpu_1):
    def gpus_used(*arrays):
        with gpumetrics.use_device(mode), device.recording() as log:
            assert_mean_squared_error_is_right(*arrays)
        return set(log.launch_devices)

    assert gpus_used(LABELS, SCORES) == for_host_data
    assert gpus_used(to_gpu(LABELS, 1), to_gpu(SCORES, 1)) == for_data_on_gpu_1


@pytest.mark.emulated
def test_auto_sends_host_data_to_the_gpu_when_the_work_repays_it():
    points = RNG.normal(size=(2000, 128))
    with gpumetrics.use_device("auto"), device.recording() as log:
        samples = gpumetrics.silhouette_samples(points, LABELS)

    assert log.launches
    assert type(samples) is np.ndarray
    assert_agrees(samples, sklearn.metrics.silhouette_samples(points, LABELS))


def test_a_gpu_that_does_not_exist_is_an_error(cupy):
    count = cupy.cuda.runtime.getDeviceCount()
    with (
        gpumetrics.use_device(f"cuda:{count}"),
        pytest.raises(RuntimeError, match=f"0 to {count - 1}"),
    ):
        gpumetrics.mean_squared_error(LABELS, SCORES)
