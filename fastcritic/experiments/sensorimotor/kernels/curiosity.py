"""The loop of Intelligent Adaptive Curiosity: try what lies in the region that is learning fastest."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_uniform
from fastcritic.experiments.kernels.learning import stretch_of
from fastcritic.experiments.sensorimotor.kernels.activities import MAX_ERROR, RANDOM
from fastcritic.experiments.sensorimotor.kernels.bodies import Body, add_noise, move
from fastcritic.experiments.sensorimotor.kernels.regions import Tree, admit, leaf_of, mean_error, split, squared_error
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd import Array

ALWAYS, UNUSED = -1, -1.0


class Rule(NamedTuple):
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
    setback: float  # what a rise of the error is multiplied by: 1, 0 or -1


class Choice(NamedTuple):
    low: Array  # by motor
    high: Array
    primitive: Array  # the first motor of the group that is left unused with it, or ALWAYS
    candidate: Array  # scratch: a row of inputs


@inline
def _draw_motors(choice: Choice, n_sensors: int, stream: Array) -> None:
    """A group's motors follow one another."""
    used = True
    for motor in range(len(choice.low)):
        if choice.primitive[motor] == motor:
            used = draw_uniform(stream) < 0.5
        value = choice.low[motor] + (choice.high[motor] - choice.low[motor]) * draw_uniform(stream)
        choice.candidate[n_sensors + motor] = value if used or choice.primitive[motor] == ALWAYS else UNUSED


@inline
def _propose(body: Body, tree: Tree, rule: Rule, choice: Choice, example: int, stream: Array) -> None:
    """Candidates are drawn alike, so to keep the first of a tie is to break it at random."""
    n_sensors, most = len(body.sensors), -math.inf
    for sensor in range(n_sensors):
        choice.candidate[sensor] = 0.0 if rule.resets else body.sensors[sensor]
    at_random = example < rule.tests or rule.drive == RANDOM or draw_uniform(stream) < rule.epsilon
    for turn in range(1 if at_random else rule.candidates):
        _draw_motors(choice, n_sensors, stream)
        interest = tree.interest[tree.below[leaf_of(tree, choice.candidate)]]
        if interest > most or turn == 0:
            most = interest
            for axis in range(len(choice.candidate)):
                tree.inputs[example, axis] = choice.candidate[axis]
    for motor in range(len(body.motors)):
        body.motors[motor] = tree.inputs[example, n_sensors + motor]


@inline
def _interest(tree: Tree, rule: Rule, region: int) -> float:
    window = rule.smoothing + 1
    if rule.drive == MAX_ERROR:
        return mean_error(tree, region, 0, min(window, tree.n_errors[region]))
    if tree.n_errors[region] < window + rule.order * rule.lag:
        return 0.0
    now, before = mean_error(tree, region, 0, window), mean_error(tree, region, rule.lag, window)
    progress = before - now if rule.order == 1 else 2 * before - now - mean_error(tree, region, 2 * rule.lag, window)
    return max(progress, rule.setback * progress)


@inline
def _absorb(tree: Tree, rule: Rule, example: int, stream: Array) -> None:
    leaf = leaf_of(tree, tree.inputs[example])
    region = tree.below[leaf]
    tree.errors[region, tree.n_errors[region] & (tree.errors.shape[1] - 1)] = squared_error(tree, region, example)
    tree.n_errors[region] += 1
    tree.interest[region] = _interest(tree, rule, region)
    admit(tree, region, example)
    if tree.size[region] == tree.members.shape[1]:
        split(tree, leaf, rule.smallest, stream)


def _explore(
    body: Body, tree: Tree, rule: Rule, choice: Choice, test_errors: Array, stream: Array, begin: int, end: int
) -> None:
    """Each turn learns from the step before it and then takes one, so that a robot outside can move in between.
    `test_errors` is (stretch, test)."""
    for turn in range(begin, end):
        if turn > 0:
            add_noise(body, stream)
            for sensor in range(len(body.sensors)):
                tree.outputs[turn - 1, sensor] = body.sensors[sensor]
        if turn > rule.tests:
            _absorb(tree, rule, turn - 1, stream)
            stretch = stretch_of(turn - 1 - rule.tests, rule.steps, len(test_errors))
            if stretch != stretch_of(turn - rule.tests, rule.steps, len(test_errors)):
                for test in range(rule.tests):
                    region = tree.below[leaf_of(tree, tree.inputs[test])]
                    test_errors[stretch, test] = squared_error(tree, region, test)
        if turn < rule.tests + rule.steps:
            _propose(body, tree, rule, choice, turn, stream)
            move(body, stream)


explore = kernel(_explore)
