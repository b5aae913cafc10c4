"""A Python loop over steps, with NumPy across a batch of lifetimes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.peers.task import Runner, Task


def forward(task: Task, batch: int, steps: int) -> Runner:
    n_environments, n_states, n_actions, n_outcomes = task.successor.shape
    thresholds = task.threshold.reshape(-1, n_outcomes).T[:-1].copy()
    successor, fitness = task.successor.ravel(), task.fitness.ravel()
    reward, jumps = task.reward.ravel().astype(np.float32), task.successor.min() < 0
    first_state, first_row = np.arange(batch) % n_environments * n_states, np.arange(batch) * n_states
    running_sum = np.tri(n_actions, dtype=np.float32)

    def run(seed: int) -> NDArray[Any]:
        random = np.random.default_rng(seed)
        q, total = np.zeros((batch * n_states, n_actions), np.float32), np.zeros(batch)
        state, action, cells = random.choice(task.starts, batch), random.integers(n_actions, size=batch), q.ravel()
        for _ in range(steps):
            draws, row = random.random((2, batch), np.float32), (first_state + state) * n_actions + action
            outcome = row * n_outcomes + (thresholds.take(row, axis=1) <= draws[0]).sum(axis=0)
            cell, state = (first_row + state) * n_actions + action, successor.take(outcome)
            if jumps:
                jumped = np.flatnonzero(state < 0)
                state[jumped] = task.starts[random.integers(len(task.starts), size=len(jumped))]
            values = q.take(first_row + state, axis=0).T.copy()  # actions first: NumPy is slow on short rows
            weights = np.exp(np.maximum((values - values.max(axis=0)) / task.tau, -40))
            reached = running_sum @ weights
            target = reward.take(outcome) + task.gamma * (weights * values).sum(axis=0) / reached[-1]
            old = cells.take(cell)
            cells[cell] = old + task.alpha * (target - old)
            total += fitness.take(outcome)
            action = (reached[:-1] <= draws[1] * reached[-1]).sum(axis=0)
        return total

    return run
