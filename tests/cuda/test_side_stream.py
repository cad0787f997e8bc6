"""Every metric keeps all its work on the data's GPU and stream, whichever are current in CuPy."""

import numpy as np
import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.cases import all_cases
from tests.emulation import device

pytestmark = [
    pytest.mark.emulated,
    pytest.mark.usefixtures("checked_streams"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

ONE_CASE_PER_METRIC = {case.metric: case for case in reversed(all_cases())}
RNG = np.random.default_rng(0)
LABELS, SCORES = RNG.integers(2, size=100), RNG.random(100)


@pytest.fixture
def on_side_stream(torch_cuda):
    """Yields the way to put a host array there, and then checks where the work ran."""
    import torch

    side = torch.cuda.Stream(1)
    with torch.cuda.stream(side), device.recording() as log:
        yield (
            lambda values: (
                values if values.dtype.kind == "U" else torch_cuda.asarray(values, device="cuda:1")
            )
        )
    launches = zip(log.launches, log.launch_devices, log.launch_streams, strict=True)
    assert [name for name, *where in launches if where != [1, side.cuda_stream]] == []


@pytest.mark.parametrize("metric", sorted(ONE_CASE_PER_METRIC))
def test_function(on_side_stream, metric):
    case = ONE_CASE_PER_METRIC[metric]
    dtype, size = case.dtypes[0], case.sizes[0]
    arguments, keywords = case.make(dtype, size)
    keywords = {name: on_side_stream(values) for name, values in keywords.items()}
    result = case.function(*map(on_side_stream, arguments), **keywords, **case.options)
    assert_agrees(result, case.expected(dtype, size), rtol=case.rtol, atol=case.atol)


def test_accumulator(on_side_stream):
    metrics = ["confusion_matrix", "roc_curve", "log_loss"]
    accumulator, other = (gpumetrics.Accumulator(metrics, predictions="logits") for _ in range(2))
    accumulator.update(on_side_stream(LABELS[:40]), on_side_stream(SCORES[:40]))
    other.update(on_side_stream(LABELS[40:]), on_side_stream(SCORES[40:]))
    expected = gpumetrics.evaluate(metrics, LABELS, SCORES, predictions="logits")
    assert_agrees(accumulator.merge(other).compute(), expected)


POINTS = RNG.normal(size=(100, 3)) + LABELS[:, None]
ANALYSES = {
    "groups": lambda y, p, x: gpumetrics.evaluate_groups(
        ["roc_auc", "r2"], y, p, np.arange(100) % 3
    ),
    "interval": lambda y, p, x: vars(
        gpumetrics.confidence_interval("r2", y, p, n_resamples=20, random_state=0)
    ),
    "clusterings": lambda y, p, x: vars(gpumetrics.compare_clusterings(x, {2: y}).scores[2]),
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_analysis(on_side_stream, analysis):
    data = LABELS, SCORES, POINTS
    assert_agrees(analysis(*map(on_side_stream, data)), analysis(*data))
