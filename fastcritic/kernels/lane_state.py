"""What a step loop keeps on the stack."""

from typing import Any, NamedTuple

from fastcritic.kernels.buffers import Fetched, LocalState
from fastcritic.kernels.compiler import inline, spliced
from fastcritic.kernels.outcomes import AliasDraw
from fastcritic.kernels.random import Stream
from fastcritic.kernels.schedule import Rates
from fastcritic.kernels.simd.groups import new_group_array
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.simd.types import Array, GroupArray, Ints, Mask, Reals, Row


class StaticConfig(NamedTuple):
    """What the phases need of a `Variant`. These are constants, so the compiler drops the branches not taken."""

    n_tables: int  # 1 for Q alone; 2 with the fitness values beside it, for the gradient
    narrow: bool
    detours: bool
    masked: bool
    redraws: bool | None  # None for False, on which Numba does not even compile the branch
    guards_nan: bool  # whether Q has no known bound, and so could overflow
    visits: bool  # whether to record these three
    events: bool
    trajectory: bool


class Offsets(NamedTuple):
    """Where a lane's own parts of the shared arrays begin."""

    first_column: Ints
    narrow_shift: Ints
    first_kind: Ints
    first_cell: Ints


class Choice(NamedTuple):
    """The action that is about to be taken."""

    action: Ints
    random_bits: Ints  # that picked it. They also pick its outcome, and any new start
    cell: Ints  # the first word of Q(s, a) in `LearnerTables.values`


class Arrival(NamedTuple):
    """What came of the action."""

    kind: Ints
    source_state: Ints
    slot: Ints
    payoff: Ints  # its first word in `World.payoffs`


class EpisodeEnd(NamedTuple):
    """Whether the step ended an episode, and how."""

    discount: Reals  # gamma, or 0 after a terminal step
    terminated: Mask
    truncated: Mask


class Totals(NamedTuple):
    """A lifetime's sums so far."""

    fitness: Reals  # float64
    nan_guard: Reals  # 0, or NaN from the first value of Q that is not finite


class LaneState(NamedTuple):
    """Where each lifetime is in its world. Each field has an entry for each group of lanes."""

    streams: GroupArray  # of `Stream`
    offsets: GroupArray  # of `Offsets`
    addresses: GroupArray  # of the state's alias columns; unused where they are narrow
    rows: GroupArray  # the first cell of the row of Q to act from
    choices: GroupArray  # of `Choice`
    draws: GroupArray  # of `AliasDraw`
    arrivals: GroupArray  # of `Arrival`
    ahead_words: GroupArray  # the first word in `LearnerTables.values` of the row to bootstrap from
    ends: GroupArray  # of `EpisodeEnd`
    totals: GroupArray  # of `Totals`
    alive: GroupArray  # 1, or 0 once a lifetime's last episode is over


class ActionRows(NamedTuple):
    """One entry an action, in the next observation."""

    q: Row
    f: Row  # the fitness values, if there are any
    gaps: Row  # (max q - q) log2(e) / tau, for a softmax
    weights: Row  # the policy, not normalised


class Appraisal(NamedTuple):
    """What the learner's `appraise` gave for the next observation."""

    normalizer: Reals  # the sum of the weights
    value: Reals  # what the learner's TD error is given of the next observation


class Update(NamedTuple):
    """What the step did to Q."""

    reward: Reals
    old: Reals  # Q(s, a)
    new: Reals


class LearnerState(NamedTuple):
    """The learner's arrays, and for each group of lanes what passes from one of its phases to the next."""

    table: Array  # `LearnerTables.values`
    buffers: Any  # its `Buffers`, or None
    rates: GroupArray  # of `Rates`
    actions: GroupArray  # of `ActionRows`
    prepared: GroupArray  # what the learner's `prepare` gave
    appraisals: GroupArray  # of `Appraisal`
    normalizers: GroupArray  # of the weights that the next action is drawn from
    fitness_sums: GroupArray  # the sum of f under the weights, and of the weights
    updates: GroupArray  # of `Update`
    local: GroupArray  # of `LocalState`


class SignalState(NamedTuple):
    """The signals' arrays, and their state in each group of lanes."""

    buffers: Any  # their `Buffers`, or None
    local: GroupArray  # of `LocalState`
    fetched: GroupArray  # of `Fetched`
    values: GroupArray  # a row, with an entry for each signal


# These allocate on the caller's stack. `lane`, `real` and `double` are any values of the types to be held: integers,
# the tables' floats and float64. A row stands for its type and its length.


@spliced
def new_lane_state(lane: Ints, real: Reals, double: Reals, groups: int) -> LaneState:
    """Room for so many groups."""
    return LaneState(
        streams=new_group_array(Stream(lane, lane, lane, lane), groups),
        offsets=new_group_array(Offsets(lane, lane, lane, lane), groups),
        addresses=new_group_array(lane, groups),
        rows=new_group_array(lane, groups),
        choices=new_group_array(Choice(lane, lane, lane), groups),
        draws=new_group_array(AliasDraw(lane, lane), groups),
        arrivals=new_group_array(Arrival(lane, lane, lane, lane), groups),
        ahead_words=new_group_array(lane, groups),
        ends=new_group_array(EpisodeEnd(real, lane == 0, lane == 0), groups),
        totals=new_group_array(Totals(double, real), groups),
        alive=new_group_array(lane, groups),
    )


@spliced
def new_learner_state(
    table: Array, buffers: Any, local: LocalState, real: Reals, weights: Row, groups: int
) -> LearnerState:
    """Room for so many groups."""
    values, weight = new_row(real, weights), weights[0]
    return LearnerState(
        table=table,
        buffers=buffers,
        rates=new_group_array(Rates(real, real), groups),
        actions=new_group_array(ActionRows(values, values, weights, weights), groups),
        prepared=new_group_array(real, groups),
        appraisals=new_group_array(Appraisal(weight, weight), groups),
        normalizers=new_group_array(weight, groups),
        fitness_sums=new_group_array((real, real), groups),
        updates=new_group_array(Update(real, real, real), groups),
        local=new_group_array(local, groups),
    )


@spliced
def new_signal_state(buffers: Any, local: LocalState, fetched: Row, values: Row, groups: int) -> SignalState:
    """Room for so many groups."""
    each_fetched = new_group_array(Fetched(local.starts, fetched), groups)
    return SignalState(buffers, new_group_array(local, groups), each_fetched, new_group_array(values, groups))


@inline
def last_pair(lanes: LaneState, at: int, config: StaticConfig) -> Ints:
    """The (observation, action) that the step was taken from, as a cell of the lane's own Q."""
    return lanes.choices[at].cell // config.n_tables - lanes.offsets[at].first_cell


@inline
def ahead_row(lanes: LaneState, at: int, config: StaticConfig) -> Ints:
    """The first cell, in the lane's own Q, of the row to bootstrap from."""
    return lanes.ahead_words[at] // config.n_tables - lanes.offsets[at].first_cell
