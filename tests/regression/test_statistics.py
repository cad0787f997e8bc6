"""Masks, ignored values, groups and mixed batches."""

import re

import numpy as np
import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.backends import column
from tests.regression.feeding import (
    METRICS,
    NAMES,
    ONE_OUTPUT,
    UNWEIGHTED,
    accumulated,
    cut,
    grouped,
    streamed,
)

each_metric = pytest.mark.parametrize(("name", "options"), METRICS, ids=NAMES)


def data(name, n=60):
    rng = np.random.default_rng(0)
    y, p = rng.gamma(3, 2, (2, n, 1 if name in ONE_OUTPUT else 3))
    return y, p, None if name in UNWEIGHTED else rng.uniform(0.5, 2, n)


def per_output(name, options):
    return options if name in ONE_OUTPUT else {**options, "multioutput": "raw_values"}


def on_kept(name, options, y, p, w, keep):
    """Each output's result on only its kept entries, from clean NumPy arrays."""
    results = []
    for true, pred, rows in zip(y.T, p.T, np.broadcast_to(keep, y.shape).T, strict=True):
        weights = {} if w is None else {"sample_weight": w[rows]}
        results.append(getattr(gpumetrics, name)(true[rows], pred[rows], **weights, **options))
    return results[0] if name in ONE_OUTPUT else np.array(results)


@each_metric
@pytest.mark.parametrize("weighted", [False, True])
def test_mask_and_ignore_index_drop_entries(backend, name, options, weighted):
    y, p, w = data(name)
    w = w if weighted else None
    mask, ignored = np.random.default_rng(1).uniform(size=(2, *y.shape)) < [[[0.8]], [[0.2]]]
    y[ignored], y[~mask], p[ignored] = -100, np.nan, np.inf
    parts = cut((0, 1, 30), y_true=y, y_pred=p, sample_weight=w, mask=mask)
    result = streamed(backend, parts, name, ignore_index=-100, **per_output(name, options))
    assert_agrees(result, on_kept(name, options, y, p, w, mask & ~ignored))


@each_metric
@pytest.mark.parametrize("weighted", [False, True])
def test_groups_equal_their_own_calls(backend, name, options, weighted):
    y, p, w = data(name)
    w = w if weighted else None
    groups = np.random.default_rng(2).integers(6, size=len(y))
    mask = ~np.isin(groups, [2, 5])
    for values in (y, p):
        values += 1e9 * groups[:, None]
    result = grouped(backend, name, y, p, groups, w, mask, **per_output(name, options))
    assert np.isnan(result[[2, 5]]).all()
    for group in (0, 1, 3, 4):
        assert_agrees(result[group], on_kept(name, options, y, p, w, groups[:, None] == group))


@pytest.mark.parametrize("name", ["r2_score", "median_absolute_error", "d2_absolute_error_score"])
def test_batches_differ_in_dtype_and_in_having_weights(backend, name):
    y, p, w = data(name)
    y, w[:20], w[40:] = np.round(y), 1, 1
    first, second, third = cut((20, 40), y_true=y, y_pred=p, sample_weight=w)
    del first["sample_weight"], third["sample_weight"]
    second["y_true"] = second["y_true"].astype(np.int64)
    result = streamed(backend, [first, second, third], name)
    assert_agrees(result, getattr(gpumetrics, name)(y, p, sample_weight=w))


@each_metric
@pytest.mark.parametrize("backend", [column("torch-native"), column("cupy")], indirect=True)
def test_an_accelerator_leaves_bad_samples_out(backend, name, options):
    y, p, w = data(name)
    keep = np.ones(y.shape, bool)
    y[3, 0], p[40, -1], keep[3, 0], keep[40, -1] = np.nan, np.inf, False, False
    culprits = ["y_true", "y_pred"]
    if w is not None:
        w[7], keep[7] = np.nan, False
        culprits.append("sample_weight")
    batches = cut((30,), y_true=y, y_pred=p, sample_weight=w)
    accumulator = accumulated(backend, batches, name, **per_output(name, options))
    with pytest.warns(UserWarning, match="left out") as caught:
        result = accumulator.compute(skip_invalid=True)["value"]
    assert_agrees(result, on_kept(name, options, y, p, w, keep))
    messages = " ".join(str(warning.message) for warning in caught)
    assert set(re.findall(r"(\w+) contains NaN", messages)) == set(culprits)


@each_metric
def test_nothing_left_is_an_error(backend, name, options):
    y, p, _ = data(name, 4)
    batches = cut((2,), y_true=y, y_pred=p, mask=np.zeros(4, bool))
    with pytest.raises(ValueError, match="No sample counts"):
        streamed(backend, batches, name, **options)


def test_class_scores_are_refused():
    with pytest.raises(ValueError, match="predictions='logits' is for class scores"):
        gpumetrics.Accumulator("r2", predictions="logits")
