"""The one-step actor-critic (Sutton and Barto 2018, section 13.5), with a softmax over preferences H.

    error = reward + gamma V(s') - V(s)
    V(s) += alpha error
    H(s, b) += eta error ([b is a] - pi(b | s)),  for every action b

A row of H sums to 0 throughout. So one table holds both, as V(s) + H(s, b): a row's mean is V, and its softmax is pi.
"""

from pydantic import Field

from fastcritic.agents.base import Agent
from fastcritic.kernels.codegen.parts import Lesson, appraisal, learner
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.policy import count_legal, is_legal, measure_gaps, weigh_gaps
from fastcritic.kernels.simd.arithmetic import convert, full, multiply_add, where
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.simd.types import Reals, Row
from fastcritic.kernels.tables import Table, get_row, put_row, td_error


class ActorCritic(Agent):
    """A softmax actor with a critic of state values. Its table of Q holds each state's value plus the preferences.

    Attributes:
        alpha: The step size of the state values.
        eta: The step size of the preferences.
    """

    name: str = "actor-critic"
    eta: float = Field(default=0.1, gt=0, le=100)

    @property
    def temperature(self) -> float:
        return 1.0


@inline
def _state_value(q: Row) -> Reals:
    total = full(q[0], -0.0)
    for action in range(len(q)):
        total = total + where(is_legal(q, action), q[action], 0.0)
    return total * (1.0 / count_legal(q))


@inline
def _policy(q: Row, exploration: Reals, weights: Row) -> Reals:
    gaps = new_row(weights[0], weights)
    measure_gaps(q, exploration, gaps)
    return weigh_gaps(gaps, weights)[0]


@appraisal()
def appraise_later(weights: Row) -> tuple[Reals, Reals]:
    """The whole update is `move_actor_and_critic`'s."""
    return full(weights[0], 0.0), full(weights[0], 0.0)


def no_error(old: Reals) -> Reals:
    """So the step's own update of one cell changes nothing."""
    return full(old, 0.0)


@learner("actor-critic", appraise=appraise_later, td_error=no_error, allows_float32=True)
def move_actor_and_critic(lesson: Lesson, table: Table, q: Row, weights: Row, exploration: Reals, eta: Reals) -> Reals:
    """Both updates at once, and then the policy for the next action."""
    get_row(table, lesson.ahead, q)
    value_ahead = _state_value(q)
    get_row(table, lesson.observation, q)
    error = td_error(_state_value(q), lesson.reward, lesson.discount, value_ahead)
    for_critic, for_actor = lesson.alpha * error, eta * error
    per_weight = -for_actor / convert(_policy(q, exploration, weights), error)
    for action in range(len(q)):
        shared = where(lesson.action == action, for_critic + for_actor, for_critic)
        q[action] = q[action] + multiply_add(convert(weights[action], error), per_weight, shared)
    put_row(table, lesson.observation, q)
    get_row(table, lesson.next, q)
    return _policy(q, exploration, weights)
