"""Tiles filled in place, in pieces that stay in the cache."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.runs import CHAIN, LANES
from gpumetrics._geometry.distances.tiles import quiet_product
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import chunk_elements

_LONG_ROW = 32  # features, from which NumPy sums a row about as fast as it reads it


def replace_cells(tile: HostArray, flat_indices: HostArray, values: HostArray) -> HostArray:
    tile.put(flat_indices, values)
    return tile


def manhattan_tile(rows: HostArray, columns: HostArray) -> HostArray:
    tile = np.zeros((len(rows), len(columns)))
    if rows is columns and rows.shape[1] >= _LONG_ROW:
        _add_manhattan_diagonals(tile, rows)
        return tile + tile.T
    _add_manhattan(tile, rows, np.ascontiguousarray(columns.T))
    return tile


def _add_manhattan_diagonals(tile: HostArray, rows: HostArray) -> None:
    """The upper triangle. Each diagonal is the rows minus themselves, shifted by some rows."""
    n, cells = len(rows), tile.reshape(-1)
    for chain in even_slices(rows.shape[1], LANES * CHAIN):
        block = np.ascontiguousarray(rows[:, chain])
        scratch, ones = np.empty_like(block), np.ones(block.shape[1], rows.dtype)
        for shift in range(1, n):
            gaps = np.subtract(block[shift:], block[:-shift], out=scratch[shift:])
            cells[shift : (n - shift) * n : n + 1] += np.vecdot(np.abs(gaps, out=gaps), ones)


@quiet_product
def _add_manhattan(tile: HostArray, rows: HostArray, features: HostArray) -> None:
    """A few rows and features at a time, so that their differences stay in the cache."""
    for chain in even_slices(len(features), 2 * CHAIN):
        columns = features[chain]
        ones = np.ones(len(columns), rows.dtype)
        for part in even_slices(len(rows), chunk_elements(rows) // columns.size):
            gaps = rows[part, chain, None] - columns
            tile[part] += ones @ np.abs(gaps, out=gaps)
