"""A simulator from a user's step function."""

import collections
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError, suggest
from fastcritic._support.validation import Settings, Steps
from fastcritic.domains.simulators.domain import Simulator, new_simulator
from fastcritic.domains.simulators.dynamics import Dynamics, PythonWorld, Spaces, World
from fastcritic.domains.variables import identifier
from fastcritic.kernels.codegen.digest import frozen, source_digest, uses_global_random
from fastcritic.kernels.compiler import cause_of
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.function import RAISED, Layout, compile_step

Range = Annotated[tuple[float, float], BeforeValidator(lambda each: each if np.ndim(each) else (each, each))]
Parameters = Annotated[
    list[dict[str, float]], BeforeValidator(lambda each: [each] if isinstance(each, Mapping) else each)
]
_TRIAL_STEPS = 200
_ADDRESSES: dict[str, int | None] = {}  # of compiled steps, by digest


class _Given(Settings):
    variables: dict[str, Range] = Field(min_length=1, max_length=256)
    start: dict[str, Range]
    bounds: dict[str, Range]
    parameters: Parameters = Field(min_length=1)
    test_parameters: Parameters
    time_limit: Steps | None


def from_simulator(
    step: Callable[..., Any],
    *,
    variables: Mapping[str, tuple[float, float]],
    actions: Sequence[Any] | Mapping[str, tuple[float, float]],
    start: Mapping[str, float | tuple[float, float]],
    parameters: Mapping[str, float] | Sequence[Mapping[str, float]] = ({},),
    test_parameters: Mapping[str, float] | Sequence[Mapping[str, float]] = (),
    time_limit: int | None = None,
    name: str | None = None,
) -> Simulator:
    """A simulator from a step function, which Numba compiles. One that it cannot compile is stepped in Python.

    Args:
        step: `step(state, action, parameters, random)` returns (the next state's variables in order, fitness,
            terminated), and may leave out its last two arguments. `state` and `parameters` are named tuples. `random`
            has `uniform(low, high)` and `normal(mean, deviation)`.
        variables: The bounds of each state variable, by name.
        actions: Numbers, one of which `step` is given; or names, of which it is given the position; or the bounds of
            each part of a continuous action, by name, which it is given as a named tuple.
        start: Each variable's value when an episode begins, or a range from which that is drawn uniformly.
        parameters: Values by name; or a list of such mappings, each of which is one environment.
        test_parameters: Likewise, for held-out environments.
        time_limit: The most steps in an episode.
        name: What results call the domain. By default, the function's name.

    Returns:
        The domain. `fastcritic.domain` changes its defaults.
    """
    bounds = actions if isinstance(actions, Mapping) else {}
    ranges: dict[str, Any] = {"variables": variables, "start": start, "bounds": bounds}
    environments: dict[str, Any] = {"parameters": parameters, "test_parameters": test_parameters}
    given = _Given(**ranges, **environments, time_limit=time_limit)
    step = getattr(step, "py_func", step)
    _check(step, given, actions)
    dynamics = StepFunction(step, given, tuple(actions))
    return new_simulator(
        name or dynamics.name,
        dynamics,
        variables=given.variables,
        actions=tuple(actions),
        time_limit=given.time_limit,
        is_episodic=dynamics.try_out(given.parameters[0], given.time_limit),
        environments=given.parameters,
        held_out=given.test_parameters,
    )


def _check(step: Any, given: _Given, actions: Any) -> None:
    if not inspect.isfunction(step) or not 2 <= step.__code__.co_argcount <= 4:
        raise InputError("step should be a function of (state, action), and optionally of parameters and random.")
    if uses_global_random(step):
        raise InputError(f"{step.__name__} draws from a global generator: use its fourth argument, `random`, instead.")
    if isinstance(actions, str) or not hasattr(actions, "__len__") or not 0 < len(set(actions)) == len(actions) <= 1024:
        raise InputError(
            f"actions should list 1 to 1024 different actions, or give ranges by name, not {actions!r:.60}."
        )
    names = [*given.variables, *given.bounds, *given.parameters[0]]
    if bad := [name for name in names if name != identifier(name)] + [*given.variables.keys() & given.bounds]:
        raise InputError(f"A rule could not use the name {bad[0]!r}, which is taken or no plain word: choose another.")
    if bad := [name for name, (low, high) in (given.variables | given.bounds).items() if low >= high]:
        raise InputError(f"The range of {bad[0]} should be (low, high), with low below high.")
    if bad := sorted(given.start.keys() ^ given.variables.keys()):
        advice = "" if bad[0] in given.variables else f" {suggest(bad[0], given.variables)}"
        raise InputError(f"start should give each variable and nothing else, but differs in {bad[0]!r}.{advice}")
    for name, (low, high) in given.variables.items():
        if not low <= given.start[name][0] <= given.start[name][1] <= high:
            raise InputError(f"The start of {name} should lie within its bounds, {low:g} to {high:g}.")
    if any(each.keys() != given.parameters[0].keys() for each in given.parameters + given.test_parameters):
        raise InputError("Every environment should give the same parameters.")


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields)


class StepFunction(Dynamics):
    """A user's step function, with checks of all that it returns."""

    def __init__(self, step: Callable[..., Any], given: _Given, actions: tuple[Any, ...]) -> None:
        self.step, self.name, self.bounds = frozen(step, {}, lambda copy: copy), step.__name__, given.variables
        self.starts = np.array([given.start[name] for name in given.variables])
        self.parts, self.parameters = tuple(given.bounds), tuple(given.parameters[0])
        are_numbers = all(isinstance(each, int | float | np.number) for each in actions)
        self.choices = () if self.parts else tuple(np.array(actions if are_numbers else range(len(actions))).tolist())
        self.spaces = Spaces(len(self.bounds), len(self.choices), tuple(given.bounds.values()), len(self.parameters))
        self.digest = source_digest(step, self.starts, repr((self.bounds, self.parts, self.parameters, self.choices)))

    @property
    def is_compiled(self) -> bool:  # type: ignore[override]
        return self._address() is not None

    @property
    def kinds(self) -> tuple[Any, Any, Any]:
        """The classes of a state, a continuous action and the parameters."""
        fields = {"State": tuple(self.bounds), "Action": self.parts, "Parameters": self.parameters}
        return tuple(_named_tuple(*each) for each in fields.items())

    def _address(self) -> int | None:
        if (digest := self.digest) not in _ADDRESSES:
            layout = Layout(self.spaces.rows, self.kinds, self.choices, np.array([*self.bounds.values()]), self.starts)
            try:
                _ADDRESSES[digest] = compile_step(self.step, layout)
            except Exception as error:  # Numba has no one class for all that it refuses
                cause = cause_of(error)
                warnings.warn(f"Numba cannot compile {self.name}, so it is stepped in Python: {cause}", stacklevel=2)
                _ADDRESSES[digest] = None
        return _ADDRESSES[digest]

    def checked_step(
        self, state: Sequence[float], action: Sequence[float], parameters: Sequence[float], random: np.random.Generator
    ) -> tuple[list[float], float, bool]:
        """One step in Python. `action` is as the frame holds it."""
        state_kind, action_kind, parameter_kind = self.kinds
        taken = action_kind(*action) if self.parts else self.choices[int(action[0])]
        arguments = state_kind(*state), taken, parameter_kind(*parameters), random
        try:
            result = self.step(*arguments[: self.step.__code__.co_argcount])
        except Exception as error:
            raise self._complaint(state, action, f"raised {type(error).__name__}: {error}") from error
        try:
            following, fitness, terminated = result
            values, fitness, terminated = [float(each) for each in following], float(fitness), bool(terminated)
        except (TypeError, ValueError):
            values = []
        if len(values) != len(self.bounds):
            wanted = f"([{', '.join(self.bounds)}], fitness, terminated)"
            raise self._complaint(state, action, f"returned {result!r:.80} in place of {wanted}")
        self._check_values(state, action, values, fitness)
        return values, fitness, terminated

    def _check_values(self, state: Any, action: Any, values: Sequence[float], fitness: float) -> None:
        if not math.isfinite(fitness):
            raise self._complaint(state, action, f"returned the fitness {fitness}")
        for (name, (low, high)), value in zip(self.bounds.items(), values, strict=True):
            if not low <= value <= high:
                cause = f"returned {name} = {value:g}, outside its bounds of {low:g} to {high:g}"
                raise self._complaint(state, action, cause, "Clip the value, or widen the bounds")

    def _complaint(self, state: Any, action: Any, cause: str, remedy: str = "Mend it") -> InputError:
        place = ", ".join(f"{name} = {value:g}" for name, value in zip(self.bounds, state, strict=True))
        taken = dict(zip(self.parts, action, strict=True)) if self.parts else self.choices[int(action[0])]
        return InputError(f"The step function {self.name} {cause}, at {place} and action {taken}. {remedy}.")

    def try_out(self, parameters: Mapping[str, float], time_limit: int | None) -> bool:
        """Take some random steps in Python, so that most mistakes show at once. Returns whether any was terminal."""
        random, has_ended, age, state = np.random.default_rng(0), False, 0, list[float]()
        for _ in range(_TRIAL_STEPS):
            state = state if age else random.uniform(*self.starts.T).tolist()
            action = [random.uniform(*each) for each in self.spaces.bounds] or [int(random.integers(len(self.choices)))]
            state, _, terminated = self.checked_step(state, action, [*parameters.values()], random)
            age, has_ended = 0 if terminated or age + 1 == time_limit else age + 1, has_ended or terminated
        return has_ended

    def world(
        self, frame: NDArray[np.float64], counters: NDArray[np.uint64], environments: Sequence[Mapping[str, float]]
    ) -> World:
        for lane, parameters in enumerate(environments):
            frame[self.spaces.rows.own : self.spaces.rows.legal, lane] = [parameters[name] for name in self.parameters]
        if (address := self._address()) is None:
            return _Interpreted(self, frame, counters)
        return World(address, lambda: self._failure(frame))

    def _failure(self, frame: NDArray[np.float64]) -> InputError:
        """Why the compiled step failed. What it raised is found by taking the step again in Python."""
        rows, column = self.spaces.rows, frame[:, frame[at.TRUNCATED].argmax()].tolist()
        state, action = column[rows.before : rows.registers], column[at.ACTION : rows.after]
        try:
            if column[at.TRUNCATED] != RAISED:
                self._check_values(state, action, column[rows.after : rows.own], column[at.FITNESS])
            for seed in range(_TRIAL_STEPS):
                self.checked_step(state, action, column[rows.own : rows.legal], np.random.default_rng(seed))
        except InputError as error:
            return error
        return self._complaint(state, action, "raised an exception or returned the wrong shape")


class _Interpreted(PythonWorld):
    def __init__(self, function: StepFunction, frame: NDArray[np.float64], counters: NDArray[np.uint64]) -> None:
        super().__init__(frame, counters, function.spaces)
        self.function, self.random = function, np.random.default_rng(self.seed)

    def reset(self) -> None:
        self.column[self.rows.after : self.rows.own] = self.random.uniform(*self.function.starts.T)

    def step(self) -> None:
        column, rows, now = self.column, self.rows, self.column.tolist()
        given = now[rows.after : rows.own], now[at.ACTION : rows.after], now[rows.own : rows.legal], self.random
        column[rows.after : rows.own], column[at.FITNESS], column[at.TERMINATED] = self.function.checked_step(*given)
