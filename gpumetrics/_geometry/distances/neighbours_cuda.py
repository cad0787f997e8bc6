"""Distances from direct differences, reduced as they are made, in an order that never varies."""

from typing import Any

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._geometry.distances.neighbours import Finding, Pairs
from gpumetrics._geometry.distances.tiles import Measure
from gpumetrics._runtime.launcher import Kernel, blocks_for

_MEASURES = [(True,), (False,)]
FIND_EXTREMES = Kernel("_geometry/distances/neighbours.cu", "find_extremes", _MEASURES)
SUM_CORE_TERMS = Kernel("_geometry/distances/neighbours.cu", "sum_core_terms", _MEASURES)
FIND_LIGHTEST_EDGES = Kernel("_geometry/distances/neighbours.cu", "find_lightest_edges", _MEASURES)
_TILE = 64


def extremes(points: Array, pairs: Pairs, measure: Measure) -> Finding:
    return _find(FIND_EXTREMES, 2, points, pairs, measure)


def core_sums(points: Array, pairs: Pairs, measure: Measure, power: float) -> Finding:
    return _find(SUM_CORE_TERMS, 2, points, pairs, measure, round(2 * power))


def lightest_edges(
    points: Array, pairs: Pairs, measure: Measure, cores: Array, groups: Array
) -> Finding:
    return _find(FIND_LIGHTEST_EDGES, 4, points, pairs, measure, cores, groups)


def _find(
    kernel: Kernel, fields: int, points: Array, pairs: Pairs, measure: Measure, *own: Any
) -> Finding:
    """With few rows, several blocks share each strip to fill the device. Waits for the device."""
    n_rows, longest = len(pairs.rows), int((pairs.ends - pairs.begins).max())
    strips = -(-n_rows // _TILE)
    parts = max(1, blocks_for(strips * longest, per_block=_TILE) // strips // 2)
    found = cupy.empty((fields, parts, n_rows))
    data = points, points.shape[1], cupy.asarray(np.stack(pairs)), n_rows
    kernel((strips, parts), *data, *own, found, variant=(measure == "squares",))
    return tuple(found.get())
