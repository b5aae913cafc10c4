"""The backward sweep of Dabney and Barto (2010): the derivative of the sum of the fitness values at the end
of a lifetime of Expected SARSA, with the trajectory held fixed. It undoes the forward updates as it goes."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.lanes import (
    Array,
    Ints,
    Mask,
    Reals,
    Row,
    add_rows,
    any_lane,
    as_bits,
    convert,
    from_bits,
    full,
    gather,
    gather_rows,
    is_single,
    lane_numbers,
    load,
    maximum,
    multiply_add,
    new_row,
    new_shelf,
    scatter_rows,
    where,
)
from fastcritic.kernels.layout import Adjoint, Group, Lives, Memory, Records, Rewind, Variant, nth_group, read, write
from fastcritic.kernels.numerics import SMALLEST_DOUBLE, SMALLEST_SINGLE
from fastcritic.kernels.policy import softmax
from fastcritic.kernels.schedule import Rates, any_scheduled, rates_at
from fastcritic.kernels.update import tape_value, tape_word

_LN_2 = math.log(2)
_HALVINGS = 32  # a lane whose adjoints pass 2**_HALVINGS is scaled down by as much


@inline
def _negligible(like: Reals) -> float:
    """Well above the subnormals, since an adjoint is next multiplied by small probabilities."""
    return SMALLEST_SINGLE * 2.0**32 if is_single(like) else SMALLEST_DOUBLE * 2.0**200


@inline
def _drop_negligible(adjoint: Reals) -> Reals:
    return where(abs(adjoint) < _negligible(adjoint), 0.0, adjoint)


@inline
def _halved(adjoint: float, like: Reals) -> float:
    """Dropped in time, or one that is never renewed would be halved down into the subnormals."""
    smaller = adjoint * 2.0**-_HALVINGS
    return 0.0 if abs(smaller) < _negligible(like) else smaller


@inline
def _undo_update(table: Array, records: Records, entry: int, age: int, pair: Row, like: Ints) -> Ints:
    cell = load(records.tape, tape_word(records.tape, entry, layout.TAPE_CELLS + age), like)
    for which in range(2):
        pair[which] = load(records.tape_values, tape_value(records.tape_values, entry, age, which), like)
    scatter_rows(table, 2 * cell, (pair,))
    return cell


@inline
def _undo_trace(
    table: Array, adjoints: Array, records: Records, entry: int, decay: Reals, like: Ints
) -> tuple[Reals, Reals]:
    """Undo the updates of older cells, oldest first, and return their adjoints' trace-weighted sums."""
    reach = load(records.tape, tape_word(records.tape, entry, records.tape.shape[1] - 1), like)
    oldest = 0
    while any_lane(reach > oldest):
        oldest += 1
    pair = new_row(decay, 2)
    for_q = for_f = full(decay, 0.0)
    for age in range(oldest, 0, -1):
        gather_rows(adjoints, 2 * _undo_update(table, records, entry, age, pair, like), (pair,))
        for_q = where(reach >= age, decay * (for_q + _drop_negligible(pair[0])), 0.0)
        for_f = where(reach >= age, decay * (for_f + _drop_negligible(pair[1])), 0.0)
    return for_q, for_f


@inline
def _credit(rewards: Array, lane: Ints, kind: Ints, derivative: Reals, steps: float) -> None:
    wide = convert(derivative, rewards)
    pair = new_row(wide, 2)
    pair[0], pair[1] = wide, full(wide, steps)
    add_rows(rewards, 2 * (lane * rewards.shape[1] + kind), (pair,))


@inline
def _scale_down(adjoint: Adjoint, large: Mask, lanes: Group, like: Reals) -> None:
    """By a power of two, which keeps the direction exact however far the adjoints grow."""
    gauges = adjoint.gauges
    halvings = read(gauges, layout.HALVINGS, lanes)
    factor = where(large, full(halvings, 2.0**-_HALVINGS), 1.0)
    write(gauges, layout.FACTOR, lanes, factor)
    write(gauges, layout.SCALE, lanes, read(gauges, layout.SCALE, lanes) * factor)
    write(gauges, layout.PEAK, lanes, read(gauges, layout.PEAK, lanes) * factor)
    write(gauges, layout.HALVINGS, lanes, where(large, halvings + _HALVINGS, halvings))
    for lane in range(lanes.first, lanes.first + len(lanes.lane)):
        if gauges[layout.FACTOR, lane] < 1.0:
            for cell in range(adjoint.table.shape[1]):
                adjoint.table[lane, cell] = _halved(adjoint.table[lane, cell], like)
            for kind in range(adjoint.rewards.shape[1]):
                adjoint.rewards[lane, kind, 0] = _halved(adjoint.rewards[lane, kind, 0], halvings)


@inline
def through_softmax(q: Row, f: Row, weights: Row, sharpness: Reals, pulls: tuple[Reals, Reals, Reals]) -> None:
    """Replace the rows q and f by the derivatives, with respect to them, of p.(on_q * q + on_f * f), where
    p = softmax(q). `into_f` stands for `on_f` in the derivative for f, and is 0 where f is a fixed guide."""
    on_q, on_f, into_f = pulls
    mass, mean_q = softmax(q, sharpness, weights)
    share, mean_f, mean = 1.0 / mass, full(mass, -0.0), full(mass, -0.0)
    for action in range(len(q)):
        weights[action] = weights[action] * share
        mean_f = multiply_add(weights[action], f[action], mean_f)
    for action in range(len(q)):  # centred twice, or rounding would swamp the terms of a sharp policy
        q[action] = multiply_add(on_q, q[action] - mean_q, on_f * (f[action] - mean_f))
        mean = multiply_add(weights[action], q[action], mean)
    inverse_tau = sharpness * _LN_2
    for action in range(len(q)):
        q[action] = weights[action] * multiply_add(q[action] - mean, inverse_tau, on_q)
        f[action] = weights[action] * into_f


@inline
def _assign_rows(adjoints: Array, row: Ints, q: Row, f: Row, keep: Mask) -> None:
    """The report's appendix overwrites the row where the chain rule adds to it."""
    old_q, old_f = new_row(q[0], q), new_row(q[0], q)
    gather_rows(adjoints, row, (old_q, old_f))
    for action in range(len(q)):
        q[action], f[action] = where(keep, old_q[action], q[action]), where(keep, old_f[action], f[action])
    scatter_rows(adjoints, row, (q, f))


@inline
def _credit_next(adjoint: Adjoint, lanes: Group, cell: Ints, kind: Ints, rate: Reals) -> None:
    """The appendix credits the step after this one, from the row that it has just overwritten."""
    gauges = adjoint.gauges
    next_cell = convert(as_bits(read(gauges, layout.NEXT_CELL, lanes)), cell)
    next_kind = convert(as_bits(read(gauges, layout.NEXT_KIND, lanes)), kind)
    derivative = read(gauges, layout.NEXT_RATE, lanes) * convert(gather(adjoint.table, 2 * next_cell), gauges)
    _credit(adjoint.rewards, lanes.lane, next_kind, derivative, 0.0)
    write(gauges, layout.NEXT_CELL, lanes, from_bits(convert(cell, np.uint64)))
    write(gauges, layout.NEXT_KIND, lanes, from_bits(convert(kind, np.uint64)))
    write(gauges, layout.NEXT_RATE, lanes, convert(rate, gauges))


@functools.cache
def backward_loop(variant: Variant) -> Callable[[Lives, Memory, Records, Adjoint, Rewind], None]:
    n_actions, n_lanes, most_groups, traces = variant.n_actions, variant.n_lanes, variant.most_groups, variant.traces
    n_signals = len(variant.signals.outputs) if variant.signals else 0
    motivated = n_signals > 0

    def rewind(lives: Lives, memory: Memory, records: Records, adjoint: Adjoint, span: Rewind) -> None:
        table, tape, settings, gauges = memory.table, records.tape, lives.settings, adjoint.gauges
        lane, n_groups = lane_numbers(n_lanes), table.shape[0] // n_lanes if most_groups > 1 else 1
        real = convert(lane, table)
        pair, weights = new_row(real, 2), new_row(real, n_actions)
        rates, pulls = new_shelf(Rates(real, real), most_groups), new_shelf((real, real, real), most_groups)
        action_rows, rows = new_shelf((weights, weights), most_groups), new_shelf(lane, most_groups)
        literals, peaks = new_shelf((lane, real), most_groups), new_shelf(real, most_groups)
        larges, scheduled = new_shelf(real, most_groups), False
        for at in range(n_groups):
            scheduled |= any_scheduled(settings, nth_group(span.first, at, lane))
            peaks[at] = full(real, 0.0)

        for now in range(span.end - 1, span.begin - 1, -1):
            first_entry, any_large = (now - span.tape_start) * n_groups, False
            if scheduled or now == span.end - 1:
                for at in range(n_groups):
                    rates[at] = rates_at(settings, nth_group(span.first, at, lane), now, scheduled)

            for at in range(n_groups):  # undo the update, and credit its reward
                group, lanes, entry = nth_group(span.first, at, lane), nth_group(0, at, lane), first_entry + at
                for_q = for_f = full(real, -0.0)
                if traces:
                    decay = read(settings, layout.TRACE_DECAY, group)
                    for_q, for_f = _undo_trace(table, adjoint.table, records, entry, decay, lane)
                cell, alpha = _undo_update(table, records, entry, 0, pair, lane), rates[at].alpha
                gather_rows(adjoint.table, 2 * cell, (pair,))
                own_q, own_f = _drop_negligible(pair[0]), _drop_negligible(pair[1])
                error_q, error_f = alpha * (own_q + for_q), alpha * (own_f + for_f)
                pair[0], pair[1] = own_q - error_q, own_f - error_f
                scatter_rows(adjoint.table, 2 * cell, (pair,))

                ahead = load(tape, tape_word(tape, entry, layout.TAPE_AHEAD), lane)
                rows[at] = row = (ahead >> 1) << 1
                if span.form != layout.EXACT:
                    correction = gather(adjoint.visits, row + 1) / gather(adjoint.visits, 2 * cell)
                    error_q, error_f, literals[at] = error_q * correction, error_f * correction, (cell, correction)
                kind = load(tape, tape_word(tape, entry, layout.TAPE_KIND), lane)
                _credit(
                    adjoint.rewards, lanes.lane, kind, full(real, 0.0) if span.form == layout.LITERAL else error_q, 1.0
                )
                if motivated:
                    for signal in range(n_signals):
                        value = load(records.tape_signals, tape_word(records.tape_signals, entry, signal), lane)
                        last_kinds = full(kind, adjoint.rewards.shape[1] - n_signals + signal)
                        _credit(adjoint.rewards, lanes.lane, last_kinds, error_q * value, 0.0)

                discount = where((ahead & 1) == 1, 0.0, read(settings, layout.GAMMA, group))
                scale = _drop_negligible(convert(read(gauges, layout.SCALE, lanes), real))
                on_f = where(read(settings, layout.GUIDED, group) == 0.0, discount * error_f, scale)
                pulls[at], peaks[at] = (discount * error_q, on_f, discount * error_f), maximum(peaks[at], abs(own_q))
                larges[at] = maximum(abs(error_q), abs(error_f))
                any_large |= any_lane(larges[at] > 2.0**_HALVINGS)

            for at in range(n_groups):
                gather_rows(table, rows[at], action_rows[at])
            for at in range(n_groups):
                q, f = action_rows[at]
                through_softmax(q, f, weights, rates[at].exploration, pulls[at])

            for at in range(n_groups):  # pass the derivatives on to the row that the step bootstrapped from
                if span.form < layout.PRINTED:
                    add_rows(adjoint.table, rows[at], action_rows[at])
                    continue
                (q, f), (cell, correction), entry = action_rows[at], literals[at], first_entry + at
                terminated = (load(tape, tape_word(tape, entry, layout.TAPE_AHEAD), lane) & 1) == 1
                _assign_rows(adjoint.table, rows[at], q, f, terminated)
                if span.form == layout.LITERAL:
                    kind = load(tape, tape_word(tape, entry, layout.TAPE_KIND), lane)
                    _credit_next(adjoint, nth_group(0, at, lane), cell, kind, rates[at].alpha * correction)

            if any_large or now == span.begin:
                for at in range(n_groups):
                    lanes = nth_group(0, at, lane)
                    peak, peaks[at] = convert(peaks[at], gauges), full(real, 0.0)
                    write(gauges, layout.PEAK, lanes, maximum(peak, read(gauges, layout.PEAK, lanes)))
                    _scale_down(adjoint, larges[at] > 2.0**_HALVINGS, lanes, real)

    return kernel(rewind, variant)
