"""The cross-entropy of logits and soft targets, in one pass over both."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.shared.floats_numba import FORMATS, address_of, score_at, scores_at
from gpumetrics._kernels.shared.lanes import WIDTH, spread, sum_of, where
from gpumetrics._runtime.jit import lean_kernel, subroutine

_Layout = tuple[int, int, int, int, int, int]  # an address, three strides, itemsize and format


def soft_class_terms(
    scores: HostArray, targets: HostArray, top: HostArray, least_loss: HostArray, term: ScoreTerm
) -> Any:
    if term.kind != TermKind.LOG_OF_LOGITS or not {scores.dtype, targets.dtype} <= FORMATS.keys():
        return NotImplemented
    terms = np.empty(top.shape)
    top, least_loss = np.ascontiguousarray(top), np.ascontiguousarray(least_loss)
    _cross_entropies(_layout(scores), _layout(targets), scores.shape[1], top, least_loss, terms)
    return terms


def _layout(array: HostArray) -> Any:
    return address_of(array), *array.strides, array.itemsize, FORMATS[array.dtype]


@subroutine
def _term(logit: Any, target: Any, top: float, least_loss: float) -> Any:
    """Of scalars or lanes. A class that is ruled out costs nothing where its target is 0."""
    return where(target > 0, target * ((logit - top) - least_loss) * -1.0, target)


@lean_kernel
def _cross_entropies(
    logits: _Layout,
    targets: _Layout,
    classes: int,
    top: HostArray,
    least_loss: HostArray,
    terms: HostArray,
) -> None:
    are_adjacent = logits[2] == logits[4] and targets[2] == targets[4]
    in_lanes = classes - classes % WIDTH if are_adjacent else 0
    for row in range(terms.shape[0]):
        for entry in range(terms.shape[1]):
            logit_at = logits[0] + row * logits[1] + entry * logits[3]
            target_at = targets[0] + row * targets[1] + entry * targets[3]
            its_top, its_least, totals = top[row, entry], least_loss[row, entry], spread(0.0)
            for column in range(0, in_lanes, WIDTH):
                some_logits = scores_at(logit_at + column * logits[2], logits[5], 0.0)
                some_targets = scores_at(target_at + column * targets[2], targets[5], 0.0)
                totals += _term(some_logits, some_targets, its_top, its_least)
            total = sum_of(totals)
            for column in range(in_lanes, classes):
                logit = score_at(logit_at + column * logits[2], logits[5], 0.0)
                target = score_at(target_at + column * targets[2], targets[5], 0.0)
                total += _term(logit, target, its_top, its_least)
            terms[row, entry] = total
