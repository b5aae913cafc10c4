"""The one factory of step loops. A step is: move, appraise, learn, record, choose."""

import functools
from collections.abc import Callable

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline, kernel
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
from fastcritic.kernels.learn import LEARNERS, td_error
from fastcritic.kernels.life import Position, Step, be_born, resume, save, take_step
from fastcritic.kernels.policy import expectation, sample
from fastcritic.kernels.random import draw_bits, uniform
from fastcritic.kernels.schedule import any_scheduled, rates_at
from fastcritic.kernels.update import extend_trace, follow_trace, tape_word, update_cell
from fastcritic.kernels.world import payoff


@inline
def _fill_table(table: Array, settings: Array, first: int) -> None:
    for lane in range(table.shape[0]):
        initial = settings[layout.INITIAL_Q, first + lane]
        for cell in range(table.shape[1]):
            table[lane, cell] = initial


@inline
def _choose(position: Position, weights: Row, mass: Reals) -> tuple[Position, Ints]:
    stream, bits = draw_bits(position.stream)
    action = sample(weights, uniform(bits, mass) * mass, bits)
    return Position(stream, position.place, position.row, position.steps_left), action


@inline
def _tape_step(tape: Array, entry: int, base: Ints, step: Step) -> None:
    ahead = 2 * (base + step.ahead)
    store(tape, tape_word(tape, entry, layout.TAPE_AHEAD), where(step.terminated, ahead + 1, ahead))
    store(tape, tape_word(tape, entry, layout.TAPE_KIND), step.outcome.kind)


@functools.cache
def step_loop(variant: Variant) -> Callable[[World, Lives, Memory, Records, Span], None]:
    appraise, decide = LEARNERS[variant.learner]
    _, _, n_actions, n_lanes, traces, tape, visits, trajectory, events, detours = variant
    n_tables = 2 if tape else 1

    def advance(world: World, lives: Lives, memory: Memory, records: Records, span: Span) -> None:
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

            now = span.step
            for stop in range(len(span.stops)):
                end = span.stops[stop]
                while now < end:
                    entry = now - span.step
                    alpha, exploration = rates_at(settings, group, now, scheduled)
                    cell = base + position.row + action
                    position, step = take_step(world.columns, lives, group, position, action, detours)

                    gather_rows(table, (base + step.ahead) * n_tables, rows)
                    mass, value_ahead = appraise(q, exploration, weights)

                    kind = read(lives.links, layout.PAYOFFS, group) + step.outcome.kind
                    reward, fitness = payoff(world.payoffs, kind, total)
                    discount = where(step.terminated, 0.0, read(settings, layout.GAMMA, group))
                    gather_rows(table, cell * n_tables, (values,))
                    errors[0] = td_error(values[0], convert(reward, table), discount, value_ahead)
                    if tape:
                        error = td_error(values[1], convert(fitness, table), discount, expectation(weights, mass, f))
                        errors[1] = where(read(settings, layout.GUIDED, group) == 0.0, error, 0.0)
                    if any_lane(step.truncated):  # the next action is chosen in another state than was appraised
                        gather_rows(table, (base + position.row) * n_tables, rows)
                        mass, _ = appraise(q, exploration, weights)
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
                        mark = (group.lane + first) * records.marked.shape[1] + gather(world.marks, step.outcome.slot)
                        accumulate(records.marked, mark, full(mark, 1))
                    if trajectory:
                        store(records.slots, entry * n_lanes, step.outcome.slot)

                    mass = decide(q, exploration, weights, mass, cell - base - position.row, learned)
                    position, action = _choose(position, weights, mass)
                    now += 1
                write(records.totals, stop, group, total)

            save(lives.state, group, position, action)
            write(lives.sums, layout.TOTAL, group, total)
            write(lives.sums, layout.POISON, group, convert(poison, total))

    return kernel(advance, variant)
