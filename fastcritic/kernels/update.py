"""Writing a step's TD errors into the table: Q alone, or Q and the fitness values side by side."""

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, Lives, Memory, Records, read, write
from fastcritic.kernels.learn import td_update
from fastcritic.kernels.record import tape_value, tape_word
from fastcritic.kernels.simd import (
    Array,
    Ints,
    Mask,
    Reals,
    Row,
    any_lane,
    gather_rows,
    load,
    minimum,
    scatter_rows,
    store,
    where,
)


@inline
def update_cell(
    table: Array, cell: Ints, values: Row, rate: Reals, errors: Row, records: Records, entry: int, age: int
) -> None:
    """Move `values`, which the cell holds, along `errors`. A pair of values is taped first."""
    if len(values) == 2:
        store(records.tape, tape_word(records.tape, entry, layout.TAPE_CELLS + age), cell)
        for which in range(2):
            store(records.tape_values, tape_value(records.tape_values, entry, age, which), values[which])
    for which in range(len(values)):
        values[which] = td_update(values[which], rate, errors[which])
    scatter_rows(table, cell, (values,))


@inline
def follow_trace(
    lives: Lives,
    memory: Memory,
    records: Records,
    group: Group,
    clock: tuple[int, int],
    alpha: Reals,
    errors: Row,
    values: Row,
) -> None:
    """Accumulating traces (Sutton and Barto 1998): the cell of k steps ago moves by (gamma * lambda)**k as much."""
    now, entry = clock
    trace, reach = memory.trace, read(lives.state, layout.TRACE_AGE, group)
    if len(values) == 2:
        store(records.tape, tape_word(records.tape, entry, records.tape.shape[1] - 1), reach)
    rate, age = alpha, 1
    while any_lane(reach >= age):
        rate = where(reach >= age, rate * read(lives.settings, layout.TRACE_DECAY, group), 0.0)
        cell = load(trace, ((now - age) & (trace.shape[0] - 1)) * trace.shape[1] + group.first_lane, reach)
        gather_rows(memory.table, cell, (values,))
        update_cell(memory.table, cell, values, rate, errors, records, entry, age)
        age += 1


@inline
def extend_trace(lives: Lives, trace: Array, group: Group, now: int, cell: Ints, cut: Mask) -> None:
    store(trace, (now & (trace.shape[0] - 1)) * trace.shape[1] + group.first_lane, cell)
    reach = minimum(read(lives.state, layout.TRACE_AGE, group) + 1, read(lives.links, layout.TRACE_DEPTH, group) - 1)
    write(lives.state, layout.TRACE_AGE, group, where(cut, 0, reach))
