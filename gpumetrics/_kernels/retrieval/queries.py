"""Flat rows, brought together by the ids of their queries."""

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.shared.keys import descending_keys, falling_order
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import Samples


def whole_queries(
    ids: Array, gains: Array, scores: Array, dropped: Array, groups: Array, n_groups: int
) -> tuple[Samples, Array] | None:
    """The arguments of `run_totals`, unless no row counts. Waits for the device."""
    xp, columns = namespace(ids), [descending_keys(ids), gains, scores, groups]
    if dropped is not None:
        rows = nonzero_indices(~dropped)
        columns = [None if each is None else xp.take(each, rows) for each in columns]
    if not columns[0].shape[0]:
        return None
    starts, gains, scores, groups = by_query(*columns)
    groups = None if groups is None else groups[None, :]
    return Samples(gains[None, :], scores[None, None, :], groups=groups, n_groups=n_groups), starts


@primitive(numba="queries_numba", gain=Gain(nanoseconds=150, compile_seconds=2))
def by_query(ids: Array, gains: Array, scores: Array, groups: Array) -> tuple[Array, ...]:
    """Where each query starts and the last one ends, then the other columns in that order.

    The parts of a query that lie in different groups are different queries.
    """
    xp, (order, is_new) = namespace(ids), falling_order(ids, groups)
    columns = (None if each is None else xp.take(each, order) for each in (gains, scores, groups))
    end = xp.ones(1, dtype=xp.bool, device=device_of(ids))
    return nonzero_indices(xp.concat([is_new, end])), *columns
