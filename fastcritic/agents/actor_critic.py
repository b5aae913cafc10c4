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
from fastcritic.kernels.policy import count_legal, is_legal, measure_gaps, total, weigh_gaps
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, multiply_add, where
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
def state_value(q: Row) -> Reals:
    """The mean of a row's legal entries."""
    summed = full(q[0], -0.0)
    for action in range(len(q)):
        summed = summed + where(is_legal(q, action), q[action], 0.0)
    return summed * (1.0 / count_legal(q))


@inline
def _policy(q: Row, exploration: Reals, weights: Row) -> Reals:
    gaps = new_row(weights[0], weights)
    measure_gaps(q, exploration, gaps)
    weigh_gaps(gaps, weights)
    for action in range(len(q)):
        weights[action] = where(is_legal(q, action), weights[action], 0.0)
    return total(weights, weights[0])


def value_ahead(q: Row) -> Reals:
    """V(s')."""
    return state_value(q)


@appraisal()
def last_policy(weights: Row) -> tuple[Reals, Reals]:
    """The sum of the weights that the action was drawn from, which are left as they are."""
    return total(weights, weights[0]), weights[0]


def no_error(old: Reals) -> Reals:
    """The whole update is `move_actor_and_critic`'s, so the step's own update of one cell changes nothing."""
    return full(old, 0.0)


@learner("actor-critic", prepare=value_ahead, appraise=last_policy, td_error=no_error, allows_float32=True)
def move_actor_and_critic(
    lesson: Lesson, table: Table, q: Row, weights: Row, mass: Reals, prepared: Reals, exploration: Reals, eta: Reals
) -> Reals:
    """Both updates at once, and then the policy for the next action."""
    own = new_row(q[0], q)
    get_row(table, lesson.observation, own)
    if any_lane(mass == 0.0):  # the first step of a call
        mass = _policy(own, exploration, weights)
    error = td_error(state_value(own), lesson.reward, lesson.discount, prepared)
    for_critic, for_actor = lesson.alpha * error, eta * error
    per_weight, stays = -for_actor / convert(mass, error), lesson.next == lesson.observation
    for action in range(len(q)):
        shared = where(lesson.action == action, for_critic + for_actor, for_critic)
        own[action] = own[action] + multiply_add(convert(weights[action], error), per_weight, shared)
        q[action] = where(stays, own[action], q[action])
    put_row(table, lesson.observation, own)
    return _policy(q, exploration, weights)
