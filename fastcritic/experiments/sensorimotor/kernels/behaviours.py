"""SMDP Q-learning in the box, where each option runs a frozen controller for a fixed time."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_uniform
from fastcritic.experiments.sensorimotor.kernels.bodies import HEADING, RobotBody, X, Y, add_noise, move
from fastcritic.experiments.sensorimotor.kernels.homeokinesis import control
from fastcritic.experiments.skills.kernels.options import BEHAVIOUR, Skills, best_value, choose, learn
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

CELLS, HEADINGS = 4, 8
N_STATES = CELLS**2 * HEADINGS
TARGET = 0.75  # both coordinates are above it


class ControllerSnapshots(NamedTuple):
    """A controller for each option. One controller can produce several behaviours, so an option also starts from the
    sensors of the moment at which it was taken."""

    controllers: Array
    biases: Array
    sensed: Array


class BehaviourParams(NamedTuple):
    """The settings that the kernel reads."""

    alpha: float
    gamma: float
    epsilon: float
    length: int
    episode_limit: int


@inline
def _discrete_state(body: RobotBody) -> int:
    column, row = min(int(body.state[X] * CELLS), CELLS - 1), min(int(body.state[Y] * CELLS), CELLS - 1)
    sector = math.floor(body.state[HEADING] / (2 * math.pi) * HEADINGS) % HEADINGS
    return (row * CELLS + column) * HEADINGS + sector


@kernel
def seek(
    body: RobotBody,
    snapshots: ControllerSnapshots,
    skills: Skills,
    params: BehaviourParams,
    lengths: Array,
    span: tuple[int, int],
    stream: Array,
) -> None:
    """Episodes from the corner opposite the target. Each step costs 1."""
    for episode in range(*span):
        body.state[X] = body.state[Y] = 1 - TARGET
        body.state[HEADING] = 2 * math.pi * draw_uniform(stream)
        steps, arrived = 0, False
        while steps < params.episode_limit and not arrived:
            state = _discrete_state(body)
            option_return, discount = 0.0, 1.0
            option = choose(skills, BEHAVIOUR, state, params.epsilon, 0, stream)
            body.sensors[0], body.sensors[1] = snapshots.sensed[option, 0], snapshots.sensed[option, 1]
            for _ in range(min(params.length, params.episode_limit - steps)):
                add_noise(body, stream)
                control(snapshots.controllers[option], snapshots.biases[option], body)
                move(body, stream)
                steps += 1
                option_return, discount = option_return - discount, discount * params.gamma
                arrived = min(body.state[X], body.state[Y]) > TARGET
                if arrived:
                    break
            next_value = 0.0 if arrived else best_value(skills, BEHAVIOUR, _discrete_state(body))
            learn(skills, BEHAVIOUR, state, option, params.alpha, option_return, discount, next_value)
        lengths[episode] = steps
