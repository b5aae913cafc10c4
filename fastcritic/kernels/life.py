"""Where each lane is in its life: birth, the step into the next state, and saving and resuming."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Array, Ints, Mask, Reals, Shelf, any_lane, full, where
from fastcritic.kernels.layout import Group, Lives, read, write
from fastcritic.kernels.random import Stream, draw_bits, draw_bits_where, new_stream
from fastcritic.kernels.world import Outcome, Throw, draw_outcome, follow_detours, outcome_of, throw


class Position(NamedTuple):
    place: Ints
    row: Ints
    steps_left: Ints  # counts down from the time limit; from 0 it wraps, and outlasts any lifetime


class Step(NamedTuple):
    outcome: Outcome
    ahead: Ints  # the row to bootstrap from
    discount: Reals
    terminated: Mask
    truncated: Mask


@inline
def blank_step(like: Ints, real: Reals) -> Step:
    return Step(Outcome(like, like, like, like, like), like, real, like == 0, like == 0)


@inline
def _restart(
    columns: Array, lives: Lives, group: Group, ended: Mask, stream: Stream, position: Position
) -> tuple[Stream, Position]:
    stream, bits = draw_bits_where(ended, stream)
    first_column, start_place = read(lives.links, layout.COLUMNS, group), read(lives.links, layout.START_PLACE, group)
    start = draw_outcome(columns, first_column, start_place, full(bits, 0), bits)
    return stream, Position(
        where(ended, start.place, position.place),
        where(ended, start.row, position.row),
        where(ended, read(lives.links, layout.TIME_LIMIT, group), position.steps_left),
    )


@inline
def aim(columns: Array, lives: Lives, group: Group, place: Ints, action: Ints, bits: Ints, detours: bool) -> Throw:
    first_column = read(lives.links, layout.COLUMNS, group)
    if detours:
        place, action = follow_detours(columns, first_column, place, action, bits)
    return throw(first_column, place, action, bits)


@inline
def take_step(
    columns: Array, lives: Lives, group: Group, thrown: Throw, steps_left: Ints, streams: Shelf, at: int
) -> tuple[Position, Step, bool]:
    """Also says whether any lane was truncated. Only a restart draws from `streams[at]`."""
    outcome = outcome_of(columns, thrown)
    position, leaves = Position(outcome.place, outcome.row, steps_left - 1), outcome.place <= layout.TERMINAL
    ended, gamma = leaves | (position.steps_left == 0), read(lives.settings, layout.GAMMA, group)
    if not any_lane(ended):
        never = full(steps_left, 0) == 1
        return position, Step(outcome, outcome.row, gamma, never, never), False
    stream, position = _restart(columns, lives, group, ended, streams[at], position)
    episodes = read(lives.state, layout.EPISODES, group)
    write(lives.state, layout.EPISODES, group, where(ended, episodes + 1, episodes))
    streams[at] = stream  # after another store, or LLVM makes this a masked one, which is slow
    ahead, terminated = where(leaves, position.row, outcome.row), outcome.place == layout.TERMINAL
    step = Step(outcome, ahead, where(terminated, 0.0, gamma), terminated, ended ^ leaves)
    return position, step, any_lane(step.truncated)


@inline
def save(state: Array, group: Group, stream: Stream, position: Position, action: Ints) -> None:
    for word in range(len(stream)):
        write(state, layout.STREAM + word, group, stream[word])
    write(state, layout.PLACE, group, position.place)
    write(state, layout.ROW, group, position.row)
    write(state, layout.STEPS_LEFT, group, position.steps_left)
    write(state, layout.ACTION, group, action)


@inline
def resume(state: Array, group: Group) -> tuple[Stream, Position, Ints]:
    a, b = read(state, layout.STREAM, group), read(state, layout.STREAM + 1, group)
    stream = Stream(a, b, read(state, layout.STREAM + 2, group), read(state, layout.STREAM + 3, group))
    place, row = read(state, layout.PLACE, group), read(state, layout.ROW, group)
    return stream, Position(place, row, read(state, layout.STEPS_LEFT, group)), read(state, layout.ACTION, group)


@inline
def be_born(columns: Array, lives: Lives, group: Group, n_actions: int) -> None:
    """Draw a start state, then a uniform first action."""
    zero, stream = full(group.lane, 0), new_stream(read(lives.seeds, 0, group), read(lives.seeds, 1, group))
    stream, start = _restart(columns, lives, group, zero == 0, stream, Position(zero, zero, zero))
    stream, bits = draw_bits(stream)
    save(lives.state, group, stream, start, ((bits >> 12) * n_actions) >> 20)
