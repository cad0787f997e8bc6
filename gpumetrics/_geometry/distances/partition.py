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
from gpumetrics._kernels.shared.scatter import scatter_add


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
        xp = namespace(self.codes)
        if xp is np:  # NumPy sorts keys of up to 16 bits by radix
            return np.argsort(self.codes.astype(np.min_scalar_type(self.n_clusters)), stable=True)
        return xp.argsort(self.codes)

    @functools.cached_property
    def sorted_codes(self) -> Array:
        return namespace(self.codes).take(self.codes, self.order)

    def sorted(self) -> "Partition":
        """The same clusters, of the rows taken in `order`."""
        result = copy.copy(self)
        result.codes = self.sorted_codes
        result.order = namespace(self.codes).arange(self.n_rows, device=device_of(self.codes))
        return result

    def members(self) -> Array:
        """One row of each cluster."""
        if isinstance(self.codes, np.ndarray):
            rows = np.empty(self.n_clusters, np.int64)
            rows[self.codes] = np.arange(self.n_rows)
            return rows
        return namespace(self.codes).take(self.order, copy_beside(self.starts[:-1], self.codes))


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
    """The edges of groups of consecutive runs. Only a run that is alone may pass `max_rows`."""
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


def inverse(order: Array) -> Array:
    """The permutation that undoes `order`."""
    if not isinstance(order, np.ndarray):
        return namespace(order).argsort(order)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks
