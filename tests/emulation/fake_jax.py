"""JAX's CUDA arrays on the emulated device, which its CPU build lacks."""

import contextlib
import types
import weakref

import cupy
import numpy as np

from tests.emulation.runtime import DEVICE_COUNT

DLPACK_CUDA = 2
XLA_ALIGNMENT = 16


class JaxArray:
    """An immutable array that is computed on a stream which its library does not share."""

    def __init__(self, array, library):
        self.as_cupy, self._library = array, library
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self.size, self.device = array.size, array.device.id
        self.exports = weakref.WeakValueDictionary()

    def __array_namespace__(self, api_version=None):
        return self._library

    def __array__(self, dtype=None, copy=None):
        with self._library.working_on(self.device):
            return self.as_cupy.get()

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device

    def __dlpack__(self, *, copy=None, **options):
        with self._library.working_on(self.device):
            if copy:
                return self.as_cupy.copy().__dlpack__(**options)
            export = self.as_cupy.view()
            self.exports[id(export)] = export
            return export.__dlpack__(**options)

    def unsafe_buffer_pointer(self):
        return self.as_cupy.data.ptr


class Jax:
    """The part of jax.numpy that moves arrays. Like JAX, it has no 64-bit types by default."""

    __name__ = "jax.numpy"

    def __init__(self, enable_x64=False):
        self._widest = 8 if enable_x64 else 4
        self.streams = []
        for device in range(DEVICE_COUNT):
            with cupy.cuda.Device(device):
                self.streams.append(cupy.cuda.Stream(non_blocking=True))

    @contextlib.contextmanager
    def working_on(self, device):
        with cupy.cuda.Device(device):
            before = cupy.cuda.get_current_stream()
            try:
                with self.streams[device]:
                    yield
            finally:
                before.use()

    def __array_namespace_info__(self):
        dtypes = {f"float{8 * size}": np.dtype(f"f{size}") for size in (4, self._widest)}
        return types.SimpleNamespace(dtypes=lambda device: dtypes)

    def asarray(self, values, device=0):
        values = np.asarray(values)
        if values.itemsize > self._widest:
            values = values.astype(f"{values.dtype.kind}{self._widest}")
        with self.working_on(device):
            return JaxArray(cupy.asarray(values), self)

    def from_dlpack(self, array):
        """XLA takes such an address, and refuses it only in the first computation on the array."""
        if array.data.ptr % XLA_ALIGNMENT:
            raise RuntimeError(f"XLA needs an address that is a multiple of {XLA_ALIGNMENT}")
        capsule = array.__dlpack__(stream=self.streams[array.device.id].ptr)
        return JaxArray(cupy.from_dlpack(capsule), self)

    def overwrite(self, array):
        """What a jitted function may do to an argument that is donated to it."""
        if array.exports:
            raise ValueError("an array that another library holds cannot be donated")
        with self.working_on(array.device):
            array.as_cupy.fill(-1)
