"""The two learners that need nothing but the row of Q that follows a step."""

from fastcritic.kernels.codegen.parts import appraisal, learner
from fastcritic.kernels.policy import epsilon_greedy, greatest, softmax
from fastcritic.kernels.simd import Ints, Reals, Row, where


@appraisal()
def softmax_value(q: Row, exploration: Reals, weights: Row) -> tuple[Reals, Reals]:
    return softmax(q, exploration, weights)


@appraisal()
def greedy_value(q: Row, exploration: Reals) -> tuple[Reals, Reals]:
    return exploration, greatest(q)


@learner("expected-sarsa", appraise=softmax_value)
def keep_weights(mass: Reals) -> Reals:
    """Expected SARSA (Dabney and Barto 2010): one softmax serves the target and the choice."""
    return mass


@learner("q-learning", appraise=greedy_value)
def decide_afresh(q: Row, exploration: Reals, weights: Row, updated: Ints, value: Reals) -> Reals:
    """Q-learning (Watkins 1989): the choice sees the update."""
    for action in range(len(q)):
        q[action] = where(updated == action, value, q[action])
    return epsilon_greedy(q, exploration, weights)
