"""An environment as flat transition tables."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import MAX_STEPS
from fastcritic.kernels.bellman import Model, measure_distances

RESTART = -1  # as a next state: jump to a start state, and bootstrap through the jump
MAX_ACTIONS = 1024
RARE = 2.0**-16  # a chance below this is drawn in two stages, and a run may well never meet it
_SUM_TOLERANCE = 1e-6


def _frozen(name: str, values: ArrayLike, dtype: type, length: int | None = None) -> NDArray[Any]:
    """A private, read-only copy, so that what was validated is what the kernels get."""
    try:
        given = np.asarray(values)
        with np.errstate(invalid="ignore"):
            array: NDArray[Any] = given.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} should be an array of numbers.") from None
    if array.ndim != 1 or length not in (None, len(array)):
        raise InputError(f"{name} should have shape ({'n' if length is None else length},), not {array.shape}.")
    if dtype is not float and not np.array_equal(array, given):
        raise InputError(f"{name} should hold {'booleans' if dtype is bool else 'whole numbers'}.")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, init=False, repr=False)
class MDP:
    """The outcomes of action a in state s are entries `row_start[r]:row_start[r + 1]`, for r = s * n_actions + a.

    Life starts in a state drawn from `start`, and goes back there after a terminated outcome, after a jump to
    RESTART, and after `time_limit` steps without either. Only a terminated outcome ends bootstrapping.
    The learner's Q is indexed by `observation[state]`. `events` flags, for each name, the outcomes that count as one.
    """

    n_actions: int
    row_start: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    fitness: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]
    observation: NDArray[np.int64]
    time_limit: int | None
    events: dict[str, NDArray[np.bool_]]
    entries: NDArray[np.bool_] | None  # the states in which a change of world may leave the agent
    stand_ins: NDArray[np.bool_] | None  # by row: an action that the state lacks, and that repeats one which it has

    def __init__(
        self,
        *,
        n_actions: int,
        row_start: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        fitness: ArrayLike,
        start: ArrayLike,
        terminated: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        time_limit: int | None = None,
        events: Mapping[str, ArrayLike] | None = None,
        entries: ArrayLike | None = None,
        stand_ins: ArrayLike | None = None,
    ) -> None:
        if not isinstance(n_actions, int | np.integer) or not 1 <= n_actions <= MAX_ACTIONS:
            raise InputError(f"An environment can have 1 to {MAX_ACTIONS} actions, not {n_actions}.")
        if time_limit is not None and not (isinstance(time_limit, int | np.integer) and 1 <= time_limit <= MAX_STEPS):
            raise InputError(f"time_limit should be a whole number from 1 to {MAX_STEPS:,}, not {time_limit}.")
        start, probability = _frozen("start", start, float), _frozen("probability", probability, float)
        n_states, size = len(start), len(probability)
        vars(self).update(
            n_actions=int(n_actions),
            row_start=_frozen("row_start", row_start, np.int64, n_states * n_actions + 1),
            probability=probability,
            next_state=_frozen("next_state", next_state, np.int64, size),
            fitness=_frozen("fitness", fitness, float, size),
            terminated=_frozen("terminated", np.zeros(size) if terminated is None else terminated, bool, size),
            start=start,
            observation=_frozen(
                "observation", np.arange(n_states) if observation is None else observation, np.int64, n_states
            ),
            entries=None if entries is None else _frozen("entries", entries, bool, n_states),
            stand_ins=None if stand_ins is None else _frozen("stand_ins", stand_ins, bool, n_states * n_actions),
            time_limit=time_limit and int(time_limit),
            events={
                str(name): _frozen(f"The event {name!r}", flags, bool, size) for name, flags in (events or {}).items()
            },
        )
        self._check_rows()
        self._check_states()

    def _check_rows(self) -> None:
        if not self.n_states:
            raise InputError("An environment needs at least one state.")
        if self.row_start[0] != 0 or self.row_start[-1] != len(self.probability):
            raise InputError("row_start should run from 0 to the number of outcomes.")
        empty = np.flatnonzero(self.row_start[1:] <= self.row_start[:-1])
        if len(empty):
            raise RowError(*divmod(int(empty[0]), self.n_actions), "has no outcome")
        in_range = (self.next_state >= RESTART) & (self.next_state < self.n_states)
        for values, fine, complaint in (
            (self.probability, self.probability >= 0, "has the probability {}"),
            (self.fitness, np.isfinite(self.fitness), "pays the fitness {}"),
            (self.next_state, in_range, f"leads to state {{}}, but the states are 0 to {self.n_states - 1}"),
        ):
            if not fine.all():
                first = int(np.argmin(fine))
                raise RowError(*divmod(int(self.row[first]), self.n_actions), complaint.format(values[first]))
        sums = np.bincount(self.row, self.probability)
        off = np.flatnonzero(~(abs(sums - 1) <= _SUM_TOLERANCE))
        if len(off):
            complaint = f"has probabilities that sum to {sums[off[0]]:.9g}, not 1"
            raise RowError(*divmod(int(off[0]), self.n_actions), complaint)
        vars(self)["probability"] = _frozen("probability", self.probability / sums[self.row], float)

    def _check_states(self) -> None:
        if not ((self.start >= 0).all() and abs(self.start.sum() - 1) <= _SUM_TOLERANCE):
            raise InputError(
                f"The start probabilities must be 0 or more and sum to 1; their sum is {self.start.sum()}."
            )
        vars(self)["start"] = _frozen("start", self.start / self.start.sum(), float)
        if self.observation.min() < 0 or self.observation.max() >= self.n_states:
            raise InputError(f"Observations should be numbered from 0 to at most {self.n_states - 1}.")

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived from the tables."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for table in (*state.values(), *self.events.values()):
            if isinstance(table, np.ndarray):
                table.flags.writeable = False

    def replace(self, **changes: Any) -> "MDP":
        """A validated copy with some tables or settings changed."""
        return MDP(**self.__getstate__() | changes)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, {len(self.probability)} outcomes)"

    @property
    def n_states(self) -> int:
        return len(self.start)

    @cached_property
    def row(self) -> NDArray[np.int64]:
        """state * n_actions + action, for each outcome."""
        return np.repeat(np.arange(len(self.row_start) - 1), np.diff(self.row_start))

    @cached_property
    def model(self) -> Model:
        """The tables as the exact solvers read them, paying fitness."""
        successor = np.where(self.next_state == RESTART, self.n_states, self.next_state)
        successor[self.terminated] = self.n_states + 1
        return Model(self.row_start, self.probability, successor, self.expected(self.fitness), self.start)

    def expected(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """The mean of a value of outcomes, for each (state, action)."""
        return np.bincount(self.row, self.probability * values).reshape(self.n_states, self.n_actions)

    @cached_property
    def distance(self) -> NDArray[np.int64]:
        """For each state, the fewest steps to it from a start state, or -1."""
        distance = np.empty(self.n_states, np.int64)
        model = self.model if self.entries is None else self.model._replace(start=self.start + self.entries)
        measure_distances(model, distance, np.zeros(self.n_states + 1, np.int64))
        return distance

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """For each state, whether some policy gets there, given time."""
        return self.distance >= 0

    @cached_property
    def ends_episode(self) -> NDArray[np.bool_]:
        """For each outcome, whether it is terminal or a jump to a start state."""
        return self.terminated | (self.next_state == RESTART)

    @property
    def episodic(self) -> bool:
        return bool(self.time_limit or self.ends_episode.any())

    @property
    def idle(self) -> NDArray[np.bool_]:
        """For each state, whether nothing ever happens in it, which is how a state with no known outcomes is kept."""
        state = self.row // self.n_actions
        return np.bincount(state, (self.next_state != state) | self.terminated | (self.fitness != 0)) == 0

    @cached_property
    def hides_state(self) -> bool:
        """Whether the learner's observations are other than the states."""
        return bool((self.observation != np.arange(self.n_states)).any())

    @cached_property
    def has_rare_outcomes(self) -> bool:
        return any(((chances < RARE) & (chances > 0)).any() for chances in (self.probability, self.start))

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        """For each outcome, whether it can ever happen."""
        return self.reachable[self.row // self.n_actions] & (self.probability > 0)


class RowError(InputError):
    """A fault in one state's outcomes for one action. Whoever knows their names can raise it again with those."""

    def __init__(self, state: Any, action: Any, complaint: str) -> None:
        super().__init__(state, action, complaint)
        self.state, self.action, self.complaint = state, action, complaint

    def __str__(self) -> str:
        return f"State {self.state}, action {self.action} {self.complaint}."
