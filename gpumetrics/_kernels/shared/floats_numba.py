"""Floats of every width, in forms that the compiler can put into SIMD lanes.

Numba has neither float16 nor bfloat16, and compiles anew for every dtype and layout of an array.
So scores are read by address, and their format is a number.
"""

import decimal
import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpumetrics._arrays.libraries import BFLOAT16_BITS, HostArray
from gpumetrics._kernels.shared.lanes import WIDTH, Lanes, emit_store, shuffled
from gpumetrics._runtime.jit import lean_kernel

COLUMNS = 4  # that `transpose` takes at once

_FLOAT32, _FLOAT64, _BFLOAT16, _FLOAT16 = range(4)
FORMATS = {
    np.dtype(np.float32): _FLOAT32,
    np.dtype(np.float64): _FLOAT64,
    BFLOAT16_BITS: _BFLOAT16,
    np.dtype(np.float16): _FLOAT16,
}
_ELEMENTS = ir.FloatType(), ir.DoubleType(), ir.IntType(16), ir.IntType(16)
_INT32 = ir.IntType(32)


def address_of(array: HostArray) -> int:
    """Several times as quick as `array.ctypes.data`."""
    return _address_of(array.view(np.uint16) if array.itemsize == 2 else array)


@lean_kernel
def _address_of(array: HostArray) -> Any:
    return np.intp(array.ctypes.data)


def _emit_read(builder: Any, address: Any, element: Any, count: int) -> Any:
    pointer = ir.VectorType(element, count).as_pointer()
    return builder.load(builder.inttoptr(address, pointer), align=1)


def _emit_float32(builder: Any, halves: Any, stored: int) -> Any:
    """From the bits of 16-bit floats."""
    wholes, reals = (ir.VectorType(each, halves.type.count) for each in (_INT32, ir.FloatType()))
    bits = builder.zext(halves, wholes)
    if stored == _BFLOAT16:
        return builder.bitcast(builder.shl(bits, wholes(16)), reals)
    magnitude = builder.and_(bits, wholes(0x7FFF))
    is_finite = builder.icmp_signed("<", magnitude, wholes(0x7C00))
    bias = builder.select(is_finite, wholes(127 - 15 << 23), wholes(255 - 31 << 23))
    normal = builder.add(builder.shl(magnitude, wholes(13)), bias)
    subnormal = builder.fmul(builder.sitofp(magnitude, reals), reals(2.0**-24))
    is_subnormal = builder.icmp_signed("<", magnitude, wholes(0x400))
    wide = builder.select(is_subnormal, builder.bitcast(subnormal, wholes), normal)
    sign = builder.shl(builder.xor(bits, magnitude), wholes(16))
    return builder.bitcast(builder.or_(wide, sign), reals)


def _emit_widened(builder: Any, stored: Any, wanted: Any, read: Callable[[Any], Any]) -> Any:
    """What `read` gives for the element of the `stored` format, as the `wanted` vector."""
    formats = [_FLOAT32, _BFLOAT16, _FLOAT16]
    formats += [_FLOAT64] if wanted.element == ir.DoubleType() else []
    blocks, end = [builder.append_basic_block() for _ in formats], builder.append_basic_block()
    switch, values = builder.switch(stored, blocks[0]), []
    for each, block in zip(formats, blocks, strict=True):
        switch.add_case(each, block)
        builder.position_at_end(block)
        value = read(_ELEMENTS[each])
        if each in (_BFLOAT16, _FLOAT16):
            value = _emit_float32(builder, value, each)
        values.append(builder.fpext(value, wanted))
        builder.branch(end)
    builder.position_at_end(end)
    widened = builder.phi(wanted)
    for value, block in zip(values, blocks, strict=True):
        widened.add_incoming(value, block)
    return widened


def _reader(count: int) -> Any:
    """Of one score or of lanes of adjacent ones, in the precision of `zero`."""

    def typed(typing_context: Any, address: Any, stored: Any, zero: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            read = functools.partial(_emit_read, builder, arguments[0], count=count)
            wanted = ir.VectorType(context.get_value_type(zero), count)
            scores = _emit_widened(builder, arguments[1], wanted, read)
            return scores if count > 1 else builder.extract_element(scores, _INT32(0))

        return (Lanes(zero) if count > 1 else zero)(numba.intp, numba.intp, zero), emit

    return intrinsic(typed)


def _typed_transpose(
    typing_context: Any, target: Any, first: Any, address: Any, stride: Any, stored: Any
) -> Any:
    """Reads COLUMNS adjacent scores of WIDTH rows, and stores them column by column.

    Short loads and shuffles are several times as quick as a load for each score, or a gather.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, _, start, step, stored = arguments

        def read(element: Any) -> Any:
            offsets = (builder.mul(step, step.type(row)) for row in range(WIDTH))
            rows = [_emit_read(builder, builder.add(start, at), element, COLUMNS) for at in offsets]
            while len(rows) > 1:
                both, pairs = range(2 * rows[0].type.count), zip(rows[::2], rows[1::2], strict=True)
                rows = [shuffled(builder, *pair, both) for pair in pairs]
            order = np.arange(WIDTH * COLUMNS).reshape(WIDTH, COLUMNS).T.ravel().tolist()
            return shuffled(builder, rows[0], rows[0], order)

        wanted = ir.VectorType(context.get_value_type(target.dtype), WIDTH * COLUMNS)
        columns = _emit_widened(builder, stored, wanted, read)
        emit_store(context, builder, target, arguments, columns)

    return numba.void(target, *[numba.intp] * 4), emit


score_at, scores_at, transpose = _reader(1), _reader(WIDTH), intrinsic(_typed_transpose)


def _typed_exp(typing_context: Any, powers: Any) -> Any:
    """exp of lanes whose values are at most 32, within a rounding or two.

    The argument is raised to where the result's square is still a normal number. So is NaN.
    """
    limits = np.finfo(str(powers.dtype))
    degree = 7 if limits.bits == 32 else 12
    ln2_head = 355 / 512  # so short that its multiples are exact
    ln2_tail = float(decimal.Context().ln(2) - decimal.Decimal(ln2_head))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        reals, wholes = arguments[0].type, ir.VectorType(ir.IntType(limits.bits), WIDTH)

        def times_plus(factor: Any, other: Any, term: Any) -> Any:
            product = builder.fmul(factor, other, flags=["contract"])
            return builder.fadd(product, term, flags=["contract"])

        power, lowest = arguments[0], reals(math.log(limits.tiny) / 2.01)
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
        return builder.bitcast(bits, reals)

    return powers(powers), emit


exp = intrinsic(_typed_exp)
