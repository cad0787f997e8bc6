"""SIMD values for Numba kernels: WIDTH numbers that stay in registers, with the usual operators.

A scalar to their right counts in every lane, in their dtype. LLVM fits them to the processor's
own vectors. A loop over them also compiles sooner than one that LLVM has to vectorise.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32  # several of the processor's vectors, whose steps need not wait for each other


class Lanes(numba.types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def shuffled(builder: Any, first: Any, second: Any, places: Any) -> Any:
    mask = ir.VectorType(ir.IntType(32), len(places))(list(places))
    return builder.shuffle_vector(first, second, mask)


def _emit_as(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, Lanes):
        return value
    if not isinstance(wanted, Lanes):
        return context.cast(builder, value, given, wanted)
    value = context.cast(builder, value, given, wanted.dtype)
    one = builder.insert_element(context.get_value_type(wanted)(None), value, ir.IntType(32)(0))
    return shuffled(builder, one, one, [0] * WIDTH)


def _common(*operands: Any) -> Any:
    """The type of the lanes among these, which must agree; else that of the first."""
    (common,) = {each for each in operands if isinstance(each, Lanes)} or operands[:1]
    return common


def _emit_alike(context: Any, builder: Any, values: Any, types: Any) -> list[Any]:
    pairs = zip(values, types, strict=True)
    return [_emit_as(context, builder, value, given, _common(*types)) for value, given in pairs]


def _define(function: Any, on_floats: str, on_integers: str, *symbol: str) -> None:
    """An operator on lanes, from the names of LLVM's instructions. A comparison has a symbol."""

    def typer(left: Any, right: Any) -> Any:
        if not isinstance(left, Lanes):
            return None
        return Lanes(numba.boolean) if symbol else _common(left, right)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_float = isinstance(signature.args[0].dtype, numba.types.Float)
        operands = _emit_alike(context, builder, arguments, signature.args)
        return getattr(builder, on_floats if is_float else on_integers)(*symbol, *operands)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, Lanes, numba.types.Any)(emit)


_define(operator.add, "fadd", "add")
_define(operator.iadd, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.and_, "and_", "and_")
_define(operator.or_, "or_", "or_")
_define(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_define(operator.gt, "fcmp_ordered", "icmp_signed", ">")
_define(operator.eq, "fcmp_ordered", "icmp_signed", "==")


def _typed_spread(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_as(context, builder, arguments[0], value, signature.return_type)

    return Lanes(value)(value), emit


def _typed_counting_from(typing_context: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        firsts = _emit_as(context, builder, arguments[0], first, signature.return_type)
        return builder.add(firsts, firsts.type(list(range(WIDTH))))

    return Lanes(numba.int32)(first), emit


def _typed_lane(typing_context: Any, lanes: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return lanes.dtype(lanes, numba.intp), emit


def _typed_where(typing_context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`np.where` for lanes, or for scalars."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = _emit_alike(context, builder, arguments[1:], signature.args[1:])
        return builder.select(arguments[0], *choices)

    return _common(chosen, other)(condition, chosen, other), emit


def _typed_convert(typing_context: Any, lanes: Any, scalar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_converted(builder, arguments[0], context.get_value_type(signature.return_type))

    return Lanes(scalar.instance_type)(lanes, scalar), emit


def _emit_converted(builder: Any, value: Any, wanted: Any) -> Any:
    """Integers to any numbers, or floats to ones at least as wide."""
    if not isinstance(value.type.element, ir.IntType):
        return builder.fpext(value, wanted)
    if not isinstance(wanted.element, ir.IntType):
        return builder.sitofp(value, wanted)
    is_wider = wanted.element.width > value.type.element.width
    return (builder.sext if is_wider else builder.trunc)(value, wanted)


def _emit_pointer(context: Any, builder: Any, array: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def emit_store(context: Any, builder: Any, array: Any, arguments: Any, value: Any) -> None:
    """The first two arguments are the array and the index."""
    builder.store(value, _emit_pointer(context, builder, array, arguments, value.type), align=1)


def _typed_load(typing_context: Any, array: Any, first: Any) -> Any:
    """From a flat index of a dense array, which must have WIDTH values from there."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_emit_pointer(context, builder, array, arguments, vector), align=1)

    return Lanes(array.dtype)(array, numba.intp), emit


def _typed_store(typing_context: Any, array: Any, first: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        wanted = Lanes(array.dtype)
        value = _emit_as(context, builder, arguments[2], lanes, wanted)
        value = _emit_converted(builder, value, context.get_value_type(wanted))
        emit_store(context, builder, array, arguments, value)

    return numba.void(array, numba.intp, lanes), emit


def _emit_smaller(builder: Any, so_far: Any, value: Any) -> Any:
    """NaN if either is."""
    smaller = builder.select(builder.fcmp_ordered("<", value, so_far), value, so_far)
    return builder.select(builder.fcmp_unordered("uno", value, value), value, smaller)


def _emit_larger(builder: Any, so_far: Any, value: Any) -> Any:
    """Passes over a `value` that is NaN."""
    return builder.select(builder.fcmp_ordered(">", value, so_far), value, so_far)


def _pairwise(combine: Callable[..., Any]) -> Any:
    """Of float lanes or scalars."""

    def typed(typing_context: Any, so_far: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return combine(builder, *_emit_alike(context, builder, arguments, signature.args))

        return _common(so_far, value)(so_far, value), emit

    return intrinsic(typed)


def _reduction(combine: Callable[..., Any]) -> Any:
    """Of float lanes."""

    def typed(typing_context: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (value,) = arguments
            while half := value.type.count // 2:
                halves = range(half), range(half, 2 * half)
                value = combine(builder, *(shuffled(builder, value, value, h) for h in halves))
            return builder.extract_element(value, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return intrinsic(typed)


spread, counting_from, where = map(intrinsic, (_typed_spread, _typed_counting_from, _typed_where))
convert, lane = map(intrinsic, (_typed_convert, _typed_lane))
load, store = map(intrinsic, (_typed_load, _typed_store))
smaller, larger = map(_pairwise, (_emit_smaller, _emit_larger))
smallest, largest, sum_of = map(_reduction, (_emit_smaller, _emit_larger, ir.IRBuilder.fadd))
