"""Robots: the built-in ones, and a user's own sensorimotor function."""

import functools
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numba
import numpy as np
import pydantic
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Settings, Whole
from fastcritic.experiments.base import RunContext
from fastcritic.experiments.sensorimotor.kernels import bodies
from fastcritic.experiments.sensorimotor.kernels.bodies import Body
from fastcritic.kernels.codegen.digest import source_digest

MAX_CHANNELS = 256
Channels = Annotated[Whole, Field(ge=1, le=MAX_CHANNELS)]
Activities = Callable[[NDArray[np.float64], NDArray[np.float64]], Mapping[str, NDArray[np.bool_]]]
Driver = Callable[[int, int], None]
_LARGEST = 1e100  # of a sensor: its square must stay finite


class Robot(Settings):
    """A sensorimotor function and its shape.

    Args:
        step: `step(motors, state, rng)` gives the next sensors. It may change `state` in place, and draw from `rng`,
            a NumPy generator of the lifetime's own. If it is compiled by `numba.njit`, so is the loop around it.
        motors: (low, high) for each motor. Homeokinesis spreads its range of -1 to 1 over them.
        sensors: How many there are.
        state: What `state` holds at birth.
        resets: Whether a step is independent of the one before it. Curiosity then predicts from the motors alone.
        primitives: (first, last) for each run of motors that half of curiosity's candidates leave unused, at -1.
        activities: `activities(motors, sensors)`, given a row for each step, maps names to a mask over the steps.
            Curiosity reports the time spent on each, and its test error on each.
    """

    step: Callable[..., Any]
    motors: tuple[tuple[float, float], ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    sensors: Channels
    state: tuple[float, ...] = ()
    resets: bool = False
    primitives: tuple[tuple[int, int], ...] = ()
    activities: Activities | None = None
    name: str = "robot"

    def __init__(self, step: Any, **settings: Any) -> None:
        super().__init__(step=step, **settings)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if any(not -_LARGEST < low <= high < _LARGEST for low, high in self.motors):
            raise ValueError(f"Each motor needs (low, high), in that order and within {_LARGEST:g}.")
        ends = [-1, *(end for run in self.primitives for end in (run[0] - 0.5, run[1])), len(self.motors)]
        if (np.diff(ends) <= 0).any():
            raise ValueError("primitives should be (first, last) numbers of motors, in order and not overlapping.")
        return self

    @property
    def kind(self) -> int:
        return bodies.OUTSIDE

    def to_data(self) -> Any:
        functions = [getattr(each, "py_func", each) for each in (self.step, self.activities)]
        return self.model_dump(exclude={"step", "activities"}) | {"source": source_digest(*functions)}

    def born(self, noise: float, dial: float = 0.0) -> Body:
        motors, sensors = np.zeros(len(self.motors)), np.zeros(self.sensors)
        return Body(self.kind, float(dial), float(noise), np.array(self.state, float), motors, sensors)

    def driver(self, kernel: Any, arguments: tuple[Any, ...], birth: RunContext, steps: int, spread: bool) -> Driver:
        """A function that runs a span of a kernel's turns, of which there is one more than `steps`. The kernel's first
        argument is the body. With `spread`, its motors run from -1 to 1."""
        if self.kind != bodies.OUTSIDE:
            return functools.partial(kernel, *arguments)
        low, high = np.array(self.motors).T
        scale = ((high + low) / 2, (high - low) / 2) if spread else (np.zeros(len(low)), np.ones(len(low)))
        rng = np.random.default_rng([birth.seed, birth.number])

        def drive(begin: int, end: int) -> None:
            try:
                turn, sensed = _alternation(kernel, self.step)(arguments, scale, rng, begin, end, steps)
            except TypingError as error:
                advice = "It should take (motors, state, rng), and give an array or a tuple of floats."
                raise InputError(f"Numba cannot compile the robot's step. {advice}\n{error}") from None
            if turn < end:
                raise InputError(
                    f"The robot's step should give {self.sensors} finite sensor values, but gave {sensed}."
                )

        return drive


@functools.lru_cache(maxsize=16)
def _alternation(kernel: Any, step: Any) -> Any:
    """A loop of the kernel's turn and the robot's. It stops at sensors that no kernel may be given."""

    def alternate(arguments: Any, scale: Any, rng: Any, begin: int, end: int, steps: int) -> tuple[int, Any]:
        body = arguments[0]
        for turn in range(begin, end):
            kernel(*arguments, turn, turn + 1)
            if turn < steps:
                motors = np.empty(len(body.motors))
                for motor in range(len(motors)):  # loops, since expressions on whole arrays take seconds to compile
                    motors[motor] = scale[0][motor] + scale[1][motor] * body.motors[motor]
                sensed = np.asarray(step(motors, body.state, rng), np.float64).ravel()
                if len(sensed) != len(body.sensors):
                    return turn, sensed
                for sensor in range(len(sensed)):
                    if not abs(sensed[sensor]) < _LARGEST:
                        return turn, sensed
                    body.sensors[sensor] = sensed[sensor]
        return end, body.sensors

    return numba.njit(nogil=True)(alternate) if is_jitted(step) else alternate


class _BuiltIn(Robot):
    code: int

    @property
    def kind(self) -> int:
        return self.code

    def to_data(self) -> Any:
        return self.name


def _built_in(name: str, code: int, **settings: Any) -> Robot:
    return _BuiltIn(step=bodies.move, name=name, code=code, **settings)


def _pitches(motors: NDArray[np.float64], _sensors: NDArray[np.float64]) -> dict[str, NDArray[np.bool_]]:
    third = np.digitize(motors[:, 2], [1 / 3, 2 / 3])
    return {"toy calm": third == 1, "toy comes": third == 2, "toy random": third == 0}


def _play(_motors: NDArray[np.float64], sensors: NDArray[np.float64]) -> dict[str, NDArray[np.bool_]]:
    seen, bitten, bashed = sensors.T > 0.5
    return {"looking": seen, "biting": bitten, "bashing": bashed}


def loop(sensors: int, motors: int) -> Robot:
    """Sensor i gives back motor i, counted round if there are fewer."""
    return _built_in("loop", bodies.LOOP, motors=[(-1, 1)] * motors, sensors=sensors)


BOX = _built_in("box", bodies.BOX, motors=[(-1, 1)] * 2, sensors=2, state=(0.5, 0.5, 0, 0))
SIMPLE = _built_in(
    "simple", bodies.SIMPLE, motors=[(-1, 1), (-1, 1), (0, 1)], sensors=1, state=(0.5,) * 5, activities=_pitches
)
PLAYGROUND = _built_in(
    "playground",
    bodies.PLAYGROUND,
    motors=[(0, 1)] * 5,
    sensors=3,
    resets=True,
    primitives=[(2, 3), (4, 4)],
    activities=_play,
)


def robot_setting(*names: str) -> Any:
    """The type of a setting that takes a `Robot`, or one of these names."""

    def resolve(robot: Any) -> Any:
        if not isinstance(robot, Robot | str):
            raise ValueError(f"should be one of {', '.join(names)}, or a Robot(step, motors=..., sensors=...)")
        return robot if isinstance(robot, Robot) else resolve_name("robot", robot, names)

    return pydantic.BeforeValidator(resolve)
