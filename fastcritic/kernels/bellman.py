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


def _measure_distances(model: Model, distance: Array, queue: Array) -> None:
    """Fill `distance` with the fewest steps from a start state to each state, or -1 where there is no way."""
    n_states, n_actions = model.payoff.shape
    done = size = 0
    for state in range(n_states):
        distance[state] = 0 if model.start[state] > 0 else -1
        queue[size] = state
        size += model.start[state] > 0
    while done < size:
        source = queue[done]
        done += 1
        for outcome in range(model.row_start[source * n_actions], model.row_start[(source + 1) * n_actions]):
            state = model.successor[outcome]
            if state < n_states and model.probability[outcome] > 0 and distance[state] < 0:
                distance[state] = distance[source] + 1
                queue[size] = state
                size += 1


def _follow_policy(model: Model, policy: Array, discount: float, sweeps: int, tolerance: float, values: Array) -> bool:
    """Gauss-Seidel sweeps towards the values of `policy`, (state, action). True once one changes none by more than
    `tolerance`. A state's loops to itself are summed at once, as a poor policy is mostly made of them."""
    n_states, n_actions = policy.shape
    for _ in range(sweeps):
        at_start = change = 0.0
        for state in range(n_states):
            at_start += model.start[state] * values[state]
        values[n_states] = at_start
        for state in range(n_states - 1, -1, -1):
            value = staying = 0.0
            for action in range(n_actions):
                chance, row = policy[state, action], state * n_actions + action
                if chance == 0.0:
                    continue
                value += chance * model.payoff[state, action]
                for outcome in range(model.row_start[row], model.row_start[row + 1]):
                    weight, ahead = discount * chance * model.probability[outcome], model.successor[outcome]
                    if ahead == state:
                        staying += weight
                    else:
                        value += weight * values[ahead]
            value /= 1.0 - staying
            change = max(change, abs(value - values[state]))
            values[state] = value
        if change <= tolerance:
            return True
    return False


back_up, measure_distances, follow_policy = kernel(_back_up), kernel(_measure_distances), kernel(_follow_policy)
