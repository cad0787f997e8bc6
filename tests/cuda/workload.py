"""A short run of every kernel, for sanitizers: chiefly the table's rows marked `sanitize`.

`python -m tests.cuda.workload [METRIC]` runs it on a GPU, or else on the emulated device.
"""

import sys
import warnings

import numpy as np

import gpumetrics
from tests import emulation
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cases import all_cases
from tests.emulation import device
from tests.regression.feeding import run_grouped

CASES = [case for case in all_cases() if case.sanitize]


def check(case):
    dtype, size = case.dtypes[0], case.sizes[-1]
    print(case.id, dtype, size, flush=True)
    result = case.run(BACKENDS["cupy"], dtype, size)
    assert_agrees(result, case.expected(dtype, size), rtol=case.rtol, atol=case.atol)


def check_stream_of_logits():
    """The argmax of wide rows and the score histogram, which only an Accumulator launches."""
    labels = np.arange(140) % 70
    logits = np.random.default_rng(0).normal(size=(140, 70)).astype(np.float32)
    logits[np.arange(100), labels[:100]] += 5
    metrics = ["accuracy", "cohen_kappa_score", "log_loss", "roc_auc_ovr"]
    on_host, on_gpu = (
        gpumetrics.evaluate(
            metrics, backend.array(labels), backend.array(logits), predictions="logits", exact=False
        )
        for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
    )
    assert_agrees(on_gpu, on_host, rtol=1e-6)


def check_layouts_of_logits():
    """Planes, short rows staged in shared memory, and a block for each long row."""
    rng = np.random.default_rng(0)
    for shape in [(2, 3, 4, 36), (301, 7), (3, 8203)]:
        logits = rng.normal(size=shape).astype(np.float32)
        labels = rng.integers(shape[1], size=logits[:, 0].shape)
        for metrics in (["accuracy"], ["accuracy", "log_loss", "top_2_accuracy"]):
            on_host, on_gpu = (
                gpumetrics.evaluate(metrics, labels, backend.array(logits), predictions="logits")
                for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
            )
            assert_agrees(on_gpu, on_host, rtol=1e-6)


def check_soft_targets():
    """A chance for each sample, then short and long distributions; all under a mask."""
    rng = np.random.default_rng(0)
    mask = rng.random(70) < 0.8
    for task, targets in [
        ("binary", rng.random(70)),
        ("multiclass", rng.dirichlet(np.ones(3), 70)),
        ("multiclass", rng.dirichlet(np.ones(40), 70)),
    ]:
        columns = targets, rng.normal(size=targets.shape)
        on_host, on_gpu = (
            gpumetrics.evaluate(
                ["log_loss", "n_samples"],
                *map(backend.array, columns),
                mask=backend.array(mask),
                predictions="logits",
                task=task,
            )
            for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
        )
        assert_agrees(on_gpu, on_host)


def check_ranked_logits():
    """Log-odds in a matrix, for a few classes, and in the pass over the negatives, for many."""
    for classes in (3, 40):
        labels = np.arange(80) % classes
        logits = np.random.default_rng(0).integers(3, size=(80, classes)).astype(np.float32)
        on_host, on_gpu = (
            gpumetrics.evaluate(["roc_auc"], labels, backend.array(logits), predictions="logits")
            for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
        )
        assert_agrees(on_gpu, on_host)


def check_precomputed_distances():
    positions, labels = np.arange(70.0), np.arange(70) % 3
    distances = abs(positions[:, None] - positions)
    on_host, on_gpu = (
        gpumetrics.silhouette_samples(backend.array(distances), labels, metric="precomputed")
        for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
    )
    assert_agrees(on_gpu, on_host)


def check_bootstrap():
    labels, scores = np.arange(300) % 2, np.random.default_rng(0).random(300)
    on_host, on_gpu = (
        gpumetrics.confidence_interval(
            "average_precision", labels, backend.array(scores), n_resamples=3, random_state=0
        )
        for backend in (BACKENDS["numpy"], BACKENDS["cupy"])
    )
    assert_agrees((on_gpu.low, on_gpu.high), (on_host.low, on_host.high))


def check_own_mean():
    y_true, y_pred = np.random.default_rng(0).random((2, 700, 3))
    for term in (lambda y, p: y * p, lambda y, p: y[:, 0] * p[:, 0]):
        on_host, on_gpu = (
            gpumetrics.mean_of(term)(*map(BACKENDS[name].array, (y_true, y_pred)))
            for name in ("numpy", "cupy")
        )
        assert_agrees(on_gpu, on_host)


def check_query_rows():
    """Tied, and in some queries with more relevant rows than a warp has room for."""
    rng = np.random.default_rng(0)
    columns = rng.poisson(1, 900), rng.integers(9, size=900) / 2, rng.geometric(0.4, 900)

    def scores_on(backend):
        true, pred, query = map(BACKENDS[backend].array, columns)
        return gpumetrics.evaluate(["ndcg@3", "map"], true, pred, query=query)

    assert_agrees(scores_on("cupy"), scores_on("numpy"))


def run(only=None):
    import cupy

    cupy.cuda.set_allocator(None)  # the pool would hide a small overrun
    warnings.simplefilter("ignore", UserWarning)
    for case in CASES:
        if only in (None, case.metric):
            check(case)
    if only:
        return
    print("beyond the table", flush=True)
    run_grouped(BACKENDS["cupy"])
    check_stream_of_logits()
    check_layouts_of_logits()
    check_soft_targets()
    check_ranked_logits()
    check_precomputed_distances()
    check_bootstrap()
    check_query_rows()
    check_own_mean()


if __name__ == "__main__":
    if not emulation.has_real_gpu():
        device.install()
    run(*sys.argv[1:])
    device.check()
