"""The input step that all of these scores share."""

import contextlib
from collections.abc import Iterator, Sequence

from gpumetrics._arrays.libraries import Array, is_sparse
from gpumetrics._arrays.placement import HOST, choose_place
from gpumetrics._inputs.clusterings import Distance
from gpumetrics._inputs.operands import Operand
from gpumetrics._statistics.cluster_distances import needs_all_pairs

_PASS_COST = 4
_SHORTCUT_COST = 64


@contextlib.contextmanager
def placed(
    points: Array,
    labelings: Sequence[Operand],
    distance: Distance | None = None,
    n_scored: int | None = None,
) -> Iterator[tuple[Array, list[Operand]]]:
    """The points and labels where the work runs. With a distance, that is a silhouette's."""
    if is_sparse(points) or (distance is not None and not distance.has_kernels):
        place = HOST
    else:
        arrays = [points, *(labels.values for labels in labelings)]
        place = choose_place(arrays, cost=_cost(points, distance, n_scored or points.shape[0]))
    with place:
        taken = [labels.holding(place.take(labels.values)) for labels in labelings]
        yield points if is_sparse(points) else place.take(points), taken


def _cost(points: Array, distance: Distance | None, n_scored: int) -> float:
    """CPU operations per element of the points; BLAS does about 16 in the time of one."""
    if distance is None or distance.metric == "precomputed":
        return _PASS_COST
    per_scored = n_scored / 16 if needs_all_pairs(points, distance) else _SHORTCUT_COST
    return per_scored * n_scored / points.shape[0]
