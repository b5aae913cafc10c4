"""Soft-optimal planning over a fixed horizon (Ziebart 2010), and the flow of visits under its policy.

Vectors over states have two more entries, as in `bellman.Model`: a jump's, and a terminal step's.
"""

import math

from fastcritic.kernels.bellman import Model
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.numerics import LOG2_E
from fastcritic.kernels.one_lane import as_row, real, scalar
from fastcritic.kernels.policy import exact_weights, measure_gaps, total
from fastcritic.kernels.simd.types import Array

_NEGLIGIBLE = 1e-200  # visits, which would otherwise decay into the slow subnormals


@inline
def _backward_induction(model: Model, gamma: float, legal: Array, values: Array, policy: Array) -> None:
    """Fill in the soft values and policy. A value is the log of the mean, not the sum, of exp(Q) over the legal
    actions, so that ending an episode is worth as much as idling for no reward."""
    horizon, n_states, n_actions = policy.shape
    for time in range(horizon - 1, -1, -1):
        next_values, at_start = values[time + 1], 0.0
        for state in range(n_states):
            row, n_legal = policy[time, state], 0
            for action in range(n_actions):
                first, expected = state * n_actions + action, 0.0
                for outcome in range(model.row_start[first], model.row_start[first + 1]):
                    expected += model.probability[outcome] * next_values[model.successor[outcome]]
                row[action] = model.payoff[state, action] + gamma * expected if legal[state, action] else -math.inf
                n_legal += legal[state, action]
            q = as_row(row, n_actions)
            top = scalar(measure_gaps(q, real(LOG2_E), q))
            exact_weights(q, q)
            normalizer = scalar(total(q, q[0]))
            for action in range(n_actions):
                row[action] /= normalizer
            values[time, state] = top + math.log(normalizer / n_legal)
            at_start += model.start[state] * values[time, state]
        values[time, n_states] = at_start


@inline
def _flow(model: Model, gamma: float, policy: Array, visits: Array, occupancy: Array) -> None:
    """Carry `visits` forward in time under the policy, and add them to `occupancy`."""
    horizon, n_states, n_actions = policy.shape
    for time in range(horizon):
        next_visits = visits[time + 1]
        for state in range(n_states):
            visits[time, state] += model.start[state] * visits[time, n_states]
            if abs(visits[time, state]) < _NEGLIGIBLE:
                continue
            for action in range(n_actions):
                first, taken = state * n_actions + action, visits[time, state] * policy[time, state, action]
                occupancy[state, action] += taken
                for outcome in range(model.row_start[first], model.row_start[first + 1]):
                    next_visits[model.successor[outcome]] += gamma * taken * model.probability[outcome]


@kernel
def solve(
    model: Model, gamma: float, plans: bool, legal: Array, values: Array, policy: Array, visits: Array, occupancy: Array
) -> None:
    """If it `plans`, fill `values` and `policy`. Then carry `visits`, (time, state), forward from what they hold."""
    if plans:
        _backward_induction(model, gamma, legal, values, policy)
    _flow(model, gamma, policy, visits, occupancy)
