"""The one factory of step loops. A step is: move, appraise, learn, record, choose."""

import functools
from collections.abc import Callable
from typing import Any

from fastcritic.kernels import layout
from fastcritic.kernels.circuit import wire_learner, wire_signals
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.kit import Held, Kit, pick_up, put_down
from fastcritic.kernels.lanes import (
    Array,
    Ints,
    Reals,
    Row,
    accumulate,
    any_lane,
    convert,
    full,
    gather,
    gather_rows,
    lane_numbers,
    multiply_add,
    new_row,
    store,
    where,
)
from fastcritic.kernels.layout import Group, Lives, Memory, Records, Span, Variant, World, read, write
from fastcritic.kernels.learn import td_error
from fastcritic.kernels.life import Position, Step, be_born, resume, save, take_step
from fastcritic.kernels.parts import Lesson
from fastcritic.kernels.policy import expectation, sample
from fastcritic.kernels.random import Stream, draw_bits, uniform
from fastcritic.kernels.schedule import any_scheduled, rates_at
from fastcritic.kernels.tables import Table
from fastcritic.kernels.update import extend_trace, follow_trace, tape_word, update_cell
from fastcritic.kernels.world import payoff


@inline
def _fill_table(table: Array, settings: Array, first: int) -> None:
    for lane in range(table.shape[0]):
        initial = settings[layout.INITIAL_Q, first + lane]
        for cell in range(table.shape[1]):
            table[lane, cell] = initial


@inline
def _choose(position: Position, stream: Stream, weights: Row, mass: Reals) -> tuple[Position, Ints]:
    stream, bits = draw_bits(stream)
    action = sample(weights, uniform(bits, mass) * mass, bits)
    return Position(stream, position.place, position.row, position.steps_left), action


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
    learner, _, n_actions, n_lanes, traces, tape, visits, trajectory, events, detours, circuit = variant
    n_tables, n_signals = 2 if tape else 1, len(circuit.outputs) if circuit else 0
    appraise, decide = wire_learner(learner)
    sense: Any = circuit and wire_signals(circuit)
    mindful, reflective, motivated = learner.needs_kit, learner.needs_lesson, circuit is not None
    mind_numbers, mind_life, mind_regions = learner.held_lengths
    motive_numbers, motive_life, motive_regions = (circuit or learner).held_lengths

    def advance(
        world: World, lives: Lives, memory: Memory, records: Records, span: Span, mind: Any, motives: Any
    ) -> None:
        table, settings = memory.table, lives.settings
        for first in range(span.first, span.last, n_lanes):
            group = Group(first, lane_numbers(n_lanes))
            if span.step == 0:
                be_born(world.columns, lives, group, n_actions)
            if span.fill_table:
                _fill_table(table, settings, first)
            position, action = resume(lives.state, group)
            total = read(lives.sums, layout.TOTAL, group)
            poison = convert(read(lives.sums, layout.POISON, group), table)
            scheduled = any_scheduled(settings, group)
            base = group.lane * (table.shape[1] // n_tables)
            q, f, weights = new_row(poison, n_actions), new_row(poison, n_actions), new_row(poison, n_actions)
            values, errors = new_row(poison, n_tables), new_row(poison, n_tables)
            rows = (q, f) if tape else (q,)
            own: Any = None
            if mindful:
                own = Held(new_row(poison, mind_numbers), new_row(poison, mind_life), new_row(base, mind_regions))
                pick_up(mind, own, group, span.fill_table)
            if motivated:
                held = Held(
                    new_row(poison, motive_numbers), new_row(poison, motive_life), new_row(base, motive_regions)
                )
                pick_up(motives, held, group, span.fill_table)
                signals = new_row(poison, n_signals)

            now = span.step
            for stop in range(len(span.stops)):
                end = span.stops[stop]
                while now < end:
                    entry = now - span.step
                    alpha, exploration = rates_at(settings, group, now, scheduled)
                    row = position.row
                    cell = base + row + action
                    position, step = take_step(world.columns, lives, group, position, action, detours)

                    gather_rows(table, (base + step.ahead) * n_tables, rows)
                    mass, value_ahead = appraise(mind, own, q, exploration, weights, step.ahead)

                    kind = read(lives.links, layout.PAYOFFS, group) + step.outcome.kind
                    paid, fitness = payoff(world.payoffs, kind, total)
                    reward, slot = convert(paid, table), step.outcome.slot
                    if motivated:
                        number = full(reward, now + 1)
                        sense(motives, held, number, row + action, action, slot, fitness, step.terminated, signals)
                        reward = add_signals(reward, held.numbers, signals)
                        if tape:
                            _tape_signals(records.tape_signals, entry, signals)
                    discount = where(step.terminated, 0.0, read(settings, layout.GAMMA, group))
                    gather_rows(table, cell * n_tables, (values,))
                    old = values[0]
                    errors[0] = td_error(old, reward, discount, value_ahead)
                    if tape:
                        error = td_error(values[1], convert(fitness, table), discount, expectation(weights, mass, f))
                        errors[1] = where(read(settings, layout.GUIDED, group) == 0.0, error, 0.0)
                    if any_lane(step.truncated):  # the next action is chosen in another state than was appraised
                        gather_rows(table, (base + position.row) * n_tables, rows)
                        mass, _ = appraise(mind, own, q, exploration, weights, position.row)
                    update_cell(table, cell, values, alpha, errors, records, entry, 0)
                    learned = values[0]
                    if traces:
                        follow_trace(lives, memory, records, group, (now, entry), alpha, errors, values)
                        extend_trace(lives, memory.trace, group, now, cell, step.terminated | step.truncated)

                    total = total + fitness
                    poison = multiply_add(learned, 0.0, poison)  # NaN from the first value that is not finite
                    if tape:
                        _tape_step(records.tape, entry, base, step)
                    if visits:
                        seen = group.lane * records.visits.shape[1] + step.outcome.source_state
                        accumulate(records.visits, seen, full(seen, 1))
                    if events:
                        mark = (group.lane + first) * records.marked.shape[1] + gather(world.marks, slot)
                        accumulate(records.marked, mark, full(mark, 1))
                    if trajectory:
                        store(records.slots, entry * n_lanes, slot)

                    lesson: Any = None
                    if reflective:
                        places = row // n_actions, action, step.ahead // n_actions, position.row // n_actions
                        lesson = Lesson(full(reward, now + 1), *places, reward, discount, old, learned, alpha)
                    update = cell - base - position.row, learned, lesson, Table(table, base, table.shape[1]), slot
                    stream, mass = decide(mind, own, q, exploration, weights, mass, *update, position.stream)
                    position, action = _choose(position, stream, weights, mass)
                    now += 1
                write(records.totals, stop, group, total)

            if mindful:
                put_down(mind, own, group)
            if motivated:
                put_down(motives, held, group)
            save(lives.state, group, position, action)
            write(lives.sums, layout.TOTAL, group, total)
            write(lives.sums, layout.POISON, group, convert(poison, total))

    return kernel(advance, variant)
