"""Where each lane is in its life, and the phases that take it on: birth, aiming, moving, and ending an episode.

A step spends one random word, its luck. That picks the action, and recast it picks the outcome and any new start.
"""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, Lives, World, nth_group, read, write
from fastcritic.kernels.random import Stream, draw_bits, new_stream, recast
from fastcritic.kernels.simd import Array, GroupArray, Ints, Mask, Reals, any_lane, full, where
from fastcritic.kernels.world import (
    Outcome,
    draw_outcome,
    follow_detours,
    narrow_outcome,
    narrow_throw,
    outcome_of,
    redrawn,
    throw,
)

_FOR_OUTCOME, _FOR_START = range(2)  # of a side stream


class Offsets(NamedTuple):
    """Where a lane's own parts of the arrays are."""

    first_column: Ints
    narrow_shift: Ints
    first_kind: Ints
    first_cell: Ints


class Intent(NamedTuple):
    action: Ints
    luck: Ints
    cell: Ints  # the first word in `Memory.table` of the cell that the action is taken from


class Step(NamedTuple):
    kind: Ints
    source_state: Ints
    slot: Ints
    payoff: Ints  # its first word in `World.payoffs`


class Ending(NamedTuple):
    discount: Reals
    terminated: Mask
    truncated: Mask


class LaneState(NamedTuple):
    """Each shelf has a value for each group of lanes."""

    streams: GroupArray
    homes: GroupArray
    places: GroupArray  # unused with narrow columns
    rows: GroupArray  # of Q, to act from
    intents: GroupArray
    throws: GroupArray
    steps: GroupArray
    aheads: GroupArray  # the first word in `Memory.table` of the row to bootstrap from
    endings: GroupArray


class StaticConfig(NamedTuple):
    """What the phases need of a `Variant`."""

    n_tables: int
    narrow: bool
    detours: bool
    redraws: bool


@inline
def _draw_start(columns: Array, lives: Lives, group: Group, bits: Ints, stream: Stream, on: StaticConfig) -> Outcome:
    first_column, place = read(lives.links, layout.COLUMNS, group), read(lives.links, layout.START_PLACE, group)
    if on.narrow:
        return narrow_outcome(columns, throw(first_column, place, full(bits, 0), bits, layout.NARROW_WORDS))
    start = draw_outcome(columns, first_column, place, full(bits, 0), bits)
    return redrawn(columns, first_column, start, stream, _FOR_START) if on.redraws else start


@inline
def _save(state: Array, group: Group, stream: Stream, place: Ints, row: Ints, action: Ints, luck: Ints) -> None:
    for word in range(len(stream)):
        write(state, layout.STREAM + word, group, stream[word])
    write(state, layout.PLACE, group, place)
    write(state, layout.ROW, group, row)
    write(state, layout.ACTION, group, action)
    write(state, layout.RANDOM_BITS, group, luck)


@inline
def be_born(columns: Array, lives: Lives, group: Group, n_actions: int, on: StaticConfig) -> None:
    """Draw a start state, then a uniform first action."""
    stream, bits = draw_bits(new_stream(read(lives.seeds, 0, group), read(lives.seeds, 1, group)))
    start = _draw_start(columns, lives, group, bits, stream, on)
    stream, luck = draw_bits(stream)
    _save(lives.state, group, stream, start.place, start.row, ((luck >> 12) * n_actions) >> 20, luck)


@inline
def resume(
    columns: Array, lives: Lives, group: Group, first_cell: Ints, walkers: LaneState, at: int, on: StaticConfig
) -> None:
    state, links = lives.state, lives.links
    a, b = read(state, layout.STREAM, group), read(state, layout.STREAM + 1, group)
    walkers.streams[at] = Stream(a, b, read(state, layout.STREAM + 2, group), read(state, layout.STREAM + 3, group))
    first_column, shift = read(links, layout.COLUMNS, group), read(links, layout.NARROW_SHIFT, group)
    walkers.homes[at] = Offsets(first_column, shift, read(links, layout.PAYOFFS, group), first_cell)
    walkers.places[at], walkers.rows[at] = read(state, layout.PLACE, group), read(state, layout.ROW, group)
    never = full(first_cell, 0) == 1
    walkers.endings[at] = Ending(read(lives.settings, layout.GAMMA, group), never, never)
    aim(columns, walkers, at, read(state, layout.ACTION, group), read(state, layout.RANDOM_BITS, group), on)


@inline
def pause(state: Array, group: Group, walkers: LaneState, at: int) -> None:
    action, luck, _ = walkers.intents[at]
    _save(state, group, walkers.streams[at], walkers.places[at], walkers.rows[at], action, luck)


@inline
def aim(columns: Array, walkers: LaneState, at: int, action: Ints, luck: Ints, on: StaticConfig) -> None:
    """Find the alias column that will give the action's outcome."""
    home, pair, place, bits = walkers.homes[at], walkers.rows[at] + action, walkers.places[at], recast(luck)
    walkers.intents[at] = Intent(action, luck, (home.first_cell + pair) * on.n_tables)
    if on.narrow:
        walkers.throws[at] = narrow_throw(home.first_column, home.narrow_shift, pair, bits)
        return
    if on.detours:
        place, action = follow_detours(columns, home.first_column, place, action, bits)
    walkers.throws[at] = throw(home.first_column, place, action, bits, layout.COLUMN_WORDS)


@inline
def move(columns: Array, walkers: LaneState, at: int, on: StaticConfig) -> None:
    home, thrown = walkers.homes[at], walkers.throws[at]
    outcome = narrow_outcome(columns, thrown) if on.narrow else outcome_of(columns, thrown)
    if on.redraws:
        outcome = redrawn(columns, home.first_column, outcome, walkers.streams[at], _FOR_OUTCOME)
    if not on.narrow:
        walkers.places[at] = outcome.place
    walkers.rows[at], walkers.aheads[at] = outcome.row, (home.first_cell + outcome.row) * on.n_tables
    walkers.steps[at] = Step(outcome.kind, outcome.source_state, outcome.slot, 2 * (home.first_kind + outcome.kind))


@inline
def last_pair(walkers: LaneState, at: int, on: StaticConfig) -> Ints:
    """The (observation, action) that the step was taken from, as a cell of the lane's own Q."""
    return walkers.intents[at].cell // on.n_tables - walkers.homes[at].first_cell


@inline
def row_ahead(walkers: LaneState, at: int, on: StaticConfig) -> Ints:
    return walkers.aheads[at] // on.n_tables - walkers.homes[at].first_cell


@inline
def _ends(lives: Lives, group: Group, walkers: LaneState, at: int, taken: int, narrow: bool) -> tuple[Ints, Mask]:
    """Each lane's place, and whether its episode is over. A time limit of 0 is never reached."""
    place = walkers.rows[at] ^ layout.ROW_MASK if narrow else walkers.places[at]
    deadline = read(lives.state, layout.EPISODE_START, group) + read(lives.links, layout.TIME_LIMIT, group)
    return place, (place <= layout.TERMINAL) | (deadline == taken)


@inline
def _restart(
    world: World, lives: Lives, group: Group, walkers: LaneState, at: int, taken: int, on: StaticConfig
) -> tuple[Mask, Mask]:
    """Give a new start to the lanes whose episode is over after `taken` steps. Returns those, and those among them
    that a time limit cut short."""
    row, (place, ended) = walkers.rows[at], _ends(lives, group, walkers, at, taken, on.narrow)
    start = _draw_start(world.columns, lives, group, recast(recast(walkers.intents[at].luck)), walkers.streams[at], on)
    leaves, terminated = place <= layout.TERMINAL, place == layout.TERMINAL
    if not on.narrow:
        walkers.places[at] = where(ended, start.place, place)
    walkers.rows[at] = where(ended, start.row, row)
    walkers.aheads[at] = (walkers.homes[at].first_cell + where(leaves, start.row, row)) * on.n_tables
    discount = where(terminated, 0.0, read(lives.settings, layout.GAMMA, group))
    walkers.endings[at] = Ending(discount, terminated, ended ^ leaves)
    episodes, began = read(lives.state, layout.EPISODES, group), read(lives.state, layout.EPISODE_START, group)
    write(lives.state, layout.EPISODES, group, where(ended, episodes + int(taken <= world.lifespan.steps), episodes))
    write(lives.state, layout.EPISODE_START, group, where(ended, taken, began))
    return ended, ended ^ leaves


@inline
def end_episodes(
    world: World,
    lives: Lives,
    first: Group,
    n_groups: int,
    walkers: LaneState,
    taken: int,
    again: bool,
    on: StaticConfig,
) -> tuple[bool, bool]:
    """Says whether any episode ended, and whether a time limit cut any short. The step after an end must come here
    `again`, to clear `walkers.endings`. One branch serves all groups, since it is hard to predict."""
    ended = truncated = full(first.lane, 0) == 1
    if not again:
        for at in range(n_groups):
            ended |= _ends(lives, nth_group(first.first, at, first.lane), walkers, at, taken, on.narrow)[1]
        if not any_lane(ended):
            return False, False
    for at in range(n_groups):
        over, cut = _restart(world, lives, nth_group(first.first, at, first.lane), walkers, at, taken, on)
        ended, truncated = ended | over, truncated | cut
    return any_lane(ended), any_lane(truncated)
