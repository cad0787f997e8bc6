"""Kernels compiled for the CPU, and their launches."""

import ctypes
import functools
import math
import re
import struct

from tests.emulation import compiler
from tests.emulation.arguments import Parameter

MAX_THREADS_PER_BLOCK = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
DEFAULT_SHARED_BYTES = 48 * 1024
OPT_IN_SHARED_BYTES = 64 * 1024  # sm_75, the smallest of the supported GPUs

POINTER = struct.Struct("P")
GLOBAL_FUNCTION = re.compile(r"__global__\s+void\s+(?:__\w+__\(.*?\)\s+)?(\w+)\s*\(")


class KernelError(RuntimeError):
    """A launch that a GPU would refuse, or whose behaviour there is undefined."""


class Entry(ctypes.Structure):
    _fields_ = (
        ("run_thread", ctypes.c_void_p),
        ("static_shared_begin", ctypes.c_size_t),
        ("static_shared_end", ctypes.c_size_t),
        ("parameters", ctypes.POINTER(Parameter)),
        ("parameter_count", ctypes.c_uint),
    )


class LaunchOptions(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("dynamic_shared_bytes", ctypes.c_uint),
        ("seed", ctypes.c_uint),
        ("flush_denormals", ctypes.c_bool),
        ("may_exit_before_barrier", ctypes.c_bool),
        ("is_sanitized", ctypes.c_bool),
    )


class Function:
    """One __global__ function."""

    def __init__(self, name, entry, source, build):
        self.name = name
        self.parameters = entry.parameters[: entry.parameter_count]
        self.max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES
        self._entry = entry
        self._is_from_cupy = is_from_cupy = build is compiler.CUPY
        self._traits = {
            "flush_denormals": _flushes_denormals(source if is_from_cupy else name),
            # Hardware tolerates this and CuPy's scans rely on it, but CUDA does not promise it.
            "may_exit_before_barrier": is_from_cupy,
            "is_sanitized": build in compiler.SANITIZED.values(),
        }

    def copy_arguments(self, address):
        """The bytes of each argument, from the address of an array of pointers to them."""
        pointers = (ctypes.c_void_p * len(self.parameters)).from_address(address)
        return [
            ctypes.string_at(pointer, POINTER.size if parameter.is_pointer else parameter.size)
            for pointer, parameter in zip(pointers, self.parameters, strict=True)
        ]

    def possible_addresses(self, values):
        """Each word of the arguments. CuPy's structs start with theirs, and may end in junk."""
        for value in values:
            words = len(value) // POINTER.size
            for index in range(min(words, 1) if self._is_from_cupy else words):
                yield POINTER.unpack_from(value, index * POINTER.size)[0]

    def launch(self, grid, block, shared_bytes, values, seed):
        """Run the grid on the bytes of its arguments."""
        arguments = (ctypes.c_char_p * len(values))(*values)
        self._check_limits(grid, block, shared_bytes)
        options = LaunchOptions(grid, block, shared_bytes, seed, **self._traits)
        if error := _scheduler_launch()(self._entry, options, arguments):
            raise KernelError(f"{self.name}: {error.decode()}")

    def _check_limits(self, grid, block, shared_bytes):
        sizes = zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True)
        fits = all(0 < size <= limit for size, limit in sizes)
        if not fits or math.prod(block) > MAX_THREADS_PER_BLOCK:
            raise KernelError(f"{self.name}: grid {grid} and block {block} exceed CUDA's limits")
        limit = min(self.max_dynamic_shared_bytes, OPT_IN_SHARED_BYTES)
        if shared_bytes > limit:
            raise KernelError(
                f"{self.name}: {shared_bytes} bytes of dynamic shared memory exceed {limit}"
            )


def load_functions(source, name_expressions, options, sanitizer):
    """Compile a module's kernels, by name. Only kernels that are not CuPy's are sanitized."""
    names = name_expressions or GLOBAL_FUNCTION.findall(source)
    build = _choose_build(source, sanitizer)
    defines = tuple(option for option in options if option.startswith("-D"))
    path = compiler.compile_kernels(source, names, build, defines)
    library = ctypes.CDLL(str(path))
    return {
        name: Function(name, Entry.in_dll(library, f"kernel_{index}"), source, build)
        for index, name in enumerate(names)
    }


def _choose_build(source, sanitizer):
    if "#include <cupy/" in source:
        return compiler.CUPY
    return compiler.SANITIZED[sanitizer] if sanitizer else compiler.PLAIN


def _flushes_denormals(types):
    # CuPy makes a GPU flush float32 denormals and keep float64 ones. x86 has one switch for both,
    # so it stays off for kernels made for double and not for float.
    return bool(re.search(r"\bfloat\b", types)) or "double" not in types


@functools.cache
def _scheduler_launch():
    # PyDLL keeps the interpreter lock, so launches from several threads take turns.
    launch = ctypes.PyDLL(str(compiler.scheduler_library())).launch
    launch.argtypes = (ctypes.POINTER(Entry), ctypes.POINTER(LaunchOptions), ctypes.c_void_p)
    launch.restype = ctypes.c_char_p
    return launch
