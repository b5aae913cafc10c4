"""The Numba types of lane values, and the means to give a function a compiled form."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from fastcritic.kernels.compiler import Function

Array: TypeAlias = Any  # a contiguous NumPy array in memory
Reals: TypeAlias = Any  # a float32 or float64 for each lane
Ints: TypeAlias = Any  # an unsigned integer for each lane
Mask: TypeAlias = Any  # a bool for each lane
Row: TypeAlias = Any  # a fixed number of lane values, such as one for each action
GroupArray: TypeAlias = Any  # a value for each group of lanes

Emit: TypeAlias = Callable[..., Any]  # (context, builder, *LLVM values) -> LLVM value
Form: TypeAlias = tuple[Any, Emit] | None  # the result's type and its code; None if the arguments do not fit

INT32 = ir.IntType(32)


class LanesType(types.Type):
    """Numba's type for lane values."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")

    @property
    def is_float(self) -> bool:
        """Whether the lanes hold floats."""
        return isinstance(self.dtype, types.Float)

    def of(self, dtype: Any) -> "LanesType":
        """The type with as many lanes of another kind of number."""
        return LanesType(dtype, self.count)


class RowType(types.Type):
    """Numba's type for a row. It lies on the stack, and in registers once the loops over it are unrolled.

    A `masked` row has an entry for each action, in a world where some are illegal.
    """

    def __init__(self, item: LanesType, length: int, masked: bool = False) -> None:
        self.item, self.length, self.masked = item, length, masked
        super().__init__(f"Row({item}, {length}, {masked})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


@register_model(RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: RowType) -> None:
        super().__init__(manager, row, manager.lookup(row.item).get_value_type().as_pointer())


def define(function: Any, form: Callable[..., Form], *patterns: tuple[Any, ...]) -> None:
    """Compile calls of `function` that match a pattern with `form`, which is given the arguments' types."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, arguments: tuple[Any, ...], _keywords: Any) -> Any:
            fits = any(len(kinds) == len(arguments) and all(map(isinstance, arguments, kinds)) for kinds in patterns)
            found = form(*arguments) if fits else None
            return found and found[0](*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = form(*signature.args)
        assert found is not None
        result = found[1](context, builder, *values)
        return context.get_dummy_value() if found[0] == types.none else result

    infer_global(function, types.Function(Template))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def primitive(form: Callable[..., Form]) -> Callable[[Function], Function]:
    """Give the decorated NumPy function `form` as its compiled twin."""

    def attach(function: Function) -> Function:
        define(function, form, (types.Type,) * function.__code__.co_argcount)
        return function

    return attach


def shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    """Pick entries from two vectors laid end to end."""
    order = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(order)), order))


def broadcast(context: Any, builder: Any, value: Any, source: Any, target: LanesType) -> Any:
    """A scalar takes the type of the lanes that it meets, as a Python number does in NumPy."""
    if isinstance(source, LanesType):
        return value
    blank = ir.Constant(context.get_value_type(target), None)
    seeded = builder.insert_element(blank, context.cast(builder, value, source, target.dtype), INT32(0))
    return shuffle(builder, seeded, blank, [0] * target.count)
