"""The one factory of step loops. The phases of a step are: move, look, appraise, learn, decide, choose and aim.

One step is a long chain of dependent loads and arithmetic. So each phase runs over several groups of lanes before
the next begins: the processor then overlaps the groups, and a phase fits in its registers.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastcritic.kernels import layout, life
from fastcritic.kernels.buffers import Buffers, Fetched, LocalState, pick_up, put_down
from fastcritic.kernels.codegen.call_graph import generate_learner, generate_signals
from fastcritic.kernels.codegen.parts import Lesson
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.layout import Group, Lives, Memory, Records, Span, Variant, World, nth_group, read, write
from fastcritic.kernels.learn import td_error
from fastcritic.kernels.learners.plain import keep_weights
from fastcritic.kernels.life import Ending, Intent, LaneState, Offsets, StaticConfig, Step
from fastcritic.kernels.policy import choose, mean_value, measure_gaps, total, weigh_gaps, weighted_sum
from fastcritic.kernels.random import Stream, draw_bits
from fastcritic.kernels.record import Wanted, prefetch_tape, record_step, tape_signals, tape_step
from fastcritic.kernels.returns import add_return, is_scored, note_returns
from fastcritic.kernels.schedule import Rates, any_scheduled, rates_at
from fastcritic.kernels.simd import (
    Array,
    GroupArray,
    Ints,
    Reals,
    Row,
    any_lane,
    convert,
    full,
    gather_rows,
    lane_numbers,
    multiply_add,
    new_group_array,
    new_row,
    where,
)
from fastcritic.kernels.tables import Table
from fastcritic.kernels.update import extend_trace, follow_trace, update_cell
from fastcritic.kernels.world import AliasDraw, payoff


@inline
def _fill_table(table: Array, settings: Array, first: int) -> None:
    for lane in range(table.shape[0]):
        initial = settings[layout.INITIAL_Q, first + lane]
        for cell in range(table.shape[1]):
            table[lane, cell] = initial


@inline
def add_signals(reward: Reals, numbers: Row, signals: Row) -> Reals:
    for signal in range(len(signals)):
        reward = multiply_add(numbers[1 + signal], signals[signal], reward)
    return reward


@inline
def _look(table: Array, first_word: Ints, rows: tuple[Row, Row, Row, Row], sharpness: Reals, n_tables: int) -> Reals:
    """Read a row of each table, and begin its softmax. The compiler drops that for a learner that has none."""
    q, f, gaps, _ = rows
    if n_tables == 1:
        gather_rows(table, first_word, (q,))
    else:
        gather_rows(table, first_word, (q, f))
    return measure_gaps(q, sharpness, gaps)


@inline
def _lesson(
    walkers: LaneState, at: int, on: StaticConfig, q: Row, now: int, update: tuple[Reals, Reals, Reals], alpha: Reals
) -> Lesson:
    (reward, old, new), here = update, walkers.rows[at] // len(q)
    source, ahead = life.last_pair(walkers, at, on) // len(q), life.row_ahead(walkers, at, on) // len(q)
    action, discount = walkers.intents[at].action, walkers.endings[at].discount
    return Lesson(full(alpha, now + 1), source, action, ahead, here, reward, discount, old, new, alpha)


@inline
def _sum_returns(
    world: World,
    lives: Lives,
    records: Records,
    first: Group,
    n_groups: int,
    taken: int,
    sums: GroupArray,
    alive: GroupArray,
) -> bool:
    """Returns whether any lane has an episode left that counts."""
    left = full(first.lane, 0)
    for at in range(n_groups):
        group, (earned, nan_guard) = nth_group(first.first, at, first.lane), sums[at]
        episode = read(lives.sums, layout.WEIGHED, group)
        add_return(lives, group, world.lifespan, taken, earned, convert(nan_guard, earned))
        if len(records.episode_totals):
            note_returns(records.episode_totals, lives, group, episode, world.lifespan.episodes)
        alive[at] = is_scored(lives, group)
        left |= alive[at]
    return any_lane(left > 0)


@functools.cache
def step_loop(
    variant: Variant,
) -> Callable[[World, Lives, Memory, Records, Span, Buffers | None, Buffers | None], None]:
    """`mind` is the learner's kit and `motives` the signals'. Each is None where there is no need of one."""
    learner, circuit, tape, traces = variant.learner, variant.signals, variant.tape, variant.traces
    n_actions, n_lanes, most_groups = variant.n_actions, variant.n_lanes, variant.most_groups
    wanted = Wanted(variant.visits, variant.events, variant.trajectory)
    n_tables, n_signals = 2 if tape else 1, len(circuit.outputs) if circuit else 0
    ground = StaticConfig(n_tables, variant.narrow, variant.detours, variant.redraws)
    policy_type = np.dtype(variant.precision.policy).type
    staged = learner.calls[1].part is keep_weights  # Expected SARSA, whose softmax is spread over three phases
    watched = traces or bool(circuit) or variant.precision.policy == "float64"  # or else Q has a known bound
    appraise, decide = generate_learner(learner)
    locate, recall, sense = generate_signals(circuit) if circuit else (appraise,) * 3  # then they are never called
    mindful, motivated = learner.needs_buffers, circuit is not None
    mind_numbers, mind_life, mind_regions = learner.held_lengths
    motive_numbers, motive_life, motive_regions = (circuit or learner).held_lengths
    n_fetched = (circuit or learner).n_fetched

    def advance(
        world: World, lives: Lives, memory: Memory, records: Records, span: Span, mind: Any, motives: Any
    ) -> None:
        table, settings, columns, lane = memory.table, lives.settings, world.columns, lane_numbers(n_lanes)
        n_groups = table.shape[0] // n_lanes if most_groups > 1 else 1
        real, wide, weight = convert(lane, table), convert(lane, lives.sums), convert(lane, policy_type)
        walkers = LaneState(
            streams=new_group_array(Stream(lane, lane, lane, lane), most_groups),
            homes=new_group_array(Offsets(lane, lane, lane, lane), most_groups),
            places=new_group_array(lane, most_groups),
            rows=new_group_array(lane, most_groups),
            intents=new_group_array(Intent(lane, lane, lane), most_groups),
            throws=new_group_array(AliasDraw(lane, lane), most_groups),
            steps=new_group_array(Step(lane, lane, lane, lane), most_groups),
            aheads=new_group_array(lane, most_groups),
            endings=new_group_array(Ending(real, lane == 0, lane == 0), most_groups),
        )
        rates, sums = new_group_array(Rates(real, real), most_groups), new_group_array((wide, real), most_groups)
        row, policy_row = new_row(real, n_actions), new_row(weight, n_actions)
        action_rows = new_group_array((row, row, policy_row, policy_row), most_groups)
        tops, masses = new_group_array(real, most_groups), new_group_array(weight, most_groups)
        appraisals, updates = (
            new_group_array((weight, weight), most_groups),
            new_group_array((real, real, real), most_groups),
        )
        f_sums, alive = new_group_array((real, real), most_groups), new_group_array(lane, most_groups)
        values, errors = new_row(real, n_tables), new_row(real, n_tables)
        own = LocalState(new_row(real, mind_numbers), new_row(real, mind_life), new_row(lane, mind_regions))
        minds = new_group_array(own, most_groups)
        if motivated:
            held = LocalState(new_row(real, motive_numbers), new_row(real, motive_life), new_row(lane, motive_regions))
            helds, signals = new_group_array(held, most_groups), new_group_array(new_row(real, n_signals), most_groups)
            fetches = new_group_array(Fetched(new_row(lane, motive_regions), new_row(real, n_fetched)), most_groups)

        for first in range(0, settings.shape[1], table.shape[0]):
            if span.fill_table:
                _fill_table(table, settings, first)
            now, scheduled, any_ended, any_truncated, any_alive = span.step, False, False, False, True
            for at in range(n_groups):
                group = nth_group(first, at, lane)
                if span.step == 0:
                    life.be_born(columns, lives, group, n_actions, ground)
                life.resume(columns, lives, group, group.lane * (table.shape[1] // n_tables), walkers, at, ground)
                sums[at] = (
                    read(lives.sums, layout.TOTAL, group),
                    convert(read(lives.sums, layout.NAN_GUARD, group), table),
                )
                rates[at], alive[at] = rates_at(settings, group, 0, False), is_scored(lives, group)
                scheduled |= any_scheduled(settings, group)
                if mindful:
                    pick_up(mind, minds[at], group, span.fill_table)
                if motivated:
                    pick_up(motives, helds[at], group, span.fill_table)

            for stop in range(len(span.stops)):
                end = span.stops[stop]
                while now < end and any_alive:
                    if scheduled:
                        for at in range(n_groups):
                            group, age = nth_group(first, at, lane), full(real, now)
                            if world.lifespan.episodes:
                                age = convert(read(lives.state, layout.EPISODES, group), real)
                            rates[at] = rates_at(settings, group, age, True)

                    for at in range(n_groups):
                        life.move(columns, walkers, at, ground)
                    if world.episodic:
                        any_ended, any_truncated = life.end_episodes(
                            world, lives, nth_group(first, 0, lane), n_groups, walkers, now + 1, any_ended, ground
                        )

                    for at in range(n_groups):  # look
                        tops[at] = _look(table, walkers.aheads[at], action_rows[at], rates[at].exploration, n_tables)
                        if motivated:
                            pair = life.last_pair(walkers, at, ground)
                            locate(motives, helds[at], fetches[at], pair, walkers.steps[at].slot)

                    for at in range(n_groups):  # appraise
                        if motivated:
                            recall(motives, fetches[at], walkers.steps[at].slot)
                        (q, f, gaps, weights), ahead = action_rows[at], life.row_ahead(walkers, at, ground)
                        if staged:
                            mass, worth = weigh_gaps(gaps, weights)
                        else:
                            mass, worth = appraise(mind, minds[at], q, rates[at].exploration, weights, ahead)
                        masses[at], appraisals[at] = mass, (mass, worth)
                        if tape:
                            f_sums[at] = weighted_sum(weights, f), total(weights, real)
                    if any_truncated:  # the next action is chosen in another state than was appraised
                        for at in range(n_groups):
                            (q, f, gaps, weights), here, exploration = action_rows[at], walkers.rows[at], rates[at][1]
                            first_word = (walkers.homes[at].first_cell + here) * n_tables
                            _look(table, first_word, action_rows[at], exploration, n_tables)
                            if staged:
                                masses[at], _ = weigh_gaps(gaps, weights)
                            else:
                                masses[at], _ = appraise(mind, minds[at], q, exploration, weights, here)

                    if motivated:
                        for at in range(n_groups):  # sense
                            _, fitness = payoff(world.payoffs, walkers.steps[at].payoff, wide)  # dropped if unread
                            seen = walkers.intents[at].action, fitness, walkers.endings[at].terminated
                            sense(motives, helds[at], fetches[at], full(real, now + 1), *seen, signals[at])

                    for at in range(n_groups):  # learn
                        group, entry = nth_group(first, at, lane), (now - span.step) * n_groups + at
                        cell, (discount, terminated, truncated) = walkers.intents[at].cell, walkers.endings[at]
                        (alpha, exploration), (mass, worth) = rates[at], appraisals[at]
                        earned, nan_guard = sums[at]
                        value_ahead = mean_value(tops[at], exploration, mass, worth) if staged else worth
                        paid, fitness = payoff(world.payoffs, walkers.steps[at].payoff, earned)
                        reward = convert(paid, table)
                        if motivated:
                            reward = add_signals(reward, helds[at].numbers, signals[at])
                        gather_rows(table, cell, (values,))
                        old = values[0]
                        errors[0] = td_error(old, reward, discount, value_ahead)
                        if tape:
                            error = td_error(values[1], convert(fitness, real), discount, f_sums[at][0] / f_sums[at][1])
                            errors[1] = where(read(settings, layout.GUIDED, group) == 0.0, error, 0.0)
                            prefetch_tape(records, entry, 1)
                            tape_step(records.tape, entry, walkers, at)
                            if motivated:
                                tape_signals(records.tape_signals, entry, signals[at])
                        update_cell(table, cell, values, alpha, errors, records, entry, 0)
                        updates[at] = reward, old, values[0]
                        # The second sum is NaN from the first value that is not finite.
                        sums[at] = earned + fitness, multiply_add(values[0], 0.0, nan_guard) if watched else nan_guard
                        if traces:
                            follow_trace(lives, memory, records, group, (now, entry), alpha, errors, values)
                            extend_trace(lives, memory.trace, group, now, cell, terminated | truncated)
                        if now < world.lifespan.steps:
                            step = walkers.steps[at]
                            record_step(records, world.marks, group, step, alive[at], now - span.step, wanted)

                    for at in range(n_groups):  # decide
                        (q, _, _, weights), (alpha, exploration) = action_rows[at], rates[at]
                        lesson = _lesson(walkers, at, ground, q, now, updates[at], alpha)
                        updated = life.last_pair(walkers, at, ground) - walkers.rows[at]
                        own_table = Table(table, walkers.homes[at].first_cell, table.shape[1])
                        slot, stream = walkers.steps[at].slot, walkers.streams[at]
                        offered = masses[at], updated, lesson.new, lesson, own_table, slot, stream
                        walkers.streams[at], masses[at] = decide(mind, minds[at], q, exploration, weights, *offered)

                    for at in range(n_groups):
                        walkers.streams[at], luck = draw_bits(walkers.streams[at])
                        life.aim(columns, walkers, at, choose(action_rows[at][3], masses[at], luck), luck, ground)
                    now += 1
                    if any_ended and world.lifespan.sums_returns:
                        any_alive = _sum_returns(
                            world, lives, records, nth_group(first, 0, lane), n_groups, now, sums, alive
                        )
                for at in range(n_groups):
                    write(records.totals, stop, nth_group(first, at, lane), sums[at][0])

            for at in range(n_groups):
                group, (earned, nan_guard) = nth_group(first, at, lane), sums[at]
                if mindful:
                    put_down(mind, minds[at], group)
                if motivated:
                    put_down(motives, helds[at], group)
                life.pause(lives.state, group, walkers, at)
                write(lives.sums, layout.TOTAL, group, earned)
                write(lives.sums, layout.NAN_GUARD, group, convert(nan_guard, earned))

    return kernel(advance, variant)
