"""What a step leaves in `Records`: counts and slots for a report, and the tape for the backward sweep."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, Records, write
from fastcritic.kernels.life import LaneState, Step
from fastcritic.kernels.simd import Array, Ints, Row, accumulate, gather, prefetch, store, where

_ENTRIES_AHEAD = 16


class Wanted(NamedTuple):
    visits: bool
    events: bool
    trajectory: bool


@inline
def record_step(
    records: Records, marks: Array, group: Group, step: Step, alive: Ints, nth: int, wanted: Wanted
) -> None:
    """`alive` is 1 or 0, and `nth` counts from the start of the call."""
    if wanted.visits:
        state = group.lane * records.visits.shape[1] + step.source_state
        accumulate(records.visits, state, alive)
    if wanted.events:
        mark = (group.lane + (group.first - group.first_lane)) * records.marked.shape[1] + gather(marks, step.slot)
        accumulate(records.marked, mark, alive)
    if wanted.trajectory:
        write(records.slots, nth, group, step.slot)


@inline
def tape_word(tape: Array, entry: int, word: int) -> int:
    return (entry * tape.shape[1] + word) * tape.shape[2]


@inline
def tape_value(tape_values: Array, entry: int, age: int, which: int) -> int:
    return ((entry * tape_values.shape[1] + age) * 2 + which) * tape_values.shape[3]


@inline
def prefetch_tape(records: Records, entry: int, direction: int) -> None:
    """A tape outgrows the cache, and no processor foresees a sweep that takes steps backwards but groups forwards."""
    soon = entry + direction * _ENTRIES_AHEAD
    prefetch(records.tape, tape_word(records.tape, soon, layout.TAPE_AHEAD))
    prefetch(records.tape, tape_word(records.tape, soon, layout.TAPE_CELLS))
    for which in range(2):
        prefetch(records.tape_values, tape_value(records.tape_values, soon, 0, which))


@inline
def tape_step(tape: Array, entry: int, walkers: LaneState, at: int) -> None:
    ahead, terminated = walkers.aheads[at], walkers.endings[at].terminated
    store(tape, tape_word(tape, entry, layout.TAPE_AHEAD), where(terminated, ahead + 1, ahead))
    store(tape, tape_word(tape, entry, layout.TAPE_KIND), walkers.steps[at].kind)


@inline
def tape_signals(tape: Array, entry: int, signals: Row) -> None:
    for signal in range(len(signals)):
        store(tape, tape_word(tape, entry, signal), signals[signal])
