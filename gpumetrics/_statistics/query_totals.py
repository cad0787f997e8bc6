"""The totals, over queries, of how well each one's scores rank its relevant rows."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import unite_classes
from gpumetrics._kernels.retrieval.kept_rows import QueryRows, row_keeper, whole_queries
from gpumetrics._kernels.retrieval.terms import Cutoffs
from gpumetrics._kernels.retrieval.totals import query_adder, run_totals, zero_totals
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Resampling, Statistic, Takes
from gpumetrics._statistics.kept_samples import recoded
from gpumetrics._statistics.mixed_dtypes import joined_in_order


class TermTotals(NamedTuple):
    cutoffs: Cutoffs
    totals: HostArray  # (cutoffs, QueryTerm)

    def at(self, cutoff: int) -> HostArray:
        return self.totals[..., self.cutoffs.index(cutoff), :]


@dataclasses.dataclass(frozen=True)
class QueryTotals(Statistic[TermTotals]):
    """A matrix's rows are whole queries, and are added up at once. Flat rows of a stream are kept.

    Logits and probabilities rank as they are.
    """

    name = "query_totals"
    takes_groups = True
    key_options = ("cutoffs",)
    state_type = QueryRows
    resampling = Resampling(sum_axis=0)  # of whole queries
    takes = Takes(gains=True, queries=True)
    cost = 10

    cutoffs: Cutoffs

    def sharing(self, others: Sequence[Statistic[Any]]) -> "QueryTotals":
        theirs = (k for other in others if isinstance(other, QueryTotals) for k in other.cutoffs)
        return QueryTotals(tuple(sorted({*self.cutoffs, *theirs})))

    def check(self, batch: Batch) -> None:
        batch.true.require_numbers()
        batch.pred.require_numbers()
        if batch.query is None and batch.layout.form != "matrix":
            raise ValueError(
                f"{batch.describe_shapes()}. Give both a row per query and a column per item, or "
                "pass flat rows with query=, the id of each row's query."
            )

    def bind(self, batch: Batch, faults: Faults, state: QueryRows | None) -> Bound | None:
        samples = batch.samples
        if batch.query is None:
            state = state or QueryRows(zero_totals(samples, self.cutoffs))
            return Bound(state, query_adder(samples, self.cutoffs, faults, state))
        return _bind_rows(samples, faults, state) if batch.query.vocabulary is None else None

    def collect(self, batch: Batch, faults: Faults) -> QueryRows:
        if batch.query is None:
            return super().collect(batch, faults)
        samples = batch.samples
        state = _bind_rows(samples, faults, None).run(batch)
        if batch.options.streamed:
            return state.replace(names=batch.query.vocabulary)
        return QueryRows(self._totals_of_rows(state, samples))

    def merge(self, state: QueryRows, other: QueryRows) -> QueryRows:
        if state.totals is not None:
            return super().merge(state, other)
        if state.names is not None:
            names = unite_classes(state.names, other.names)
            state, other = (
                each.replace(ids=recoded(each.ids, each.names, names), names=names)
                for each in (state, other)
            )
        theirs = other.arrays()
        return state.replace(
            **{field: rows.extended(theirs[field]) for field, rows in state.arrays().items()}
        )

    def merge_cost(self, state: QueryRows) -> int:
        """A new name has every row recoded."""
        return 0 if state.names is None else _length(state)

    def finish(self, state: QueryRows, layout: Layout, options: InputOptions) -> TermTotals:
        if state.totals is not None:
            return TermTotals(self.cutoffs, to_numpy(state.totals))
        if state.latest is None or state.latest[0] != _length(state):
            ungrouped = Samples(state.gains.block, state.scores.block)
            state.latest = _length(state), to_numpy(self._totals_of_rows(state, ungrouped))
        return TermTotals(self.cutoffs, state.latest[1])

    def _totals_of_rows(self, state: QueryRows, grouping: Samples) -> Array:
        groups = grouping.groups
        if groups is not None:
            groups = namespace(groups).astype(groups[:, 0], namespace(groups).int64)
        ids, scores = joined_in_order(state.ids), joined_in_order(state.scores)
        queries = whole_queries(ids, state.gains.joined(), scores, groups, grouping.n_groups)
        return (
            run_totals(*queries, self.cutoffs) if queries else zero_totals(grouping, self.cutoffs)
        )


def _bind_rows(samples: Samples, faults: Faults, state: QueryRows | None) -> Bound:
    state = state or QueryRows.beside(samples.pred)
    return Bound(state, row_keeper(samples, faults, state))


def _length(state: QueryRows) -> int:
    return sum(chunk.shape[0] for chunk in state.ids.chunks())
