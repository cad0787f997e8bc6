"""invalid="skip"."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.streaming.helpers import Data, accumulator_for, one_case_per_metric, streamed_metric
from tests.streaming.test_groups import METRICS, assert_same_scores, logits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def has_float_predictions(case):
    return case.make(case.dtypes[0], case.sizes[-1])[0][1].dtype.kind == "f"


CASES = list(filter(has_float_predictions, one_case_per_metric()))


@pytest.mark.parametrize(
    ("backend", "case"),
    [column(name, case, id=case.id) for name in ("numpy", "torch-native") for case in CASES],
    indirect=["backend"],
)
def test_every_metric_leaves_out_rows_with_nan(backend, case):
    data = Data(case, backend)
    options = accumulator_for(case).__getstate__()["options"] | {"invalid": "skip"}
    accumulator = gm.Accumulator({"value": streamed_metric(case), "bad": "n_invalid"}, **options)
    expected = data.at_once()
    data.feed(accumulator, slice(1))
    data.feed(accumulator, slice(1, None))
    spoiled = data.arguments[1].reshape(data.n, -1)
    spoiled[:, -1] = np.nan
    data.feed(accumulator, slice(2))
    found = accumulator.compute()
    assert found["bad"] == 2
    assert_agrees(found["value"], expected, rtol=case.rtol, atol=case.atol)


@pytest.mark.parametrize("window", [None, 9])
def test_a_bad_sample_leaves_every_metric_and_is_counted_once(backend, window):
    (y, p), weights, loss = logits(60), np.linspace(1, 2, 60), np.linspace(0, 1, 60)
    p, groups = p.astype(np.float16), np.arange(60) % 2
    p[[21, 22], 0], y[[22, 25]], weights[27], loss[29] = np.inf, 3, np.nan, np.inf
    good = ~np.isin(np.arange(60), [21, 22, 25, 27, 29])
    metrics = [*METRICS, "n_samples", gm.mean("loss")]
    options = {"predictions": "logits", "invalid": "skip"}
    plain, grouped = (
        gm.Accumulator([*metrics, "n_invalid"], **options, window=window) for _ in "ab"
    )
    for rows in np.split(np.arange(60), 3):
        true, pred, weight, value = (backend.array(each[rows]) for each in (y, p, weights, loss))
        plain.update(true, pred, sample_weight=weight, values={"loss": value})
        grouped.update(
            true, pred, sample_weight=weight, values={"loss": value}, groups=groups[rows]
        )
    others = {"sample_weight": weights, "values": {"loss": loss}}
    expected = gm.evaluate(metrics, y, p, mask=good, predictions="logits", **others)
    at_once = gm.evaluate([*metrics, "n_invalid"], y, p, **options, **others)
    for found in plain.compute(), grouped.compute(), at_once:
        assert_agrees(tuple(found.values()), (*expected.values(), 5))
    by_group = gm.evaluate_groups([*metrics, "n_invalid"], y, p, groups, **options, **others)
    assert_same_scores(grouped.compute_groups(), by_group)
    assert [each["n_invalid"] for each in by_group.values()] == [1, 4]


def test_pixels_are_skipped_one_by_one_and_masked_ones_are_not_counted(backend):
    y, p = logits(24)
    y, p = y.reshape(2, 3, 4), p.reshape(2, 3, 4, 3).transpose(0, 3, 1, 2).copy()
    p[0, 1, 0, :2], y[0, 0, 0] = np.nan, 255
    options = {"predictions": "logits", "ignore_index": 255, "class_axis": 1}
    found = gm.evaluate(
        ["miou", "n_invalid"], *map(backend.array, (y, p)), invalid="skip", **options
    )
    y[0, 0, 1] = 255
    assert found == gm.evaluate(["miou"], y, p, **options) | {"n_invalid": 1}


def test_values_outside_a_metrics_domain_and_missing_ones_are_skipped():
    metrics = ["mean_poisson_deviance", "mae", "n_invalid"]
    found = gm.evaluate(metrics, [1, None, 2, 3], [1.5, 1, -1, 3], invalid="skip")
    assert found == gm.evaluate(metrics, [1, 3], [1.5, 3]) | {"n_invalid": 2}


def test_intervals_and_dask_skip_too():
    import dask.array as da

    y, p = logits(50, classes=2)
    scores = np.where(np.arange(50) < 5, np.nan, p[:, 1])
    assert gm.confidence_interval("roc_auc", y, scores, invalid="skip") == pytest.approx(
        gm.confidence_interval("roc_auc", y[5:], scores[5:])
    )
    found = gm.evaluate(["roc_auc", "n_invalid"], y, da.from_array(scores, 20), invalid="skip")
    assert found == pytest.approx({"roc_auc": gm.roc_auc_score(y[5:], scores[5:]), "n_invalid": 5})


def test_a_window_with_only_bad_samples_gives_nan_and_their_number():
    metrics = ["accuracy", "f1_macro", "log_loss", "roc_auc_ovr", "ece", "n_invalid"]
    accumulator = gm.Accumulator(metrics, predictions="logits", invalid="skip", window=1)
    for scores in (np.eye(3), np.full((3, 3), np.nan)):
        accumulator.update([0, 1, 2], scores)
    with pytest.warns(gm.UndefinedMetricWarning, match="no good sample"):
        *scores, n_invalid = accumulator.compute().values()
    assert np.isnan(scores).all()
    assert n_invalid == 3
