"""`row_terms` for short rows, which are ranked by comparing pairs in SIMD lanes."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.label_rankings import Measure, RankTerm, cumulative_discounts
from gpumetrics._runtime.jit import kernel, read_only

# Beyond these many labels a sort is faster. Only labels with a gain are compared with the others,
# and gains are seldom as sparse as indicators.
_WIDEST_INDICATORS = 256
_WIDEST_GAINS = 24


def row_terms(scores: HostArray, gains: HostArray, keep: HostArray | None, term: RankTerm) -> Any:
    """`keep` is not needed, because the labels that are not kept have the score -inf."""
    if scores.shape[1] > (_WIDEST_INDICATORS if term.measure < Measure.DCG else _WIDEST_GAINS):
        return NotImplemented
    gains, scores = (read_only(np.ascontiguousarray(array, float)) for array in (gains, scores))
    terms = np.zeros(len(scores))
    if term.measure < Measure.DCG:
        _fill_indicator_terms(terms, gains, scores, int(term.measure))
        return terms
    table = cumulative_discounts(scores, scores.shape[1], term.k)
    _add_discounted_gains(terms, gains, scores, table, term.average_ties)
    if term.measure == Measure.DCG:
        return terms
    ideal = np.zeros_like(terms)
    _add_discounted_gains(ideal, gains, gains, table, False)
    return np.divide(terms, ideal, out=np.zeros_like(terms), where=ideal != 0)


@kernel
def _fill_indicator_terms(
    terms: HostArray, gains: HostArray, scores: HostArray, measure: int
) -> None:
    rows, labels = scores.shape
    for row in range(rows):
        kept, relevant, lowest = 0, 0, math.inf
        for column in range(labels):
            kept += scores[row, column] > -math.inf
            relevant += gains[row, column] != 0
            lowest = min(lowest, scores[row, column] if gains[row, column] else math.inf)
        if measure == Measure.COVERAGE:
            terms[row] = _ranks(gains, scores, row, lowest)[0]
            continue
        precisions, misordered = 0.0, 0
        for column in range(labels):
            if gains[row, column]:
                rank, true_rank = _ranks(gains, scores, row, scores[row, column])
                precisions += true_rank / rank
                misordered += rank - true_rank
        if measure == Measure.PRECISION:
            terms[row] = precisions / relevant if relevant else 1.0
        else:
            terms[row] = misordered / max(relevant * (kept - relevant), 1)


@kernel
def _ranks(gains: HostArray, scores: HostArray, row: int, score: float) -> tuple[int, int]:
    """How many labels score at least this much, and how many of those are true."""
    rank = true_rank = 0
    for column in range(scores.shape[1]):
        rank += scores[row, column] >= score
        true_rank += (scores[row, column] >= score) & (gains[row, column] != 0)
    return rank, true_rank


@kernel
def _add_discounted_gains(
    terms: HostArray, gains: HostArray, scores: HostArray, table: HostArray, average_ties: bool
) -> None:
    rows, labels = scores.shape
    for row in range(rows):
        for column in range(labels):
            if not gains[row, column]:
                continue
            own, above, tied, tied_later = scores[row, column], 0, 0, 0
            for other in range(labels):
                above += scores[row, other] > own
                tied += scores[row, other] == own
                tied_later += (scores[row, other] == own) & (other > column)
            first, places = (above, tied) if average_ties else (above + tied_later, 1)
            terms[row] += gains[row, column] * ((table[first + places] - table[first]) / places)
