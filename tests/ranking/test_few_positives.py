"""Columns with few positives, whose negatives are counted and not sorted, against brute force."""

import itertools
from unittest import mock

import numpy as np
import pytest

from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._kernels.ranking.columns import Columns, column_areas
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.ranking.reference import log_odds_ranks


def brute_force(sides, scores, weights):
    """The fields of Areas, from every pair of a positive and a sample."""
    gains, losses = weights[sides == 1], weights * (sides == 0)
    own = scores[sides == 1][:, None]
    pairs = gains @ (((own > scores) + (own == scores) / 2) @ losses)
    true, reached = ((scores >= own) @ (weights * side) for side in (sides == 1, sides >= 0))
    precision = gains @ np.divide(true, reached, out=np.zeros_like(true), where=reached > 0)
    positives, negatives = gains.sum(), losses.sum()
    return positives, negatives, pairs / (positives * negatives or 1), precision / (positives or 1)


def areas_on(backend, scores, labels, weights=None, groups=None, *, logits=False, max_fpr=None):
    """And whether the scores were sorted."""
    arrays = [None if a is None else backend.array(a) for a in (scores, labels, weights, groups)]
    positive, n_groups = None if labels.shape[1] == 1 else 1, 0 if groups is None else 3
    columns = Columns(*arrays, n_groups, positive, logits, is_binary=positive == 1)
    with mock.patch.object(columns, "map_columns", wraps=columns.map_columns) as by_sorting:
        return to_numpy(column_areas(arrays[0], columns, max_fpr)), by_sorting.called


def check(backend, scores, labels, weights=None, groups=None, ranks=None, *, is_sorted=False):
    found, was_sorted = areas_on(backend, scores, labels, weights, groups, logits=ranks is not None)
    assert was_sorted == (is_sorted or backend.name not in ("numba", "cupy"))
    rows, width = scores.shape
    sides = labels if labels.shape[1] > 1 else np.where(labels < 0, -1, labels == np.arange(width))
    ranks = to_numpy(scores) if ranks is None else ranks
    weights = np.ones(rows) if weights is None else weights
    for group, column in itertools.product(range(found.shape[1]), range(width)):
        own = slice(None) if groups is None else groups == group
        expected = brute_force(sides[own, column], ranks[own, column], weights[own])
        assert_agrees(found[:, group, column], np.array(expected), atol=0)


def sparse_labels(rng, rows, width, multilabel):
    """With dropped samples, a column without positives, and one with many."""
    if multilabel:
        labels = rng.random((rows, width)) < [0, 0.4, *[0.03] * (width - 2)]
    else:
        labels = np.where(rng.random((rows, 1)) < 0.4, 1, rng.integers(1, width, (rows, 1)))
    return np.where(rng.random(labels.shape) < 0.1, -1, labels).astype(np.int8)


DTYPES = ["float32", "float64", "float16", "int32", "uint8"]


@pytest.mark.parametrize("seed", range(20))
def test_any_ties_weights_and_groups(backend, seed):
    rng, dtype = np.random.default_rng(seed), DTYPES[seed % 5]
    rows, width = [(60, 70), (300, 9), (130, 33)][seed % 3]
    labels = sparse_labels(rng, rows, width, multilabel=seed % 2)
    scores = rng.normal(size=(rows, width)).round(rng.choice([0, 1, 9]))
    if "int" in dtype:
        scores = (scores * 10 + 100).round() + (2**30 if dtype == "int32" else 0)
    else:  # some differ only in bits that a rough score lacks
        scores += rng.integers(2, size=scores.shape) * 1e-13
        scores[np.broadcast_to(labels < 0, scores.shape)] = np.nan
    weights = rng.random(rows) * (rng.random(rows) < 0.9) if seed % 4 < 2 else None
    groups = rng.integers(3, size=rows) if seed % 7 < 3 else None
    check(backend, scores.astype(dtype), labels, weights, groups)


@pytest.mark.parametrize("kind", ["tied", "near", "saturating", "ruled out"])
def test_logits_tie_where_their_exact_log_odds_do(backend, kind):
    rng = np.random.default_rng(0)
    labels = sparse_labels(rng, 70, 8, multilabel=False)
    logits = rng.permuted(rng.integers(0, 3, (3, 8))[rng.integers(3, size=70)], axis=1) * 1.0
    if kind == "near":
        logits[:, 0] += rng.integers(3, size=70) * 2.0**-30
    elif kind == "saturating":
        logits = 400 * (logits + rng.random(logits.shape))
    elif kind == "ruled out":
        logits[rng.random(logits.shape) < 0.6] = -np.inf
        logits[:25] = -np.inf
        logits[np.arange(70), rng.integers(3, size=70)] = 1
    logits += rng.integers(-9, 9, (70, 1))
    ranks = log_odds_ranks(logits)
    logits[labels[:, 0] < 0] = np.nan
    check(backend, logits, labels, ranks=ranks)
    check(backend, logits, labels, rng.random(70), rng.integers(3, size=70), ranks)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("spread", [1e-12, 1e-40])
def test_light_weights_keep_their_precision(backend, scale, spread):
    rng = np.random.default_rng(0)
    labels, groups = sparse_labels(rng, 90, 12, multilabel=True), np.arange(90) % 3
    weights = rng.uniform(0.5, 1, 90) * np.where(groups == 1, spread, 1) * scale
    is_sorted = backend.name == "cupy" and spread == 1e-40  # too wide for fixed point
    check(backend, rng.normal(size=(90, 12)), labels, weights, groups, is_sorted=is_sorted)


def test_many_positives_are_sorted(backend):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(40, 9), dtype=np.int8)
    check(backend, rng.normal(size=labels.shape), labels, is_sorted=True)


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 2, 200)], ids=["counts", "weights"])
def test_a_partial_area(backend, weights):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, 10)).round(1), sparse_labels(rng, 200, 10, multilabel=True)
    found, _ = areas_on(backend, *data, weights, max_fpr=0.3)
    with BACKENDS["numpy"].active() as numpy:
        assert_agrees(found, areas_on(numpy, *data, weights, max_fpr=0.3)[0])
