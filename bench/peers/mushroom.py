"""MushroomRL's own finite MDP, Boltzmann policy and Expected SARSA."""

from typing import Any

import numpy as np
from mushroom_rl.algorithms.value import ExpectedSARSA
from mushroom_rl.core import Core
from mushroom_rl.environments import FiniteMDP
from mushroom_rl.policy import Boltzmann
from mushroom_rl.utils.parameters import Parameter
from numpy.typing import NDArray

from bench.peers.task import Runner, Task


def _environment(task: Task, index: int) -> tuple[FiniteMDP, NDArray[np.float64]]:
    """With its fitness for each (state, action, next state)."""
    n_states, n_actions, _ = task.successor[index].shape
    chance, reward, fitness = np.zeros((3, n_states, n_actions, n_states))
    chances = np.diff(task.threshold[index], prepend=0)
    for state, action, outcome in np.argwhere(chances > 0):
        source = index, state, action, outcome
        targets = task.starts if task.successor[source] < 0 else [task.successor[source]]
        chance[state, action, targets] += chances[state, action, outcome] / len(targets)
        reward[state, action, targets], fitness[state, action, targets] = task.reward[source], task.fitness[source]
    start = np.bincount(task.starts, minlength=n_states) / len(task.starts)
    return FiniteMDP(chance, reward, start, task.gamma), fitness


def forward(task: Task, batch: int, steps: int) -> Runner:
    environments = [_environment(task, index) for index in range(len(task.reward))]

    def live(number: int) -> float:
        np.random.seed(number)  # noqa: NPY002 (MushroomRL draws from the global generator)
        (environment, fitness), paid = environments[number % len(environments)], []
        learner = ExpectedSARSA(environment.info, Boltzmann(Parameter(1 / task.tau)), Parameter(task.alpha))

        def note(samples: list[Any]) -> None:
            [(state, action, _, ahead, *_)] = samples
            paid.append(fitness[state[0], action[0], ahead[0]])

        Core(learner, environment, callback_step=note).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
        return sum(paid)

    return lambda seed: np.array([live(seed * batch + index) for index in range(batch)])
