"""Where a call runs, and how its arrays get there."""

import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.cuda_status import cuda_problem, install_problem
from gpumetrics._arrays.libraries import Array
from gpumetrics._arrays.setting import requested_device
from gpumetrics._errors import warn

# A copy over PCIe costs about as much as this many CPU operations on each element...
_COPY_COST = 16
# ...and launches and syncs as much as this many in all.
_GPU_OVERHEAD = 2e7

Converter = Callable[[Array], Array]

_warned_of_slow_path: set[int] = set()  # GPUs


class DeviceContext:
    """The host. Every place is a context manager, inside which `take` brings arrays to it."""

    name = "cpu"
    is_host = True
    stream_key: Hashable = None  # tells the streams of one device apart

    def take(self, array: Array) -> Array:
        return array if isinstance(array, np.ndarray) else libraries.to_numpy(array)

    def converter(self, example: Array) -> Converter:
        """`take` for arrays of this type, dtype and device, with its choices made once.

        Unlike `take`, it may leave the bytes of booleans as they are, which only our kernels read.
        """
        return libraries.numpy_viewer(example) if self.is_host else self.take

    def follow(self, earlier: "DeviceContext") -> None:
        """Order the work to come after all that was queued at an earlier place."""
        earlier.wait()

    def now(self) -> "DeviceContext":
        """The same device, on the stream that is current now."""
        return self

    def current_stream_key(self) -> Hashable:
        """The `stream_key` of `now()`, for a fraction of the cost."""
        return None

    def is_capturing(self) -> bool:
        """Whether work here is being recorded in a CUDA graph, and not run."""
        return False

    def wait(self) -> None:
        """Block until the work queued here is done."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None


HOST = DeviceContext()


class NativePlace(DeviceContext):
    """An accelerator that CuPy cannot reach: the portable kernels run in its own library."""

    is_host = False

    def __init__(self, example: Array) -> None:
        xp, device = libraries.namespace(example), libraries.device_of(example)
        self._anchor = libraries.copy_beside(np.empty(0, np.float32), example)
        self.name = f"{xp.__name__.rpartition('.')[2]}:{device}"
        self._torch: Any = sys.modules["torch"] if libraries.is_torch(example) else None
        self._stream: Any = None
        if self._torch and device.type == "cuda":
            self._stream = self._torch.cuda.current_stream(device)
        self.stream_key = self.current_stream_key()
        self._modes: list[Any] = []

    def __enter__(self) -> Self:
        if self._torch:  # a state made in inference mode could not be added to outside it
            self._modes.append(mode := self._torch.inference_mode(False))
            mode.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._torch:
            self._modes.pop().__exit__(*exception)

    def follow(self, earlier: DeviceContext) -> None:
        if not (isinstance(earlier, NativePlace) and earlier.name == self.name):
            earlier.wait()
        elif self._stream != earlier._stream:
            self._stream.wait_stream(earlier._stream)

    def now(self) -> DeviceContext:
        return NativePlace(self._anchor)

    def current_stream_key(self) -> Hashable:
        return (
            None if self._stream is None else self._torch.cuda.current_stream(self._anchor.device)
        )

    def wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()

    def take(self, array: Array) -> Array:
        if libraries.is_torch(array):
            array = array.detach().resolve_neg()  # torch shows no bits of a negated view
        array = libraries.on_one_device(array)
        return libraries.plain_booleans(libraries.convert_like(array, self._anchor))


class StreamTrail:
    """The streams that have worked on some arrays which outlive a call, such as a state.

    A pool gives freed memory at once to the stream that allocated it, so each of these streams must
    wait for the latest work when an array goes. The arrays' owner holds the trail, and drops it
    with them.
    """

    def __init__(self) -> None:
        self.context = HOST
        self._visited: dict[Hashable, DeviceContext] = {}
        self._latest: dict[Hashable, DeviceContext] = {}
        # Unlike `__del__`, this keeps the collector from destroying the streams first.
        weakref.finalize(self, _all_follow, self._visited, self._latest).atexit = False

    def move_to(self, context: DeviceContext) -> None:
        """Order the work at `context` after all so far."""
        for earlier in self._latest.values():
            context.follow(earlier)
        key = context.name, context.stream_key
        self._visited[key] = self._latest[key] = self.context = context
        if not context.is_capturing():  # a stream that captures has waited for nothing
            for other in self._latest.keys() - {key}:
                del self._latest[other]

    def settle(self) -> None:
        """Call after work that freed some of the arrays."""
        _all_follow(self._visited, self._latest)


def _all_follow(
    places: dict[Hashable, DeviceContext], latest: dict[Hashable, DeviceContext]
) -> None:
    for context in places.values():
        for earlier in latest.values():
            if context is not earlier and context.name == earlier.name:
                context.follow(earlier)


def choose_device(
    arrays: Sequence[Array], *, cost: float = 1, may_wait: bool = True
) -> DeviceContext:
    """Where to work on these arrays (None is passed over), at `cost` operations per element.

    Leaving a place may wait for the GPU to give JAX its arrays back, unless `may_wait` is false.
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
        return _place_of(remote, may_wait)
    if _repays_copy(arrays, cost) and cuda_problem() is None:
        return _requested_gpu("cuda", [], may_wait)
    return HOST


def _repays_copy(arrays: Sequence[Array], cost: float) -> bool:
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
    return _cupy_place(index, remote, may_wait)


def _has_tensor_on(index: int, remote: list[Array]) -> bool:
    return any(libraries.gpu_index(each) == index for each in filter(libraries.is_torch, remote))


def _cupy_place(index: int, remote: list[Array], may_wait: bool) -> DeviceContext:
    from gpumetrics._arrays.cupy_context import CupyContext

    here = [array for array in remote if libraries.gpu_index(array) == index]
    has_torch, has_cupy = any(map(libraries.is_torch, here)), any(map(libraries.is_cupy, here))
    return CupyContext(index, has_torch=has_torch, has_cupy=has_cupy, may_wait=may_wait)


def _place_of(remote: list[Array], may_wait: bool) -> DeviceContext:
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
            return _cupy_place(index, remote, may_wait)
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
    return NativePlace(example)


def _device_name(array: Array) -> str:
    index = libraries.gpu_index(array)
    return str(libraries.device_of(array)) if index is None else f"cuda:{index}"
