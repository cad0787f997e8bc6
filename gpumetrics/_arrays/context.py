"""Device contexts: how arrays get to a device, and how work on its streams is ordered."""

import sys
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.libraries import Array

Converter = Callable[[Array], Array]


class DeviceContext:
    """A device and a stream; this base class is the host. Enter it, then `take` arrays to it."""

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
        """Order the work here after all that was queued in an earlier context."""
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


class NativeContext(DeviceContext):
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
        if not (isinstance(earlier, NativeContext) and earlier.name == self.name):
            earlier.wait()
        elif self._stream != earlier._stream:
            self._stream.wait_stream(earlier._stream)

    def now(self) -> DeviceContext:
        return NativeContext(self._anchor)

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
    contexts: dict[Hashable, DeviceContext], latest: dict[Hashable, DeviceContext]
) -> None:
    for context in contexts.values():
        for earlier in latest.values():
            if context is not earlier and context.name == earlier.name:
                context.follow(earlier)
