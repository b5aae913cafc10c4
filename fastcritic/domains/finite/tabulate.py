"""An environment from outcomes that are listed in any order, which every way in shares."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic.domains.finite.mdp import MAX_ACTIONS, MDP, RowError

_BYTES_AN_OUTCOME = 200  # in the tables, and in what is first derived from them


class Listing(NamedTuple):
    """One entry an outcome. States and actions are numbers, in range."""

    state: NDArray[np.int64]
    action: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    fitness: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    @classmethod
    def of(cls, outcomes: Sequence[tuple[Any, ...]]) -> "Listing":
        columns = np.array(outcomes, float).reshape(-1, len(cls._fields)).T
        return cls(*map(np.ndarray.astype, columns, (np.int64, np.int64, float, np.int64, float, bool)))


def check_size(n_states: int, n_actions: int, n_outcomes: int) -> None:
    if not 1 <= n_actions <= MAX_ACTIONS:
        raise InputError(f"An environment can have 1 to {MAX_ACTIONS} actions, not {n_actions:,}.")
    require_memory(_BYTES_AN_OUTCOME * max(n_outcomes, n_states * n_actions), f"A table of {n_states:,} states")


def tabulate(
    listing: Listing,
    states: Sequence[Hashable],
    actions: Sequence[Any],
    start: NDArray[np.float64],
    events: Mapping[str, NDArray[np.bool_]] | None = None,
    where: Callable[[int, int], str] = lambda state, action: "",
    **settings: Any,
) -> MDP:
    """A state that cannot be reached needs no outcomes. `where` points to a state and an action in the source."""
    n_actions, n_rows = len(actions), len(states) * len(actions)
    check_size(len(states), n_actions, len(listing.state))
    row = listing.state * n_actions + listing.action
    idle = np.flatnonzero(np.bincount(row, minlength=n_rows) == 0)
    row = np.append(row, idle)
    order = slice(None) if (row[1:] >= row[:-1]).all() else np.argsort(row, kind="stable")

    def completed(column: NDArray[Any], staying: Any) -> NDArray[Any]:
        return np.append(column, np.broadcast_to(staying, idle.shape))[order]

    try:
        mdp = MDP(
            n_actions=n_actions,
            row_start=np.append(0, np.cumsum(np.bincount(row))),
            probability=completed(listing.probability, 1.0),
            next_state=completed(listing.next_state, idle // n_actions),
            fitness=completed(listing.fitness, 0.0),
            terminated=completed(listing.terminated, False),
            start=start,
            events={name: completed(flags, False) for name, flags in (events or {}).items()},
            **settings,
        )
        if len(missing := idle[mdp.reachable[idle // n_actions]]):
            complaint = "has no outcome, though the state can be reached by a step that is not terminal"
            raise RowError(*divmod(int(missing[0]), n_actions), complaint)
    except RowError as error:
        complaint = error.complaint + where(error.state, error.action)
        raise RowError(states[error.state], actions[error.action], complaint) from None
    return mdp


def absorbed(listing: Listing, n_states: int) -> NDArray[np.bool_]:
    """For each outcome, whether it enters a state that is never left and pays nothing: the textbook end."""
    lively = ((listing.next_state != listing.state) | (listing.fitness != 0)) & (listing.probability != 0)
    listed = np.bincount(listing.state, minlength=n_states) > 0
    return (listed & (np.bincount(listing.state[lively], minlength=n_states) == 0))[listing.next_state]


def start_chances(start: Any, states: Sequence[Hashable]) -> NDArray[np.float64]:
    """From one state, a list of equally likely ones, or a mapping from states to their chances."""
    if not isinstance(start, Mapping):
        listed = list(start) if isinstance(start, list | set | range | np.ndarray) else [start]
        start = {state: count / len(listed) for state, count in Counter(listed).items()}
    chances = np.zeros(len(states))
    find: Any = states.index if len(start) < 5 else {state: index for index, state in enumerate(states)}.__getitem__
    for state, chance in start.items():
        try:
            chances[find(state)] = chance
        except (KeyError, ValueError):
            raise InputError(f"The start state {state!r} is not among the states, or has no numeric chance.") from None
    return chances
