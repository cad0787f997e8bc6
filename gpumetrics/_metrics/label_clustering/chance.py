"""What two partitions tell of each other by chance, given the sizes of their clusters."""

import math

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
    repeats: HostArray = np.ones(1)
    if true_sizes.ndim == 1:  # clusters of one size contribute alike
        true_sizes, true_repeats = np.unique(true_sizes, return_counts=True)
        pred_sizes, pred_repeats = np.unique(pred_sizes, return_counts=True)
        repeats = np.outer(true_repeats, pred_repeats)
    triples = np.broadcast_arrays(
        true_sizes[..., :, None], pred_sizes[..., None, :], n[..., None, None]
    )
    a, b, total = (sizes.ravel().astype(np.float64) for sizes in triples)
    first, length = _likely_overlaps(a, b, total)
    expected = np.zeros((2, len(a)))
    # Pairs of clusters with about as many likely overlaps are worked on together.
    width_class = np.where(a * b > 0, np.ceil(4 * np.log2(length)), -1)
    for chosen in (np.flatnonzero(width_class == c) for c in np.unique(width_class[a * b > 0])):
        width = int(length[chosen].max())
        for part in np.array_split(
            chosen, min(len(chosen), math.ceil(len(chosen) * width / _TERMS_AT_ONCE))
        ):
            columns = (values[part, None] for values in (a, b, total, first))
            expected[:, part] = _expected_surprises(*columns, width=width)
    given_pred, given_true = (expected.reshape(2, *triples[0].shape) * repeats).sum((-2, -1))
    return given_pred, given_true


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
