"""The draws of a bootstrap, each in a few nanoseconds."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.jit import kernel
from gpumetrics._kernels.resampling.draws import MULTIPLIERS, STRIDE

_STRIDE, _FIRST, _SECOND = map(np.uint64, (STRIDE, *MULTIPLIERS))
_SMALL_MEAN = 10  # below it, the rejection method's hat does not cover the mass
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
    """Each cell takes a binomial share of what the cells before it left."""
    rest, left = counts.sum(), drawn[-1]
    left[:] = rest
    for cell in range(len(counts) - 1):
        count, hits = counts[cell], drawn[cell]
        index = _binomials(left, min(count, rest - count) / rest, seed, index, hits)
        is_complement, rest = 2 * count > rest, rest - count
        for i in range(len(left)):
            hits[i] = left[i] - hits[i] if is_complement else hits[i]
            left[i] -= hits[i]


@kernel
def _binomials(trials: HostArray, p: float, seed: int, index: int, hits: HostArray) -> int:
    """Fill `hits`, for p up to 1/2. Returns the index of the next unused random number.

    By Hörmann's transformed rejection, which is exact. Three in four draws are settled by the
    first loop, which has no branch and runs in SIMD lanes.
    """
    for i in range(len(trials)):
        point, _, is_sure = _propose(trials[i], p, seed, index + 2 * i)
        hits[i] = np.int64(point) if is_sure & (trials[i] * p >= _SMALL_MEAN) else -1
    unused = index + 2 * len(trials)
    for i in range(len(trials)):
        if hits[i] >= 0:
            continue
        n, attempt = trials[i], index + 2 * i
        if n * p < _SMALL_MEAN:
            hits[i] = _binomial_by_inversion(n, p, _uniform(seed, attempt))
            continue
        while True:
            point, height, is_sure = _propose(n, p, seed, attempt)
            if is_sure or (0 <= point < n + 1 and _is_under_mass(height, int(point), n, p)):
                break
            attempt, unused = unused, unused + 2
        hits[i] = int(point)
    return unused


@kernel
def _propose(n: int, p: float, seed: int, index: int) -> tuple[float, float, bool]:
    """A point under the hat function, and whether it is in the box that lies under the mass."""
    u, v = _uniform(seed, index) - 0.5, _uniform(seed, index + 1)
    spread, margin = math.sqrt(n * p * (1 - p)), 0.5 - abs(u)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    height = v * (2.83 * b + 5.1) * spread * margin**2 / (b * (a + b * margin**2))
    is_sure = (margin >= 0.07) & (v * b <= 0.92 * b - 4.2)
    return (2 * a / margin + b) * u + n * p + 0.5, height, is_sure


@kernel
def _binomial_by_inversion(n: int, p: float, uniform: float) -> int:
    mass, odds, hits = math.exp(n * math.log1p(-p)), p / (1 - p), 0
    while uniform > mass > 0 and hits < n:
        uniform -= mass
        mass *= odds * (n - hits) / (hits + 1)
        hits += 1
    return hits


@kernel
def _is_under_mass(height: float, hits: int, n: int, p: float) -> bool:
    """Against the binomial's mass relative to its mode's. Bounds on that nearly always decide."""
    mode, variance, log_height = int((n + 1) * p), n * p * (1 - p), math.log(height)
    apart, scale = abs(hits - mode), 1 / variance
    if apart < variance / 2 - 1:
        normal = -0.5 * apart * scale * apart
        error = apart * scale * (((apart * (1 / 3) + 0.625) * apart + 1 / 6) * scale + 0.5)
        if abs(log_height - normal) > error:
            return log_height < normal
    at_mode = math.lgamma(mode + 1) + math.lgamma(n - mode + 1)
    at_hits = math.lgamma(hits + 1) + math.lgamma(n - hits + 1)
    return log_height <= at_mode - at_hits + (hits - mode) * math.log(p / (1 - p))
