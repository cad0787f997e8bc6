"""Input that a library's own conversion would change, blow up or choke on."""

import collections
import datetime
import decimal
import pickle
import tracemalloc

import jax
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from jax.experimental import sparse as jax_sparse

import gpumetrics as gm
from gpumetrics import retrieval

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DICTIONARY = pa.array(["a", None, "b"]).dictionary_encode()
HUGE = 2**60
Site = collections.namedtuple("Site", "number name")
SITES = [Site(0, "a"), Site(0, "a"), Site(1, "b"), Site(1, "b")]
WITH_A_GAP = {
    "dictionary": DICTIONARY,
    "dictionary in chunks": pa.chunked_array([DICTIONARY[:2], pa.array(["b"]).dictionary_encode()]),
    "dictionary in a table": pa.table({"y": DICTIONARY}),
    "dictionary in pandas": pd.Series(pd.arrays.ArrowExtensionArray(DICTIONARY)),
    "null in a dictionary": pa.DictionaryArray.from_arrays([0, 1, 2], ["a", None, "b"]),
    "dictionary of numbers": pa.table({"y": pa.array([0, None, 1]).dictionary_encode()}),
    "Arrow's scalars": list(pa.array([0, None, 1])),
    "Polars categorical": pl.Series(["a", None, "b"], dtype=pl.Categorical),
    "Polars enum": pl.Series(["a", None, "b"], dtype=pl.Enum(["a", "b"])),
    "variable-width strings": np.array(["a", None, "b"], np.dtypes.StringDType(na_object=None)),
    "masked scalars": list(np.ma.masked_equal([0, 9, 1], 9)),
    "masked rows": list(np.ma.masked_equal([[0], [9], [1]], 9)),
    "times": pd.Series(pd.to_datetime(["2001", None, "2002"]).as_unit("ns")),
    "huge in pandas": pd.Series([HUGE, None, HUGE + 1], dtype="Int64"),
    "huge in Polars": pl.Series([HUGE, None, HUGE + 1]),
    "huge in Arrow": pa.array([HUGE, None, HUGE + 1]),
    "lists in pandas": pd.Series([[0], None, [1]]),
    "lists in Polars": pl.Series([[0], None, [1]]),
    "lists in Arrow": pa.array([[0], None, [1]]),
}
GOOD = [0, 1, 1]
EACH_ARGUMENT = {
    "y_true": lambda bad: gm.accuracy_score(bad, GOOD),
    "y_pred": lambda bad: gm.evaluate("accuracy", GOOD, bad),
    "sample_weight": lambda bad: gm.accuracy_score(GOOD, GOOD, sample_weight=bad),
    "mask": lambda bad: gm.Accumulator("accuracy").update(GOOD, GOOD, mask=bad),
    "groups": lambda bad: gm.evaluate_groups("accuracy", GOOD, GOOD, bad),
    "query": lambda bad: retrieval.ndcg(GOOD, GOOD, query=bad),
    "subjects": lambda bad: gm.confidence_interval("accuracy", GOOD, GOOD, subjects=bad),
    "labels": lambda bad: gm.silhouette_score(np.eye(3), bad),
    "X": lambda bad: gm.silhouette_score(bad, GOOD),
}


@pytest.mark.parametrize("container", WITH_A_GAP)
def test_no_conversion_hides_a_missing_value(container):
    for name, call in EACH_ARGUMENT.items():
        with pytest.raises(ValueError, match=f"^{name} contains .*missing value"):
            call(WITH_A_GAP[container])


@pytest.mark.parametrize("container", WITH_A_GAP)
def test_the_labels_beside_a_masked_gap_stay_apart(container):
    scores = gm.evaluate("rand_score", WITH_A_GAP[container], GOOD, mask=[True, False, True])
    assert scores == {"rand_score": 1}


@pytest.mark.parametrize(
    ("groups", "keys"),
    [
        (list(torch.tensor([0, 0, 1, 1])), [0, 1]),
        (pd.Series(list(torch.tensor([0, 0, 1, 1])), dtype=object), [0, 1]),
        ([torch.tensor(0), 0, np.array(1), jax.numpy.array(1)], [0, 1]),
        (list(zip(torch.tensor([0, 0, 1, 1]), "aabb", strict=True)), [(0, "a"), (1, "b")]),
        (SITES, SITES[1:3]),
        (pd.Series(SITES), SITES[1:3]),
        ([torch.Size([0, 5])] * 2 + [torch.Size([1])] * 2, [(0, 5), (1,)]),
        (list(torch.tensor([[0, 5], [0, 5], [1, 5], [1, 5]])), [(0, 5), (1, 5)]),
        ([pa.array([0, 0, 1, 1]), pa.array(list("aabb"))], [(0, "a"), (1, "b")]),
        (pa.DictionaryArray.from_arrays([0, 0, 1, 1], ["z", "a"], ordered=True), ["z", "a"]),
    ],
)
def test_groups_go_by_value(groups, keys):
    scores = gm.evaluate_groups("accuracy", [1, 1, 1, 1], [1, 0, 1, 1], groups)
    assert list(scores.items()) == [(keys[0], {"accuracy": 0.5}), (keys[1], {"accuracy": 1})]


NEARLY_ALIKE = [
    (b"a", b"a\0"),
    ("a", "a\0"),
    ("x" * 100, "x" * 101),
    (HUGE, HUGE + 1),
    (float(HUGE), HUGE + 1),
    (np.int64(HUGE), np.uint64(HUGE + 1)),
    (decimal.Decimal(HUGE), decimal.Decimal(HUGE + 1)),
    (decimal.Decimal(10**25), decimal.Decimal(10**25 + 1)),
    (torch.tensor(2.0**24), torch.tensor(2**24 + 1)),
    (np.timedelta64(1, "s"), np.timedelta64(1, "ms")),
    (datetime.datetime(2001, 1, 1), datetime.datetime(2001, 1, 1, microsecond=1)),
]


@pytest.mark.parametrize("pair", NEARLY_ALIKE, ids=lambda pair: f"{pair[1]!r:.30}")
@pytest.mark.parametrize("repeats", [2, 3000])
def test_no_dtype_merges_two_labels(pair, repeats):
    labels = list(pair) * repeats
    for held in labels, np.fromiter(labels, object), [[label] for label in labels]:
        assert gm.adjusted_rand_score(held, [0, 1] * repeats) == 1


@pytest.mark.parametrize("hold", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("pair", [*NEARLY_ALIKE[:4], NEARLY_ALIKE[6]], ids=repr)
def test_no_column_merges_two_labels(pair, hold):
    assert gm.adjusted_rand_score(hold(list(pair) * 300), [0, 1] * 300) == 1


@pytest.mark.parametrize("odd", ["a\0", "x" * 2000], ids=["null", "long"])
def test_an_odd_string_streams_beside_plain_ones(odd):
    accumulator = gm.Accumulator("confusion_matrix")
    accumulator.update(np.array(["a", "z"]), ["a", "a"])
    accumulator.update([odd, "a"], [odd, odd])
    resumed = gm.Accumulator("confusion_matrix")
    resumed.load_state_dict(pickle.loads(pickle.dumps(accumulator.state_dict())))
    resumed.update(["z"], ["z"])
    assert resumed.compute()["confusion_matrix"].tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert gm.recall_score([odd, odd, "a"], [odd, "a", "a"], pos_label=odd) == 0.5


@pytest.mark.parametrize("distinct", [3, 20_000])
@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, lambda each: [[x] for x in each]])
def test_one_long_label_does_not_widen_the_others(hold, distinct):
    short = [str(index % distinct) for index in range(20_000)]
    labels = hold(["x" * 2000, *short[1:]])
    tracemalloc.start()
    try:
        assert gm.accuracy_score(labels, short) == 1 - 1 / 20_000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6  # at one width they take 160 MB


@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, pa.array])
def test_lists_of_different_lengths_are_named(hold):
    with pytest.raises(ValueError, match="X has rows of different lengths"):
        gm.silhouette_score(hold([[0.0, 1.0], [2.0], [3.0, 4.0, 5.0]]), GOOD)


UNREADABLE = {
    "sparse": lambda: torch.eye(3).to_sparse(),
    "compressed": lambda: torch.eye(3).to_sparse_csr(),
    "nested": lambda: torch.nested.nested_tensor([torch.ones(2)] * 3),
    "meta": lambda: torch.ones(3, device="meta"),
    "packed": lambda: torch.ones(3, dtype=torch.uint8).view(torch.float4_e2m1fn_x2),
    "bits": lambda: torch.ones(3, dtype=torch.uint8).view(torch.bits8),
    "four bits": lambda: torch.ones(3, dtype=torch.uint8).view(torch.uint4),
    "sparse JAX": lambda: jax_sparse.BCOO(([1.0], [[0]]), shape=(3,)),
    "random keys": lambda: jax.random.split(jax.random.key(0), 3),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_array_is_named(kind):
    bad = UNREADABLE[kind]()
    for name, call in EACH_ARGUMENT.items():
        with pytest.raises(TypeError, match=f"^{name} "):
            call(bad)


@pytest.mark.parametrize("kind", ["sparse", "nested"])
def test_an_unreadable_tensor_is_named_in_a_running_stream(kind):
    accumulator = gm.Accumulator("mae")
    accumulator.update(torch.eye(3), torch.eye(3))
    with pytest.raises(TypeError, match=r"^y_pred is a .*tensor"):
        accumulator.update(torch.eye(3), UNREADABLE[kind]())
    assert accumulator.compute() == {"mae": 0}


@pytest.mark.parametrize(
    "dtype", ["float8_e5m2", "float8_e4m3fn", "float4_e2m1fn", "int4", "uint2"]
)
def test_narrow_dtypes_give_their_values(dtype):
    values = np.array([0, 1, 1]).astype(getattr(ml_dtypes, dtype))
    held = [values, list(values), jax.numpy.asarray(values)]
    if dtype.startswith("float8"):
        held.append(torch.tensor(GOOD).to(getattr(torch, dtype)))
    for narrow in held:
        accumulator = gm.Accumulator(["mae", "roc_auc"])
        for _ in range(2):
            accumulator.update(np.array([0, 1, 0]), narrow)
        assert accumulator.compute() == {"mae": 1 / 3, "roc_auc": 0.75}
        assert gm.best_threshold("f1", GOOD, narrow).value == 1


def test_an_own_term_gets_lists_as_the_reader_reads_them():
    same = gm.mean_of(lambda y, p: y == p)
    assert same(["a", "a\0"], ["a", "a"]) == 0.5
    assert same([0, 1], list(torch.ones(2, requires_grad=True))) == 0.5


@pytest.mark.parametrize("hold", [pa.array, pl.Series, pd.Series])
def test_stability_draws_rows_of_a_column_of_lists(hold):
    def fit_predict(rows):
        return pa.array([int(x > 5) for (x,) in pl.Series(rows).to_list()])

    X = hold([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])
    assert gm.cluster_stability(X, fit_predict, n_resamples=2, random_state=0).score == 1


@pytest.mark.parametrize("first", [1, 1.0, np.float64(1)], ids=repr)
@pytest.mark.parametrize("hold", [list, lambda items: np.fromiter(items, object)])
def test_the_last_object_counts_as_much_as_the_first(first, hold):
    many = [first] * 5000
    assert gm.max_error(hold([*many, 1.5]), np.ones(5001)) == 0.5
    with pytest.raises(ValueError, match="y_true mixes numbers"):
        gm.accuracy_score(hold([*many, "1"]), np.ones(5001))


@pytest.mark.parametrize("argument", EACH_ARGUMENT)
@pytest.mark.parametrize("container", [list, collections.deque, collections.UserList])
def test_a_list_that_contains_itself_is_refused(argument, container):
    endless = container()
    endless.extend([endless] * 3)
    with pytest.raises(ValueError, match=f"{argument} contains itself"):
        EACH_ARGUMENT[argument](endless)


def test_user_strings_are_strings():
    plain = ["cat", "dog", "cat"]
    wrapped = list(map(collections.UserString, plain))
    assert gm.accuracy_score(wrapped, ["cat", "dog", "dog"]) == 2 / 3
    assert gm.accuracy_score(["cat", *wrapped[1:]], plain) == 1
    assert gm.silhouette_score([[0], [1], [0]], wrapped) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match=r"y_true must be an array.*not UserString"):
        gm.accuracy_score(wrapped[0], plain)
