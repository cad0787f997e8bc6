"""Floats of every width, in forms that the compiler can put into SIMD lanes.

Numba has neither float16 nor bfloat16, and compiles anew for every dtype and layout of an array.
So scores are read by address, and their format is a number.
"""

import decimal
import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpumetrics._arrays.libraries import BFLOAT16_BITS, HostArray
from gpumetrics._kernels.core.jit import kernel

GROUP = 32  # of values that `exponentiate` takes at once

_FLOAT32, _FLOAT64, _BFLOAT16, _FLOAT16 = range(4)
FORMATS = {
    np.dtype(np.float32): _FLOAT32,
    np.dtype(np.float64): _FLOAT64,
    BFLOAT16_BITS: _BFLOAT16,
    np.dtype(np.float16): _FLOAT16,
}


def _typed_read(typing_context: Any, address: Any, offset: Any, scalar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(builder.gep(start, [arguments[1]]), pointer), align=1)

    return scalar.instance_type(numba.intp, numba.intp, scalar), emit


def _typed_same_bits(typing_context: Any, value: Any) -> Any:
    """A float as an integer, or an integer as a float."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    kind = "int" if isinstance(value, numba.types.Float) else "float"
    return getattr(numba, f"{kind}{value.bitwidth}")(value), emit


def _typed_mirrored(typing_context: Any, bits: Any) -> Any:
    """From sign and magnitude to two's complement, and back."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        negated = builder.sub(value.type(bits.minval), value)
        return builder.select(builder.icmp_signed("<", value, value.type(0)), negated, value)

    return bits(bits), emit


_read, _same_bits, _mirrored = map(intrinsic, (_typed_read, _typed_same_bits, _typed_mirrored))


@kernel
def order_key(value: Any) -> Any:
    """An integer that orders as the number does. Both zeros are 0; NaNs lie past the infinities."""
    return _mirrored(_same_bits(value))


@kernel
def from_key(key: Any) -> Any:
    return _same_bits(_mirrored(key))


@kernel
def _bfloat16_at(address: int, offset: int) -> Any:
    return _same_bits(np.int32(_read(address, offset, np.uint16) << 16))


@kernel
def _float16_at(address: int, offset: int) -> Any:
    bits = _read(address, offset, np.uint16)
    magnitude = np.int32(bits & 0x7FFF)
    bias = 255 - 31 if magnitude >= 0x7C00 else 127 - 15
    subnormal = _same_bits(np.float32(magnitude) * np.float32(2.0**-24))
    wide = subnormal if magnitude < 0x400 else np.int32((magnitude << 13) + (bias << 23))
    return _same_bits(np.int32(wide | (bits & 0x8000) << 16))


@kernel
def score_at(address: int, stored: int) -> Any:
    if stored == _FLOAT32:
        return _read(address, 0, np.float32)
    if stored == _FLOAT64:
        return _read(address, 0, np.float64)
    return _bfloat16_at(address, 0) if stored == _BFLOAT16 else _float16_at(address, 0)


@kernel
def load(line: HostArray, count: int, address: int, stride: int, stored: int) -> None:
    """Only a loop whose stride is a constant gets wide loads."""
    if stored == _FLOAT32 and stride == 4:
        for i in range(count):
            line[i] = _read(address, i * 4, np.float32)
    elif stored == _FLOAT32:
        for i in range(count):
            line[i] = _read(address, i * stride, np.float32)
    elif stored == _BFLOAT16 and stride == 2:
        for i in range(count):
            line[i] = _bfloat16_at(address, i * 2)
    elif stored == _BFLOAT16:
        for i in range(count):
            line[i] = _bfloat16_at(address, i * stride)
    elif stored == _FLOAT16 and stride == 2:
        for i in range(count):
            line[i] = _float16_at(address, i * 2)
    elif stored == _FLOAT16:
        for i in range(count):
            line[i] = _float16_at(address, i * stride)
    else:
        for i in range(count):
            line[i] = _read(address, i * stride, np.float64)


def _typed_exponentiate(typing_context: Any, line: Any, first: Any) -> Any:
    """Replaces GROUP powers, of at most 32, by their exponentials, within a rounding or two.

    NaN, and powers so low that the result's square would be subnormal, count as the lowest other.
    One wide vector makes the compiler interleave its parts, whose steps each wait for the last.
    """
    limits = np.finfo(str(line.dtype))
    degree = 7 if limits.bits == 32 else 12
    ln2_head = 355 / 512  # so short that its multiples are exact
    ln2_tail = float(decimal.Context().ln(2) - decimal.Decimal(ln2_head))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reals = ir.VectorType(context.get_value_type(line.dtype), GROUP)
        wholes = ir.VectorType(ir.IntType(limits.bits), GROUP)

        def times_plus(factor: Any, other: Any, term: Any) -> Any:
            product = builder.fmul(factor, other, flags=["contract"])
            return builder.fadd(product, term, flags=["contract"])

        data = context.make_array(line)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), reals.as_pointer())
        power, lowest = builder.load(pointer, align=1), reals(math.log(limits.tiny) / 2.01)
        power = builder.select(builder.fcmp_ordered(">", power, lowest), power, lowest)
        rounder = reals(1.5 * 2**limits.nmant)  # a sum with it ends in the nearest integer's bits
        rounded = times_plus(power, reals(1 / math.log(2)), rounder)
        doublings = builder.fsub(rounded, rounder)
        rest = times_plus(doublings, reals(-ln2_head), power)
        rest = times_plus(doublings, reals(-ln2_tail), rest)
        value = reals(1 / math.factorial(degree))
        for order in reversed(range(degree)):
            value = times_plus(value, rest, reals(1 / math.factorial(order)))
        exponent = builder.shl(builder.bitcast(rounded, wholes), wholes(limits.nmant))
        bits = builder.add(builder.bitcast(value, wholes), exponent)
        builder.store(builder.bitcast(bits, reals), pointer, align=1)

    return numba.void(line, numba.intp), emit


exponentiate = intrinsic(_typed_exponentiate)
