"""A domain from a Gymnasium environment that has no table: each action is tried in each state that can be reached."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcritic._support.errors import InputError, suggest
from fastcritic._support.progress import counter
from fastcritic.domains.finite.defaults import new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.tabulate import Listing, tabulate
from fastcritic.domains.loaders import minigrid
from fastcritic.domains.loaders.gym_copy import layers_of, legal_now, silent_copy, time_limit_of, try_reset, try_step
from fastcritic.domains.loaders.gym_table import find_mismatch
from fastcritic.domains.loaders.snapshots import Snapshots, StateReader, attributes, frozen, only_keeps_books
from fastcritic.domains.phrases import state_names

_TRIAL_STEPS, _CHECKED_STEPS, _LONGEST_OWN_LIMIT = 40, 1_500, 10_000
_MOST_REAL_VALUES = 2_000  # of one attribute; with more, it is taken for continuous


class RandomSteps(InputError):
    """The same action in the same state does not always do the same."""


class TooManyStates(InputError):
    """An environment is too large for a table."""


class _Explored(NamedTuple):
    """One layout. States are numbered as they were met, from the start."""

    parts: list[dict[str, Hashable]]
    observations: list[Hashable]
    listing: Listing


class _Explorer:
    """A copy of an environment, in the layout that a seed gives."""

    def __init__(self, env: Any, seed: int, reader: StateReader, actions: range) -> None:
        from gymnasium import ObservationWrapper

        self.is_minigrid, self.reader, self.actions = minigrid.is_minigrid(env), reader, actions
        self.outer_limit = time_limit_of(env)
        unneeded = ObservationWrapper if self.is_minigrid else ()
        self.env = silent_copy(env, lambda layer: not only_keeps_books(layer) and not isinstance(layer, unneeded))
        self.first_observation, self.first_info = try_reset(self.env, seed)
        self.snapshots = (minigrid.snapshots_of if self.is_minigrid else Snapshots)(self.env, reader.ignored)
        self.start = self.snapshots.save()

    def counters(self) -> dict[str, int]:
        """The attributes that rise by 1 on every step of some random walks, and their values at the start."""
        self.snapshots.restore(self.start)
        random, first = np.random.default_rng(0), self._numbers()
        for _ in range(_TRIAL_STEPS):
            self.snapshots.restore(self.start)
            info = self.first_info
            for age in range(1, _TRIAL_STEPS):
                action = random.choice(legal_now(self.env, info, self.actions))
                *_, terminated, truncated, info = try_step(self.env, int(action))
                now = self._numbers()
                first = {name: value for name, value in first.items() if now.get(name) == value + age}
                if terminated or truncated or not first:
                    break
        return first

    def _numbers(self) -> dict[str, int]:
        found = attributes(self.env.unwrapped, self.reader.ignored)
        return {name: int(value) for name, value in found if isinstance(value, int | np.integer)}

    def own_time_limit(self, counters: dict[str, int]) -> tuple[int | None, bool]:
        """The step at which the environment cuts an episode short by itself, if it does; and whether the counters
        change anything else of what a step does."""
        if self.is_minigrid:
            return int(self.env.unwrapped.max_steps), False
        self.snapshots.restore(self.start)
        action, results = legal_now(self.env, self.first_info, self.actions)[0], set()
        for age in range(min(self.outer_limit or _LONGEST_OWN_LIMIT, _LONGEST_OWN_LIMIT) if counters else 0):
            self.snapshots.restore(self.start)
            vars(self.env.unwrapped).update({name: first + age for name, first in counters.items()})
            _, reward, terminated, truncated, _ = try_step(self.env, action)
            results.add((float(reward), bool(terminated)))
            if truncated or (terminated and len(results) > 1):
                return age + 1 if truncated else None, len(results) > 1
        return None, len(results) > 1

    def explore(self, limit: int | None, max_states: int, advance: Callable[[int], object]) -> _Explored:
        """Follow every action out from the start, breadth first, as far as the time `limit` allows."""
        env, snapshots, found = self.env, self.snapshots, list[tuple[Any, ...]]()
        snapshots.restore(self.start)
        parts, observations = [self.reader.parts(env)], [frozen(self.first_observation)]
        number, by_bytes = {self._key(parts[0]): 0}, {self.start: 0}
        queue, queued = [(0, 1, self.start, legal_now(env, self.first_info, self.actions))], {0}
        for source, age, saved, legal in queue:
            if limit and age > limit:  # no step is ever taken from here
                found += [(source, action - self.actions.start, 1.0, source, 0.0, False) for action in legal]
                continue
            for action in legal:
                snapshots.restore(saved)
                observation, reward, terminated, truncated, info = try_step(env, action)
                terminated = terminated or (truncated and age != limit)  # by a rule of the state, and so for good
                if (ahead := by_bytes.get(after := snapshots.save())) is None:
                    own = self.reader.parts(env)
                    ahead = by_bytes[after] = number.setdefault(self._key(own), len(number))
                    if ahead == len(parts):
                        parts.append(own)
                        observations.append(frozen(observation))
                        _check_growth(parts, max_states)
                if not terminated and ahead not in queued:
                    queued.add(ahead)
                    queue.append((ahead, age + 1, after, legal_now(env, info, self.actions)))
                found.append((source, action - self.actions.start, 1.0, ahead, float(reward), bool(terminated)))
            advance(1)
        return _Explored(parts, observations, Listing.of(found))

    @staticmethod
    def _key(parts: dict[str, Hashable]) -> Hashable:
        return frozenset(parts.items())

    def repeats_itself(self) -> bool:
        """Whether each step of a random walk does the same when it is taken again."""
        random, saved, info = np.random.default_rng(0), self.start, self.first_info
        for _ in range(5 * _TRIAL_STEPS):
            self.snapshots.restore(saved)
            action, results = int(random.choice(legal_now(self.env, info, self.actions))), []
            for _ in range(2):
                self.snapshots.restore(saved)
                _, reward, terminated, _, info = try_step(self.env, action)
                results.append((self.reader.parts(self.env), float(reward), terminated))
            if results[0] != results[1]:
                return False
            saved, info = (self.start, self.first_info) if terminated else (self.snapshots.save(), info)
        return True


def _check_growth(parts: list[dict[str, Hashable]], max_states: int) -> None:
    if len(parts) <= max_states and len(parts) % (2 * _MOST_REAL_VALUES):
        return
    values = {name: {each.get(name) for each in parts} for name in parts[-1]}
    name = max(values, key=lambda name: len(values[name]))
    is_real = len(values[name]) > _MOST_REAL_VALUES and _is_real(parts[-1][name])
    if is_real or len(parts) > max_states:
        remedy = "round it to a few values" if is_real else "raise max_states, or take a smaller task"
        raise TooManyStates(
            f"It has over {len(parts) - 1:,} states, in which {name} takes {len(values[name]):,} values. If that only "
            f"keeps a record, pass ignore={name}. Otherwise {remedy}."
        )


def _is_real(value: Hashable) -> bool:
    return (
        any(map(_is_real, value)) if isinstance(value, tuple) else isinstance(value, float) and not value.is_integer()
    )


class _Numbered:
    """The real environment in one layout, with the numbers of its states as observations."""

    def __init__(self, env: Any, seed: int, reader: StateReader, number: dict[Any, int], limit: int | None) -> None:
        self.env, self.seed, self.reader, self.number = silent_copy(env), seed, reader, number
        self.is_minigrid, self.limit, self.age = minigrid.is_minigrid(env), limit, 0

    def reset(self, **_: Any) -> tuple[int, Any]:
        self.env.reset(seed=self.seed)
        self.age = 0
        return self.number.get(self.reader(self.env), -1), None

    def step(self, action: int) -> tuple[Any, ...]:
        _, reward, terminated, truncated, info = try_step(self.env, action)
        inner, self.age = self.env.unwrapped, self.age + 1
        if self.is_minigrid and np.isclose(reward, inner._reward()):
            reward = 1.0
        return (
            self.number.get(self.reader(self.env), -1),
            reward,
            terminated or (truncated and self.age != self.limit),
            truncated,
            info,
        )


def explored_domain(
    env: Any,
    name: str,
    actions: range,
    seeds: tuple[Sequence[int], Sequence[int]],
    ignore: Sequence[str],
    max_states: int,
) -> FiniteDomain:
    """An environment for each training seed and each test seed. Raises `RandomSteps` if the real one differs."""
    is_minigrid, ignored = minigrid.is_minigrid(env), frozenset(ignore)
    reader = minigrid.MiniGridReader(ignored | {minigrid.COUNTER}) if is_minigrid else StateReader(ignored)
    trial = _Explorer(env, seeds[0][0], reader, actions)
    known = [key for layer in layers_of(trial.env) for key in vars(layer)]
    if unknown := sorted(ignored.difference(known)):
        raise InputError(f"It has no attribute {unknown[0]!r} to ignore. {suggest(unknown[0], known)}")
    if not trial.repeats_itself():
        raise RandomSteps("the same action in the same state had two outcomes")
    counters = {} if is_minigrid else trial.counters()
    own_limit, counters_matter = trial.own_time_limit(counters)
    limit = min(filter(None, (own_limit, trial.outer_limit)), default=None)
    if counters and not counters_matter:
        try:
            return _domain(env, name, actions, seeds, StateReader(ignored.union(counters)), limit, max_states)
        except RandomSteps:
            pass  # what the steps do depends on the count, so it is state after all
    return _domain(env, name, actions, seeds, reader, limit, max_states)


def _domain(
    env: Any,
    name: str,
    actions: range,
    seeds: tuple[Sequence[int], Sequence[int]],
    reader: StateReader,
    limit: int | None,
    max_states: int,
) -> FiniteDomain:
    all_seeds, is_minigrid = [*seeds[0], *seeds[1]], minigrid.is_minigrid(env)
    with counter("Exploring", "states") as advance:
        layouts = [_Explorer(env, seed, reader, actions).explore(limit, max_states, advance) for seed in all_seeds]
    changing = {
        key for each in layouts for parts in each.parts for key in parts if parts[key] != each.parts[0].get(key)
    }
    changing |= set(minigrid.NAMED if is_minigrid else ())
    listed = dict.fromkeys(key for each in layouts for parts in each.parts for key in parts)
    reader = dataclasses.replace(reader, names=tuple(key for key in listed if key in changing))
    number: dict[Any, int] = {}
    places = [
        np.array([number.setdefault(reader.record(parts), len(number)) for parts in each.parts]) for each in layouts
    ]
    states, names = list(number), minigrid.ACTIONS[: len(actions)] if is_minigrid else actions
    mdps = [_tabulated(each, own, states, names, limit, is_minigrid) for each, own in zip(layouts, places, strict=True)]
    for seed, mdp in zip(all_seeds, mdps, strict=True):
        real = _Numbered(env, seed, reader, number, limit)
        if complaint := find_mismatch(real, mdp, range(len(states)), actions, _CHECKED_STEPS):
            raise RandomSteps(f"with seed {seed}, it did not do the same again: {complaint}")
    inferred = {"reset seeds": state_names(seeds[0], np.arange(len(seeds[0])))}
    if reader.ignored:
        inferred["not state:"] = ", ".join(sorted(reader.ignored))
    trained_on, held_out = mdps[: len(seeds[0])], mdps[len(seeds[0]) :]
    return new_domain(name, trained_on, inferred, held_out=held_out, states=states, actions=names, reader=reader)


def _tabulated(
    layout: _Explored, place: Any, states: Sequence[Any], actions: Sequence[Any], limit: int | None, sees_all: bool
) -> MDP:
    """`place` is the number that each of the layout's states has among `states`."""
    listing = layout.listing._replace(state=place[layout.listing.state], next_state=place[layout.listing.next_state])
    start, observation = np.arange(len(states)) == place[0], np.arange(len(states))
    if not sees_all:  # states that look alike share the row of Q of the first
        rows: dict[Hashable, int] = {}
        observation[place] = [rows.setdefault(seen, at) for seen, at in zip(layout.observations, place, strict=True)]
    events = {"success": listing.terminated & (listing.fitness > 0)} if sees_all else {"finish": listing.terminated}
    events = {name: flags for name, flags in events.items() if flags.any()}
    return tabulate(listing, states, actions, start.astype(float), events, observation=observation, time_limit=limit)
