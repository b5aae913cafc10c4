"""SARSA (Rummery and Niranjan 1994): Q(s, a) += alpha (reward + gamma Q(s', a') - Q(s, a)), for the a' taken."""

from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Epsilon
from fastcritic.kernels.codegen.parts import appraisal, learner
from fastcritic.kernels.policy import choose, epsilon_greedy
from fastcritic.kernels.simd.arithmetic import where
from fastcritic.kernels.simd.types import Ints, Reals, Row


class Sarsa(Agent):
    """Epsilon-greedy SARSA, with ties broken at random.

    Attributes:
        epsilon: The chance of a uniform action, or a schedule.
    """

    name: str = "sarsa"
    epsilon: Epsilon = 0.1


@appraisal()
def next_action_value(q: Row, weights: Row, exploration: Reals, random_bits: Ints) -> tuple[Reals, Reals]:
    """The policy in s', and the value of the action that the step will draw from it."""
    normalizer = epsilon_greedy(q, exploration, weights)
    chosen, value = choose(weights, normalizer, random_bits), q[0]
    for action in range(1, len(q)):
        value = where(chosen == action, q[action], value)
    return normalizer, value


@learner("sarsa", appraise=next_action_value, allows_float32=True)
def keep_policy(mass: Reals) -> Reals:
    """The next action is the one that was bootstrapped from."""
    return mass
