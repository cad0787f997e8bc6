"""Asking for memory before a loop needs it."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.jit import kernel

_LINE_BYTES = 64
_AHEAD_BYTES = 4096
_READ, _INTO_EVERY_CACHE, _DATA = 0, 3, 1


@kernel
def prefetch_past(rows: HostArray, row: int) -> None:
    """For a loop over dense rows whose table look-ups keep the processor from reading ahead.

    A prefetch past the end of the array is harmless: it never faults.
    """
    _prefetch_row_at(rows, row * rows.strides[0] + _AHEAD_BYTES)


@kernel
def prefetch_row(rows: HostArray, row: int) -> None:
    """For a loop that visits dense rows out of order."""
    _prefetch_row_at(rows, row * rows.strides[0])


@kernel
def _prefetch_row_at(rows: HostArray, start: int) -> None:
    prefetch_bytes(np.intp(rows.ctypes.data) + start, rows.strides[0])


@kernel
def prefetch_bytes(address: Any, count: int) -> None:
    for offset in range(0, count, _LINE_BYTES):
        _prefetch(np.uintp(address + offset))


def _typed_prefetch(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        operands = [pointer, *map(ir.IntType(32), (_READ, _INTO_EVERY_CACHE, _DATA))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), operands
        )

    return numba.void(numba.uintp), emit


_prefetch = intrinsic(_typed_prefetch)
