"""Two sparse matrices give the values of dense ones through every call, and stay sparse."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.memory import at_most

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N, WIDTH = 30, 6
RNG = np.random.default_rng(0)
Y, P, Q = (RNG.random((3, N, WIDTH)) < 0.3).astype(np.int64)
IGNORING = np.where((RNG.random(Y.shape) < 0.2) | (np.arange(N) == 4)[:, None], -100, Y)
SCORES, KEEP = P * RNG.random(P.shape), np.arange(N) % 7 > 0
READINGS = {
    "plain": (Y, P, {}),
    "weights": (Y, P, {"sample_weight": np.arange(N) % 3 / 2}),
    "mask": (Y, np.where(KEEP[:, None], P, np.nan), {"mask": KEEP}),
    "ignored": (IGNORING, P, {"ignore_index": -100, "sample_weight": 1 + np.arange(N)}),
    "scores": (Y, SCORES, {"predictions": "probabilities", "threshold": 0.2}),
    "thresholds": (Y, SCORES, {"predictions": "probabilities", "threshold": np.arange(WIDTH) / 9}),
    "soft": (Y * RNG.random(Y.shape), P, {"task": "multilabel"}),
}
METRICS = ["accuracy", "f1_micro", "specificity_macro", "f1_samples", "specificity_samples"]


def through_every_call(y, p, q, options, metrics=METRICS, n_resamples=8):
    rows = np.arange(y.shape[0])
    data = {name: options[name] for name in options.keys() & {"sample_weight", "mask"}}
    every = [*metrics, "n_samples"]
    stream = gm.Accumulator(every, **{name: options[name] for name in options.keys() - data})
    for _ in range(2):
        stream.update(y, p, **data)
    each_row = partial(gm.multilabel_confusion_matrix, samplewise=True)
    results = [stream.compute(), gm.evaluate([*every, each_row], y, p, **options)]
    results.append(gm.evaluate_groups(every, y, p, rows // 3, **options))
    drawn = {"n_resamples": n_resamples, "random_state": 0, **options}
    for metric in metrics:
        results.append(dataclasses.asdict(gm.confidence_interval(metric, y, p, **drawn)))
        results.append(dataclasses.asdict(gm.compare(metric, y, p, q, **drawn)))
    by_subject = gm.confidence_interval(metrics[-1], y, p, subjects=rows % 10, **drawn)
    return [*results, dataclasses.asdict(by_subject)]


def without_names(results):
    return tuple({k: v for k, v in each.items() if not isinstance(v, str)} for each in results)


@pytest.mark.parametrize("reading", READINGS)
def test_sparse_agrees_with_dense(reading, monkeypatch):
    y, p, options = READINGS[reading]
    expected = through_every_call(y, p, Q, options)
    kind = csr_matrix if options else csr_array
    sparse = [type("NeverDense", (kind,), {"toarray": None})(each) for each in (y, p, Q)]
    assert_agrees(without_names(through_every_call(*sparse, options)), without_names(expected))


def test_bad_stored_values_and_weights_are_refused():
    with pytest.raises(ValueError, match=r"y_pred.*probability"):
        gm.evaluate("f1_micro", csr_array(Y), csr_array(2.0 * P), predictions="probabilities")
    with pytest.raises(ValueError, match="sample_weight"):
        gm.confidence_interval("f1_micro", csr_array(Y), csr_array(P), sample_weight=-np.ones(N))


def wide(matrix, repeats=20, width=100_000):
    matrix = csr_array(np.tile(matrix, (repeats, 1)))
    matrix.resize(matrix.shape[0], width)
    return matrix


def test_memory_is_of_the_order_of_the_entries_and_the_labels():
    y, p, q = map(wide, (Y, P, Q))
    options = {"mask": np.arange(y.shape[0]) > 0, "sample_weight": np.ones(y.shape[0])}
    with at_most(megabytes=100):  # one matrix would take 480
        results = through_every_call(y, p, q, options, ["f1_macro"], n_resamples=2)
    expected = gm.f1_score(y[1:, :WIDTH].toarray(), p[1:, :WIDTH].toarray(), average="macro")
    assert_agrees(results[-1]["estimate"], expected * WIDTH / y.shape[1])


@pytest.mark.emulated
def test_asking_for_a_gpu_does_not_make_them_dense():
    from tests.emulation import device

    with gm.use_device("cuda"), device.recording() as log:
        value = gm.f1_score(wide(Y), wide(P), average="micro")
    assert not log.uploads
    assert_agrees(value, gm.f1_score(Y, P, average="micro"))
