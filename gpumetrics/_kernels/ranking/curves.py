"""The steps of one ranking, as areas.py describes it, and the corners of its ROC curve."""

from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.ranking.steps import Weights, sort_into_steps
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.samples import Samples


class Curve(NamedTuple):
    """On the device: the distinct scores from the highest down, and the weights at each."""

    thresholds: Array
    steps: Weights


@primitive(cuda="curves_cuda")
def trace_curve(ranking: Samples) -> Curve:
    """A sample that is dropped or has no weight gives no threshold. Waits for the device."""
    xp, scores, sides = namespace(ranking.pred), ranking.pred[:, 0, 0], ranking.true[:, 0]
    weights = None if ranking.weights is None else ranking.weights[:, 0]
    counts = sides >= 0 if weights is None else (sides >= 0) & (weights != 0)
    if not xp.all(counts):
        scores, sides = scores[counts], sides[counts]
        weights = None if weights is None else weights[counts]
    if not scores.shape[0]:
        return Curve(scores, Weights(*[xp.astype(sides, xp.float64)] * 2))
    steps = sort_into_steps(scores)
    return Curve(xp.take(scores, steps.leaders), steps.weigh(sides, weights))


@primitive(cuda="curves_cuda")
def corners(positive: Array, negative: Array) -> Array:
    """Marks the origin, the ends of the first and last steps, and each step unlike the next."""
    xp, size = namespace(positive), positive.shape[0]
    ends = xp.ones(size + 1 if size < 3 else 3, dtype=xp.bool, device=device_of(positive))
    if size < 3:
        return ends
    turns = (positive[1:-1] != positive[2:]) | (negative[1:-1] != negative[2:])
    return xp.concat([ends[:2], turns, ends[2:]])
