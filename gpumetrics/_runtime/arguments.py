"""Python values as the C++ parameters of a kernel. CuPy itself checks none of this."""

import functools
import math
import re
import struct
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

# In the order of `enum DType` in common.cuh.
CPP_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "int64",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned",
    "uint64": "uint64",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}
_DTYPE_NAMES = {cpp: name for name, cpp in CPP_TYPES.items()}
_DTYPE_CODES = {name: code for code, name in enumerate(CPP_TYPES)}
PACKET_BYTES = 16
_CODES_SEEN: dict[Any, int] = {}
_NO_VIEW = (0,) * 5
_SAMPLES_STRUCT = np.dtype(f"V{8 * (5 * len(_NO_VIEW) + 5)}")

# Takes a value and the index of the device that the kernel runs on.
Converter = Callable[[Any, int], Any]


def is_packed(array: Array) -> bool:
    """Whether the array can be read as `Packet`s; `x[1:]` and `x[::2]` cannot."""
    return bool(array.flags.c_contiguous and array.data.ptr % PACKET_BYTES == 0)


def has_packed_rows(array: Array) -> bool:
    """`is_packed`, for any number of rows: the flags ignore the stride of a single row."""
    row_bytes = math.prod(array.shape[1:]) * array.itemsize
    return is_packed(array) and array.strides[0] == row_bytes


def converter_for(cpp_type: str) -> Converter:
    """For a parameter type with template arguments filled in and qualifiers removed."""
    if cpp_type in _STRUCTS:
        return _STRUCTS[cpp_type]
    if packet := re.fullmatch(r"Packet<(.+)>\*", cpp_type):
        return functools.partial(_pointer, dtype=_DTYPE_NAMES[packet[1]], packed=True)
    if cpp_type.endswith("*"):
        return functools.partial(_pointer, dtype=_DTYPE_NAMES[cpp_type[:-1]], packed=False)
    scalar = np.dtype(_DTYPE_NAMES[cpp_type]).type
    return lambda value, device: scalar(np.asarray(value).item())  # from Python, overflow raises


def _address(array: Array, device: int) -> int:
    if not isinstance(array, cupy.ndarray):
        raise TypeError(f"expected a CuPy array, got {type(array).__name__}")
    if array.size and array.data.device_id != device:
        raise TypeError(f"the array is on GPU {array.data.device_id}, the kernel on GPU {device}")
    return int(array.data.ptr)


def _pointer(array: Array, device: int, *, dtype: str, packed: bool) -> Any:
    if array is None:
        return np.uint64(0)
    _address(array, device)
    if array.dtype.name != dtype:
        raise TypeError(f"expected {dtype}, got {array.dtype.name}")
    if not (is_packed(array) if packed else array.flags.c_contiguous):
        raise TypeError("the array is not contiguous" + " and aligned to 16 bytes" * packed)
    return array


def _view_fields(array: Array, device: int) -> tuple[int, ...]:
    if array is None:
        return _NO_VIEW
    strides = [stride // array.itemsize for stride in array.strides] + [0] * (3 - array.ndim)
    return _address(array, device), *strides, _DTYPE_CODES[array.dtype.name]


def _by_value(*fields: float) -> Any:
    """CuPy passes a NumPy array of one element by value; all our struct fields are 8 bytes."""
    layout = "".join("d" if isinstance(field, float) else "q" for field in fields)
    return np.frombuffer(bytearray(struct.pack(layout, *fields)), f"V{8 * len(fields)}")


def _samples(samples: Samples, device: int) -> Any:
    for array in samples[:5]:
        if array is not None:
            _address(array, device)
    return packed_samples(samples)


def packed_samples(samples: Samples) -> Any:
    """Of arrays that are known to be on the device. It runs for every batch, so calls little."""
    fields: list[int] = []
    for array in samples[:5]:
        if array is None:
            fields += _NO_VIEW
            continue
        size, strides = array.itemsize, [*array.strides, 0, 0]
        if (code := _CODES_SEEN.get(array.dtype)) is None:  # NumPy is slow to name a dtype
            code = _CODES_SEEN[array.dtype] = _DTYPE_CODES[array.dtype.name]
        fields += array.data.ptr, strides[0] // size, strides[1] // size, strides[2] // size, code
    ignored = samples.ignore_index
    fields += *samples.pred.shape, ignored is not None and samples.may_ignore, ignored or 0
    return np.array(fields, np.int64).view(_SAMPLES_STRUCT)


def _faults(faults: Faults, device: int) -> Any:
    return _by_value(_address(faults.slots(cupy.empty(0)), device), faults.batch, 0)


_STRUCTS: dict[str, Converter] = {
    "View": lambda array, device: _by_value(*_view_fields(array, device)),
    "Samples": _samples,
    "Faults": _faults,
    "Cutoffs": lambda cutoffs, device: _by_value(*cutoffs),
    "Consumers": lambda fields, device: _by_value(*fields),
    "Coding": lambda coding, device: _by_value(*coding),
}
