"""Homeokinesis (Der and Martius): a controller that descends the time-loop error of its own forward model."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.learning import stretch_of
from fastcritic.experiments.sensorimotor.kernels.bodies import OUTSIDE, Body, add_noise, move
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd import Array

RIDGE = 1e-8
CONTROLLER_CLIP, MODEL_CLIP = 0.05, 0.1
GAIN, ACTIVITY, ERROR, REVERSALS = range(4)  # the columns of the sums over each stretch


class Rule(NamedTuple):
    controller_rate: float
    model_rate: float
    learns_bias: bool
    logarithmic: bool
    steps: int


class Brain(NamedTuple):
    """Motors are tanh(controller @ sensors + bias), and the next sensors are foreseen as model @ motors + offset."""

    controller: Array
    bias: Array
    model: Array
    offset: Array
    sensed: Array  # the sensors that the motors last answered
    surprise: Array  # scratch, like the rest: xi
    shift: Array  # v
    pull: Array  # pinv(L).T @ v
    jacobian: Array
    factor: Array


@inline
def control(controller: Array, bias: Array, body: Body) -> None:
    for motor in range(len(body.motors)):
        drive = bias[motor]
        for sensor in range(len(body.sensors)):
            drive += controller[motor, sensor] * body.sensors[sensor]
        body.motors[motor] = math.tanh(drive)


@inline
def _factorise(brain: Brain) -> None:
    """Cholesky's factor of L @ L.T + RIDGE, which makes the pseudo-inverse. LAPACK would allocate."""
    jacobian, factor, size = brain.jacobian, brain.factor, len(brain.shift)
    for row in range(size):
        for column in range(row + 1):
            entry = RIDGE if row == column else 0.0
            for inner in range(size):
                entry += jacobian[row, inner] * jacobian[column, inner]
            for inner in range(column):
                entry -= factor[row, inner] * factor[column, inner]
            factor[row, column] = math.sqrt(max(entry, RIDGE)) if row == column else entry / factor[column, column]


@inline
def _solve(factor: Array, vector: Array) -> None:
    for row in range(len(vector)):
        for column in range(row):
            vector[row] -= factor[row, column] * vector[column]
        vector[row] /= factor[row, row]
    for row in range(len(vector) - 1, -1, -1):
        for column in range(row + 1, len(vector)):
            vector[row] -= factor[column, row] * vector[column]
        vector[row] /= factor[row, row]


@inline
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@inline
def _time_loop_error(brain: Brain, motors: Array, sensors: Array) -> float:
    """|pinv(L) @ xi|**2, for the loop's Jacobian L and the model's error xi. It fills the brain's scratch."""
    size = len(sensors)
    for row in range(size):
        brain.surprise[row] = brain.pull[row] = sensors[row] - brain.offset[row] - _dot(brain.model[row], motors)
        for column in range(size):
            brain.jacobian[row, column] = 0.0
        for motor in range(len(motors)):
            through = brain.model[row, motor] * (1.0 - motors[motor] ** 2)
            for column in range(size):
                brain.jacobian[row, column] += through * brain.controller[motor, column]
    _factorise(brain)
    _solve(brain.factor, brain.pull)
    for column in range(size):
        brain.shift[column] = _dot(brain.jacobian[:, column], brain.pull)
    for row in range(size):
        brain.pull[row] = _dot(brain.jacobian[row], brain.shift)
    _solve(brain.factor, brain.pull)
    return _dot(brain.shift, brain.shift)


@inline
def _clipped(change: float, limit: float) -> float:
    return min(max(change, -limit), limit)


@inline
def _learn(brain: Brain, rule: Rule, motors: Array, sensors: Array) -> float:
    """Returns the time-loop error."""
    error = _time_loop_error(brain, motors, sensors)
    rate = rule.controller_rate * (0.1 / (error + 0.001) if rule.logarithmic else 1.0)
    for motor in range(len(motors)):
        sensitise = (1.0 - motors[motor] ** 2) * _dot(brain.model[:, motor], brain.pull)
        desaturate = 2.0 * sensitise * _dot(brain.controller[motor], brain.shift) * motors[motor]
        for sensor in range(len(sensors)):
            change = sensitise * brain.shift[sensor] - desaturate * brain.sensed[sensor]
            brain.controller[motor, sensor] += _clipped(rate * change, CONTROLLER_CLIP)
            brain.model[sensor, motor] += _clipped(rule.model_rate * brain.surprise[sensor] * motors[motor], MODEL_CLIP)
        if rule.learns_bias:
            brain.bias[motor] -= _clipped(rate * desaturate, CONTROLLER_CLIP)
    for sensor in range(len(sensors)):
        brain.offset[sensor] += _clipped(rule.model_rate * brain.surprise[sensor], MODEL_CLIP)
    return error


@inline
def _loop_gain(brain: Brain, body: Body) -> float:
    """The mean gain from a motor round to itself: through a built-in body as it is, and any other as it is modelled."""
    n_motors, n_sensors, trace = len(body.motors), len(body.sensors), 0.0
    for motor in range(n_motors):
        for sensor in range(n_sensors):
            true = body.dial * (sensor % n_motors == motor)
            trace += brain.controller[motor, sensor] * (brain.model[sensor, motor] if body.kind == OUTSIDE else true)
    return trace / min(n_motors, n_sensors)


def _adapt(body: Body, brain: Brain, rule: Rule, sums: Array, path: Array, stream: Array, begin: int, end: int) -> None:
    """Each turn learns from the step before it and then takes one, so that a robot outside can move in between.
    `path` takes the first motor and the start of the hidden state, at each of the last steps."""
    n_motors = len(body.motors)
    for turn in range(begin, end):
        add_noise(body, stream)
        if turn > 0:
            stretch = stretch_of(turn - 1, rule.steps, len(sums))
            sums[stretch, ERROR] += _learn(brain, rule, body.motors, body.sensors)
            sums[stretch, GAIN] += _loop_gain(brain, body)
            for motor in range(n_motors):
                sums[stretch, ACTIVITY] += abs(body.motors[motor]) / n_motors
            entry = turn - 1 - rule.steps + len(path)
            for column in range(path.shape[1] if entry >= 0 else 0):
                path[entry, column] = body.state[column - 1] if column else body.motors[0]
        if turn < rule.steps:
            before = body.motors[0]
            for sensor in range(len(body.sensors)):
                brain.sensed[sensor] = body.sensors[sensor]
            control(brain.controller, brain.bias, body)
            sums[stretch_of(turn, rule.steps, len(sums)), REVERSALS] += before * body.motors[0] < 0
            move(body, stream)


adapt = kernel(_adapt)
