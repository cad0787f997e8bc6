"""Which device a call runs on: that of its data, or of `use_device` or GPUMETRICS_DEVICE."""

import sys
from collections.abc import Sequence

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.context import HOST, DeviceContext, NativeContext
from gpumetrics._arrays.cuda_status import cuda_problem, install_problem
from gpumetrics._arrays.libraries import Array
from gpumetrics._arrays.setting import requested_device
from gpumetrics._errors import warn

# A copy over PCIe costs about as much as this many CPU operations on each element...
_COPY_COST = 16
# ...and launches and syncs as much as this many in all.
_GPU_OVERHEAD = 2e7

_warned_of_slow_path: set[int] = set()  # GPUs


def choose_device(
    arrays: Sequence[Array], *, cost: float = 1, may_wait: bool = True
) -> DeviceContext:
    """Where to work on these arrays (None is passed over), at `cost` operations per element.

    Leaving the context may wait until the GPU has read JAX's arrays, unless `may_wait` is false.
    """
    request, remote = requested_device(), []
    for array in arrays:
        if not (array is None or type(array) is np.ndarray or libraries.is_on_host(array)):
            remote.append(array)
    if request == "cpu" or (request == "input" and not remote):
        return HOST
    if sum(map(libraries.is_sparse, arrays)) > 1:  # on a device they would be dense
        return HOST
    if request.startswith("cuda"):
        return _requested_gpu(request, remote, may_wait)
    if remote:
        return _context_of(remote, may_wait)
    if _is_worth_copying(arrays, cost) and cuda_problem() is None:
        return _requested_gpu("cuda", [], may_wait)
    return HOST


def _is_worth_copying(arrays: Sequence[Array], cost: float) -> bool:
    elements = sum(array.size for array in arrays if array is not None)
    return (cost - _COPY_COST) * elements > _GPU_OVERHEAD


def _requested_gpu(request: str, remote: list[Array], may_wait: bool) -> DeviceContext:
    unusable = f"The device {request!r} was asked for but cannot be used"
    if problem := install_problem():
        raise RuntimeError(f"{unusable}: {problem}")
    runtime = sys.modules["cupy"].cuda.runtime
    holders = [index for index in map(libraries.gpu_index, remote) if index is not None]
    index = int(request.partition(":")[2] or (holders[0] if holders else runtime.getDevice()))
    if index >= (count := runtime.getDeviceCount()):
        raise RuntimeError(
            f"The device {request!r} was asked for, but the GPUs here are 0 to {count - 1}."
        )
    if problem := cuda_problem(index, has_torch=_has_tensor_on(index, remote)):
        raise RuntimeError(f"{unusable}: {problem}")
    return _cupy_context(index, remote, may_wait)


def _has_tensor_on(index: int, remote: list[Array]) -> bool:
    return any(libraries.gpu_index(each) == index for each in filter(libraries.is_torch, remote))


def _cupy_context(index: int, remote: list[Array], may_wait: bool) -> DeviceContext:
    from gpumetrics._arrays.cupy_context import CupyContext

    here = [array for array in remote if libraries.gpu_index(array) == index]
    has_torch, has_cupy = any(map(libraries.is_torch, here)), any(map(libraries.is_cupy, here))
    return CupyContext(index, has_torch=has_torch, has_cupy=has_cupy, may_wait=may_wait)


def _context_of(remote: list[Array], may_wait: bool) -> DeviceContext:
    indices = {libraries.gpu_index(array) for array in remote}
    if len(indices) > 1:
        names = " and ".join(sorted({_device_name(array) for array in remote}))
        raise ValueError(
            f"The arrays are on different devices, {names}. Move them to one, or choose one "
            "with gpumetrics.use_device."
        )
    index, example = indices.pop(), remote[0]
    problem = None
    if index is not None:
        problem = cuda_problem(index, has_torch=any(map(libraries.is_torch, remote)))
        if not problem:
            return _cupy_context(index, remote, may_wait)
    if libraries.is_cupy(example) or not libraries.has_64_bit_types(example):
        reason = problem or "Its library has no 64-bit types there."
        warn(f"Data on {_device_name(example)} is copied to the host to be scored. {reason}")
        return HOST
    if index is not None and index not in _warned_of_slow_path:
        warn(
            f"Data on cuda:{index} is scored by its own library's operations, which are slower "
            f"than the kernels of gpumetrics. Those need CuPy. {problem}"
        )
        _warned_of_slow_path.add(index)
    return NativeContext(example)


def _device_name(array: Array) -> str:
    index = libraries.gpu_index(array)
    return str(libraries.device_of(array)) if index is None else f"cuda:{index}"
