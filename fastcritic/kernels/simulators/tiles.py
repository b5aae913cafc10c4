"""Sarsa(lambda) with tile coding and replacing traces (Sutton and Barto 2018, section 12.7), for 8 lifetimes at once.

A step does not visit the traces. Each weight is kept as `base + trace * credit`. A trace is set to a `growth` that
rises by 1 / (gamma lambda) a step, in place of all older traces falling, and a lifetime's one `credit` gathers
alpha * error / growth. Before growth costs precision, the credit is paid out and both begin again.
"""

from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, kernel, subroutine
from fastcritic.kernels.elementary import one_where
from fastcritic.kernels.simd.arithmetic import (
    any_lane,
    convert,
    full,
    lane_numbers,
    maximum,
    minimum,
    multiply_add,
    where,
)
from fastcritic.kernels.simd.memory import accumulate, gather_rows, load, new_row, scatter_rows, store
from fastcritic.kernels.simd.types import Array, Ints, Reals
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.frame import LANES, draw_uniform, get, put
from fastcritic.kernels.simulators.life import LIVING, STATUS, TAKEN, Life, begin_episodes, take_step

BLOCK = 4  # actions that are read at once. A tile holds a weight for each action, or with traces a base and a trace
_PAIRS = 2 * BLOCK
GROWTH, CREDIT, WORTH, SUMS = range(4)  # the rows of `numbers`; then more of sums, then Q
FIRST_Q = SUMS + _PAIRS
_USUAL_TILINGS = 8
_MOST_GROWTH, _LEAST_TRACE = 2.0**20, 1e-6


class TileCoder(NamedTuple):
    """The learners of a `Life`."""

    weights: Array
    numbers: Array
    active: Array  # (2 * tilings, lane), flat: where each active tile begins, in the states of even and of odd steps
    traced: Array  # (lane, entry): the weights that have a trace
    n_traced: Array
    lows: Array  # by variable
    scales: Array  # tiles to a unit
    strides: Array
    offsets: Array  # (variable, tiling), in tiles
    n_tiles: int  # along a variable
    n_actions: int
    shift: int  # if the tiles do not all fit, `strides` hash their numbers, of which the top bits are kept
    tile_size: int
    tiling_size: int
    step_size: float
    gamma: float
    epsilon: float
    trace_rate: float


@inline
def _find_tiles(life: Life, coder: TileCoder, first: int, n_tilings: int) -> None:
    lane = lane_numbers(LANES)
    for tiling in range(n_tilings):
        put(coder.active, first + tiling, full(lane, 0))
    for variable in range(len(coder.lows)):
        scaled = (get(life.frame, life.rows.after + variable) - coder.lows[variable]) * coder.scales[variable]
        place = convert(minimum(maximum(scaled, 0.0), coder.n_tiles - 2.0**-10), np.float32)
        stride = coder.strides[variable]
        for tiling in range(n_tilings):
            tile = convert(place + coder.offsets[np.uint64(variable), np.uint64(tiling)], lane)
            put(coder.active, first + tiling, get(coder.active, first + tiling) + tile * stride)
    begins = lane * (n_tilings * coder.tiling_size)
    for tiling in range(n_tilings):
        tile = get(coder.active, first + tiling) >> coder.shift
        put(coder.active, first + tiling, begins + tile * coder.tile_size)
        begins += coder.tiling_size


@inline
def _sum_tiles(coder: TileCoder, first: int, n_tilings: int, within: int, like: Ints) -> None:
    """Into SUMS, each lane's sum over its active tiles of as many entries as `like` has."""
    for lane in range(LANES):
        total = load(coder.weights, within + coder.active[np.uint64(first * LANES + lane)], like)
        for tiling in range(first + 1, first + n_tilings):
            total += load(coder.weights, within + coder.active[np.uint64(tiling * LANES + lane)], like)
        store(coder.numbers, SUMS * LANES + lane * len(like), total)


@inline
def _read_values(coder: TileCoder, first: int, n_tilings: int) -> None:
    numbers, lane, credit = coder.numbers, lane_numbers(LANES), get(coder.numbers, CREDIT)
    bases, traces = new_row(credit, BLOCK), new_row(credit, BLOCK)
    for action in range(0, coder.n_actions, BLOCK):
        if coder.trace_rate > 0.0:
            _sum_tiles(coder, first, n_tilings, 2 * action, lane_numbers(_PAIRS))
            gather_rows(numbers, lane * _PAIRS + SUMS * LANES, (bases, traces))
            for each in range(BLOCK):
                bases[each] = multiply_add(traces[each], credit, bases[each])
        else:
            _sum_tiles(coder, first, n_tilings, action, lane_numbers(BLOCK))
            gather_rows(numbers, lane * BLOCK + SUMS * LANES, (bases,))
        for each in range(BLOCK):
            put(numbers, FIRST_Q + action + each, bases[each])


@inline
def _choose(life: Life, coder: TileCoder, draw: Reals) -> tuple[Reals, Reals]:
    """The epsilon-greedy action, and its Q. On most steps no lane explores, has a tie or lacks an action."""
    chosen, best, gap = full(draw, 0.0), get(coder.numbers, FIRST_Q), get(life.frame, life.rows.legal)
    for action in range(1, coder.n_actions):
        value = get(coder.numbers, FIRST_Q + action)
        gap = minimum(minimum(abs(value - best), gap), get(life.frame, life.rows.legal + action))
        chosen, best = where(value > best, float(action), chosen), maximum(value, best)
    if any_lane((gap == 0.0) | (draw < coder.epsilon)):
        return _choose_at_random(life, coder, draw)
    return chosen, best


@inline
def _choose_at_random(life: Life, coder: TileCoder, draw: Reals) -> tuple[Reals, Reals]:
    """Among the legal actions that are best, or in a lane that explores, all the legal ones."""
    frame, numbers, explores = life.frame, coder.numbers, draw < coder.epsilon
    best, count = full(draw, -np.inf), full(draw, 0.0)
    for action in range(coder.n_actions):
        value = where(explores, 0.0, get(numbers, FIRST_Q + action))
        is_legal = get(frame, life.rows.legal + action) > 0.0
        count = where(is_legal & (value > best), 1.0, count + one_where(is_legal & (value == best), draw))
        best = where(is_legal, maximum(value, best), best)
    pick = count * (draw - where(explores, full(draw, 0.0), coder.epsilon))  # what is left of the draw is still uniform
    unit = where(explores, full(draw, coder.epsilon), 1.0 - coder.epsilon)
    chosen, worth = full(draw, 0.0), get(numbers, FIRST_Q)
    for action in range(coder.n_actions):
        value = get(numbers, FIRST_Q + action)
        is_next = (get(frame, life.rows.legal + action) > 0.0) & (explores | (value == best)) & (pick >= 0.0)
        chosen, worth = where(is_next, float(action), chosen), where(is_next, value, worth)
        pick = where(is_next, pick - unit, pick)
    return chosen, worth


@subroutine
def _pay_out(coder: TileCoder, lane: int, kept: float) -> None:
    """Move a lifetime's credit into its weights. Its traces are multiplied by `kept`, and the least are dropped."""
    weights, traced, credit, count = coder.weights, coder.traced, coder.numbers[CREDIT, lane], 0
    for entry in range(coder.n_traced[lane]):
        cell = traced[np.uint64(lane), np.uint64(entry)]
        trace = weights[np.uint64(cell + 1)]
        weights[cell] += trace * credit
        weights[np.uint64(cell + 1)] = trace * kept if trace * kept > _LEAST_TRACE else 0.0
        if trace * kept > _LEAST_TRACE:
            traced[lane, count], count = cell, count + 1
    coder.n_traced[lane], coder.numbers[GROWTH, lane], coder.numbers[CREDIT, lane] = count, 1.0, 0.0


@inline
def _one_step_update(coder: TileCoder, first: int, n_tilings: int, action: Ints, chosen: Ints, error: Reals) -> Reals:
    """For the action taken where the tiles from `first` were active. Returns what that adds to the next action's Q."""
    change, shared = coder.step_size * error, full(action, 0)
    for tiling in range(n_tilings):
        cell = get(coder.active, first + tiling) + action
        accumulate(coder.weights, cell, change)
        shared = where(cell == get(coder.active, n_tilings - first + tiling) + chosen, shared + 1, shared)
    return change * convert(shared, change)


@inline
def _traced_update(coder: TileCoder, first: int, n_tilings: int, action: Ints, target: Reals) -> Reals:
    """Likewise, with traces. Returns the TD error."""
    growth, credit, count = get(coder.numbers, GROWTH), get(coder.numbers, CREDIT), get(coder.n_traced, 0)
    error, pair, cell = target, new_row(target, 2), new_row(action, 1)
    lists = lane_numbers(LANES) * coder.traced.shape[1]
    for tiling in range(first, first + n_tilings):
        cell[0] = get(coder.active, tiling) + 2 * action
        gather_rows(coder.weights, cell[0], (pair,))
        scatter_rows(coder.traced, lists + count, (cell,))
        weight, count = multiply_add(pair[1], credit, pair[0]), where(pair[1] == 0.0, count + 1, count)
        error, pair[0], pair[1] = error - weight, weight - growth * credit, growth
        scatter_rows(coder.weights, cell[0], (pair,))
    put(coder.n_traced, 0, count)
    put(coder.numbers, CREDIT, credit + coder.step_size * error / growth)
    put(coder.numbers, GROWTH, growth * (1.0 / coder.trace_rate))
    return error


@inline
def _learn(frame: Array, coder: TileCoder, first: int, n_tilings: int, chosen: Reals, worth: Reals) -> Reals:
    """From the step just taken. Without traces, returns the Q of the next action after that, to be kept as WORTH."""
    numbers, action = coder.numbers, convert(get(frame, at.ACTION), np.uint32)
    target = get(frame, at.REWARD) + where(get(frame, at.TERMINATED) > 0.0, 0.0, coder.gamma * worth)
    if coder.trace_rate == 0.0:
        error = target - get(numbers, WORTH)
        worth += _one_step_update(coder, first, n_tilings, action, convert(chosen, action), error)
    else:
        error = _traced_update(coder, first, n_tilings, action, target)
        is_due = (get(frame, at.ENDED) > 0.0) | (get(numbers, GROWTH) > _MOST_GROWTH)
        for lane in range(LANES if any_lane(is_due) else 0):
            if frame[at.ENDED, lane] or numbers[GROWTH, lane] > _MOST_GROWTH:
                _pay_out(coder, lane, 0.0 if frame[at.ENDED, lane] else 1.0 / numbers[GROWTH, lane])
    put(frame, at.NAN_GUARD, get(frame, at.NAN_GUARD) + where(get(frame, at.WEIGHT) > 0.0, 0.0 * error, 0.0))
    return worth


@inline
def _take_turns(life: Life, coder: TileCoder, until: int, n_tilings: int) -> None:
    """A turn is a step, or a choice in new start states."""
    frame, is_starting = life.frame, life.clock[TAKEN] == 0
    while life.clock[STATUS] == LIVING and (is_starting or life.clock[TAKEN] < until):
        has_ended = False
        if is_starting:
            begin_episodes(life)
        else:
            has_ended = take_step(life)
        first = (life.clock[TAKEN] & 1) * n_tilings
        chooses = get(frame, at.ENDED) >= 1.0 * is_starting
        _find_tiles(life, coder, first, n_tilings)
        _read_values(coder, first, n_tilings)
        chosen, worth = _choose(life, coder, draw_uniform(life.counters, at.OF_LEARNER, chooses))
        if is_starting:
            chosen = where(chooses, chosen, get(frame, at.ACTION))
            worth = where(chooses, worth, get(coder.numbers, WORTH))
        else:
            worth = _learn(frame, coder, n_tilings - first, n_tilings, chosen, worth)
        put(frame, at.ACTION, chosen)
        put(coder.numbers, WORTH, worth)
        is_starting = has_ended


@kernel
def live(life: Life, coder: TileCoder, until: int) -> None:
    """Go on to step `until`, or to the end of life. The usual number of tilings gets loops that are unrolled."""
    if coder.offsets.shape[1] == _USUAL_TILINGS:
        _take_turns(life, coder, until, _USUAL_TILINGS)
    else:
        _take_turns(life, coder, until, coder.offsets.shape[1])
