"""The total of a term that judges how each row of scores ranks that row's labels."""

import dataclasses
from typing import Literal, NamedTuple

from gpumetrics._arrays.libraries import Array, HostArray, is_host_array, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.ranking.label_rankings import (
    Measure,
    RankSums,
    RankTerm,
    rank_sums,
    rank_sums_adder,
    screen_rankings,
)
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Bound, Resampling, Statistic, Takes


class WeightedTotal(NamedTuple):
    total: HostArray
    weight: HostArray


@dataclasses.dataclass(frozen=True)
class RankingTotals(Statistic[WeightedTotal]):
    """Logits and probabilities rank as they are.

    An entry that is masked or ignored leaves its row's ranking, so rows of different lengths
    can be padded.
    """

    name = "ranking_totals"
    takes_groups = True
    key_options = ("measure", "k", "average_ties")
    resampling = Resampling(sum_axis=0)
    state_type = RankSums
    cost = 50

    measure: Literal["coverage", "precision", "loss", "dcg", "ndcg"]
    k: int | None = None
    average_ties: bool = True

    @property
    def takes(self) -> Takes:
        return Takes(gains=self.measure in ("dcg", "ndcg"))

    def check(self, batch: Batch) -> None:
        batch.true.require_numbers()
        batch.pred.require_numbers()
        is_column = batch.layout.form == "vector" and batch.true_shape[1:] == (1,)
        # Of scikit-learn's five, only the average precision ranks a single label.
        if batch.layout.form != "matrix" and not (is_column and self.measure == "precision"):
            raise ValueError(
                f"{batch.describe_shapes()}. Both need one row per sample and one column for each "
                "of at least two labels to rank; for a single ranking, pass a single row."
            )

    def collect(self, batch: Batch, faults: Faults) -> RankSums:
        return rank_sums(batch.samples, self._term(batch, faults), faults)

    def bind(self, batch: Batch, faults: Faults, state: RankSums | None) -> Bound | None:
        if is_host_array(batch.samples.pred):
            return None
        sums = state or RankSums.zeros(batch.samples)
        return Bound(sums, rank_sums_adder(batch.samples, self._term(batch, faults), faults, sums))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_rankings(batch.samples, self._term(batch, faults), faults)[2]

    def _term(self, batch: Batch, faults: Faults) -> RankTerm:
        """Also tells `faults` which true values are allowed."""
        faults.true_allowed = "a gain of 0 or more" if self.measure == "ndcg" else "0 or 1"
        places = min(self.k or batch.layout.width, batch.layout.width)
        return RankTerm(Measure[self.measure.upper()], places, self.average_ties)

    def finish(self, state: RankSums, layout: Layout, options: InputOptions) -> WeightedTotal:
        return WeightedTotal(to_numpy(state.total)[..., 0], to_numpy(state.weight)[..., 0])
