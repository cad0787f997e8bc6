"""Manhattan distance sums without the pairs: one sort and two scans per feature."""

import functools
import operator
from collections.abc import Callable

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._geometry.distances.partition import inverse
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.limits import map_beside, workers_for
from gpumetrics._runtime.threads import even_slices


@primitive(numba="manhattan_numba", gain=Gain(nanoseconds=100, compile_seconds=1))
def line_sums(points: Array, codes: Array, clusters: slice) -> Array:
    """(clusters, rows) float64 sums of Manhattan distances to the clusters in the slice.

    Along one feature, a step to the next value adds the gap once for each member behind it. So
    every term is positive and nothing cancels, as it would in differences of prefix sums.
    """
    xp = namespace(points)
    wanted = xp.arange(clusters.start, clusters.stop, device=device_of(points))[:, None]

    def of_features(features: range) -> Array:
        terms = (_along(xp.astype(points[:, f], xp.float64), codes, wanted) for f in features)
        return functools.reduce(operator.iadd, terms)

    return sum_over_features(points, of_features)


def sum_over_features(points: Array, of_features: Callable[[range], Array]) -> Array:
    """Each worker sums its share of the features in an array of its own."""
    features = range(points.shape[1])
    workers = workers_for(points)
    shares = [features[share] for share in even_slices(len(features), -(-len(features) // workers))]
    return functools.reduce(operator.iadd, map_beside(points, of_features, shares))


def _along(values: Array, codes: Array, wanted: Array) -> Array:
    xp = namespace(values)
    order = xp.argsort(values)
    ascending = xp.take(values, order)
    gaps = ascending[1:] - ascending[:-1]
    seen = xp.cumulative_sum(xp.astype(xp.take(codes, order) == wanted, xp.float64), axis=1)
    behind = seen[:, :-1]
    from_below = xp.cumulative_sum(behind * gaps, axis=1, include_initial=True)
    descending = xp.flip((seen[:, -1:] - behind) * gaps, axis=1)
    from_above = xp.flip(xp.cumulative_sum(descending, axis=1, include_initial=True), axis=1)
    return xp.take(from_below + from_above, inverse(order), axis=1)
