"""The learners. A learner is two functions of the row of Q that follows a step.

`appraise(q, exploration, weights)` runs before the update, and returns (mass, the value to bootstrap from).
`decide(q, exploration, weights, mass, updated, value)` runs after it, when the entry `updated` of the row, if
there is one, has become `value`. It leaves the next action's weights, and returns their sum.
"""

from collections.abc import Callable
from typing import NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Ints, Reals, Row, multiply_add, where
from fastcritic.kernels.numerics import flush
from fastcritic.kernels.policy import epsilon_greedy, greatest, softmax


class Learner(NamedTuple):
    appraise: Callable[..., tuple[Reals, Reals]]
    decide: Callable[..., Reals]


@inline
def td_error(old: Reals, payoff: Reals, discount: Reals, value_ahead: Reals) -> Reals:
    return multiply_add(discount, value_ahead, payoff) - old


@inline
def td_update(old: Reals, rate: Reals, error: Reals) -> Reals:
    return flush(multiply_add(rate, error, old))


@inline
def _keep_weights(q: Row, exploration: Reals, weights: Row, mass: Reals, updated: Ints, value: Reals) -> Reals:
    """Expected SARSA (Dabney and Barto 2010): one softmax serves the target and the choice."""
    return mass


@inline
def _appraise_greedily(q: Row, exploration: Reals, weights: Row) -> tuple[Reals, Reals]:
    return exploration, greatest(q)


@inline
def _decide_afresh(q: Row, exploration: Reals, weights: Row, mass: Reals, updated: Ints, value: Reals) -> Reals:
    """Q-learning (Watkins 1989): the choice sees the update."""
    for action in range(len(q)):
        q[action] = where(updated == action, value, q[action])
    return epsilon_greedy(q, exploration, weights)


LEARNERS = {
    "expected-sarsa": Learner(softmax, _keep_weights),
    "q-learning": Learner(_appraise_greedily, _decide_afresh),
}
