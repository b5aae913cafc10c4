"""A simulator from a Gymnasium environment: compiled if it is an unmodified classic task, or else stepped in Python."""

import contextlib
import copy
import hashlib
import inspect
import math
import operator
import random
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.loaders.gym_copy import (
    global_random_state_kept,
    layers_of,
    legal_now,
    range_of,
    silent_copy,
    time_limit_of,
    try_reset,
    try_step,
)
from fastcritic.domains.loaders.snapshots import only_keeps_books
from fastcritic.domains.simulators.classic import NAMES, RANGES, classic_dynamics
from fastcritic.domains.simulators.domain import Simulator, new_simulator
from fastcritic.domains.simulators.dynamics import Dynamics, PythonWorld, Spaces, World
from fastcritic.domains.variables import WHOLE, identifier
from fastcritic.kernels.simulators import frame as at

_MOST_INPUTS = 1024
_TRIAL_STEPS = 1000
_LARGEST = 1e30  # a bound beyond this is none
_ONE_AT_A_TIME = threading.RLock()
_PLAIN = (bool, int, float, str, np.ndarray, np.generic)


class Flat(NamedTuple):
    """A space of a few numbers."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    is_discrete: bool  # and so fed to networks one-hot


def flat_space(space: Any) -> Flat | None:
    """The bounds of a Box, Discrete, MultiDiscrete or MultiBinary space, unless it is large or an image."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low, sizes = np.ravel(space.start), np.ravel(getattr(space, "nvec", None) if space.shape else space.n)  # type: ignore[union-attr, arg-type]
        return Flat(low.astype(float), low + sizes - 1.0, sizes.sum() <= _MOST_INPUTS)
    if not isinstance(space, spaces.Box | spaces.MultiBinary) or len(space.shape) > 2:
        return None
    if not 0 < (size := math.prod(space.shape)) <= _MOST_INPUTS:
        return None
    low, high = (np.broadcast_to(np.ravel(getattr(space, *each)), size) for each in (("low", 0), ("high", 1)))
    return Flat(low.astype(float), high.astype(float), False)


def spaces_of(env: Any, name: str) -> Spaces:
    """The sizes of an environment's observations and actions. Refuses those that no learner here can use."""
    from gymnasium.spaces import Box, Discrete

    if (seen := flat_space(env.observation_space)) is None:
        raise InputError(
            f"{name} has the observations {env.observation_space!s:.80}, and a simulator's are up to {_MOST_INPUTS:,} "
            "numbers in a flat Box or a Discrete space: wrap it, as in gymnasium.wrappers.FlattenObservation."
        )
    n_own = int((seen.high - seen.low + 1).sum()) if seen.is_discrete else 0
    if isinstance(space := env.action_space, Discrete) and space.n <= _MOST_INPUTS:
        return Spaces(len(seen.low), int(space.n), (), n_own, seen.is_discrete)
    if not isinstance(space, Box) or space.dtype.kind != "f" or (taken := flat_space(space)) is None:
        raise InputError(f"{name} has the actions {space!s:.80}: wrap it to give it Discrete ones, or a Box of floats.")
    bounds = tuple(zip(taken.low.tolist(), taken.high.tolist(), strict=True))
    return Spaces(len(seen.low), 0, bounds, n_own, seen.is_discrete)


def _plain_attributes(layer: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(layer).items() if isinstance(value, _PLAIN)}


class GymDynamics(Dynamics):
    """A Gymnasium environment, of which each lifetime gets a copy."""

    is_compiled = False

    def __init__(self, env: Any, name: str) -> None:
        self.name, self.spaces = name, spaces_of(env, name)
        self.attributes = copy.deepcopy(_plain_attributes(env.unwrapped))
        self.template = self._copy(silent_copy(env, lambda layer: not only_keeps_books(layer)))

    def _copy(self, env: Any) -> Any:
        """An environment that pickles as its arguments, as Box2D's and MuJoCo's do, has to be made anew."""
        from gymnasium.utils import EzPickle

        if not isinstance(env.unwrapped, EzPickle):
            return silent_copy(env)
        made = copy.deepcopy(env)
        own = {name: value for name, value in self.attributes.items() if name in _plain_attributes(made.unwrapped)}
        vars(made.unwrapped).update(copy.deepcopy(own), render_mode=None)
        return made

    def world(
        self, frame: NDArray[np.float64], counters: NDArray[np.uint64], environments: Sequence[Mapping[str, float]]
    ) -> World:
        return _GymWorld(self._copy(self.template), self, frame, counters)

    def walk(self, time_limit: int | None) -> NDArray[np.float64]:
        """The frame's column after each of some random steps, which also tries the environment out."""
        frame, rows = np.zeros((self.spaces.rows.registers, at.LANES)), self.spaces.rows
        frame[rows.legal : rows.before], draws, columns, age = 1, np.random.default_rng(0), [], 0
        low, high = np.clip(self.spaces.bounds or [(0, 0)], -1e3, 1e3).T
        with _GymWorld(self._copy(self.template), self, frame, np.zeros((2, at.LANES), np.uint64)) as world:
            for _ in range(_TRIAL_STEPS):
                if not age:
                    world.reset()
                legal = np.flatnonzero(frame[rows.legal : rows.before, 0])
                frame[at.ACTION : rows.after, 0] = draws.choice(legal) if len(legal) else draws.uniform(low, high)
                world.step()
                columns.append(frame[:, 0].copy())
                age = 0 if frame[[at.TERMINATED, at.TRUNCATED], 0].any() or age + 1 == time_limit else age + 1
        return np.array(columns)


class _GymWorld(PythonWorld):
    def __init__(self, env: Any, dynamics: GymDynamics, frame: NDArray[np.float64], counters: NDArray[np.uint64]):
        super().__init__(frame, counters, dynamics.spaces)
        self.env, self.name, self.spaces, self.is_seeded = env, dynamics.name, dynamics.spaces, False
        seen = flat_space(env.observation_space)
        assert seen
        margin = 1e-6 * (abs(seen.low) + abs(seen.high)).clip(max=_LARGEST) * (not seen.is_discrete)
        self.low, self.high = (
            (seen.low - margin).clip(-_LARGEST).tolist(),
            (seen.high + margin).clip(max=_LARGEST).tolist(),
        )
        sizes = seen.high - seen.low + 1
        self.zeros = (self.rows.own + np.cumsum(sizes) - sizes - seen.low).tolist() if seen.is_discrete else None
        self.actions = range_of(env.action_space) if self.spaces.n_actions else range(0)
        self.has_masks = any(hasattr(layer, "action_masks") for layer in layers_of(env))
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> "_GymWorld":
        """Some environments draw from the global generators, so no other may run on another thread meanwhile."""
        self._exits.enter_context(_ONE_AT_A_TIME)
        self._exits.enter_context(global_random_state_kept())
        random.seed(self.seed)
        np.random.seed(self.seed % 2**32)  # noqa: NPY002
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()
        super().__exit__()

    def reset(self) -> None:
        try:
            observation, info = try_reset(self.env, None if self.is_seeded else self.seed % 2**31)
        except InputError as error:
            raise InputError(f"Cannot run {self.name}. {error}") from error.__cause__
        self.is_seeded = True
        self._observe(observation, info)

    def step(self) -> None:
        column, space = self.column, self.env.action_space
        if self.actions:
            action: Any = self.actions[int(column[at.ACTION])]
        else:
            action = column[at.ACTION : self.rows.after].astype(space.dtype).reshape(space.shape)
        try:
            observation, reward, terminated, truncated, info = try_step(self.env, action)
        except InputError as error:
            raise InputError(f"Cannot run {self.name}. {error}") from error.__cause__
        try:
            fitness = reward if type(reward) is float else np.asarray(reward, float).item()
            column[: at.TRUNCATED + 1] = fitness, bool(terminated), bool(truncated)
        except (TypeError, ValueError):
            fitness = math.nan
        if not math.isfinite(fitness):
            returned = f"the reward {reward!r:.40}, terminated {terminated!r:.20} and truncated {truncated!r:.20}"
            raise InputError(f"The step of {self.name} returned {returned}. Make them a finite number and two truths.")
        self._observe(observation, None if terminated else info)

    def _observe(self, observation: Any, info: Any) -> None:
        try:
            values = np.asarray(observation, float).ravel().tolist()
        except (TypeError, ValueError):
            values = []
        is_within = all(map(operator.le, self.low, values)) and all(map(operator.le, values, self.high))
        if len(values) != len(self.low) or not is_within:
            self._complain(observation, values)
        self.column[self.rows.after : self.rows.own] = values
        if self.zeros:
            self.column[self.rows.own : self.rows.legal] = 0
            self.column[[int(zero + value) for zero, value in zip(self.zeros, values, strict=True)]] = 1
        if self.actions and info is not None and (self.has_masks or "action_mask" in info):
            legal = legal_now(self.env, info, self.actions)
            self.column[self.rows.legal : self.rows.before] = [action in legal for action in self.actions]

    def _complain(self, observation: Any, values: list[float]) -> None:
        """Gymnasium lets an observation stray from its Box, and so do we."""
        found = f"{self.name} gave the observation {' '.join(str(observation).split()):.100}"
        if len(values) != len(self.low) or not all(abs(value) <= _LARGEST for value in values):
            raise InputError(f"{found}, where its observation_space has {len(self.low)} finite numbers. Mend its step.")
        if self.zeros:
            raise InputError(f"{found}, which is not in {self.env.observation_space}. Mend its step, or the space.")
        self.warning = f"{self.name} gave observations outside its observation_space. Clip them, or widen its bounds."


def names_of(env: Any, spaces: Spaces) -> tuple[list[str], list[Any]]:
    """The names of an environment's variables and actions: from its `metadata`, from its class, or else by number."""
    inner, n_actions = env.unwrapped, spaces.n_actions or len(spaces.bounds)
    known: list[Any] = [NAMES[kind.__name__] for kind in type(inner).__mro__ if kind.__name__ in NAMES]
    variables, actions = known[0] if known else ((), ())
    variables = inner.metadata.get("variables") or (
        variables if env.observation_space == inner.observation_space else ()
    )
    actions = inner.metadata.get("actions") or (actions if env.action_space == inner.action_space else ())
    if len(variables) != spaces.n_variables:
        variables = [f"{WHOLE}_{index}" for index in range(spaces.n_variables)] if spaces.n_variables > 1 else [WHOLE]
    if len(actions) != n_actions:
        first = int(getattr(env.action_space, "start", 0))
        actions = range(first, first + n_actions) if spaces.n_actions else [f"action_{k}" for k in range(n_actions)]
    return list(map(identifier, variables)), list(actions if spaces.n_actions else map(identifier, actions))


def outline_of(env: Any) -> Simulator:
    """A simulator with an environment's names and sizes, on which rules can be paid. It is not run, and cannot be."""
    name, dynamics = env.spec.id if env.spec else type(env.unwrapped).__name__, object.__new__(GymDynamics)
    dynamics.spaces = spaces_of(env, name)
    variables, actions = names_of(env, dynamics.spaces)
    return new_simulator(name, dynamics, variables=dict.fromkeys(variables, (-math.inf, math.inf)), actions=actions)


def _ranges(stated: Flat, seen: NDArray[np.float64]) -> list[tuple[float, float]]:
    """The stated bounds. Where there is none, as far again beyond what was seen as half its spread."""
    margin = np.maximum(np.ptp(seen, axis=0) / 2, 1e-3)
    low = np.where(stated.low > -_LARGEST, stated.low, seen.min(axis=0) - margin)
    high = np.where(stated.high < _LARGEST, stated.high, seen.max(axis=0) + margin)
    return [(float(f"{least:.7g}"), float(f"{most:.7g}")) for least, most in zip(low, high, strict=True)]


def _source(layer: Any) -> str:
    try:
        return inspect.getsource(type(layer))
    except (OSError, TypeError):
        return type(layer).__qualname__


def simulator_domain(env: Any, name: str) -> tuple[Simulator, int]:
    """The domain, and the most values that any variable took on a random walk."""
    stepped, time_limit, stated = GymDynamics(env, name), time_limit_of(env), flat_space(env.observation_space)
    walk, rows, template = stepped.walk(time_limit), stepped.spaces.rows, stepped.template
    seen = walk[:, rows.after : rows.own]
    settings = {key: value for key, value in stepped.attributes.items() if isinstance(value, int | float | str)}
    content = repr([*map(_source, layers_of(template)), settings]).encode() + walk.tobytes()
    stepped.digest = hashlib.sha256(content).hexdigest()
    compiled = classic_dynamics(silent_copy(template), stepped.spaces)
    variables, actions = names_of(env, stepped.spaces)
    assert stated
    ranges = RANGES.get(compiled.task if compiled else "") or _ranges(stated, seen)
    domain = new_simulator(
        name,
        compiled or stepped,
        variables=dict(zip(variables, ranges, strict=True)),
        actions=actions,
        time_limit=time_limit,
        is_episodic=bool(walk[:, [at.TERMINATED, at.TRUNCATED]].any()),
    )
    return domain, max(len(np.unique(values)) for values in seen.T)
