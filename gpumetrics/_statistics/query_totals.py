"""The totals, over queries, of how well each one's scores rank its relevant rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    dtype_name,
    is_floating,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.retrieval.queries import whole_queries
from gpumetrics._kernels.retrieval.terms import AT_R, Cutoffs, screened
from gpumetrics._kernels.retrieval.totals import (
    QuerySums,
    matrix_totals,
    query_adder,
    run_totals,
    zero_totals,
)
from gpumetrics._kernels.retrieval.weighted import (
    screen_weights,
    weighted_matrix_totals,
    weighted_run_totals,
)
from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._kernels.rows.keep import Numbers
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._state.faults import Faults
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Holds, Resampling, State, Statistic, Takes
from gpumetrics._statistics.kept import KeptStatistic
from gpumetrics._statistics.mixed_dtypes import joined_in_order


@dataclasses.dataclass(eq=False)
class QueryRows(KeptRows):
    """Flat rows, whose queries may still grow."""

    # The numbers of rows and groups, and their totals, so that several metrics rank them once.
    latest: tuple[tuple[int, int], HostArray] | None = None


class CutoffTotals(NamedTuple):
    cutoffs: Cutoffs
    totals: HostArray  # (cutoffs, QueryTerm)

    def at(self, cutoff: int) -> HostArray:
        return self.totals[..., self.cutoffs.index(cutoff), :]


@dataclasses.dataclass(frozen=True)
class QueryTotals(KeptStatistic[CutoffTotals]):
    """A matrix's rows are whole queries, and are added up at once in QuerySums.

    The flat rows of a stream are kept in QueryRows. Logits and probabilities rank as they are.
    """

    name = "query_totals"
    takes_groups = True
    key_options = ("cutoffs",)
    state_type = QueryRows
    holds = Holds.TOTALS
    keeps = Numbers.GAINS
    resampling = Resampling(sum_axis=0)  # of whole queries
    takes = Takes(gains=True, queries=True)
    cost = 10

    cutoffs: Cutoffs

    def sharing(self, others: Sequence[Statistic[Any]]) -> "QueryTotals":
        if AT_R in self.cutoffs:  # which has no kernels, and so would slow the others
            return self
        theirs = {k for other in others if type(other) is type(self) for k in other.cutoffs}
        return QueryTotals(tuple(sorted({*self.cutoffs, *theirs} - {AT_R})))

    def check(self, batch: Batch) -> None:
        batch.true.require_numbers()
        batch.pred.require_numbers()
        form = batch.layout.form
        if form == "matrix" and batch.samples.weights is not None and not batch.has_row_weights:
            raise ValueError("sample_weight needs one weight for each query.")
        if batch.query is None and form == "vector":
            raise ValueError(
                f"{batch.describe_shapes()}. Give both a row per query and a column per item, or "
                "pass flat rows with query=, the id of each row's query."
            )

    def collect(self, batch: Batch, faults: Faults) -> State:
        if batch.query is None:
            samples = _as_matrix(batch, faults)
            add_up = matrix_totals if samples.weights is None else weighted_matrix_totals
            return QuerySums(add_up(samples, self.cutoffs, faults))
        if batch.samples.weights is not None:
            keep = screen_weights(batch.samples, faults, batch.samples.kept())
            batch = batch._replace(samples=batch.samples._replace(mask=keep))
        rows = super().collect(batch, faults)
        return rows if batch.options.streamed else QuerySums(self._totals_of_rows(rows))

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        if batch.layout.form == "classes" or batch.samples.weights is not None:
            return None
        if batch.query is not None:
            return super().bind(batch, faults, state)
        sums = state or QuerySums(zero_totals(batch.samples, self.cutoffs))
        return Bound(sums, query_adder(batch.samples, self.cutoffs, faults, sums))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        if batch.layout.form != "classes":
            return screen_weights(batch.samples, faults, super().screen(batch, faults))
        samples = _as_matrix(batch, faults)
        keep = screen_weights(samples, faults, screened(samples, faults, samples.mask))
        xp = namespace(samples.true)
        return keep if keep is None else xp.reshape(xp.all(keep, axis=1), batch.samples.true.shape)

    def merge(self, state: State, other: State) -> State:
        if isinstance(state, QuerySums):
            return QuerySums(state.totals + other.totals)
        return super().merge(state, other)

    def restore(self, arrays: Mapping[str, Any]) -> State:
        return (QuerySums if "totals" in arrays else QueryRows).from_stored(arrays)

    def finish(self, state: State, layout: Layout, options: InputOptions) -> CutoffTotals:
        if isinstance(state, QuerySums):
            return CutoffTotals(self.cutoffs, to_numpy(state.totals))
        size = state.n_rows, state.n_groups
        if state.latest is None or state.latest[0] != size:
            state.latest = size, to_numpy(self._totals_of_rows(state))
        return CutoffTotals(self.cutoffs, state.latest[1])

    def _totals_of_rows(self, state: QueryRows) -> Array:
        gains, scores = state.true.map(as_float64).joined()[:, 0], _in_64_bits(state.pred)[:, 0]
        groups, dropped = state.joined("groups"), state.joined("dropped")
        dropped = None if dropped is None else dropped[:, 0]
        ids, weights = _in_64_bits(state.query), state.joined("weights")
        if queries := whole_queries(ids, gains, scores, weights, dropped, groups, state.n_groups):
            return (run_totals if weights is None else weighted_run_totals)(*queries, self.cutoffs)
        return zero_totals(
            Samples(gains, scores, groups=groups, n_groups=state.n_groups), self.cutoffs
        )


def _as_matrix(batch: Batch, faults: Faults) -> Samples:
    """Against a score per item, y_true names each query's one relevant item."""
    samples = batch.samples
    if batch.layout.form == "matrix":
        return samples
    xp, (n, items, entries) = namespace(samples.pred), samples.pred.shape
    faults.true_allowed = f"the index of one of the {items} items"
    ids, keep = checked_codes(samples.true, items, samples.kept(), faults)
    ids, weights, keep, groups = (
        None if each is None else xp.broadcast_to(xp.reshape(each, (-1, 1)), (n * entries, items))
        for each in (ids, samples.weights, keep, samples.groups)
    )
    gains = ids == xp.arange(items, device=device_of(ids))
    scores = xp.reshape(samples.pred.mT, (n * entries, 1, items))
    return Samples(gains, scores, weights, keep, groups, samples.n_groups)


def _in_64_bits(rows: Rows) -> Array:
    """In one piece, and in one of the few dtypes that the kernels are built for."""
    values = joined_in_order(rows)
    if is_floating(values):
        return as_float64(values)
    xp = namespace(values)
    return values if dtype_name(values) == "uint64" else xp.astype(values, xp.int64, copy=False)
