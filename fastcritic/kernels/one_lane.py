"""The lane functions of `kernels`, for loops that follow one lifetime at a time.

Options and region trees branch too much for lifetimes to run in lockstep. Their kernels are scalar, and hand
their numbers to the step loop's policies and updates as values of one lane, which costs no instruction.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from fastcritic.kernels.simd.types import INT32, Array, Form, LanesType, Row, broadcast, define, primitive

_ONE_REAL = LanesType(types.float64, 1)
_INT64 = ir.IntType(64)


def _lane_form(lanes: LanesType) -> Any:
    return lambda number: (lanes, lambda context, builder, value: broadcast(context, builder, value, number, lanes))


@primitive(_lane_form(_ONE_REAL))
def real(number: float) -> Any:
    """A float as a vector of one lane."""
    return np.array([number], np.float64)


@primitive(_lane_form(LanesType(types.uint32, 1)))
def word(number: int) -> Any:
    """An unsigned 32-bit integer as a vector of one lane."""
    return np.array([number], np.uint32)


def _scalar_form(lanes: LanesType) -> Form:
    def emit(_context: Any, builder: Any, value: Any) -> Any:
        only = builder.extract_element(value, INT32(0))
        return only if lanes.is_float else builder.zext(only, _INT64)

    return lanes.dtype if lanes.is_float else types.int64, emit


@primitive(_scalar_form)
def scalar(lanes: Any) -> Any:
    """The number in a vector of one lane."""
    return lanes.item()


class _RowView(types.Type):
    """A row whose length is known only at run time, so that one kernel serves any number of choices."""

    masked = False

    def __init__(self) -> None:
        super().__init__("RowView")


@register_model(_RowView)
class _RowViewModel(models.StructModel):
    def __init__(self, manager: Any, view: _RowView) -> None:
        super().__init__(manager, view, [("first", types.CPointer(types.float64)), ("length", types.int64)])


def _row_form(array: Any, _length: Any) -> Form:
    def emit(context: Any, builder: Any, values: Any, length: Any) -> Any:
        view = context.make_helper(builder, _RowView())
        view.first, view.length = context.make_array(array)(context, builder, values).data, length
        return view._getvalue()

    return (_RowView(), emit) if (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C") else None


@primitive(_row_form)
def as_row(array: Array, length: int) -> Row:
    """The first entries of a vector of float64, in place."""
    return array[:length, None]


def _entry(builder: Any, view: Any, at: Any) -> Any:
    return builder.gep(builder.extract_value(view, 0), [at])


def _read(context: Any, builder: Any, view: Any, at: Any) -> Any:
    return broadcast(context, builder, builder.load(_entry(builder, view, at)), types.float64, _ONE_REAL)


def _write(_context: Any, builder: Any, view: Any, at: Any, value: Any) -> None:
    builder.store(builder.extract_element(value, INT32(0)), _entry(builder, view, at))


define(len, lambda _: (types.int64, lambda _, builder, view: builder.extract_value(view, 1)), (_RowView,))
define(operator.getitem, lambda *_: (_ONE_REAL, _read), (_RowView, types.Integer))
define(operator.setitem, lambda *_: (types.none, _write), (_RowView, types.Integer, LanesType))
