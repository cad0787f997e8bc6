"""Flat rows, brought together by the ids of their queries."""

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.shared.keys import descending_keys, falling_order
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import Samples


def whole_queries(
    ids: Array,
    gains: Array,
    scores: Array,
    weights: Array,
    dropped: Array,
    groups: Array,
    n_groups: int,
) -> tuple[Samples, Array] | None:
    """The arguments of `run_totals`, unless no row counts. Waits for the device."""
    xp = namespace(ids)
    # With weights, the rows' numbers are carried along in the place of their gains.
    numbers = (
        None
        if weights is None
        else xp.arange(ids.shape[0], dtype=xp.float64, device=device_of(ids))
    )
    columns = [descending_keys(ids), gains if numbers is None else numbers, scores, groups]
    if dropped is not None:
        rows = nonzero_indices(~dropped)
        columns = [None if each is None else xp.take(each, rows) for each in columns]
    if not columns[0].shape[0]:
        return None
    starts, carried, scores, groups = by_query(*columns)
    if weights is not None:
        rows = xp.astype(carried, xp.int64)
        carried, weights = xp.take(gains, rows), xp.take(weights, rows)[None, :]
    groups = None if groups is None else groups[None, :]
    return Samples(carried[None, :], scores[None, None, :], weights, None, groups, n_groups), starts


@primitive(numba="queries_numba", gain=Gain(nanoseconds=150, compile_seconds=2))
def by_query(ids: Array, gains: Array, scores: Array, groups: Array) -> tuple[Array, ...]:
    """Where each query starts and the last one ends, then the other columns in that order.

    The parts of a query that lie in different groups are different queries.
    """
    xp, (order, is_new) = namespace(ids), falling_order(ids, groups)
    columns = (None if each is None else xp.take(each, order) for each in (gains, scores, groups))
    end = xp.ones(1, dtype=xp.bool, device=device_of(ids))
    return nonzero_indices(xp.concat([is_new, end])), *columns
