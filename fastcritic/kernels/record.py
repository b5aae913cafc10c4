"""What a step leaves in `Records`: counts and slots for a report, and the tape for the backward sweep."""

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lane_state import LaneState, StaticConfig
from fastcritic.kernels.layout import Group, Records, lifetime_numbers, write
from fastcritic.kernels.simd.arithmetic import where
from fastcritic.kernels.simd.memory import accumulate, gather, load, prefetch, store
from fastcritic.kernels.simd.types import Array, Ints, Row

_ENTRIES_AHEAD = 16


@inline
def record_step(
    records: Records, event_kinds: Array, group: Group, lanes: LaneState, at: int, nth_step: int, config: StaticConfig
) -> None:
    """`nth_step` counts from the start of the call."""
    arrival, alive = lanes.arrivals[at], lanes.alive[at]
    if config.visits:
        accumulate(records.visits, group.lane * records.visits.shape[1] + arrival.source_state, alive)
    if config.events:
        first_count = lifetime_numbers(group) * records.event_counts.shape[1]
        accumulate(records.event_counts, first_count + gather(event_kinds, arrival.slot), alive)
    if config.trajectory:
        write(records.slots, nth_step, group, arrival.slot)


@inline
def tape_word(tape: Array, entry: int, word: int) -> int:
    """The flat index of one word of an entry. An entry is one step of one group."""
    return (entry * tape.shape[1] + word) * tape.shape[2]


@inline
def read_tape(records: Records, entry: int, word: int, lane: Ints) -> Ints:
    """One word of an entry, for each lane."""
    return load(records.tape, tape_word(records.tape, entry, word), lane)


@inline
def tape_value(tape_values: Array, entry: int, age: int, which: int) -> int:
    """The flat index of the old Q (`which` is 0) or f (1) of the cell that was `age` steps back in the trace."""
    return ((entry * tape_values.shape[1] + age) * 2 + which) * tape_values.shape[3]


@inline
def prefetch_tape(records: Records, entry: int, direction: int) -> None:
    """A tape outgrows the cache, and no processor foresees a sweep that takes steps backwards but groups forwards."""
    soon = entry + direction * _ENTRIES_AHEAD
    for word in range(layout.TAPE_CELLS + 1):
        prefetch(records.tape, tape_word(records.tape, soon, word))
    for which in range(2):
        prefetch(records.tape_values, tape_value(records.tape_values, soon, 0, which))


@inline
def tape_step(records: Records, entry: int, lanes: LaneState, at: int) -> None:
    """Note the row that was bootstrapped from, and the kind of outcome."""
    tape, ahead = records.tape, lanes.ahead_words[at]
    prefetch_tape(records, entry, 1)
    store(tape, tape_word(tape, entry, layout.TAPE_AHEAD), where(lanes.ends[at].terminated, ahead + 1, ahead))
    store(tape, tape_word(tape, entry, layout.TAPE_KIND), lanes.arrivals[at].kind)


@inline
def tape_signals(tape: Array, entry: int, signals: Row) -> None:
    """Note each signal's value."""
    for signal in range(len(signals)):
        store(tape, tape_word(tape, entry, signal), signals[signal])
