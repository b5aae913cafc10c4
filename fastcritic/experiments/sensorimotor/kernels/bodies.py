"""The built-in robots. A step reads motors, changes the hidden state, and writes sensors."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_normal, draw_uniform
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.types import Array

USER_DEFINED, LOOP, BOX, SIMPLE, PLAYGROUND = range(5)  # for USER_DEFINED, the kernel's caller takes the step
X, Y, HEADING, TOY_X, TOY_Y = range(5)
STALLED = 3  # in the box: the steps spent against a wall
SIGHT, BITE_TOY, BASH_TOY, BASH_ANGLE = 0.15, (0.25, 0.4), (0.75, 0.6), 0.7
BOX_STRIDE = 0.02


class RobotBody(NamedTuple):
    """A robot's hidden state, motors and sensors."""

    kind: int
    parameter: float  # the loop's coupling, or the scatter of the toy that comes to the simple robot
    noise: float  # the standard deviation of what is added to each sensor
    state: Array
    motors: Array
    sensors: Array


@inline
def _driven(state: Array, left: float, right: float, turn: float, stride: float) -> tuple[float, float, float]:
    """The x, y and heading of a two-wheeled robot after one step."""
    heading, advance = state[HEADING] + turn * (right - left), stride * (left + right) / 2
    return state[X] + advance * math.cos(heading), state[Y] + advance * math.sin(heading), heading


@inline
def _box_step(body: RobotBody) -> None:
    """The sensors are the wheels' speeds, which a wall brings to 0."""
    state, left, right = body.state, body.motors[0], body.motors[1]
    x, y, heading = _driven(state, left, right, 0.1, BOX_STRIDE)
    free = 0 <= x <= 1 and 0 <= y <= 1
    if free:
        state[X], state[Y], state[HEADING] = x, y, heading
    state[STALLED] += not free
    body.sensors[0], body.sensors[1] = left * free, right * free


@inline
def _simple_step(body: RobotBody, stream: Array) -> None:
    """A low sound sends the toy anywhere, a middle one stills it, a high one calls it. The robot senses how far."""
    state, pitch = body.state, body.motors[2]
    x, y, state[HEADING] = _driven(state, body.motors[0], body.motors[1], 0.5, 0.1)
    state[X], state[Y] = min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)
    if pitch < 1 / 3:
        state[TOY_X] = draw_uniform(stream)
        state[TOY_Y] = draw_uniform(stream)
    elif pitch >= 2 / 3:
        for axis in range(2):
            state[TOY_X + axis] = state[axis] + (body.parameter * draw_normal(stream) if body.parameter else 0.0)
    body.sensors[0] = math.sqrt((state[TOY_X] - state[X]) ** 2 + (state[TOY_Y] - state[Y]) ** 2)


@inline
def _in_sight(motors: Array, toy: tuple[float, float]) -> bool:
    return (motors[0] - toy[0]) ** 2 + (motors[1] - toy[1]) ** 2 < SIGHT**2


@inline
def _playground_step(body: RobotBody) -> None:
    """Motors: pan, tilt, bash strength, bash angle, crouch depth. Sensors: seen, bitten, oscillating."""
    motors = body.motors
    sees_bite, sees_bash = _in_sight(motors, BITE_TOY), _in_sight(motors, BASH_TOY)
    body.sensors[0] = sees_bite or sees_bash
    body.sensors[1] = sees_bite and motors[4] > 0.5
    body.sensors[2] = sees_bash and motors[2] > 0.5 and abs(motors[3] - BASH_ANGLE) < 0.15


@inline
def add_noise(body: RobotBody, stream: Array) -> None:
    """Add Gaussian noise to the sensors."""
    if body.noise > 0:
        for sensor in range(len(body.sensors)):
            body.sensors[sensor] += body.noise * draw_normal(stream)


@inline
def move(body: RobotBody, stream: Array) -> None:
    """Take one step of a built-in robot, without the sensors' noise."""
    if body.kind == LOOP:
        for sensor in range(len(body.sensors)):
            body.sensors[sensor] = body.parameter * body.motors[sensor % len(body.motors)]
    elif body.kind == BOX:
        _box_step(body)
    elif body.kind == SIMPLE:
        _simple_step(body, stream)
    elif body.kind == PLAYGROUND:
        _playground_step(body)
