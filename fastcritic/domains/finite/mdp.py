"""An environment as flat transition tables."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import MAX_STEPS
from fastcritic.kernels.bellman import Model, measure_distances

RESTART = -1  # as a next state: jump to a start state, and bootstrap through the jump
MAX_ACTIONS = 1024
RARE = 2.0**-16  # a chance below this is drawn in two stages, and a run may well never meet it
BYTES_PER_OUTCOME = 200  # in the tables, and in what is first derived from them
_SUM_TOLERANCE, _ROUNDED_ZERO = 1e-6, 1e-12


def check_actions(n_actions: int) -> None:
    """Refuse a number of actions that the kernels cannot take."""
    if not isinstance(n_actions, int | np.integer) or not 1 <= n_actions <= MAX_ACTIONS:
        raise InputError(f"An environment can have 1 to {MAX_ACTIONS} actions, not {n_actions}.")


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


def _legal(given: ArrayLike | None, n_states: int, n_actions: int) -> NDArray[np.bool_] | None:
    """The validated flags, or None if every action is legal everywhere."""
    if given is None:
        return None
    if np.shape(given) != (n_states, n_actions):
        raise InputError(f"legal should have shape ({n_states}, {n_actions}), not {np.shape(given)}.")
    legal = _frozen("legal", np.ravel(given), bool).reshape(n_states, n_actions)
    if not legal.any(axis=1).all():
        raise InputError(f"State {legal.any(axis=1).argmin()} has no legal action: give it one that stays in place.")
    return None if legal.all() else legal


@np.errstate(invalid="ignore")  # an infinite chance fails by its sum
def _sums_to_one(chances: NDArray[np.float64], row: NDArray[np.int64], sums: NDArray[Any]) -> NDArray[np.bool_]:
    """For each row, whether its sum is 1 but for rounding: of floats, or of chances typed to three or more decimals."""
    gaps = abs(sums - 1)
    fine = gaps <= _SUM_TOLERANCE
    for decimals in range(3, 9) if not fine.all() else ():
        is_typed = np.bincount(row, abs(chances - chances.round(decimals)) > _ROUNDED_ZERO) == 0
        rounding = np.bincount(row, chances > 0) * 0.5 * 10.0**-decimals
        fine |= is_typed & (gaps < np.minimum(rounding, 0.01) - _ROUNDED_ZERO)
    return fine


@dataclass(frozen=True, eq=False, init=False, repr=False)
class MDP:
    """One environment, as flat tables with an entry for each outcome of each state and action.

    A lifetime starts in a state drawn from `start`, and goes back there after a terminated outcome, after a jump, and
    after `time_limit` steps without either. Only a terminated outcome ends bootstrapping.

    Args:
        n_actions: The number of actions.
        row_start: The outcomes of action a in state s are `row_start[r]:row_start[r + 1]`, for r = s * n_actions + a.
        probability: The chance of each outcome.
        next_state: Where each outcome leads; -1 jumps to a start state.
        fitness: What each outcome pays.
        start: The chance of starting in each state.
        terminated: Whether each outcome ends the episode. By default, none does.
        observation: For each state, the row of Q that the learner uses in it. By default, one of its own.
        time_limit: The most steps in an episode.
        events: For each name, whether each outcome counts as that event.
        entries: For each state, whether a change of world may leave the agent there.
        legal: Of shape (state, action): whether the state has that action. By default, it has all. An illegal
            action's row may be empty, and becomes a copy of a legal one, so that no maximum over actions changes.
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
    entries: NDArray[np.bool_] | None
    legal: NDArray[np.bool_] | None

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
        legal: ArrayLike | None = None,
    ) -> None:
        check_actions(n_actions)
        if time_limit is not None and not (isinstance(time_limit, int | np.integer) and 1 <= time_limit <= MAX_STEPS):
            raise InputError(f"time_limit should be a whole number from 1 to {MAX_STEPS:,}, not {time_limit}.")
        start, probability = _frozen("start", start, float), _frozen("probability", probability, float)
        n_states, size = len(start), len(probability)
        observation = np.arange(n_states) if observation is None else observation
        flags = {str(name): _frozen(f"The event {name!r}", each, bool, size) for name, each in (events or {}).items()}
        vars(self).update(
            n_actions=int(n_actions),
            row_start=_frozen("row_start", row_start, np.int64, n_states * n_actions + 1),
            probability=probability,
            next_state=_frozen("next_state", next_state, np.int64, size),
            fitness=_frozen("fitness", fitness, float, size),
            terminated=_frozen("terminated", np.zeros(size) if terminated is None else terminated, bool, size),
            start=start,
            observation=_frozen("observation", observation, np.int64, n_states),
            entries=None if entries is None else _frozen("entries", entries, bool, n_states),
            legal=_legal(legal, n_states, n_actions),
            time_limit=time_limit and int(time_limit),
            events=flags,
        )
        self._check_rows()
        self._check_outcomes()
        self._check_states()

    def _check_rows(self) -> None:
        if not self.n_states:
            raise InputError("An environment needs at least one state.")
        widths = np.diff(self.row_start)
        if self.row_start[0] != 0 or self.row_start[-1] != len(self.probability) or widths.min() < 0:
            raise InputError("row_start should rise from 0 to the number of outcomes.")
        if len(empty := np.flatnonzero((widths == 0) & self.legal_actions.ravel())):
            raise RowError(*divmod(int(empty[0]), self.n_actions), "has no outcome")
        if self.legal is not None:
            self._fill_illegal_rows()

    def _fill_illegal_rows(self) -> None:
        source = self._source_rows.ravel()
        widths = np.diff(self.row_start)[source]
        require_memory(BYTES_PER_OUTCOME * float(widths.sum()), f"A table of {self.n_states:,} states")
        row_start = np.append(0, np.cumsum(widths))
        taken = np.repeat(self.row_start[source] - row_start[:-1], widths) + np.arange(row_start[-1])
        tables = {name: getattr(self, name)[taken] for name in ("probability", "next_state", "fitness", "terminated")}
        events = {name: flags[taken] for name, flags in self.events.items()}
        self.__setstate__(tables | {"row_start": row_start, "events": events})

    @cached_property
    def _source_rows(self) -> NDArray[np.int64]:
        """(state, action): a legal action's own row, and for an illegal one the state's narrowest legal row."""
        rows = np.arange(self.n_states * self.n_actions).reshape(self.n_states, -1)
        widths = np.where(self.legal_actions, np.diff(self.row_start)[rows], np.inf)
        return np.where(self.legal_actions, rows, rows[:, :1] + widths.argmin(axis=1, keepdims=True))

    def _check_outcomes(self) -> None:
        in_range = (self.next_state >= RESTART) & (self.next_state < self.n_states)
        for values, fine, complaint in (
            (self.probability, self.probability >= -_ROUNDED_ZERO, "has the probability {}"),
            (self.fitness, np.isfinite(self.fitness), "pays the fitness {}"),
            (self.next_state, in_range, f"leads to state {{}}, but the states are 0 to {self.n_states - 1}"),
        ):
            if not fine.all():
                first = int(np.argmin(fine))
                raise self._row_error(self.row[first], complaint.format(values[first]))
        chances = np.maximum(self.probability, 0.0)
        sums = np.bincount(self.row, chances)
        if len(off := np.flatnonzero(~_sums_to_one(chances, self.row, sums))):
            raise self._row_error(off[0], f"has probabilities that sum to {sums[off[0]]:.9g}, not 1")
        vars(self)["probability"] = _frozen("probability", chances / sums[self.row], float)

    def _row_error(self, row: np.integer[Any], complaint: str) -> "RowError":
        return RowError(*divmod(int(self._source_rows.flat[row]), self.n_actions), complaint)

    def _check_states(self) -> None:
        total = self.start.sum()
        if not (_sums_to_one(self.start, np.zeros(self.n_states, int), total[None])[0] and (self.start >= 0).all()):
            raise InputError(f"The start probabilities must be 0 or more and sum to 1; their sum is {total}.")
        vars(self)["start"] = _frozen("start", self.start / total, float)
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
        """A copy with some tables or settings changed.

        Args:
            changes: New values for arguments of `MDP`.

        Returns:
            The validated copy.
        """
        return MDP(**self.__getstate__() | changes)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, {len(self.probability)} outcomes)"

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.start)

    @property
    def legal_actions(self) -> NDArray[np.bool_]:
        """(state, action): whether the action may be taken. Unlike `legal`, it is never None."""
        return np.ones((self.n_states, self.n_actions), bool) if self.legal is None else self.legal

    @cached_property
    def row(self) -> NDArray[np.int64]:
        """For each outcome, state * n_actions + action."""
        return np.repeat(np.arange(len(self.row_start) - 1), np.diff(self.row_start))

    @property
    def state(self) -> NDArray[np.int64]:
        """For each outcome, the state that it starts from."""
        return self.row // self.n_actions

    @property
    def action(self) -> NDArray[np.int64]:
        """For each outcome, the action that was taken."""
        return self.row % self.n_actions

    @cached_property
    def model(self) -> Model:
        """The tables as the exact solvers read them, paying fitness."""
        successor = np.where(self.next_state == RESTART, self.n_states, self.next_state)
        successor[self.terminated] = self.n_states + 1
        return Model(self.row_start, self.probability, successor, self.expected(self.fitness), self.start)

    def expected(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """The expectation of a quantity over one step.

        Args:
            values: Its value for each outcome.

        Returns:
            The means, of shape (state, action). An illegal action repeats a legal one's.
        """
        means = np.bincount(self.row, self.probability * values).reshape(self.n_states, self.n_actions)
        return means if self.legal is None else means.ravel()[self._source_rows]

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
        """Whether episodes ever end, by a terminal step, a jump or the time limit."""
        return bool(self.time_limit or self.ends_episode.any())

    @property
    def idle(self) -> NDArray[np.bool_]:
        """For each state, whether it is absorbing and pays nothing. A state with no known outcomes is kept so."""
        state = self.state
        return np.bincount(state, (self.next_state != state) | self.terminated | (self.fitness != 0)) == 0

    @cached_property
    def hides_state(self) -> bool:
        """Whether the learner's observations are other than the states."""
        return bool((self.observation != np.arange(self.n_states)).any())

    @cached_property
    def has_rare_outcomes(self) -> bool:
        """Whether any outcome or start has a chance above 0 and below 2**-16."""
        return any(((chances < RARE) & (chances > 0)).any() for chances in (self.probability, self.start))

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        """For each outcome, whether it can ever happen."""
        return (self.reachable[:, None] & self.legal_actions).ravel()[self.row] & (self.probability > 0)


class RowError(InputError):
    """A fault in the outcomes of one state and action. `tabulate.named_rows` puts their names in it."""

    def __init__(self, state: Any, action: Any, complaint: str) -> None:
        super().__init__(state, action, complaint)
        self.state, self.action, self.complaint = state, action, complaint

    def __str__(self) -> str:
        return f"State {self.state}, action {self.action} {self.complaint}."
