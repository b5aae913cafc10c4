"""The step loop, composed of the phases in `acting` and `learning`, and compiled for each `Variant`.

One step is a long chain of dependent loads and arithmetic. So each phase runs over several groups of lanes before
the next begins: the processor then overlaps the groups, and a phase fits in its registers.

What a function here takes from its factory is a constant. Numba drops an `if` on one before it looks at any types.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastcritic.kernels import acting, lane_state, layout, learning
from fastcritic.kernels.buffers import load_local, new_local_state, store_local
from fastcritic.kernels.codegen.call_graph import generate_learner, generate_signals
from fastcritic.kernels.compiler import inline, kernel, spliced
from fastcritic.kernels.lane_state import LaneState, LearnerState, SignalState, StaticConfig
from fastcritic.kernels.layout import LearnerTables, LifetimeArrays, Records, StepRange, Variant, World, nth_group
from fastcritic.kernels.learning import CellUpdate
from fastcritic.kernels.outcomes import payoff
from fastcritic.kernels.record import record_step, tape_signals, tape_step
from fastcritic.kernels.returns import sum_returns
from fastcritic.kernels.schedule import any_scheduled, first_rates, rates_now
from fastcritic.kernels.simd.arithmetic import convert, full, lane_numbers, multiply_add
from fastcritic.kernels.simd.memory import masked_if, new_row, prefetch
from fastcritic.kernels.simd.types import Array, Reals

Phase = Callable[..., None]
_NO_SIGNALS: Any = None, None, None  # in place of the signals' three phases


class Loop(NamedTuple):
    """The kernel's arguments, and which lifetimes are under way."""

    world: World
    lives: LifetimeArrays
    tables: LearnerTables
    records: Records
    span: StepRange
    first: layout.Group  # of the groups of lanes that are under way
    n_groups: int


def _static_config(variant: Variant) -> StaticConfig:
    # Float32 is chosen only where Q has a known bound, which traces and signals take away.
    guards_nan = variant.traces or variant.signals is not None or variant.precision.policy == "float64"
    shared = {name: value for name, value in variant._asdict().items() if name in StaticConfig._fields}
    shared["redraws"] = variant.redraws or None
    return StaticConfig(n_tables=2 if variant.tape else 1, guards_nan=guards_nan, **shared)


@inline
def _with_signals(reward: Reals, signals: SignalState, at: int) -> Reals:
    """The reward, plus each signal times its weight."""
    values, numbers = signals.values[at], signals.local[at].numbers
    for signal in range(len(values)):
        reward = multiply_add(numbers[1 + signal], values[signal], reward)
    return reward


def _observe(variant: Variant) -> Phase:
    """Look at s': the learner's policy and value there, and the critic's signals on the way."""
    config, equations = _static_config(variant), generate_learner(variant.learner)
    prepare, appraise, has_signals = equations.prepare, equations.appraise, variant.signals is not None
    locate, fetch, compute = generate_signals(variant.signals) if variant.signals else _NO_SIGNALS

    @inline
    def observe(
        payoffs: Array,
        lanes: LaneState,
        learner: LearnerState,
        signals: SignalState,
        groups: range,
        now: int,
        any_truncated: bool,
    ) -> None:
        for at in groups:
            learner.prepared[at] = learning.read_values(prepare, lanes.ahead_words[at], learner, at, config)
            if has_signals:
                pair, slot = lane_state.last_pair(lanes, at, config), lanes.arrivals[at].slot
                locate(signals.buffers, signals.local[at], signals.fetched[at], pair, slot)
        for at in groups:
            if has_signals:
                fetch(signals.buffers, signals.fetched[at], lanes.arrivals[at].slot)
            learning.appraise_next(appraise, lanes, learner, at, config)
        if any_truncated:
            for at in groups:
                learning.appraise_new_start(prepare, appraise, lanes, learner, at, config)
        if has_signals:
            for at in groups:
                _, fitness = payoff(payoffs, lanes.arrivals[at].payoff)
                number = full(learner.rates[at].alpha, now + 1)
                step = number, lanes.choices[at].action, fitness, lanes.ends[at].terminated
                compute(signals.buffers, signals.local[at], signals.fetched[at], step, signals.values[at])

    return observe


def _learn(variant: Variant) -> Phase:
    """Pay the reward, update Q(s, a), and record the step."""
    config, td_error = _static_config(variant), generate_learner(variant.learner).td_error
    has_signals, has_tape, has_traces = variant.signals is not None, variant.tape, variant.traces
    n_tables = config.n_tables

    @inline
    def learn(
        loop: Loop, lanes: LaneState, learner: LearnerState, signals: SignalState, groups: range, now: int
    ) -> None:
        world, lives, tables, records, n_groups = loop.world, loop.lives, loop.tables, loop.records, loop.n_groups
        real, nth_step = convert(loop.first.lane, learner.table), now - loop.span.step
        cell = CellUpdate(new_row(real, n_tables), new_row(real, n_tables))
        for at in groups:
            group, entry = nth_group(loop.first, at), nth_step * n_groups + at
            paid, fitness = payoff(world.payoffs, lanes.arrivals[at].payoff)
            reward = convert(paid, real)
            if has_signals:
                reward = _with_signals(reward, signals, at)
            learning.find_td_error(td_error, lanes, learner, at, reward, cell)
            if has_tape:
                learning.find_fitness_error(lives.settings, group, lanes, learner, at, fitness, cell)
                tape_step(records, entry, lanes, at)
                if has_signals:
                    tape_signals(records.tape_signals, entry, signals.values[at])
            learning.update_values(records, entry, lanes, learner, at, cell)
            learning.add_fitness(lanes, at, fitness, cell.values[0], config)
            if has_traces:
                learning.follow_trace(lives, tables, records, entry, group, now, learner.rates[at].alpha, cell)
                learning.extend_trace(lives, tables.trace, group, now, lanes, at)
            if now < world.lifespan.steps:
                record_step(records, world.event_kinds, group, lanes, at, nth_step, config)

    return learn


def _act(variant: Variant) -> Phase:
    """Find the policy in s', and take the next action."""
    config, decide = _static_config(variant), generate_learner(variant.learner).decide
    masked, prefetches = variant.masked, variant.prefetches

    @inline
    def act(loop: Loop, lanes: LaneState, learner: LearnerState, groups: range, now: int) -> None:
        for at in groups:
            learning.decide_policy(decide, lanes, learner, at, now, config)
            if masked:
                first_cell = layout.read(loop.lives.links, layout.LEGAL, nth_group(loop.first, at)) + lanes.rows[at]
                learning.mask_policy(loop.world.legal, first_cell, learner, at)
        for at in groups:
            action, bits = learning.choose_action(lanes, learner, at)
            acting.take_action(loop.world.columns, lanes, at, action, bits, config)
            if prefetches:
                prefetch(loop.world.columns, lanes.draws[at].first_word)

    return act


def _live(variant: Variant) -> Phase:
    """Take steps until the last of `span.stops`, or until no lifetime is left. This is the whole of a step."""
    config, observe, learn, act = _static_config(variant), _observe(variant), _learn(variant), _act(variant)
    sums_returns, prefetches = variant.sums_returns, variant.prefetches
    last_word = variant.n_actions * config.n_tables - 1

    @spliced
    def live(loop: Loop, lanes: LaneState, learner: LearnerState, signals: SignalState) -> None:
        world, lives, span, first, n_groups = loop.world, loop.lives, loop.span, loop.first, loop.n_groups
        now, any_ended, any_truncated, any_alive = span.step, False, False, True
        scheduled = any_scheduled(lives.settings, first, n_groups)
        for stop in range(len(span.stops)):
            end = span.stops[stop]
            while now < end and any_alive:
                if scheduled:
                    for at in range(n_groups):
                        learner.rates[at] = rates_now(lives, nth_group(first, at), now, world.lifespan)
                for at in range(n_groups):
                    acting.draw_next_state(world.columns, lanes, at, config)
                    if prefetches:
                        prefetch(learner.table, lanes.ahead_words[at])
                        prefetch(learner.table, lanes.ahead_words[at] + last_word)
                if world.episodic:
                    any_ended, any_truncated = acting.end_episodes(
                        world, lives, first, n_groups, lanes, now + 1, any_ended, config
                    )
                # Where steps wait on memory, each group goes on alone, so that its next read overlaps the others' work.
                together = 1 if prefetches else n_groups
                for turn in range(n_groups if prefetches else 1):
                    groups = range(turn, turn + together)
                    observe(world.payoffs, lanes, learner, signals, groups, now, any_truncated)
                    learn(loop, lanes, learner, signals, groups, now)
                    act(loop, lanes, learner, groups, now)
                now += 1
                if sums_returns and any_ended:
                    any_alive = sum_returns(world.lifespan, lives, loop.records, first, n_groups, lanes, now)
            for at in range(n_groups):
                layout.write(loop.records.totals, stop, nth_group(first, at), lanes.totals[at].fitness)

    return live


@functools.cache
def step_loop(variant: Variant) -> Callable[[World, LifetimeArrays, LearnerTables, Records, StepRange, Any], None]:
    """The kernel that advances some lifetimes. It takes last the learner's and the signals' `Buffers`, or None."""
    config, live = _static_config(variant), _live(variant)
    graph = variant.signals or variant.learner  # without signals, any graph will do to size their unused state
    n_actions, n_lanes, most_groups = variant.n_actions, variant.n_lanes, variant.most_groups
    has_buffers, has_signals = variant.learner.needs_buffers, variant.signals is not None
    n_fetched, n_signals, masked = graph.n_fetched, len(graph.outputs) or 1, variant.masked
    policy_type = np.dtype(variant.precision.policy).type
    learners_local, signals_local = (new_local_state(*each.local_lengths) for each in (variant.learner, graph))

    def advance(
        world: World, lives: LifetimeArrays, tables: LearnerTables, records: Records, span: StepRange, kept: Any
    ) -> None:
        buffers, signal_buffers = kept
        table, lane = tables.values, lane_numbers(n_lanes)
        n_groups = table.shape[0] // n_lanes if most_groups > 1 else 1
        real, weights = convert(lane, table), masked_if(new_row(convert(lane, policy_type), n_actions), masked)
        lanes = lane_state.new_lane_state(lane, real, convert(lane, lives.sums), most_groups)
        learner = lane_state.new_learner_state(table, buffers, learners_local(lane, real), real, weights, most_groups)
        fetched, values = new_row(real, n_fetched), new_row(real, n_signals)
        signals = lane_state.new_signal_state(signal_buffers, signals_local(lane, real), fetched, values, most_groups)

        for first_lifetime in range(0, lives.settings.shape[1], table.shape[0]):
            first = layout.Group(first_lifetime, 0, lane)
            if span.fill_table:
                learning.fill_initial_q(table, lives.settings, first_lifetime)
            if masked and span.step == 0:
                learning.rule_out_illegal(world.legal, table, lives.links, first_lifetime, config)
            for at in range(n_groups):
                group = nth_group(first, at)
                if span.step == 0:
                    acting.begin_life(world, lives, group, n_actions, config)
                action, bits = acting.resume(lives, table, group, lanes, at, config)
                acting.take_action(world.columns, lanes, at, action, bits, config)
                learner.rates[at] = first_rates(lives.settings, group)
                learning.forget_policy(learner, at)
                if has_buffers:
                    load_local(buffers, learner.local[at], group, span.fill_table)
                if has_signals:
                    load_local(signal_buffers, signals.local[at], group, span.fill_table)
            live(Loop(world, lives, tables, records, span, first, n_groups), lanes, learner, signals)
            for at in range(n_groups):
                group = nth_group(first, at)
                acting.pause(lives, group, lanes, at)
                if has_buffers:
                    store_local(buffers, learner.local[at], group)
                if has_signals:
                    store_local(signal_buffers, signals.local[at], group)

    return kernel(advance, variant)
