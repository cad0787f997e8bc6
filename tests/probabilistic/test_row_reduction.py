"""Accuracy and the terms of class scores from one shared pass, in every dtype and layout."""

import functools
import math
import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy.special import logsumexp

import gpumetrics as gm
from tests.backends import BACKENDS, column
from tests.dtypes import numpy_dtype

OVERRIDES = [column("numpy"), column("numba"), column("cupy")]
METRICS = {
    "table": gm.confusion_matrix,
    "log": gm.log_loss,
    "brier": functools.partial(gm.brier_score_loss, scale_by_half=False),
    "hinge": gm.hinge_loss,
    "top": functools.partial(gm.top_k_accuracy_score, k=2),
}
# Each takes (N, C, S) scores to the same values elsewhere in memory.
LAYOUTS = {
    "first": lambda scores: scores,
    "last": lambda scores: scores.transpose(0, 2, 1).copy().transpose(0, 2, 1),
    "reversed": lambda scores: scores[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "unaligned": lambda scores: scores[:, np.r_[0, : scores.shape[1]]].copy()[:, 1:],
}


@pytest.fixture
def backend(request):
    with BACKENDS[request.param].active() as active:
        yield active


def expected(true, logits, weights):
    """From (n, C) float64 logits."""
    n, classes = logits.shape
    is_own, own = np.arange(classes) == true[:, None], logits[np.arange(n), true]
    odds = np.exp(logits - logits.max(1, keepdims=True))
    total = odds.sum(1)
    ranks = classes - 1 - np.argmax(np.argsort(logits, kind="stable") == true[:, None], axis=1)
    terms = {
        "log": np.log(total) + logits.max(1) - own,
        "brier": ((odds / total[:, None] - is_own) ** 2).sum(1),
        "hinge": np.maximum(1 - own + np.where(is_own, -np.inf, logits).max(1), 0),
        "top": ranks < 2,
    }
    table = np.zeros((classes, classes))
    np.add.at(table, (true, logits.argmax(1)), weights)
    return {name: np.average(each, weights=weights) for name, each in terms.items()}, table


@pytest.mark.parametrize("backend", OVERRIDES, indirect=True)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape",
    [(300, 3, 1), (2, 19, 264), (3, 40, 24), (9, 100, 1), (2, 33, 3), (5, 1027, 1)],
    ids=str,
)
def test_every_layout_gives_the_metrics_of_the_samples_that_count(backend, dtype, shape):
    n, classes, entries = shape
    random = np.random.default_rng(classes)
    # Few values, both zeros among them, so that ties are common; and rows far from zero.
    logits = random.choice([-3, -1.5, -0.0, 0.0, 2.0**-20, 0.75, 2], shape)
    logits = (logits + random.choice([0, 0, -40, 31], (n, 1, entries))).astype(numpy_dtype(dtype))
    true, weights = random.integers(classes, size=(n, entries)), random.random((n, entries))
    keep = random.random((n, entries)) < 0.8
    rows = logits.transpose(0, 2, 1)
    terms, table = expected(true[keep], rows[keep].astype(np.float64), weights[keep])
    rows[~keep], true[~keep], weights[~keep] = np.nan, -7, np.inf
    tolerance = 1e-6 if classes >= 32 and dtype != "float64" else 1e-12
    metrics = METRICS
    if classes > 1000:  # a million cells are slow on the emulated device
        metrics, table = METRICS | {"table": gm.multilabel_confusion_matrix}, table.sum(0)

    for layout in LAYOUTS.values():
        scores = layout(backend.array(logits))
        extras = {"sample_weight": backend.array(weights), "mask": backend.array(keep)}
        options = {"predictions": "logits", "class_axis": 1}
        found = gm.evaluate(metrics, backend.array(true), scores, **extras, **options)
        counts = np.array(found.pop("table").tolist())
        counts = counts[:, :, 1].sum(1) if classes > 1000 else counts  # of each predicted class
        np.testing.assert_allclose(counts, table, rtol=1e-12)
        assert found == pytest.approx(terms, rel=tolerance)


@pytest.mark.parametrize("backend", [column("numba")], indirect=True)
@pytest.mark.parametrize("classes", [2, 3, 4, 5, 31, 255, 256])
@pytest.mark.parametrize("gap", [0, 1])
def test_wide_loads_take_nothing_from_beside_the_scores(backend, classes, gap):
    random = np.random.default_rng(classes)
    for n in (31, 32, 33, 36, 67):
        logits = np.full((n + 1, classes + gap), np.nan)[:n, :classes]
        logits[...], true = random.normal(size=logits.shape), random.integers(classes, size=n)
        terms, table = expected(true, logits, np.ones(n))
        metrics = {name: METRICS[name] for name in ("table", "log")}
        found = gm.evaluate(metrics, true, logits, predictions="logits")
        np.testing.assert_array_equal(found["table"], table)
        assert found["log"] == pytest.approx(terms["log"], rel=1e-12)


def exact_terms(own, others):
    """Log loss and the Brier score of one sample. `others` counts each other logit."""
    with mpmath.workdps(60):
        odds = {mpmath.exp(mpmath.mpf(float(x)) - float(own)): n for x, n in others.items()}
        rest, squares = (sum(n * each**power for each, n in odds.items()) for power in (1, 2))
        return float(mpmath.log1p(rest)), float((rest**2 + squares) / (1 + rest) ** 2)


@pytest.mark.parametrize("backend", [column("portable"), *OVERRIDES], indirect=True)
@pytest.mark.parametrize(
    ("own", "others"),
    [
        (30.3, {1.1: 1, -2.7: 40}),  # tiny losses
        (250.1, {-20.3: 7, -21.9: 33}),
        (3.1e38, {3.1e38: 3, -3.3e38: 40}),  # huge logits
        (-3.3e38, {3.1e38: 3, 0.3: 40}),
        (100_003.3, {100_001.1: 20, 99_990.7: 20}),
        (-7_000.3, {-7_009.1: 20, -7_020.7: 20}),
        # A vocabulary, whose many equal logits all round the same way.
        (41.7, {17.3: 1, 0.4321: 128_254}),
        (25.3, {12.1: 1, 0.1234: 128_254}),
        (60.9, {33.3: 1, 21.4321: 128_254}),
        (3.3, {-7.9: 1, -19.7654: 128_254}),
    ],
)
def test_float32_logits_are_within_a_millionth_however_small_the_loss(backend, own, others):
    own, others = np.float32(own), {np.float32(logit): n for logit, n in others.items()}
    row = np.r_[own, np.repeat(list(others), list(others.values()))]
    metrics = {name: METRICS[name] for name in ("log", "brier")}
    for true, logits in ((0, row), (len(row) - 1, row[::-1])):
        arrays = backend.array([true]), backend.array(logits[None].copy())
        found = gm.evaluate(metrics, *arrays, predictions="logits")
        assert tuple(found.values()) == pytest.approx(exact_terms(own, others), rel=1e-6, abs=0)


@pytest.mark.parametrize("backend", OVERRIDES, indirect=True)
@pytest.mark.parametrize("classes", [5, 70, 4100])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_bad_logits_are_found_in_any_column(backend, classes, dtype):
    for bad, place in [(np.nan, 0), (-np.nan, -1), (np.inf, 2), (np.nan, 1), (-np.inf, ...)]:
        logits = np.zeros((9, classes))
        logits[4, place] = bad
        arrays = backend.array(np.ones(9, int)), backend.array(logits, dtype)
        for metric in ("accuracy", "log_loss"):
            with pytest.raises(ValueError, match="y_pred contains NaN"):
                gm.evaluate([metric], *arrays, predictions="logits")


@pytest.mark.parametrize("backend", OVERRIDES, indirect=True)
@pytest.mark.parametrize("shape", [(2, 3, 40), (70, 7, 1), (6, 100, 1), (2, 17_000, 1)], ids=str)
def test_counts_alone_and_with_most_classes_ruled_out(backend, shape):
    random = np.random.default_rng(0)
    logits = random.choice([-np.inf] * 12 + [-70, -1, 1e-40, 2e-40], shape).astype(np.float32)
    logits[:, -2] = -71
    true = np.full(logits[:, 0].shape, shape[1] - 2)
    rows = logits.transpose(0, 2, 1).reshape(-1, shape[1]).astype(np.float64)
    options = {"predictions": "logits", "class_axis": 1}
    scores = backend.array(logits)
    found = gm.evaluate(["accuracy"], backend.array(logits.argmax(1)), scores, **options)
    assert found == {"accuracy": 1}
    found = gm.evaluate(["log_loss"], backend.array(true), scores, **options)
    assert found["log_loss"] == pytest.approx(np.mean(logsumexp(rows, 1) + 71), rel=1e-6)


@pytest.mark.emulated
def test_one_launch_from_which_each_statistic_drops_only_what_is_bad_for_it(cupy):
    from tests.emulation import device

    metrics = ["accuracy", "log_loss", "top_2_accuracy"]
    accumulator = gm.Accumulator(metrics, predictions="probabilities")
    true, scores = cupy.asarray([0, 2]), cupy.asarray([[0.5, 0.25, 0.25], [1.5, 0.5, 0]])
    accumulator.update(true, scores)
    with device.recording() as log:
        accumulator.update(true, scores)
    assert len(log.launches) == 1
    with pytest.warns(UserWarning, match="In batch 1 .* not a probability"):
        found = accumulator.compute(skip_invalid=True)
    assert list(found.values()) == pytest.approx([1, math.log(2), 0.5])


@pytest.mark.parametrize("name", ["numpy", "numba"])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_bfloat16_logits_are_not_copied(name, library):
    logits = BACKENDS[library].array(np.zeros((512, 8192)), "bfloat16")
    true, accumulator = (
        np.zeros(512, int),
        gm.Accumulator(["accuracy", "log_loss"], predictions="logits"),
    )
    with BACKENDS[name].active():
        gm.evaluate(["accuracy", "log_loss"], true, logits, predictions="logits")  # compiles
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("torch.Tensor.float", None)  # tracemalloc cannot see torch's memory
            tracemalloc.start()
            for _ in range(2):
                accumulator.update(true, logits)
            gm.top_k_accuracy_score(true, logits, labels=np.arange(8192))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    assert peak < 512 * 8192 * 2
    assert accumulator.compute() == pytest.approx({"accuracy": 1, "log_loss": math.log(8192)})


@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("metrics", [["accuracy", "log_loss"], ["accuracy", "roc_auc_ovr"]])
@pytest.mark.parametrize("true", [[0, 2, 1], [[1, 0, 1], [0, 1, 1], [1, 1, 0]]])
def test_every_other_reader_of_bfloat16_gets_floats(library, metrics, true):
    logits = np.array([[2, -1, 0.5], [0, 1, 0.25], [-3, 4, 1]])
    accumulator = gm.Accumulator(metrics, predictions="logits")
    for _ in range(2):
        accumulator.update(np.array(true), BACKENDS[library].array(logits, "bfloat16"))
    assert accumulator.compute() == pytest.approx(
        gm.evaluate(metrics, true, logits, predictions="logits"), rel=1e-12
    )


@pytest.mark.parametrize("backend", OVERRIDES[:2], indirect=True)
@pytest.mark.parametrize("shape", [(600, 1000, 1), (2, 5, 70_000), (1, 300, 2000)], ids=str)
def test_blocks_chunks_and_threads_keep_the_samples_in_order(backend, shape):
    n, classes, entries = shape
    random = np.random.default_rng(0)
    logits, weights = random.standard_normal(shape, np.float32), random.random((n, entries))
    true = random.integers(-1, classes, size=(n, entries))
    keep = true >= 0
    rows = logits.transpose(0, 2, 1)[keep].astype(np.float64)
    terms, table = expected(true[keep], rows, weights[keep])
    options = {"predictions": "logits", "class_axis": 1, "ignore_index": -1}
    score = functools.partial(gm.evaluate, y_true=true, y_pred=logits, sample_weight=weights)
    found = score(METRICS, **options)
    np.testing.assert_allclose(found.pop("table"), table)
    assert found == pytest.approx(terms, rel=1e-6)
    np.testing.assert_allclose(score({"alone": gm.confusion_matrix}, **options)["alone"], table)


def test_an_update_reads_wide_logits_once(monkeypatch):
    from gpumetrics._kernels.scores import reduction

    calls, reduce_rows = [], reduction.reduce_rows
    monkeypatch.setattr(reduction, "reduce_rows", lambda *a: calls.append(a) or reduce_rows(*a))
    metrics = ["accuracy", "f1_macro", "log_loss", "brier_score", "top_5_accuracy", "ece"]
    accumulator = gm.Accumulator(metrics, predictions="logits")
    for _ in range(3):
        accumulator.update(np.arange(8), np.eye(8, 1000))
    assert len(calls) == 3
    assert accumulator.compute()["accuracy"] == 1


@pytest.mark.parametrize("backend", [column("portable"), *OVERRIDES], indirect=True)
@pytest.mark.parametrize("shape", [(6, 70, 1), (2, 5, 40)], ids=str)
def test_soft_targets_where_classes_are_ruled_out(backend, shape):
    random = np.random.default_rng(0)
    logits, targets = random.normal(100, 3, shape), random.random(shape)
    logits[:, 1], targets[:, 1] = -np.inf, 0
    targets /= targets.sum(1, keepdims=True)
    logs = np.where(targets > 0, logits - logsumexp(logits, 1, keepdims=True), 0)
    options = {"predictions": "logits", "task": "multiclass", "class_axis": 1}
    found = gm.evaluate("log_loss", backend.array(targets), backend.array(logits), **options)
    assert found["log_loss"] == pytest.approx(-(targets * logs).sum(1).mean(), rel=1e-12)
