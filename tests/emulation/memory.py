"""Device memory, which is host memory: poisoned when new, and guarded at both ends."""

import ctypes
from typing import NamedTuple

import numpy as np

ALIGNMENT = 256  # as cudaMalloc
POISON = 0xFF  # reads as NaN or -1
GUARD = bytes([POISON - 1]) * ALIGNMENT

_libc = ctypes.PyDLL(None)
_libc.posix_memalign.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
_libc.free.argtypes = (ctypes.c_void_p,)


class Allocation(NamedTuple):
    size: int
    device: int | None  # None for pinned host memory


class Heap:
    def __init__(self, guarded):
        # AddressSanitizer has guards of its own, which need the exact size.
        self._guard = GUARD if guarded else b""
        self._allocations = {}

    def allocate(self, size, device):
        margin = len(self._guard)
        block = ctypes.c_void_p()
        if _libc.posix_memalign(ctypes.byref(block), ALIGNMENT, size + 2 * margin):
            raise MemoryError(f"cannot allocate {size} bytes")
        address = block.value + margin
        ctypes.memset(address, POISON, size)
        ctypes.memmove(address - margin, self._guard, margin)
        ctypes.memmove(address + size, self._guard, margin)
        self._allocations[address] = Allocation(size, device)
        return address

    def free(self, address):
        size = self._allocations.pop(address).size
        margin = len(self._guard)
        guards = {ctypes.string_at(start, margin) for start in (address - margin, address + size)}
        _libc.free(address - margin)
        if guards != {self._guard}:
            raise RuntimeError(f"a kernel wrote outside an allocation of {size} bytes")

    def device_of(self, address):
        """The device that owns the address, or None for the host."""
        allocations = self._allocations.copy()  # the collector or another thread may free some
        for start, (size, device) in allocations.items():
            if start <= address < start + size:
                return device
        return None


def view(address, dtype, shape):
    """Device memory as a NumPy array."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)
