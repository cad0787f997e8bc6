"""Exact AUC and average precision by score range."""

import functools

import dask.array as da
import numpy as np
import pytest

import gpumetrics
from gpumetrics._dask import graph, score_ranges, score_sketch
from tests.agreement import assert_agrees
from tests.distributed.chunking import chunked, of_unknown_sizes

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("synchronous"),
]

N, PER_TASK = 6000, 500
SCORES = {
    "spread": lambda rng: rng.normal(size=N),
    "sorted": lambda rng: np.sort(rng.normal(size=N)),
    "periodic": lambda rng: np.arange(N) % 8 + rng.random(N),
    "mostly one value": lambda rng: np.where(rng.random(N) < 0.9, 0.0, rng.normal(size=N)),
    "all equal": lambda rng: np.ones(N),
    "signed zeros": lambda rng: rng.choice([-0.0, 0.0, 5e-324, -5e-324], N),
    "beyond float64": lambda rng: 2**62 + rng.integers(1000, size=N),
    "float16 ties": lambda rng: rng.normal(size=N).round().astype(np.float16),
    "booleans": lambda rng: rng.random(N) < 0.5,
}


@pytest.fixture
def loads(monkeypatch):
    """Small tasks, and an exchange in several stages. Lists the steps that each task took."""
    monkeypatch.setattr(score_ranges, "SCORES_PER_TASK", PER_TASK)
    monkeypatch.setattr(score_ranges, "_SORTED_AT_ONCE", 700)
    monkeypatch.setattr(score_sketch, "SKETCH_POINTS", 256)
    monkeypatch.setattr(graph, "_EXCHANGE_FAN", 3)
    cell_areas, seen = score_ranges._cell_areas, []

    def spy(runs, *arguments, **options):
        seen.append(sum(len(run.scores) for run in runs))
        return cell_areas(runs, *arguments, **options)

    monkeypatch.setattr(score_ranges, "_cell_areas", spy)
    return seen


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("weighted", [False, True])
def test_values_are_exact_and_no_task_is_heavy(loads, name, weighted):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(2, size=N), SCORES[name](rng)
    weights = rng.uniform(0, 2, N) if weighted else None
    metrics = ["roc_auc", "average_precision"]
    lazy = chunked(true, rng), da.from_array(scores, chunks=900)
    assert_agrees(
        gpumetrics.evaluate(metrics, *lazy, sample_weight=weights),
        gpumetrics.evaluate(metrics, true, scores, sample_weight=weights),
    )
    assert max(loads) < 2 * PER_TASK
    assert sum(loads) <= N, "the two metrics share one exchange"


def test_a_partial_area_adds_up_over_the_ranges(loads):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(2, size=N), rng.normal(size=N).round(2)
    auc = functools.partial(gpumetrics.roc_auc_score, max_fpr=0.4, sample_weight=rng.random(N))
    assert_agrees(auc(true, da.from_array(scores, chunks=900)), auc(true, scores))
    assert len(loads) > 1


@pytest.mark.parametrize(
    "options",
    [
        {"multi_class": "ovr", "average": None},
        {"multi_class": "ovr", "average": "micro"},
        {"multi_class": "ovo", "average": "weighted"},
    ],
)
def test_class_scores_are_cut_per_ranking(loads, options):
    rng = np.random.default_rng(0)
    true, scores = np.sort(rng.choice([3, 5, 8], 1500)), rng.dirichlet([1, 10, 100], 1500)
    result = gpumetrics.roc_auc_score(da.from_array(true, chunks=400), scores, **options)
    assert_agrees(result, gpumetrics.roc_auc_score(true, scores, **options))
    assert max(loads) < 2 * PER_TASK


def test_a_block_of_ignored_samples_adds_nothing(loads):
    true, scores = [[0, 1], [9, 9], [1, 0]], [[0.0, 3.0], [np.nan, 7.0], [1.0, 2.0]]
    lazy = of_unknown_sizes(*true), of_unknown_sizes(*scores)
    assert gpumetrics.evaluate(["roc_auc"], *lazy, ignore_index=9) == {"roc_auc": 0.75}


def test_runs_of_empty_blocks_add_nothing(loads):
    true, scores = [[0, 1], [], [], [], [], [], [1, 0]], [[0, 3], [], [], [], [], [], [1, 2]]
    assert gpumetrics.roc_auc_score(of_unknown_sizes(*true), of_unknown_sizes(*scores)) == 0.75


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("no", "yes")])
def test_the_positive_label_is_that_of_all_blocks(labels):
    true = chunked(np.take(labels, [0, 0, 1, 1]), sizes=[2, 2])
    scores = [0.1, 0.4, 0.35, 0.8]
    assert gpumetrics.roc_auc_score(true, scores) == 0.75
    assert_agrees(gpumetrics.average_precision_score(true, scores, pos_label=labels[1]), 5 / 6)


def test_chunks_of_different_dtypes_rank_by_value():
    scores = of_unknown_sizes(np.float32([0.1, 2]), [0.1, 0.5], np.int8([2, 1]))
    true = [1, 0, 0, 1, 1, 0]
    expected = gpumetrics.roc_auc_score(true, [float(np.float32(0.1)), 2, 0.1, 0.5, 2, 1])
    assert_agrees(gpumetrics.roc_auc_score(true, scores), expected)


@pytest.mark.parametrize(
    ("score", "scores", "message"),
    [
        (gpumetrics.roc_auc_score, np.arange(3), "3 labels"),
        (functools.partial(gpumetrics.roc_auc_score, multi_class="ovr"), np.ones((3, 3)), "sum"),
        (gpumetrics.average_precision_score, np.ones((3, 4)), "3 classes but y_score has 4"),
    ],
)
def test_what_no_block_shows_alone_is_refused(score, scores, message):
    with pytest.raises(ValueError, match=message):
        score(chunked(np.arange(3), sizes=[1, 1, 1]), scores)


def test_chunks_whose_integers_would_be_rounded_are_refused():
    scores = of_unknown_sizes(np.int64([0, 1]) + 2**60, np.uint64([2, 3]) + 2**60)
    with pytest.raises(ValueError, match="one dtype"):
        gpumetrics.roc_auc_score([1, 0, 1, 0], scores)
