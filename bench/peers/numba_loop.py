"""The Numba loop that a careful researcher would write: one lifetime at a time, with fastmath."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bench.peers.task import Runner, Task


@njit(fastmath=True)
def _live(task: Task, environment: int, steps: int, seed: int) -> float:
    np.random.seed(seed)  # noqa: NPY002 (in Numba this generator is the quicker)
    threshold, successor = task.threshold[environment], task.successor[environment]
    reward, fitness, sharpness = task.reward[environment], task.fitness[environment], 1 / task.tau
    n_states, n_actions, n_outcomes = successor.shape
    q, reached, total = np.zeros((n_states, n_actions)), np.empty(n_actions), 0.0
    state, action = task.starts[int(_uniform() * len(task.starts))], int(_uniform() * n_actions)
    for _ in range(steps):
        outcome = 0
        if n_outcomes > 1:
            draw = _uniform()
            while threshold[state, action, outcome] <= draw:
                outcome += 1
        ahead = successor[state, action, outcome]
        if ahead < 0:
            ahead = task.starts[int(_uniform() * len(task.starts))]
        top, mass, weighted = q[ahead, 0], 0.0, 0.0
        for other in range(1, n_actions):
            top = max(top, q[ahead, other])
        for other in range(n_actions):
            weight = np.exp(max((q[ahead, other] - top) * sharpness, -40.0))  # exp is slow near underflow
            mass += weight
            weighted += weight * q[ahead, other]
            reached[other] = mass
        target = reward[state, action, outcome] + task.gamma * weighted / mass
        q[state, action] += task.alpha * (target - q[state, action])
        total += fitness[state, action, outcome]
        cut, state, action = _uniform() * mass, ahead, 0
        while action < n_actions - 1 and reached[action] <= cut:
            action += 1
    return total


@njit(inline="always")
def _uniform() -> float:
    return np.random.random()  # noqa: NPY002


def forward(task: Task, batch: int, steps: int) -> Runner:
    def run(seed: int) -> NDArray[Any]:
        return np.array([_live(task, index % len(task.reward), steps, seed * batch + index) for index in range(batch)])

    _live(task, 0, 1, 0)
    return run
