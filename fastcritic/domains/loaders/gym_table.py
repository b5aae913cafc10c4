"""A domain from a Gymnasium environment that publishes its transition table as `P`."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import Transition
from fastcritic.domains.finite.mdp import MDP, RowError
from fastcritic.domains.finite.solvers import QUICK, discounted_values
from fastcritic.domains.finite.tabulate import Listing, start_chances, tabulate
from fastcritic.domains.loaders import toy_text
from fastcritic.domains.loaders.function import explore
from fastcritic.domains.loaders.gym_copy import (
    global_random_state_kept,
    range_of,
    silent_copy,
    time_limit_of,
    try_reset,
)

CHECKED_STEPS, _LONGEST_EPISODE, _RESETS = 6_000, 300, 200
_IMPLAUSIBLE = 1e-12  # the chance of a sample so far from the table, below which the table is not believed


def table_domain(env: Any, table: Any, moves: range, start: Any, name: str) -> FiniteDomain:
    """The domain of an environment's table. It is refused if a copy of the environment does not follow that."""
    states = range_of(env.observation_space)
    listing, trial = _listing(table, states, moves), silent_copy(env)
    info = toy_text.describe(env.unwrapped, listing)
    actions = info.actions or moves
    own_start = _own_start(trial, states)
    if (chances := own_start if start is None else start_chances(start, states)) is None:
        raise InputError(f"{name} starts in several states, and has no initial_state_distrib: pass start=.")
    mdp = tabulate(listing, states, actions, chances, info.events, time_limit=time_limit_of(env))
    checked = mdp if start is None or own_start is None else mdp.replace(start=own_start)  # the copy ignores `start`
    if complaint := find_mismatch(trial, checked, states, moves, CHECKED_STEPS):
        raise InputError(
            f"{name} does more than its table P says, so it cannot be simulated from P: {complaint}. Mend P, or delete "
            "it from the environment, which is then explored or sampled."
        )
    domain = new_domain(name, [mdp], states=states, actions=actions, grid=info.grid)
    return customise(domain, variables=info.variables)


def bare_table_domain(table: Mapping[Any, Any], start: Any, name: str) -> FiniteDomain:
    """The domain of a table alone, whose states and actions are any hashable values."""
    rows = {state: own if isinstance(own, Mapping) else dict(enumerate(own)) for state, own in table.items()}
    actions = list(dict.fromkeys(action for own in rows.values() for action in own))
    first = next(iter(rows)) if 0 not in rows else 0
    chances = start_chances(first if start is None else start, list(rows))
    starts = {state: chance for state, chance in zip(rows, chances.tolist(), strict=True) if chance}
    states, mdps = explore(
        [lambda state, action: rows.get(state, {}).get(action, ())], actions, starts, list(rows), 2**31
    )
    return new_domain(name, mdps, {"start": str(first)} if start is None else {}, states=states, actions=actions)


def _listing(table: Any, states: range, actions: range) -> Listing:
    found = []
    for state in states:
        for action in actions:
            try:
                outcomes = [(float(p), int(to), float(paid), bool(end)) for p, to, paid, end in table[state][action]]
            except LookupError:
                continue
            except (TypeError, ValueError):
                raise RowError(state, action, "should list (probability, next state, reward, terminated)") from None
            for chance, ahead, *rest in outcomes:
                if ahead not in states:
                    complaint = f"leads to state {ahead}, but the states are {states[0]} to {states[-1]}"
                    raise RowError(state, action, complaint)
                found.append((state - states.start, action - actions.start, chance, ahead - states.start, *rest))
    return Listing.of(found)


@global_random_state_kept()
def _own_start(env: Any, states: range) -> NDArray[np.float64] | None:
    """The chance that `reset` gives each state. None if it gives several, and does not publish their chances."""
    if hasattr(env.unwrapped, "initial_state_distrib"):
        return np.asarray(env.unwrapped.initial_state_distrib, float)
    seen = {int(try_reset(env, seed)[0]) for seed in range(_RESETS)}
    return start_chances(seen, states) if len(seen) == 1 else None


@global_random_state_kept()
def find_mismatch(env: Any, mdp: MDP, states: range, actions: range, left: int) -> str | None:
    """Something that `env` does in `left` steps and `mdp` would not, or None.

    Episodes range from random to nearly optimal, so that the late stages of a task are met too.
    """
    random = np.random.default_rng(0)
    seen = Counter[tuple[int, Any]]()
    small = len(mdp.probability) * 1000 <= QUICK
    best = discounted_values(mdp, 0.99).best.argmax(axis=1) if small else None
    legal = mdp.legal_actions
    chances: dict[int, Counter[Any]] = {-1: Counter(dict(zip(states, mdp.start.tolist(), strict=True)))}
    try_reset(env, 0)
    while left > 0:
        state, epsilon = int(try_reset(env, None)[0]), 1.0 if best is None else random.choice([0.1, 0.5, 1.0])
        if not chances[-1][state]:
            return f"reset gave state {state}, which is not a start"
        seen[-1, state] += 1
        for age in range(1, (mdp.time_limit or _LONGEST_EPISODE) + 1):
            at, left = state - states.start, left - 1
            own = np.flatnonzero(legal[at])
            action = int(own[random.integers(len(own))] if best is None or random.random() < epsilon else best[at])
            ahead, reward, terminated, truncated, _ = env.step(actions[action])
            row, outcome = at * len(actions) + action, _key(ahead, reward, terminated)
            if row not in chances:
                chances[row] = _row_chances(mdp, row, states)
            if not chances[row][outcome]:
                step = f"state {ahead} with reward {float(reward):g}{' and ended the episode' if terminated else ''}"
                return f"in state {state}, action {actions[action]} led to {step}, which the table does not list"
            if not terminated and bool(truncated) != (age == mdp.time_limit):
                return f"it cut an episode short after {age} steps by a rule of its own, where a TimeLimit is needed"
            seen[row, outcome] += 1
            state = int(ahead)
            if terminated or left <= 0:
                break
    return "its outcomes do not come with the probabilities listed" if _p_value(seen, chances) < _IMPLAUSIBLE else None


def plausible(steps: Iterable[Transition], mdp: MDP, states: Sequence[Any]) -> bool:
    """Whether steps, with their actions by number, come about as often as `mdp` says."""
    seen = Counter(
        (states.index(step.state) * mdp.n_actions + step.action, _key(step.next_state, step.fitness, step.terminated))
        for step in steps
    )
    chances = {row: _row_chances(mdp, row, states) for row, _ in seen}
    listed = Counter({(row, key): count for (row, key), count in seen.items() if chances[row][key]})
    return _p_value(listed, chances) >= _IMPLAUSIBLE


def _key(state: Any, reward: Any, terminated: Any) -> tuple[int, float, bool]:
    return int(state), float(np.float32(reward)), bool(terminated)


def _row_chances(mdp: MDP, row: int, states: Sequence[Any]) -> Counter[Any]:
    chances: Any = Counter()
    for at in range(*mdp.row_start[row : row + 2]):
        chances[_key(states[mdp.next_state[at]], mdp.fitness[at], mdp.terminated[at])] += mdp.probability[at]
    return chances


def _p_value(seen: Counter[tuple[int, Any]], chances: dict[int, Counter[Any]]) -> float:
    """A G-test, pooled over the rows that were drawn often enough for it."""
    draws = Counter[int]()
    for (row, _), count in seen.items():
        draws[row] += count
    widths = {row: len(+chances[row]) for row in draws}
    tested = {row for row in draws if draws[row] >= 10 * widths[row]}
    terms = (n * math.log(n / (draws[row] * chances[row][key])) for (row, key), n in seen.items() if row in tested)
    freedom = sum(widths[row] - 1 for row in tested)
    return float(chdtrc(1.1 * freedom, 2 * sum(terms))) if freedom else 1.0  # G runs a little high in small samples
