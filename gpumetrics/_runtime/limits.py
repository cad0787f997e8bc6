"""How much of a job over pairs of points one step may take, on each kind of device.

Scratch memory stays bounded, and Ctrl-C and the progress bar get their turn between steps.
"""

import os
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, is_cupy, is_sparse
from gpumetrics._runtime.threads import parallel_map, single_threaded_blas, worker_count

T = TypeVar("T")
R = TypeVar("R")


class TileShape(NamedTuple):
    rows: int
    columns: int
    operations: int  # pairs × features


class Limits(NamedTuple):
    on_host: bool  # where our own threads share the work
    sums: int  # float64 values of scratch
    rows: int
    operations: int  # pairs × features
    slow_for: Literal["manhattan", "float64"]  # the first has no BLAS; GPUs are slow at the second
    scan_from: int  # the mean cluster size from which Manhattan scans are faster than tiles
    call_cost: int | None  # of one call, in operations; None where no cluster is skipped
    centroids: int  # along a side of a tile of distances to centroids
    search: TileShape  # of a tile that is searched for neighbours


_HOST = Limits(
    on_host=True,
    sums=1 << 21,
    rows=1 << 14,
    operations=1 << 34,
    slow_for="manhattan",
    scan_from=32,
    call_cost=1 << 22,
    centroids=256,
    search=TileShape(rows=256, columns=1 << 10, operations=1 << 30),
)
_CUPY = Limits(
    on_host=False,
    sums=1 << 24,
    rows=1 << 17,
    operations=1 << 40,
    slow_for="float64",
    scan_from=2048,
    call_cost=1 << 33,
    centroids=2048,
    search=TileShape(rows=1 << 13, columns=1 << 20, operations=1 << 34),
)
_OTHER = Limits(
    on_host=False,
    sums=1 << 22,
    rows=1 << 11,
    operations=1 << 32,
    slow_for="manhattan",
    scan_from=32,
    call_cost=None,
    centroids=2048,
    search=TileShape(rows=1 << 11, columns=1 << 11, operations=1 << 32),
)


def limits_for(array: Array) -> Limits:
    if isinstance(array, np.ndarray) or is_sparse(array):
        return _HOST
    return _CUPY if is_cupy(array) else _OTHER


def multiplies_all_digits(array: Array) -> bool:
    """On a GPU, a float32 matrix product may first round its operands to 11 bits."""
    return limits_for(array).on_host or (is_cupy(array) and os.environ.get("CUPY_TF32", "0") == "0")


def workers_for(array: Array) -> int:
    return worker_count() if limits_for(array).on_host else 1


def map_beside(
    array: Array, function: Callable[[T], R], items: Sequence[T], *, threaded: bool = True
) -> list[R]:
    """On our threads if `array` is NumPy's. Other libraries have their own, or streams."""
    if len(items) < 2 or not (threaded and limits_for(array).on_host):
        return [function(item) for item in items]
    with single_threaded_blas():
        return parallel_map(function, items)
