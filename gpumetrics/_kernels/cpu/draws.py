"""The draws of a bootstrap, each in a few nanoseconds."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel
from gpumetrics._kernels.draws import MULTIPLIERS, STRIDE

_STRIDE, _FIRST, _SECOND = map(np.uint64, (STRIDE, *MULTIPLIERS))
_STREAM_BITS = 36  # each replicate of a table has 2**36 random numbers to itself


def draw_rows(data: HostArray, seed: int, replicates: range) -> HostArray:
    # A row is drawn 256 times with a chance below 1e-500.
    times = np.zeros((len(replicates), len(data)), np.uint8)
    _hit_rows(seed, replicates.start, times)
    return times


def draw_cells(counts: HostArray, seed: int, replicates: range) -> HostArray:
    drawn = np.empty((len(counts), len(replicates)), np.int64)
    _split_among_cells(counts, seed, replicates.start << _STREAM_BITS, drawn)
    return drawn.T


@kernel
def _uniform(seed: int, index: int) -> Any:
    bits = np.uint64(seed) + np.uint64(index) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _hit_rows(seed: int, first: int, times: HostArray) -> None:
    replicates, n = times.shape
    for replicate in range(replicates):
        hits, start = times[replicate], (first + replicate) * n
        for draw in range(start, start + n):
            hits[np.uint64(np.int64(_uniform(seed, draw) * n))] += 1


@kernel
def _split_among_cells(counts: HostArray, seed: int, index: int, drawn: HostArray) -> None:
    """Each cell takes a binomial share of what the cells before it left.

    The inner loop is over the replicates, whose draws need not wait for each other.
    """
    rest, left = counts.sum(), drawn[-1]
    left[:] = rest
    for cell in range(len(counts) - 1):
        share = min(counts[cell], rest - counts[cell]) / rest
        is_complement = 2 * counts[cell] > rest
        rest -= counts[cell]
        for replicate in range(len(left)):
            n = left[replicate]
            if n * share < 10:
                hits, index = _binomial_by_inversion(n, share, seed, index)
            else:
                hits, index = _binomial_by_rejection(n, share, seed, index)
            drawn[cell, replicate] = n - hits if is_complement else hits
            left[replicate] -= drawn[cell, replicate]


@kernel
def _binomial_by_inversion(n: int, p: float, seed: int, index: int) -> tuple[int, int]:
    """A draw for a small mean, and the index of the next unused random number."""
    left, mass, hits = _uniform(seed, index), math.exp(n * math.log1p(-p)), 0
    odds = p / (1 - p)
    while left > mass > 0 and hits < n:
        left -= mass
        mass *= odds * (n - hits) / (hits + 1)
        hits += 1
    return hits, index + 1


@kernel
def _binomial_by_rejection(n: int, p: float, seed: int, index: int) -> tuple[int, int]:
    """Hörmann's transformed rejection, for p up to 1/2 and a mean of at least 10.

    It is exact, and has little to set up: NumPy's method spends most of its time there when n
    changes with every draw.
    """
    variance = n * p * (1 - p)
    spread = math.sqrt(variance)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = _uniform(seed, index) - 0.5, _uniform(seed, index + 1)
        index += 2
        margin = 0.5 - abs(u)
        point = (2 * a / margin + b) * u + n * p + 0.5
        if not 0 <= point < n + 1:
            continue
        if margin >= 0.07 and v * b <= 0.92 * b - 4.2:
            return int(point), index
        height = v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b)
        if _is_under_mass(math.log(height), int(point), n, p):
            return int(point), index


@kernel
def _is_under_mass(log_height: float, hits: int, n: int, p: float) -> bool:
    """Against the binomial's mass relative to its mode's. Bounds on that nearly always decide."""
    mode, variance = int((n + 1) * p), n * p * (1 - p)
    apart = abs(hits - mode)
    if apart < variance / 2 - 1:
        normal = -(apart**2) / (2 * variance)
        error = apart / variance * (((apart / 3 + 0.625) * apart + 1 / 6) / variance + 0.5)
        if abs(log_height - normal) > error:
            return log_height < normal
    at_mode = math.lgamma(mode + 1) + math.lgamma(n - mode + 1)
    at_hits = math.lgamma(hits + 1) + math.lgamma(n - hits + 1)
    return log_height <= at_mode - at_hits + (hits - mode) * math.log(p / (1 - p))
