"""Groups and points as people hold them."""

import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from gpumetrics import cluster_stability, evaluate_groups
from tests.analysis.test_group_columns import BY_BOTH, COLUMNS, P, Y
from tests.analysis.test_stability import X, split_at_mean


class Colour(enum.Enum):
    RED, BLUE = 1, 2


DAYS = datetime.date(2024, 1, 1), datetime.date(2024, 3, 1)


@pytest.mark.parametrize(
    "hold",
    [list, lambda labels: np.fromiter(labels, object), pd.Series],
    ids=["list", "array", "pandas"],
)
@pytest.mark.parametrize(
    "labels",
    [
        ("a", "b"),
        (False, True),
        (0.5, 2.5),
        (-(2**70), 2**70),
        (("de", 1), ("de", 2)),
        DAYS,
        tuple(map(pd.Timestamp, DAYS)),
        (Colour.BLUE, Colour.RED),
        ("1", 1),
    ],
    ids=str,
)
def test_any_kind_of_label(hold, labels):
    a, b = labels
    scores = evaluate_groups("accuracy", [1, 1, 1], [1, 0, 1], hold([a, b, b]))
    assert list(scores.items()) == [(a, {"accuracy": 1.0}), (b, {"accuracy": 0.5})]


@pytest.mark.parametrize(
    ("groups", "keys"),
    [
        (np.array([2**63 + 1, 2**63, 2**63], np.uint64), [2**63, 2**63 + 1]),
        (np.array([1.0, 0.0, -0.0], np.float16), [0.0, 1.0]),
        (np.array(["y", "x", "x"]), ["x", "y"]),
        (np.array(DAYS, "datetime64[ns]")[[1, 0, 0]], list(np.array(DAYS, "datetime64[ns]"))),
        (pd.Categorical(list("yxx"), categories=list("zyx")), ["x", "y"]),
        (pd.Categorical(list("xyy"), categories=list("zyx"), ordered=True), ["y", "x"]),
        (pd.Series(list("xyy"), dtype=pd.CategoricalDtype(list("zyx"), True)), ["y", "x"]),
        (pd.cut(np.array([9, 1, 2]), [0, 5, 10], labels=["young", "old"]), ["young", "old"]),
        (pl.Series(list("xyy"), dtype=pl.Enum(list("zyx"))), ["y", "x"]),
        (pd.DataFrame({"only": list("yxx")}), ["x", "y"]),
        (pd.MultiIndex.from_arrays([list("yxx"), [0, 1, 1]]), [("x", 1), ("y", 0)]),
        (pl.Series(list("yxx")), ["x", "y"]),
        (pl.Series([DAYS[1], DAYS[0], DAYS[0]]), DAYS),
    ],
)
def test_groups_are_sorted(groups, keys):
    scores = evaluate_groups("accuracy", [1, 1, 1], [1, 0, 1], groups)
    assert list(scores.items()) == [(keys[0], {"accuracy": 0.5}), (keys[1], {"accuracy": 1.0})]
    assert keys[0] in scores


@pytest.mark.parametrize(
    ("hold", "is_named"),
    [
        (pd.DataFrame.copy, True),
        (lambda frame: pl.DataFrame(COLUMNS), True),
        (lambda frame: COLUMNS, True),
        (lambda frame: [frame.country, frame.tier], True),
        (lambda frame: frame.to_records(index=False), True),
        (pd.MultiIndex.from_frame, True),
        (lambda frame: list(COLUMNS.values()), False),
        (lambda frame: tuple(map(np.array, COLUMNS.values())), False),
        (pd.DataFrame.to_numpy, False),
        (lambda frame: frame.to_numpy().tolist(), False),
    ],
)
def test_several_columns(hold, is_named):
    table = evaluate_groups("accuracy", Y, P, hold(pd.DataFrame(COLUMNS))).to_pandas()
    assert list(table["accuracy"].items()) == list(BY_BOTH.items())
    assert table.index.names == (list(COLUMNS) if is_named else [None, None])


def test_each_column_keeps_its_order():
    frame = pd.DataFrame(COLUMNS).astype({"country": pd.CategoricalDtype(["fr", "de"], True)})
    assert list(evaluate_groups("accuracy", Y, P, frame)) == [("fr", 1), ("fr", 2), ("de", 7)]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", None], "groups contains NaN"),
        (np.array([1, np.nan]), "groups contains NaN"),
        (pd.Series(["a", None]), "groups contains NaN"),
        (pd.Categorical(["a", None], ordered=True), "groups contains NaN"),
        (pl.Series(["a", None], dtype=pl.Enum(["a"])), "groups contains NaN"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "columns of groups must have one shape"),
        ([1, 2, 3], r"groups has shape \(3,\)"),
        ("country", "groups must be an array"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        evaluate_groups("accuracy", [0, 1], [0, 1], groups)


@pytest.mark.parametrize(
    "contain",
    [
        np.ndarray.tolist,
        lambda rows: pd.DataFrame(rows, index=range(60, 0, -1)),
        pl.DataFrame,
        scipy.sparse.coo_array,
    ],
)
def test_stability_takes_data_as_people_hold_it(contain):
    def fit_predict(rows):
        return pd.Series(split_at_mean(rows.toarray() if scipy.sparse.issparse(rows) else rows))

    expected = cluster_stability(X, split_at_mean, n_resamples=3, random_state=0)
    assert cluster_stability(contain(X), fit_predict, n_resamples=3, random_state=0) == expected
