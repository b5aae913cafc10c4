"""Sarsa(lambda) with tile coding and replacing traces (Sutton and Barto 2018, section 12.7), for 8 lifetimes at once.

A step does not visit the traces. Each weight is kept as `base + trace * credit`. A trace is set to a `growth` that
rises by 1 / (gamma lambda) a step, in place of all older traces falling, and a lifetime's one `credit` gathers
alpha * error / growth. Before growth costs precision, the credit is paid out and both begin again.
"""

from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, kernel, subroutine
from fastcritic.kernels.elementary import one_where
from fastcritic.kernels.simd.arithmetic import convert, full, lane_numbers, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.memory import gather_rows, load, new_row, store
from fastcritic.kernels.simd.types import Array, Reals
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.frame import LANES, draw_uniform, get, put
from fastcritic.kernels.simulators.life import LIVING, STATUS, TAKEN, Life, begin_episodes, take_step

BLOCK = 4  # a tile holds the bases of so many actions, then their traces, and so on
GROWTH, CREDIT, TARGET, ERROR, CHOSEN, SUMS = range(6)  # the rows of `numbers`; then BLOCK of sums, then Q
FIRST_Q = SUMS + BLOCK
_USUAL_TILINGS = 8
_MOST_GROWTH, _LEAST_TRACE = 2.0**20, 1e-6


class TileCoder(NamedTuple):
    """The learners of a `Life`."""

    weights: Array
    numbers: Array
    active: Array  # (2 * tilings, lane), flat: where each active tile begins, in the states of even and of odd steps
    traced: Array  # (lifetime, entry): the weights that have a trace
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
def _cell(coder: TileCoder, first: int, tiling: int, lane: int) -> int:
    return coder.active[np.uint64((first + tiling) * LANES + lane)]


@inline
def _sum_tiles(coder: TileCoder, first: int, n_tilings: int, lane: int, within: int) -> Reals:
    block = lane_numbers(BLOCK)
    total = load(coder.weights, within + _cell(coder, first, 0, lane), block)
    for tiling in range(1, n_tilings):
        total += load(coder.weights, within + _cell(coder, first, tiling, lane), block)
    return total


@inline
def _read_values(life: Life, coder: TileCoder, first: int, n_tilings: int) -> None:
    numbers = coder.numbers
    values = new_row(get(numbers, SUMS), BLOCK)
    for action in range(0, coder.n_actions, BLOCK):
        for lane in range(life.lifetimes):
            total = _sum_tiles(coder, first, n_tilings, lane, 2 * action)
            if coder.trace_rate > 0.0:
                traces = _sum_tiles(coder, first, n_tilings, lane, 2 * action + BLOCK)
                total = multiply_add(traces, numbers[CREDIT, np.uint64(lane)], total)
            store(numbers, SUMS * LANES + lane * BLOCK, total)
        gather_rows(numbers, lane_numbers(LANES) * BLOCK + SUMS * LANES, (values,))
        for each in range(BLOCK):
            put(numbers, FIRST_Q + action + each, values[each])


@inline
def _choose(life: Life, coder: TileCoder, draw: Reals) -> Reals:
    """Epsilon-greedy among the legal actions, with ties broken at random. Sets CHOSEN, and returns its Q."""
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
    put(numbers, CHOSEN, chosen)
    return worth


@subroutine
def _pay_out(coder: TileCoder, lane: int, kept: float) -> None:
    """Move a lifetime's credit into its weights. Its traces are multiplied by `kept`, and the least are dropped."""
    weights, count = coder.weights, 0
    for entry in range(coder.n_traced[lane]):
        cell = coder.traced[lane, entry]
        weights[cell] += weights[cell + BLOCK] * coder.numbers[CREDIT, lane]
        trace = weights[cell + BLOCK] * kept
        weights[cell + BLOCK] = trace if trace > _LEAST_TRACE else 0.0
        coder.traced[lane, count] = cell
        count += trace > _LEAST_TRACE
    coder.n_traced[lane], coder.numbers[GROWTH, lane], coder.numbers[CREDIT, lane] = count, 1.0, 0.0


@inline
def _update(coder: TileCoder, lane: int, first: int, n_tilings: int, action: int) -> None:
    """One lifetime's weights, for the action that it took where the tiles from `first` were active."""
    weights, numbers, value, own = coder.weights, coder.numbers, 0.0, np.uint64(lane)
    within, tilings = 2 * action - (action & (BLOCK - 1)), range(n_tilings)
    if coder.trace_rate == 0.0:
        for tiling in tilings:
            value += weights[np.uint64(within + _cell(coder, first, tiling, lane))]
        error = numbers[ERROR, own] = numbers[TARGET, own] - value
        for tiling in tilings:
            weights[np.uint64(within + _cell(coder, first, tiling, lane))] += coder.step_size * error
        return
    growth, credit, count = numbers[GROWTH, own], numbers[CREDIT, own], coder.n_traced[own]
    for tiling in tilings:
        cell = np.uint64(within + _cell(coder, first, tiling, lane))
        trace = weights[cell + np.uint64(BLOCK)]
        weight = weights[cell] + trace * credit
        weights[cell], weights[cell + np.uint64(BLOCK)] = weight - growth * credit, growth
        coder.traced[own, np.uint64(count)] = cell
        count, value = count + (trace == 0.0), value + weight
    numbers[ERROR, own], coder.n_traced[own] = numbers[TARGET, own] - value, count


@inline
def _learn(life: Life, coder: TileCoder, first: int, n_tilings: int) -> None:
    frame, numbers = life.frame, coder.numbers
    for lane in range(life.lifetimes):
        _update(coder, lane, first, n_tilings, int(frame[at.ACTION, np.uint64(lane)]))
    error, growth = get(numbers, ERROR), get(numbers, GROWTH)
    put(frame, at.NAN_GUARD, get(frame, at.NAN_GUARD) + where(get(frame, at.WEIGHT) > 0.0, 0.0 * error, 0.0))
    if coder.trace_rate > 0.0:
        put(numbers, CREDIT, get(numbers, CREDIT) + coder.step_size * error / growth)
        put(numbers, GROWTH, growth * (1.0 / coder.trace_rate))
        for lane in range(life.lifetimes):
            if frame[at.ENDED, np.uint64(lane)] or numbers[GROWTH, np.uint64(lane)] > _MOST_GROWTH:
                _pay_out(coder, lane, 0.0 if frame[at.ENDED, lane] else 1.0 / numbers[GROWTH, lane])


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
        _read_values(life, coder, first, n_tilings)
        worth = _choose(life, coder, draw_uniform(life.counters, at.OF_LEARNER, chooses))
        if not is_starting:
            ahead = where(get(frame, at.TERMINATED) > 0.0, 0.0, coder.gamma * worth)
            put(coder.numbers, TARGET, get(frame, at.REWARD) + ahead)
            _learn(life, coder, n_tilings - first, n_tilings)
        put(frame, at.ACTION, where(chooses, get(coder.numbers, CHOSEN), get(frame, at.ACTION)))
        is_starting = has_ended


@kernel
def live(life: Life, coder: TileCoder, until: int) -> None:
    """Go on to step `until`, or to the end of life. The usual number of tilings gets loops that are unrolled."""
    if coder.offsets.shape[1] == _USUAL_TILINGS:
        _take_turns(life, coder, until, _USUAL_TILINGS)
    else:
        _take_turns(life, coder, until, coder.offsets.shape[1])
