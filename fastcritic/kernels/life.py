"""Where each lane is in its life: birth, the step into the next state, and saving and resuming."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Array, Ints, Mask, any_lane, full, where
from fastcritic.kernels.layout import Group, Lives, read, write
from fastcritic.kernels.random import Stream, draw_bits, draw_bits_where, new_stream
from fastcritic.kernels.world import Outcome, draw_outcome, follow_detours


class Position(NamedTuple):
    stream: Stream
    place: Ints
    row: Ints
    steps_left: Ints  # counts down from the time limit; from 0 it wraps, and outlasts any lifetime


class Step(NamedTuple):
    outcome: Outcome
    ahead: Ints  # the row to bootstrap from
    terminated: Mask
    truncated: Mask


@inline
def _restart(columns: Array, lives: Lives, group: Group, ended: Mask, position: Position) -> Position:
    stream, bits = draw_bits_where(ended, position.stream)
    first_column, start_place = read(lives.links, layout.COLUMNS, group), read(lives.links, layout.START_PLACE, group)
    start = draw_outcome(columns, first_column, start_place, full(bits, 0), bits)
    return Position(
        stream,
        where(ended, start.place, position.place),
        where(ended, start.row, position.row),
        where(ended, read(lives.links, layout.TIME_LIMIT, group), position.steps_left),
    )


@inline
def take_step(
    columns: Array, lives: Lives, group: Group, position: Position, action: Ints, detours: bool
) -> tuple[Position, Step]:
    stream, bits = draw_bits(position.stream)
    first_column, place = read(lives.links, layout.COLUMNS, group), position.place
    if detours:
        place, action = follow_detours(columns, first_column, place, action, bits)
    outcome = draw_outcome(columns, first_column, place, action, bits)
    position = Position(stream, outcome.place, outcome.row, position.steps_left - 1)
    ahead = outcome.row
    leaves = outcome.place <= layout.TERMINAL
    ended = leaves | (position.steps_left == 0)
    if any_lane(ended):
        position = _restart(columns, lives, group, ended, position)
        ahead = where(leaves, position.row, ahead)
        episodes = read(lives.state, layout.EPISODES, group)
        write(lives.state, layout.EPISODES, group, where(ended, episodes + 1, episodes))
    return position, Step(outcome, ahead, outcome.place == layout.TERMINAL, ended ^ leaves)


@inline
def save(state: Array, group: Group, position: Position, action: Ints) -> None:
    for word in range(len(position.stream)):
        write(state, layout.STREAM + word, group, position.stream[word])
    write(state, layout.PLACE, group, position.place)
    write(state, layout.ROW, group, position.row)
    write(state, layout.STEPS_LEFT, group, position.steps_left)
    write(state, layout.ACTION, group, action)


@inline
def resume(state: Array, group: Group) -> tuple[Position, Ints]:
    a, b = read(state, layout.STREAM, group), read(state, layout.STREAM + 1, group)
    stream = Stream(a, b, read(state, layout.STREAM + 2, group), read(state, layout.STREAM + 3, group))
    place, row = read(state, layout.PLACE, group), read(state, layout.ROW, group)
    return Position(stream, place, row, read(state, layout.STEPS_LEFT, group)), read(state, layout.ACTION, group)


@inline
def be_born(columns: Array, lives: Lives, group: Group, n_actions: int) -> None:
    """Draw a start state, then a uniform first action."""
    zero = full(group.lane, 0)
    unborn = Position(new_stream(read(lives.seeds, 0, group), read(lives.seeds, 1, group)), zero, zero, zero)
    start = _restart(columns, lives, group, zero == 0, unborn)
    stream, bits = draw_bits(start.stream)
    action = ((bits >> 12) * n_actions) >> 20
    save(lives.state, group, Position(stream, start.place, start.row, start.steps_left), action)
