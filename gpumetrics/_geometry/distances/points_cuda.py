"""The data is read as it is stored, subnormal values included, which CuPy's casts would flush."""

import math

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._geometry.distances.points import Extent
from gpumetrics._runtime.launcher import Kernel, blocks_for

FIND_EXTENT = Kernel("_geometry/distances/points.cu", "find_extent")
GATHER_ROWS = Kernel("_geometry/distances/points.cu", "gather_rows", [("float32",), ("float64",)])


def extent(points: Array) -> Extent:
    bounds = cupy.zeros(2, cupy.uint64)
    FIND_EXTENT(blocks_for(points.size), points, *points.shape, bounds)
    largest, flipped = bounds.get()
    smallest = float((~flipped).view(np.float64)) if flipped else math.inf
    return Extent(float(largest.view(np.float64)), smallest)


def scaled_rows(points: Array, order: Array, scale: float, dtype: str) -> Array:
    rows = cupy.empty((len(order), points.shape[1]), dtype)
    GATHER_ROWS(blocks_for(rows.size), points, order, *rows.shape, scale, rows, variant=(dtype,))
    return rows
