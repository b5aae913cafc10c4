"""Building an environment from outcomes that are listed in any order, as every loader does."""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory, suggest
from fastcritic.domains.finite.mdp import BYTES_PER_OUTCOME, MDP, RESTART, RowError, check_actions
from fastcritic.domains.variables import hashable


class Listing(NamedTuple):
    """Outcomes as columns, in any order. States and actions are numbers, in range."""

    state: NDArray[np.int64]
    action: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    fitness: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    @classmethod
    def of(cls, outcomes: Sequence[tuple[Any, ...]]) -> "Listing":
        """The columns of some rows, each a tuple in the order of the fields."""
        columns = np.array(outcomes, float).reshape(-1, len(cls._fields)).T
        return cls(*map(np.ndarray.astype, columns, (np.int64, np.int64, float, np.int64, float, bool)))


def check_size(n_states: int, n_actions: int, n_outcomes: int) -> None:
    """Refuse a table that has too many actions, or that would not fit in memory."""
    check_actions(n_actions)
    require_memory(BYTES_PER_OUTCOME * max(n_outcomes, n_states * n_actions), f"A table of {n_states:,} states")


@contextlib.contextmanager
def named_rows(states: Sequence[Any], actions: Sequence[Any], where: Callable[[int, int], str]) -> Iterator[None]:
    """Raise any `RowError` again with names in place of numbers, and with `where` the source has that row."""
    try:
        yield
    except RowError as error:
        complaint = error.complaint + where(error.state, error.action)
        raise RowError(states[error.state], actions[error.action], complaint) from None


def tabulate(
    listing: Listing,
    states: Sequence[Hashable],
    actions: Sequence[Any],
    start: NDArray[np.float64],
    events: Mapping[str, NDArray[np.bool_]] | None = None,
    where: Callable[[int, int], str] = lambda state, action: "",
    **settings: Any,
) -> MDP:
    """The environment with these outcomes. An action without any is illegal. A state that cannot be reached needs none.

    Args:
        start: The chance of starting in each state.
        events: For each name, a flag for each entry of `listing`.
        where: From the numbers of a state and an action to their place in the source, for messages.
        settings: Further arguments of `MDP`.
    """
    n_actions, n_rows = len(actions), len(states) * len(actions)
    check_size(len(states), n_actions, len(listing.state))
    row = listing.state * n_actions + listing.action
    listed = (np.bincount(row, minlength=n_rows) > 0).reshape(-1, n_actions)
    unlisted = np.broadcast_to(~listed.any(axis=1, keepdims=True), listed.shape)
    idle = np.flatnonzero(unlisted)
    row = np.append(row, idle)
    order = slice(None) if (row[1:] >= row[:-1]).all() else np.argsort(row, kind="stable")

    def completed(column: NDArray[Any], staying: Any) -> NDArray[Any]:
        return np.append(column, np.broadcast_to(staying, idle.shape))[order]

    with named_rows(states, actions, where):
        mdp = MDP(
            n_actions=n_actions,
            row_start=np.append(0, np.cumsum(np.bincount(row, minlength=n_rows))),
            probability=completed(listing.probability, 1.0),
            next_state=completed(listing.next_state, idle // n_actions),
            fitness=completed(listing.fitness, 0.0),
            terminated=completed(listing.terminated, False),
            start=start,
            events={name: completed(flags, False) for name, flags in (events or {}).items()},
            legal=listed | unlisted,
            **settings,
        )
    if len(missing := np.flatnonzero(mdp.reachable & unlisted[:, 0])):
        raise InputError(
            f"State {states[missing[0]]} has no outcome for any action{where(missing[0], 0)}, yet life goes on there. "
            "Check its name, give it an action, or mark the steps into it as terminal."
        )
    return mdp


def absorbed(listing: Listing, n_states: int) -> NDArray[np.bool_]:
    """For each outcome, whether it enters an absorbing state that pays nothing, which ends a textbook episode."""
    active = ((listing.next_state != listing.state) | (listing.fitness != 0)) & (listing.probability != 0)
    listed = np.bincount(listing.state, minlength=n_states) > 0
    is_absorbing = listed & (np.bincount(listing.state[active], minlength=n_states) == 0)
    return is_absorbing[listing.next_state] & (listing.next_state != RESTART)


def start_chances(start: Any, states: Sequence[Hashable]) -> NDArray[np.float64]:
    """The chance of starting in each state, from one state, a list of them, or a mapping to their chances."""
    if isinstance(start, str) and start not in states:  # as typed on a command line
        start = {str(state).replace(" ", ""): state for state in states}.get(start.replace(" ", ""), start)
    if not isinstance(start, Mapping) or (isinstance(states[0], Mapping) and start in states):
        start = hashable(start) if isinstance(start, Mapping) else start
        listed = list(start) if isinstance(start, list | set | range | np.ndarray) else [start]
        start = {state: count / len(listed) for state, count in Counter(listed).items()}
    chances = np.zeros(len(states))
    find: Any = states.index if len(start) < 5 else {state: index for index, state in enumerate(states)}.__getitem__
    for state, chance in start.items():
        try:
            chances[find(state)] = chance
        except (KeyError, ValueError):
            known = suggest(str(state), list(map(str, states[:10_000])))
            raise InputError(
                f"The start state {state!r} is not among the states, or has no numeric chance. {known}"
            ) from None
    return chances
