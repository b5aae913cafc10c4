"""What learners are written with: reading and writing tables, the TD update, and random numbers."""

from typing import NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import flush
from fastcritic.kernels.random import Stream, draw_bits_where, uniform
from fastcritic.kernels.simd import (
    Array,
    Ints,
    Mask,
    Reals,
    Row,
    convert,
    gather_rows,
    minimum,
    multiply_add,
    new_row,
    scatter_rows,
)


class Table(NamedTuple):
    """Each lane's own stretch of an array. An index past its end is held inside it."""

    array: Array
    start: Ints
    size: int


@inline
def _first_word(table: Table, index: Ints, length: int) -> Ints:
    return table.start + minimum(index * length, table.size - length if table.size > length else 0)


@inline
def get_row(table: Table, index: Ints, row: Row) -> None:
    """Row number `index`, seeing the table as rows of this length: a table per pair has one for each observation."""
    gather_rows(table.array, _first_word(table, index, len(row)), (row,))


@inline
def put_row(table: Table, index: Ints, row: Row) -> None:
    scatter_rows(table.array, _first_word(table, index, len(row)), (row,))


@inline
def get(table: Table, index: Ints) -> Reals:
    entry = new_row(convert(index, table.array), 1)
    get_row(table, index, entry)
    return entry[0]


@inline
def put(table: Table, index: Ints, value: Reals) -> None:
    entry = new_row(value, 1)
    entry[0] = value
    put_row(table, index, entry)


@inline
def td_error(old: Reals, reward: Reals, discount: Reals, value: Reals) -> Reals:
    """reward + discount * value - old, where `value` is that of the next observation."""
    return multiply_add(discount, value, reward - old)


@inline
def td_update(old: Reals, rate: Reals, error: Reals) -> Reals:
    """old + rate * error."""
    return flush(multiply_add(rate, error, old))


@inline
def hold_stream(dice: Row, stream: Stream) -> None:
    for word in range(len(stream)):
        dice[word] = stream[word]


@inline
def held_stream(dice: Row) -> Stream:
    return Stream(dice[0], dice[1], dice[2], dice[3])


@inline
def draw(dice: Row, wanted: Mask, like: Reals) -> Reals:
    """Uniform in [0, 1), from the lifetime's own stream. Only the lanes that want a draw spend one."""
    stream, bits = draw_bits_where(wanted, held_stream(dice))
    hold_stream(dice, stream)
    return uniform(bits, like)
