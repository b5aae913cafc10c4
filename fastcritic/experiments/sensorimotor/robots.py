"""The built-in robots, and the loop that runs a kernel with any robot."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pydantic
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.experiments.base import RunContext
from fastcritic.experiments.sensorimotor.kernels import bodies
from fastcritic.experiments.sensorimotor.kernels.bodies import RobotBody
from fastcritic.sensorimotor import MAX_MAGNITUDE, Robot


class BuiltInRobot(Robot):
    """A robot that the kernels step themselves."""

    kind: int

    def to_data(self) -> Any:
        return self.name


def new_body(robot: Robot, noise: float, parameter: float = 0.0) -> RobotBody:
    """The robot as the kernels hold it, at the start of a lifetime."""
    kind = robot.kind if isinstance(robot, BuiltInRobot) else bodies.USER_DEFINED
    motors, sensors = np.zeros(len(robot.motors)), np.zeros(robot.sensors)
    return RobotBody(kind, float(parameter), float(noise), np.array(robot.state, float), motors, sensors)


def driver(
    robot: Robot, kernel: Any, arguments: tuple[Any, ...], context: RunContext, steps: int, rescale: bool
) -> Callable[[int, int], None]:
    """A function that runs a kernel's iterations from `begin` to `end`, with a step of the robot after each.

    Args:
        robot: Built in, or a user's.
        kernel: Takes the arguments, `begin` and `end`.
        arguments: The first is the robot's body.
        context: Seeds the generator that a user's robot draws from.
        steps: In the lifetime. There is one more iteration, which learns from the last step.
        rescale: Whether the kernel's motors run from -1 to 1, and not over the robot's own ranges.
    """
    if isinstance(robot, BuiltInRobot):
        return functools.partial(kernel, *arguments)
    low, high = np.array(robot.motors).T
    scale = ((high + low) / 2, (high - low) / 2) if rescale else (np.zeros(len(low)), np.ones(len(low)))
    rng = np.random.default_rng([context.seed, context.number])

    def drive(begin: int, end: int) -> None:
        try:
            iteration, sensed = _alternation(kernel, robot.step)(arguments, scale, rng, begin, end, steps)
        except TypingError as error:
            advice = "It should take (motors, state, rng), and give an array or a tuple of floats."
            raise InputError(f"Numba cannot compile the robot's step. {advice}\n{error}") from None
        if iteration < end:
            raise InputError(f"The robot's step should give {robot.sensors} finite sensor values, but gave {sensed}.")

    return drive


@functools.lru_cache(maxsize=16)
def _alternation(kernel: Any, step: Any) -> Any:
    """A loop that alternates the kernel with a user's step, compiled if the step is. It returns the iteration at
    which it stopped and the sensors, and stops early at sensors of the wrong number or size."""

    def alternate(arguments: Any, scale: Any, rng: Any, begin: int, end: int, steps: int) -> tuple[int, Any]:
        body = arguments[0]
        for iteration in range(begin, end):
            kernel(*arguments, iteration, iteration + 1)
            if iteration < steps:
                motors = np.empty(len(body.motors))
                for motor in range(len(motors)):  # loops, since expressions on whole arrays take seconds to compile
                    motors[motor] = scale[0][motor] + scale[1][motor] * body.motors[motor]
                sensed = np.asarray(step(motors, body.state, rng), np.float64).ravel()
                if len(sensed) != len(body.sensors):
                    return iteration, sensed
                for sensor in range(len(sensed)):
                    if not abs(sensed[sensor]) < MAX_MAGNITUDE:
                        return iteration, sensed
                    body.sensors[sensor] = sensed[sensor]
        return end, body.sensors

    return numba.njit(nogil=True)(alternate) if is_jitted(step) else alternate


_built_in: Callable[..., Robot] = functools.partial(BuiltInRobot, step=bodies.move)


def _tones(motors: NDArray[np.float64], _sensors: NDArray[np.float64]) -> dict[str, NDArray[np.bool_]]:
    third = np.digitize(motors[:, 2], [1 / 3, 2 / 3])
    return {"toy calm": third == 1, "toy comes": third == 2, "toy random": third == 0}


def _play(_motors: NDArray[np.float64], sensors: NDArray[np.float64]) -> dict[str, NDArray[np.bool_]]:
    seen, bitten, bashed = sensors.T > 0.5
    return {"looking": seen, "biting": bitten, "bashing": bashed}


def loop(sensors: int, motors: int) -> Robot:
    """A robot whose sensor i reads motor i, modulo the number of motors."""
    return _built_in(name="loop", kind=bodies.LOOP, motors=[(-1, 1)] * motors, sensors=sensors)


BOX = _built_in(name="box", kind=bodies.BOX, motors=[(-1, 1)] * 2, sensors=2, state=(0.5, 0.5, 0, 0))
SIMPLE = _built_in(
    name="simple", kind=bodies.SIMPLE, motors=[(-1, 1), (-1, 1), (0, 1)], sensors=1, state=(0.5,) * 5, activities=_tones
)
PLAYGROUND = _built_in(
    name="playground",
    kind=bodies.PLAYGROUND,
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
