"""Stepping an environment: one alias column gives the outcome, whatever the width of the row."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Array, Ints, Reals, full, gather_rows, new_row, where
from fastcritic.kernels.layout import COLUMN_WORDS

_SLOT_SHIFT = (COLUMN_WORDS // 2).bit_length() - 1


class Outcome(NamedTuple):
    place: Ints
    row: Ints
    kind: Ints
    source_state: Ints
    slot: Ints


class Throw(NamedTuple):
    """A draw, and the column that it falls on."""

    draw: Ints
    first_word: Ints


@inline
def throw(first_column: Ints, place: Ints, action: Ints, bits: Ints) -> Throw:
    draw = bits >> (32 - layout.DRAW_BITS)
    shift = place & ((1 << layout.SHIFT_BITS) - 1)
    column = first_column + (place >> layout.SHIFT_BITS) + (draw >> shift) + (action << (layout.DRAW_BITS - shift))
    return Throw(draw, column * COLUMN_WORDS)


@inline
def outcome_of(columns: Array, thrown: Throw) -> Outcome:
    draw, first_word = thrown
    words = new_row(draw, COLUMN_WORDS)
    gather_rows(columns, first_word, (words,))
    below = draw < words[layout.THRESHOLD]
    first, second = layout.FIRST_OUTCOME, layout.SECOND_OUTCOME
    return Outcome(
        where(below, words[first + layout.PLACE_WORD], words[second + layout.PLACE_WORD]),
        where(below, words[first + layout.ROW_WORD], words[second + layout.ROW_WORD]),
        where(below, words[first + layout.KIND_WORD], words[second + layout.KIND_WORD]),
        words[layout.SOURCE_STATE],
        (first_word >> _SLOT_SHIFT) + where(below, full(draw, 0), 1),
    )


@inline
def draw_outcome(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> Outcome:
    return outcome_of(columns, throw(first_column, place, action, bits))


@inline
def follow_detours(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> tuple[Ints, Ints]:
    """The place and the action under which to draw. A row with columns of its own is action 0 of its place."""
    signpost = draw_outcome(columns, first_column, place, action, bits)
    detour = signpost.place == layout.DETOUR
    return where(detour, signpost.row, place), where(detour, 0, action)


@inline
def payoff(payoffs: Array, first_word: Ints, like: Reals) -> tuple[Reals, Reals]:
    """The reward and the fitness of a kind, given twice its number. `like` is float64."""
    pair = new_row(like, 2)
    gather_rows(payoffs, first_word, (pair,))
    return pair[0], pair[1]
