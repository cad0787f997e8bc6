"""A frame of scores whose column names are the labels is read by name."""

import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax

import gpumetrics as gm
from gpumetrics import plot
from tests.agreement import assert_agrees

RNG = np.random.default_rng(0)
NAMES, SORTED = ["low", "medium", "high"], ["high", "low", "medium"]
CODES = RNG.permutation(60) % 3
TRUE = np.array(NAMES)[CODES]
FRAME = pd.DataFrame(softmax(RNG.normal(size=(60, 3)) + np.eye(3)[CODES], axis=1), columns=NAMES)
ARRAY = FRAME[SORTED].to_numpy()
AUC = partial(gm.roc_auc_score, multi_class="ovr")
METRICS = {
    "recalls": partial(gm.recall_score, average=None),
    **{name: name for name in ("log_loss", "roc_auc_ovo", "average_precision", "ece")},
}
PROBABILITIES = {"predictions": "probabilities"}
FRAMES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dask": partial(dd.from_pandas, npartitions=3),
}


def by_position(rows=slice(None), classes=SORTED):
    scores = FRAME[classes].to_numpy()[rows]
    return gm.evaluate(METRICS, TRUE[rows], scores, classes=classes, **PROBABILITIES)


@pytest.mark.parametrize("library", FRAMES)
def test_functions_and_evaluate(library):
    frame = FRAMES[library](FRAME)
    others = gm.brier_score_loss, gm.hinge_loss, gm.top_k_accuracy_score, gm.calibration_error
    for function in (AUC, gm.average_precision_score, gm.log_loss, *others):
        assert_agrees(function(TRUE, frame), function(TRUE, ARRAY))
    assert_agrees(gm.evaluate("log_loss", TRUE, frame)["log_loss"], gm.log_loss(TRUE, ARRAY))
    assert_agrees(gm.evaluate(METRICS, TRUE, frame, **PROBABILITIES), by_position())
    found = gm.evaluate(METRICS, TRUE, frame, classes=NAMES[::-1], **PROBABILITIES)
    assert_agrees(found, by_position(classes=NAMES[::-1]))


def test_beside_labels_on_a_device(backend):
    weights = backend.array(np.ones(60))
    assert_agrees(AUC(TRUE, FRAME, sample_weight=weights), AUC(TRUE, ARRAY))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", ["pandas", "dask"])
@pytest.mark.parametrize("function", [AUC, gm.log_loss, gm.top_k_accuracy_score])
def test_labels_may_come_in_any_order(library, function):
    frame = FRAMES[library](FRAME)
    assert_agrees(function(TRUE, frame, labels=NAMES), function(TRUE, ARRAY))
    with pytest.raises(ValueError, match="are named"):
        function(TRUE, frame, labels=["high", "low", "other"])


@pytest.mark.parametrize("library", ["pandas", "dask"])
def test_a_class_need_not_occur(library):
    rows = TRUE != "low"
    expected = gm.log_loss(TRUE[rows], ARRAY[rows], labels=SORTED)
    assert_agrees(gm.log_loss(TRUE[rows], FRAMES[library](FRAME[rows])), expected)


@pytest.mark.parametrize("classes", [None, NAMES])
def test_batches_in_any_order_merge_and_resume(classes):
    first, second, fresh = (
        gm.Accumulator(METRICS, classes=classes, **PROBABILITIES) for _ in "abc"
    )
    for accumulator, label, order in zip(
        (first, first, second), NAMES, (NAMES, SORTED, NAMES[::-1]), strict=True
    ):
        accumulator.update(TRUE[label == TRUE], FRAME.loc[label == TRUE, order])
    fresh.load_state_dict(first.state_dict())
    fresh.merge(pickle.loads(pickle.dumps(second)))
    assert_agrees(fresh.compute(), by_position(classes=classes or SORTED))


def test_a_batch_with_other_names_is_refused():
    accumulator = gm.Accumulator("accuracy", **PROBABILITIES)
    accumulator.update(TRUE, FRAME)
    with pytest.raises(ValueError, match="same names"):
        accumulator.update(np.full(60, "low", TRUE.dtype), FRAME.rename(columns={"high": "top"}))


def test_groups_intervals_and_comparisons():
    groups = np.arange(60) // 30
    for group, found in gm.evaluate_groups(METRICS, TRUE, FRAME, groups, **PROBABILITIES).items():
        assert_agrees(dict(found), by_position(groups == group))
    interval = partial(gm.confidence_interval, "log_loss", TRUE, n_resamples=20, random_state=0)
    assert_agrees(interval(FRAME).low, interval(ARRAY).low)
    assert gm.compare("accuracy", TRUE, FRAME, FRAME[SORTED], **PROBABILITIES).difference == 0


@pytest.mark.parametrize("draw", [plot.roc, plot.precision_recall, plot.calibration])
def test_plots(draw):
    axes = (draw(TRUE, scores, ax=Figure().subplots()) for scores in (FRAME, ARRAY))
    named, positional = ([line.get_label() for line in ax.lines] for ax in axes)
    assert named[0] == positional[0]
    assert [name for name in named if name[0] != "_"] == [n for n in positional if n[0] != "_"]


@pytest.mark.parametrize("filler", ["padding", None])
def test_a_masked_row_may_hold_anything(filler):
    kept = np.arange(60) > 4
    labels = np.where(kept, TRUE.astype(object), filler)
    assert_agrees(
        gm.evaluate(METRICS, labels, FRAME, mask=kept, **PROBABILITIES), by_position(kept)
    )


def test_one_hot_columns_are_matched_by_name():
    one_hot = pd.get_dummies(TRUE)
    assert_agrees(gm.roc_auc_score(one_hot, FRAME), AUC(TRUE, ARRAY))
    assert_agrees(
        gm.mean_squared_error(one_hot, FRAME), gm.mean_squared_error(one_hot, FRAME.values)
    )


def test_two_columns_need_a_positive_one_where_it_matters():
    labels, risks = np.where(CODES == 0, "fraud", "legit"), FRAME["low"]
    frame = pd.DataFrame({"legit": 1 - risks, "fraud": risks})
    for metric in (gm.average_precision_score, partial(gm.roc_auc_score, max_fpr=0.2)):
        score = partial(gm.evaluate, {"area": metric}, labels, frame, **PROBABILITIES)
        assert_agrees(score(pos_label="fraud")["area"], metric(CODES == 0, risks))
        with pytest.raises(ValueError, match="pos_label="):
            score()


@pytest.mark.parametrize("names", [["a", "b", "c"], [2, 1, 0]])
def test_names_that_are_no_labels_go_by_position(names):
    assert_agrees(AUC(TRUE, pd.DataFrame(ARRAY, columns=names)), AUC(TRUE, ARRAY))


@pytest.mark.parametrize("names", [["low", "mid", "high"], ["low", "low", "high"]])
@pytest.mark.parametrize(
    "call",
    [
        AUC,
        partial(gm.evaluate, "accuracy", mask=np.ones(60, bool), **PROBABILITIES),
        partial(gm.evaluate, "accuracy", classes=NAMES, **PROBABILITIES),
    ],
)
def test_a_partial_match_is_refused(call, names):
    with pytest.raises(ValueError, match="only partly match"):
        call(TRUE, FRAME.set_axis(names, axis=1))


def test_a_lazy_frame_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"LazyFrame.*collect\(\).*Accumulator"):
        gm.log_loss(TRUE, pl.from_pandas(FRAME).lazy())
