"""Batches whose dtypes differ give the value of one call, though promotion would round or wrap."""

import pickle

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column

BIG, TOP = 2**60, 2**64 - 1
# Pairs of batches of two values each, in which the four values rise.
RISING = {
    "int64, uint64": (np.int64([BIG, BIG + 1]), np.uint64([BIG + 2, BIG + 3])),
    "int64, high uint64": (np.int64([2**63 - 2, 2**63 - 1]), np.uint64([2**63, 2**63 + 1])),
    "negative, high uint64": (np.int64([-2, -1]), np.uint64([TOP - 1, TOP])),
    "float32, int64": (np.float32([1, BIG]), np.int64([BIG + 1, BIG + 2])),
    "negative int64, float64": (np.int64([-BIG - 2, -BIG - 1]), np.float64([-BIG, 3])),
    "float16, int32": (np.float16([1, 2048]), np.int32([2049, 2050])),
}
pytestmark = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "numba", "cupy"))], indirect=True
)


@pytest.fixture(params=RISING)
def rising(request):
    return RISING[request.param]


def assert_streams_to(expected, backend, metrics, *batches):
    """In one stream, across a merge, and across a checkpoint, from either end."""
    batches = [{name: backend.array(each) for name, each in batch.items()} for batch in batches]
    for first, second in (batches, batches[::-1]):
        whole, other, resumed = (gm.Accumulator(metrics) for _ in range(3))
        whole.update(**first)
        other.update(**second)
        resumed.load_state_dict(whole.state_dict())
        other.merge(whole)
        whole.update(**second)
        resumed.update(**second)
        stored = gm.Accumulator(metrics)
        stored.load_state_dict(pickle.loads(pickle.dumps(whole.state_dict())))
        for accumulator in (whole, other, resumed, stored):
            assert_agrees(accumulator.compute(), expected)


def test_different_query_ids_stay_apart(backend, rising):
    batches = [
        {"y_true": [hit, 0], "y_pred": [1.0, 2], "query": ids} for hit, ids in enumerate(rising)
    ]
    assert_streams_to({"mrr": 0.25}, backend, ["mrr"], *batches)


@pytest.mark.parametrize("ids", [(np.int64([BIG]), np.uint64([BIG])), ([2.0**63], [2**63])])
def test_equal_query_ids_are_one_query(backend, ids):
    batches = [{"y_true": [hit], "y_pred": [-hit], "query": each} for hit, each in enumerate(ids)]
    assert_streams_to({"mrr": 0.5}, backend, ["mrr"], *batches)


def test_scores_of_a_query_keep_their_order(backend, rising):
    batches = [{"y_true": [1, 0], "y_pred": scores, "query": [7, 7]} for scores in rising]
    assert_streams_to({"map": 0.5}, backend, ["map"], *batches)


def test_minus_infinity_beside_huge_integers_is_not_retrieved(backend):
    first = {"y_true": [1], "y_pred": [-np.inf], "query": [7]}
    second = {"y_true": [1, 0], "y_pred": [-BIG - 1, -BIG], "query": [7, 7]}
    assert_streams_to({"map": 0.25}, backend, ["map"], first, second)


def test_kept_scores_keep_their_order(backend, rising):
    batches = [{"y_true": [1, 0], "y_pred": scores} for scores in rising]
    expected = {"roc_auc": 0.25, "average_precision": 0.5}
    assert_streams_to(expected, backend, list(expected), *batches)


def test_a_curve_has_every_threshold_or_is_refused(backend):
    def precisions(name):
        accumulator = gm.Accumulator({"curve": gm.precision_recall_curve})
        for scores in RISING[name]:
            accumulator.update(backend.array([1, 0]), backend.array(scores))
        return accumulator.compute()["curve"][0]

    assert_agrees(precisions("int64, high uint64"), np.array([1 / 2, 1 / 3, 1 / 2, 0, 1]))
    with pytest.raises(ValueError, match="scores one dtype"):
        precisions("float32, int64")


def test_kept_values_keep_their_order(backend, rising):
    batches = [{"y_true": each, "y_pred": [2 * i, 2 * i + 1]} for i, each in enumerate(rising)]
    assert_streams_to({"spearman": 1.0}, backend, ["spearman"], *batches)


def test_kept_values_keep_their_differences(backend):
    batches = [{"y_true": each, "y_pred": each[::-1]} for each in RISING["int64, uint64"]]
    expected = {"median_absolute_error": 1.0, "d2_absolute_error_score": 0.0, "r2": 0.2}
    assert_streams_to(expected, backend, list(expected), *batches)


def n_labels(y_true, y_pred):
    return float(len({*y_true.tolist()}))


def test_labels_stay_apart(backend, rising):
    batches = [{"y_true": each, "y_pred": each[[0, 0]]} for each in rising]
    metrics = {"f1": "f1_macro", "ari": "adjusted_rand_score", "own": gm.from_samples(n_labels)}
    assert_streams_to({"f1": 1 / 3, "ari": 0.0, "own": 4.0}, backend, metrics, *batches)
