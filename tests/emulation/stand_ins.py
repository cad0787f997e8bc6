"""CUDA arrays of torch and JAX on the emulated device, whose CPU builds cannot make any.

Both export device memory through DLPack under their library's rules, and go through the device's
log when they are copied to or from the host.
"""

import contextlib
import math
import threading
import types
from unittest import mock

import array_api_compat.torch
import cupy
import numpy as np
import torch

from tests.dtypes import numpy_dtype
from tests.emulation.memory import view

DLPACK_CUDA = 2


def _numpy_dtype(dtype):
    return numpy_dtype(str(dtype).removeprefix("torch."))


class TorchStream:
    """torch.cuda.Stream: a handle that torch owns and CuPy does not know to be current."""

    def __init__(self, device=0, *, is_default=False):
        self.device_index = device
        with cupy.cuda.Device(device):
            self.as_cupy = cupy.cuda.Stream.null if is_default else cupy.cuda.Stream()
        self.cuda_stream = self.as_cupy.ptr


class _CurrentStreams(threading.local):
    def __init__(self):
        self.by_device = {}


_current = _CurrentStreams()


def _current_stream(device=None):
    index = cupy.cuda.runtime.getDevice() if device is None else getattr(device, "index", device)
    return _current.by_device.get(index) or TorchStream(index, is_default=True)


@contextlib.contextmanager
def _use_stream(stream):
    with mock.patch.dict(_current.by_device, {stream.device_index: stream}):
        yield


class CudaTensor(torch.Tensor):
    """A CPU tensor over emulated device memory, which says that it is on that GPU."""

    HOST_READS = ("cpu", "numpy", "tolist", "item", "__bool__", "__int__", "__float__")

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
        """A copy of a CPU tensor, which keeps its dtype."""
        flat = torch.empty(host.numel(), dtype=host.dtype).copy_(host.detach().reshape(-1))
        data = flat.view(torch.uint8).numpy()
        with cupy.cuda.Device(device):
            return cls.over(cupy.asarray(data.view(_numpy_dtype(host.dtype)).reshape(host.shape)))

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
        source = args[0]
        if function.__name__ == "__array__" or (function.__name__ == "numpy" and not kwargs):
            raise TypeError(f"can't convert {source.device} device type tensor to numpy")
        with torch._C.DisableTorchFunctionSubclass():
            if function.__name__ in cls.HOST_READS:
                source.as_cupy().get()
                return function(source.clone(), *args[1:], **kwargs or {})
            result = function(*args, **kwargs or {})
            if type(result) is not torch.Tensor:
                return result
            if result.untyped_storage().data_ptr() == source.untyped_storage().data_ptr():
                return cls._wrap(result, source.memory)
        return cls.upload(result, source.device.index)

    def as_cupy(self):
        pointer = self.memory + (self.data_ptr() - self.memory.ptr) if self.numel() else self.memory
        strides = [step * self.element_size() for step in self.stride()]
        return cupy.ndarray(tuple(self.shape), _numpy_dtype(self.dtype), pointer, strides)

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.index

    def __dlpack__(self, **options):
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient")
        if self.device.index != cupy.cuda.runtime.getDevice():
            raise BufferError("Can't export tensors on a different CUDA device index")
        with _current_stream().as_cupy:  # CuPy then makes the consumer's stream wait, as torch does
            return self.as_cupy().__dlpack__(**options)


@contextlib.contextmanager
def torch_with_cuda():
    """Give torch the CUDA calls that the package and its tests make."""
    host_asarray = array_api_compat.torch.asarray

    def asarray(values, *, device=None, **options):
        if device is None or torch.device(device).type != "cuda":
            return host_asarray(values, device=device, **options)
        return CudaTensor.upload(host_asarray(values, **options), torch.device(device).index or 0)

    def from_dlpack(array):
        return CudaTensor.over(cupy.from_dlpack(array))

    streams = {"Stream": TorchStream, "stream": _use_stream, "current_stream": _current_stream}
    with (
        mock.patch.multiple(torch.cuda, **streams),
        mock.patch.multiple(array_api_compat.torch, asarray=asarray, from_dlpack=from_dlpack),
    ):
        yield


class JaxArray:
    """An immutable array that is computed on a stream which its library does not share."""

    def __init__(self, array, library):
        self.as_cupy, self._library = array, library
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self.size, self.device = math.prod(array.shape), array.device.id

    def __array_namespace__(self, api_version=None):
        return self._library

    def __array__(self, dtype=None, copy=None):
        return self.as_cupy.get()

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device

    def __dlpack__(self, **options):
        with cupy.cuda.Device(self.device), self._library.streams[self.device]:
            return self.as_cupy.__dlpack__(**options)


class Jax:
    """The part of jax.numpy that moves arrays. Like JAX, it has no 64-bit types by default."""

    __name__ = "jax.numpy"

    def __init__(self, enable_x64=False):
        self._widest = 8 if enable_x64 else 4
        self.streams = [TorchStream(device).as_cupy for device in (0, 1)]

    def __array_namespace_info__(self):
        dtypes = {f"float{8 * size}": np.dtype(f"f{size}") for size in (4, self._widest)}
        return types.SimpleNamespace(dtypes=lambda device: dtypes)

    def asarray(self, values, device=0):
        values = np.asarray(values)
        if values.itemsize > self._widest:
            values = values.astype(f"{values.dtype.kind}{self._widest}")
        with cupy.cuda.Device(device):
            return JaxArray(cupy.asarray(values), self)

    def from_dlpack(self, array):
        return JaxArray(cupy.from_dlpack(array), self)
