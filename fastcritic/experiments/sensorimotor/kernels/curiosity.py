"""The loop of Intelligent Adaptive Curiosity: try what lies in the region that is learning fastest."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_uniform
from fastcritic.experiments.kernels.learning import bin_of
from fastcritic.experiments.sensorimotor.kernels import regions
from fastcritic.experiments.sensorimotor.kernels.activities import MAX_ERROR, RANDOM
from fastcritic.experiments.sensorimotor.kernels.bodies import RobotBody, add_noise, move
from fastcritic.experiments.sensorimotor.kernels.regions import RegionTree, leaf_of, mean_error, squared_error
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

ALWAYS, UNUSED = -1, -1.0


class CuriosityParams(NamedTuple):
    """The settings that the kernel reads."""

    drive: int
    epsilon: float
    candidates: int
    smoothing: int
    lag: int
    order: int
    smallest: int
    tests: int  # the first examples come from random motors, and only ever test the tree
    steps: int
    resets: bool
    rise_weight: float  # what a rise of the error is multiplied by: 1, 0 or -1


class MotorSpace(NamedTuple):
    """The ranges and groups from which candidate motors are drawn."""

    low: Array  # by motor
    high: Array
    primitive: Array  # the first motor of the group that is left unused with it, or ALWAYS
    candidate: Array  # scratch: a row of inputs


@inline
def _draw_motors(space: MotorSpace, n_sensors: int, stream: Array) -> None:
    """Draw the candidate's motors. The motors of a group are consecutive."""
    used = True
    for motor in range(len(space.low)):
        if space.primitive[motor] == motor:
            used = draw_uniform(stream) < 0.5
        value = space.low[motor] + (space.high[motor] - space.low[motor]) * draw_uniform(stream)
        space.candidate[n_sensors + motor] = value if used or space.primitive[motor] == ALWAYS else UNUSED


@inline
def _propose(
    body: RobotBody, tree: RegionTree, params: CuriosityParams, space: MotorSpace, example: int, stream: Array
) -> None:
    """Set the motors to the most interesting candidate. Candidates are drawn alike, so keeping the first of a tie
    breaks it at random."""
    n_sensors, most = len(body.sensors), -math.inf
    for sensor in range(n_sensors):
        space.candidate[sensor] = 0.0 if params.resets else body.sensors[sensor]
    at_random = example < params.tests or params.drive == RANDOM or draw_uniform(stream) < params.epsilon
    for drawn in range(1 if at_random else params.candidates):
        _draw_motors(space, n_sensors, stream)
        interest = tree.interest[tree.below[leaf_of(tree, space.candidate)]]
        if interest > most or drawn == 0:
            most = interest
            for axis in range(len(space.candidate)):
                tree.inputs[example, axis] = space.candidate[axis]
    for motor in range(len(body.motors)):
        body.motors[motor] = tree.inputs[example, n_sensors + motor]


@inline
def _interest(tree: RegionTree, params: CuriosityParams, region: int) -> float:
    """A region's learning progress, or its recent error under the drive max-error."""
    window = params.smoothing + 1
    if params.drive == MAX_ERROR:
        return mean_error(tree, region, 0, min(window, tree.n_errors[region]))
    if tree.n_errors[region] < window + params.order * params.lag:
        return 0.0
    now, before = mean_error(tree, region, 0, window), mean_error(tree, region, params.lag, window)
    earliest = mean_error(tree, region, 2 * params.lag, window) if params.order == 2 else 0.0
    progress = before - now if params.order == 1 else 2 * before - now - earliest
    return max(progress, params.rise_weight * progress)


@inline
def _learn_example(tree: RegionTree, params: CuriosityParams, example: int, stream: Array) -> None:
    leaf = leaf_of(tree, tree.inputs[example])
    region = tree.below[leaf]
    tree.errors[region, tree.n_errors[region] & (tree.errors.shape[1] - 1)] = squared_error(tree, region, example)
    tree.n_errors[region] += 1
    tree.interest[region] = _interest(tree, params, region)
    regions.add_example(tree, region, example)
    if tree.size[region] == tree.members.shape[1]:
        regions.split(tree, leaf, params.smallest, stream)


@kernel
def explore(
    body: RobotBody,
    tree: RegionTree,
    params: CuriosityParams,
    space: MotorSpace,
    test_errors: Array,
    stream: Array,
    begin: int,
    end: int,
) -> None:
    """Each iteration learns from the last step and then sets the motors, so that a user's robot can move between.
    `test_errors` is (bin, test)."""
    for iteration in range(begin, end):
        if iteration > 0:
            add_noise(body, stream)
            for sensor in range(len(body.sensors)):
                tree.outputs[iteration - 1, sensor] = body.sensors[sensor]
        if iteration > params.tests:
            _learn_example(tree, params, iteration - 1, stream)
            point = bin_of(iteration - 1 - params.tests, params.steps, len(test_errors))
            if point != bin_of(iteration - params.tests, params.steps, len(test_errors)):
                for test in range(params.tests):
                    region = tree.below[leaf_of(tree, tree.inputs[test])]
                    test_errors[point, test] = squared_error(tree, region, test)
        if iteration < params.tests + params.steps:
            _propose(body, tree, params, space, iteration, stream)
            move(body, stream)
