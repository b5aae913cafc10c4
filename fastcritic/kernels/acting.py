"""The phases of a step that deal with the world: taking an action, drawing its outcome, and ending an episode.

`at` numbers a group of lanes. A step spends one draw of 32 random bits: they pick the action, their
`next_lattice_point` picks the outcome, and the one after that any new start.
"""

from typing import Any

from fastcritic.kernels import layout, outcomes
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lane_state import Arrival, Choice, EpisodeEnd, LaneState, Offsets, StaticConfig, Totals
from fastcritic.kernels.layout import Group, LifetimeArrays, World, nth_group, read, write
from fastcritic.kernels.outcomes import DrawnOutcome, draw_outcome, narrow_outcome, redrawn
from fastcritic.kernels.random import Stream, draw_bits, new_stream, next_lattice_point
from fastcritic.kernels.returns import is_scored
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, where
from fastcritic.kernels.simd.memory import gather
from fastcritic.kernels.simd.types import Array, Ints, Mask

_FOR_OUTCOME, _FOR_START = range(2)  # the purposes of a side stream


@inline
def _draw_start(
    columns: Array, lives: LifetimeArrays, group: Group, bits: Ints, stream: Stream, config: StaticConfig
) -> DrawnOutcome:
    first_column, address = read(lives.links, layout.COLUMNS, group), read(lives.links, layout.START_ADDRESS, group)
    if config.narrow:
        draw = outcomes.alias_draw(first_column, address, full(bits, 0), bits, layout.NARROW_WORDS)
        return narrow_outcome(columns, draw)
    start = draw_outcome(columns, first_column, address, full(bits, 0), bits)
    return redrawn(columns, first_column, start, stream, _FOR_START, config.redraws)


@inline
def _write_position(state: Array, group: Group, stream: Stream, address: Ints, row: Ints, choice: Choice) -> None:
    """Note in `LifetimeArrays.state` where each lifetime is, and what it is about to do."""
    for word in range(len(stream)):
        write(state, layout.STREAM + word, group, stream[word])
    write(state, layout.ADDRESS, group, address)
    write(state, layout.ROW, group, row)
    write(state, layout.ACTION, group, choice.action)
    write(state, layout.RANDOM_BITS, group, choice.random_bits)


@inline
def _uniform_legal_action(legal: Array, first_cell: Ints, n_actions: int, bits: Ints) -> Ints:
    count = action = seen = full(bits, 0)
    for each in range(n_actions):
        count = count + gather(legal, first_cell + each)
    rank = ((bits >> 12) * count) >> 20
    for each in range(n_actions):
        seen = seen + gather(legal, first_cell + each)
        action = where(seen <= rank, action + 1, action)
    return action


@inline
def begin_life(world: World, lives: LifetimeArrays, group: Group, n_actions: int, config: StaticConfig) -> None:
    """Draw a start state, and then a uniform first action."""
    stream, bits = draw_bits(new_stream(read(lives.seeds, 0, group), read(lives.seeds, 1, group)))
    start = _draw_start(world.columns, lives, group, bits, stream, config)
    stream, bits = draw_bits(stream)
    action = ((bits >> 12) * n_actions) >> 20
    if config.masked:
        action = _uniform_legal_action(world.legal, read(lives.links, layout.LEGAL, group) + start.row, n_actions, bits)
    _write_position(lives.state, group, stream, start.address, start.row, Choice(action, bits, start.row + action))


@inline
def resume(lives: LifetimeArrays, table: Array, group: Group, lanes: LaneState, at: int, config: StaticConfig) -> Any:
    """Take up the lifetimes where `begin_life` or `pause` left them. Returns the next action and its random bits."""
    state, links, never = lives.state, lives.links, full(group.lane, 0) == 1
    a, b = read(state, layout.STREAM, group), read(state, layout.STREAM + 1, group)
    lanes.streams[at] = Stream(a, b, read(state, layout.STREAM + 2, group), read(state, layout.STREAM + 3, group))
    first_column, shift = read(links, layout.COLUMNS, group), read(links, layout.NARROW_SHIFT, group)
    first_cell = group.lane * (table.shape[1] // config.n_tables)
    lanes.offsets[at] = Offsets(first_column, shift, read(links, layout.PAYOFFS, group), first_cell)
    lanes.addresses[at] = read(state, layout.ADDRESS, group)
    lanes.rows[at] = read(state, layout.ROW, group)
    lanes.ends[at] = EpisodeEnd(read(lives.settings, layout.GAMMA, group), never, never)
    nan_guard = convert(read(lives.sums, layout.NAN_GUARD, group), table)
    lanes.totals[at] = Totals(read(lives.sums, layout.TOTAL, group), nan_guard)
    lanes.alive[at] = is_scored(lives, group)
    return read(state, layout.ACTION, group), read(state, layout.RANDOM_BITS, group)


@inline
def pause(lives: LifetimeArrays, group: Group, lanes: LaneState, at: int) -> None:
    """Write the lifetimes back to their arrays, for a later call to `resume`."""
    _write_position(lives.state, group, lanes.streams[at], lanes.addresses[at], lanes.rows[at], lanes.choices[at])
    write(lives.sums, layout.TOTAL, group, lanes.totals[at].fitness)
    write(lives.sums, layout.NAN_GUARD, group, convert(lanes.totals[at].nan_guard, lives.sums))


@inline
def take_action(columns: Array, lanes: LaneState, at: int, action: Ints, bits: Ints, config: StaticConfig) -> None:
    """Note the action that `bits` picked, and find the alias column that will give its outcome."""
    offsets, pair, address = lanes.offsets[at], lanes.rows[at] + action, lanes.addresses[at]
    lanes.choices[at] = Choice(action, bits, (offsets.first_cell + pair) * config.n_tables)
    bits = next_lattice_point(bits)
    if config.narrow:
        lanes.draws[at] = outcomes.narrow_alias_draw(offsets.first_column, offsets.narrow_shift, pair, bits)
        return
    if config.detours:
        address, action = outcomes.follow_detours(columns, offsets.first_column, address, action, bits)
    lanes.draws[at] = outcomes.alias_draw(offsets.first_column, address, action, bits, layout.COLUMN_WORDS)


@inline
def draw_next_state(columns: Array, lanes: LaneState, at: int, config: StaticConfig) -> None:
    """s' ~ p(. | s, a)."""
    offsets, draw = lanes.offsets[at], lanes.draws[at]
    outcome = narrow_outcome(columns, draw) if config.narrow else outcomes.outcome_of(columns, draw)
    outcome = redrawn(columns, offsets.first_column, outcome, lanes.streams[at], _FOR_OUTCOME, config.redraws)
    if not config.narrow:
        lanes.addresses[at] = outcome.address
    lanes.rows[at] = outcome.row
    lanes.ahead_words[at] = (offsets.first_cell + outcome.row) * config.n_tables
    payoff = 2 * (offsets.first_kind + outcome.kind)
    lanes.arrivals[at] = Arrival(outcome.kind, outcome.source_state, outcome.slot, payoff)


@inline
def _is_over(
    lives: LifetimeArrays, group: Group, lanes: LaneState, at: int, taken: int, narrow: bool
) -> tuple[Ints, Mask]:
    """Each lane's address, and whether its episode is over. A time limit of 0 is never reached."""
    address = lanes.rows[at] ^ layout.ROW_MASK if narrow else lanes.addresses[at]
    deadline = read(lives.state, layout.EPISODE_START, group) + read(lives.links, layout.TIME_LIMIT, group)
    return address, (address <= layout.TERMINAL) | (deadline == taken)


@inline
def _restart(
    world: World, lives: LifetimeArrays, group: Group, lanes: LaneState, at: int, taken: int, config: StaticConfig
) -> tuple[Mask, Mask]:
    """Give a new start to the lanes whose episode is over. Returns those, and those that a time limit cut short."""
    address, over = _is_over(lives, group, lanes, at, taken, config.narrow)
    bits = next_lattice_point(next_lattice_point(lanes.choices[at].random_bits))
    start, row = _draw_start(world.columns, lives, group, bits, lanes.streams[at], config), lanes.rows[at]
    if not config.narrow:
        lanes.addresses[at] = where(over, start.address, address)
    lanes.rows[at] = where(over, start.row, row)

    # After a jump, Q bootstraps from the new start. After a time limit, it does so from where the step led.
    left, terminated = address <= layout.TERMINAL, address == layout.TERMINAL
    lanes.ahead_words[at] = (lanes.offsets[at].first_cell + where(left, start.row, row)) * config.n_tables
    discount = where(terminated, 0.0, read(lives.settings, layout.GAMMA, group))
    lanes.ends[at] = EpisodeEnd(discount, terminated, over ^ left)

    episodes, began = read(lives.state, layout.EPISODES, group), read(lives.state, layout.EPISODE_START, group)
    write(lives.state, layout.EPISODES, group, where(over, episodes + int(taken <= world.lifespan.steps), episodes))
    write(lives.state, layout.EPISODE_START, group, where(over, taken, began))
    return over, over ^ left


@inline
def end_episodes(
    world: World,
    lives: LifetimeArrays,
    first: Group,
    n_groups: int,
    lanes: LaneState,
    taken: int,
    after_an_end: bool,
    config: StaticConfig,
) -> tuple[bool, bool]:
    """Restart the lanes of all groups whose episode is over after `taken` steps. Returns whether there were any, and
    whether a time limit cut any short.

    One branch serves all groups, since it is hard to predict. The step `after_an_end` takes it too, to clear the flags.
    """
    any_over = any_truncated = full(first.lane, 0) == 1
    if not after_an_end:
        for at in range(n_groups):
            any_over |= _is_over(lives, nth_group(first, at), lanes, at, taken, config.narrow)[1]
        if not any_lane(any_over):
            return False, False
    for at in range(n_groups):
        over, truncated = _restart(world, lives, nth_group(first, at), lanes, at, taken, config)
        any_over, any_truncated = any_over | over, any_truncated | truncated
    return any_lane(any_over), any_lane(any_truncated)
