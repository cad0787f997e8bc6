"""The least time that the hardware allows, from rates measured in the same run."""

from typing import NamedTuple

import numpy as np

from benchmarks.measure import measure
from gpumetrics._arrays.libraries import is_sparse, to_numpy
from gpumetrics._runtime.threads import parallel_map, single_threaded_blas, worker_count


class Rates(NamedTuple):
    bytes: float  # per second: read by all cores, or on a GPU read plus written by a copy
    float32: float  # operations per second in a matrix product
    float64: float
    # On a GPU only.
    float16: float | None = None
    launches: float | None = None  # per second


def measure_rates(device, *, tiny):
    elements, side = (
        (1 << 12, 32) if tiny else (1 << 28, 8192) if device.is_gpu else (1 << 27, 2048)
    )
    matrix_rates = (_matrix_rate(device, side, dtype, tiny) for dtype in ("float32", "float64"))
    of_gpu = _gpu_rates(device, side, tiny) if device.is_gpu else ()
    return Rates(_bandwidth(device, elements, tiny), *matrix_rates, *of_gpu)


def _gpu_rates(device, side, tiny):
    halves = device.tensor(device.xp.ones((side, side), dtype=np.float16))
    one, count = device.tensor(device.xp.ones(1, dtype=np.float32)), 1000

    def multiply():
        halves @ halves

    def launch():
        for _ in range(count):
            one.neg_()

    product, launches = (
        measure(call, device, warm_up=True, once=tiny) for call in (multiply, launch)
    )
    return 2 * side**3 / product.seconds, count / launches.seconds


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


def floor_seconds(workload, arrays, options, rates):
    """The longest of: reading the input once, a launch, and a dot product per pair that counts."""
    reading = _bytes((*arrays, *options.values())) / rates.bytes
    least = max(reading, 1 / rates.launches) if rates.launches else reading
    if options.get("metric") != "euclidean" or is_sparse(arrays[0]):
        return least
    points, labels = arrays
    sizes = np.unique(to_numpy(labels), return_counts=True)[1]
    may_skip = workload.task.startswith("silhouette") and not workload.all_pairs
    pairs = _silhouette_pairs(sizes) if may_skip else len(points) ** 2 / 2
    return max(least, 2 * pairs * points.shape[1] / _product_rate(points.dtype.name, rates))


def _product_rate(dtype, rates):
    """Three products of float16 halves are as exact as one in float32."""
    if dtype == "float32" and rates.float16:
        return max(rates.float32, rates.float16 / 3)
    return getattr(rates, dtype)


def _bytes(value):
    if isinstance(value, tuple):
        return sum(map(_bytes, value))
    return getattr(value.data if is_sparse(value) else value, "nbytes", 0)


def _silhouette_pairs(sizes):
    """Within each cluster, and from each point to the smallest, which may serve both ends."""
    return (sizes @ sizes + sizes.sum() * sizes.min()) / 2
