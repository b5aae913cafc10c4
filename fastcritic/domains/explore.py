"""Tables from a plain function, found by following it out from the start states."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcritic.errors import InputError
from fastcritic.mdp import MDP, RESTART, RowError

MAX_STATES = 2_000_000


class Outcome(NamedTuple):
    """A `next_state` of None jumps to a start state. Unless `terminated`, learning bootstraps through the jump."""

    probability: float
    next_state: Any
    fitness: float = 0.0
    terminated: bool = False


Dynamics = Callable[[Any, str], Iterable[Outcome]]


def explore(
    dynamics: Sequence[Dynamics], actions: Sequence[str], starts: Sequence[Hashable], states: Sequence[Hashable] = ()
) -> tuple[list[Hashable], list[MDP]]:
    """The states, and one environment for each function. Life starts in any of `starts` with equal chance.

    `states` fixes the first states' numbers. A function is asked only about the states that it can reach;
    the others keep the agent in place.
    """
    number = {state: index for index, state in enumerate(dict.fromkeys([*states, *starts]))}
    explored = [_follow(function, actions, starts, number) for function in dynamics]
    start = np.bincount([number[state] for state in starts], minlength=len(number)) / len(starts)
    try:
        return list(number), [_tabulate(outcomes, len(actions), start) for outcomes in explored]
    except RowError as error:
        raise RowError(list(number)[error.state], actions[error.action], error.complaint) from None


def _follow(
    function: Dynamics, actions: Sequence[str], starts: Sequence[Hashable], number: dict[Hashable, int]
) -> list[tuple[Any, ...]]:
    """(row, probability, next state, fitness, terminated) of every outcome. New states are added to `number`."""
    queue, found = list(dict.fromkeys(starts)), list[tuple[Any, ...]]()
    queued = set(queue)
    for state in queue:
        for row, action in enumerate(actions, number[state] * len(actions)):
            before = len(found)
            for probability, ahead, fitness, terminated in function(state, action):
                if probability == 0:
                    continue
                index = RESTART if ahead is None else number.setdefault(ahead, len(number))
                found.append((row, probability, index, fitness, terminated))
                if not (ahead is None or terminated or ahead in queued):
                    queued.add(ahead)
                    queue.append(ahead)
            if len(found) == before:
                raise RowError(state, action, "has no outcome")
        if len(number) > MAX_STATES:
            raise InputError(f"There are over {MAX_STATES:,} states, and more still come from state {state}.")
    return found


def _tabulate(found: list[tuple[Any, ...]], n_actions: int, start: Any) -> MDP:
    table = np.array(found, float)
    idle = np.setdiff1d(np.arange(len(start) * n_actions), table[:, 0])
    staying = np.column_stack([idle, np.ones(len(idle)), idle // n_actions, np.zeros((len(idle), 2))])
    table = np.concatenate([table, staying])
    row, probability, next_state, fitness, terminated = table[np.argsort(table[:, 0], kind="stable")].T
    return MDP(
        n_actions=n_actions,
        row_start=np.searchsorted(row, np.arange(len(start) * n_actions + 1)),
        probability=probability,
        next_state=next_state,
        fitness=fitness,
        terminated=terminated,
        start=start,
    )
