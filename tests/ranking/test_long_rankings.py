"""Rankings long enough for the packed sort, its blocks and its threads, against scikit-learn."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics as gm
from tests.agreement import assert_agrees

on_the_host = pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
AREAS = {
    "auc": ("roc_auc_score", {}),
    "partial auc": ("roc_auc_score", {"max_fpr": 0.7}),
    "ap": ("average_precision_score", {}),
}


def distinct(scores):
    """NumPy can misorder float16 values, so they are sorted as float32."""
    wide = scores.astype(np.float32) if scores.dtype == np.float16 else scores
    return np.unique(wide).astype(scores.dtype)


def check_areas(y, scores, weights=None, groups=None, mask=None, *, names):
    """scikit-learn gets the scores' ranks, since it would round some of them."""
    metrics = {name: partial(getattr(gm, AREAS[name][0]), **AREAS[name][1]) for name in names}
    before, options = scores.copy(), {"sample_weight": weights, "mask": mask}
    if groups is None:
        found = {None: gm.evaluate(metrics, y, scores, **options)}
    else:
        found = gm.evaluate_groups(metrics, y, scores, groups, **options)
    np.testing.assert_array_equal(scores, before)
    for group, values in found.items():
        rows = np.ones(len(y), bool) if mask is None else mask
        rows = rows if groups is None else rows & (groups == group)
        ranks = np.searchsorted(distinct(scores[rows]), scores[rows])
        own_weights = None if weights is None else weights[rows]
        for name, value in values.items():
            function, chosen = AREAS[name]
            reference = partial(getattr(sklearn.metrics, function), y[rows], ranks, **chosen)
            assert_agrees(value, reference(sample_weight=own_weights))


def awkward_scores(dtype, rng, size):
    """Runs of neighbouring values, from both ends of the dtype's range and around zero."""
    if dtype.kind == "b":
        return rng.random(size) < 0.5
    if dtype.kind == "f":
        info = np.finfo(dtype)
        halves = np.array([0, info.smallest_subnormal, 1, 1 + info.eps, 2, info.max], dtype)
        values = np.concatenate([halves, -halves])
    else:
        info = np.iinfo(dtype)
        middles = [info.max // 2 + step for step in range(3)]
        values = np.array([info.min, info.min + 1, 0, 1, *middles, info.max - 1, info.max], dtype)
    return rng.choice(rng.choice(values, rng.integers(1, len(values) + 1), replace=False), size)


@on_the_host
@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split())  # noqa: SIM905
def test_every_dtype_ranks_exactly(backend, dtype):
    rng, size = np.random.default_rng(0), 4200
    for trial in range(8):
        y, scores = rng.integers(2, size=size), awkward_scores(np.dtype(dtype), rng, size)
        weights = rng.random(size) if trial & 1 else None
        groups = rng.integers(2, size=size) if trial & 2 else None
        mask = rng.random(size) < 0.9 if trial & 4 else None
        check_areas(y, scores, weights, groups, mask, names=["ap"])
        *_, tps, thresholds = gm.confusion_matrix_at_thresholds(y, scores)
        np.testing.assert_array_equal(thresholds, distinct(scores)[::-1], strict=True)
        assert tps.tolist() == [y[scores >= each].sum() for each in thresholds]


def test_many_negative_ties_in_float16():
    rng = np.random.default_rng(0)
    for _ in range(10):
        y, scores = np.arange(4000) < 20, rng.normal(size=4000).round().astype(np.float16)
        check_areas(y, scores, names=["auc", "ap"])


def many_scores(dtype, positives=0.5, size=270_000):
    """Three blocks, with ties, and with scores that differ only in their last bits."""
    rng = np.random.default_rng(0)
    y = (rng.random(size) < positives).astype(np.int64)
    scores = (rng.normal(size=size) + y).round(3) + rng.integers(0, 3, size) * 1e-14
    return y, scores.astype(dtype), rng.random(size)


@on_the_host
@pytest.mark.parametrize(
    ("dtype", "positives", "weighted"),
    [
        ("f4", 0.5, False),
        ("f8", 0.01, False),
        ("f8", 0.5, True),
        ("f2", 0.5, False),
        ("f2", 0.5, True),
    ],
)
def test_several_blocks(backend, dtype, positives, weighted):
    y, scores, weights = many_scores(dtype, positives)
    names = ["auc", "ap"] if backend.compiled else ["partial auc", "ap"]
    check_areas(y, scores, weights if weighted else None, mask=weights > 0.01, names=names)


def test_a_curve_of_several_blocks():
    y, scores, weights = many_scores("f8")
    options = {"sample_weight": weights, "drop_intermediate": False}
    assert_agrees(
        gm.roc_curve(y, scores, **options), sklearn.metrics.roc_curve(y, scores, **options)
    )


@on_the_host
@pytest.mark.parametrize("score", [-9, 0.5, 9])
def test_no_block_ends_within_a_tie(backend, score):
    y, scores, weights = many_scores("f4")
    scores[:200_000] = score
    check_areas(y, scores, weights, names=["ap"])


@on_the_host
def test_the_weights_of_a_long_tie_do_not_drift(backend):
    y = np.arange(2**20 + 2) % 2
    area = gm.roc_auc_score(y, np.zeros(len(y), np.float32), sample_weight=np.full(len(y), 0.1))
    assert_agrees(area, 0.5, rtol=1e-14, atol=0)


@on_the_host
@pytest.mark.parametrize("weighted", [False, True])
def test_groups_span_blocks_and_a_heavy_one_swamps_no_other(backend, weighted):
    y, scores, weights = many_scores("f8")
    groups = np.where(scores > 1.5, 3, np.arange(len(y)) % 3)
    weights = weights * 1e-20**groups if weighted else None
    check_areas(y, scores, weights, groups, names=["auc", "ap"])


@on_the_host
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weights_of_any_scale(backend, scale):
    y, scores, weights = many_scores("f4", size=5000)
    for name in ("roc_auc_score", "average_precision_score"):
        expected = getattr(sklearn.metrics, name)(y, scores, sample_weight=weights)
        assert_agrees(getattr(gm, name)(y, scores, sample_weight=weights * scale), expected)


@on_the_host
@pytest.mark.parametrize("weighted", [False, True])
def test_groups_with_one_class_or_no_sample(backend, weighted):
    y, scores, weights = many_scores("f4", size=6000)
    groups, options = np.arange(6000) % 4, {"sample_weight": weights if weighted else None}
    y[groups == 0], y[groups == 1] = 0, 1
    metrics = ["roc_auc", "average_precision"]
    found = gm.evaluate_groups(metrics, y, scores, groups, mask=groups != 2, **options)
    last = gm.evaluate(metrics, y, scores, mask=groups == 3, **options).values()
    expected = [[np.nan, np.nan], [np.nan, 1], [np.nan, np.nan], list(last)]
    assert_agrees(np.array([list(each.values()) for each in found.values()]), np.array(expected))
    with pytest.warns(gm.UndefinedMetricWarning):
        nothing = gm.evaluate(["roc_auc"], y, scores, mask=groups < 0, **options)
    assert np.isnan(nothing["roc_auc"])


@on_the_host
def test_each_of_many_rows_is_a_ranking(backend):
    rng = np.random.default_rng(0)
    y = rng.permuted(np.tile([0, 0, 0, 1, 1], (30_000, 1)), axis=1)
    scores = (rng.normal(size=y.shape) + y).round(1)
    expected = gm.label_ranking_average_precision_score(y, scores)
    assert_agrees(gm.average_precision_score(y, scores, average="samples"), expected)
