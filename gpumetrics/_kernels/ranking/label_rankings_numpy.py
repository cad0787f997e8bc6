"""`row_terms` for long rows, of which only the true labels or the first k need a rank."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.label_rankings import (
    LabelRanks,
    Measure,
    RankTerm,
    discounted_gain,
    gain_terms,
    indicator_terms,
)

_SEARCHED_FROM = 200  # labels, which are worth a NumPy call for each row
_SELECTED_FROM = 4  # times k: with so many labels, selecting the first k beats sorting all


def row_terms(scores: HostArray, gains: HostArray, keep: HostArray | None, term: RankTerm) -> Any:
    width = scores.shape[1]
    if term.measure >= Measure.DCG and width >= _SELECTED_FROM * term.k:
        return gain_terms(discounted_gain(*_top_k(scores, gains, term.k), term), gains, term)
    if term.measure in (Measure.PRECISION, Measure.LOSS) and width >= _SEARCHED_FROM:
        return indicator_terms(_search_ranks(scores, gains != 0), width, keep, term)
    return NotImplemented


def run_starts(ordered: HostArray) -> HostArray:
    starts = np.zeros(ordered.shape, np.int64)
    np.multiply(
        ordered[:, 1:] != ordered[:, :-1], np.arange(1, ordered.shape[1]), out=starts[:, 1:]
    )
    return np.maximum.accumulate(starts, axis=1)


def _search_ranks(scores: HostArray, is_true: HostArray) -> LabelRanks:
    """Of the true labels alone, which needs sorted values but not their order."""
    counts = np.count_nonzero(is_true, axis=1)[:, None]
    is_filled = np.arange(max(counts.max(), 1)) < counts
    wanted = np.full(is_filled.shape, math.inf, scores.dtype)
    wanted[is_filled] = scores.compress(is_true.ravel())
    wanted.sort(axis=1)
    below = np.array(list(map(np.ndarray.searchsorted, np.sort(scores, axis=1), wanted)))
    ranks = (scores.shape[1] - below * is_filled).astype(np.float64)
    return LabelRanks(is_filled.astype(np.float64), ranks, counts - run_starts(wanted))


def _top_k(scores: HostArray, gains: HostArray, k: int) -> tuple[HostArray, HostArray]:
    """Those of each row that score at least as much as its k-th, in order, padded with losers."""
    places = np.flatnonzero(scores >= np.partition(scores, -k, axis=1)[:, -k, None])
    counts = np.bincount(places // scores.shape[1])[:, None]
    is_filled = np.arange(counts.max()) < counts
    top = np.full(is_filled.shape, -math.inf, scores.dtype), np.zeros(is_filled.shape)
    top[0][is_filled], top[1][is_filled] = scores.take(places), gains.take(places)
    return top
