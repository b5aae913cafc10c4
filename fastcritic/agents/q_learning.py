"""Q-learning (Watkins 1989): Q(s, a) += alpha (reward + gamma max_a' Q(s', a') - Q(s, a))."""

from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Epsilon
from fastcritic.kernels.codegen.parts import appraisal, learner
from fastcritic.kernels.policy import epsilon_greedy, greatest
from fastcritic.kernels.simd.arithmetic import where
from fastcritic.kernels.simd.types import Ints, Reals, Row


class QLearning(Agent):
    """Epsilon-greedy Q-learning, with ties broken at random.

    Attributes:
        epsilon: The chance of a uniform action, or a schedule.
    """

    name: str = "q-learning"
    epsilon: Epsilon = 0.1


@appraisal()
def greedy_value(q: Row, exploration: Reals) -> tuple[Reals, Reals]:
    """Bootstrap from the best action.

    Args:
        q: The next observation's row of Q.
        exploration: Any number.

    Returns:
        `exploration`, in place of a mass that nothing reads, and the greatest of `q`.
    """
    return exploration, greatest(q)


@learner("q-learning", appraise=greedy_value, allows_float32=True)
def choose_epsilon_greedy(q: Row, exploration: Reals, weights: Row, updated: Ints, value: Reals) -> Reals:
    """The choice sees the update. If the step stayed in place, that set this row's entry `updated` to `value`."""
    for action in range(len(q)):
        q[action] = where(updated == action, value, q[action])
    return epsilon_greedy(q, exploration, weights)
