"""The flat arrays that kernels are handed. The engine fills them; both sides take their positions from here."""

from typing import Any, NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.memory import load, store
from fastcritic.kernels.simd.types import Array, Ints

# An alias column: a draw below THRESHOLD takes the first of two outcomes, any other the second. An outcome is
# three words: the address of the next state, the first cell of its row of Q, and the kind of transition, which
# picks the payoff.
THRESHOLD, FIRST_OUTCOME, SOURCE_STATE, SECOND_OUTCOME, COLUMN_WORDS = 0, 1, 4, 5, 8
ADDRESS_WORD, ROW_WORD, KIND_WORD = range(3)

# A narrow column, which is quicker to read, serves a small world that the learner sees whole. An outcome is one
# word, (kind << ROW_BITS) | row, and all rows have one width, so that a row of Q says where its columns are. The
# two largest rows are the addresses JUMP and TERMINAL, with their bits flipped.
NARROW_FIRST, NARROW_SECOND, NARROW_SOURCE, NARROW_WORDS = range(1, 5)
ROW_BITS = 16
ROW_MASK = (1 << ROW_BITS) - 1

# An address is (a state's first column << SHIFT_BITS) | shift, and a draw of DRAW_BITS bits >> shift is the column
# within an action's row. No shift is below 4, which leaves two addresses free to mean "go to a start state", and two
# to mean "draw from the address in ROW_WORD": a DETOUR with the same draw, for a state whose rows differ too much in
# width to share one, and a REDRAW with a fresh draw, for rare outcomes.
SHIFT_BITS, DRAW_BITS = 5, 31
JUMP, TERMINAL, DETOUR, REDRAW = range(4)
MAX_COLUMNS = 1 << (32 - SHIFT_BITS)

# Fields of `LifetimeArrays.links`, `.state` and `.sums`.
COLUMNS, START_ADDRESS, NARROW_SHIFT, PAYOFFS, TIME_LIMIT, TRACE_DEPTH, LEGAL, N_LINKS = range(8)
STREAM, ADDRESS, ROW, ACTION, RANDOM_BITS, EPISODE_START, TRACE_AGE, EPISODES, N_STATE = 0, *range(4, 12)
# Of episodes: the weighted sum of RETURNS, the TOTAL when this one began, its WEIGHT, the sum of all weights so far,
# and the steps that had been LIVED when the last one ended.
TOTAL, NAN_GUARD, RETURNS, EARNED_BEFORE, WEIGHT, WEIGHED, LIVED, N_SUMS = range(8)

# Fields of a schedule, whose MAPPED ends are on the scale in which its shape is a straight line; and fields of
# `LifetimeArrays.settings`, where ALPHA and EXPLORATION each start a schedule.
START, END, SHAPE, PER_STEP, MAPPED_START, MAPPED_END, N_SCHEDULE = range(7)
LINEAR, EXPONENTIAL, HARMONIC = range(3)
# TRACE_RATE is gamma * lambda. GUIDED is 1 in a lane whose fitness values are a fixed guide.
GAMMA, TRACE_RATE, INITIAL_Q, GUIDED, ALPHA = range(5)
EXPLORATION = ALPHA + N_SCHEDULE
N_SETTINGS = EXPLORATION + N_SCHEDULE

# Words of one step on the tape: the row bootstrapped from (doubled, plus 1 if the step was terminal), the kind,
# each updated cell with the newest first, and with traces, in the last word, how many of the others count.
TAPE_AHEAD, TAPE_KIND, TAPE_CELLS = range(3)

# Forms of the backward sweep, and fields of `Adjoint.scaling`. In the NEXT fields, the literal form remembers the step
# that it swept last, with indices as bits.
EXACT, CORRECTED, PRINTED, LITERAL = range(4)
SCALE, HALVINGS, PEAK, FACTOR, NEXT_CELL, NEXT_KIND, NEXT_RATE, N_SCALING = range(8)


class Precision(NamedTuple):
    """Each is "float32" or "float64"."""

    tables: str
    policy: str  # the softmax sees only the gaps between values, so it may be narrower than they are


class Variant(NamedTuple):
    """What a step loop is compiled for. Everything else is data."""

    learner: Any  # its `CallGraph`
    precision: Precision
    n_actions: int
    n_lanes: int  # of a group
    most_groups: int = 1  # under way together. `LearnerTables.values` has a row for each of their lanes
    traces: bool = False
    tape: bool = False
    visits: bool = False
    trajectory: bool = False
    events: bool = False
    detours: bool = False
    redraws: bool = False
    narrow: bool = False
    prefetches: bool = False  # for tables far beyond the cache
    masked: bool = False  # whether some actions are illegal in some states
    sums_returns: bool = False
    signals: Any = None  # their `CallGraph`, if there are any


class Lifespan(NamedTuple):
    """When a lifetime ends."""

    steps: int  # after these, nothing more is recorded
    episodes: int  # or after these, unless it is 0
    sums_returns: bool  # then lanes run on until the episodes that count are over


class World(NamedTuple):
    """The environments and the critics, which no step changes."""

    columns: Array  # uint32 (column, word), every environment end to end
    payoffs: Array  # float64 (kind, 2): reward and fitness, every critic end to end
    event_kinds: Array  # uint32, by slot: which combination of events the outcome is; empty unless they are counted
    legal: Array  # uint32, by cell of Q, every environment end to end: 1 or 0; empty unless the variant is masked
    episodic: bool  # whether any episode can end
    lifespan: Lifespan


class LifetimeArrays(NamedTuple):
    """Arrays of (field, lifetime), padded to whole groups of lanes."""

    seeds: Array  # uint64: the seed and the index
    links: Array  # uint32
    settings: Array  # the working float
    state: Array  # uint32; with `sums` and `LearnerTables`, all that is needed to resume
    sums: Array  # float64


class LearnerTables(NamedTuple):
    """What the lanes have learned."""

    values: Array  # (lane, cell): Q. With a tape, (lane, 2 * cell): Q at even words, and the fitness values at odd
    trace: Array  # uint32 (depth, lane): a ring of the cells last updated


class Records(NamedTuple):
    """Outputs. Those that a variant does not write may be empty."""

    totals: Array  # float64 (stop, lifetime): fitness so far
    episode_totals: Array  # float64 (point, lifetime): the same, at evenly spaced counts of episodes
    visits: Array  # uint32 (lane, state)
    slots: Array  # uint32 (step, lane): 2 * column + which of its outcomes
    event_counts: Array  # uint32 (lifetime, kind of event): steps taken with each
    tape: Array  # uint32 (entry, word, lane), with an entry for each step of each group
    tape_values: Array  # (entry, depth, 2, lane): each updated cell's two values before the update
    tape_signals: Array  # (entry, signal, lane)


class Adjoint(NamedTuple):
    """Derivatives of the surrogate objective, each lane's multiplied by its SCALE = 2**-HALVINGS."""

    table: Array  # shaped like `LearnerTables.values`
    rewards: Array  # float64 (lane, kind, 2): the derivative, and a count of the steps; signals are the last kinds
    scaling: Array  # float64 (field, lane)
    visits: Array  # shaped like `LearnerTables.values`: visits to each cell, and to its row; unread by the exact form


class BackwardRange(NamedTuple):
    """The work of one backward call: undo steps `end` - 1 down to `begin`."""

    tape_start: int  # the step that the tape begins with
    begin: int
    end: int
    form: int


class StepRange(NamedTuple):
    """The work of one call. `LifetimeArrays` may outnumber the lanes only if they are run from birth to death."""

    step: int  # steps already taken
    stops: Array  # int64, ascending: where to note the totals; the call ends at the last
    fill_table: bool  # set the table to the initial Q first


class Group(NamedTuple):
    """The lifetimes in the lanes of one vector. Several groups may be under way, and lanes count on through them."""

    first: int  # the first lifetime's column in `LifetimeArrays`
    first_lane: int
    lane: Ints  # each one's number, which is its row in `LearnerTables.values`


@inline
def nth_group(first: Group, at: int) -> Group:
    """The group that comes so many after the first."""
    width = len(first.lane)
    return Group(first.first + at * width, at * width, first.lane + at * width)


@inline
def lifetime_numbers(group: Group) -> Ints:
    """Each lane's column in `LifetimeArrays`."""
    return group.lane + (group.first - group.first_lane)


@inline
def read(array: Array, field: int, group: Group) -> Array:
    """One field of an array of (field, lifetime), for a group."""
    return load(array, field * array.shape[1] + group.first, group.lane)


@inline
def write(array: Array, field: int, group: Group, value: Array) -> None:
    """Set one field of an array of (field, lifetime), for a group."""
    store(array, field * array.shape[1] + group.first, value)
