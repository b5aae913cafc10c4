"""SMDP Q-learning in the box, where each option runs a frozen controller for a fixed time."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_uniform
from fastcritic.experiments.sensorimotor.kernels.bodies import HEADING, Body, X, Y, add_noise, move
from fastcritic.experiments.sensorimotor.kernels.homeokinesis import control
from fastcritic.experiments.skills.kernels.options import BEHAVIOUR, Skills, best_value, choose, learn
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd import Array

CELLS, HEADINGS = 4, 8
N_STATES = CELLS**2 * HEADINGS
TARGET = 0.75  # both coordinates are above it


class Frozen(NamedTuple):
    """By option. One controller can hold several behaviours, so an option starts from what was sensed in its own."""

    controllers: Array
    biases: Array
    sensed: Array


class Rule(NamedTuple):
    alpha: float
    gamma: float
    epsilon: float
    length: int
    episode_limit: int


@inline
def _situation(body: Body) -> int:
    column, row = min(int(body.state[X] * CELLS), CELLS - 1), min(int(body.state[Y] * CELLS), CELLS - 1)
    sector = math.floor(body.state[HEADING] / (2 * math.pi) * HEADINGS) % HEADINGS
    return (row * CELLS + column) * HEADINGS + sector


def _seek(
    body: Body,
    frozen: Frozen,
    skills: Skills,
    rule: Rule,
    lengths: Array,
    span: tuple[int, int],
    stream: Array,
) -> None:
    """Episodes from the corner opposite the target. Each step costs 1."""
    for episode in range(*span):
        body.state[X] = body.state[Y] = 1 - TARGET
        body.state[HEADING] = 2 * math.pi * draw_uniform(stream)
        steps, arrived = 0, False
        while steps < rule.episode_limit and not arrived:
            state, earned, discount = _situation(body), 0.0, 1.0
            option = choose(skills, BEHAVIOUR, state, rule.epsilon, 0, stream)
            body.sensors[0], body.sensors[1] = frozen.sensed[option, 0], frozen.sensed[option, 1]
            for _ in range(min(rule.length, rule.episode_limit - steps)):
                add_noise(body, stream)
                control(frozen.controllers[option], frozen.biases[option], body)
                move(body, stream)
                steps, earned, discount = steps + 1, earned - discount, discount * rule.gamma
                arrived = min(body.state[X], body.state[Y]) > TARGET
                if arrived:
                    break
            ahead = 0.0 if arrived else best_value(skills, BEHAVIOUR, _situation(body))
            learn(skills, BEHAVIOUR, state, option, rule.alpha, earned, discount, ahead)
        lengths[episode] = steps


seek = kernel(_seek)
