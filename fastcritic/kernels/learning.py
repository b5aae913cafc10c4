"""The phases of a step that deal with the learner: appraising the next observation, updating Q, and choosing.

`at` numbers a group of lanes. The equations are the learner's own, in `fastcritic.agents`: a phase is passed the one
that it needs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastcritic.kernels import lane_state, layout
from fastcritic.kernels.codegen.parts import Lesson
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lane_state import Appraisal, LaneState, LearnerState, StaticConfig, Totals, Update
from fastcritic.kernels.layout import Group, LearnerTables, LifetimeArrays, Records, read, write
from fastcritic.kernels.policy import ILLEGAL_DOUBLE, ILLEGAL_SINGLE, choose, total, weighted_sum
from fastcritic.kernels.random import draw_bits
from fastcritic.kernels.record import tape_value, tape_word
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, minimum, multiply_add, where
from fastcritic.kernels.simd.memory import gather_rows, load, new_row, scatter_rows, store
from fastcritic.kernels.simd.types import Array, Ints, Reals, Row
from fastcritic.kernels.tables import Table, td_error, td_update

Equation = Callable[..., Any]


class CellUpdate(NamedTuple):
    """Rows with an entry for each table: Q, and then any fitness values."""

    values: Row
    errors: Row


@inline
def fill_initial_q(table: Array, settings: Array, first: int) -> None:
    """Set every lane's Q to that of a new learner. `first` is the first lane's lifetime."""
    for lane in range(table.shape[0]):
        initial = settings[layout.INITIAL_Q, first + lane]
        for cell in range(table.shape[1]):
            table[lane, cell] = initial


@inline
def rule_out_illegal(legal: Array, table: Array, links: Array, first: int, config: StaticConfig) -> None:
    """Give the illegal actions their value in every lane's Q. `first` is the first lane's lifetime."""
    illegal = ILLEGAL_SINGLE if table.itemsize == 4 else ILLEGAL_DOUBLE
    for lane in range(table.shape[0]):
        first_cell = links[layout.LEGAL, first + lane]
        for cell in range(table.shape[1] // config.n_tables):
            if not legal[first_cell + cell]:
                table[lane, cell * config.n_tables] = illegal


@inline
def forget_policy(learner: LearnerState, at: int) -> None:
    """The weights last from one step to the next, but not from call to call: a call begins with zeros."""
    weights = learner.actions[at].weights
    for action in range(len(weights)):
        weights[action] = full(weights[action], 0.0)


@inline
def read_values(prepare: Equation, first_word: Ints, learner: LearnerState, at: int, config: StaticConfig) -> Reals:
    """Read a row of Q, and of any fitness values. Returns what the learner's `prepare` makes of it."""
    rows = learner.actions[at]
    if config.n_tables == 1:
        gather_rows(learner.table, first_word, (rows.q,))
    else:
        gather_rows(learner.table, first_word, (rows.q, rows.f))
    return prepare(rows.q, learner.rates[at].exploration, rows.gaps)


@inline
def _appraisal(appraise: Equation, lanes: LaneState, learner: LearnerState, at: int, row: Ints) -> Appraisal:
    rows, exploration = learner.actions[at], learner.rates[at].exploration
    _, next_bits = draw_bits(lanes.streams[at])  # a look at the bits that will pick the action, which spends nothing
    policy = rows.q, exploration, rows.weights, rows.gaps
    normalizer, value = appraise(learner.buffers, learner.local[at], *policy, next_bits, row)
    learner.normalizers[at] = normalizer
    return Appraisal(normalizer, value)


@inline
def appraise_next(appraise: Equation, lanes: LaneState, learner: LearnerState, at: int, config: StaticConfig) -> None:
    """The policy in s', and the `value` that the learner's TD error is given."""
    learner.appraisals[at] = _appraisal(appraise, lanes, learner, at, lane_state.ahead_row(lanes, at, config))
    if config.n_tables == 2:
        rows = learner.actions[at]
        learner.fitness_sums[at] = weighted_sum(rows.weights, rows.f), total(rows.weights, rows.f[0])


@inline
def appraise_new_start(
    prepare: Equation, appraise: Equation, lanes: LaneState, learner: LearnerState, at: int, config: StaticConfig
) -> None:
    """After a time limit, the next action is chosen in another state than s'. So find the policy again, there."""
    read_values(prepare, (lanes.offsets[at].first_cell + lanes.rows[at]) * config.n_tables, learner, at, config)
    _appraisal(appraise, lanes, learner, at, lanes.rows[at])


@inline
def find_td_error(
    error: Equation, lanes: LaneState, learner: LearnerState, at: int, reward: Reals, cell: CellUpdate
) -> None:
    """Read Q(s, a), and put the learner's TD error beside it."""
    gather_rows(learner.table, lanes.choices[at].cell, (cell.values,))
    appraisal, prepared, old = learner.appraisals[at], learner.prepared[at], cell.values[0]
    exploration, discount = learner.rates[at].exploration, lanes.ends[at].discount
    cell.errors[0] = error(old, reward, discount, appraisal.value, appraisal.normalizer, prepared, exploration)
    learner.updates[at] = Update(reward, old, old)


@inline
def find_fitness_error(
    settings: Array, group: Group, lanes: LaneState, learner: LearnerState, at: int, fitness: Reals, cell: CellUpdate
) -> None:
    """fitness + gamma E[f(s', .)] - f(s, a), under the policy of Q. It is 0 in a lane whose f is a fixed guide."""
    weighted, normalizer = learner.fitness_sums[at]
    error = td_error(cell.values[1], convert(fitness, weighted), lanes.ends[at].discount, weighted / normalizer)
    cell.errors[1] = where(read(settings, layout.GUIDED, group) == 0.0, error, 0.0)


@inline
def _move_cell(table: Array, word: Ints, cell: CellUpdate, rate: Reals, records: Records, entry: int, age: int) -> None:
    """Move a cell's values along their errors. Where there are two, the old ones go on the tape first."""
    if len(cell.values) == 2:
        store(records.tape, tape_word(records.tape, entry, layout.TAPE_CELLS + age), word)
        for which in range(2):
            store(records.tape_values, tape_value(records.tape_values, entry, age, which), cell.values[which])
    for which in range(len(cell.values)):
        cell.values[which] = td_update(cell.values[which], rate, cell.errors[which])
    scatter_rows(table, word, (cell.values,))


@inline
def update_values(
    records: Records, entry: int, lanes: LaneState, learner: LearnerState, at: int, cell: CellUpdate
) -> None:
    """Q(s, a) += alpha * error."""
    _move_cell(learner.table, lanes.choices[at].cell, cell, learner.rates[at].alpha, records, entry, 0)
    learner.updates[at] = Update(learner.updates[at].reward, learner.updates[at].old, cell.values[0])


@inline
def add_fitness(lanes: LaneState, at: int, fitness: Reals, new_value: Reals, config: StaticConfig) -> None:
    """Add the step's fitness to the total, and watch for a `new_value` of Q that is not finite."""
    totals = lanes.totals[at]
    nan_guard = multiply_add(new_value, 0.0, totals.nan_guard) if config.guards_nan else totals.nan_guard
    lanes.totals[at] = Totals(totals.fitness + fitness, nan_guard)


@inline
def follow_trace(
    lives: LifetimeArrays,
    tables: LearnerTables,
    records: Records,
    entry: int,
    group: Group,
    now: int,
    alpha: Reals,
    cell: CellUpdate,
) -> None:
    """Accumulating traces (Sutton and Barto 1998): the cell of k steps ago moves by (gamma * lambda)**k as much."""
    trace, length = tables.trace, read(lives.state, layout.TRACE_AGE, group)
    if len(cell.values) == 2:
        store(records.tape, tape_word(records.tape, entry, records.tape.shape[1] - 1), length)
    rate, age = alpha, 1
    while any_lane(length >= age):
        rate = where(length >= age, rate * read(lives.settings, layout.TRACE_RATE, group), 0.0)
        word = load(trace, ((now - age) & (trace.shape[0] - 1)) * trace.shape[1] + group.first_lane, length)
        gather_rows(tables.values, word, (cell.values,))
        _move_cell(tables.values, word, cell, rate, records, entry, age)
        age += 1


@inline
def extend_trace(lives: LifetimeArrays, trace: Array, group: Group, now: int, lanes: LaneState, at: int) -> None:
    """Add this step's cell to the trace, which a terminal step or a time limit cuts."""
    store(trace, (now & (trace.shape[0] - 1)) * trace.shape[1] + group.first_lane, lanes.choices[at].cell)
    length = minimum(read(lives.state, layout.TRACE_AGE, group) + 1, read(lives.links, layout.TRACE_DEPTH, group) - 1)
    write(lives.state, layout.TRACE_AGE, group, where(lanes.ends[at].terminated | lanes.ends[at].truncated, 0, length))


@inline
def decide_policy(
    decide: Equation, lanes: LaneState, learner: LearnerState, at: int, now: int, config: StaticConfig
) -> None:
    """The weights of the next actions, now that Q has been updated. A planner plans here."""
    rows, rates, update = learner.actions[at], learner.rates[at], learner.updates[at]
    pair, n_actions = lane_state.last_pair(lanes, at, config), len(rows.q)
    lesson = Lesson(
        number=full(rates.alpha, now + 1),
        observation=pair // n_actions,
        action=lanes.choices[at].action,
        ahead=lane_state.ahead_row(lanes, at, config) // n_actions,
        next=lanes.rows[at] // n_actions,
        reward=update.reward,
        discount=lanes.ends[at].discount,
        old=update.old,
        new=update.new,
        alpha=rates.alpha,
    )
    own_table = Table(learner.table, lanes.offsets[at].first_cell, learner.table.shape[1])
    policy = rows.q, rates.exploration, rows.weights, learner.normalizers[at], learner.prepared[at]
    updated = pair - lanes.rows[at]  # the action, if the update was in the row to choose in; otherwise out of range
    step = updated, update.new, lesson, own_table, lanes.arrivals[at].slot, lanes.streams[at]
    lanes.streams[at], learner.normalizers[at] = decide(learner.buffers, learner.local[at], *policy, *step)


@inline
def mask_policy(legal: Array, first_cell: Ints, learner: LearnerState, at: int) -> None:
    """Take all weight from the illegal actions, whatever the learner gave them. If none is left, the rest are equal."""
    weights = learner.actions[at].weights
    flags = new_row(first_cell, weights)
    gather_rows(legal, first_cell, (flags,))
    for action in range(len(weights)):
        weights[action] = where(flags[action] == 1, weights[action], 0.0)
    any_left = total(weights, weights[0]) > 0.0
    for action in range(len(weights)):
        weights[action] = where(any_left, weights[action], convert(flags[action], weights[action]))
    learner.normalizers[at] = total(weights, weights[0])


@inline
def choose_action(lanes: LaneState, learner: LearnerState, at: int) -> tuple[Ints, Ints]:
    """a' ~ the weights. Returns it, and the random bits that picked it."""
    lanes.streams[at], bits = draw_bits(lanes.streams[at])
    return choose(learner.actions[at].weights, learner.normalizers[at], bits), bits
