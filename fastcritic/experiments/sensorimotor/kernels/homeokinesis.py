"""Homeokinesis (Der and Martius): a controller that descends the time-loop error of its own forward model."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.learning import bin_of
from fastcritic.experiments.sensorimotor.kernels.bodies import USER_DEFINED, RobotBody, add_noise, move
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

RIDGE = 1e-8
CONTROLLER_CLIP, MODEL_CLIP = 0.05, 0.1
GAIN, ACTIVITY, ERROR, REVERSALS = range(4)  # the columns of the sums over each bin


class HomeokinesisParams(NamedTuple):
    """The settings that the kernel reads."""

    controller_rate: float
    model_rate: float
    learns_bias: bool
    logarithmic: bool
    steps: int


class Networks(NamedTuple):
    """The controller and the forward model. Motors are tanh(controller @ sensors + bias), and the next sensors are
    predicted as model @ motors + offset."""

    controller: Array
    bias: Array
    model: Array
    offset: Array
    sensed: Array  # the sensors that the motors last answered
    model_error: Array  # xi; scratch, like the rest
    input_shift: Array  # v = pinv(L) @ xi, for the loop's Jacobian L
    adjoint: Array  # pinv(L).T @ v
    jacobian: Array
    factor: Array


class Trace(NamedTuple):
    """What is recorded of a lifetime."""

    sums: Array  # (bin, one of GAIN to REVERSALS)
    path: Array  # for each of the last steps: the first motor, and then the first entries of the hidden state


@inline
def control(controller: Array, bias: Array, body: RobotBody) -> None:
    """Set the body's motors from its sensors."""
    for motor in range(len(body.motors)):
        drive = bias[motor]
        for sensor in range(len(body.sensors)):
            drive += controller[motor, sensor] * body.sensors[sensor]
        body.motors[motor] = math.tanh(drive)


@inline
def _factorise(networks: Networks) -> None:
    """Cholesky's factor of L @ L.T + RIDGE, which makes the pseudo-inverse. LAPACK would allocate."""
    jacobian, factor = networks.jacobian, networks.factor
    size = len(factor)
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
    """Solve a system in place, given its Cholesky factor."""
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
def _time_loop_error(networks: Networks, motors: Array, sensors: Array) -> float:
    """|pinv(L) @ xi|**2, for the loop's Jacobian L and the model's error xi. It fills the scratch arrays."""
    size = len(sensors)
    for row in range(size):
        error = sensors[row] - networks.offset[row] - _dot(networks.model[row], motors)
        networks.model_error[row] = networks.adjoint[row] = error
        for column in range(size):
            networks.jacobian[row, column] = 0.0
        for motor in range(len(motors)):
            through = networks.model[row, motor] * (1.0 - motors[motor] ** 2)
            for column in range(size):
                networks.jacobian[row, column] += through * networks.controller[motor, column]
    _factorise(networks)
    _solve(networks.factor, networks.adjoint)
    for column in range(size):
        networks.input_shift[column] = _dot(networks.jacobian[:, column], networks.adjoint)
    for row in range(size):
        networks.adjoint[row] = _dot(networks.jacobian[row], networks.input_shift)
    _solve(networks.factor, networks.adjoint)
    return _dot(networks.input_shift, networks.input_shift)


@inline
def _clipped(change: float, limit: float) -> float:
    return min(max(change, -limit), limit)


@inline
def _learn(networks: Networks, params: HomeokinesisParams, motors: Array, sensors: Array) -> float:
    """Update the controller and the model by one step. Returns the time-loop error."""
    error = _time_loop_error(networks, motors, sensors)
    rate = params.controller_rate * (0.1 / (error + 0.001) if params.logarithmic else 1.0)
    for motor in range(len(motors)):
        sensitise = (1.0 - motors[motor] ** 2) * _dot(networks.model[:, motor], networks.adjoint)
        desaturate = 2.0 * sensitise * _dot(networks.controller[motor], networks.input_shift) * motors[motor]
        for sensor in range(len(sensors)):
            change = sensitise * networks.input_shift[sensor] - desaturate * networks.sensed[sensor]
            networks.controller[motor, sensor] += _clipped(rate * change, CONTROLLER_CLIP)
            change = params.model_rate * networks.model_error[sensor] * motors[motor]
            networks.model[sensor, motor] += _clipped(change, MODEL_CLIP)
        if params.learns_bias:
            networks.bias[motor] -= _clipped(rate * desaturate, CONTROLLER_CLIP)
    for sensor in range(len(sensors)):
        networks.offset[sensor] += _clipped(params.model_rate * networks.model_error[sensor], MODEL_CLIP)
    return error


@inline
def _loop_gain(networks: Networks, body: RobotBody) -> float:
    """The mean gain from a motor round to itself: through a built-in body as it is, and any other as it is modelled."""
    n_motors, n_sensors = len(body.motors), len(body.sensors)
    total = 0.0
    for motor in range(n_motors):
        for sensor in range(n_sensors):
            true = body.parameter * (sensor % n_motors == motor)
            response = networks.model[sensor, motor] if body.kind == USER_DEFINED else true
            total += networks.controller[motor, sensor] * response
    return total / min(n_motors, n_sensors)


@kernel
def adapt(
    body: RobotBody, networks: Networks, params: HomeokinesisParams, trace: Trace, stream: Array, begin: int, end: int
) -> None:
    """Each iteration learns from the last step and then sets the motors, so that a user's robot can move between."""
    sums, path = trace.sums, trace.path
    n_motors = len(body.motors)
    for iteration in range(begin, end):
        add_noise(body, stream)
        if iteration > 0:
            point = bin_of(iteration - 1, params.steps, len(sums))
            sums[point, ERROR] += _learn(networks, params, body.motors, body.sensors)
            sums[point, GAIN] += _loop_gain(networks, body)
            for motor in range(n_motors):
                sums[point, ACTIVITY] += abs(body.motors[motor]) / n_motors
            entry = iteration - 1 - params.steps + len(path)
            for column in range(path.shape[1] if entry >= 0 else 0):
                path[entry, column] = body.state[column - 1] if column else body.motors[0]
        if iteration < params.steps:
            before = body.motors[0]
            for sensor in range(len(body.sensors)):
                networks.sensed[sensor] = body.sensors[sensor]
            control(networks.controller, networks.bias, body)
            sums[bin_of(iteration, params.steps, len(sums)), REVERSALS] += before * body.motors[0] < 0
            move(body, stream)
