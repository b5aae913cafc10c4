"""What learners are written with: reading and writing tables, the TD update, and random numbers."""

from typing import NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import flush
from fastcritic.kernels.random import Stream, draw_bits_where, uniform
from fastcritic.kernels.simd.arithmetic import convert, minimum, multiply_add
from fastcritic.kernels.simd.memory import gather_rows, new_row, scatter_rows
from fastcritic.kernels.simd.types import Array, Ints, Mask, Reals, Row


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
    """Read a row of a table, seen as rows of that length. One that is kept per pair has a row for each observation.

    Args:
        table: Q, or one that is `Kept`.
        index: The row's number.
        row: Filled with it.
    """
    gather_rows(table.array, _first_word(table, index, len(row)), (row,))


@inline
def put_row(table: Table, index: Ints, row: Row) -> None:
    """Write a row of a table, seen as rows of that length.

    Args:
        table: Q, or one that is `Kept`.
        index: The row's number.
        row: The new values.
    """
    scatter_rows(table.array, _first_word(table, index, len(row)), (row,))


@inline
def get(table: Table, index: Ints) -> Reals:
    """Read one entry of a table.

    Args:
        table: Q, or one that is `Kept`.
        index: Its number.

    Returns:
        The entry.
    """
    entry = new_row(convert(index, table.array), 1)
    get_row(table, index, entry)
    return entry[0]


@inline
def put(table: Table, index: Ints, value: Reals) -> None:
    """Write one entry of a table.

    Args:
        table: Q, or one that is `Kept`.
        index: Its number.
        value: The new value.
    """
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
    """Copy a stream into the row that a learner draws from, and changes in place."""
    for word in range(len(stream)):
        dice[word] = stream[word]


@inline
def held_stream(dice: Row) -> Stream:
    """The stream that such a row now holds."""
    return Stream(dice[0], dice[1], dice[2], dice[3])


@inline
def draw(dice: Row, wanted: Mask, like: Reals) -> Reals:
    """Draw from the lifetime's own random stream.

    Args:
        dice: The stream, as the step offers it.
        wanted: The lanes that spend a draw.
        like: Any value of the type wanted.

    Returns:
        A uniform number in [0, 1).
    """
    stream, bits = draw_bits_where(wanted, held_stream(dice))
    hold_stream(dice, stream)
    return uniform(bits, like)
