"""Checks a launch's arguments against the kernel's C++ signature, which CuPy never does."""

import ctypes

import numpy as np

KIND_NAMES = {"b": "bool", "i": "int", "u": "uint", "f": "float", "E": "bfloat", "V": "struct"}


class Parameter(ctypes.Structure):
    """A kernel's parameter, as entry.h describes it."""

    _fields_ = (("is_pointer", ctypes.c_bool), ("letter", ctypes.c_char), ("size", ctypes.c_uint))

    @property
    def kind(self):
        return self.letter.decode()

    def __str__(self):
        return f"{KIND_NAMES[self.kind]}{8 * self.size}{'*' if self.is_pointer else ''}"


def check_arguments(function, arguments, device_id):
    if len(arguments) != len(function.parameters):
        raise TypeError(
            f"{function.name} takes {len(function.parameters)} arguments, got {len(arguments)}"
        )
    for index, (parameter, value) in enumerate(zip(function.parameters, arguments, strict=True)):
        if found := _mismatch(parameter, value, device_id):
            raise TypeError(f"argument {index} of {function.name} is {parameter}, got {found}")


def _mismatch(parameter, value, device_id):
    """What `value` is, if the parameter cannot take it."""
    import cupy

    if isinstance(value, cupy.ndarray):
        if value.device.id != device_id:
            return f"an array on device {value.device.id} in a launch on device {device_id}"
        fits = parameter.is_pointer and _may_point_to(parameter, value.dtype)
        return None if fits else f"an array of {value.dtype}"
    if value is None or isinstance(value, cupy.cuda.MemoryPointer):
        return None if parameter.is_pointer else "a pointer"

    dtype = np.asarray(value).dtype  # CuPy too passes int as int64 and float as float64
    if parameter.is_pointer:
        fits = dtype in (np.intp, np.uintp)
    else:
        fits = (_kind(dtype), dtype.itemsize) == (parameter.kind, parameter.size)
    return None if fits else f"a value of {dtype} ({dtype.itemsize} bytes)"


def _may_point_to(parameter, dtype):
    if parameter.kind == "V":  # void, a vector or a struct
        return True
    # An unsigned integer may stand for the bits of any type of its size.
    return parameter.size == dtype.itemsize and parameter.kind in (_kind(dtype), "u")


def _kind(dtype):
    return "E" if dtype.name == "bfloat16" else dtype.kind
