"""The terms of several columns: one loop over the row reduction, in place of a dozen passes."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.probabilities import screen_row_sums
from gpumetrics._kernels.scores.reduction import read_rows, row_chunks, sum_chunks
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import TermSums
from gpumetrics._kernels.shared.floats_numba import FORMATS
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_HUGE_GAP = 600  # between two logits: the odds of a smaller one fit in float64
_FEW_SAMPLES = 1 << 13  # which are added to a state one by one; more would add up their roundings
_NO_WEIGHTS, _NO_GROUPS, _ALL_KEPT = (np.empty(0, dtype) for dtype in (float, np.int64, bool))
_compiled_ranks: set[int] = set()  # of the tables, which have one more axis with groups


def sum_terms(samples: Samples, term: ScoreTerm, faults: Faults) -> Any:
    if not _has_kernel(samples, term):
        return NotImplemented

    def sum_chunk(part: Samples) -> TermSums:
        sums = TermSums.zeros(part, term)
        _add_terms(*_checked_arguments(part, term, faults, sums))
        return sums

    return sum_chunks(sum_chunk, row_chunks(samples, samples.pred.shape[1] * samples.n_groups))


def term_writes(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    if samples.true.size > _FEW_SAMPLES or not _has_kernel(samples, term):
        return NotImplemented
    codes, *rest = _checked_arguments(samples, term, faults, sums)
    if sums.totals.ndim not in _compiled_ranks:  # now, since a write must run no Python
        _add_terms(codes[:0], *rest)
        _compiled_ranks.add(sums.totals.ndim)
    return [(_add_terms, codes, *rest)]


def _has_kernel(samples: Samples, term: ScoreTerm) -> bool:
    pred = samples.pred
    return pred.shape[1] > 1 and pred.size > 0 and pred.dtype in FORMATS and not term.is_soft


def _checked_arguments(
    part: Samples, term: ScoreTerm, faults: Faults, sums: TermSums
) -> tuple[Any, ...]:
    """Those of `_add_terms`. The vectors are copies, since a read-only view is another type."""
    codes, keep, rows = read_rows(part, faults, term.request)
    _, own, other, ahead, total, squares, shift = rows
    if term.requires_unit_sum:
        with np.errstate(all="ignore"):  # a dropped sample may hold anything
            screen_row_sums(part.pred, total + own, faults, keep)
    weights = _NO_WEIGHTS
    if part.weights is not None:
        weights = part.weights.astype(np.float64, "C").ravel()
        part.screen_weights(faults, keep)
    return (
        codes.flatten(),
        _ALL_KEPT if keep is None else keep.flatten(),
        weights,
        _NO_GROUPS if part.groups is None else part.groups.astype(np.int64, "C").ravel(),
        own,
        other,
        own if ahead is None else ahead,  # a field that is None is not read
        own if total is None else total,
        own if squares is None else squares,
        own if shift is None else shift,
        int(term.kind),
        term.epsilon,
        term.sum_tolerance,
        term.k,
        sums.totals,
        sums.irregular,
        sums.counts,
        sums.weights,
    )


@subroutine
def _term(
    own: float,
    other: float,
    ahead: float,
    total: float,
    squares: float,
    shift: float,
    kind: int,
    epsilon: float,
    k: int,
) -> Any:
    """As `class_terms`."""
    if kind == TermKind.LOG:
        return -math.log(min(max(own, epsilon), 1 - epsilon))
    if kind == TermKind.BRIER:
        return squares + (1 - own) ** 2
    if kind == TermKind.TOP_K:
        return np.float64((ahead < k) & (own > -math.inf))
    if kind == TermKind.HINGE:
        return max(1 - (own - other), 0.0)
    if other == -math.inf:
        return 0.0
    if kind == TermKind.BRIER_OF_LOGITS:
        return (total * total + squares) / (total + math.exp(own - shift)) ** 2
    if shift - own >= _HUGE_GAP:
        return shift - own + math.log(total)
    odds = total * math.exp(shift - own)
    return math.log(1 + odds) + (odds - (1 + odds - 1)) / (1 + odds)  # a quicker log1p


@lean_kernel
def _add_terms(
    codes: HostArray,
    keep: HostArray,
    weights: HostArray,
    groups: HostArray,
    own: HostArray,
    other: HostArray,
    ahead: HostArray,
    total: HostArray,
    squares: HostArray,
    shift: HostArray,
    kind: int,
    epsilon: float,
    sum_tolerance: float,
    k: int,
    totals: HostArray,
    irregular: HostArray,
    counts: HostArray,
    class_weights: HostArray,
) -> None:
    classes = counts.shape[-1]
    for i in range(len(codes)):
        if len(keep) and not keep[i]:
            continue
        weight, group = weights[i] if len(weights) else 1.0, groups[i] if len(groups) else 0
        counts.flat[group * classes + codes[i]] += 1
        class_weights.flat[group * classes + codes[i]] += weight
        if weight:  # the term may be infinite
            scores = own.flat[i], other.flat[i], ahead.flat[i]
            sums = total.flat[i], squares.flat[i], shift.flat[i]
            totals.flat[group] += weight * _term(*scores, *sums, kind, epsilon, k)
        if kind == TermKind.LOG or kind == TermKind.BRIER:
            irregular.flat[group] += abs(total.flat[i] + own.flat[i] - 1) > sum_tolerance
