"""The backward sweep of Dabney and Barto (2010): the derivative of the sum of the fitness values at the end
of a lifetime of Expected SARSA, with the trajectory held fixed. It undoes the forward updates as it goes."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.layout import Adjoint, Group, Lives, Memory, Records, Rewind, Variant, nth_group, read, write
from fastcritic.kernels.numerics import LN_2, SMALLEST_DOUBLE, SMALLEST_SINGLE
from fastcritic.kernels.policy import exact_weights, measure_gaps, total, weighted_sum
from fastcritic.kernels.record import prefetch_tape, tape_value, tape_word
from fastcritic.kernels.schedule import Rates, any_scheduled, rates_at
from fastcritic.kernels.simd import (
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
    new_group_array,
    new_row,
    scatter_rows,
    where,
)

_HALVINGS = 32  # a lane whose adjoints pass 2**_HALVINGS is scaled down by as much


class Slopes(NamedTuple):
    """What all the actions of a row share in the derivative of p.(on_q * q + on_f * f), where p = softmax(q)."""

    share: Reals  # of the chance, for each unit of weight
    mean_f: Reals
    for_gap: Reals
    for_f: Reals
    on_q: Reals
    into_f: Reals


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
    scatter_rows(table, cell, (pair,))
    return cell


@inline
def _terminated(tape: Array, entry: int, like: Ints) -> Mask:
    return (load(tape, tape_word(tape, entry, layout.TAPE_AHEAD), like) & 1) == 1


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
        gather_rows(adjoints, _undo_update(table, records, entry, age, pair, like), (pair,))
        for_q = where(reach >= age, decay * (for_q + _drop_negligible(pair[0])), 0.0)
        for_f = where(reach >= age, decay * (for_f + _drop_negligible(pair[1])), 0.0)
    return for_q, for_f


@inline
def _credit(rewards: Array, first_word: Ints, derivative: Reals, steps: float) -> None:
    wide = convert(derivative, rewards)
    pair = new_row(wide, 2)
    pair[0], pair[1] = wide, full(wide, steps)
    add_rows(rewards, first_word, (pair,))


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
def _slopes(sums: tuple[Reals, Reals], sharpness: Reals, on_q: Reals, on_f: Reals, into_f: Reals) -> Slopes:
    """`sums` are of the weights, and of f under them. `on_q` and `on_f` are the derivatives for the means of q and f.
    `into_f` stands for `on_f` in the derivative for f itself, and is 0 where f is a fixed guide."""
    share = 1.0 / sums[0]
    for_gap, for_f = on_q * (share * -LN_2), on_f * (share * (sharpness * LN_2))
    return Slopes(share, sums[1] * share, for_gap, for_f, on_q, into_f * share)


@inline
def _tilt(f: Row, gaps: Row, weights: Row, slopes: Slopes) -> Reals:
    """Replace f by the derivative for each action's chance, over tau and the mass. Returns its weighted sum.
    It is centred here and again in `_spread`, or rounding would swamp the terms of a sharp policy."""
    for action in range(len(f)):
        f[action] = multiply_add(
            slopes.for_gap, convert(gaps[action], f[0]), slopes.for_f * (f[action] - slopes.mean_f)
        )
    return weighted_sum(weights, f)


@inline
def _spread(tilts: Row, mean_tilt: Reals, weights: Row, slopes: Slopes, q: Row, f: Row) -> None:
    """Fill q and f with the derivatives for the row that a step bootstrapped from."""
    level = (slopes.on_q - mean_tilt) * slopes.share
    for action in range(len(q)):
        weight = convert(weights[action], level)
        q[action], f[action] = weight * (tilts[action] + level), weight * slopes.into_f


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
    derivative = read(gauges, layout.NEXT_RATE, lanes) * convert(gather(adjoint.table, next_cell), gauges)
    _credit(adjoint.rewards, next_kind, derivative, 0.0)
    write(gauges, layout.NEXT_CELL, lanes, from_bits(convert(cell, np.uint64)))
    write(gauges, layout.NEXT_KIND, lanes, from_bits(convert(kind, np.uint64)))
    write(gauges, layout.NEXT_RATE, lanes, convert(rate, gauges))


@functools.cache
def backward_loop(variant: Variant) -> Callable[[Lives, Memory, Records, Adjoint, Rewind], None]:
    n_actions, n_lanes, most_groups, traces = variant.n_actions, variant.n_lanes, variant.most_groups, variant.traces
    n_signals = len(variant.signals.outputs) if variant.signals else 0
    motivated, policy_type = n_signals > 0, np.dtype(variant.precision.policy).type

    def rewind(lives: Lives, memory: Memory, records: Records, adjoint: Adjoint, span: Rewind) -> None:
        table, tape, settings, gauges = memory.table, records.tape, lives.settings, adjoint.gauges
        lane, n_groups = lane_numbers(n_lanes), table.shape[0] // n_lanes if most_groups > 1 else 1
        real, weight = convert(lane, table), convert(lane, policy_type)
        pair, q, f, policy_row = (
            new_row(real, 2),
            new_row(real, n_actions),
            new_row(real, n_actions),
            new_row(weight, n_actions),
        )
        rates, slopes = (
            new_group_array(Rates(real, real), most_groups),
            new_group_array(Slopes(real, real, real, real, real, real), most_groups),
        )
        action_rows, rows = (
            new_group_array((f, policy_row, policy_row), most_groups),
            new_group_array(lane, most_groups),
        )
        mean_tilts = new_group_array(real, most_groups)
        errors, sums = new_group_array((real, real), most_groups), new_group_array((real, real), most_groups)
        corrections, peaks = new_group_array(real, most_groups), new_group_array(real, most_groups)
        guides, kinds, scheduled = new_group_array(real, most_groups), new_group_array(lane, most_groups), False
        for at in range(n_groups):
            scheduled |= any_scheduled(settings, nth_group(0, at, lane))
            peaks[at] = full(real, 0.0)

        rescaled = True
        for now in range(span.end - 1, span.begin - 1, -1):
            first_entry, largest = (now - span.tape_start) * n_groups, full(real, 0.0)
            if scheduled or rescaled:
                for at in range(n_groups):
                    rates[at] = rates_at(settings, nth_group(0, at, lane), now, scheduled)
                    guides[at] = _drop_negligible(convert(read(gauges, layout.SCALE, nth_group(0, at, lane)), real))

            for at in range(n_groups):  # undo the update
                group, entry = nth_group(0, at, lane), first_entry + at
                prefetch_tape(records, entry, -1)
                for_q = for_f = full(real, -0.0)
                if traces:
                    decay = read(settings, layout.TRACE_DECAY, group)
                    for_q, for_f = _undo_trace(table, adjoint.table, records, entry, decay, lane)
                cell, alpha = _undo_update(table, records, entry, 0, pair, lane), rates[at].alpha
                gather_rows(adjoint.table, cell, (pair,))
                own_q, own_f = _drop_negligible(pair[0]), _drop_negligible(pair[1])
                error_q, error_f = alpha * (own_q + for_q), alpha * (own_f + for_f)
                pair[0], pair[1] = own_q - error_q, own_f - error_f
                scatter_rows(adjoint.table, cell, (pair,))
                errors[at] = error_q, error_f
                rows[at] = (load(tape, tape_word(tape, entry, layout.TAPE_AHEAD), lane) >> 1) << 1
                kind = load(tape, tape_word(tape, entry, layout.TAPE_KIND), lane)
                kinds[at] = 2 * (group.lane * adjoint.rewards.shape[1] + kind)
                peaks[at] = maximum(peaks[at], abs(own_q))

            if span.form != layout.EXACT:
                for at in range(n_groups):
                    cell = load(tape, tape_word(tape, first_entry + at, layout.TAPE_CELLS), lane)
                    ahead = load(tape, tape_word(tape, first_entry + at, layout.TAPE_AHEAD), lane)
                    corrections[at] = correction = gather(adjoint.visits, ahead | 1) / gather(adjoint.visits, cell)
                    errors[at] = errors[at][0] * correction, errors[at][1] * correction

            for at in range(n_groups):  # credit the reward
                lanes, entry, error_q = nth_group(0, at, lane), first_entry + at, errors[at][0]
                _credit(adjoint.rewards, kinds[at], full(real, 0.0) if span.form == layout.LITERAL else error_q, 1.0)
                if motivated:
                    for signal in range(n_signals):
                        value = load(records.tape_signals, tape_word(records.tape_signals, entry, signal), lane)
                        last_kinds = (lanes.lane + 1) * adjoint.rewards.shape[1] - (n_signals - signal)
                        _credit(adjoint.rewards, 2 * last_kinds, error_q * value, 0.0)

            for at in range(n_groups):  # look
                gather_rows(table, rows[at], (q, action_rows[at][0]))
                measure_gaps(q, rates[at].exploration, action_rows[at][1])
            for at in range(n_groups):  # appraise
                values, gaps, weights = action_rows[at]
                exact_weights(gaps, weights)
                sums[at] = total(weights, real), weighted_sum(weights, values)
            for at in range(n_groups):
                group, (error_q, error_f) = nth_group(0, at, lane), errors[at]
                discount = where(_terminated(tape, first_entry + at, lane), 0.0, read(settings, layout.GAMMA, group))
                on_f = where(read(settings, layout.GUIDED, group) == 0.0, discount * error_f, guides[at])
                slopes[at] = _slopes(sums[at], rates[at].exploration, discount * error_q, on_f, discount * error_f)
                largest = maximum(maximum(abs(error_q), abs(error_f)), largest)
            for at in range(n_groups):
                values, gaps, weights = action_rows[at]
                mean_tilts[at] = _tilt(values, gaps, weights, slopes[at])

            for at in range(n_groups):  # pass the derivatives on to the row that the step bootstrapped from
                _spread(action_rows[at][0], mean_tilts[at], action_rows[at][2], slopes[at], q, f)
                if span.form < layout.PRINTED:
                    add_rows(adjoint.table, rows[at], (q, f))
                    continue
                entry = first_entry + at
                _assign_rows(adjoint.table, rows[at], q, f, _terminated(tape, entry, lane))
                if span.form == layout.LITERAL:
                    cell = load(tape, tape_word(tape, entry, layout.TAPE_CELLS), lane)
                    _credit_next(adjoint, nth_group(0, at, lane), cell, kinds[at], rates[at].alpha * corrections[at])

            rescaled = any_lane(largest > 2.0**_HALVINGS)
            if rescaled or now == span.begin:
                for at in range(n_groups):
                    lanes, (error_q, error_f) = nth_group(0, at, lane), errors[at]
                    peak, peaks[at] = convert(peaks[at], gauges), full(real, 0.0)
                    write(gauges, layout.PEAK, lanes, maximum(peak, read(gauges, layout.PEAK, lanes)))
                    _scale_down(adjoint, maximum(abs(error_q), abs(error_f)) > 2.0**_HALVINGS, lanes, real)

    return kernel(rewind, variant)
