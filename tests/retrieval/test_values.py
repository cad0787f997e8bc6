"""Ties, masks, cutoffs and dtypes, on every back end."""

import math
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics import retrieval
from tests.agreement import assert_agrees
from tests.backends import BACKENDS, column
from tests.retrieval.reference import NAMES, brute_force, trec_eval

KERNELS = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "numba", "torch-native", "strict", "cupy"))], indirect=True
)
BOTH_FORMS = pytest.mark.parametrize("flat", [False, True], ids=["matrix", "flat"])
OVERRIDES = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "numba", "cupy"))], indirect=True
)


def every_measure(*cutoffs):
    return {(name, k): partial(getattr(retrieval, name), k=k) for name in NAMES for k in cutoffs}


@KERNELS
@pytest.mark.parametrize("form", ["padded", "flat"])
def test_ragged_tied_lists_give_the_mean_over_all_orders(backend, form):
    rng = np.random.default_rng(0)
    gains, scores = rng.choice([0, 0, 0.5, 3], (20, 6)), rng.choice([-np.inf, -0.0, 0, 1], (20, 6))
    mask, ids = rng.random((20, 6)) < 0.7, np.arange(120).reshape(20, 6) // 6 * 2**40 - 2**43
    mask[3], gains[4], gains[5] = False, 0, 1
    metrics = every_measure(1, 2, 4, 9, None)
    expected = {
        (name, k): brute_force(name, gains[mask], scores[mask], query=ids[mask], k=k)
        for name, k in metrics
    }
    gains[~mask] = scores[~mask] = np.nan
    data = {"y_true": gains, "y_pred": scores, "mask": mask}
    if form == "flat":
        order = rng.permutation(120)
        data = {name: each.ravel()[order] for name, each in (data | {"query": ids}).items()}
    data = {name: backend.array(each) for name, each in data.items()}
    assert_agrees(gm.evaluate(metrics, **data), expected)


@OVERRIDES
@pytest.mark.parametrize(
    ("items", "share", "levels", "cutoffs"),
    [
        (700, 0.5, 3, (5, None)),
        (700, 0.5, 300, (1, 2, 3, 5, 8, 13, 21, 34, 100)),
        (700, 0.9, 1, (10,)),
        (5000, 0.3, 4, (10,)),
        (5000, 0.01, 2000, (20, 300)),
        (5000, 0.05, 2000, (1, 30)),
    ],
)
def test_long_lists_with_ties_agree_with_the_portable_code(backend, items, share, levels, cutoffs):
    rng = np.random.default_rng(items)
    gains = rng.integers(1, 4, (2, items)) * (rng.random((2, items)) < share)
    scores = np.float32(rng.integers(levels, size=(2, items)) - levels // 2)
    scores[1, rng.random(items) < 0.5] = -np.inf
    scores[0].sort()  # the worst order for a running selection
    gains[1, ::7] = -100
    score = partial(gm.evaluate, every_measure(*cutoffs), ignore_index=-100)
    result = score(backend.array(gains), backend.array(scores))
    with BACKENDS["portable"].active():
        assert_agrees(result, score(gains, scores))


@OVERRIDES
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_the_first_places_of_long_lists_agree_with_the_portable_code(backend, dtype):
    rng, shape = np.random.default_rng(0), (9, 1003)
    gains = rng.integers(-1, 4, shape) * (rng.random(shape) < 0.02)
    scores, mask = rng.integers(-300, 0, shape).astype(dtype), rng.random(shape) < 0.9
    lowest = (np.finfo if dtype == "float32" else np.iinfo)(dtype).min
    gains[:, [1, -1]], mask[:, [1, -1]] = 2, True
    scores[0, -3:] = 5  # a tie for the first place, at the very end
    scores[1, 2:] = lowest
    scores[2, 2:] = -np.inf if dtype == "float32" else lowest
    scores[3, ::9] = 0  # a tie that goes on far below the cutoff
    mask[4, 3:] = mask[5] = gains[6] = False
    scores[~mask] = 7
    score = partial(gm.evaluate_groups, every_measure(1, 7))
    data = gains, scores, np.arange(9) % 7
    result = score(*map(backend.array, data), mask=backend.array(mask))
    with BACKENDS["portable"].active():
        assert_agrees(dict(result), dict(score(*data, mask=mask)))


@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
@pytest.mark.parametrize("shape", [(5000, 30), (15, 40_000)])
def test_many_queries_or_items_agree_with_a_sort(backend, shape):
    rng = np.random.default_rng(0)
    gains, scores = rng.random(shape) < 0.1, rng.random(shape)
    expected = np.take_along_axis(gains, np.argsort(-scores)[:, :5], axis=1).mean()
    assert_agrees(retrieval.precision(gains, scores, k=5), expected)


@pytest.mark.cuda
@BOTH_FORMS
def test_a_query_too_long_for_the_kernel_is_sorted(cupy, monkeypatch, flat):
    monkeypatch.setattr("gpumetrics._kernels.retrieval.totals_cuda._LONGEST", 5)
    gains, scores = np.random.default_rng(0).integers(3, size=(2, 24) if flat else (2, 4, 6))
    query = np.arange(24) % 4 if flat else None
    result = retrieval.average_precision(cupy.asarray(gains), cupy.asarray(scores), query=query)
    assert_agrees(result, brute_force("average_precision", gains, scores, query=query))


@KERNELS
def test_shuffled_rows_agree_with_trec_eval(backend):
    rng = np.random.default_rng(0)
    gains, scores, ids = rng.poisson(0.3, 600), rng.normal(size=600), rng.geometric(0.1, 600)
    for name, k in [("ndcg", 10), ("reciprocal_rank", None), ("average_precision", None)]:
        function = partial(getattr(retrieval, name), k=k)
        result = function(backend.array(gains), backend.array(scores), query=backend.array(ids))
        assert_agrees(result, trec_eval(name, gains, scores, query=ids, k=k))


def evaluated(backend, metrics, flat, **matrices):
    """Of a row per query, or of the same as flat rows with ids."""
    arrays = {name: np.asarray(each) for name, each in matrices.items()}
    if flat:
        arrays["query"] = np.indices(arrays["y_true"].shape)[0]
        arrays = {name: each.ravel() for name, each in arrays.items()}
    return gm.evaluate(metrics, **{name: backend.array(each) for name, each in arrays.items()})


@KERNELS
@BOTH_FORMS
@pytest.mark.parametrize(
    "scores",
    [
        np.float32([3e-45, 1e-45, 0, -1e-45]),
        np.int64([2**62 + 1, 2**62, -(2**63), -(2**63)]),
        np.uint8([255, 128, 0, 0]),
    ],
    ids=["subnormal", "int64", "uint8"],
)
def test_close_scores_do_not_tie(backend, flat, scores):
    data = {"y_true": [[0, 1, 1, 1]], "y_pred": [scores], "mask": [[True, True, True, False]]}
    assert_agrees(evaluated(backend, ["map"], flat, **data), {"map": (1 / 2 + 2 / 3) / 2})


@KERNELS
@BOTH_FORMS
def test_a_top_k_list_with_nothing_relevant_is_a_miss(backend, flat):
    data = {"y_true": [[1, 0], [0, 0], [0, 0], [0, 0]], "y_pred": [[0.9, 0.8]] * 4}
    names = ["hit_rate@2", "recall@2", "ndcg@2", "precision@1", "mrr", "map"]
    expected = dict.fromkeys(names, 0.25) | {"query_auc": 1.0}
    assert evaluated(backend, list(expected), flat, **data) == expected


@KERNELS
@BOTH_FORMS
@pytest.mark.parametrize("items", [4, 1500])
def test_what_was_not_retrieved_is_relevant_and_never_a_hit(backend, flat, items):
    gains, scores = np.zeros((2, items)), np.full((2, items), -np.inf, np.float32)
    gains[:, 1:3], scores[0, :2] = 1, (2, 1)  # the second query retrieves nothing
    second, others = 1 / np.log2(3), items - 2
    first_query = {
        "ndcg": second / (1 + second),
        "recall": 1 / 2,
        "hit_rate": 1,
        "reciprocal_rank": 1 / 2,
        "average_precision": 1 / 4,
    }
    for k in (3, None):
        expected = {(name, k): value / 2 for name, value in first_query.items()}
        expected["precision", k] = 1 / (k or 2) / 2
        expected["auc", k] = (0.75 * (others - 1) / others + 0.5) / 2
        result = evaluated(backend, every_measure(k), flat, y_true=gains, y_pred=scores)
        assert_agrees(result, {key: expected[key] for key in result})


@KERNELS
@BOTH_FORMS
def test_ndcg_does_not_depend_on_the_unit_of_the_gains(backend, flat):
    gains, scores = np.float64([[0, 1, 1, 1, 1]] * 3), [[5, 4, 4, 2, 1]] * 3
    expected = {"ndcg": brute_force("ndcg", gains, scores), "recall@3": 0.5}
    least = 2.0**-1022 if backend.library == "cupy" else 5e-324  # the emulator flushes subnormals
    gains *= np.array([[1e308], [1], [least]])
    gains[0, 0] = -1e308
    assert_agrees(evaluated(backend, list(expected), flat, y_true=gains, y_pred=scores), expected)
    uneven = {"y_true": [[1e308, 1e-300]], "y_pred": [[1, 2]]}
    assert evaluated(backend, ["recall@1"], flat, **uneven) == {"recall@1": 0.5}


@KERNELS
@BOTH_FORMS
@pytest.mark.parametrize(
    ("side", "bad"), [(0, np.nan), (0, -np.inf), (1, np.nan), (1, -np.nan), (1, np.inf)]
)
def test_a_bad_value_raises_and_loses_nothing(backend, flat, side, bad):
    def given(data):
        ids = {"query": backend.array([0, 0, 1, 1])} if flat else {}
        true, pred = (backend.array(each.ravel() if flat else each) for each in data)
        return {"y_true": true, "y_pred": pred, **ids}

    good = np.array([[[0.0, 1], [0, 0]], [[2, 1], [1, 2]]])
    spoilt = good.copy()
    spoilt[side, 1, 0] = bad
    accumulator = gm.Accumulator({"mrr": partial(retrieval.reciprocal_rank, empty="skip")})
    accumulator.update(**given(good))
    refusal = pytest.raises(ValueError, match=f"{('y_true', 'y_pred')[side]} contains NaN")
    if not backend.defers_faults:
        with refusal:
            accumulator.update(**given(spoilt))
        assert accumulator.compute() == {"mrr": 0.5}
        return
    accumulator.update(**given(spoilt))
    with refusal:
        accumulator.compute()
    with pytest.warns(UserWarning, match="left out"):
        assert_agrees(accumulator.compute(skip_invalid=True), {"mrr": 1 / 3 if flat else 0.5})


@OVERRIDES
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_every_score_of_a_long_list_is_checked_unless_masked(backend, dtype):
    gains, scores = np.arange(3000)[None] == 1, -np.arange(3000, dtype=dtype)[None]
    for bad in (np.nan, -np.nan, np.inf):
        scores[0, 2900] = bad
        true, pred, mask = map(backend.array, (gains, scores, np.isfinite(scores)))
        with pytest.raises(ValueError, match="y_score contains NaN"):
            retrieval.reciprocal_rank(true, pred, k=2)
        assert gm.evaluate("mrr@2", true, pred, mask=mask) == {"mrr@2": 0.5}


def test_no_query_that_counts_is_undefined():
    with pytest.warns(UserWarning, match="none has a relevant row"):
        assert math.isnan(retrieval.ndcg([[0, 0]], [[1, 2]], empty="skip"))
    with pytest.warns(UserWarning, match="both relevant and other"):
        assert math.isnan(retrieval.auc([[1, 1]], [[1, 2]], empty="zero"))
    with pytest.warns(UserWarning, match="none has a relevant row"):
        assert math.isnan(gm.evaluate("map", [1], [1], query=[1], mask=[False])["map"])
    assert retrieval.ndcg([[0, 0]], [[1, 2]]) == 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (([1, 0], [1, 2]), {}, "flat rows with query="),
        (([2, 0], [[1, 2], [2, 1]]), {}, "one of the 2 items"),
        (([[1, 0]], [[1, 2]]), {"query": [0]}, "query is for flat rows"),
        (([1, 0], [1, 2]), {"query": [0]}, r"query has shape \(1,\)"),
        (([1, 0], [1, 2]), {"query": ["a", None]}, "query contains NaN or a missing"),
        ((["a", "b"], [1, 2]), {"query": [0, 0]}, "y_true must hold numbers"),
        (([], []), {"query": []}, "are empty"),
        (([[1, 0]], [[1, 2]]), {"k": 0}, "k must be"),
        (([[1, 0]], [[1, 2]]), {"empty": "one"}, "empty must be"),
    ],
)
def test_refusals_name_the_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        retrieval.ndcg(*data, **options)


@pytest.mark.parametrize(
    ("name", "function", "k"),
    [
        ("ndcg@2", retrieval.ndcg, 2),
        ("precision@2", retrieval.precision, 2),
        ("recall@2", retrieval.recall, 2),
        ("hit_rate@1", retrieval.hit_rate, 1),
        ("mrr", retrieval.reciprocal_rank, None),
        ("mrr@1", retrieval.reciprocal_rank, 1),
        ("map", retrieval.average_precision, None),
        ("map@3", retrieval.average_precision, 3),
        ("query_auc", retrieval.auc, None),
    ],
)
def test_a_name_is_its_metric(name, function, k):
    data = [[0, 1, 2, 0, 1], [1, 0, 0, 0, 0]], [[5, 4, 3, 2, 1]] * 2
    assert gm.evaluate([name], *data) == {name: function(*data, k=k)}


@pytest.mark.parametrize(("name", "meant"), [("NDCG@5", "ndcg@5"), ("recall@k", "recall@10")])
def test_a_slip_in_a_name_is_pointed_out(name, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        gm.Accumulator([name])
