"""Moves points and labels to the device that scores them, and drops the noise."""

import contextlib
from collections.abc import Iterator, Sequence

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, is_sparse
from gpumetrics._geometry.distances.points import take_rows
from gpumetrics._geometry.inputs import Distance, Labeling, no_samples
from gpumetrics._geometry.silhouette_terms import needs_all_pairs
from gpumetrics._inputs.operands import Operand

_PASS_COST = 4
_SHORTCUT_COST = 64


@contextlib.contextmanager
def placed(
    points: Array,
    labelings: Sequence[Operand],
    distance: Distance | None = None,
    n_scored: int | None = None,
    *,
    all_pairs: bool = False,
) -> Iterator[tuple[Array, list[Operand]]]:
    """The points and labels on the device where the work runs, inside its context.

    The other arguments say how much work that is: a silhouette under `distance`, or `all_pairs`.
    """
    if is_sparse(points) or (distance is not None and not distance.has_kernels):
        context = HOST
    else:
        arrays = [points, *(labels.values for labels in labelings)]
        cost = _cost(points, distance, n_scored or points.shape[0], all_pairs)
        context = choose_device(arrays, cost=cost)
    with context:
        taken = [labels.holding(context.take(labels.values)) for labels in labelings]
        yield points if is_sparse(points) else context.take(points), taken


def without_noise(points: Array, labeling: Labeling) -> Array:
    """A copy of the placed points that count, if there is noise. Nothing else reads the others."""
    if not labeling.partition.n_rows:
        raise no_samples()
    if labeling.kept is None:
        return points
    return take_rows(points, labeling.kept)


def scored_rows(points: Array, labeling: Labeling, distance: Distance) -> tuple[Array, Array]:
    """The points, and those of their rows that count or None for all. No matrix is copied."""
    if distance.metric == "precomputed":
        return points, labeling.kept
    return without_noise(points, labeling), None


def _cost(points: Array, distance: Distance | None, n_scored: int, all_pairs: bool) -> float:
    """CPU operations per element of the points; BLAS does about 16 in the time of one."""
    if distance is None or distance.metric == "precomputed":
        return _PASS_COST
    per_scored = n_scored / 16 if all_pairs or needs_all_pairs(points, distance) else _SHORTCUT_COST
    return per_scored * n_scored / points.shape[0]
