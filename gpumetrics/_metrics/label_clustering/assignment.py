"""The weight of the best one-to-one matching in a sparse bipartite graph.

SciPy's solver takes quadratic time, so leaves are matched first and each component is solved apart.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import import_optional

_EDGES_AT_ONCE = 1 << 10  # for fewer, the call costs more than the solving


class BipartiteEdges(NamedTuple):
    """Each joins a row and a column that no other does, and has a positive whole weight."""

    rows: HostArray
    columns: HostArray
    weights: HostArray

    def take(self, index: HostArray) -> "BipartiteEdges":
        return BipartiteEdges(self.rows[index], self.columns[index], self.weights[index])

    def renumbered(self) -> "BipartiteEdges":
        """With no row or column that has no edge."""
        rows, columns = (np.unique(ends, return_inverse=True)[1] for ends in self[:2])
        return BipartiteEdges(rows, columns, self.weights)


def matching_gains(edges: BipartiteEdges) -> HostArray:
    """A number per edge. Over each connected part, they add up to its best matching's weight."""
    _scipy("sparse.csgraph")  # whether it is needed must not depend on the data
    gains, left = np.zeros(len(edges.weights)), np.arange(len(edges.weights))
    edges, before = edges.renumbered(), np.inf
    # A long chain loses only its ends in a round, so the rounds stop when they take little.
    while 0 < len(left) < 0.95 * before:
        before = len(left)
        for _ in "rows", "columns":
            weights, settled = _without_leaves(edges)
            gains[left[settled]] += edges.weights[settled]
            edges = BipartiteEdges(edges.columns, edges.rows, weights).take(
                np.flatnonzero(weights > 0)
            )
            left = left[weights > 0]
    for part in _parts(edges.renumbered()):
        matched = part[_matched_edges(edges.take(part).renumbered())]
        gains[left[matched]] += edges.weights[matched]
    return gains


def _without_leaves(edges: BipartiteEdges) -> tuple[HostArray, HostArray]:
    """A leaf is a row with one edge. Its column is sure of that weight, so any other edge to the
    column gains only its excess.

    Returns the excess weights, and each column's best edge to a leaf.
    """
    leaves = np.flatnonzero(np.bincount(edges.rows)[edges.rows] == 1)
    columns, weights = edges.columns[leaves], edges.weights[leaves]
    sure = np.zeros(edges.columns.max(initial=0) + 1, weights.dtype)
    np.maximum.at(sure, columns, weights)
    best = leaves[weights == sure[columns]]
    first = np.unique(edges.columns[best], return_index=True)[1]
    return edges.weights - sure[edges.columns], best[first]


def _parts(edges: BipartiteEdges) -> Iterator[HostArray]:
    """The indices of the edges of each large connected part, and of small ones several together."""
    if len(edges.rows) <= _EDGES_AT_ONCE:
        yield from [np.arange(len(edges.rows))] if len(edges.rows) else []
        return
    columns = edges.columns + edges.rows.max() + 1
    graph = _graph(BipartiteEdges(edges.rows, columns, edges.weights), (columns.max() + 1,) * 2)
    parts = _scipy("sparse.csgraph").connected_components(graph, directed=False)[1][edges.rows]
    order, sizes = np.argsort(parts), np.bincount(parts)
    starts = sizes.cumsum() - sizes
    is_cut = (np.diff(starts // _EDGES_AT_ONCE) > 0) | (sizes[1:] > _EDGES_AT_ONCE)
    yield from np.split(order, starts[1:][is_cut])


def _matched_edges(edges: BipartiteEdges) -> HostArray:
    """Whether each edge is in one of the best matchings."""
    n_rows, n_columns = edges.rows.max() + 1, edges.columns.max() + 1
    graphs = _scipy("sparse.csgraph")
    if edges.weights.min() == edges.weights.max():  # the largest matching is the best
        partners = graphs.maximum_bipartite_matching(_graph(edges, (n_rows, n_columns)), "column")
    else:
        # Each row may also stay unmatched, through a column of its own. SciPy takes no zero edges,
        # so every edge is worth one more than its weight.
        own = np.arange(n_rows)
        worth = np.r_[edges.weights + 1.0, np.ones(n_rows)]
        padded = BipartiteEdges(
            np.r_[edges.rows, own], np.r_[edges.columns, n_columns + own], worth
        )
        graph = _graph(padded, (n_rows, n_columns + n_rows))
        partners = graphs.min_weight_full_bipartite_matching(graph, maximize=True)[1]
    return np.asarray(partners[edges.rows] == edges.columns)


def _graph(edges: BipartiteEdges, shape: tuple[int, ...]) -> Any:
    ends = edges.rows.astype(np.int32), edges.columns.astype(np.int32)
    return _scipy("sparse").csr_array((edges.weights, ends), shape=shape)


def _scipy(module: str) -> Any:
    return import_optional(f"scipy.{module}", needed_for="cluster_accuracy", install="scipy")
