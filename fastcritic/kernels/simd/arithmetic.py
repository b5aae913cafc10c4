"""Element-wise operations on lane values. Integers are unsigned, and types never mix silently."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastcritic.kernels.simd.types import (
    INT32,
    Emit,
    Form,
    Ints,
    LanesType,
    Mask,
    Reals,
    broadcast,
    define,
    primitive,
    shuffle,
)

_BINARY = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]
_INSTRUCTIONS = {  # for floats, and for integers and masks
    (operator.add, operator.iadd): ("fadd", "add"),
    (operator.sub, operator.isub): ("fsub", "sub"),
    (operator.mul, operator.imul): ("fmul", "mul"),
    (operator.truediv, operator.itruediv): ("fdiv", None),
    (operator.floordiv, operator.ifloordiv): (None, "udiv"),
    (operator.and_, operator.iand): (None, "and_"),
    (operator.or_, operator.ior): (None, "or_"),
    (operator.xor, operator.ixor): (None, "xor"),
    (operator.lshift, operator.ilshift): (None, "shl"),
    (operator.rshift, operator.irshift): (None, "lshr"),
}
_COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
}


def _common(*operands: Any) -> LanesType:
    kinds = {operand for operand in operands if isinstance(operand, LanesType)}
    if len(kinds) != 1:
        raise TypeError(f"lane values must share one type, got {operands}")
    return kinds.pop()


def _elementwise(operands: tuple[Any, ...], emit: Emit, result: Any = None) -> Form:
    lanes = _common(*operands)

    def emit_broadcast(context: Any, builder: Any, *values: Any) -> Any:
        vectors = [broadcast(context, builder, *pair, lanes) for pair in zip(values, operands, strict=True)]
        return emit(builder, *vectors)

    return lanes.of(result or lanes.dtype), emit_broadcast


def _compare(builder: Any, lanes: LanesType, symbol: str, left: Any, right: Any) -> Any:
    if not lanes.is_float:
        return builder.icmp_unsigned(symbol, left, right)
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)


def _select(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Frozen, or LLVM would write a result that keeps some lanes of its target with a masked store, which is slow."""
    frozen = ir.Instruction(builder.block, chosen.type, "freeze", [builder.select(mask, chosen, otherwise)])
    builder._insert(frozen)
    return frozen


def _call_llvm(name: str, lanes: LanesType) -> Emit:
    def emit(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        symbol = f"llvm.{name}.v{lanes.count}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), values)

    return emit


def _instruction_form(for_floats: str | None, for_integers: str | None) -> Any:
    def form(*operands: Any) -> Form:
        name = for_floats if _common(*operands).is_float else for_integers
        return _elementwise(operands, getattr(ir.IRBuilder, name)) if name else None

    return form


def _comparison_form(symbol: str) -> Any:
    def form(*operands: Any) -> Form:
        lanes = _common(*operands)
        return _elementwise(operands, lambda builder, *pair: _compare(builder, lanes, symbol, *pair), types.boolean)

    return form


def _extreme_form(symbol: str) -> Any:
    def form(*operands: Any) -> Form:
        lanes = _common(*operands)
        return _elementwise(operands, lambda b, *pair: _select(b, _compare(b, lanes, symbol, *pair), *pair))

    return form


for _functions, _names in _INSTRUCTIONS.items():
    for _function in _functions:
        define(_function, _instruction_form(*_names), *_BINARY)
for _function, _symbol in _COMPARISONS.items():
    define(_function, _comparison_form(_symbol), *_BINARY)
define(abs, lambda lanes: _elementwise((lanes,), _call_llvm("fabs", lanes)), (LanesType,))
define(operator.neg, lambda lanes: _elementwise((lanes,), ir.IRBuilder.fneg) if lanes.is_float else None, (LanesType,))
define(
    operator.invert, lambda lanes: None if lanes.is_float else _elementwise((lanes,), ir.IRBuilder.not_), (LanesType,)
)


@primitive(lambda lanes: _elementwise((lanes,), _call_llvm("sqrt", lanes)))
def sqrt(value: Reals) -> Reals:
    """The square root.

    Args:
        value: Floats of 0 or more.

    Returns:
        That of each lane.
    """
    return np.sqrt(value)


@primitive(_extreme_form(">"))
def maximum(first: Any, second: Any) -> Any:
    """The greater of two values.

    Args:
        first: Lane values, or a number.
        second: Lane values, or a number.

    Returns:
        Each lane's, or `second` where either is NaN.
    """
    return np.where(first > second, first, second)


@primitive(_extreme_form("<"))
def minimum(first: Any, second: Any) -> Any:
    """The lesser of two values.

    Args:
        first: Lane values, or a number.
        second: Lane values, or a number.

    Returns:
        Each lane's, or `second` where either is NaN.
    """
    return np.where(first < second, first, second)


@primitive(lambda *operands: _elementwise(operands, _call_llvm("fmuladd", _common(*operands))))
def multiply_add(factor: Reals, other: Reals, addend: Reals) -> Reals:
    """Fused wherever the processor can, so alike for every lane count on one machine."""
    return factor * other + addend


def _where_form(_mask: LanesType, *choices: Any) -> Form:
    lanes = _common(*choices)

    def emit(context: Any, builder: Any, mask: Any, *values: Any) -> Any:
        vectors = [broadcast(context, builder, *pair, lanes) for pair in zip(values, choices, strict=True)]
        return _select(builder, mask, *vectors)

    return lanes, emit


@primitive(_where_form)
def where(mask: Mask, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane, in place of an `if`.

    Args:
        mask: The condition.
        chosen: The value where it holds.
        otherwise: The value elsewhere.

    Returns:
        One or the other in each lane.
    """
    return np.where(mask, chosen, otherwise)


def _sum_form(lanes: LanesType) -> Form:
    def emit(_: Any, builder: Any, value: Any) -> Any:
        while (count := value.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            value = builder.fadd(*(shuffle(builder, value, value, half) for half in halves))
        return builder.extract_element(value, INT32(0))

    return lanes.dtype, emit


@primitive(_sum_form)
def lane_sum(value: Reals) -> float:
    """The sum over the lanes, whose count is a power of 2. Halves are added until one is left."""
    while len(value) > 1:
        value = value[: len(value) // 2] + value[len(value) // 2 :]
    return value[0]


def _any_form(mask: LanesType) -> Form:
    word = ir.IntType(mask.count)
    return types.boolean, lambda _, builder, value: builder.icmp_unsigned("!=", builder.bitcast(value, word), word(0))


@primitive(_any_form)
def any_lane(mask: Mask) -> bool:
    """Reduce a condition to one truth, to skip work that no lane needs.

    Args:
        mask: The condition.

    Returns:
        Whether it holds in any lane.
    """
    return bool(mask.any())


@primitive(lambda like, scalar: _elementwise((like, scalar), lambda _builder, _like, value: value))
def full(like: Any, value: float) -> Any:
    """A constant.

    Args:
        like: Any value of the type wanted.
        value: A number.

    Returns:
        It, in every lane.
    """
    return np.full_like(like, value)


def _lane_numbers_form(count: Any) -> Form:
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = LanesType(types.uint32, count.literal_value)
    return lanes, lambda context, *_: ir.Constant(context.get_value_type(lanes), list(range(lanes.count)))


@primitive(_lane_numbers_form)
def lane_numbers(count: int) -> Ints:
    """0, 1, 2, ...: the value from which all others take their lane count, which must be a constant."""
    return np.arange(count, dtype=np.uint32)


@primitive(lambda lanes: (types.boolean, lambda *_: ir.IntType(1)(lanes.dtype.bitwidth == 32)))
def is_single(value: Reals) -> bool:
    """Whether the lanes hold float32."""
    return value.dtype == np.float32


def _convert_form(source: LanesType, like: Any) -> Form:
    target = source.of(like.dtype)
    wider = target.dtype.bitwidth > source.dtype.bitwidth
    if target.is_float:
        instruction = ("fpext" if wider else "fptrunc") if source.is_float else "sitofp"
    else:
        instruction = "fptosi" if source.is_float else "zext" if wider else "trunc"
    emit = getattr(ir.IRBuilder, instruction)
    return target, lambda context, builder, value, _: emit(builder, value, context.get_value_type(target))


@primitive(_convert_form)
def convert(value: Any, like: Any) -> Any:
    """Change a type. Between integers and floats, values must be from 0 to 2**31.

    Args:
        value: Lane values.
        like: Lane values, an array or a NumPy type, whose type is taken.

    Returns:
        `value` in the new type.
    """
    return value.astype(like if isinstance(like, type) else like.dtype)


def _bitcast_form(family: str) -> Any:
    def form(source: LanesType) -> Form:
        target = source.of(getattr(types, f"{family}{source.dtype.bitwidth}"))
        return target, lambda context, builder, value: builder.bitcast(value, context.get_value_type(target))

    return form


@primitive(_bitcast_form("uint"))
def as_bits(value: Reals) -> Ints:
    """The floats' bits, as integers of their width."""
    return value.view(f"u{value.itemsize}")


@primitive(_bitcast_form("float"))
def from_bits(bits: Ints) -> Reals:
    """The floats that have these bits."""
    return bits.view(f"f{bits.itemsize}")
