"""The least time that the hardware allows, from rates measured in the same run."""

from typing import NamedTuple

import numpy as np

from benchmarks.measure import measure
from gpumetrics._arrays.libraries import is_sparse, to_numpy
from gpumetrics._kernels.core.threads import parallel_map, single_threaded_blas, worker_count


class Rates(NamedTuple):
    bytes: float  # per second: read by all cores, or on a GPU read plus written by a copy
    float32: float  # operations per second in a matrix product
    float64: float


def measure_rates(device, *, tiny):
    elements, side = (
        (1 << 12, 32) if tiny else (1 << 28, 8192) if device.is_gpu else (1 << 27, 2048)
    )
    matrix_rates = (_matrix_rate(device, side, dtype, tiny) for dtype in ("float32", "float64"))
    return Rates(_bandwidth(device, elements, tiny), *matrix_rates)


def _bandwidth(device, elements, tiny):
    source = device.xp.ones(elements, dtype=np.float32)
    if device.is_gpu:
        target = device.xp.empty_like(source)
        copy = measure(lambda: device.xp.copyto(target, source), device, warm_up=True, once=tiny)
        return 2 * source.nbytes / copy.seconds
    # A core reads two arrays at once faster than one, and the metrics read two.
    pairs = np.array_split(source.reshape(2, -1), worker_count(), axis=1)
    with single_threaded_blas():
        read = measure(lambda: parallel_map(lambda pair: np.dot(*pair), pairs), device, once=tiny)
    return source.nbytes / read.seconds


def _matrix_rate(device, side, dtype, tiny):
    left, right, product = device.xp.ones((3, side, side), dtype=dtype)

    def multiply():
        device.xp.matmul(left, right, out=product)

    return 2 * side**3 / measure(multiply, device, warm_up=True, once=tiny).seconds


def floor_seconds(task, arrays, options, rates):
    """The time to read the input once or, if longer, for a dot product per pair that must count."""
    reading = _bytes((*arrays, *options.values())) / rates.bytes
    if options.get("metric") != "euclidean" or is_sparse(arrays[0]):
        return reading
    points, labels = arrays
    sizes = np.unique(to_numpy(labels), return_counts=True)[1]
    pairs = _silhouette_pairs(sizes) if task.startswith("silhouette") else len(points) ** 2 / 2
    return max(reading, 2 * pairs * points.shape[1] / getattr(rates, points.dtype.name))


def _bytes(value):
    if isinstance(value, tuple):
        return sum(map(_bytes, value))
    return getattr(value.data if is_sparse(value) else value, "nbytes", 0)


def _silhouette_pairs(sizes):
    """Within each cluster, and from each point to the smallest, which may serve both ends."""
    return (sizes @ sizes + sizes.sum() * sizes.min()) / 2
