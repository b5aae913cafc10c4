"""The one factory of step loops. The phases of a step are: aim, move, look, appraise, learn, choose.

One step is a long chain of dependent loads and arithmetic. So each phase runs over several groups of lanes before
the next begins: the processor then overlaps the groups, and a phase fits in its registers.
"""

import functools
from collections.abc import Callable
from typing import Any

from fastcritic.kernels import layout
from fastcritic.kernels.circuit import wire_learner, wire_signals
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.kit import Fetched, Held, Kit, pick_up, put_down
from fastcritic.kernels.lanes import (
    Array,
    Ints,
    Reals,
    Row,
    accumulate,
    convert,
    full,
    gather,
    gather_rows,
    lane_numbers,
    multiply_add,
    new_row,
    new_shelf,
    store,
    where,
)
from fastcritic.kernels.layout import Lives, Memory, Records, Span, Variant, World, nth_group, read, write
from fastcritic.kernels.learn import td_error
from fastcritic.kernels.life import Position, Step, aim, be_born, blank_step, resume, save, take_step
from fastcritic.kernels.parts import Lesson
from fastcritic.kernels.policy import expectation, sample
from fastcritic.kernels.random import Stream, draw_bits, uniform
from fastcritic.kernels.schedule import Rates, any_scheduled, rates_at
from fastcritic.kernels.tables import Table
from fastcritic.kernels.update import extend_trace, follow_trace, tape_word, update_cell
from fastcritic.kernels.world import Throw, payoff


@inline
def _fill_table(table: Array, settings: Array, first: int) -> None:
    for lane in range(table.shape[0]):
        initial = settings[layout.INITIAL_Q, first + lane]
        for cell in range(table.shape[1]):
            table[lane, cell] = initial


@inline
def _tape_step(tape: Array, entry: int, base: Ints, step: Step) -> None:
    ahead = 2 * (base + step.ahead)
    store(tape, tape_word(tape, entry, layout.TAPE_AHEAD), where(step.terminated, ahead + 1, ahead))
    store(tape, tape_word(tape, entry, layout.TAPE_KIND), step.outcome.kind)


@inline
def add_signals(reward: Reals, numbers: Row, signals: Row) -> Reals:
    for signal in range(len(signals)):
        reward = multiply_add(numbers[1 + signal], signals[signal], reward)
    return reward


@inline
def _tape_signals(tape: Array, entry: int, signals: Row) -> None:
    for signal in range(len(signals)):
        store(tape, tape_word(tape, entry, signal), signals[signal])


@functools.cache
def step_loop(variant: Variant) -> Callable[[World, Lives, Memory, Records, Span, Kit | None, Kit | None], None]:
    """`mind` is the learner's kit and `motives` the signals'. Each is None where there is no need of one."""
    learner, _, n_actions, n_lanes, most_groups, traces, tape, visits, trajectory, events, detours, circuit = variant
    n_tables, n_signals = 2 if tape else 1, len(circuit.outputs) if circuit else 0
    appraise, decide = wire_learner(learner)
    locate, recall, sense = wire_signals(circuit) if circuit else (appraise,) * 3  # then they are never called
    mindful, reflective, motivated = learner.needs_kit, learner.needs_lesson, circuit is not None
    mind_numbers, mind_life, mind_regions = learner.held_lengths
    motive_numbers, motive_life, motive_regions = (circuit or learner).held_lengths
    n_fetched = (circuit or learner).n_fetched

    def advance(
        world: World, lives: Lives, memory: Memory, records: Records, span: Span, mind: Any, motives: Any
    ) -> None:
        table, settings, lane = memory.table, lives.settings, lane_numbers(n_lanes)
        n_groups = table.shape[0] // n_lanes if most_groups > 1 else 1
        real, wide = convert(lane, table), convert(lane, lives.sums)
        streams = new_shelf(Stream(lane, lane, lane, lane), most_groups)
        positions, throws = (
            new_shelf(Position(lane, lane, lane), most_groups),
            new_shelf(Throw(lane, lane), most_groups),
        )
        steps, rates = new_shelf(blank_step(lane, real), most_groups), new_shelf(Rates(real, real), most_groups)
        bases, actions = new_shelf(lane, most_groups), new_shelf(lane, most_groups)
        cells, lookups = new_shelf(lane, most_groups), new_shelf((lane, lane), most_groups)
        sums, aheads = new_shelf((wide, real), most_groups), new_shelf((real, real), most_groups)
        masses = new_shelf(real, most_groups)
        row = new_row(real, n_actions)
        action_rows = new_shelf((row, row, row), most_groups)
        values, errors = new_row(real, n_tables), new_row(real, n_tables)
        own: Any = None
        if mindful:
            own = Held(new_row(real, mind_numbers), new_row(real, mind_life), new_row(lane, mind_regions))
            minds = new_shelf(own, most_groups)
        if motivated:
            held = Held(new_row(real, motive_numbers), new_row(real, motive_life), new_row(lane, motive_regions))
            helds, signals = new_shelf(held, most_groups), new_shelf(new_row(real, n_signals), most_groups)
            fetches = new_shelf(Fetched(new_row(lane, motive_regions), new_row(real, n_fetched)), most_groups)

        for first in range(span.first, span.last, table.shape[0]):
            if span.fill_table:
                _fill_table(table, settings, first)
            scheduled = False
            for at in range(n_groups):
                group = nth_group(first, at, lane)
                if span.step == 0:
                    be_born(world.columns, lives, group, n_actions)
                streams[at], positions[at], actions[at] = resume(lives.state, group)
                sums[at] = read(lives.sums, layout.TOTAL, group), convert(read(lives.sums, layout.POISON, group), table)
                bases[at], rates[at] = group.lane * (table.shape[1] // n_tables), rates_at(settings, group, 0, False)
                scheduled |= any_scheduled(settings, group)
                if mindful:
                    pick_up(mind, minds[at], group, span.fill_table)
                if motivated:
                    pick_up(motives, helds[at], group, span.fill_table)

            now = span.step
            for stop in range(len(span.stops)):
                end = span.stops[stop]
                while now < end:
                    if scheduled:
                        for at in range(n_groups):
                            rates[at] = rates_at(settings, nth_group(first, at, lane), now, True)

                    for at in range(n_groups):  # aim
                        group, position, action = nth_group(first, at, lane), positions[at], actions[at]
                        streams[at], bits = draw_bits(streams[at])
                        throws[at] = aim(world.columns, lives, group, position.place, action, bits, detours)
                        cells[at] = bases[at] + position.row + action

                    any_truncated = False
                    for at in range(n_groups):  # move
                        group, left = nth_group(first, at, lane), positions[at].steps_left
                        positions[at], step, truncated = take_step(
                            world.columns, lives, group, throws[at], left, streams, at
                        )
                        any_truncated |= truncated
                        kind = read(lives.links, layout.PAYOFFS, group) + step.outcome.kind
                        steps[at], lookups[at] = step, ((bases[at] + step.ahead) * n_tables, 2 * kind)

                    for at in range(n_groups):  # look
                        q, f, _ = action_rows[at]
                        gather_rows(table, lookups[at][0], (q, f) if tape else (q,))
                        if motivated:
                            locate(motives, helds[at], fetches[at], cells[at] - bases[at], steps[at].outcome.slot)

                    for at in range(n_groups):  # appraise
                        if motivated:
                            recall(motives, fetches[at], steps[at].outcome.slot)
                        q, f, weights = action_rows[at]
                        if mindful:
                            own = minds[at]
                        mass, value_ahead = appraise(mind, own, q, rates[at].exploration, weights, steps[at].ahead)
                        masses[at], aheads[at] = mass, (value_ahead, expectation(weights, mass, f) if tape else mass)
                    if any_truncated:  # the next action is chosen in another state than was appraised
                        for at in range(n_groups):
                            q, f, weights = action_rows[at]
                            if mindful:
                                own = minds[at]
                            gather_rows(table, (bases[at] + positions[at].row) * n_tables, (q, f) if tape else (q,))
                            masses[at], _ = appraise(mind, own, q, rates[at].exploration, weights, positions[at].row)

                    if motivated:
                        for at in range(n_groups):  # sense
                            _, fitness = payoff(world.payoffs, lookups[at][1], wide)  # dropped if no signal reads it
                            seen_step = full(real, now + 1), actions[at], fitness, steps[at].terminated
                            sense(motives, helds[at], fetches[at], *seen_step, signals[at])

                    for at in range(n_groups):  # learn
                        group, position, step = nth_group(first, at, lane), positions[at], steps[at]
                        base, cell, action, slot = bases[at], cells[at], actions[at], step.outcome.slot
                        (alpha, exploration), (total, poison) = rates[at], sums[at]
                        (q, f, weights), mass, (value_ahead, fitness_ahead) = action_rows[at], masses[at], aheads[at]
                        if mindful:
                            own = minds[at]
                        entry, pair = (now - span.step) * n_groups + at, cell - base

                        paid, fitness = payoff(world.payoffs, lookups[at][1], total)
                        reward = convert(paid, table)
                        if motivated:
                            reward = add_signals(reward, helds[at].numbers, signals[at])
                            if tape:
                                _tape_signals(records.tape_signals, entry, signals[at])
                        discount = step.discount
                        gather_rows(table, cell * n_tables, (values,))
                        old = values[0]
                        errors[0] = td_error(old, reward, discount, value_ahead)
                        if tape:
                            error = td_error(values[1], convert(fitness, table), discount, fitness_ahead)
                            errors[1] = where(read(settings, layout.GUIDED, group) == 0.0, error, 0.0)
                        update_cell(table, cell, values, alpha, errors, records, entry, 0)
                        learned = values[0]
                        if traces:
                            follow_trace(lives, memory, records, group, (now, entry), alpha, errors, values)
                            extend_trace(lives, memory.trace, group, now, cell, step.terminated | step.truncated)

                        # The second sum is NaN from the first value that is not finite.
                        sums[at] = total + fitness, multiply_add(learned, 0.0, poison)
                        if tape:
                            _tape_step(records.tape, entry, base, step)
                        if visits:
                            seen = group.lane * records.visits.shape[1] + step.outcome.source_state
                            accumulate(records.visits, seen, full(seen, 1))
                        if events:
                            mark = (group.lane + first) * records.marked.shape[1] + gather(world.marks, slot)
                            accumulate(records.marked, mark, full(mark, 1))
                        if trajectory:
                            write(records.slots, now - span.step, group, slot)

                        lesson: Any = None
                        if reflective:
                            places = pair // n_actions, action, step.ahead // n_actions, position.row // n_actions
                            lesson = Lesson(full(reward, now + 1), *places, reward, discount, old, learned, alpha)
                        update = pair - position.row, learned, lesson, Table(table, base, table.shape[1]), slot
                        streams[at], masses[at] = decide(mind, own, q, exploration, weights, mass, *update, streams[at])

                    for at in range(n_groups):  # choose
                        mass = masses[at]
                        streams[at], bits = draw_bits(streams[at])
                        actions[at] = sample(action_rows[at][2], uniform(bits, mass) * mass, bits)
                    now += 1
                for at in range(n_groups):
                    write(records.totals, stop, nth_group(first, at, lane), sums[at][0])

            for at in range(n_groups):
                group, (total, poison) = nth_group(first, at, lane), sums[at]
                if mindful:
                    put_down(mind, minds[at], group)
                if motivated:
                    put_down(motives, helds[at], group)
                save(lives.state, group, streams[at], positions[at], actions[at])
                write(lives.sums, layout.TOTAL, group, total)
                write(lives.sums, layout.POISON, group, convert(poison, total))

    return kernel(advance, variant)
