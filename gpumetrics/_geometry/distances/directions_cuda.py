"""Unit rows through the gathering kernel, since CuPy's casts flush subnormal values to zero."""

from gpumetrics._arrays.libraries import Array
from gpumetrics._geometry.distances.directions import to_unit_length
from gpumetrics._geometry.distances.points import row_chunks
from gpumetrics._geometry.distances.points_cuda import scaled_rows


def unit_rows(points: Array, order: Array) -> Array:
    rows = scaled_rows(points, order, 1.0, "float64")
    for chunk in row_chunks(rows):
        rows[chunk] = to_unit_length(rows[chunk])
    return rows
