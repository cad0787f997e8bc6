"""`reduce_ranked_rows` on all cores, with short rows ranked by comparing pairs in SIMD lanes."""

import math

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel
from gpumetrics._kernels.cpu.row_terms import read_only
from gpumetrics._kernels.faults import Faults
from gpumetrics._kernels.ranked_rows import (
    WIDEST_UNSORTED,
    Measure,
    RankTerm,
    add_rows,
    cumulative_discounts,
    terms_by_sorting,
)
from gpumetrics._kernels.row_terms import Sums
from gpumetrics._kernels.samples import Samples
from gpumetrics._kernels.threads import parallel_map, split


def reduce_ranked_rows(samples: Samples, term: RankTerm, faults: Faults, sums: Sums) -> None:
    chunks = list(samples.chunks())
    row_terms = _terms_by_pairs if samples.true.shape[1] <= WIDEST_UNSORTED else terms_by_sorting

    def reduce(run: slice) -> Sums:
        own = {name: np.zeros_like(array) for name, array in sums.items()}
        for part in chunks[run]:
            add_rows(part, term, faults, own, row_terms)
        return own

    for own in parallel_map(reduce, split(len(chunks), at_least=2)):
        for name, array in sums.items():
            array += own[name]


def _terms_by_pairs(
    gains: HostArray, scores: HostArray, keep: HostArray | None, term: RankTerm
) -> HostArray:
    """`keep` is not needed, because the labels that are not kept have the score -inf."""
    gains, scores = (read_only(np.ascontiguousarray(array, float)) for array in (gains, scores))
    if term.measure < Measure.DCG:
        return _indicator_terms(gains, scores, int(term.measure))
    table = cumulative_discounts(scores, scores.shape[1], term.k)
    found = _discounted_gains(gains, scores, table, term.average_ties)
    if term.measure == Measure.DCG:
        return found
    ideal = _discounted_gains(gains, gains, table, False)
    return np.divide(found, ideal, out=np.zeros_like(found), where=ideal != 0)


@kernel
def _indicator_terms(gains: HostArray, scores: HostArray, measure: int) -> HostArray:
    rows, labels = scores.shape
    terms = np.empty(rows)
    for row in range(rows):
        kept, relevant, lowest = 0, 0, math.inf
        for column in range(labels):
            kept += scores[row, column] > -math.inf
            relevant += gains[row, column] != 0
            lowest = min(lowest, scores[row, column] if gains[row, column] else math.inf)
        if measure == Measure.COVERAGE:
            terms[row] = _rank_and_hits(gains, scores, row, lowest)[0]
            continue
        precisions, misordered = 0.0, 0
        for column in range(labels):
            if gains[row, column]:
                rank, hits = _rank_and_hits(gains, scores, row, scores[row, column])
                precisions += hits / rank
                misordered += rank - hits
        if measure == Measure.PRECISION:
            terms[row] = precisions / relevant if relevant else 1.0
        else:
            terms[row] = misordered / max(relevant * (kept - relevant), 1)
    return terms


@kernel
def _rank_and_hits(gains: HostArray, scores: HostArray, row: int, score: float) -> tuple[int, int]:
    """How many labels score at least this much, and how many of those are true."""
    rank = hits = 0
    for column in range(scores.shape[1]):
        rank += scores[row, column] >= score
        hits += (scores[row, column] >= score) & (gains[row, column] != 0)
    return rank, hits


@kernel
def _discounted_gains(
    gains: HostArray, scores: HostArray, table: HostArray, average_ties: bool
) -> HostArray:
    rows, labels = scores.shape
    terms = np.zeros(rows)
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
            terms[row] += gains[row, column] * (table[first + places] - table[first]) / places
    return terms
