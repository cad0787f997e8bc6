"""Cuts all pairs of two blocks of points into tiles, and those into launches of bounded time."""

from typing import NamedTuple

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._geometry.distances.partition import run_codes
from gpumetrics._runtime.arguments import is_packed

TILE = 128

_LAUNCH_OPERATIONS = 1 << 37  # pairs × features: far from what a display's watchdog allows
_PAIR_COST = 16  # of a pair's root and sums, in features
_FLOAT64_COST = 16  # on most GPUs
_STRIPS_TOGETHER = 16  # the side of the square of tiles that the largest GPUs hold at once


class Block:
    """Points sorted by cluster, in strips of up to `TILE`, with their sums of distances so far."""

    def __init__(
        self, points: Array, starts: HostArray, other_clusters: int, *, by_cluster: bool
    ) -> None:
        """If `by_cluster`, no strip has points of two clusters."""
        self.points, self.starts = _in_packets(points), starts
        self.sums = cupy.zeros((other_clusters, len(points)), cupy.float64)
        runs = starts if by_cluster else starts[[0, -1]]
        self.first_strips = np.append(0, np.cumsum(-(-np.diff(runs) // TILE)))  # of each run
        run = run_codes(self.first_strips)
        firsts = runs[run] + TILE * (np.arange(len(run)) - self.first_strips[run])
        self.strip_starts = np.append(firsts, len(points))
        table = firsts, np.diff(self.strip_starts), starts.searchsorted(firsts, "right") - 1
        self.strips = cupy.asarray(np.stack(table, axis=1).astype(np.int32))


class TileLaunch(NamedTuple):
    """Takes every `stride`th strip of rows, so each launch is a fair sample of the tiles."""

    grid: tuple[int, int, int]
    first: int
    stride: int


def launches(rows: Block, columns: Block) -> list[TileLaunch]:
    height, width = len(rows.strips), len(columns.strips)
    if not height or not width:
        return []
    cost = rows.points.shape[1] + _PAIR_COST
    cost *= _FLOAT64_COST if rows.points.dtype == cupy.float64 else 1
    stride = min(height, -(-height * width * TILE**2 * cost // _LAUNCH_OPERATIONS))
    strips = -(-height // stride)
    together = min(strips, _STRIPS_TOGETHER)
    grid = together, width, -(-strips // together)
    return [TileLaunch(grid, first, stride) for first in range(stride)]


def _in_packets(points: Array) -> Array:
    """Padded with zeros to rows of whole packets."""
    n, width = points.shape
    padding = -width % (16 // points.itemsize)
    if not padding and is_packed(points):
        return points
    padded = cupy.zeros((n, width + padding), points.dtype)
    padded[:, :width] = points
    return padded
