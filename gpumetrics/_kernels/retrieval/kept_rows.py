"""Flat rows with the ids of their queries, kept until all are there and then brought together."""

import dataclasses
import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    dtype_name,
    is_floating,
    namespace,
)
from gpumetrics._kernels.retrieval.terms import screened
from gpumetrics._kernels.retrieval.totals import QuerySums
from gpumetrics._kernels.shared.keys import as_float64, descending_keys, sorting_order
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step, Write


@dataclasses.dataclass(eq=False)
class QueryRows(QuerySums):
    """Either the totals of whole queries, or flat rows, whose queries may still grow."""

    ids: Rows = stored("ids")  # each batch in its `exact_dtype`, like the scores
    gains: Rows = stored("gains")  # float64; NaN for the rows left out
    scores: Rows = stored("scores")
    names: HostArray = stored("names", labels=True)  # what `ids` index, if those are no numbers
    # A number of rows, and their totals, so that several metrics rank them once.
    latest: tuple[int, HostArray] | None = None

    @classmethod
    def beside(cls, array: Array) -> "QueryRows":
        xp, device = namespace(array), device_of(array)
        ids, gains, scores = (
            Rows.of(xp.empty(0, dtype=dtype, device=device))
            for dtype in (xp.int64, xp.float64, xp.float64)
        )
        return cls(None, ids, gains, scores)


def exact_dtype(values: Array) -> Any:
    """The 64-bit dtype that holds every value of theirs."""
    xp = namespace(values)
    if is_floating(values):
        return xp.float64
    return xp.uint64 if dtype_name(values) == "uint64" else xp.int64


def _widened(values: Array) -> Array:
    if is_floating(values):
        return as_float64(values)
    return namespace(values).astype(values, exact_dtype(values), copy=False)


@primitive(cuda="kept_rows_cuda")
def row_keeper(samples: Samples, faults: Faults, kept: QueryRows) -> Step:
    def append(samples: Samples) -> list[Write]:
        xp, ids = namespace(samples.true), _widened(samples.query)
        keep, gains = screened(samples, faults, samples.kept()), as_float64(samples.true)
        if is_floating(ids):
            is_whole = xp.isfinite(ids) & (ids == xp.floor(ids))
            keep = faults.screen(Fault.QUERY_NOT_ALLOWED, ~is_whole, keep)
            ids = zero_unless(is_whole, ids)
        if keep is not None:
            gains = xp.where(keep, gains, xp.full_like(gains, math.nan))
        return [
            kept.appending("ids", ids[:, 0]),
            kept.appending("gains", gains[:, 0]),
            kept.appending("scores", _widened(samples.pred)[:, 0, 0]),
        ]

    return append


def whole_queries(
    ids: Array, gains: Array, scores: Array, groups: Array, n_groups: int
) -> tuple[Samples, Array] | None:
    """The arguments of `run_totals`, unless no row counts. Waits for the device."""
    xp, columns = namespace(ids), [descending_keys(ids), gains, scores, groups]
    counts = ~xp.isnan(gains)
    if not (xp is np and counts.all()):
        rows = nonzero_indices(counts)
        columns = [None if each is None else xp.take(each, rows) for each in columns]
    if not columns[0].shape[0]:
        return None
    starts, gains, scores, groups = by_query(*columns)
    groups = None if groups is None else groups[None, :]
    return Samples(gains[None, :], scores[None, None, :], groups=groups, n_groups=n_groups), starts


@primitive(numba="kept_rows_numba", gain=Gain(nanoseconds=150, compile_seconds=2))
def by_query(ids: Array, gains: Array, scores: Array, groups: Array) -> tuple[Array, ...]:
    """Where each query starts and the last one ends, then the other columns in that order.

    The parts of a query that lie in different groups are different queries.
    """
    xp, order = namespace(ids), sorting_order(ids, groups)
    ids, gains, scores = (xp.take(each, order) for each in (ids, gains, scores))
    is_new = ids[1:] != ids[:-1]
    if groups is not None:
        groups = xp.take(groups, order)
        is_new = is_new | (groups[1:] != groups[:-1])
    edge = xp.ones(1, dtype=xp.bool, device=device_of(ids))
    return nonzero_indices(xp.concat([edge, is_new, edge])), gains, scores, groups
