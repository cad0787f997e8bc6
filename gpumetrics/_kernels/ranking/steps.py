"""A ranking as steps, one per distinct score from the highest down, and the areas under them.

A sample's side is 1 if it is positive, 0 if it is negative, and DROPPED if it does not count.
"""

from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.rows.keep import DROPPED as DROPPED
from gpumetrics._kernels.shared.keys import falling_order
from gpumetrics._state.samples import chunk_elements, zero_unless


class Weights(NamedTuple):
    """The float64 weight, or count, of positive and of negative samples."""

    positive: Array
    negative: Array


class Areas(NamedTuple):
    """Of any number of rankings. An area is meaningless where a class that it needs is absent."""

    positives: Array
    negatives: Array
    roc: Array  # up to max_fpr, and not standardised
    precision: Array  # the average precision


class Steps:
    """One sort of the scores, which serves any sides and weights."""

    def __init__(self, order: Array, is_new: Array) -> None:
        xp = namespace(order)
        self.order = order  # (N,): the samples by segment, then by falling score
        self._is_new = is_new
        last = xp.ones(1, dtype=xp.bool, device=device_of(order))
        self._edges = xp.nonzero(xp.concat([is_new, last]))[0]  # (T + 1,), within `order`
        self.leaders = xp.take(order, self._edges[:-1])  # (T,): one sample of each step

    @property
    def index(self) -> Array:
        """(N,): the step of each sample in `order`."""
        xp = namespace(self.order)
        return xp.cumulative_sum(xp.astype(self._is_new, xp.int64)) - 1

    def weigh(self, sides: Array, weights: Array = None) -> Weights:
        """Per step, from sides and weights in the samples' own order."""
        xp, size = namespace(sides), self.leaders.shape[0]
        sides = xp.take(sides, self.order)
        if weights is None:
            return Weights(self._count(sides == 1), self._count(sides == 0))
        weights = xp.take(weights, self.order)
        amounts = Weights(*(xp.astype(sides == side, xp.float64) * weights for side in (1, 0)))
        if size == sides.shape[0]:
            return amounts
        index = self.index
        return Weights(*(scatter_add(index, side, size) for side in amounts))

    def _count(self, marks: Array) -> Array:
        xp = namespace(marks)
        if self.leaders.shape[0] == marks.shape[0]:  # no ties
            return xp.astype(marks, xp.float64)
        running = xp.cumulative_sum(xp.astype(marks, xp.int64), include_initial=True)
        running = xp.take(running, self._edges)
        return xp.astype(running[1:] - running[:-1], xp.float64)


def sort_into_steps(scores: Array, segments: Array = None) -> Steps:
    """For 1-D scores; each segment is a ranking of its own. Waits for the device."""
    return Steps(*falling_order(scores, segments))


def step_areas(
    steps: Weights,
    max_fpr: float | None = None,
    *,
    above: Weights | None = None,
    totals: Weights | None = None,
) -> Areas:
    """The areas of (..., T) steps; each leading index is a ranking.

    For one range of the scores, give the (...) weights `above` it and the `totals` of the whole
    ranking. The Areas of the ranges then add up, field by field.
    """
    xp, size = namespace(steps.positive), steps.positive.shape[-1]
    own = Weights(*(xp.sum(side, axis=-1, keepdims=True) for side in steps))
    roc = precision = xp.zeros_like(own.positive)
    whole = own if totals is None else Weights(*(side[..., None] for side in totals))
    passed = Weights(roc, roc) if above is None else Weights(*(side[..., None] for side in above))
    # Chunks keep the temporaries in cache, and the rounding of the running sums small.
    for start in range(0, size, length := chunk_elements(steps.positive)):
        part = Weights(*(side[..., start : min(start + length, size)] for side in steps))
        reached = Weights(
            passed.positive + xp.cumulative_sum(part.positive, axis=-1),
            passed.negative + xp.cumulative_sum(part.negative, axis=-1),
        )
        roc_terms, precision_terms = area_terms(part, reached, whole, max_fpr)
        roc = roc + xp.sum(roc_terms, axis=-1, keepdims=True)
        precision = precision + xp.sum(precision_terms, axis=-1, keepdims=True)
        passed = Weights(*(side[..., -1:] for side in reached))
    areas = *own, ratio(roc, whole.negative), ratio(precision, whole.positive)
    return Areas(*(field[..., 0] for field in areas))


def segment_areas(
    steps: Weights, segments: Array, n_segments: int, max_fpr: float | None, *, weighted: bool
) -> Areas:
    """The areas of rankings of unequal lengths, laid end to end; `segments` names each step's."""
    xp = namespace(segments)
    totals = Weights(*(scatter_add(segments, side, n_segments) for side in steps))
    if weighted:
        reached = Weights(*(running_weights(side, segments) for side in steps))
    else:
        reached = Weights(*(running_counts(side, segments, n_segments) for side in steps))
    whole = Weights(*(xp.take(side, segments) for side in totals))
    terms = area_terms(steps, reached, whole, max_fpr)
    roc, precision = (scatter_add(segments, term, n_segments) for term in terms)
    return Areas(*totals, ratio(roc, totals.negative), ratio(precision, totals.positive))


def running_counts(counts: Array, segments: Array, n_segments: int) -> Array:
    """The running sum of whole numbers within each of the ascending segments."""
    xp, totals = namespace(counts), scatter_add(segments, counts, n_segments)
    return xp.cumulative_sum(counts) - xp.take(xp.cumulative_sum(totals) - totals, segments)


def running_weights(weights: Array, segments: Array) -> Array:
    """By doubling: in one long running sum, a heavy segment would swamp a light one after it."""
    xp, reach = namespace(weights), 1
    while reach < weights.shape[0] and xp.any(same := segments[reach:] == segments[:-reach]):
        carried = weights[reach:] + zero_unless(same, weights[:-reach])
        weights, reach = xp.concat([weights[:reach], carried]), 2 * reach
    return weights


def area_terms(
    step: Weights, reached: Weights, whole: Weights, max_fpr: float | None
) -> tuple[Array, Array]:
    """Each step's ROC area in negative weight, and its precision times its positive weight.

    `reached` is the weight down to and including the step, and `whole` that of its ranking. No two
    weights are multiplied, so their scale cannot overflow.
    """
    xp = namespace(step.positive)
    width, rise = step.negative, step.positive
    if max_fpr is not None:
        room = max_fpr * whole.negative - (reached.negative - step.negative)
        width = xp.minimum(zero_unless(room > 0, room), step.negative)
        rise = rise * (2 - ratio(width, step.negative))
    roc = width * ratio(reached.positive - rise * 0.5, whole.positive)
    return roc, step.positive * ratio(reached.positive, reached.positive + reached.negative)


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, or 0 where the denominator is 0."""
    xp = namespace(denominator)
    return numerator / xp.where(denominator == 0, xp.inf, denominator)
