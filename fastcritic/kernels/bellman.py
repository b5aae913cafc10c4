"""Bellman backups on an environment's tables, for the exact solvers."""

from typing import NamedTuple

from fastcritic.kernels.compiler import kernel
from fastcritic.kernels.lanes import Array


class Model(NamedTuple):
    """`successor` indexes a vector of values with two more entries than states: a jump's, and a terminal step's."""

    row_start: Array
    probability: Array
    successor: Array
    payoff: Array  # (state, action): the expected payoff
    start: Array


class Backup(NamedTuple):
    discount: float
    restarts: float  # the weight of the start states' value after a terminal step: 0 or 1
    jumps: float  # likewise after a jump
    inertia: float  # the share of a state's old value that it keeps, which breaks periodic chains


def _back_up(model: Model, backup: Backup, sweeps: int, values: Array, q: Array) -> None:
    """Apply the optimality operator to `values`, in place. `q` is left as the last sweep saw it."""
    n_states, n_actions = q.shape
    for _ in range(sweeps):
        at_start = 0.0
        for state in range(n_states):
            at_start += model.start[state] * values[state]
        values[n_states], values[n_states + 1] = backup.jumps * at_start, backup.restarts * at_start
        for state in range(n_states):
            for action in range(n_actions):
                row, ahead = state * n_actions + action, 0.0
                for outcome in range(model.row_start[row], model.row_start[row + 1]):
                    ahead += model.probability[outcome] * values[model.successor[outcome]]
                q[state, action] = model.payoff[state, action] + backup.discount * ahead
        for state in range(n_states):
            best = q[state, 0]
            for action in range(1, n_actions):
                best = q[state, action] if q[state, action] > best else best
            values[state] = backup.inertia * values[state] + (1.0 - backup.inertia) * best


def _mark_reachable(model: Model, reached: Array, stack: Array) -> None:
    """Set `reached`, one flag a state, for the start states and all that they lead to."""
    n_states, n_actions = model.payoff.shape
    size = 0
    for state in range(n_states):
        reached[state] = model.start[state] > 0
        stack[size] = state
        size += reached[state]
    while size:
        size -= 1
        row = stack[size] * n_actions
        for outcome in range(model.row_start[row], model.row_start[row + n_actions]):
            state = model.successor[outcome]
            if state < n_states and model.probability[outcome] > 0 and not reached[state]:
                reached[state] = True
                stack[size] = state
                size += 1


back_up, mark_reachable = kernel(_back_up), kernel(_mark_reachable)
