"""Stepping an environment: one alias column gives the outcome, whatever the width of the row."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import COLUMN_WORDS, NARROW_WORDS
from fastcritic.kernels.random import Stream, draw_bits, side_stream
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, where
from fastcritic.kernels.simd.memory import gather_rows, new_row
from fastcritic.kernels.simd.types import Array, Ints, Mask, Reals, Row


class DrawnOutcome(NamedTuple):
    """The next state's address and row of Q, the kind of outcome, the state that was left, and the column's slot."""

    address: Ints
    row: Ints
    kind: Ints
    source_state: Ints
    slot: Ints


class AliasDraw(NamedTuple):
    """A draw, and the column that it falls on."""

    draw: Ints
    first_word: Ints


@inline
def _column(first_column: Ints, shift: Ints, nth_row: Ints, draw: Ints) -> Ints:
    return first_column + (draw >> shift) + (nth_row << (layout.DRAW_BITS - shift))


@inline
def alias_draw(first_column: Ints, address: Ints, action: Ints, bits: Ints, words: int) -> AliasDraw:
    """The column of a state's action that some random bits fall on. A column has so many `words`."""
    draw, shift = bits >> (32 - layout.DRAW_BITS), address & ((1 << layout.SHIFT_BITS) - 1)
    return AliasDraw(draw, _column(first_column + (address >> layout.SHIFT_BITS), shift, action, draw) * words)


@inline
def narrow_alias_draw(first_column: Ints, shift: Ints, pair: Ints, bits: Ints) -> AliasDraw:
    """As `alias_draw`, among narrow columns."""
    draw = bits >> (32 - layout.DRAW_BITS)
    return AliasDraw(draw, _column(first_column, shift, pair, draw) * NARROW_WORDS)


@inline
def _read_column(columns: Array, drawn: AliasDraw, words: Row) -> tuple[Mask, Ints]:
    """Fill `words`. Returns whether the draw takes the first outcome, and the slot of the one that it takes."""
    draw, first_word = drawn
    gather_rows(columns, first_word, (words,))
    # By the sign of the difference, as many processors cannot compare unsigned vectors.
    below = draw - words[layout.THRESHOLD] >= 1 << layout.DRAW_BITS
    return below, first_word // (len(words) // 2) + where(below, full(draw, 0), 1)


@inline
def narrow_outcome(columns: Array, drawn: AliasDraw) -> DrawnOutcome:
    """As `outcome_of`, for a narrow column."""
    words = new_row(drawn.draw, NARROW_WORDS)
    below, slot = _read_column(columns, drawn, words)
    packed = where(below, words[layout.NARROW_FIRST], words[layout.NARROW_SECOND])
    row = packed & layout.ROW_MASK
    return DrawnOutcome(row ^ layout.ROW_MASK, row, packed >> layout.ROW_BITS, words[layout.NARROW_SOURCE], slot)


@inline
def outcome_of(columns: Array, drawn: AliasDraw) -> DrawnOutcome:
    """The one of a column's two outcomes that a draw takes."""
    words = new_row(drawn.draw, COLUMN_WORDS)
    below, slot = _read_column(columns, drawn, words)
    first, second = layout.FIRST_OUTCOME, layout.SECOND_OUTCOME
    return DrawnOutcome(
        where(below, words[first + layout.ADDRESS_WORD], words[second + layout.ADDRESS_WORD]),
        where(below, words[first + layout.ROW_WORD], words[second + layout.ROW_WORD]),
        where(below, words[first + layout.KIND_WORD], words[second + layout.KIND_WORD]),
        words[layout.SOURCE_STATE],
        slot,
    )


@inline
def draw_outcome(columns: Array, first_column: Ints, address: Ints, action: Ints, bits: Ints) -> DrawnOutcome:
    """An action's outcome for some random bits."""
    return outcome_of(columns, alias_draw(first_column, address, action, bits, COLUMN_WORDS))


@inline
def follow_detours(columns: Array, first_column: Ints, address: Ints, action: Ints, bits: Ints) -> tuple[Ints, Ints]:
    """The address and the action under which to draw. A row with columns of its own is action 0 of its address."""
    pointer = draw_outcome(columns, first_column, address, action, bits)
    detour = pointer.address == layout.DETOUR
    return where(detour, pointer.row, address), where(detour, 0, action)


@inline
def redrawn(
    columns: Array, first_column: Ints, outcome: DrawnOutcome, stream: Stream, purpose: int, redraws: bool | None
) -> DrawnOutcome:
    """`outcome`, or where it stands for rare ones, one of those."""
    if redraws is None or not any_lane(outcome.address == layout.REDRAW):
        return outcome
    side = side_stream(stream, purpose)
    while any_lane(outcome.address == layout.REDRAW):
        (side, bits), again = draw_bits(side), outcome.address == layout.REDRAW
        address = where(again, outcome.row, layout.DRAW_BITS)  # other lanes read the first column, and ignore it
        new = draw_outcome(columns, first_column, address, full(bits, 0), bits)
        outcome = DrawnOutcome(
            where(again, new.address, outcome.address),
            where(again, new.row, outcome.row),
            where(again, new.kind, outcome.kind),
            outcome.source_state,
            where(again, new.slot, outcome.slot),
        )
    return outcome


@inline
def payoff(payoffs: Array, first_word: Ints) -> tuple[Reals, Reals]:
    """The reward and the fitness of a kind of outcome, given twice its number."""
    pair = new_row(convert(first_word, payoffs), 2)
    gather_rows(payoffs, first_word, (pair,))
    return pair[0], pair[1]
