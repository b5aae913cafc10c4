"""A domain from a Gymnasium environment whose steps are random, by counting steps between observations."""

from collections import Counter
from typing import Any

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic._support.progress import counter
from fastcritic.domains.finite.defaults import new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.tabulate import Listing, start_chances, tabulate
from fastcritic.domains.loaders.counting import counted
from fastcritic.domains.loaders.gym_copy import legal_now, silent_copy, time_limit_of, try_reset, try_step
from fastcritic.domains.loaders.ordering import sorted_labels
from fastcritic.domains.loaders.snapshots import Snapshots, frozen, only_keeps_books

_STRETCH = 30  # steps, after which the walk goes back to a state that has had few
_RANKED_EVERY = 50  # stretches


class _Walk:
    """Takes the least tried action each time. Half of its stretches begin where few steps have been taken."""

    def __init__(self, env: Any, seed: int, actions: range) -> None:
        self.env, self.actions = silent_copy(env, lambda layer: not only_keeps_books(layer)), actions
        try_reset(self.env, seed)
        self.snapshots = Snapshots(self.env, ())
        self.steps: list[tuple[Any, int, Any, float, bool]] = []
        self.starts = Counter[Any]()
        self.tries: dict[Any, dict[int, int]] = {}  # by state and legal action
        self.saved: dict[Any, bytes] = {}  # a recent visit to each state
        self.own_limit: int | None = None

    def _arrive(self, state: Any, info: dict[str, Any]) -> None:
        if state not in self.tries:
            self.tries[state] = dict.fromkeys(legal_now(self.env, info, self.actions), 0)
        self.saved[state] = self.snapshots.save()

    def from_start(self, steps: int) -> None:
        """Walk from a reset."""
        observation, info = try_reset(self.env, None)
        self.starts[state := frozen(observation)] += 1
        self._arrive(state, info)
        if (age := self._go(state, steps)) and self.own_limit not in (None, age):
            raise InputError(
                f"It cuts episodes short after {self.own_limit} steps, and after {age}, by a rule of its own. Make "
                "those steps terminal, or use a TimeLimit."
            )
        self.own_limit = age or self.own_limit

    def from_state(self, state: Any) -> None:
        """Walk from a recent visit to a state."""
        self.snapshots.restore(self.saved[state])
        self._go(state, _STRETCH)

    def _go(self, state: Any, steps: int) -> int | None:
        """Returns the step at which the environment cut the episode short, if it did."""
        for age in range(1, steps + 1):
            tries = self.tries[state]
            tries[action := min(tries, key=tries.__getitem__)] += 1
            observation, reward, terminated, truncated, info = try_step(self.env, action)
            self.steps.append((state, action, ahead := frozen(observation), float(reward), bool(terminated)))
            if terminated:
                break
            if truncated and ahead in self.tries:
                return age
            self._arrive(state := ahead, info)
            if truncated:
                return age
        return None


def sampled_domain(env: Any, name: str, actions: range, seed: int, samples: int) -> FiniteDomain:
    """The frequencies of so many steps."""
    walk, thin, stretches = _Walk(env, seed, actions), list[Any](), 0
    with counter("Sampling", "steps", samples) as advance:
        while (before := len(walk.steps)) < samples:
            walk.from_start(min(samples // 20, 10_000) if stretches < 3 else _STRETCH)  # long ones meet any time limit
            if not thin or stretches % _RANKED_EVERY == 0:
                thin = sorted(walk.tries, key=lambda state: min(walk.tries[state].values()))[_RANKED_EVERY::-1]
            walk.from_state(thin.pop())
            stretches += 1
            advance(len(walk.steps) - before)
    sources, moves, targets, rewards, ends = zip(*walk.steps, strict=True)
    states, _ = sorted_labels(list({*sources, *targets, *walk.starts}))
    number = {state: at for at, state in enumerate(states)}
    state, next_state = (np.array([number[each] for each in column]) for column in (sources, targets))
    steps = Listing(
        state, np.array(moves) - actions.start, np.ones(len(state)), next_state, np.array(rewards), np.array(ends)
    )
    listing, _, inferred = counted(steps, np.zeros(len(state), np.int64), states)
    start = start_chances({state: count / walk.starts.total() for state, count in walk.starts.items()}, states)
    limit = min(filter(None, (time_limit_of(env), walk.own_limit)), default=None)
    events = {"finish": listing.terminated} if listing.terminated.any() else {}
    mdp = tabulate(listing, states, actions, start, events, time_limit=limit)
    return new_domain(name, [mdp], {"states": "are the observations", **inferred}, states=states, actions=actions)
