"""The expected mutual information of two partitions, given the sizes of their clusters."""

import math
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray

_TAIL_EXPONENT = 45  # overlaps less likely than exp(-45) are below float64's precision
_TERMS_AT_ONCE = 1 << 15


def surprise(part: HostArray, whole: HostArray) -> HostArray:
    """part × log(whole / part): 0 for an empty part, and accurate for one that is nearly all."""
    return part * np.log1p(np.maximum(whole - part, 0) / np.where(part > 0, part, 1))


def expected_conditional_entropies(
    true_sizes: HostArray, pred_sizes: HostArray
) -> tuple[HostArray, HostArray]:
    """n × H(true | pred) and n × H(pred | true), averaged over all shuffles of the samples.

    Each is an entropy less the expected mutual information, summed from terms of one sign.
    """
    n = true_sizes.sum(-1)
    true, pred = _distinct_sizes(true_sizes), _distinct_sizes(pred_sizes)
    # Each size of a true cluster, with each size of a predicted one in the same table.
    starts, stops = (np.searchsorted(pred.table, true.table, side) for side in ("left", "right"))
    i = np.repeat(np.arange(len(starts)), stops - starts)
    j = np.arange(len(i)) + (stops - np.cumsum(stops - starts))[i]
    table, a, b = true.table[i], true.size[i], pred.size[j]
    total = n.ravel()[table].astype(np.float64)
    first, length = _likely_overlaps(a, b, total)
    expected = np.zeros((2, len(a)))
    # Pairs of clusters with about as many likely overlaps are worked on together.
    width_class = np.ceil(4 * np.log2(length))
    for chosen in (np.flatnonzero(width_class == c) for c in np.unique(width_class)):
        width = int(length[chosen].max())
        for part in np.array_split(
            chosen, min(len(chosen), math.ceil(len(chosen) * width / _TERMS_AT_ONCE))
        ):
            columns = (values[part, None] for values in (a, b, total, first))
            expected[:, part] = _expected_surprises(*columns, width=width)
    expected *= true.repeats[i] * pred.repeats[j]
    given_pred, given_true = (
        np.bincount(table, each, n.size).reshape(n.shape) for each in expected
    )
    return given_pred, given_true


class _Sizes(NamedTuple):
    table: HostArray  # the flat index over any leading axes, in order
    size: HostArray
    repeats: HostArray


def _distinct_sizes(sizes: HostArray) -> _Sizes:
    """Clusters of one size contribute alike, and empty ones not at all."""
    filled, above = np.flatnonzero(sizes), int(sizes.max(initial=0)) + 1
    keys = filled // max(sizes.shape[-1], 1) * above + sizes.ravel()[filled].astype(np.int64)
    keys, repeats = np.unique(keys, return_counts=True)
    return _Sizes(keys // above, (keys % above).astype(np.float64), repeats)


def _likely_overlaps(a: HostArray, b: HostArray, n: HostArray) -> tuple[HostArray, HostArray]:
    """The first overlap that matters and how many do, by Bernstein's inequality."""
    mean = a * b / np.maximum(n, 1)
    variance = mean * (n - a) * (n - b) / np.maximum(n * (n - 1), 1)
    third = _TAIL_EXPONENT / 3
    reach = third + np.sqrt(third**2 + 2 * _TAIL_EXPONENT * variance)
    first = np.maximum(np.maximum(a + b - n, 0), np.floor(mean - reach))
    return first, np.minimum(np.minimum(a, b), np.ceil(mean + reach)) - first + 1


def _expected_surprises(
    a: HostArray, b: HostArray, n: HostArray, first: HostArray, *, width: int
) -> tuple[HostArray, HostArray]:
    """The hypergeometric law by its ratios, since log-factorials of large n lose digits."""
    overlap = first + np.arange(width)
    step = overlap[:, :-1]
    ratios = np.maximum(np.minimum(a, b) - step, 0) * np.abs(np.maximum(a, b) - step)
    ratios /= (step + 1) * (n - a - b + step + 1)
    log_odds = np.zeros(overlap.shape)
    with np.errstate(divide="ignore"):  # past the largest possible overlap
        np.cumsum(np.log(ratios), axis=1, out=log_odds[:, 1:])
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    given_pred, given_true = (np.vecdot(odds, surprise(overlap, whole)) for whole in (b, a))
    return given_pred / odds.sum(axis=1), given_true / odds.sum(axis=1)
