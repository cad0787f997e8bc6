"""`binary_terms` in place, in one allocation.

The allocator hands the portable body's temporaries back to the system after every chunk, and
faulting them in again takes several times as long as the arithmetic.
"""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind


def binary_terms(
    scores: HostArray, codes: HostArray, targets: HostArray | None, term: ScoreTerm
) -> Any:
    if term.kind == TermKind.TOP_K:
        return NotImplemented
    work = np.empty((4, *scores.shape))
    terms, truth, first, second = work[0], work[1], work[2], work[3]
    np.equal(codes, term.positive, out=truth)
    if targets is not None:
        np.minimum(targets, np.subtract(1, targets, out=first, dtype=float), out=first)
        truth -= np.maximum(first, 0, out=first)
        np.abs(truth, out=truth)
    match term.kind:
        case TermKind.LOG:
            clipped = scores.clip(term.epsilon, 1 - term.epsilon, out=first)
            np.multiply(np.log(clipped, out=terms), truth, out=terms)
            if not term.only_positives:
                np.log1p(np.negative(clipped, out=first), out=first)
                terms += np.multiply(first, np.subtract(1, truth, out=second), out=first)
            return np.negative(terms, out=terms)
        case TermKind.BRIER:
            return np.square(np.subtract(truth, scores, out=terms), out=terms)
        case TermKind.HINGE:
            np.subtract(1, np.multiply(truth, 2, out=terms), out=terms)
            terms *= scores
            terms += 1
            return np.maximum(terms, 0, out=terms)
    size = np.abs(scores, out=first)
    odds = np.exp(np.negative(size, out=terms), out=terms)
    its_truth = np.abs(np.subtract(scores > 0, truth, out=truth), out=truth)
    if term.kind == TermKind.LOG_OF_LOGITS:
        return np.add(np.log1p(odds, out=terms), np.multiply(its_truth, size, out=size), out=terms)
    odds /= np.add(odds, 1, out=second)
    return np.square(np.subtract(odds, its_truth, out=terms), out=terms)
