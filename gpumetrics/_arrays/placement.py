"""Where a call runs, and how its arrays get there."""

import collections
import contextlib
import importlib.util
import sys
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.cuda_status import cuda_problem
from gpumetrics._arrays.libraries import Array
from gpumetrics._arrays.setting import requested_device
from gpumetrics._errors import warn

# A copy over PCIe costs about as much as this many CPU operations on each element...
_COPY_COST = 16
# ...and launches and syncs as much as this many in all.
_GPU_OVERHEAD = 2e7


class Place:
    """The host. Every place is a context manager, inside which `take` brings arrays to it."""

    name = "cpu"
    is_host = True

    def take(self, array: Array) -> Array:
        return array if isinstance(array, np.ndarray) else libraries.to_numpy(array)

    def follow(self, earlier: "Place") -> None:
        """Order the work to come after all that was queued at an earlier place."""
        earlier.wait()

    def now(self) -> "Place":
        """The same device, on the stream that is current now."""
        return self

    def wait(self) -> None:
        """Block until the work queued here is done."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None


HOST = Place()


class NativePlace(Place):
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
        self._entered = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._torch:  # a state made in inference mode could not be added to outside it
            self._entered.enter_context(self._torch.inference_mode(False))
        return self

    def __exit__(self, *exception: object) -> None:
        self._entered.close()

    def follow(self, earlier: Place) -> None:
        if not (isinstance(earlier, NativePlace) and earlier.name == self.name):
            earlier.wait()
        elif self._stream != earlier._stream:
            self._stream.wait_stream(earlier._stream)

    def now(self) -> Place:
        return NativePlace(self._anchor)

    def wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()

    def take(self, array: Array) -> Array:
        array = array.detach() if libraries.is_torch(array) else array
        return libraries.convert_like(array, self._anchor)


class _TorchStream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class CupyPlace(Place):
    """One GPU, on torch's current stream if a tensor is among the data, else on CuPy's."""

    is_host = False

    def __init__(self, index: int, *, on_torch_stream: bool) -> None:
        import cupy

        self.name = f"cuda:{index}"
        self._cupy, self._index, self._on_torch_stream = cupy, index, on_torch_stream
        self._cupy_stream = self._stream = cupy.cuda.get_current_stream(index)
        if on_torch_stream:
            handle = sys.modules["torch"].cuda.current_stream(index).cuda_stream
            if handle != self._stream.ptr:
                self._stream = cupy.cuda.Stream.from_external(_TorchStream(handle))
        self._borrowed: list[Array] = []
        self._entered: list[contextlib.ExitStack] = []

    def __enter__(self) -> Self:
        self._entered.append(stack := contextlib.ExitStack())
        stack.enter_context(self._cupy.cuda.Device(self._index))
        stack.enter_context(self._stream)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._entered.pop():
            _keep_until_read(self._stream, self._borrowed)
            self._borrowed = []

    def take(self, array: Array) -> Array:
        if libraries.is_on_host(array) or libraries.gpu_index(array) != self._index:
            # Copied first: CuPy reads pinned memory later, when its owner may have reused it.
            return self._cupy.asarray(np.array(libraries.to_numpy(array), order="C"))
        if libraries.is_cupy(array):
            self._queue_after(self._cupy_stream)
            return array
        if libraries.is_floating(array) and not _cupy_has_dtype(libraries.dtype_name(array)):
            xp = libraries.namespace(array)
            array = xp.astype(array, xp.float32)
        if libraries.is_torch(array):
            return self._cupy.from_dlpack(array.detach())
        self._borrowed.append(view := self._cupy.from_dlpack(array))
        return view

    def follow(self, earlier: Place) -> None:
        if isinstance(earlier, CupyPlace) and earlier.name == self.name:
            self._queue_after(earlier._stream)
        else:
            earlier.wait()

    def now(self) -> Place:
        return CupyPlace(self._index, on_torch_stream=self._on_torch_stream)

    def wait(self) -> None:
        with self._cupy.cuda.Device(self._index):
            self._stream.synchronize()

    def _queue_after(self, stream: Any) -> None:
        # A graph being captured may not depend on work outside it.
        if stream.ptr != self._stream.ptr and not self._stream.is_capturing():
            self._stream.wait_event(stream.record())


def _cupy_has_dtype(name: str) -> bool:
    if name == "bfloat16":
        return "ml_dtypes" in sys.modules or importlib.util.find_spec("ml_dtypes") is not None
    return name in ("float16", "float32", "float64")


_in_flight: collections.deque[tuple[Any, list[Array]]] = collections.deque()
_in_flight_lock = threading.Lock()


def _keep_until_read(stream: Any, borrowed: list[Array]) -> None:
    """JAX does not share its stream, and would reuse memory that our kernels have yet to read."""
    if borrowed:
        with _in_flight_lock:
            _in_flight.append((stream.record(), borrowed))
            while _in_flight and _in_flight[0][0].done:
                _in_flight.popleft()


def choose_place(arrays: Sequence[Array], *, cost: float = 1) -> Place:
    """Where to work on these arrays (None is passed over), at `cost` operations per element."""
    request = requested_device()
    remote = [
        array
        for array in arrays
        if not (array is None or type(array) is np.ndarray or libraries.is_on_host(array))
    ]
    if request == "cpu" or (request == "input" and not remote):
        return HOST
    if request.startswith("cuda"):
        return _requested_gpu(request, remote)
    if remote:
        return _place_of(remote)
    if _repays_copy(arrays, cost) and cuda_problem() is None:
        return _requested_gpu("cuda", [])
    return HOST


def _repays_copy(arrays: Sequence[Array], cost: float) -> bool:
    elements = sum(array.size for array in arrays if array is not None)
    return (cost - _COPY_COST) * elements > _GPU_OVERHEAD


def _requested_gpu(request: str, remote: list[Array]) -> Place:
    if problem := cuda_problem():
        raise RuntimeError(f"The device {request!r} was asked for but cannot be used: {problem}")
    runtime = sys.modules["cupy"].cuda.runtime
    holders = [index for index in map(libraries.gpu_index, remote) if index is not None]
    index = int(request.partition(":")[2] or (holders[0] if holders else runtime.getDevice()))
    if index >= (count := runtime.getDeviceCount()):
        raise RuntimeError(
            f"The device {request!r} was asked for, but the GPUs here are 0 to {count - 1}."
        )
    return _cupy_place(index, remote)


def _cupy_place(index: int, remote: list[Array]) -> Place:
    tensors = filter(libraries.is_torch, remote)
    return CupyPlace(index, on_torch_stream=index in map(libraries.gpu_index, tensors))


def _place_of(remote: list[Array]) -> Place:
    indices = {libraries.gpu_index(array) for array in remote}
    if len(indices) > 1:
        names = " and ".join(sorted({_device_name(array) for array in remote}))
        raise ValueError(
            f"The arrays are on different devices, {names}. Move them to one, or choose one "
            "with gpumetrics.use_device."
        )
    index, example = indices.pop(), remote[0]
    if index is not None and cuda_problem() is None:
        return _cupy_place(index, remote)
    if not libraries.is_cupy(example) and libraries.has_64_bit_types(example):
        return NativePlace(example)
    reason = "Its library has no 64-bit types there." if index is None else cuda_problem()
    warn(f"Data on {_device_name(example)} is copied to the host to be scored. {reason}")
    return HOST


def _device_name(array: Array) -> str:
    index = libraries.gpu_index(array)
    return str(libraries.device_of(array)) if index is None else f"cuda:{index}"
