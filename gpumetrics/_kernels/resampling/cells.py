"""Resamples of a table of counts. NumPy makes them on every back end, so a seed gives one result.

A small table is drawn from the multinomial law. That takes one binomial after another, which would
be most of a call's time. So in a large table each cell is an independent Poisson count, looked up
among its quantiles, and the table is scaled back to its total: the Poisson bootstrap (Hanley and
MacGibbon, 2006), which nears the multinomial one as the total grows.
"""

import functools
from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import HostArray

_LARGE_TABLE = 1 << 17  # rows
_QUANTILES = 1 << 16
# A count up to the first has quantiles of its own. A larger one stretches those of the nearest
# power of two, up to the second: its mean and variance are right, and its skewness within 0.02.
_OWN_QUANTILES, _LARGEST_MEAN = 64, 1 << 12


def cell_drawer(counts: HostArray) -> Callable[[int, range], HostArray]:
    """From a seed to (replicates, cells) resamples of a table that has no empty cell.

    They depend on how the replicates are cut into ranges.
    """
    total = counts.sum()
    draw = _multinomial(counts) if total < _LARGE_TABLE else _poisson(counts)
    return lambda seed, block: draw(np.random.default_rng([seed, block.start]), len(block))


def _multinomial(counts: HostArray) -> Callable[["np.random.Generator", int], HostArray]:
    if not (total := counts.sum()):  # every sample is ignored
        return lambda generator, replicates: np.zeros((replicates, 0), np.int64)
    return lambda generator, replicates: generator.multinomial(total, counts / total, replicates)


def _poisson(counts: HostArray) -> Callable[["np.random.Generator", int], HostArray]:
    powers = np.minimum(2 ** np.rint(np.log2(counts)), _LARGEST_MEAN)
    means = np.where(counts <= _OWN_QUANTILES, counts, powers).astype(np.int64)
    distinct, of_cells = np.unique(means, return_inverse=True)
    quantiles = np.concatenate([_poisson_quantiles(mean) for mean in distinct.tolist()])
    starts, stretch = of_cells[:, None] * _QUANTILES, np.sqrt(counts / means)[:, None]
    shift, total = counts[:, None] - means[:, None] * stretch, counts.sum()

    def draw(generator: np.random.Generator, replicates: int) -> HostArray:
        size = len(counts) * replicates
        ranks = generator.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size]
        drawn = quantiles.take(ranks.reshape(-1, replicates) + starts, mode="wrap") * stretch
        drawn += shift
        drawn *= total / drawn.sum(axis=0)
        return drawn.T

    return draw


@functools.cache
def _poisson_quantiles(mean: int) -> HostArray:
    values = np.arange(2 * mean + 20, dtype=np.int16)
    log_masses = np.concatenate([[0], np.log(mean / values[1:].astype(np.float64)).cumsum()])
    below = np.exp(log_masses - log_masses.max()).cumsum()
    ends = np.rint(below / below[-1] * _QUANTILES).astype(np.int64)
    return values.repeat(np.diff(ends, prepend=0))
