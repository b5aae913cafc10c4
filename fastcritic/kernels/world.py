"""Stepping an environment: one alias column gives the outcome, whatever the width of the row."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Array, Ints, Reals, full, gather_rows, new_row, where
from fastcritic.kernels.layout import COLUMN_WORDS


class Outcome(NamedTuple):
    place: Ints
    row: Ints
    kind: Ints
    source_state: Ints
    slot: Ints


@inline
def draw_outcome(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> Outcome:
    draw = bits >> (32 - layout.DRAW_BITS)
    shift = place & ((1 << layout.SHIFT_BITS) - 1)
    column = first_column + (place >> layout.SHIFT_BITS) + (draw >> shift) + (action << (layout.DRAW_BITS - shift))
    words = new_row(place, COLUMN_WORDS)
    gather_rows(columns, column * COLUMN_WORDS, (words,))
    below = draw < words[layout.THRESHOLD]
    first, second = layout.FIRST_OUTCOME, layout.SECOND_OUTCOME
    return Outcome(
        where(below, words[first + layout.PLACE_WORD], words[second + layout.PLACE_WORD]),
        where(below, words[first + layout.ROW_WORD], words[second + layout.ROW_WORD]),
        where(below, words[first + layout.KIND_WORD], words[second + layout.KIND_WORD]),
        words[layout.SOURCE_STATE],
        2 * column + where(below, full(column, 0), 1),
    )


@inline
def follow_detours(columns: Array, first_column: Ints, place: Ints, action: Ints, bits: Ints) -> tuple[Ints, Ints]:
    """The place and the action under which to draw. A row with columns of its own is action 0 of its place."""
    signpost = draw_outcome(columns, first_column, place, action, bits)
    detour = signpost.place == layout.DETOUR
    return where(detour, signpost.row, place), where(detour, 0, action)


@inline
def payoff(payoffs: Array, kind: Ints, like: Reals) -> tuple[Reals, Reals]:
    """The reward, and the fitness. `like` is float64."""
    pair = new_row(like, 2)
    gather_rows(payoffs, 2 * kind, (pair,))
    return pair[0], pair[1]
