"""One GPU and one stream on it, reached through CuPy."""

import collections
import sys
import threading
from collections.abc import Generator
from typing import Any, NamedTuple, Self

import cupy
import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.context import Converter, DeviceContext
from gpumetrics._arrays.cuda_status import cupy_has_float, device_switch
from gpumetrics._arrays.libraries import Array

# CUDA's handles of the default streams. By 0 torch means the first, and CuPy may mean either.
_LEGACY, _PER_THREAD = 1, 2

# Other libraries' arrays, each list behind the event after which our kernels have read it.
_in_flight: collections.deque[tuple[Any, list[Array]]] = collections.deque()
_in_flight_lock = threading.Lock()

# One `with` block: the generator that enters and leaves it, and the arrays borrowed inside.
_Visit = tuple[Generator[None, None, None], list[Array]]


class _StreamHandle(NamedTuple):
    """Another library's stream, in the protocol that CuPy takes."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class CupyContext(DeviceContext):
    """On torch's current stream if a tensor is among the data, else on CuPy's."""

    is_host = False

    def __init__(self, index: int, *, has_torch: bool, has_cupy: bool, may_wait: bool) -> None:
        self.name = f"cuda:{index}"
        self._index, self._has_cupy, self._may_wait = index, has_cupy, may_wait
        self._torch: Any = sys.modules["torch"] if has_torch else None
        self._on_device = device_switch(has_torch)
        self._stream = cupy.cuda.get_current_stream(index)
        self.stream_key = self.current_stream_key()
        if has_torch and self.stream_key != (self._stream.ptr or _LEGACY):
            self._stream = cupy.cuda.Stream.from_external(_StreamHandle(self.stream_key))
        self._visits: list[_Visit] = []

    def current_stream_key(self) -> Any:
        if self._torch:  # what torch's compiled code asks: `current_stream` builds an object
            return self._torch._C._cuda_getCurrentRawStream(self._index) or _LEGACY
        handle = cupy.cuda.get_current_stream(self._index).ptr
        return threading.current_thread() if handle == _PER_THREAD else handle or _LEGACY

    def now(self) -> DeviceContext:
        return CupyContext(
            self._index,
            has_torch=bool(self._torch),
            has_cupy=self._has_cupy,
            may_wait=self._may_wait,
        )

    def is_capturing(self) -> bool:
        return _is_capturing(self._stream)

    def __enter__(self) -> Self:
        borrowed: list[Array] = []
        steps, depth = self._visit(borrowed), len(self._visits)
        try:
            self._visits.append((steps, borrowed))
            next(steps)
        except BaseException:  # such as KeyboardInterrupt, after which `__exit__` is not called
            del self._visits[depth:]
            steps.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for _ in self._visits.pop()[0]:
            pass

    def _visit(self, borrowed: list[Array]) -> Generator[None, None, None]:
        outside = cupy.cuda.get_current_stream(self._index)
        # CuPy's stream fills its arrays before us, and frees them or reads our results after us.
        takes_turns = self._has_cupy and (outside.ptr or _LEGACY) != (self._stream.ptr or _LEGACY)
        with self._on_device(self._index):
            if takes_turns:
                _order(outside, then=self._stream)
            try:
                with self._stream:
                    yield
            finally:
                outside.use()  # `with` goes back to the last `with`, and forgets a `use`
                if takes_turns:
                    _order(self._stream, then=outside)
                if borrowed or _in_flight:
                    self._release(borrowed)

    def take(self, array: Array) -> Array:
        return libraries.plain_booleans(self.converter(array)(array))

    def converter(self, example: Array) -> Converter:
        if libraries.is_on_host(example) or libraries.gpu_index(example) != self._index:
            return _upload
        if libraries.is_cupy(example):
            return lambda array: array
        take = self._view_tensor if self._torch and libraries.is_torch(example) else self._borrow
        if libraries.is_floating(example) and not cupy_has_float(libraries.dtype_name(example)):
            xp = libraries.namespace(example)
            return lambda array: take(xp.astype(libraries.on_one_device(array), xp.float32))
        if libraries.is_sharded(example):
            return lambda array: take(libraries.on_one_device(array))
        return take

    def _view_tensor(self, tensor: Array) -> Array:
        """A bare capsule does no stream synchronisation, which torch's own stream does not need.

        DLPack has no place for the bit by which torch negates a view, such as `z.conj().imag`.
        """
        return cupy.from_dlpack(self._torch.utils.dlpack.to_dlpack(tensor.detach().resolve_neg()))

    def _borrow(self, array: Array) -> Array:
        """JAX hides its stream, so we hold its array until our kernels have read it.

        A held array cannot be donated. If the call may not wait, we hold a copy instead.
        """
        view = cupy.from_dlpack(array, copy=None if self._may_wait else True)
        _, borrowed = self._visits[-1]
        borrowed.append(view)
        return view

    def _release(self, borrowed: list[Array]) -> None:
        if borrowed and self._may_wait:
            self._stream.synchronize()
        elif borrowed:
            _in_flight.append((_event_after(self._stream), borrowed))
        if not _is_capturing(self._stream):  # a query would spoil the capture
            with _in_flight_lock:
                while _in_flight and _in_flight[0][0].done:
                    _in_flight.popleft()

    def follow(self, earlier: DeviceContext) -> None:
        if not (isinstance(earlier, CupyContext) and earlier.name == self.name):
            earlier.wait()
        elif earlier.stream_key != self.stream_key:
            with self._on_device(self._index):
                _order(earlier._reachable_stream(), then=self._reachable_stream())

    def wait(self) -> None:
        with self._on_device(self._index):
            _event_after(self._reachable_stream()).synchronize()

    def _reachable_stream(self) -> Any:
        """Another thread's default stream has no handle here, but syncs with the legacy one."""
        if self._stream.ptr == _PER_THREAD and self.stream_key is not threading.current_thread():
            return cupy.cuda.Stream.null
        return self._stream


def _upload(array: Array) -> Array:
    # Copied first: CuPy reads pinned memory later, when its owner may have reused it.
    return cupy.asarray(np.array(libraries.to_numpy(array), order="C"))


def _event_after(stream: Any) -> Any:
    return stream.record(cupy.cuda.Event(disable_timing=True))


def _is_capturing(stream: Any) -> bool:
    """The legacy stream cannot capture, and to ask it is an error while some others do."""
    return bool(stream.ptr > _LEGACY and stream.is_capturing())


def _order(first: Any, *, then: Any) -> None:
    """A captured graph may not depend on work outside it, so its caller must keep the order."""
    if not (_is_capturing(then) or _is_capturing(first)):
        then.wait_event(_event_after(first))
