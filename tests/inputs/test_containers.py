"""Input as people hold it gives the result of a clean array, or an error that names the cause."""

import decimal
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases import all_cases
from tests.inputs.holders import COMMON, LAYOUTS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_the_host = pytest.mark.parametrize("backend", [column("numpy"), column("numba")], indirect=True)


ONE_PER_METRIC = list({case.metric: case for case in reversed(all_cases())}.values())


def assert_same_through(case, containers):
    arguments, keywords = case.make(case.dtypes[0], case.sizes[-1] if case.sizes[-1] < 500 else 257)
    expected = case.function(*arguments, **keywords, **case.options)
    originals = [array.copy() for array in (*arguments, *keywords.values())]
    for name, hold in containers.items():
        held = {key: hold(array) for key, array in keywords.items()}
        try:
            result = case.function(*map(hold, arguments), **held, **case.options)
            assert_agrees(result, expected, rtol=case.rtol, atol=case.atol)
        except Exception as error:
            error.add_note(f"with {name} input")
            raise
    for array, original in zip((*arguments, *keywords.values()), originals, strict=True):
        np.testing.assert_array_equal(array, original)


@pytest.mark.parametrize("case", ONE_PER_METRIC, ids=lambda case: case.metric)
def test_every_metric_takes_every_container(case, tmp_path):
    def memory_mapped(array):
        np.save(path := tmp_path / f"{id(array)}.npy", array)
        return np.load(path, mmap_mode="r")

    assert_same_through(case, {**COMMON, "memory-mapped": memory_mapped})


@pytest.mark.parametrize("backend", [column("numba")], indirect=True)
@pytest.mark.parametrize("case", ONE_PER_METRIC, ids=lambda case: case.metric)
def test_compiled_kernels_take_every_memory_layout(backend, case):
    assert_same_through(case, LAYOUTS)


CODES = np.array([0, 1, 2, 2, 1, 0, 2]), np.array([0, 2, 2, 2, 1, 1, 0])
WORDS = np.array(["", "b", "é"])
ORDERED_LABELS = {
    "strings": (WORDS, WORDS.astype(object)),
    "variable-width strings": (WORDS.astype("T"), WORDS),
    "whole floats": (np.array([-1.0, 0.0, 3.0]), np.array([-1, -0.0, 3], np.float32)),
    "narrow beside wide": (np.array([-128, 0, 127], np.int8), np.array([-128, 0, 127])),
    "huge, of two dtypes": (
        np.array([1, 2**62, 2**62 + 1]),
        np.array([1, 2**62, 2**62 + 1], np.uint64),
    ),
    "past int64": (np.array([0, 2**63, 2**64 - 1], np.uint64),) * 2,
    "past uint64": (np.array([-1, 2**70, 2**70 + 1], object),) * 2,
    "decimals": (np.array([decimal.Decimal(i) for i in range(3)]), np.arange(3)),
    "dates": (np.array(["2001-01-01", "2002-02-02", "2003-03-03"], "M8[D]"),) * 2,
}


@on_the_host
@pytest.mark.parametrize("labels", ORDERED_LABELS.values(), ids=ORDERED_LABELS)
def test_any_ordered_labels(backend, labels):
    y, p = (names[codes] for names, codes in zip(labels, CODES, strict=True))
    for function in (gm.confusion_matrix, gm.matthews_corrcoef, gm.adjusted_rand_score):
        assert_agrees(function(y, p), function(*CODES))
        assert_agrees(function(y.tolist(), p.tolist()), function(*CODES))


@pytest.mark.parametrize(
    "hold",
    [
        lambda words: pd.Series(words, dtype="string[pyarrow]"),
        lambda words: pd.Categorical(words, categories=["é", "unused", "b", ""]),
        lambda words: pd.Index(words),
        lambda words: pd.DataFrame({"label": words}),
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.Series(words, dtype=pl.Enum(["é", "b", ""])),
        lambda words: pa.array(words).dictionary_encode(),
    ],
)
def test_string_columns(hold):
    y, p = (WORDS[codes].tolist() for codes in CODES)
    assert_agrees(gm.confusion_matrix(hold(y), p), gm.confusion_matrix(*CODES))


def test_labels_that_float64_would_merge_stay_apart():
    y, p = np.array([2**53, 2**53 + 1]), np.array([2.0**53, 2.0**53])
    assert gm.accuracy_score(y, p) == 0.5
    assert gm.accuracy_score([-1, 2**63 + 1], [-1, 2**63]) == 0.5


@pytest.mark.parametrize(
    "sparse", [scipy.sparse.csr_matrix, scipy.sparse.coo_array, scipy.sparse.lil_array]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_indicators(sparse, weighted):
    rng = np.random.default_rng(0)
    y, p = rng.random((2, 40, 6)) < 0.3
    metrics = ["accuracy", "hamming_loss", "f1_samples", "multilabel_confusion_matrix"]
    weights = rng.random(40) if weighted else None
    expected = gm.evaluate(metrics, y, p, sample_weight=weights)
    assert_agrees(gm.evaluate(metrics, sparse(y), sparse(p), sample_weight=weights), expected)
    assert_agrees(gm.evaluate(metrics, sparse(y), p, sample_weight=weights), expected)


def test_sparse_indicators_are_not_made_dense():
    y = scipy.sparse.eye_array(10**6, format="csr")
    assert gm.f1_score(y, y, average="samples") == 1


def test_tensors_that_need_grad():
    p = torch.tensor([0.25, 0.5, 1.0], requires_grad=True)
    assert gm.mean_absolute_error([0, 0, 0], -p) == pytest.approx(1.75 / 3, rel=1e-15)


@pytest.mark.parametrize(
    "with_gap",
    [
        [0, None, 1],
        [0.0, float("nan"), 1.0],
        ["a", None, "b"],
        ["a", float("nan"), "b"],
        np.ma.masked_array([0, 1, 1], [0, 1, 0]),
        pd.Series([0, pd.NA, 1], dtype="Int64"),
        pd.Series([True, pd.NA, False], dtype="boolean"),
        pd.Series(["a", None, "b"], dtype="category"),
        pd.Series([0, None, 1], dtype="int64[pyarrow]"),
        pd.DataFrame({"y": pd.array([0, None, 1], dtype="Int64")}),
        pl.Series([0, None, 1]),
        pl.Series(["a", None, "b"]),
        pa.array([0, None, 1]),
    ],
    ids=lambda column: type(column).__name__,
)
@pytest.mark.parametrize(
    "function", [gm.accuracy_score, gm.roc_auc_score, gm.r2_score, gm.rand_score]
)
def test_missing_values_are_named(function, with_gap):
    with pytest.raises(ValueError, match=r"_true contains NaN.*missing value"):
        function(with_gap, [0, 1, 1])


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        (["a", 1], ["a", "1"], "y_true mixes strings .* and numbers"),
        (["0", "1"], [0, 1], "y_true has labels such as '0' and y_pred such as 0"),
        ([[0], [0, 1]], [0, 1], "y_true has rows of different lengths"),
        (pd.Series([{0}, {1}]), [0, 1], "y_true has .* entries that are collections"),
        ([0, 1], {0, 1}, "y_pred must be an array, list or column"),
        ([0, 1], None, "y_pred must be an array, list or column"),
        ([0, 1], (label for label in [0, 1]), "y_pred must be an array, list or column"),
        ([0, 1], [1j, 0], "y_pred holds complex numbers"),
        (np.zeros((2, 2, 2)), np.zeros((2, 2, 2)), "at most two axes"),
    ],
)
def test_ambiguous_input_is_named(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        gm.accuracy_score(y_true, y_pred)


def test_members_of_a_string_enum_are_their_values():
    color = enum.Enum("Color", {"RED": "red", "BLUE": "blue"}, type=str)
    y = [color.RED, color.BLUE]
    assert gm.accuracy_score(y, y[::-1]) == 0
    assert gm.accuracy_score(pd.Series(y, dtype=object), ["red", "blue"]) == 1


def test_sparse_probabilities_are_thresholded():
    y, p = map(scipy.sparse.csr_array, ([[0, 1], [1, 0]], [[0, 0.9], [0.8, 0.1]]))
    assert gm.evaluate(["f1_micro"], y, p, predictions="probabilities") == {"f1_micro": 1}


def test_dates_as_options():
    y = pd.Series(pd.to_datetime(["2001-01-01", "2002-02-02", "2002-02-02"]))
    assert gm.recall_score(y, y[::-1], pos_label=y[1]) == 0.5
    assert gm.recall_score(y.dt.date, y.dt.date[::-1], pos_label=y[1].date()) == 0.5
    assert gm.confusion_matrix(y, y, labels=[y[1], y[0]]).tolist() == [[2, 0], [0, 1]]
