"""A critic that is a neural network with one hidden layer."""

from typing import Any

import numpy as np

import fastcritic as fc
from fastcritic.optimizers.differentiable import CriticFunction, transitions
from fastcritic.optimizers.space import Vector

_HIDDEN = 8


def _inputs(step: fc.Transition, shape: tuple[int, int]) -> list[float]:
    """Of the state reached: the place on the grid, and the rest as flags."""
    state: Any = step.next_state or step.state
    row, column = getattr(state, "cell", state)
    needs = [getattr(state, name) for name in ("fed", "thirsty") if hasattr(state, name)]
    lids = [lid == position for lid in getattr(state, "lids", ()) for position in ("half-open", "open")]
    return [1, step.fitness, row / shape[0] - 0.5, column / shape[1] - 0.5, *needs, *lids]


def network(domain: fc.FiniteDomain) -> CriticFunction:
    """The last row of its parameters is the output layer. It starts by paying -0.05 for everything."""
    assert domain.grid
    inputs = np.array([_inputs(step, domain.grid.grid.shape) for step in transitions(domain)], float)

    def rewards(layers: Vector) -> Vector:
        return np.tanh(inputs @ layers[:-1]) @ layers[-1] - 0.05

    def vjp(layers: Vector, cotangent: Vector) -> Vector:
        hidden = np.tanh(inputs @ layers[:-1])
        return np.vstack([inputs.T @ (np.outer(cotangent, layers[-1]) * (1 - hidden**2)), cotangent @ hidden])

    first = np.random.default_rng(0).normal(0, 0.3, (inputs.shape[1], _HIDDEN))
    return CriticFunction(np.vstack([first, np.zeros(_HIDDEN)]), rewards, vjp)
