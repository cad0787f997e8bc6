"""The definitions in exact arithmetic, one sample at a time."""

from fractions import Fraction

import mpmath
import numpy as np


def _exact(y, scores, weights):
    scores = np.asarray(scores)
    scores = scores.astype(np.float64) if "float" in scores.dtype.name else scores
    weights = np.ones(len(y)) if weights is None else weights
    samples = list(zip(scores.tolist(), map(Fraction, weights), y, strict=True))
    return [[(score, weight) for score, weight, side in samples if side == s] for s in (1, 0)]


def exact_auc(y, scores, weights=None):
    positives, negatives = _exact(y, scores, weights)
    pairs = [(w * v, (a > b) + (a >= b)) for a, w in positives for b, v in negatives]
    return float(sum(weight * won for weight, won in pairs) / sum(2 * w for w, _ in pairs))


def exact_average_precision(y, scores, weights=None):
    positives, negatives = _exact(y, scores, weights)

    def reached(samples, threshold):
        return sum(weight for score, weight in samples if score >= threshold)

    total = sum(w * reached(positives, s) / reached(positives + negatives, s) for s, w in positives)
    return float(total / sum(weight for _, weight in positives))


def log_odds_ranks(logits):
    """Integers in the order of each class's exact log-odds, ties included."""

    def odds(row, column):
        if row[column] == -np.inf:
            return -mpmath.inf
        gaps = sorted(mpmath.mpf(z) - row[column] for c, z in enumerate(row) if c != column)
        return -mpmath.fsum(map(mpmath.exp, gaps))

    with mpmath.workdps(50):
        rows = logits.astype(np.float64).tolist()
        values = [[odds(row, column) for column in range(len(row))] for row in rows]
    ranks = {value: rank for rank, value in enumerate(sorted({v for row in values for v in row}))}
    return np.array([[ranks[value] for value in row] for row in values])
