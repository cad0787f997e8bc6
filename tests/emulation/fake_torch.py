"""torch's CUDA tensors, streams and graphs on the emulated device, which its CPU build lacks."""

import contextlib
import threading
from unittest import mock

import array_api_compat.torch
import cupy
import numpy as np
import torch
import torch.utils.dlpack
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.dtypes import numpy_dtype
from tests.emulation import device as emulated
from tests.emulation.memory import view
from tests.emulation.runtime import DEVICE_COUNT
from tests.emulation.streams import PER_THREAD_HANDLE

DLPACK_CUDA = 2


class _Current(threading.local):
    """torch defers a switch to a GPU that has no context, so CuPy's device need not be its own."""

    device = 0

    def __init__(self):
        self.streams = {}


_current = _Current()
_never_destroyed = set()


def _index(device):
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return _current.device if index is None else index


class Stream:
    """torch.cuda.Stream: a handle that torch owns and CuPy does not know to be current."""

    def __init__(self, device=None, *, is_default=False):
        self.device_index = _index(device)
        with cupy.cuda.Device(self.device_index):
            self.as_cupy = (
                cupy.cuda.Stream.null if is_default else cupy.cuda.Stream(non_blocking=True)
            )
        self.cuda_stream = self.as_cupy.ptr
        _never_destroyed.add(self.as_cupy)

    def __eq__(self, other):
        return (self.device_index, self.cuda_stream) == (other.device_index, other.cuda_stream)

    def __hash__(self):
        return self.cuda_stream

    def wait_stream(self, other):
        with other.in_cupy():
            event = other.as_cupy.record()
        with self.in_cupy():
            self.as_cupy.wait_event(event)

    def synchronize(self):
        with self.in_cupy():
            self.as_cupy.synchronize()

    @contextlib.contextmanager
    def in_cupy(self):
        with cupy.cuda.Device(self.device_index):
            before = cupy.cuda.get_current_stream()
            try:
                with self.as_cupy:
                    yield
            finally:
                before.use()


def _current_stream(device=None):
    index = _index(device)
    return _current.streams.get(index) or Stream(index, is_default=True)


@contextlib.contextmanager
def _use_device(device):
    before, _current.device = _current.device, _index(device)
    try:
        with cupy.cuda.Device(_current.device):
            yield
    finally:
        _current.device = before


@contextlib.contextmanager
def _use_stream(stream):
    with mock.patch.dict(_current.streams, {stream.device_index: stream}):
        yield


def _synchronize(device=None):
    cupy.cuda.Device(_index(device)).synchronize()


class Graph:
    """torch.cuda.CUDAGraph. It can hold CuPy's work, but not that of a fake tensor."""

    def replay(self):
        self.as_cupy.launch(_current_stream().as_cupy)


@contextlib.contextmanager
def _capture(graph):
    """torch.cuda.graph: on a stream that has done no work before, in global mode."""
    _synchronize()
    stream = Stream()
    with _use_stream(stream):
        stream.as_cupy.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        try:
            yield
        finally:
            graph.as_cupy = stream.as_cupy.end_capture()
    emulated.check()


def _numpy_dtype(dtype):
    return numpy_dtype(str(dtype).removeprefix("torch."))


def _as_numpy(host):
    flat = torch.empty(host.numel(), dtype=host.dtype).copy_(host.detach().reshape(-1))
    return flat.view(torch.uint8).numpy().view(_numpy_dtype(host.dtype)).reshape(host.shape)


class CudaTensor(torch.Tensor):
    """A CPU tensor over emulated device memory, which says that it is on that GPU."""

    HOST_READS = ("cpu", "numpy", "tolist", "item", "__bool__", "__int__", "__index__", "__float__")
    TAKE_HOST_TENSORS = ("copy_", "__getitem__", "__setitem__")

    is_cuda = True

    @classmethod
    def over(cls, array):
        """A tensor that shares the memory of a contiguous CuPy array."""
        dtype = getattr(torch, array.dtype.name)
        if array.size:
            plain = torch.from_numpy(view(array.data.ptr, np.uint8, array.nbytes)).view(dtype)
        else:
            plain = torch.empty(0, dtype=dtype)
        return cls._wrap(plain.reshape(array.shape), array.data)

    @classmethod
    def upload(cls, host, device=0):
        """A copy of a CPU tensor, which keeps its dtype. Like torch, this waits for it."""
        values = _as_numpy(host)
        with _current_stream(device).in_cupy():
            if not values.size:
                return cls.over(cupy.empty(values.shape, values.dtype))
            return cls.over(cupy.asarray(values, blocking=True))

    @classmethod
    def computed(cls, host, device):
        """A new tensor that an operation has filled with these values."""
        values = _as_numpy(host)
        with _current_stream(device).in_cupy():
            array = cupy.empty(values.shape, values.dtype)
            target = view(array.data.ptr, values.dtype, values.shape)
            emulated.queue("torch", [array.data.ptr], lambda: np.copyto(target, values))
        return cls.over(array)

    @classmethod
    def _wrap(cls, plain, memory):
        tensor = plain.as_subclass(cls)
        tensor.memory = memory
        return tensor

    @property
    def device(self):
        return torch.device("cuda", self.memory.device_id)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        sources = [tensor for tensor in tensors if isinstance(tensor, cls)]
        stream = _current_stream(sources[0].device)
        if name == "__array__" or (name == "numpy" and not kwargs):
            raise TypeError(f"can't convert {sources[0].device} device type tensor to numpy")
        with torch._C.DisableTorchFunctionSubclass():
            if name in cls.HOST_READS:
                with stream.in_cupy():
                    sources[0].as_cupy().get()
                return function(sources[0].clone(), *args[1:], **kwargs)
            devices = {tensor.device for tensor in tensors if tensor.ndim}
            if len(devices) > 1 and name not in cls.TAKE_HOST_TENSORS:
                raise RuntimeError(f"{name} got tensors on {devices}")
            return cls._compute(name, lambda: function(*args, **kwargs), sources, stream)

    @classmethod
    def _compute(cls, name, call, sources, stream):
        def launch(work):
            with stream.in_cupy():
                emulated.queue("torch", [source.memory.ptr for source in sources], work)

        def placed(result):
            for source in sources:
                if result is source:
                    return result
                if result.untyped_storage().data_ptr() == source.untyped_storage().data_ptr():
                    return cls._wrap(result, source.memory)
            launch(lambda: None)  # the reads; only the result tells a new tensor from a view
            return cls.computed(result, stream.device_index)

        is_in_place = name.endswith("_") and not name.endswith(("__", "requires_grad_"))
        if is_in_place or name in ("__setitem__", "__iadd__", "__imul__", "__ior__", "__iand__"):
            launch(call)
            return sources[0]
        result = call()
        if isinstance(result, torch.Size):
            return result
        return tree_map_only(torch.Tensor, placed, result)

    def as_cupy(self):
        pointer = self.memory + (self.data_ptr() - self.memory.ptr) if self.numel() else self.memory
        strides = [step * self.element_size() for step in self.stride()]
        return cupy.ndarray(tuple(self.shape), _numpy_dtype(self.dtype), pointer, strides)

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.index

    def __dlpack__(self, *, stream=-1, **options):
        if self.requires_grad:
            raise BufferError("a tensor that requires grad is not exported")
        if self.device.index != _current.device:
            raise BufferError("a tensor is exported only from torch's current device")
        if stream == PER_THREAD_HANDLE:
            raise BufferError("a tensor is not exported to the per-thread default stream")
        with _current_stream().in_cupy():  # CuPy makes the consumer's stream wait, as torch does
            return self.as_cupy().__dlpack__(stream=stream, **options)


class _CreateOnGpu(TorchFunctionMode):
    """Gives meaning to `device="cuda:N"`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        device = kwargs.get("device")
        if device is None or torch.device(device).type != "cuda":
            return function(*args, **kwargs)
        del kwargs["device"]
        result = function(*args, **kwargs)
        if isinstance(result, CudaTensor):
            if result.device.index == _index(device):
                return result
            result = result.cpu()
        is_copy = function.__name__ in ("asarray", "as_tensor", "tensor", "to")
        return (CudaTensor.upload if is_copy else CudaTensor.computed)(result, _index(device))


def _from_dlpack(array):
    consumer = _current_stream(array.device.id).cuda_stream or cupy.cuda.runtime.streamLegacy
    return CudaTensor.over(cupy.from_dlpack(array.__dlpack__(stream=consumer)))


@contextlib.contextmanager
def torch_with_cuda():
    """Give torch the CUDA calls that the package and its tests make."""
    cuda = {
        "CUDAGraph": Graph,
        "Stream": Stream,
        "current_device": lambda: _current.device,
        "current_stream": _current_stream,
        "device": _use_device,
        "device_count": lambda: DEVICE_COUNT,
        "graph": _capture,
        "is_current_stream_capturing": lambda: bool(_current_stream().as_cupy.is_capturing()),
        "stream": _use_stream,
        "synchronize": _synchronize,
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda index: _current_stream(index).cuda_stream,
            create=True,
        ),
        mock.patch.object(
            torch.utils.dlpack, "to_dlpack", lambda tensor: tensor.as_cupy().__dlpack__(stream=-1)
        ),
        mock.patch.object(array_api_compat.torch, "from_dlpack", _from_dlpack),
        _CreateOnGpu(),
    ):
        yield
