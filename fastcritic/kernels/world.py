"""Stepping an environment: one alias column gives the outcome, whatever the width of the row."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Array, Ints, Mask, Reals, full, gather_rows, new_row, where
from fastcritic.kernels.layout import COLUMN_WORDS, NARROW_WORDS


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
def _is_below(draw: Ints, threshold: Ints) -> Mask:
    """By the sign of the difference, as many processors cannot compare unsigned vectors."""
    return draw - threshold >= 1 << layout.DRAW_BITS


@inline
def _slot(first_word: Ints, words: int, below: Mask) -> Ints:
    return first_word // (words // 2) + where(below, full(first_word, 0), 1)


@inline
def _column(first_column: Ints, shift: Ints, nth_row: Ints, draw: Ints) -> Ints:
    return first_column + (draw >> shift) + (nth_row << (layout.DRAW_BITS - shift))


@inline
def throw(first_column: Ints, place: Ints, action: Ints, bits: Ints, words: int) -> Throw:
    draw, shift = bits >> (32 - layout.DRAW_BITS), place & ((1 << layout.SHIFT_BITS) - 1)
    return Throw(draw, _column(first_column + (place >> layout.SHIFT_BITS), shift, action, draw) * words)


@inline
def narrow_throw(first_column: Ints, shift: Ints, pair: Ints, bits: Ints) -> Throw:
    draw = bits >> (32 - layout.DRAW_BITS)
    return Throw(draw, _column(first_column, shift, pair, draw) * NARROW_WORDS)


@inline
def narrow_outcome(columns: Array, thrown: Throw) -> Outcome:
    draw, first_word = thrown
    words = new_row(draw, NARROW_WORDS)
    gather_rows(columns, first_word, (words,))
    below = _is_below(draw, words[layout.THRESHOLD])
    packed = where(below, words[layout.NARROW_FIRST], words[layout.NARROW_SECOND])
    row, slot = packed & layout.ROW_MASK, _slot(first_word, NARROW_WORDS, below)
    return Outcome(row ^ layout.ROW_MASK, row, packed >> layout.ROW_BITS, words[layout.NARROW_SOURCE], slot)


@inline
def outcome_of(columns: Array, thrown: Throw) -> Outcome:
    draw, first_word = thrown
    words = new_row(draw, COLUMN_WORDS)
    gather_rows(columns, first_word, (words,))
    below = _is_below(draw, words[layout.THRESHOLD])
    first, second = layout.FIRST_OUTCOME, layout.SECOND_OUTCOME
    return Outcome(
        where(below, words[first + layout.PLACE_WORD], words[second + layout.PLACE_WORD]),
        where(below, words[first + layout.ROW_WORD], words[second + layout.ROW_WORD]),
        where(below, words[first + layout.KIND_WORD], words[second + layout.KIND_WORD]),
        words[layout.SOURCE_STATE],
        _slot(first_word, COLUMN_WORDS, below),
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
def payoff(payoffs: Array, first_word: Ints, like: Reals) -> tuple[Reals, Reals]:
    """The reward and the fitness of a kind, given twice its number. `like` is float64."""
    pair = new_row(like, 2)
    gather_rows(payoffs, first_word, (pair,))
    return pair[0], pair[1]
