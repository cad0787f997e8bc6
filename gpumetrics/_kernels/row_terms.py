"""Totals of a term that compares one sample's class scores with its true class."""

import enum
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, is_floating, namespace, size_of
from gpumetrics._kernels.dispatch import primitive
from gpumetrics._kernels.faults import Fault, Faults
from gpumetrics._kernels.labels import checked_codes, comparable
from gpumetrics._kernels.row_sums import Sums, add_by_group, add_in_runs
from gpumetrics._kernels.samples import Samples, zero_unless
from gpumetrics._kernels.scatter import scatter_add

_SHORT_ROW = 32  # NumPy reduces shorter rows faster if they are not contiguous


class Kind(enum.IntEnum):
    """The terms; `cuda/row_terms.cu` lists them in the same order."""

    LOG = 0
    BRIER = 1  # summed over the columns given, so (y - p)² for a single one
    LOG_OF_LOGITS = 2
    BRIER_OF_LOGITS = 3
    HINGE = 4
    TOP_K = 5  # 1 for a hit; of equal scores, the later column ranks higher


class Term(NamedTuple):
    kind: Kind
    epsilon: float = 0.0  # LOG clips probabilities this far from 0 and 1
    k: int = 1
    # The rest is for a single score per sample.
    positive: int = 1  # the code of the class that the score speaks for; -1 for neither
    cutoff: float = 0.0  # TOP_K predicts that class above this
    per_label: bool = False  # each of a row's S entries has its own two classes
    only_positives: bool = False  # other samples have the term 0

    @property
    def takes_probabilities(self) -> bool:
        return self.kind in (Kind.LOG, Kind.BRIER)

    @property
    def sum_tolerance(self) -> float:
        """How far from 1 a row of probabilities may sum, by scikit-learn's rule."""
        return math.sqrt(self.epsilon) + 1e-8


def zero_sums(samples: Samples, term: Term) -> Sums:
    """What `reduce_rows` adds to, with a leading axis if there are groups."""
    xp, device = namespace(samples.pred), device_of(samples.pred)
    _, columns, entries = samples.pred.shape
    groups = () if samples.groups is None else (samples.n_groups,)
    classes = (entries, 2) if term.per_label else (max(columns, 2),)
    return {
        "totals": xp.zeros((*groups, 1, 1), dtype=xp.float64, device=device),
        "irregular": xp.zeros((*groups, 1), dtype=xp.int64, device=device),
        "counts": xp.zeros((*groups, *classes), dtype=xp.int64, device=device),
        "weights": xp.zeros((*groups, *classes), dtype=xp.float64, device=device),
    }


@primitive
def reduce_rows(samples: Samples, term: Term, faults: Faults, sums: Sums) -> None:
    """Add the kept samples, whose true values are class codes, to `sums`.

    "totals" gets the weighted terms, and "counts" and "weights" the samples by true class.
    "irregular" counts rows of probabilities that do not sum to 1 or, for TOP_K, single scores
    outside [0, 1].
    """

    @np.errstate(all="ignore")  # samples that are not kept may hold anything
    def add(chunks: Sequence[Samples], own: Sums) -> None:
        for scored in _scored_runs(chunks, term, faults, at_least=size_of(own["counts"])):
            _add(scored, own, grouped=samples.groups is not None)

    if samples.pred.shape[0]:
        add_in_runs(list(samples.chunks(split_rows=not term.per_label)), sums, add)


def class_slots(part: Samples, term: Term, faults: Faults) -> tuple[Array, Array, Array]:
    """Each entry's checked class code, its index in the flattened "counts", and those kept."""
    xp = namespace(part.pred)
    _, columns, entries = part.pred.shape
    per_group = max(columns, 2)
    codes, keep = checked_codes(part.true, per_group, part.kept(), faults)
    slots = codes
    if term.per_label:
        slots = slots + 2 * xp.arange(entries, dtype=xp.int64, device=device_of(codes))
        per_group *= entries
    if part.groups is not None:
        slots = slots + per_group * xp.astype(part.groups, xp.int64, copy=False)
    return codes, slots, keep


def count_unnormalized_rows(samples: Samples, term: Term, sums: Sums) -> None:
    """Add to "irregular" for a one-hot y_true, whose rows of probabilities lie along S."""
    xp = namespace(samples.pred)
    for part in samples.chunks():
        with np.errstate(all="ignore"):
            irregular = _is_unnormalized(xp.astype(part.pred[:, 0, :], xp.float64), term)
        if (keep := part.kept()) is not None:
            irregular = irregular & xp.all(keep, axis=1)
        groups = None if part.groups is None else part.groups[:, 0]
        add_by_group(sums, "irregular", irregular, groups)


class _Scored(NamedTuple):
    """Vectors with one value per entry. All but the slots are 0 where it is not kept."""

    slots: Array
    terms: Array  # weighted
    irregular: Array  # None if the term has no such samples
    kept: Array  # None for all
    weights: Array  # None for ones


def _scored_runs(
    chunks: Sequence[Samples], term: Term, faults: Faults, at_least: int
) -> Iterator[_Scored]:
    """Chunks are joined until they outweigh the tables, which cost their size to add to."""
    run: list[_Scored] = []
    length = 0
    for part in chunks:
        run.append(_score(part, term, faults))
        length += size_of(part.true)
        if length >= at_least:
            yield _joined(run)
            run, length = [], 0
    if run:
        yield _joined(run)


def _joined(run: list[_Scored]) -> _Scored:
    if len(run) == 1:
        return run[0]
    xp = namespace(run[0].slots)
    fields = zip(*run, strict=True)
    return _Scored(*(None if parts[0] is None else xp.concat(parts) for parts in fields))


def _add(scored: _Scored, sums: Sums, *, grouped: bool) -> None:
    xp, shape = namespace(scored.slots), sums["counts"].shape
    size = math.prod(shape)
    groups = scored.slots // (size // shape[0]) if grouped else None
    add_by_group(sums, "totals", scored.terms, groups)
    if scored.irregular is not None:
        add_by_group(sums, "irregular", scored.irregular, groups)
    counts = scatter_add(scored.slots, scored.kept, size)
    weights = counts if scored.weights is None else scatter_add(scored.slots, scored.weights, size)
    sums["counts"] += xp.reshape(xp.astype(counts, xp.int64, copy=False), shape)
    sums["weights"] += xp.reshape(xp.astype(weights, xp.float64, copy=False), shape)


def _score(part: Samples, term: Term, faults: Faults) -> _Scored:
    xp = namespace(part.pred)
    codes, slots, keep = class_slots(part, term, faults)
    keep = part.screen_weights(faults, faults.screen_finite(Fault.PRED_NOT_FINITE, part.pred, keep))
    several = part.pred.shape[1] > 1
    scores = _working_scores(part.pred, term)
    if term.takes_probabilities:
        keep = _screen_probabilities(scores, faults, keep)
    if several:
        terms = _class_terms(scores, codes, term)
        irregular = _is_unnormalized(scores, term) if term.takes_probabilities else None
    else:
        terms = _binary_terms(scores[:, 0, :], codes == term.positive, term)
        irregular = _is_outside_unit(scores[:, 0, :]) if term.kind == Kind.TOP_K else None
    weights = None if part.weights is None else part.kept_weights(keep)
    terms = zero_unless(keep, terms if weights is None else terms * weights)
    irregular = None if irregular is None else zero_unless(keep, irregular)
    kept = None if keep is None else xp.astype(keep, xp.float64)
    fields = slots, terms, irregular, kept, weights
    return _Scored(*(None if field is None else xp.reshape(field, (-1,)) for field in fields))


def _working_scores(pred: Array, term: Term) -> Array:
    """In float64, unless the term only compares most of them."""
    xp, (_, columns, entries) = namespace(pred), pred.shape
    only_compares = term.kind == Kind.TOP_K or (term.kind == Kind.HINGE and is_floating(pred))
    if xp is np and entries == 1 and 1 < columns < _SHORT_ROW:
        pred = np.asfortranarray(pred)
    if columns > 1 and only_compares:
        return comparable(pred)
    return xp.astype(pred, xp.float64, copy=False)


def _is_outside_unit(scores: Array) -> Array:
    return (scores < 0) | (scores > 1)


def _screen_probabilities(scores: Array, faults: Faults, keep: Array) -> Array:
    xp, outside = namespace(scores), _is_outside_unit(scores)
    if xp is np and not outside.any():  # far cheaper than a reduction along a short axis
        return keep
    return faults.screen(Fault.PRED_NOT_ALLOWED, xp.any(outside, axis=1), keep)


def _is_unnormalized(probabilities: Array, term: Term) -> Array:
    xp = namespace(probabilities)
    return xp.abs(xp.sum(probabilities, axis=1) - 1) > term.sum_tolerance


def _sum_of_squares(scores: Array) -> Array:
    xp = namespace(scores)
    if xp is np:
        return np.einsum("ncs,ncs->ns", scores, scores)  # `sum` is slow along a short axis
    return xp.sum(xp.square(scores), axis=1)


def _at_least_zero(values: Array) -> Array:
    xp = namespace(values)
    return xp.maximum(values, 0.0 if xp is np else xp.zeros_like(values))


def _clipped(probabilities: Array, epsilon: float) -> Array:
    """The portable `clip` assigns through a mask, which waits for a GPU."""
    xp, bounds = namespace(probabilities), (epsilon, 1 - epsilon)
    low, high = bounds if xp is np else (xp.full_like(probabilities, bound) for bound in bounds)
    return xp.minimum(xp.maximum(probabilities, low), high)


def _softplus(values: Array) -> Array:
    xp = namespace(values)
    return _at_least_zero(values) + xp.log1p(xp.exp(-xp.abs(values)))


def _binary_terms(scores: Array, is_positive: Array, term: Term) -> Array:
    xp = namespace(scores)
    truth = xp.astype(is_positive, xp.float64)
    match term.kind:
        case Kind.LOG:
            clipped = _clipped(scores, term.epsilon)
            terms = -truth * xp.log(clipped)
            return terms if term.only_positives else terms + (truth - 1) * xp.log1p(-clipped)
        case Kind.BRIER:
            return xp.square(truth - scores)
        case Kind.TOP_K:
            return xp.astype(((scores > term.cutoff) == is_positive) | (term.k > 1), xp.float64)
    margins = (2 * truth - 1) * scores
    if term.kind == Kind.HINGE:
        return _at_least_zero(1 - margins)
    if term.kind == Kind.LOG_OF_LOGITS:
        return _softplus(-margins)
    return xp.exp(-2 * _softplus(margins))


def _columns(scores: Array) -> Array:
    xp = namespace(scores)
    return xp.arange(scores.shape[1], dtype=xp.int64, device=device_of(scores))[None, :, None]


def _with_own(scores: Array, codes: Array, values: Array) -> Array:
    """A copy with other values for the true classes."""
    xp = namespace(scores)
    if xp is not np:
        return xp.where(_columns(scores) == codes, values, scores)
    scores = scores.copy("K")
    np.put_along_axis(scores, codes, values, axis=1)
    return scores


def _count_ahead(scores: Array, codes: Array, own: Array) -> Array:
    xp, ahead, tied = namespace(scores), scores > own, scores == own
    # Each true class ties with itself, unless it is NaN and so not kept.
    if xp is not np or np.count_nonzero(tied) > np.count_nonzero(~np.isnan(own)):
        ahead = ahead | (tied & (_columns(scores) > codes))
    return xp.count_nonzero(ahead, axis=1)


def _class_terms(scores: Array, codes: Array, term: Term) -> Array:
    xp, codes = namespace(scores), codes[:, None, :]
    own = xp.take_along_axis(scores, codes, axis=1)
    if term.kind == Kind.LOG:
        return -xp.log(_clipped(own[:, 0, :], term.epsilon))
    if term.kind == Kind.TOP_K:
        return xp.astype(_count_ahead(scores, codes, own) < term.k, xp.float64)
    if term.kind == Kind.BRIER:
        return _sum_of_squares(_with_own(scores, codes, own - 1))
    rivals = _with_own(scores, codes, xp.full_like(own, -math.inf))
    if term.kind == Kind.HINGE:
        best = xp.astype(xp.max(rivals, axis=1), xp.float64)
        return _at_least_zero(1 - (xp.astype(own[:, 0, :], xp.float64) - best))
    # Leaving the true class out of the sums keeps a tiny loss from vanishing beside its 1.
    top = xp.max(scores, axis=1, keepdims=True)
    gap, odds = (top - own)[:, 0, :], xp.exp(rivals - top)
    rest = xp.sum(odds, axis=1)
    if term.kind == Kind.LOG_OF_LOGITS:
        return gap + xp.log1p(rest + xp.expm1(-gap))
    return (xp.square(rest) + _sum_of_squares(odds)) / xp.square(rest + xp.exp(-gap))
