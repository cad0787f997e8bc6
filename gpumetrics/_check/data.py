"""Inputs of the workloads. Each takes a generator and a number of rows, and gives arguments."""

import numpy as np
from numpy.random import Generator

from gpumetrics._arrays.libraries import HostArray

Arguments = tuple[HostArray, ...]


def _every_class(rng: Generator, rows: int, classes: int) -> HostArray:
    return rng.permutation(rows) % classes


def labels(rng: Generator, rows: int, classes: int = 10) -> Arguments:
    true = _every_class(rng, rows, classes)
    return true, np.where(rng.random(rows) < 0.8, true, rng.integers(classes, size=rows))


def signed_labels(rng: Generator, rows: int) -> Arguments:
    return tuple(2 * codes - 1 for codes in labels(rng, rows, 2))


def consecutive_ids(rng: Generator, rows: int) -> Arguments:
    """Too large for a guess, but close enough for a look-up table."""
    return tuple(codes + 10**9 for codes in labels(rng, rows))


def scattered_labels(rng: Generator, rows: int) -> Arguments:
    """Too far apart for a table, so they must be found and encoded."""
    return tuple(codes * 10**9 for codes in labels(rng, rows))


def small_clusters(rng: Generator, rows: int) -> Arguments:
    """Too many for a dense contingency table."""
    return labels(rng, rows, rows // 3)


def scores(rng: Generator, rows: int) -> Arguments:
    true = _every_class(rng, rows, 2)
    return true, 1 / (1 + np.exp(0.5 - true - rng.standard_normal(rows)))


def logits(rng: Generator, rows: int, classes: int = 10) -> Arguments:
    true, values = _every_class(rng, rows, classes), rng.standard_normal((rows, classes))
    values[np.arange(rows), true] += 2
    return true, values


def few_logits(rng: Generator, rows: int) -> Arguments:
    return logits(rng, rows, 3)


def probabilities(rng: Generator, rows: int) -> Arguments:
    true, values = logits(rng, rows)
    return true, np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)


def wide_logits(rng: Generator, rows: int) -> Arguments:
    return logits(rng, rows, 70)


def soft_rows(rng: Generator, rows: int) -> Arguments:
    true, values = wide_logits(rng, rows)
    return 0.9 * np.eye(values.shape[1])[true] + 0.1 / values.shape[1], values


def soft_scores(rng: Generator, rows: int) -> Arguments:
    return rng.random(rows), rng.standard_normal(rows)


def pixel_logits(rng: Generator, rows: int) -> Arguments:
    """Images of 4 × 8 pixels, channels first."""
    true, values = logits(rng, rows // 8 * 32)
    return true.reshape(-1, 4, 8), values.reshape(-1, 4, 8, 10).transpose(0, 3, 1, 2).copy()


def label_scores(rng: Generator, rows: int) -> Arguments:
    """Multilabel truth, and probabilities."""
    return tuple(part.reshape(rows, 20) for part in scores(rng, rows * 20))


def long_lists(rng: Generator, rows: int) -> Arguments:
    """About this many gains and scores, in rows of 1,500."""
    shape = (rows // 1500 + 1, 1500)
    return rng.poisson(0.1, shape), rng.standard_normal(shape)


def query_rows(rng: Generator, rows: int) -> Arguments:
    return *scores(rng, rows), _every_class(rng, rows, rows // 40)


def label_sets(rng: Generator, rows: int) -> Arguments:
    return tuple(part.reshape(rows, 20) for part in labels(rng, rows * 20, 2))


def targets(rng: Generator, rows: int) -> Arguments:
    true = 100 + rng.standard_normal(rows)
    return true, true + rng.standard_normal(rows) / 2


def grouped_targets(rng: Generator, rows: int) -> Arguments:
    return *targets(rng, rows), _every_class(rng, rows, 7)


def grouped_scores(rng: Generator, rows: int) -> Arguments:
    return *scores(rng, rows), _every_class(rng, rows, 7)


def blobs(rng: Generator, rows: int, features: int = 64) -> Arguments:
    members = _every_class(rng, rows, 4)
    centres = rng.standard_normal((4, features))
    return centres[members] + rng.standard_normal((rows, features)), members


def flat_blobs(rng: Generator, rows: int) -> Arguments:
    return blobs(rng, rows, 3)


def distance_matrix(rng: Generator, rows: int) -> Arguments:
    positions, members = blobs(rng, rows, 1)
    return abs(positions - positions.T), members
