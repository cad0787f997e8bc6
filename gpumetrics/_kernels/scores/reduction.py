"""One reading of each sample's class scores, from which argmax, ranks and losses all follow.

Sums run over the other classes, those that are not the true one. That keeps a tiny loss from
vanishing beside the true class's 1.
"""

import enum
import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    dtype_name,
    is_floating,
    namespace,
)
from gpumetrics._kernels.labels.encoding import checked_codes, comparable
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.threads import map_parts
from gpumetrics._state.faults import Fault, FaultError, Faults, is_known_clean
from gpumetrics._state.records import Record
from gpumetrics._state.samples import Samples, chunk_elements

R = TypeVar("R", bound=Record)

NOT_FINITE, NOT_PROBABILITY = -1, -2  # error flags, in place of a label

FLOAT32_FROM = 32  # classes, whose exponentials may then be float32 (docs/input.md)
# From so many classes a row outweighs its reduction. A whole batch is then reduced at once, and the
# overrides use threads. Narrower rows come in `row_chunks`, which are on threads already.
WIDE = 32
_FEW_SAMPLES = 1 << 16
_WORTH_SKIPPING = 256  # classes, from which dropped samples are not read
_UNNAMED = Faults()  # whose errors nobody sees


class Need(enum.IntEnum):
    """Bits that ask for fields of a RowReduction; `reduction.cuh` has the same list."""

    LABEL = 1
    OWN = 2  # and `other`. Those below need it
    RANK = 4
    SUM = 8
    SQUARES = 16
    EXPONENTIALS = 32  # the two sums are of exp(score - shift)


class RowRequest(NamedTuple):
    needs: int
    probabilities: bool = False  # a score outside [0, 1] is an error
    rules_out: bool = False  # minus infinity is no error, as long as some class is left
    in_float64: bool = False  # the exponentials, however many they are

    @functools.cache  # noqa: B019
    def covers(self, other: "RowRequest") -> bool:
        """Whether rows that pass this request's checks pass the other's, and have all it needs."""
        return (
            not other.needs & ~self.needs
            and self.probabilities >= other.probabilities
            and self.rules_out <= other.rules_out
            and self.in_float64 >= other.in_float64
        )

    def allows_float32_exponentials(self, classes: int, itemsize: int) -> bool:
        return classes >= FLOAT32_FROM and itemsize < 8 and not self.in_float64


class RowReduction(NamedTuple):
    """(N, S) arrays, float64 but for the first. Those not asked for hold anything, or are None."""

    label: Array  # int64: the first maximum. An error flag for a bad row, even without Need.LABEL
    own: Array = None  # the true class's score
    other: Array = None  # the greatest of the other classes' scores
    ahead: Array = None  # how many classes outrank the true one; of equals, the later ones do
    sum: Array = None
    squares: Array = None
    shift: Array = None


@primitive(
    numpy="reduction_numpy", numba="reduction_numba", gain=Gain(nanoseconds=0.6, compile_seconds=2)
)
def reduce_rows(scores: Array, codes: Array, request: RowRequest) -> RowReduction:
    """Of (N, C, S) scores, with C > 1, and their (N, S) int64 true classes.

    A sample whose code is -1 may be skipped. Without Need.OWN, the codes may be None.
    """
    blocks = Samples(codes, scores).chunks(split_rows=True)
    return joined([_reduce_block(block.pred, block.true, request) for block in blocks], scores)


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _reduce_block(scores: Array, codes: Array, request: RowRequest) -> RowReduction:
    xp, needs = namespace(scores), request.needs
    is_ordered = is_floating(scores) or dtype_name(scores) == "uint64"
    scores = comparable(scores) if is_ordered else xp.astype(scores, xp.int64)
    low, high = (xp.astype(extreme(scores, axis=1), xp.float64) for extreme in (xp.min, xp.max))
    label = flagged(xp.astype(xp.argmax(scores, axis=1), xp.int64), low, high, request)
    if not needs & Need.OWN:
        return RowReduction(label)

    codes = xp.abs(codes)[:, None, :]  # any class will do for a skipped sample
    columns = xp.arange(scores.shape[1], dtype=xp.int64, device=device_of(scores))[None, :, None]
    own, wide = xp.take_along_axis(scores, codes, axis=1), xp.astype(scores, xp.float64)
    others = xp.where(columns == codes, -math.inf, wide)
    rows = RowReduction(label, xp.astype(own[:, 0, :], xp.float64), xp.max(others, axis=1))
    if needs & Need.RANK:
        is_ahead = (scores > own) | ((scores == own) & (columns > codes))
        rows = rows._replace(ahead=xp.astype(xp.count_nonzero(is_ahead, axis=1), xp.float64))
    if not needs & Need.SUM:
        return rows
    if needs & Need.EXPONENTIALS:
        rows = rows._replace(shift=xp.where(rows.other > -math.inf, rows.other, 0.0))
        values = xp.exp(others - rows.shift[:, None, :])
    else:
        values = xp.where(columns == codes, 0.0, wide)
    squares = xp.sum(xp.square(values), axis=1) if needs & Need.SQUARES else None
    return rows._replace(sum=xp.sum(values, axis=1), squares=squares)


def flagged(label: Array, low: Array, high: Array, request: RowRequest) -> Array:
    """With error flags, from each row's extremes. `high` is NaN if any score is.

    `low` is read only if minus infinity is an error.
    """
    xp = namespace(label)
    if request.probabilities and not is_known_clean(is_outside := (low < 0) | (high > 1)):
        label = xp.where(is_outside, NOT_PROBABILITY, label)
    is_bad = ~xp.isfinite(high) if request.rules_out else ~(xp.isfinite(high) & xp.isfinite(low))
    return label if is_known_clean(is_bad) else xp.where(is_bad, NOT_FINITE, label)


def joined(parts: Sequence[RowReduction], scores: Array) -> RowReduction:
    """From those of the `Samples.chunks` of these scores."""
    if len(parts) == 1:
        return parts[0]
    xp, shape = namespace(parts[0].label), scores.shape[::2]
    return RowReduction._make(
        None if field[0] is None else xp.reshape(xp.concat(field, axis=None), shape)
        for field in zip(*parts, strict=True)
    )


def odds_against_top(rows: RowReduction, codes: Array) -> tuple[Array, Array]:
    """The greatest logit, and the sum of exp(logit - that) over all the classes but its own."""
    xp, is_right = namespace(codes), rows.label == codes
    top = xp.maximum(rows.own, rows.other)
    others = xp.where(rows.other > -math.inf, rows.sum * xp.exp(rows.shift - top), 0.0)
    return top, xp.where(is_right, others, xp.abs(others + xp.expm1(rows.own - top)))


def screen_labels(labels: Array, faults: Faults, keep: Array) -> Array:
    """`Faults.screen` for the error flags among predicted labels."""
    if is_known_clean(labels < 0):
        return keep
    keep = faults.screen(Fault.PRED_NOT_FINITE, labels == NOT_FINITE, keep)
    return faults.screen(Fault.PRED_NOT_ALLOWED, labels == NOT_PROBABILITY, keep)


CheckedRows: TypeAlias = tuple[Array, Array, RowReduction]


def read_rows(samples: Samples, faults: Faults, request: RowRequest) -> CheckedRows:
    """Check the labels and scores, and reduce the rows, unless that was done for all to share.

    Returns the true classes' codes and the samples kept, as `checked_codes` does, and the rows.
    """
    if shared := shared_rows(samples, request):
        return shared
    scores = samples.pred
    codes, keep = checked_codes(samples.true, scores.shape[1], samples.kept(), faults)
    rows = reduce_rows(scores, codes if keep is None else _skipping(codes, keep, scores), request)
    return codes, screen_labels(rows.label, faults, keep), rows


_OF_LABELS = RowRequest(Need.LABEL, rules_out=True), RowRequest(Need.LABEL, probabilities=True)


def predicted_labels(samples: Samples, probabilities: bool) -> Array:
    """(N, S): each sample's first maximum or error flag; anything for one that is dropped."""
    request, codes = _OF_LABELS[probabilities], None
    if shared := shared_rows(samples, request):
        return shared[-1].label
    if samples.pred.shape[1] >= _WORTH_SKIPPING and (keep := samples.kept()) is not None:
        xp = namespace(keep)
        codes = _skipping(xp.zeros_like(keep, dtype=xp.int64), keep, samples.pred)
    return reduce_rows(samples.pred, codes, request).label


def _skipping(codes: Array, keep: Array, scores: Array) -> Array:
    if scores.shape[1] < _WORTH_SKIPPING:
        return codes
    return namespace(codes).where(keep, codes, -1)


def row_chunks(samples: Samples, at_least: int = 0, *, split_rows: bool = True) -> list[Samples]:
    """Parts of a fixed number of samples, however many classes those have."""
    (n, classes, entries), size = samples.pred.shape, max(chunk_elements(samples.pred), at_least)
    if samples.shared or n * entries <= size:
        return [samples]
    elements = size * classes
    return list(samples.chunks(split_rows=split_rows, elements=elements, as_stored=True))


def sum_chunks(sums_of: Callable[[Samples], R], chunks: Sequence[Samples]) -> R:
    """Field by field. The host's chunks are taken on all its cores."""
    if len(chunks) == 1:
        return sums_of(chunks[0])
    return functools.reduce(_plus, map_parts(chunks[0].pred, sums_of, chunks))


def _plus(total: R, part: R) -> R:
    theirs = part.arrays()
    return total.replace(**{field: own + theirs[field] for field, own in total.arrays().items()})


def joint_request(requests: Iterable[RowRequest | None]) -> RowRequest | None:
    """One that covers all these, and counting too."""
    if not (given := [request for request in requests if request]):
        return None
    needs, probabilities, rules_out, in_float64 = zip(*given, strict=True)
    every_need = functools.reduce(operator.or_, needs, Need.LABEL)
    return RowRequest(every_need, any(probabilities), all(rules_out), any(in_float64))


def with_shared_rows(samples: Samples, request: RowRequest) -> Samples:
    """Host samples that carry their reduction, so that several statistics read the scores once."""
    if samples.true.size > _FEW_SAMPLES and samples.pred.shape[1] < WIDE:
        return samples  # their reduction would leave the cache, and cost more than a second reading
    try:
        checked = read_rows(samples, _UNNAMED, request)
    except FaultError:
        return samples  # each statistic names the cause in its own words
    return Samples._make((*samples[:-1], (samples, request, checked)))  # a quicker `_replace`


def shared_rows(samples: Samples, request: RowRequest) -> CheckedRows | None:
    """What `with_shared_rows` found, if it covers this request and no array was replaced."""
    if samples.shared is None:
        return None
    read, joint, checked = samples.shared
    is_same = read.true is samples.true and read.pred is samples.pred and read.mask is samples.mask
    return checked if is_same and joint.covers(request) else None
