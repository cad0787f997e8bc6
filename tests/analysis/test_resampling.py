"""Every shortcut of the bootstrap gives what scoring the drawn rows gives."""

import contextlib
import functools

import numpy as np
import pytest
from scipy import stats

import gpumetrics
from gpumetrics import evaluate
from gpumetrics._analysis import resampled_rows, scoring
from gpumetrics._analysis.count_tables import joint_table, table_bootstrap
from gpumetrics._analysis.resampled_rows import row_bootstrap
from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._kernels.resampling.cells import cell_drawer
from gpumetrics._kernels.resampling.draws import draw_rows
from gpumetrics._metrics.catalog import DECLARATIONS
from tests.agreement import assert_agrees
from tests.analysis.test_groups import (
    WITHOUT_NUMBA,
    nan_if_undefined,
    positive_word,
    with_all_classes,
)
from tests.backends import BACKENDS, column
from tests.streaming.helpers import Data, streaming_cases

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SEED, COUNT = 2**62 + 11, 3


@contextlib.contextmanager
def models_for(metric, data, predictions, options):
    plan = scoring.interval_plan([metric], options)
    with scoring.placed_models(plan, data, dict(zip("ab", predictions, strict=False))) as placed:
        yield [scoring.models_of(plan, batch, placed.subjects)[0] for batch in placed.batches]


def replicates(backend, metric, y, p, weights=None, subjects=None, **options):
    y, p, weights = (None if each is None else backend.array(each) for each in (y, p, weights))
    with models_for(metric, scoring.Data(y, weights, subjects=subjects), [p], options) as models:
        values = row_bootstrap(models).replicates(COUNT, SEED)[0]
        return values * models[0].scale + models[0].offset


def drawn_rows(n):
    with BACKENDS["numpy"].active():
        return [
            np.repeat(np.arange(n), times) for times in draw_rows(np.ones(n), SEED, range(COUNT))
        ]


def gives_one_number(case):
    several = ("curve", "matrix", "support", "ratios", "report", "table")
    per_column = case.options.get("average", "") is None
    is_raw = str(case.options.get("multioutput")) == "raw_values"
    is_clustering = DECLARATIONS[case.metric].family == "clustering"
    return not (
        any(word in case.metric for word in several) or per_column or is_raw or is_clustering
    )


def cases_on(name):
    cases = list(filter(gives_one_number, streaming_cases()))
    if name != "numpy":  # of each metric only its last row, which tends to have the most options
        cases = {case.metric: case for case in cases}.values()
    return [column(name, case, id=case.id) for case in cases]


def rows_of_drawn_subjects(subjects):
    members = [np.flatnonzero(subjects == label) for label in dict.fromkeys(subjects)]
    return [np.concatenate([members[i] for i in drawn]) for drawn in drawn_rows(len(members))]


@pytest.mark.parametrize("by_subject", [False, True], ids=["rows", "subjects"])
@pytest.mark.parametrize(
    ("backend", "case"), cases_on("numpy") + cases_on("cupy"), indirect=["backend"]
)
def test_replicates_equal_the_function_on_the_drawn_rows(backend, case, by_subject):
    data = Data(case, BACKENDS["numpy"])
    weights = data.keywords.get("sample_weight")
    metric = functools.partial(case.function, **case.options)
    subjects = np.random.default_rng(0).geometric(0.05, data.n) if by_subject else None
    drawn = rows_of_drawn_subjects(subjects) if by_subject else drawn_rows(data.n)
    values = replicates(
        backend, metric, *data.arguments, weights, subjects, **positive_word(case, data)
    )
    for rows, value in zip(drawn, values, strict=True):
        arguments, keywords = data.batch(rows)
        expected = nan_if_undefined(
            case.metric, *arguments, **keywords, **with_all_classes(case, data)
        )
        if np.isnan(expected) and case.options.get("average") == "samples":
            expected = data.at_once(rows)  # a row with 0/0 counts as it does in the estimate
        assert_agrees(value, expected, rtol=case.rtol, atol=case.atol)


@pytest.mark.parametrize("copies_rows", [False, True])
@pytest.mark.parametrize(
    "metric",
    ["jaccard_macro", "log_loss", "roc_auc_ovr_weighted", "average_precision"],
)
@pytest.mark.parametrize("backend", WITHOUT_NUMBA, indirect=True)
def test_an_image_is_drawn_whole(backend, metric, copies_rows, monkeypatch):
    if copies_rows:
        for shortcut in ("_summed", "sorted_once"):
            monkeypatch.setattr(resampled_rows, shortcut, lambda model, *rest: None)
    rng = np.random.default_rng(0)
    y, logits = rng.integers(4, size=(9, 4, 4)), rng.normal(size=(9, 3, 4, 4))
    weights, options = rng.random(y.shape), {"predictions": "logits", "ignore_index": 3}
    expected = [
        evaluate(metric, y[rows], logits[rows], sample_weight=weights[rows], **options)[metric]
        for rows in drawn_rows(9)
    ]
    assert_agrees(replicates(backend, metric, y, logits, weights, **options), np.array(expected))


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc", "mse", "median_absolute_error"])
@pytest.mark.parametrize("backend", WITHOUT_NUMBA, indirect=True)
def test_the_images_of_a_subject_are_drawn_together(backend, metric):
    rng, subjects = np.random.default_rng(0), np.array([4, 1, 4, 4, 0, 1, 7, 4, 2])
    y, p = rng.integers(2, size=(9, 2, 3, 3)), rng.normal(size=(9, 2, 3, 3))
    is_scored = metric in ("f1_macro", "roc_auc")
    options = {"predictions": "logits", "task": "multilabel"} if is_scored else {}
    expected = [
        evaluate(metric, y[rows], p[rows], **options)[metric]
        for rows in rows_of_drawn_subjects(subjects)
    ]
    values = replicates(backend, metric, y, p, None, backend.array(subjects), **options)
    assert_agrees(values, np.array(expected))


@pytest.mark.parametrize("metric", ["roc_auc_ovo", "roc_auc_ovo_weighted", "log_loss"])
def test_a_resample_may_lack_a_class(metric):
    rng = np.random.default_rng(4)
    y, scores = np.arange(30) % 3, rng.dirichlet(np.ones(4), 30)
    y[np.setdiff1d(np.arange(30), np.concatenate(drawn_rows(30)[:2]))[0]] = 3
    expected = [
        evaluate(metric, y[rows], scores[rows], num_classes=4)[metric] for rows in drawn_rows(30)
    ]
    assert_agrees(replicates(BACKENDS["numpy"], metric, y, scores), np.array(expected))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("weighted", [False, True])
def test_ties(backend, metric, weighted):
    rng = np.random.default_rng(1)
    y = rng.random(300) < 0.1
    scores = (rng.normal(size=300) + y).round(1)
    weights = rng.random(300) if weighted else None
    expected = [
        evaluate(metric, y[rows], scores[rows], sample_weight=weights[rows] if weighted else None)
        for rows in drawn_rows(300)
    ]
    found = replicates(backend, metric, y, scores, weights)
    assert_agrees(found, np.array([each[metric] for each in expected]))


@pytest.mark.parametrize("metric", ["r2", "explained_variance", "pearson", "median_absolute_error"])
def test_long_data_with_a_large_offset(metric):
    rng, n = np.random.default_rng(2), 40_000
    y = 1e12 + rng.normal(size=n)
    p = y + rng.normal(size=n)
    expected = [evaluate(metric, y[rows], p[rows])[metric] for rows in drawn_rows(n)]
    assert_agrees(replicates(BACKENDS["numpy"], metric, y, p), np.array(expected))


@pytest.mark.parametrize("k", [3, 40])
@pytest.mark.parametrize(
    "metric", ["f1_weighted", functools.partial(gpumetrics.cohen_kappa_score, weights="linear")]
)
def test_a_joint_table_resamples_pairs_of_predictions(backend, metric, k):
    rng = np.random.default_rng(3)
    labels = rng.integers(k, size=(200, 3)) * 5 - 1
    triples, counts = np.unique(labels, axis=0, return_counts=True)
    y, a, b = map(backend.array, labels.T)
    with models_for(metric, scoring.Data(y), [a, b], {}) as models:
        values = table_bootstrap(joint_table(models)).replicates(COUNT, SEED)
    request = models[0].request
    for replicate, times in enumerate(cell_drawer(counts)(SEED, range(COUNT))):
        y, *predictions = np.repeat(triples, times, axis=0).T
        expected = [nan_if_undefined(request.name, y, p, **request.options) for p in predictions]
        assert_agrees(values[:, replicate], np.array(expected))


def test_rows_are_drawn_alike_everywhere(backend):
    expected = [np.bincount(rows, minlength=1000) for rows in drawn_rows(1000)]
    times = draw_rows(backend.array(np.ones(1000)), SEED, range(1, COUNT))
    np.testing.assert_array_equal(to_numpy(times), expected[1:])


def assert_binomial(draws, n, p):
    """By a chi-squared test over bins of about equal chance."""
    law = stats.binom(n, p)
    edges = np.unique(law.ppf([0.001, *np.linspace(0.02, 0.98, 25), 0.999]))
    edges = edges[edges < n]
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    expected = np.diff([0, *law.cdf(edges), 1]) * len(draws)
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def test_rows_are_drawn_uniformly_and_independently():
    times = draw_rows(np.ones(50), SEED, range(20_000))
    assert (times.sum(axis=1) == 50).all()
    for draws in (times[:, 0], times[:, -1], times[:-1:2, 7] + times[1::2, 7]):
        assert_binomial(draws, 50 * 20_000 // len(draws), 1 / 50)


@pytest.mark.parametrize("counts", [[1, 2], [3, 9, 11, 40, 2], [900, 30, 70], [5, 10**5, 12, 3000]])
def test_cells_are_multinomial(counts):
    counts, n = np.array(counts), sum(counts)
    drawn = cell_drawer(counts)(SEED, range(100_000))
    assert (drawn.sum(axis=1) == n).all()
    for cell, count in enumerate(counts):
        assert_binomial(drawn[:, cell], n, count / n)
    if len(counts) > 2:
        assert_binomial(drawn[:, 0] + drawn[:, 2], n, (counts[0] + counts[2]) / n)


@pytest.mark.parametrize("counts", [[1, 5, 10**6, 64, 90, 3000], [10**10, 10**9], [40] * 4000])
def test_the_cells_of_a_large_table_are_nearly_multinomial(counts):
    counts, n = np.array(counts), sum(counts)
    drawn = cell_drawer(counts)(SEED, range(600_000 // len(counts)))
    np.testing.assert_allclose(drawn.sum(axis=1), n, rtol=1e-12)
    assert drawn.min() >= 0
    for count in np.unique(counts):
        draws, law = drawn[:, counts == count].ravel(), stats.binom(n, count / n)
        assert abs(draws.mean() - count) < 0.015 * law.std()
        assert abs(draws.std() / law.std() - 1) < 0.01
        ends = np.quantile(draws, [0.025, 0.975])
        assert np.abs(ends - law.ppf([0.025, 0.975])).max() < 0.04 * law.std() + (count > 64)
