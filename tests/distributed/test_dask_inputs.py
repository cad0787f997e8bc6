"""Dask collections as people hold them, and the calls that must not gather them."""

import functools
import math

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import gpumetrics
from gpumetrics._dask.summaries import DaskForm, distributed_form
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._streaming.evaluate import dask_form
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.distributed.chunking import chunked, of_unknown_sizes
from tests.streaming.helpers import Data, accumulator_for, one_case_per_metric

pytestmark = pytest.mark.usefixtures("synchronous")

ANIMALS = np.array(["ant", "bee", "cat"])
RNG = np.random.default_rng(0)
TRUE = np.sort(RNG.integers(3, size=60))  # so that no chunk has every class
PROBABILITIES = RNG.dirichlet(np.ones(3), 60)
PRED, WEIGHTS = PROBABILITIES.argmax(axis=1), RNG.uniform(0.1, 2, 60)

f1_macro = functools.partial(gpumetrics.f1_score, average="macro")


def column(values, npartitions=4):
    return dd.from_pandas(pd.Series(values), npartitions=npartitions)


HOLDERS = {
    "array": lambda values: da.from_array(values, chunks=17),
    "unknown sizes": lambda values: of_unknown_sizes(*np.split(values, [5, 5, 40])),
    "column": column,
    "column of other partitions": lambda values: column(values, 3),
    "one-column frame": lambda values: column(values).to_frame(),
    "in memory": np.asarray,
    "list": np.ndarray.tolist,
    "pandas with an index": lambda values: pd.Series(values, index=np.arange(60)[::-1]),
}


@pytest.mark.parametrize("first", ["array", "unknown sizes", "column"])
@pytest.mark.parametrize("second", HOLDERS)
def test_rows_pair_by_position_in_any_holders(first, second):
    true, pred = HOLDERS[first](ANIMALS[TRUE]), HOLDERS[second](ANIMALS[PRED])
    result = f1_macro(true, pred, sample_weight=HOLDERS[second](WEIGHTS))
    assert_agrees(result, f1_macro(TRUE, PRED, sample_weight=WEIGHTS))


def test_only_the_weights_are_a_collection():
    result = f1_macro(TRUE, PRED, sample_weight=column(WEIGHTS))
    assert_agrees(result, f1_macro(TRUE, PRED, sample_weight=WEIGHTS))


def test_sparse_labels_beside_a_collection():
    true, pred = np.eye(3, dtype=int)[TRUE], np.eye(3, dtype=int)[PRED]
    result = f1_macro(scipy.sparse.coo_array(true), da.from_array(pred, chunks=(25, 2)))
    assert_agrees(result, f1_macro(true, pred))


@pytest.mark.parametrize(
    "score", [gpumetrics.log_loss, functools.partial(gpumetrics.roc_auc_score, multi_class="ovr")]
)
def test_a_frame_of_class_scores_goes_by_the_sorted_labels(score):
    frame = pd.DataFrame(PROBABILITIES, columns=ANIMALS).assign(y=pd.Categorical(ANIMALS[TRUE]))
    lazy = dd.from_pandas(frame, npartitions=5)
    lazy, frame = lazy[lazy.ant > 0.1], frame[frame.ant > 0.1]
    assert_agrees(score(lazy.y, lazy[list(ANIMALS)]), score(frame.y, frame[ANIMALS]))


@pytest.mark.parametrize("as_frame", [False, True])
def test_what_the_arguments_share_is_computed_once(as_frame):
    calls = []

    def predict(block):
        calls.append(len(block))
        return block

    both = np.stack([TRUE, PRED], axis=1)
    if as_frame:
        frame = dd.from_pandas(pd.DataFrame(both, columns=["y", "p"]), npartitions=3)
        frame = frame.map_partitions(predict, meta=frame._meta)
        true, pred = frame.y, frame.p
    else:
        array = da.from_array(both, chunks=20).map_blocks(predict, meta=both[:0])
        true, pred = array[:, 0], array[:, 1]
    gpumetrics.evaluate(["accuracy", "f1_macro", "cohen_kappa_score"], true, pred)
    assert calls == [20, 20, 20]


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_evaluate_takes_an_accumulators_options(exact):
    rng = np.random.default_rng(1)
    true, logits = rng.integers(4, size=(6, 5, 5)), rng.normal(size=(6, 4, 5, 5))
    metrics = ["accuracy", "confusion_matrix", "log_loss", "roc_auc_ovr", "average_precision"]
    options = {"predictions": "logits", "ignore_index": 3, "exact": exact}
    lazy = da.from_array(true, chunks=(4, 2, 5)), da.from_array(logits, chunks=3)
    assert_agrees(
        gpumetrics.evaluate(metrics, *lazy, **options),
        gpumetrics.evaluate(metrics, true, logits, **options),
    )


@pytest.mark.parametrize(
    ("true", "pred", "weights", "message"),
    [
        ([0, 1, 1], [0, 1], None, "y_true has 3 samples but y_pred has 2"),
        ([0, 1], [0, 1], [1.0], "sample_weight has 1"),
        ([0, 1], [0, math.nan], None, "y_pred contains NaN"),
        ([0, 1], [0, 1], [0.0, 0.0], "sample_weight is all zeros"),
        ([], [], None, "are empty"),
    ],
)
@pytest.mark.parametrize("holder", [da.asarray, of_unknown_sizes])
def test_bad_data_is_refused(holder, true, pred, weights, message):
    with pytest.raises(ValueError, match=message):
        gpumetrics.accuracy_score(
            holder(true), holder(pred), sample_weight=weights and holder(weights)
        )


def test_the_callers_device_holds_in_tasks_on_other_threads():
    with (
        dask.config.set(scheduler="threads"),
        gpumetrics.use_device("cuda:99"),
        pytest.raises(RuntimeError, match="cuda:99"),
    ):
        gpumetrics.accuracy_score(da.asarray(TRUE), PRED)


@pytest.mark.parametrize(
    "call",
    [
        gpumetrics.median_absolute_error,
        gpumetrics.roc_curve,
        gpumetrics.silhouette_samples,
        gpumetrics.Accumulator(["accuracy"]).update,
        functools.partial(gpumetrics.evaluate, ["r2", "d2_pinball_score"]),
        lambda rows, columns: gpumetrics.consensus_score((rows, columns), (rows, columns)),
        lambda true, pred: gpumetrics.f1_score([0], [0], labels=true, average=None),
        functools.partial(gpumetrics.silhouette_score, metric="mahalanobis"),
        lambda rows, _: gpumetrics.cluster_stability(rows, np.asarray),
    ],
)
def test_a_call_with_no_distributed_form_computes_nothing(call):
    never = da.from_delayed(dask.delayed(pytest.fail)("computed"), (4,), float)
    with pytest.raises(TypeError, match="no distributed form"):
        call(never, never)


@pytest.mark.parametrize("value", [dask.delayed([0, 1]), da.ones(2).sum()])
def test_a_collection_without_rows_is_refused(value):
    with pytest.raises(TypeError, match=r"y_true is a Dask \w+ without rows"):
        gpumetrics.accuracy_score(value, [0, 1])


@pytest.mark.parametrize("case", one_case_per_metric(), ids=lambda case: case.id)
def test_the_states_merged_whole_are_those_that_do_not_grow_with_the_rows(case):
    data, accumulator = Data(case, BACKENDS["numpy"]), accumulator_for(case)
    ((key, statistic),) = accumulator._plan.statistics.items()
    sizes = []
    for _ in range(8):
        values = data.feed(accumulator, slice(None))._store.states()[key].to_stored().values()
        sizes.append(sum(np.size(part) for value in values for part in listed(value)))
    assert (sizes[-1] <= 2 * sizes[0]) == (distributed_form(statistic) is DaskForm.MERGED)


def listed(value):
    return value if isinstance(value, list) else [value]


def test_the_form_of_each_metric_is_known():
    forms = {name: dask_form(declaration) for name, declaration in DECLARATIONS.items()}
    assert forms["fbeta_score"] == "merged in a tree"
    assert forms["roc_auc_score"] == "split by score range"
    assert forms["silhouette_score"] == "tasks over pairs of tiles"
    assert forms["roc_curve"] is forms["median_absolute_error"] is None


def test_hard_cases_of_precision_hold_with_a_row_per_chunk():
    true = np.float32(1e6 + np.arange(4))
    lazy = (chunked(array, sizes=[1] * 4) for array in (true, true + np.float32([0, 0, 0, 1])))
    assert_agrees(gpumetrics.r2_score(*lazy), 0.8)
