"""The backward sweep of Dabney and Barto (2010): backpropagation through a lifetime of Expected SARSA.

Beside Q, the learner keeps fitness values f, by the same update and under the same policy, but from fitness. The sweep
finds the derivative of the sum of f at the end of life, with the trajectory held fixed. A forward step was

    pi = softmax(Q(s', .) / tau)
    Q(s, a) += alpha (reward + gamma pi . Q(s', .) - Q(s, a))
    f(s, a) += alpha (fitness + gamma pi . f(s', .) - f(s, a))

Write Q* and f* for the adjoints: the derivatives of that sum for each cell, which start at 0 and 1. Going back over a
step, the phases below

    undo it, and take  e_Q = alpha Q*(s, a)  and  e_f = alpha f*(s, a)  out of those two adjoints;
    add  e_Q  to the derivative for the step's reward;
    find pi again, from Q as it now is;
    add the gradient of  pi . x,  where  x = gamma (e_Q Q(s', .) + e_f f(s', .)),  to the adjoints of that row:

        Q*(s', .) += pi (gamma e_Q + (x - pi . x) / tau)
        f*(s', .) += pi gamma e_f

Under the option `model`, f is not learned. It is a fixed *guide*, the optimal advantages, and what is differentiated is
the sum over steps of pi . f(s', .). Then x has 1 in place of gamma e_f, and f* stays 0.

As in `forward`, each phase runs over all groups of lanes, which `at` numbers, before the next begins.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcritic.kernels import layout
from fastcritic.kernels.adjoints import assign_rows, credit, credit_next_step, drop_negligible, rescale, too_large
from fastcritic.kernels.compiler import inline, kernel, spliced
from fastcritic.kernels.layout import Adjoint, Group, Records, Variant, nth_group, read
from fastcritic.kernels.numerics import LN_2
from fastcritic.kernels.policy import exact_weights, measure_gaps, total, weighted_sum
from fastcritic.kernels.record import prefetch_tape, read_tape, tape_value, tape_word
from fastcritic.kernels.schedule import Rates, any_scheduled, first_rates, rates_at
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, lane_numbers, maximum, multiply_add, where
from fastcritic.kernels.simd.groups import new_group_array
from fastcritic.kernels.simd.memory import add_rows, gather, gather_rows, load, new_row, scatter_rows
from fastcritic.kernels.simd.types import Array, GroupArray, Ints, Mask, Reals, Row


class Errors(NamedTuple):
    """The adjoints of a step's two TD errors: e_Q and e_f."""

    q: Reals
    f: Reals


class NextRow(NamedTuple):
    """One entry an action, in s'."""

    f: Row  # until `find_slopes` replaces it
    gaps: Row  # (max Q - Q) log2(e) / tau
    weights: Row  # pi, not normalised


class RowTerms(NamedTuple):
    """What all actions share in the gradient of  on_q pi . Q + on_f pi . f."""

    inverse_normalizer: Reals
    mean_f: Reals
    per_gap: Reals  # the derivative for an action's log weight, over that weight, for each unit of its gap
    per_f: Reals  # and for each unit by which its f is above the mean
    on_q: Reals
    into_f: Reals  # the derivative for an action's f, over its weight


class BackwardState(NamedTuple):
    """What passes from one phase to the next. All but `table` have an entry for each group of lanes."""

    table: Array  # Q and f, which the sweep takes back in time
    rates: GroupArray  # of `Rates`
    guide_scales: GroupArray  # what stands for gamma e_f in a lane whose f is a fixed guide
    errors: GroupArray  # of `Errors`
    corrections: GroupArray  # visits to s' over visits to (s, a), which all forms but the exact one multiply by
    reward_words: GroupArray  # the first word of the step's kind of outcome in `Adjoint.rewards`
    ahead_words: GroupArray  # the first word of s' in the tables
    next_rows: GroupArray  # of `NextRow`
    sums: GroupArray  # of the weights, and of f under them
    terms: GroupArray  # of `RowTerms`
    mean_slopes: GroupArray  # as `find_slopes` leaves them
    peaks: GroupArray  # the largest Q* that was met


@spliced
def _new_state(table: Array, lane: Ints, real: Reals, weight: Reals, n_actions: int, groups: int) -> BackwardState:
    weights = new_row(weight, n_actions)
    return BackwardState(
        table=table,
        rates=new_group_array(Rates(real, real), groups),
        guide_scales=new_group_array(real, groups),
        errors=new_group_array(Errors(real, real), groups),
        corrections=new_group_array(real, groups),
        reward_words=new_group_array(lane, groups),
        ahead_words=new_group_array(lane, groups),
        next_rows=new_group_array(NextRow(new_row(real, n_actions), weights, weights), groups),
        sums=new_group_array((real, real), groups),
        terms=new_group_array(RowTerms(real, real, real, real, real, real), groups),
        mean_slopes=new_group_array(real, groups),
        peaks=new_group_array(real, groups),
    )


@inline
def _restore_cell(table: Array, records: Records, entry: int, age: int, pair: Row, lane: Ints) -> Ints:
    """Put back Q and f of a cell that a step updated. Returns its first word."""
    cell = read_tape(records, entry, layout.TAPE_CELLS + age, lane)
    for which in range(2):
        pair[which] = load(records.tape_values, tape_value(records.tape_values, entry, age, which), lane)
    scatter_rows(table, cell, (pair,))
    return cell


@inline
def _terminated(records: Records, entry: int, lane: Ints) -> Mask:
    return (read_tape(records, entry, layout.TAPE_AHEAD, lane) & 1) == 1


@inline
def undo_trace(table: Array, adjoints: Array, records: Records, entry: int, decay: Reals, lane: Ints) -> Errors:
    """Undo the updates of older cells, oldest first. Returns the sums of their adjoints, each times its trace."""
    length, oldest = read_tape(records, entry, records.tape.shape[1] - 1, lane), 0
    while any_lane(length > oldest):
        oldest += 1
    pair = new_row(decay, 2)
    for_q = for_f = full(decay, 0.0)
    for age in range(oldest, 0, -1):
        gather_rows(adjoints, _restore_cell(table, records, entry, age, pair, lane), (pair,))
        for_q = where(length >= age, decay * (for_q + drop_negligible(pair[0])), 0.0)
        for_f = where(length >= age, decay * (for_f + drop_negligible(pair[1])), 0.0)
    return Errors(for_q, for_f)


@inline
def undo_update(
    adjoint: Adjoint, records: Records, entry: int, group: Group, older: Errors, state: BackwardState, at: int
) -> None:
    """e = alpha * (the adjoint of (s, a), and those of the `older` cells); then that adjoint loses e."""
    pair, alpha = new_row(older.q, 2), state.rates[at].alpha
    cell = _restore_cell(state.table, records, entry, 0, pair, group.lane)
    gather_rows(adjoint.table, cell, (pair,))
    own_q, own_f = drop_negligible(pair[0]), drop_negligible(pair[1])
    errors = Errors(alpha * (own_q + older.q), alpha * (own_f + older.f))
    pair[0], pair[1] = own_q - errors.q, own_f - errors.f
    scatter_rows(adjoint.table, cell, (pair,))

    state.errors[at] = errors
    state.ahead_words[at] = (read_tape(records, entry, layout.TAPE_AHEAD, group.lane) >> 1) << 1
    kind = read_tape(records, entry, layout.TAPE_KIND, group.lane)
    state.reward_words[at] = 2 * (group.lane * adjoint.rewards.shape[1] + kind)
    state.peaks[at] = maximum(state.peaks[at], abs(own_q))


@inline
def correct_for_visits(visits: Array, records: Records, entry: int, lane: Ints, state: BackwardState, at: int) -> None:
    """e *= N(s') / N(s, a), as the paper has it."""
    cell, ahead = read_tape(records, entry, layout.TAPE_CELLS, lane), read_tape(records, entry, layout.TAPE_AHEAD, lane)
    state.corrections[at] = correction = gather(visits, ahead | 1) / gather(visits, cell)
    state.errors[at] = Errors(state.errors[at].q * correction, state.errors[at].f * correction)


@inline
def credit_signals(rewards: Array, records: Records, entry: int, group: Group, error: Reals, n_signals: int) -> None:
    """The derivative for a signal's weight gains e_Q times the signal."""
    for signal in range(n_signals):
        value = load(records.tape_signals, tape_word(records.tape_signals, entry, signal), group.lane)
        credit(rewards, 2 * ((group.lane + 1) * rewards.shape[1] - (n_signals - signal)), error * value, 0.0)


@inline
def read_next_row(state: BackwardState, at: int) -> None:
    """Read f(s', .), and the gaps of Q(s', .)."""
    row = state.next_rows[at]
    q = new_row(row.f[0], row.f)
    gather_rows(state.table, state.ahead_words[at], (q, row.f))
    measure_gaps(q, state.rates[at].exploration, row.gaps)


@inline
def recompute_policy(state: BackwardState, at: int) -> None:
    """pi = softmax(Q(s', .) / tau), as the forward step had it, except that a negligible weight is just 0."""
    row = state.next_rows[at]
    exact_weights(row.gaps, row.weights)
    state.sums[at] = total(row.weights, row.f[0]), weighted_sum(row.weights, row.f)


@inline
def find_row_terms(settings: Array, records: Records, entry: int, group: Group, state: BackwardState, at: int) -> None:
    """on_q = gamma e_Q and on_f = gamma e_f, or 0 after a terminal step. With a guide, on_f is the lane's scale."""
    errors, (normalizer, weighted_f) = state.errors[at], state.sums[at]
    discount = where(_terminated(records, entry, group.lane), 0.0, read(settings, layout.GAMMA, group))
    on_q, into_f = discount * errors.q, discount * errors.f
    on_f = where(read(settings, layout.GUIDED, group) == 0.0, into_f, state.guide_scales[at])
    inverse = 1.0 / normalizer
    per_gap, per_f = on_q * (inverse * -LN_2), on_f * (inverse * (state.rates[at].exploration * LN_2))
    state.terms[at] = RowTerms(inverse, weighted_f * inverse, per_gap, per_f, on_q, into_f * inverse)


@inline
def find_slopes(state: BackwardState, at: int) -> None:
    """Replace each f by its action's slope: (on_q Q + on_f f) / (tau normalizer), less a constant. The constant keeps
    the slopes small, or rounding would swamp the terms of a sharp policy. Also keep their weighted sum."""
    row, terms = state.next_rows[at], state.terms[at]
    for action in range(len(row.f)):
        from_f = terms.per_f * (row.f[action] - terms.mean_f)
        row.f[action] = multiply_add(terms.per_gap, convert(row.gaps[action], from_f), from_f)
    state.mean_slopes[at] = weighted_sum(row.weights, row.f)


@inline
def row_gradient(state: BackwardState, at: int, for_q: Row, for_f: Row) -> None:
    """for_q = pi (on_q + (x - pi . x) / tau), where x = on_q Q + on_f f; and for_f = pi gamma e_f."""
    row, slopes, terms = state.next_rows[at], state.next_rows[at].f, state.terms[at]
    shared = (terms.on_q - state.mean_slopes[at]) * terms.inverse_normalizer
    for action in range(len(for_q)):
        weight = convert(row.weights[action], shared)
        for_q[action], for_f[action] = weight * (slopes[action] + shared), weight * terms.into_f


@inline
def propagate(adjoints: Array, state: BackwardState, at: int) -> None:
    """Pass the derivatives on to the row that the step bootstrapped from."""
    like = state.next_rows[at].f
    for_q, for_f = new_row(like[0], like), new_row(like[0], like)
    row_gradient(state, at, for_q, for_f)
    add_rows(adjoints, state.ahead_words[at], (for_q, for_f))


@inline
def overwrite(
    adjoint: Adjoint, records: Records, entry: int, group: Group, form: int, state: BackwardState, at: int
) -> None:
    """In place of `propagate`, for the printed and the literal form."""
    like = state.next_rows[at].f
    for_q, for_f = new_row(like[0], like), new_row(like[0], like)
    row_gradient(state, at, for_q, for_f)
    assign_rows(adjoint.table, state.ahead_words[at], for_q, for_f, _terminated(records, entry, group.lane))
    if form == layout.LITERAL:
        cell = read_tape(records, entry, layout.TAPE_CELLS, group.lane)
        credit_next_step(adjoint, group, cell, state.reward_words[at], state.rates[at].alpha * state.corrections[at])


def _step_back(variant: Variant) -> Callable[..., Reals]:
    """One step of the sweep, whose first tape entry is `entry`. It returns each lane's largest e, over the groups."""
    has_traces, n_signals = variant.traces, len(variant.signals.outputs) if variant.signals else 0
    has_signals = n_signals > 0

    @spliced
    def step_back(
        settings: Array, records: Records, adjoint: Adjoint, form: int, state: BackwardState,
        first: Group, n_groups: int, entry: int,
    ) -> Reals:  # fmt: skip
        largest = zero = full(state.peaks[0], 0.0)
        for at in range(n_groups):
            group, older = nth_group(first, at), Errors(-zero, -zero)  # adding -0.0 is free
            prefetch_tape(records, entry + at, -1)
            if has_traces:
                decay = read(settings, layout.TRACE_RATE, group)
                older = undo_trace(state.table, adjoint.table, records, entry + at, decay, group.lane)
            undo_update(adjoint, records, entry + at, group, older, state, at)
        if form != layout.EXACT:
            for at in range(n_groups):
                correct_for_visits(adjoint.visits, records, entry + at, first.lane, state, at)
        for at in range(n_groups):
            credit(adjoint.rewards, state.reward_words[at], zero if form == layout.LITERAL else state.errors[at].q, 1.0)
            if has_signals:
                group = nth_group(first, at)
                credit_signals(adjoint.rewards, records, entry + at, group, state.errors[at].q, n_signals)
        for at in range(n_groups):
            read_next_row(state, at)
        for at in range(n_groups):
            recompute_policy(state, at)
        for at in range(n_groups):
            find_row_terms(settings, records, entry + at, nth_group(first, at), state, at)
            largest = maximum(maximum(abs(state.errors[at].q), abs(state.errors[at].f)), largest)
        for at in range(n_groups):
            find_slopes(state, at)
        if form < layout.PRINTED:
            for at in range(n_groups):
                propagate(adjoint.table, state, at)
        else:
            for at in range(n_groups):
                overwrite(adjoint, records, entry + at, nth_group(first, at), form, state, at)
        return largest

    return step_back


@functools.cache
def backward_loop(
    variant: Variant,
) -> Callable[[layout.LifetimeArrays, layout.LearnerTables, Records, Adjoint, layout.BackwardRange], None]:
    """The kernel that sweeps back over some steps of a tape."""
    n_actions, n_lanes, most_groups = variant.n_actions, variant.n_lanes, variant.most_groups
    policy_type, step_back = np.dtype(variant.precision.policy).type, _step_back(variant)

    def rewind(
        lives: layout.LifetimeArrays,
        tables: layout.LearnerTables,
        records: Records,
        adjoint: Adjoint,
        span: layout.BackwardRange,
    ) -> None:
        table, settings, first = tables.values, lives.settings, Group(0, 0, lane_numbers(n_lanes))
        n_groups, real = table.shape[0] // n_lanes if most_groups > 1 else 1, convert(first.lane, table)
        state = _new_state(table, first.lane, real, convert(first.lane, policy_type), n_actions, most_groups)
        scheduled, rescaled = any_scheduled(settings, first, n_groups), True
        for at in range(n_groups):
            state.peaks[at] = full(real, 0.0)

        for now in range(span.end - 1, span.begin - 1, -1):
            if scheduled or rescaled:
                for at in range(n_groups):
                    group, age = nth_group(first, at), full(real, now)
                    state.rates[at] = rates_at(settings, group, age) if scheduled else first_rates(settings, group)
                    state.guide_scales[at] = drop_negligible(convert(read(adjoint.scaling, layout.SCALE, group), real))
            entry = (now - span.tape_start) * n_groups
            largest = step_back(settings, records, adjoint, span.form, state, first, n_groups, entry)
            rescaled = any_lane(too_large(largest))
            if rescaled or now == span.begin:
                for at in range(n_groups):
                    size = maximum(abs(state.errors[at].q), abs(state.errors[at].f))
                    rescale(adjoint, nth_group(first, at), too_large(size), state.peaks[at])
                    state.peaks[at] = full(real, 0.0)

    return kernel(rewind, variant)
