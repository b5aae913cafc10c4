"""Moving lane values to and from arrays, which are indexed as if flat.

Hardware gathers are slow or missing on most processors. So a row is read as whole 16-byte pieces, one for
each lane, and transposed in registers; an array must have room for the last piece of its last row.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.arithmetic import convert
from fastcritic.kernels.simd.transpose import PIECE_BYTES, columns_to_pieces, pieces_to_columns
from fastcritic.kernels.simd.types import INT32, Array, Form, Ints, LanesType, Row, RowType, define, primitive, shuffle

_INT64 = ir.IntType(64)
_UNROLLED_PIECES = 8


def _data(context: Any, builder: Any, array: Any, value: Any) -> Any:
    return context.make_array(array)(context, builder, value).data


def _as_pointer_to(builder: Any, pointer: Any, target: Any) -> Any:
    return builder.bitcast(pointer, target.as_pointer())


def _opaque(builder: Any, word: Any) -> Any:
    """The same integer, through an empty statement that LLVM cannot see into on any processor."""
    statement = ir.InlineAsm(ir.FunctionType(word.type, [word.type]), "", "=r,0")
    return builder.call(statement, [word], attrs=("readnone", "nounwind"))


def _addresses(builder: Any, data: Any, index: Any) -> list[Any]:
    """Indices leave the vector two at a time, because each move to a scalar register is slow."""
    if index.type.count == 1:
        return [builder.gep(data, [builder.zext(builder.extract_element(index, INT32(0)), _INT64)])]
    pairs = builder.bitcast(index, ir.VectorType(_INT64, index.type.count // 2))
    addresses = []
    for at in range(pairs.type.count):
        pair = _opaque(builder, builder.extract_element(pairs, INT32(at)))  # or LLVM would split the pair again
        halves = builder.and_(pair, _INT64(0xFFFFFFFF)), builder.lshr(pair, _INT64(32))
        addresses += [builder.gep(data, [_opaque(builder, half)]) for half in halves]
    return addresses


def _new_row_form(like: LanesType, length: Any) -> Form:
    if not isinstance(length, RowType | types.IntegerLiteral):
        return None
    alike = isinstance(length, RowType)
    row = RowType(like, length.length, length.masked) if alike else RowType(like, length.literal_value)

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        slots = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(like), row.length))
        return builder.bitcast(slots, context.get_value_type(row))

    return row, emit


class _PlainRow(np.ndarray):
    """A value read from a row stays as it was when the row is written, as it does in compiled code."""

    def __getitem__(self, at: Any) -> Any:
        return super().__getitem__(at) if isinstance(at, slice) else np.asarray(self)[at].copy()

    def __setitem__(self, at: Any, value: Any) -> None:
        np.asarray(self)[at] = value


@primitive(_new_row_form)
def new_row(like: Any, length: int | Row) -> Row:
    """Room for a value for each action, or the like. It lasts as long as the calling function.

    Args:
        like: Any value of the type to hold.
        length: A constant, or a row that is as long.

    Returns:
        A row, not yet filled.
    """
    return np.zeros((length if isinstance(length, int) else len(length), len(like)), like.dtype).view(_PlainRow)


def _mask_form(row: RowType, masked: Any) -> Form:
    if not isinstance(masked, types.BooleanLiteral):
        return None
    return RowType(row.item, row.length, masked.literal_value), lambda _, _builder, slots, _masked: slots


@primitive(_mask_form)
def masked_if(row: Row, masked: bool) -> Row:
    """The same row, with a constant that `is_masked` gives for it and for every row that is made as long as it."""
    return row


@primitive(lambda row: (types.boolean, lambda *_: ir.IntType(1)(row.masked)))
def is_masked(row: Row) -> bool:
    """Whether some of a row's actions may be illegal. It is a constant, so other worlds pay nothing for the test."""
    return True


def _part_form(row: RowType, first: Any, length: Any) -> Form:
    if not isinstance(first, types.IntegerLiteral) or not isinstance(length, types.IntegerLiteral):
        return None
    return RowType(row.item, length.literal_value), lambda _, builder, slots, at, _length: builder.gep(slots, [at])


@primitive(_part_form)
def part_of(row: Row, first: int, length: int) -> Row:
    """A view of some of a row's values. Both numbers must be constants."""
    return row[first : first + length]


define(len, lambda lanes: (types.intp, lambda *_: _INT64(lanes.count)), (LanesType,))
define(len, lambda row: (types.intp, lambda *_: _INT64(row.length)), (RowType,))
define(
    operator.getitem,
    lambda row, _: (row.item, lambda _, builder, slots, at: builder.load(builder.gep(slots, [at]))),
    (RowType, types.Integer),
)
define(
    operator.setitem,
    lambda *_: (types.none, lambda _, builder, slots, at, value: builder.store(value, builder.gep(slots, [at]))),
    (RowType, types.Integer, LanesType),
)


def _load_form(array: Any, _first: Any, like: LanesType) -> Form:
    lanes = like.of(array.dtype)

    def emit(context: Any, builder: Any, values: Any, first: Any, _: Any) -> Any:
        address = builder.gep(_data(context, builder, array, values), [first])
        return builder.load(_as_pointer_to(builder, address, context.get_value_type(lanes)), align=1)

    return lanes, emit


@primitive(_load_form)
def load(array: Array, first: int, like: Any) -> Any:
    """Consecutive entries, one for each lane of `like`."""
    return array.reshape(-1)[first : first + len(like)].copy()


def _store_form(array: Any, _first: Any, lanes: LanesType) -> Form:
    def emit(context: Any, builder: Any, values: Any, first: Any, value: Any) -> None:
        address = builder.gep(_data(context, builder, array, values), [first])
        builder.store(value, _as_pointer_to(builder, address, value.type), align=1)

    return (types.none, emit) if array.dtype == lanes.dtype else None


@primitive(_store_form)
def store(array: Array, first: int, value: Any) -> None:
    """Write consecutive entries, one for each lane."""
    array.reshape(-1)[first : first + len(value)] = value


def _prefetch_form(array: Any, index: Any) -> Form:
    def emit(context: Any, builder: Any, values: Any, entry: Any) -> None:
        data, is_scattered = _data(context, builder, array, values), isinstance(index, LanesType)
        for place in _addresses(builder, data, entry) if is_scattered else [builder.gep(data, [entry])]:
            address = _as_pointer_to(builder, place, ir.IntType(8))
            signature = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
            hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
            builder.call(hint, [address, INT32(0), INT32(3 if is_scattered else 0), INT32(1)])  # a tape is read once

    return types.none, emit


@primitive(_prefetch_form)
def prefetch(array: Array, index: int | Ints) -> None:
    """A hint that an entry, or one for each lane, will soon be read. It may lie outside the array."""


def _rows_form(move: Callable[[Any, list[Any], list[Any]], None]) -> Any:
    """`move` handles one piece, given its address in each lane and its slots in the rows."""

    def form(array: Any, _index: LanesType, rows: Any) -> Form:
        width, total = PIECE_BYTES * 8 // array.dtype.bitwidth, rows.count * rows.dtype.length

        def emit(context: Any, builder: Any, values: Any, index: Any, packed: Any) -> None:
            addresses = _addresses(builder, _data(context, builder, array, values), index)
            pointers = cgutils.unpack_tuple(builder, packed)

            def move_piece(first: Any, used: int) -> None:
                position = builder.udiv(first, _INT64(rows.count))
                places = (builder.add(position, _INT64(k // rows.count)) for k in range(used))
                slots = [builder.gep(pointers[k % rows.count], [place]) for k, place in enumerate(places)]
                move(builder, [builder.gep(address, [first]) for address in addresses], slots)

            looped = total // width * width if total > _UNROLLED_PIECES * width else 0
            if looped:
                with cgutils.for_range_slice(builder, _INT64(0), _INT64(looped), _INT64(width)) as (first, _):
                    move_piece(first, width)
            for first in range(looped, total, width):
                move_piece(_INT64(first), min(width, total - first))

        return (types.none, emit) if array.dtype == rows.dtype.item.dtype and width % rows.count == 0 else None

    return form


def _read_piece(builder: Any, addresses: list[Any], slots: list[Any]) -> None:
    if len(addresses) == 1:  # a lone lane would wait for each entry to leave the piece
        for at, slot in enumerate(slots):
            entry = _as_pointer_to(builder, builder.gep(addresses[0], [_INT64(at)]), slot.type.pointee)
            builder.store(builder.load(entry, align=1), slot)
        return
    piece = ir.VectorType(addresses[0].type.pointee, 1 << (len(slots) - 1).bit_length())
    pieces = [builder.load(_as_pointer_to(builder, address, piece), align=1) for address in addresses]
    for slot, column in zip(slots, pieces_to_columns(builder, pieces), strict=False):
        builder.store(column, slot)


def _write_piece(builder: Any, addresses: list[Any], slots: list[Any]) -> None:
    columns = [builder.load(slot) for slot in slots]
    for address, piece in zip(addresses, columns_to_pieces(builder, columns), strict=True):
        used = shuffle(builder, piece, piece, range(len(slots)))
        builder.store(used, _as_pointer_to(builder, address, used.type), align=1)


def _add_piece(builder: Any, addresses: list[Any], slots: list[Any]) -> None:
    columns = [builder.load(slot) for slot in slots]
    for address, piece in zip(addresses, columns_to_pieces(builder, columns), strict=True):
        pointer = _as_pointer_to(builder, address, piece.type)
        add = builder.add if isinstance(piece.type.element, ir.IntType) else builder.fadd
        builder.store(add(builder.load(pointer, align=1), piece), pointer, align=1)


def _positions(index: Ints, rows: tuple[Row, ...], which: int) -> Any:
    return index + (np.arange(len(rows[0])) * len(rows) + which)[:, None]


@primitive(_rows_form(_read_piece))
def gather_rows(array: Array, index: Ints, rows: tuple[Row, ...]) -> None:
    """Fill one row, or two that are interleaved in `array`, from each lane's `index` onwards."""
    for which, row in enumerate(rows):
        row[:] = array.reshape(-1)[_positions(index, rows, which)]


@primitive(_rows_form(_write_piece))
def scatter_rows(array: Array, index: Ints, rows: tuple[Row, ...]) -> None:
    """The inverse of `gather_rows`."""
    for which, row in enumerate(rows):
        array.reshape(-1)[_positions(index, rows, which)] = row


@primitive(_rows_form(_add_piece))
def add_rows(array: Array, index: Ints, rows: tuple[Row, ...]) -> None:
    """Add rows into `array`. No two lanes may share an entry."""
    for which, row in enumerate(rows):
        array.reshape(-1)[_positions(index, rows, which)] += row


@inline
def gather(array: Array, index: Ints) -> Any:
    """Each lane's entry of an array."""
    entry = new_row(convert(index, array), 1)
    gather_rows(array, index, (entry,))
    return entry[0]


@inline
def accumulate(array: Array, index: Ints, amount: Any) -> None:
    """Add to each lane's entry of an array."""
    entry = new_row(amount, 1)
    entry[0] = amount
    add_rows(array, index, (entry,))
