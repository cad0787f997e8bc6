"""The areas of a ranking under many resamples of its rows, from one sort."""

from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.ranking.steps import Areas, Steps, Weights, step_areas
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain


class Side(NamedTuple):
    """The positives or the negatives of a ranking, from the highest score down."""

    rows: Array  # the row of the data that each belongs to
    weights: Array  # None if each counts once
    edges: Array  # (T + 1,): how many come before each step, and in all


class Ranking(NamedTuple):
    positive: Side
    negative: Side


def split_by_side(steps: Steps, sides: Array, weights: Array, per_row: int) -> Ranking:
    """Each row of the data is `per_row` consecutive samples. Waits for the device.

    Neighbouring steps that hold no positive become one, which changes no area.
    """
    xp, counts = namespace(sides), steps.weigh(sides)
    ends = xp.ones(1, dtype=xp.bool, device=device_of(sides))
    has_positives = counts.positive > 0
    is_edge = xp.concat([ends, has_positives]) | xp.concat([has_positives, ends])
    sorted_sides = xp.take(sides, steps.order)

    def side(value: int, per_step: Array) -> Side:
        samples = steps.order[sorted_sides == value]
        edges = xp.cumulative_sum(xp.astype(per_step, xp.int64), include_initial=True)[is_edge]
        return Side(
            samples // per_row, None if weights is None else xp.take(weights, samples), edges
        )

    return Ranking(side(1, counts.positive), side(0, counts.negative))


@primitive(numba="areas_numba", gain=Gain(nanoseconds=20, compile_seconds=4))
def resampled_areas(times: Array, ranking: Ranking, max_fpr: float | None) -> Areas:
    """(replicates,) areas, with each row taken as often as (replicates, N) `times` says."""
    xp = namespace(times)

    def per_step(side: Side) -> Array:
        amounts = xp.astype(xp.take(times, side.rows, axis=1), xp.float64)
        amounts = amounts if side.weights is None else amounts * side.weights
        running = xp.cumulative_sum(amounts, axis=1, include_initial=True)
        reached = xp.take(running, side.edges, axis=1)
        return reached[:, 1:] - reached[:, :-1]

    return step_areas(Weights(*map(per_step, ranking)), max_fpr)
