"""A batch's samples, checked and put in the form in which they are kept.

A sample that is masked, ignored or bad is marked, since removing it would wait for a GPU.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, is_floating, namespace, size_of
from gpumetrics._kernels.labels.encoding import checked_codes, comparable
from gpumetrics._kernels.regression.terms import subtract
from gpumetrics._kernels.scores.reduction import CheckedRows, RowRequest, shared_rows
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import map_parts
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless

DROPPED = -1  # the class code of a sample that does not count
_CHUNK = 1 << 18  # elements


class ScoreRules(NamedTuple):
    """For class labels and their scores: what a sample must meet besides being finite."""

    n_classes: int  # its label is below this
    probabilities: bool  # its scores are in [0, 1]
    negative_weights: bool = True
    logits: bool = False  # of several classes, of which all but one may be minus infinity


class Numbers(enum.IntEnum):
    """For any other data: what is kept of it. keep.cu has the same list."""

    PAIRS = 1  # y_true and y_pred, which must be finite
    TRUTHS = 2  # only y_true of such pairs
    ERRORS = 3  # only their absolute difference, in float64 and in the place of y_true
    GAINS = 4  # a finite gain, a score below infinity, and the whole number that names its query
    UNCHECKED = 5  # y_true and y_pred, whatever they hold


Rules: TypeAlias = ScoreRules | Numbers


class Kept(NamedTuple):
    """A row for each row of a matrix, or else for each entry. A dropped one may hold anything."""

    true: Array  # (rows, entries); under ScoreRules, class codes of `label_dtype` or DROPPED
    pred: Array = None  # (rows, entries or classes), in its own dtype
    weights: Array = None  # (rows,) finite float64
    dropped: Array = None  # boolean like `true`; None under ScoreRules, or if no entry can be
    query: Array = None  # (rows,)


@functools.lru_cache  # NumPy takes microseconds to name a dtype
def label_dtype(n_classes: int) -> str:
    return np.min_scalar_type(-max(n_classes, 1) - 1).name


def keeps_pred(rules: Rules) -> bool:
    return rules is not Numbers.TRUTHS and rules is not Numbers.ERRORS


def kept_shape(samples: Samples, matrix: bool) -> tuple[int, int]:
    rows, entries = samples.true.shape
    return (rows, entries) if matrix else (rows * entries, 1)


def per_row(values: Array, matrix: bool) -> Array:
    """(N, S) weights or groups, with one for each kept row."""
    return values[:, 0] if matrix else namespace(values).reshape(values, (-1,))


def pred_rows(samples: Samples, matrix: bool) -> Array:
    """As `Kept.pred`; a view if the strides allow."""
    pred = samples.pred
    rows, classes, entries = pred.shape
    if matrix or entries == 1:
        return pred[:, 0, :] if matrix else pred[:, :, 0]
    xp = namespace(pred)
    return xp.reshape(xp.permute_dims(pred, (0, 2, 1)), (rows * entries, classes))


@primitive(numpy="keep_numpy", cuda="keep_cuda")
def keep_rows(
    samples: Samples, rules: Rules, faults: Faults, *, matrix: bool = False, copy: bool
) -> Kept:
    """Without `copy`, the results may be views of the caller's arrays."""
    xp, dropped, query, weights = namespace(samples.pred), None, None, None
    if isinstance(rules, ScoreRules):
        if checked := samples.shared and _checked_already(samples, rules):
            true, keep = _kept_codes(samples, rules, faults, *checked[:2])
        else:
            true, keep = _in_chunks(_screen_scores, samples, rules, faults)
    else:
        (keep,) = _in_chunks(_screen_numbers, samples, rules, faults)
        if rules is Numbers.GAINS:
            keep = _screen_query(samples.query, faults, keep)
            query = _copy(samples.query[:, 0]) if copy else samples.query[:, 0]
        if rules is Numbers.ERRORS:
            true = _errors(samples)
        else:
            true = _copy(samples.true) if copy else samples.true
        dropped = None if keep is None else ~keep
    if not matrix and true.shape[1] > 1:
        true = xp.reshape(true, (-1, 1))
        dropped = None if dropped is None else xp.reshape(dropped, (-1, 1))
    if samples.weights is not None:
        weights = xp.astype(per_row(samples.weights, matrix), xp.float64, copy=copy)
        weights = weights if keep is None else zero_unless(xp.isfinite(weights), weights)
    pred = pred_rows(samples, matrix) if keeps_pred(rules) else None
    return Kept(true, _copy(pred) if copy and pred is not None else pred, weights, dropped, query)


def screen_rows(samples: Samples, rules: Rules, faults: Faults) -> Array:
    """The entries that `keep_rows` counts; None for all."""
    if isinstance(rules, ScoreRules):
        return _screen_scores(samples.in_floats(), rules, faults)[1]
    (keep,) = _screen_numbers(samples, rules, faults)
    return keep if samples.query is None else _screen_query(samples.query, faults, keep)


def _copy(array: Array) -> Array:
    return namespace(array).asarray(array, copy=True)


def _in_chunks(
    screen: Callable[..., tuple[Array, ...]], samples: Samples, rules: Rules, faults: Faults
) -> tuple[Array, ...]:
    """The (N, S) arrays that `screen` gives, from chunks that the host screens on every core."""
    if size_of(samples.pred) <= _CHUNK:
        return screen(samples, rules, faults)
    xp, elements = namespace(samples.pred), max(_CHUNK, chunk_elements(samples.pred))
    chunks = samples.chunks(split_rows=True, elements=elements)
    results = map_parts(samples.pred, lambda chunk: screen(chunk, rules, faults), chunks)

    def joined(parts: Sequence[Array]) -> Array:
        return xp.reshape(
            xp.concat([xp.reshape(each, (-1,)) for each in parts]), samples.true.shape
        )

    return tuple(None if each[0] is None else joined(each) for each in zip(*results, strict=True))


def _screen_scores(samples: Samples, rules: ScoreRules, faults: Faults) -> tuple[Array, Array]:
    """The class codes, and the entries that count (None for all)."""
    xp = namespace(samples.pred)
    codes, keep = checked_codes(samples.true, rules.n_classes, samples.kept(), faults)
    if rules.logits:
        keep = faults.screen_logits(samples.pred, keep)
    else:
        keep = faults.screen_finite(Fault.PRED_NOT_FINITE, samples.pred, keep)
    if rules.probabilities:
        scores = comparable(samples.pred)
        outside = xp.any((scores < 0) | (scores > 1), axis=1)
        keep = faults.screen(Fault.PRED_NOT_ALLOWED, outside, keep)
    return _kept_codes(samples, rules, faults, codes, keep)


def _checked_already(samples: Samples, rules: ScoreRules) -> CheckedRows | None:
    """By the reading of the scores that an update's statistics share."""
    if rules.n_classes != samples.pred.shape[1]:
        return None
    return shared_rows(samples, RowRequest(0, rules.probabilities, rules.logits))


def _kept_codes(
    samples: Samples, rules: ScoreRules, faults: Faults, codes: Array, keep: Array
) -> tuple[Array, Array]:
    """The rest of `_screen_scores`, once labels and scores are checked."""
    xp = namespace(codes)
    if samples.weights is not None:
        keep = samples.screen_weights(faults, keep)
        if not rules.negative_weights:
            keep = faults.screen(Fault.WEIGHT_NEGATIVE, comparable(samples.weights) < 0, keep)
    codes = xp.astype(codes, getattr(xp, label_dtype(rules.n_classes)))
    return codes if keep is None else xp.where(keep, codes, DROPPED), keep


def _screen_numbers(samples: Samples, rules: Numbers, faults: Faults) -> tuple[Array]:
    """The entries that count; None for all."""
    keep, pred = samples.kept(), samples.pred[:, 0, :]
    if rules is not Numbers.UNCHECKED:
        keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, samples.true, keep)
        if rules is not Numbers.GAINS:
            keep = faults.screen_finite(Fault.PRED_NOT_FINITE, pred, keep)
        elif is_floating(pred):
            keep = faults.screen(Fault.PRED_NOT_FINITE, ~(pred < math.inf), keep)
    return (samples.screen_weights(faults, keep),)


def _screen_query(ids: Array, faults: Faults, keep: Array) -> Array:
    if not is_floating(ids):
        return keep
    xp, ids = namespace(ids), comparable(ids)
    is_whole = xp.isfinite(ids) & (ids == xp.floor(ids))
    return faults.screen(Fault.QUERY_NOT_ALLOWED, ~is_whole, keep)


@np.errstate(all="ignore")  # a dropped sample may be infinite
def _errors(samples: Samples) -> Array:
    return namespace(samples.true).abs(subtract(samples.true, samples.pred[:, 0, :]))
