"""`reduce_rows` as one fused loop, on all cores."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel, readable, summing_kernel
from gpumetrics._kernels.faults import Fault, Faults
from gpumetrics._kernels.row_terms import Kind, Sums, Term, class_slots
from gpumetrics._kernels.samples import Samples
from gpumetrics._kernels.threads import parallel_map, split

_NOT_FINITE = 1 << Fault.PRED_NOT_FINITE
_NOT_ALLOWED = 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE


def reduce_rows(samples: Samples, term: Term, faults: Faults, sums: Sums) -> Any:
    if samples.pred.dtype.kind != "f":
        return NotImplemented
    chunks = list(samples.chunks(split_rows=not term.per_label))
    slots_per_group = sums["counts"].size // sums["totals"].size

    def reduce(run: slice) -> Sums:
        own = {name: np.zeros(array.size, array.dtype) for name, array in sums.items()}
        for part in chunks[run]:
            codes, slots, keep = class_slots(part, term, faults)
            scores = readable(part.pred.transpose(0, 2, 1)).reshape(-1, part.pred.shape[1])
            weights = None if part.weights is None else part.kept_weights(keep)
            bits = _reduce(
                read_only(scores),
                *(flat(vector, np.int64) for vector in (codes, slots)),
                flat(keep, np.bool_),
                flat(weights, np.float64),
                *(int(term.kind), term.epsilon, term.sum_tolerance, term.k),
                *(term.positive, float(term.cutoff), term.only_positives, slots_per_group),
                *(own[name] for name in ("totals", "irregular", "counts", "weights")),
            )
            faults.report(bits)
        return own

    for own in parallel_map(reduce, split(len(chunks), at_least=2)):
        for name, array in sums.items():
            array += own[name].reshape(array.shape)
    return None


def read_only(array: HostArray) -> HostArray:
    """Numba would compile once more for each mix of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def flat(array: HostArray | None, dtype: type) -> HostArray:
    """A dense vector, which is empty for an argument that was not given."""
    return read_only(np.ascontiguousarray(() if array is None else array, dtype).reshape(-1))


@kernel
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@kernel
def _binary_term(
    kind: int, score: float, is_positive: bool, epsilon: float, k: int, cutoff: float
) -> float:
    margin = score if is_positive else -score
    if kind == Kind.LOG:
        clipped = min(max(score, epsilon), 1 - epsilon)
        return -math.log(clipped) if is_positive else -math.log1p(-clipped)
    if kind == Kind.BRIER:
        return (is_positive - score) ** 2
    if kind == Kind.LOG_OF_LOGITS:
        return _softplus(-margin)
    if kind == Kind.BRIER_OF_LOGITS:
        return (1 / (1 + math.exp(margin))) ** 2
    if kind == Kind.HINGE:
        return max(1 - margin, 0.0)
    return 1.0 if k > 1 or (score > cutoff) == is_positive else 0.0


@summing_kernel
def _survey(scores: HostArray, row: int, code: int) -> tuple[float, float, int, int, int]:
    """The sum of the other classes' scores and of their squares, and how many rank ahead of the
    true one; then how many of all scores are finite, and how many are in [0, 1].
    """
    own = scores[row, code]
    total = squares = 0.0
    ahead = finite = inside = 0
    for column in range(scores.shape[1]):
        score = scores[row, column]
        rival = np.float64(score) if column != code else 0.0
        total += rival
        squares += rival * rival
        ahead += (score > own) | ((score == own) & (column > code))
        finite += abs(score) < math.inf
        inside += (score >= 0) & (score <= 1)
    return total, squares, ahead, finite, inside


@kernel
def _margin_term(kind: int, scores: HostArray, row: int, code: int) -> float:
    own, rival = np.float64(scores[row, code]), -math.inf
    for column in range(scores.shape[1]):
        rival = max(rival, scores[row, column] if column != code else -math.inf)
    if kind == Kind.HINGE:
        return max(1 - (own - rival), 0.0)
    top, rest, squares = max(own, rival), 0.0, 0.0
    for column in range(scores.shape[1]):
        if column != code:
            odds = math.exp(scores[row, column] - top)
            rest += odds
            squares += odds * odds
    if kind == Kind.LOG_OF_LOGITS:
        return top - own + math.log1p(rest + math.expm1(own - top))
    return (rest * rest + squares) / (rest + math.exp(own - top)) ** 2


@kernel
def _reduce(
    scores: HostArray,
    codes: HostArray,
    slots: HostArray,
    keep: HostArray,
    weights: HostArray,
    kind: int,
    epsilon: float,
    sum_tolerance: float,
    k: int,
    positive: int,
    cutoff: float,
    only_positives: bool,
    slots_per_group: int,
    totals: HostArray,
    irregular: HostArray,
    counts: HostArray,
    class_weights: HostArray,
) -> int:
    """Returns the bit of the first fault, if there is one."""
    columns, takes_probabilities = scores.shape[1], kind <= Kind.BRIER
    total = 0.0
    for row in range(len(scores)):
        if len(keep) and not keep[row]:
            continue
        code, weight = codes[row], weights[row] if len(weights) else 1.0
        own = np.float64(scores[row, code if columns > 1 else 0])
        if columns == 1:
            is_finite, is_inside = abs(own) < math.inf, 0 <= own <= 1
            is_irregular = kind == Kind.TOP_K and not is_inside
            term = _binary_term(kind, own, code == positive, epsilon, k, cutoff)
            term = 0.0 if only_positives and code != positive else term
        else:
            rest, squares, ahead, finite, inside = _survey(scores, row, code)
            is_finite, is_inside = finite == columns, inside == columns
            is_irregular = takes_probabilities and abs(rest + own - 1) > sum_tolerance
            if kind == Kind.LOG:
                term = -math.log(min(max(own, epsilon), 1 - epsilon))
            elif kind == Kind.BRIER:
                term = squares + (1 - own) ** 2
            elif kind == Kind.TOP_K:
                term = 1.0 if ahead < k else 0.0
            else:
                term = _margin_term(kind, scores, row, code)
        if not is_finite:
            return _NOT_FINITE
        if takes_probabilities and not is_inside:
            return _NOT_ALLOWED
        if not math.isfinite(weight):
            return _WEIGHT_NOT_FINITE
        counts[slots[row]] += 1
        class_weights[slots[row]] += weight
        group = 0
        if len(totals) == 1:
            total += weight * term
        else:
            group = slots[row] // slots_per_group
            totals[group] += weight * term
        if is_irregular:
            irregular[group] += 1
    totals[0] += total
    return 0
