"""The boundaries of the classes in a map of labels, and the distances between two of them."""

from collections.abc import Sequence

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distances.nearest import nearest_rows
from gpumetrics._geometry.distances.points import squared_norms, take_rows
from gpumetrics._kernels.shared.scans import nonzero_indices


def boundaries(labels: Array, background: int | None) -> dict[int, Array]:
    """By label, the rising flat indices of its pixels that touch another label or the border.

    Pixels touch along the axes. Negative labels have no boundary. Waits for the device.
    """
    xp = namespace(labels)
    is_inner = labels >= 0
    for axis in range(labels.ndim):

        def along(part: slice, axis: int = axis) -> tuple[slice, ...]:
            return (*[slice(None)] * axis, part, *[slice(None)] * (labels.ndim - axis - 1))

        if labels.shape[axis] < 3:
            is_inner = xp.zeros_like(is_inner)
            continue
        before, after = along(slice(0, -1)), along(slice(1, None))
        is_same, border = (
            labels[before] == labels[after],
            xp.zeros_like(is_inner[along(slice(0, 1))]),
        )
        is_inner = is_inner & xp.concat(
            [border, is_same[before] & is_same[after], border], axis=axis
        )
    is_scored = labels >= 0 if background is None else (labels >= 0) & (labels != background)
    places = nonzero_indices(xp.reshape(is_scored & ~is_inner, (-1,)))
    found = xp.take(xp.reshape(labels, (-1,)), places)
    order = xp.argsort(found, stable=True)
    places, found = xp.take(places, order), xp.take(found, order)
    if not found.shape[0]:
        return {}
    starts = np.append(0, to_numpy(nonzero_indices(found[1:] != found[:-1])) + 1)
    names = to_numpy(xp.take(found, copy_beside(starts, places))).tolist()
    runs = zip(names, starts.tolist(), [*starts[1:].tolist(), found.shape[0]], strict=True)
    return {name: places[start:stop] for name, start, stop in runs}


def distances_to(places: Array, others: Array, shape: Sequence[int], spacing: HostArray) -> Array:
    """From each pixel of a boundary to the nearest of another, in no order."""
    xp = namespace(places)
    is_apart = xp.take(others, xp.searchsorted(others, places) % others.shape[0]) != places
    apart = xp.take(places, nonzero_indices(is_apart))
    zeros = xp.zeros(places.shape[0] - apart.shape[0], dtype=xp.float64, device=device_of(places))
    if not apart.shape[0]:
        return zeros
    points, targets, steps = (
        _indices(apart, shape),
        _indices(others, shape),
        copy_beside(spacing, places),
    )
    nearest = nearest_rows(points * steps, targets * steps, 1, lambda share: None)[:, 0]
    distances = xp.sqrt(squared_norms((points - take_rows(targets, nearest)) * steps))
    return xp.concat([zeros, distances])


def _indices(places: Array, shape: Sequence[int]) -> Array:
    xp, columns = namespace(places), []
    for length in reversed(shape):
        columns.append(xp.astype(places % length, xp.float64))
        places = places // length
    return xp.stack(columns[::-1], axis=1)
