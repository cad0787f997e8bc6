"""Unit rows, of data that is read as it is stored."""

from gpumetrics._arrays.libraries import Array
from gpumetrics._geometry.distances.directions import to_unit_length
from gpumetrics._geometry.distances.points import row_chunks
from gpumetrics._geometry.distances.points_cuda import scaled_rows


def unit_rows(points: Array, order: Array) -> Array:
    rows = scaled_rows(points, order, 1.0, "float64")
    for chunk in row_chunks(rows):
        rows[chunk] = to_unit_length(rows[chunk])
    return rows
