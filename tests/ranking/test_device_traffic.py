"""What the ranking kernels ask of a GPU."""

import re
from unittest import mock

import numpy as np
import pytest

import gpumetrics
from gpumetrics import roc_auc_score, roc_curve
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cases.ranking import binary, multilabel, tied

pytestmark = pytest.mark.emulated
CUPY = BACKENDS["cupy"]


@pytest.fixture
def recording():
    from tests.emulation import device

    return device.recording


def on_device(data, dtype="float32"):
    y, scores = data(np.random.default_rng(0), 5000)
    return CUPY.array(y), CUPY.array(scores, dtype)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("shapes", [((8,), (8,)), ((8,), (8, 5)), ((8, 5), (8, 5))])
def test_an_update_is_one_launch(recording, exact, shapes):
    y, logits = CUPY.array(np.ones(shapes[0], int)), CUPY.array(np.ones(shapes[1]), "bfloat16")
    arrays = y, logits, CUPY.array(np.ones(8)), CUPY.array(np.ones(8, bool))
    options = {"predictions": "logits", "ignore_index": -100, "exact": exact}
    accumulator = gpumetrics.Accumulator("average_precision", **options)
    batch = dict(zip(("y_true", "y_pred", "sample_weight", "mask"), arrays, strict=True))
    accumulator.update(**batch)
    with recording() as log:
        accumulator.update(**batch)
    assert (len(log.launches), log.syncs, log.uploads) == (1, [], [])


@pytest.mark.parametrize(
    ("data", "dtype", "options", "sorts"),
    [
        (binary, "float32", {}, 2),
        (binary, "bfloat16", {}, 0),
        (multilabel, "float32", {}, 2),
        (multilabel, "float32", {"average": "samples"}, 2),
    ],
)
def test_an_area_sorts_keys_only_and_downloads_little(recording, data, dtype, options, sorts):
    arrays = on_device(data, dtype)
    with recording() as log:
        roc_auc_score(*arrays, **options)
    assert [name for name in log.launches if "sort" in name] == ["thrust::sort"] * sorts
    assert len(log.syncs) <= 4
    assert sum(log.downloads) <= 256


def test_a_curve_stays_on_the_device(recording):
    arrays = on_device(binary)
    with recording() as log:
        roc_curve(*arrays)
    assert sum(log.downloads) <= 256


def assert_no_cupy_reduction(launches):
    """On a GPU, CuPy takes seconds to compile most of them, and scans floats in no fixed order."""
    reduction = re.compile(r"cupy_(sum|any|all|min|max|arg|count_nonzero|bsum|.*scan|scatter_add)")
    assert list(filter(reduction.match, launches)) == []


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "plain", "with_weights"),
    [
        ("roc_auc_score", (7, 3), (11, 3)),
        ("average_precision_score", (7, 3), (11, 3)),
        ("confusion_matrix_at_thresholds", (20, 2), (21, 3)),
        ("roc_curve", (29, 4), (30, 5)),
        ("precision_recall_curve", (27, 3), (28, 4)),
        ("det_curve", (28, 5), (29, 6)),
    ],
)
def test_launches_and_waits(recording, metric, plain, with_weights, weighted):
    arrays, weights = on_device(binary), CUPY.array(np.full(5000, 0.3)) if weighted else None
    roc_auc_score(*arrays)  # the first call of a process also probes the device
    with recording() as log:
        getattr(gpumetrics, metric)(*arrays, sample_weight=weights)
    launches, syncs = with_weights if weighted else plain
    assert len(log.launches) <= launches
    assert len(log.syncs) <= syncs
    assert_no_cupy_reduction(log.launches)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_weighted_sums_do_not_depend_on_the_schedule(dtype):
    from tests.emulation import device

    rng = np.random.default_rng(0)
    (y, scores), groups = tied(rng, 4200), CUPY.array(rng.integers(0, 3, 4200))
    data, weights = (CUPY.array(y), CUPY.array(scores, dtype)), CUPY.array(rng.random(4200))

    def results(seed):
        with device.schedule(seed):
            return (
                gpumetrics.average_precision_score(*data, sample_weight=weights),
                gpumetrics.evaluate_groups(["roc_auc"], *data, groups, sample_weight=weights),
                roc_curve(*data, sample_weight=weights),
            )

    assert_agrees(results(1), results(2), rtol=0, atol=0)


def test_ranked_rows_take_launches_of_bounded_work(recording):
    from gpumetrics._kernels.ranking import label_rankings_cuda

    assert label_rankings_cuda.rows_per_launch(512) < 10_000
    y, scores = multilabel(np.random.default_rng(0), 50)
    with (
        mock.patch.object(label_rankings_cuda, "rows_per_launch", return_value=20),
        recording() as log,
    ):
        result = gpumetrics.ndcg_score(CUPY.array(y), CUPY.array(scores))
    assert log.launches.count("reduce_ranked_rows") == 3
    assert_agrees(result, gpumetrics.ndcg_score(y, scores))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [3, 10, 300])
@pytest.mark.parametrize("kind", ["logits", "probabilities", "multilabel"])
def test_any_number_of_classes_takes_30_launches(recording, kind, classes, weighted):
    rng, rows = np.random.default_rng(0), 300
    y, scores = np.arange(rows) % classes, rng.dirichlet(np.ones(classes), rows)
    y = CUPY.array(np.eye(classes, dtype=int)[y] if kind == "multilabel" else y)
    weights = CUPY.array(rng.random(rows)) if weighted else None
    roc_auc_score(*on_device(binary))  # the first call of a process also probes the device
    scores = CUPY.array(scores, "float32")
    with recording() as log:
        if kind == "logits":
            gpumetrics.evaluate(["roc_auc_ovr"], y, scores, sample_weight=weights, predictions=kind)
        else:
            roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr")
    assert len(log.launches) <= 30
    assert_no_cupy_reduction(log.launches)
