"""Rows in clusters, and how they are cut into spans once they are sorted by cluster."""

import copy
import functools
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive


class Partition:
    """Each row's cluster, as int64 codes below `n_clusters`, all of which occur."""

    def __init__(self, codes: Array, n_clusters: int) -> None:
        self.codes, self.n_clusters, self.n_rows = codes, n_clusters, int(codes.shape[0])
        self.sizes: HostArray = to_numpy(scatter_add(codes, None, n_clusters))
        # Sorted by cluster, the rows of cluster c are starts[c]:starts[c + 1].
        self.starts: HostArray = np.concatenate([[0], self.sizes.cumsum()])

    @functools.cached_property
    def order(self) -> Array:
        """The rows, sorted by cluster."""
        return stable_order(self.codes, self.n_clusters)

    @functools.cached_property
    def sorted_codes(self) -> Array:
        return namespace(self.codes).take(self.codes, self.order)

    def sorted(self) -> "Partition":
        """The same clusters, of the rows taken in `order`."""
        result = copy.copy(self)
        result.codes = self.sorted_codes
        result.order = every_row(self.codes)
        return result

    def members(self) -> Array:
        """One row of each cluster."""
        return one_member_each(self.codes, self)


@primitive(numpy="partition_numpy")
def stable_order(codes: Array, n_clusters: int) -> Array:
    return namespace(codes).argsort(codes, stable=True)


@primitive(numpy="partition_numpy")
def one_member_each(codes: Array, partition: Partition) -> Array:
    """Any one row of each cluster, given the partition's codes."""
    return namespace(codes).take(partition.order, copy_beside(partition.starts[:-1], codes))


@primitive(numpy="partition_numpy")
def inverse(order: Array) -> Array:
    """The permutation that undoes `order`."""
    return namespace(order).argsort(order)


def every_row(array: Array) -> Array:
    """The order that leaves the rows where they are."""
    return namespace(array).arange(array.shape[0], device=device_of(array))


class Span(NamedTuple):
    """Consecutive rows of sorted data. Its first and last clusters may reach beyond it."""

    rows: slice
    clusters: slice
    starts: HostArray  # of its clusters, counted from its first row
    ends_inside_cluster: bool


def cut(starts: HostArray, max_rows: int, max_clusters: int | None = None) -> list[Span]:
    """Spans that cover the rows, and end where clusters do unless that leaves them small."""
    spans, begin, first = [], 0, 0
    while begin < starts[-1]:
        end = _span_end(starts, begin, first, max_rows)
        if max_clusters is not None and first + max_clusters < len(starts):
            end = min(end, int(starts[first + max_clusters]))
        last = int(starts.searchsorted(end))
        inside = bool(starts[last] > end)
        local = starts[first : last + 1] - begin
        local[0], local[-1] = 0, end - begin
        spans.append(Span(slice(begin, end), slice(first, last), local, inside))
        begin, first = end, last - inside
    return spans


def _span_end(starts: HostArray, begin: int, cluster: int, max_rows: int) -> int:
    left = int(starts[cluster + 1]) - begin
    if left > max_rows:
        return begin + -(-left // -(-left // max_rows))  # in equal parts
    boundary = int(starts[starts.searchsorted(begin + max_rows, "right") - 1])
    is_enough = boundary - begin >= max_rows // 4 or boundary == starts[-1]
    return boundary if is_enough else begin + max_rows


def whole_runs(starts: HostArray, max_rows: int, max_runs: int) -> HostArray:
    """The edges of groups of consecutive runs. Only a group of one run may exceed `max_rows`."""
    edges = [0]
    while (first := edges[-1]) < len(starts) - 1:
        fitting = int(starts.searchsorted(starts[first] + max_rows, "right")) - 1
        edges.append(max(first + 1, min(fitting, first + max_runs)))
    return np.array(edges)


def one_run(rows: Array) -> HostArray:
    """The starts of rows that count as one cluster."""
    return np.array([0, rows.shape[0]])


def run_codes(starts: HostArray) -> HostArray:
    """The cluster of each sorted row."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))
