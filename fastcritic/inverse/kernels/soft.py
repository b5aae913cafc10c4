"""Soft-optimal planning over a fixed horizon (Ziebart 2010), and the flow of visits under its policy.

Vectors over states have two more entries, as in `bellman.Model`: a jump's, and a terminal step's.
"""

import math

from fastcritic.experiments.kernels.draws import draw_weighted
from fastcritic.experiments.kernels.single import as_row, real, scalar
from fastcritic.experiments.kernels.walking import Terrain, draw_start, walk
from fastcritic.kernels.bellman import Model
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.numerics import LOG2_E
from fastcritic.kernels.policy import exact_weights, measure_gaps, total
from fastcritic.kernels.simd import Array

_NEGLIGIBLE = 1e-200  # visits, which would otherwise decay into the slow subnormals


@inline
def _plan(model: Model, gamma: float, values: Array, policy: Array) -> None:
    """A value is the log of the mean, not the sum, of exp(Q). So an end is worth as much as idling for nothing."""
    horizon, n_states, n_actions = policy.shape
    for time in range(horizon - 1, -1, -1):
        ahead, at_start = values[time + 1], 0.0
        for state in range(n_states):
            row = policy[time, state]
            for action in range(n_actions):
                first, onward = state * n_actions + action, 0.0
                for outcome in range(model.row_start[first], model.row_start[first + 1]):
                    onward += model.probability[outcome] * ahead[model.successor[outcome]]
                row[action] = model.payoff[state, action] + gamma * onward
            q = as_row(row, n_actions)
            top = scalar(measure_gaps(q, real(LOG2_E), q))
            exact_weights(q, q)
            mass = scalar(total(q, q[0]))
            for action in range(n_actions):
                row[action] /= mass
            values[time, state] = top + math.log(mass / n_actions)
            at_start += model.start[state] * values[time, state]
        values[time, n_states] = at_start


@inline
def _flow(model: Model, gamma: float, policy: Array, visits: Array, occupancy: Array) -> None:
    horizon, n_states, n_actions = policy.shape
    for time in range(horizon):
        ahead = visits[time + 1]
        for state in range(n_states):
            visits[time, state] += model.start[state] * visits[time, n_states]
            if abs(visits[time, state]) < _NEGLIGIBLE:
                continue
            for action in range(n_actions):
                first, taken = state * n_actions + action, visits[time, state] * policy[time, state, action]
                occupancy[state, action] += taken
                for outcome in range(model.row_start[first], model.row_start[first + 1]):
                    ahead[model.successor[outcome]] += gamma * taken * model.probability[outcome]


def _solve(
    model: Model, gamma: float, plans: bool, values: Array, policy: Array, visits: Array, occupancy: Array
) -> None:
    """If it `plans`, fill `values` and `policy`. Then carry `visits`, (time, state), forward from what they hold."""
    if plans:
        _plan(model, gamma, values, policy)
    _flow(model, gamma, policy, visits, occupancy)


def _demonstrate(terrain: Terrain, policy: Array, count: int, taken: Array, stream: Array) -> None:
    """Add `count` episodes to `taken`, which like the policy is (time, state, action)."""
    for _ in range(count):
        state = draw_start(terrain, stream)
        for time in range(len(policy)):
            action = draw_weighted(stream, policy[time, state], policy.shape[2], 1.0)
            taken[time, state, action] += 1
            outcome = walk(terrain, state, action, stream)
            if terrain.ends[outcome]:
                break
            state = terrain.next_state[outcome]


solve, demonstrate = kernel(_solve), kernel(_demonstrate)
