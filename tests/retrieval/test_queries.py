"""Flat rows with ids: in streams, merges and groups."""

import datetime
import pickle

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.distributed.chunking import chunked
from tests.retrieval.reference import NAMES, brute_force
from tests.retrieval.test_values import KERNELS

METRICS = ["ndcg@3", "recall@5", "mrr", "map", "query_auc"]
RNG = np.random.default_rng(0)
GAINS, SCORES = RNG.poisson(0.5, 120), RNG.normal(size=120).round(1)
IDS = RNG.integers(11, size=120)
WORDS = np.array([f"q{each}" for each in IDS])


def at_once(rows=slice(None)):
    return gm.evaluate(METRICS, GAINS[rows], SCORES[rows], query=IDS[rows])


def fed(backend, ids, *parts):
    accumulator = gm.Accumulator(METRICS)
    for rows in parts:
        true, pred, query = (backend.array(each[rows]) for each in (GAINS, SCORES, ids))
        accumulator.update(true, pred, query=query)
    return accumulator


@KERNELS
@pytest.mark.parametrize("ids", [IDS, WORDS], ids=["numbers", "strings"])
def test_queries_span_batches_merges_and_checkpoints(backend, ids):
    first = fed(backend, ids, slice(1), slice(0), slice(1, 9), slice(9, 50))
    assert_agrees(first.compute(), at_once(slice(50)))
    first.merge(pickle.loads(pickle.dumps(fed(backend, ids, slice(50, 53), slice(53, 90)))))
    assert_agrees(first.compute(), at_once(slice(90)))
    true, pred, query = (backend.array(each[90:]) for each in (GAINS, SCORES, ids))
    first.update(true, pred, query=query)
    assert_agrees(first.compute(), at_once())


@pytest.mark.filterwarnings("ignore::UserWarning")  # of so few queries
@pytest.mark.parametrize(
    "ids",
    [
        IDS.astype(np.uint64) + 2**63,
        IDS.astype(np.float32),
        [2**63 * int(each % 2) + 2048 * int(each) for each in IDS],
        [2**64 * int(each) for each in IDS],
        IDS[:, None],
        [2**70 + int(each) for each in IDS],
        [datetime.date(2020, 1, 1 + each) for each in IDS],
        IDS.astype("datetime64[D]"),
        WORDS.astype(bytes),
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_ids_of_any_type(ids):
    accumulator = gm.Accumulator(METRICS)
    for rows in (slice(7), slice(7, 60), slice(60, None)):
        accumulator.update(GAINS[rows], SCORES[rows], query=ids[rows])
    assert_agrees(accumulator.compute(), at_once())
    interval = gm.confidence_interval("mrr", GAINS, SCORES, query=ids, n_resamples=200)
    assert interval.low < interval.estimate == pytest.approx(at_once()["mrr"], rel=1e-9)


@pytest.mark.parametrize("dtype", [None, "category"])
def test_ids_in_a_column(dtype):
    ids = pytest.importorskip("pandas").Series(WORDS, dtype=dtype)
    accumulator = gm.Accumulator(METRICS)
    for rows in (slice(7), slice(7, 60), slice(60, None)):
        accumulator.update(GAINS[rows], SCORES[rows], query=ids[rows])
    assert_agrees(accumulator.compute(), at_once())


@pytest.mark.parametrize("backend", ["numba"], indirect=True)
def test_more_ids_than_the_smallest_hash_table_holds(backend):
    ids = np.tile(np.arange(20_000) << 32, 2)
    assert (
        gm.retrieval.reciprocal_rank(np.arange(40_000) < 20_000, np.arange(40_000), query=ids)
        == 0.5
    )


@KERNELS
@pytest.mark.parametrize("bad", [np.nan, 0.5])
def test_an_id_must_be_whole_unless_masked(backend, bad):
    true, pred, ids = map(backend.array, ([0, 1, 0], [3.0, 2, 4], [1.0, 1, bad]))
    with pytest.raises(ValueError, match="query contains a missing value or a fraction"):
        gm.evaluate("mrr", true, pred, query=ids)
    mask = backend.array([True, True, False])
    assert gm.evaluate("mrr", true, pred, query=ids, mask=mask) == {"mrr": 0.5}


def test_a_masked_id_may_be_missing():
    result = gm.evaluate("mrr", [0, 1, 0], [3, 2, 4], query=["a", "a", None], mask=[1, 1, 0])
    assert result == {"mrr": 0.5}


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"y_true": [1], "y_pred": [1], "query": ["a"]}, "strings in query"),
        ({"y_true": [[1, 0]], "y_pred": [[1, 0]]}, "so far had .* numbers in query"),
        ({"y_true": [1], "y_pred": [1]}, "flat rows with query="),
        ({"y_true": [1], "y_pred": [1], "query": [1], "sample_weight": [-1]}, "negative"),
    ],
)
def test_a_batch_of_another_kind_is_refused_and_nothing_lost(batch, message):
    accumulator = gm.Accumulator(METRICS)
    accumulator.update(GAINS, SCORES, query=IDS)
    accumulator = pickle.loads(pickle.dumps(accumulator))
    with pytest.raises(ValueError, match=message):
        accumulator.update(**batch)
    assert_agrees(accumulator.compute(), at_once())


def test_other_metrics_go_beside_retrieval_but_not_alone():
    both = gm.evaluate(["mrr", "roc_auc"], GAINS > 0, SCORES, query=WORDS)
    assert_agrees(both, {"mrr": at_once()["mrr"], "roc_auc": gm.roc_auc_score(GAINS > 0, SCORES)})
    with pytest.raises(ValueError, match="only for retrieval metrics"):
        gm.evaluate(["average_precision"], GAINS > 0, SCORES, query=IDS)


def test_dask_lists_count_empty_queries_and_no_unretrieved_hit():
    gains, scores = GAINS.reshape(30, 4), np.where(SCORES < 0, -np.inf, SCORES).reshape(30, 4)
    for name in NAMES:
        result = getattr(gm.retrieval, name)(chunked(gains * 4e307, RNG), chunked(scores, RNG))
        assert_agrees(result, brute_force(name, gains, scores))


def test_dask_columns_are_refused():
    with pytest.raises(TypeError, match="query has no distributed form"):
        gm.retrieval.ndcg(chunked(GAINS, RNG), SCORES, query=IDS)


@pytest.mark.parametrize("backend", ["jax-native"], indirect=True)
def test_arrays_that_cannot_be_written_are_kept(backend):
    on_host = pickle.loads(pickle.dumps(fed(backend, IDS, slice(60), slice(60, None))))
    assert_agrees(on_host.compute(), at_once())


@KERNELS
def test_each_group_ranks_its_own_rows(backend):
    groups = np.where(IDS < 4, 0, np.arange(120) % 2 + 1)
    true, pred, labels, ids = map(backend.array, (GAINS, SCORES, groups, IDS))
    scores = gm.evaluate_groups(METRICS, true, pred, labels, query=ids)
    assert_agrees(dict(scores), {group: at_once(groups == group) for group in range(3)})


@KERNELS
def test_batches_of_lists_may_differ_in_width(backend):
    accumulator = gm.Accumulator(METRICS)
    for rows, width in ((slice(60), 12), (slice(60, None), 20)):
        accumulator.update(
            *(backend.array(each[rows].reshape(-1, width)) for each in (GAINS, SCORES))
        )
    ids = np.repeat(np.arange(8), [12] * 5 + [20] * 3)
    assert_agrees(accumulator.compute(), gm.evaluate(METRICS, GAINS, SCORES, query=ids))


@pytest.mark.emulated
@pytest.mark.parametrize("flat", [False, True])
def test_all_metrics_share_one_launch_and_no_update_waits(cupy, flat):
    from tests.emulation import device

    data = [cupy.asarray(each if flat else each.reshape(10, 12)) for each in (GAINS, SCORES)]
    ids, accumulator = cupy.asarray(IDS) if flat else None, gm.Accumulator(METRICS)
    for _ in range(2):
        with device.recording() as log:
            accumulator.update(*data, query=ids)
        assert (log.syncs, log.downloads, log.uploads) == ([], [], [])
    assert len(log.launches) == 1
    with device.recording() as log:
        accumulator.compute()
    assert sum("add_queries" in name for name in log.launches) == flat


@pytest.mark.emulated
def test_flat_rows_compile_no_cub_reduction(cupy):
    from tests.emulation import cub, device

    true, pred, ids = (cupy.asarray(np.tile(each, 2)) for each in (GAINS, SCORES, IDS))
    with cub.switched_on(), device.recording() as log:
        gm.evaluate(METRICS, true, pred, query=ids)
    assert cub.compiled_in(log) == []
