"""Intervals that draw whole subjects or queries. test_resampling.py checks each resample."""

import dataclasses

import numpy as np
import pytest
import torch
from scipy import stats

from gpumetrics import compare, confidence_interval
from gpumetrics._analysis.few_subjects import Correction
from tests.agreement import assert_agrees
from tests.analysis.test_groups import WITHOUT_NUMBA
from tests.analysis.test_intervals import bounds, two_models
from tests.backends import BACKENDS

pytestmark = pytest.mark.filterwarnings("error:The interval")

Y, A, B = two_models()
IDS = np.random.default_rng(1).integers(80, size=len(Y))
NAMES = [f"patient {number}" for number in IDS]
SEEDED = {"random_state": 0, "n_resamples": 200}
LOGITS = {"predictions": "logits", **SEEDED}


@pytest.mark.parametrize(
    "subjects",
    [
        NAMES,
        np.array(NAMES),
        -IDS * 10**15,
        IDS[:, None] / 4,
        IDS.astype("datetime64[D]"),
        list(torch.from_numpy(IDS)),
        list(zip(IDS // 7, IDS % 7, strict=True)),
    ],
    ids=lambda subjects: type(subjects).__name__,
)
def test_the_names_of_subjects_do_not_matter(subjects):
    expected = confidence_interval("recall", Y, A, subjects=IDS, **LOGITS)
    assert expected.method == "bootstrap"
    assert confidence_interval("recall", Y, A, subjects=subjects, **LOGITS) == expected


def test_subjects_may_be_columns_of_a_frame():
    import pandas as pd
    import polars as pl

    expected = confidence_interval("recall", Y, A, subjects=IDS, **LOGITS)
    for subjects in (
        pd.Series(NAMES, index=IDS, dtype="category"),
        pl.Series(NAMES),
        pd.DataFrame({"site": IDS % 7, "patient": IDS // 7}),
    ):
        assert confidence_interval("recall", Y, A, subjects=subjects, **LOGITS) == expected


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "mcc", "cohen_kappa_score", "log_loss"])
def test_every_back_end_agrees(backend, metric):
    options = {"predictions": "logits", "random_state": 0, "n_resamples": 20}
    ids, mask = IDS % 25, np.arange(len(Y)) % 11 > 0
    with BACKENDS["numpy"].active():
        expected = compare(metric, Y, A, B, subjects=ids, mask=mask, **options)
    y, a, b, ids, mask = map(backend.array, (Y, A, B, ids, mask))
    result = compare(metric, y, a, b, subjects=ids, mask=mask, **options)
    assert_agrees(dataclasses.astuple(result), dataclasses.astuple(expected))


@pytest.mark.parametrize("metric", ["f1", "roc_auc", "log_loss"])
def test_repeating_a_subjects_rows_adds_no_certainty(metric):
    once = confidence_interval(metric, Y, A, subjects=np.arange(len(Y)), **LOGITS)
    y, a, subjects = (np.tile(each, 3) for each in (Y, A, np.arange(len(Y))))
    assert_agrees(
        bounds(confidence_interval(metric, y, a, subjects=subjects, **LOGITS)), bounds(once)
    )


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.95, 0.99])
@pytest.mark.parametrize("models", [(A, B), (B, A)])
def test_the_p_value_agrees_with_the_interval(models, level):
    options = {"predictions": "logits", "random_state": 0, "subjects": IDS}
    p_value = compare("f1", Y, *models, **options).p_value
    result = compare("f1", Y, *models, level=level, **options)
    assert (p_value <= 1 - level) == (result.low > 0 or result.high < 0)


@pytest.mark.parametrize("n", [6, 15, 100])
def test_without_bias_or_skew_the_correction_is_students(n):
    z, correction = stats.norm.ppf(0.975), Correction(0.0, 0.0, n - 1)
    expected = stats.t.ppf(0.975, n - 1) * np.sqrt(n / (n - 1))
    assert_agrees(stats.norm.isf(correction.tails(z)), np.full(2, expected), rtol=0.01)
    skewed = correction._replace(bias=0.1, acceleration=-0.03)
    assert_agrees(skewed.nominal(skewed.tails(z)), (0.025, 0.025))


@pytest.mark.parametrize("metric", ["ndcg@3", "map", "query_auc"])
@pytest.mark.parametrize("backend", WITHOUT_NUMBA, indirect=True)
def test_queries_are_drawn_whole(backend, metric):
    y, a = Y.reshape(-1, 5), A.reshape(-1, 5)
    queries = np.arange(len(y))
    expected = confidence_interval(metric, y, a, subjects=queries, **SEEDED)
    flat_y, flat_a, query = (
        backend.array(x) for x in (y.T.ravel(), a.T.ravel(), np.tile(queries, 5))
    )
    result = confidence_interval(metric, flat_y, flat_a, query=query, **SEEDED)
    assert_agrees(dataclasses.astuple(result), dataclasses.astuple(expected))


def test_a_subject_may_have_several_queries():
    query = np.arange(len(Y)) // 5
    matrices = (each.reshape(-1, 5) for each in (Y, A, B))
    expected = compare("map", *matrices, subjects=query[::5] // 2, **SEEDED)
    result = compare("map", Y, A, B, query=query.astype(str), subjects=query // 2, **SEEDED)
    assert_agrees(dataclasses.astuple(result), dataclasses.astuple(expected))
    with pytest.raises(ValueError, match="A query has rows of several subjects"):
        compare("map", Y, A, B, query=query, subjects=IDS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": IDS[1:]}, r"subjects has shape \(299,\)"),
        ({"subjects": [None, *NAMES[1:]]}, "subjects contains NaN"),
        ({"subjects": np.where(IDS, IDS, np.nan)}, "subjects contains NaN"),
        ({"subjects": "patient"}, "subjects must be an array"),
        ({"subjects": IDS, "method": "delong"}, "no sample_weight or subjects"),
    ],
)
def test_bad_subjects(options, message):
    with pytest.raises(ValueError, match=message):
        confidence_interval("roc_auc", Y, A, **options)
