"""A group array keeps a value for each of several groups of lanes, from one phase of a step to the next."""

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from fastcritic.kernels.simd.types import Form, RowType, define, primitive


def _leaves(item: Any) -> list[Any]:
    return [leaf for part in item for leaf in _leaves(part)] if isinstance(item, types.BaseTuple) else [item]


def _entry(leaf: Any) -> tuple[Any, int]:
    """The type of a leaf's slots, and how many it takes."""
    return (leaf.item, leaf.length) if isinstance(leaf, RowType) else (leaf, 1)


class GroupArrayType(types.Type):
    """Each leaf of a tuple has its own array on the stack, so that LLVM drops those that nothing reads."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"GroupArray({item})")


@register_model(GroupArrayType)
class _GroupArrayModel(models.PrimitiveModel):
    def __init__(self, manager: Any, array: GroupArrayType) -> None:
        slots = [manager.lookup(_entry(leaf)[0]).get_value_type().as_pointer() for leaf in _leaves(array.item)]
        super().__init__(manager, array, ir.LiteralStructType(slots))


def _new_group_array_form(like: Any, count: Any) -> Form:
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        arrays = []
        for kind, length in map(_entry, _leaves(like)):
            slot = context.get_value_type(kind)
            array = cgutils.alloca_once(builder, ir.ArrayType(slot, length * count.literal_value))
            arrays.append(builder.bitcast(array, slot.as_pointer()))
        return cgutils.pack_struct(builder, arrays)

    return GroupArrayType(like), emit


def _copy(like: Any) -> Any:
    """Unlike `deepcopy`, it separates a row that a tuple holds twice."""
    return tuple.__new__(type(like), map(_copy, like)) if isinstance(like, tuple) else like.copy()


@primitive(_new_group_array_form)
def new_group_array(like: Any, count: int) -> list[Any]:
    """Room for a constant number of lane values, rows, or tuples of either. Rows are filled in place."""
    return [_copy(like) for _ in range(count)]


def _slots(builder: Any, array: GroupArrayType, arrays: Any, at: Any) -> Iterator[Any]:
    for leaf, first in zip(_leaves(array.item), cgutils.unpack_tuple(builder, arrays), strict=True):
        yield builder.gep(first, [builder.mul(at, at.type(_entry(leaf)[1]))], inbounds=True)


def _get_form(array: GroupArrayType, _at: Any) -> Form:
    def emit(context: Any, builder: Any, arrays: Any, at: Any) -> Any:
        slots = _slots(builder, array, arrays, at)

        def take(item: Any) -> Any:
            if isinstance(item, types.BaseTuple):
                return context.make_tuple(builder, item, [take(part) for part in item])
            return next(slots) if isinstance(item, RowType) else builder.load(next(slots))

        return take(array.item)

    return array.item, emit


def _set_form(array: GroupArrayType, _at: Any, item: Any) -> Form:
    def emit(_: Any, builder: Any, arrays: Any, at: Any, whole: Any) -> None:
        slots = _slots(builder, array, arrays, at)

        def put(kind: Any, value: Any) -> None:
            if isinstance(kind, types.BaseTuple):
                for part, piece in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
                    put(part, piece)
            else:
                builder.store(value, next(slots))

        put(item, whole)

    holds_rows = any(isinstance(leaf, RowType) for leaf in _leaves(item))
    return (types.none, emit) if item == array.item and not holds_rows else None


define(operator.getitem, _get_form, (GroupArrayType, types.Integer))
define(operator.setitem, _set_form, (GroupArrayType, types.Integer, types.Type))
