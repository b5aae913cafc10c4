"""Stepping an environment: one alias column gives the outcome, whatever the width of the row."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import COLUMN_WORDS, NARROW_WORDS
from fastcritic.kernels.random import Stream, draw_bits, side_stream
from fastcritic.kernels.simd import Array, Ints, Mask, Reals, Row, any_lane, full, gather_rows, new_row, where


class Outcome(NamedTuple):
    place: Ints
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
def throw(first_column: Ints, place: Ints, action: Ints, bits: Ints, words: int) -> AliasDraw:
    draw, shift = bits >> (32 - layout.DRAW_BITS), place & ((1 << layout.SHIFT_BITS) - 1)
    return AliasDraw(draw, _column(first_column + (place >> layout.SHIFT_BITS), shift, action, draw) * words)


@inline
def narrow_throw(first_column: Ints, shift: Ints, pair: Ints, bits: Ints) -> AliasDraw:
    draw = bits >> (32 - layout.DRAW_BITS)
    return AliasDraw(draw, _column(first_column, shift, pair, draw) * NARROW_WORDS)


@inline
def _read_column(columns: Array, thrown: AliasDraw, words: Row) -> tuple[Mask, Ints]:
    """Fill `words`. Returns whether the draw takes the first outcome, and the slot of the one that it takes."""
    draw, first_word = thrown
    gather_rows(columns, first_word, (words,))
    # By the sign of the difference, as many processors cannot compare unsigned vectors.
    below = draw - words[layout.THRESHOLD] >= 1 << layout.DRAW_BITS
    return below, first_word // (len(words) // 2) + where(below, full(draw, 0), 1)


@inline
def narrow_outcome(columns: Array, thrown: AliasDraw) -> Outcome:
    words = new_row(thrown.draw, NARROW_WORDS)
    below, slot = _read_column(columns, thrown, words)
    packed = where(below, words[layout.NARROW_FIRST], words[layout.NARROW_SECOND])
    row = packed & layout.ROW_MASK
    return Outcome(row ^ layout.ROW_MASK, row, packed >> layout.ROW_BITS, words[layout.NARROW_SOURCE], slot)


@inline
def outcome_of(columns: Array, thrown: AliasDraw) -> Outcome:
    words = new_row(thrown.draw, COLUMN_WORDS)
    below, slot = _read_column(columns, thrown, words)
    first, second = layout.FIRST_OUTCOME, layout.SECOND_OUTCOME
    return Outcome(
        where(below, words[first + layout.PLACE_WORD], words[second + layout.PLACE_WORD]),
        where(below, words[first + layout.ROW_WORD], words[second + layout.ROW_WORD]),
        where(below, words[first + layout.KIND_WORD], words[second + layout.KIND_WORD]),
        words[layout.SOURCE_STATE],
        slot,
    )


@inline
def draw_outcome(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> Outcome:
    return outcome_of(columns, throw(first_column, place, action, bits, COLUMN_WORDS))


@inline
def follow_detours(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> tuple[Ints, Ints]:
    """The place and the action under which to draw. A row with columns of its own is action 0 of its place."""
    signpost = draw_outcome(columns, first_column, place, action, bits)
    detour = signpost.place == layout.DETOUR
    return where(detour, signpost.row, place), where(detour, 0, action)


@inline
def redrawn(columns: Array, first_column: Ints, outcome: Outcome, stream: Stream, purpose: int) -> Outcome:
    """`outcome`, or where it stands for rare ones, one of those."""
    if not any_lane(outcome.place == layout.REDRAW):
        return outcome
    side = side_stream(stream, purpose)
    while any_lane(outcome.place == layout.REDRAW):
        (side, bits), again = draw_bits(side), outcome.place == layout.REDRAW
        place = where(again, outcome.row, layout.DRAW_BITS)  # other lanes read the first column, and ignore it
        new = draw_outcome(columns, first_column, place, full(bits, 0), bits)
        outcome = Outcome(
            where(again, new.place, outcome.place),
            where(again, new.row, outcome.row),
            where(again, new.kind, outcome.kind),
            outcome.source_state,
            where(again, new.slot, outcome.slot),
        )
    return outcome


@inline
def payoff(payoffs: Array, first_word: Ints, like: Reals) -> tuple[Reals, Reals]:
    """The reward and the fitness of a kind, given twice its number. `like` is float64."""
    pair = new_row(like, 2)
    gather_rows(payoffs, first_word, (pair,))
    return pair[0], pair[1]
