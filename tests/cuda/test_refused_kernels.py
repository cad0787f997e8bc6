"""A kernel that NVRTC refuses costs speed and one warning, but never the answer."""

import itertools
import re
import warnings

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics.__main__ import _main
from gpumetrics._check import trials
from gpumetrics._check.backends import PORTABLE
from gpumetrics._check.workloads import FAMILIES
from gpumetrics._runtime import dispatch
from tests.agreement import assert_agrees
from tests.emulation import device, inventory

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore:NVRTC cannot build")]

WORKLOADS = {each.name: each.tiny() for each in itertools.chain(*FAMILIES.values())}
RNG = np.random.default_rng(0)
LABELS, LOGITS = RNG.integers(5, size=300), RNG.normal(size=(300, 5)).astype(np.float32)


@pytest.fixture
def refuse(cupy, monkeypatch):
    """`refuse(pattern)` spoils the source of the instantiations that match, as a user meets it."""
    real, refused = cupy.RawModule, []

    def refuse(pattern="", gpu=None):
        def module(code, name_expressions, **options):
            (name,) = name_expressions
            if re.match(pattern, name) and gpu in (None, cupy.cuda.runtime.getDevice()):
                refused.append(name)
                code = "#error planted\n"
            return real(code=code, name_expressions=name_expressions, **options)

        monkeypatch.setattr(cupy, "RawModule", module)
        monkeypatch.setattr(dispatch, "_warned_of_fallback", set())
        for kernel in inventory.kernels():
            monkeypatch.setattr(kernel, "_loaded", {})
            monkeypatch.setattr(kernel, "_refused", {})
        return refused

    with dispatch.cuda_kernels_required(False):
        yield refuse


def assert_is_right(cupy, workload):
    arguments = workload.arguments()
    found = list(trials._leaves(workload.run(*map(cupy.asarray, arguments))))
    expected = trials._values(workload, PORTABLE, arguments)
    assert trials._disagreement(workload, found, expected) is None


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_workload_is_right_with_every_kernel_refused(cupy, refuse, name):
    if WORKLOADS[name].dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    refused = refuse()
    assert_is_right(cupy, WORKLOADS[name])
    assert refused


@pytest.mark.emulated
@pytest.mark.parametrize("name", WORKLOADS)
def test_every_workload_is_right_with_any_one_kernel_refused(cupy, refuse, name):
    """Portable code then takes over from kernels, calls them, and repeats part of their work."""
    workload = WORKLOADS[name]
    with device.recording() as log:
        workload.run(*map(cupy.asarray, workload.arguments()))
    launched = {each.partition("<")[0] for each in log.launches} & inventory.global_functions()
    for kernel in sorted(launched):
        refuse(rf"{kernel}\b")
        assert_is_right(cupy, workload)


@pytest.mark.parametrize("kernels", ["", "count_", "guess_label_range|encode_two_labels"])
@pytest.mark.parametrize("labels", [(-3, 0, 4), (0, 1, 200), (0, 5000, 10**12)])
def test_labels_that_are_guessed_on_the_device(cupy, refuse, kernels, labels):
    refuse(kernels)
    true, pred = np.random.default_rng(0).choice(labels, (2, 300))
    for metric in (gm.confusion_matrix, gm.balanced_accuracy_score):
        assert_agrees(metric(cupy.asarray(true), cupy.asarray(pred)), metric(true, pred))
    with pytest.raises(ValueError, match="y_true") as on_host:
        gm.brier_score_loss(true, pred * 0.0)
    with pytest.raises(ValueError, match=re.escape(str(on_host.value))):
        gm.brier_score_loss(cupy.asarray(true), cupy.asarray(pred * 0.0))


@pytest.mark.emulated
@pytest.mark.parametrize("metric", [gm.silhouette_samples, gm.dunn_index, gm.dbcv_score])
def test_distances_stay_in_tiles(cupy, refuse, monkeypatch, metric):
    """A kernel is given more pairs at a time than any GPU has room for."""
    refuse()
    monkeypatch.setattr("gpumetrics._geometry.distances.sums.DEVICE_TILE", 96)
    monkeypatch.setattr("gpumetrics._geometry.distances.neighbours._MOST_PAIRS", 96**2)
    points, labels = LOGITS[:, :2].astype(float), LABELS % 2
    with device.recording() as log:
        result = metric(cupy.asarray(points), labels)
    assert_agrees(result, metric(points, labels))
    assert log.peak_bytes < 8 * len(points) ** 2


def test_one_warning_names_the_cause_and_nothing_is_compiled_twice(cupy, refuse):
    refused, values = refuse(), cupy.asarray(LOGITS[:, 0])
    with pytest.warns(UserWarning, match="cannot build term_totals.*GPU 0.*planted") as caught:
        gm.mean_squared_error(values, values)
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        gm.mean_squared_error(values, values)
        gm.Accumulator(["mae"]).update(values, values)
    assert len(refused) == len(set(refused)) > 1


@pytest.mark.emulated
def test_an_old_gpu_is_told_so_and_its_neighbour_keeps_the_kernels(cupy, refuse):
    def launches_on(index):
        with cupy.cuda.Device(index), device.recording() as log:
            assert gm.mean_squared_error(cupy.asarray([0.0, 1]), cupy.asarray([2.0, 1])) == 2
        assert set(log.launch_devices) == {index}
        return {name.partition("<")[0] for name in log.launches}

    launches_on(0)  # NVRTC 12 accepts this GPU, where 13 would not
    refuse(gpu=0)
    with device.of_capability(0, 6, 1), pytest.warns(UserWarning, match=r"6\.1.*7\.5 or later"):
        assert "term_totals" not in launches_on(0)
    assert "term_totals" in launches_on(1)


def test_the_check_fails_even_after_the_warning(cupy, refuse, capsys):
    refuse("term_totals")
    gm.mean_squared_error(cupy.ones(2, "float32"), cupy.ones(2, "float32"))
    assert _main(["check", "--tiny", "--only", "cuda:0 regression MSE"]) == 1
    assert re.search("MSE raised .*NVRTC cannot build.*planted", capsys.readouterr().out)


@pytest.mark.parametrize(
    "kernels", ["", "reduce_scores<float, float>", "reduce_scores<float, double>", "keep_rows"]
)
def test_updates_on_tensors_and_a_side_stream(torch_cuda, checked_streams, refuse, kernels):
    import torch

    refused = refuse(kernels)
    metrics = ["accuracy", "log_loss", "brier_score_loss", "hinge_loss", "ece", "roc_auc_ovr"]
    ours, on_host = (gm.Accumulator(metrics, predictions="logits") for _ in range(2))
    with torch.cuda.stream(torch.cuda.Stream()):
        for rows in (slice(100), slice(100, 200), slice(200, None)):
            batch = LABELS[rows], LOGITS[rows]
            ours.update(*(torch_cuda.asarray(each, device="cuda:0") for each in batch))
            on_host.update(*batch)
        assert_agrees(ours.compute(), on_host.compute(), rtol=1e-6)
    assert refused


def test_launches_stay_apart_if_the_kernel_for_both_is_refused(cupy, refuse):
    from gpumetrics._kernels.scores import one_pass_cuda

    def fused(self, other):
        return one_pass_cuda.ARGMAX_OF_PLANES.prepare((), ("float64",), 0)

    refused, metrics = refuse("argmax_of_planes"), ["accuracy", "log_loss"]
    ours, on_host = (gm.Accumulator(metrics, predictions="logits") for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(one_pass_cuda._Pass, "fused", fused)
        ours.update(cupy.asarray(LABELS), cupy.asarray(LOGITS))
    on_host.update(LABELS, LOGITS)
    assert_agrees(ours.compute(), on_host.compute(), rtol=1e-6)
    assert refused


def test_an_update_whose_warning_is_an_error_adds_nothing(cupy, refuse):
    refuse("centred_moments<., double>")
    accumulator, values = gm.Accumulator(["mae", "r2"]), cupy.asarray(LOGITS)
    accumulator.update(values[:, 0], values[:, 1])
    before = accumulator.compute()
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="NVRTC"):
        accumulator.update(values[:, 2].astype(float), values[:, 3].astype(float))
    assert accumulator.compute() == before


def test_portable_code_in_a_later_layout_reads_any_byte_as_true(cupy, refuse):
    """Aligned images have a kernel of their own, and only kernels read booleans as they lie."""
    refused = refuse("reduce_scores")
    true, logits = RNG.integers(3, size=(2, 4, 4)), RNG.normal(size=(2, 3, 4, 4))
    mask = (RNG.integers(2, size=true.shape) * 255).astype(np.uint8)
    shifted = cupy.asarray(np.append(0, logits))[1:].reshape(logits.shape)
    options = {"predictions": "logits", "class_axis": 1}
    ours, on_host = (gm.Accumulator(["confusion_matrix"], **options) for _ in range(2))
    for scores in (cupy.asarray(logits), shifted):
        ours.update(cupy.asarray(true), scores, mask=cupy.asarray(mask).view(bool))
        on_host.update(true, logits, mask=mask > 0)
    assert_agrees(ours.compute(), on_host.compute())
    assert refused
