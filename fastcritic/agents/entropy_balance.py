"""An actor-critic: a policy that spends entropy for reward, and values that buy it back at the price tau."""

import math
from typing import ClassVar, Self

from pydantic import Field, model_validator

from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Alpha
from fastcritic.kernels.codegen.parts import Kept, Lesson, appraisal, learner
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import exp, log, towards
from fastcritic.kernels.numerics import LN_2, LOG2_E, flush, half_power_scale
from fastcritic.kernels.policy import count_legal, expectation, is_legal, keep_legal, measure_gaps, weigh_gaps
from fastcritic.kernels.simd.arithmetic import full, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.memory import is_masked, new_row
from fastcritic.kernels.simd.types import Ints, Reals, Row
from fastcritic.kernels.tables import Table, get_row, put_row

_LOG_COLDEST, _LOG_HOTTEST = math.log(1e-3), math.log(5.0)
_ENTROPY_RATE = 0.05
_LOG_TAU, _ENTROPY, _MEAN_REWARD, _WORDS = range(4)
_LOGITS = Kept("pair")


class EntropyBalance(Agent):
    """An actor-critic whose temperature, which starts at `tau`, is steered to hold the policy's entropy at a target.

    Attributes:
        alpha: The step size of Q.
        eta: The step size of the policy's logits.
        tau: The first temperature.
        tau_rate: How fast it is steered.
        high_entropy: The target, as a share of the greatest entropy, while the mean reward is low.
        low_entropy: The target once it is high. With the two equal, the target is fixed.
        low_reward: The mean reward at which the target begins to fall.
        high_reward: That at which it has fallen all the way.
        reward_rate: The step size of the mean reward.
    """

    lifetimes_version: ClassVar[int] = 1
    name: str = "entropy-balance"
    alpha: Alpha = 0.05
    eta: float = Field(default=0.1, gt=0, le=0.2)  # so that eta * tau stays within 1
    tau: float = Field(default=1.0, ge=1e-3, le=5)
    tau_rate: float = Field(default=0.01, ge=0, le=1)
    high_entropy: float = Field(default=0.9, ge=0, le=1)
    low_entropy: float = Field(default=0.1, ge=0, le=1)
    low_reward: float = 0.0
    high_reward: float = 1.0
    reward_rate: float = Field(default=0.001, gt=0, le=1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.low_reward >= self.high_reward or self.low_entropy > self.high_entropy:
            raise ValueError("low_reward should be below high_reward, and low_entropy at most high_entropy.")
        return self


@inline
def _policy(logits: Table, observation: Ints, q: Row, row: Row, weights: Row) -> tuple[Reals, Reals]:
    """The weights' sum and their entropy, in the observation whose row of Q is `q`. The logits are left in `row`."""
    get_row(logits, observation, row)
    keep_legal(q, row)
    gaps = new_row(row[0], row)
    measure_gaps(row, full(row[0], LOG2_E), gaps)
    mass, weighted_gaps = weigh_gaps(gaps, weights)
    for action in range(len(q)):
        weights[action] = where(is_legal(q, action), weights[action], 0.0)
    return mass, multiply_add(LN_2, weighted_gaps / mass, log(mass * (1 / half_power_scale(mass))))


@appraisal(logits=_LOGITS)
def actors_value(q: Row, weights: Row, ahead: Ints, logits: Table) -> tuple[Reals, Reals]:
    """The mean of Q under the actor's policy."""
    mass, _ = _policy(logits, ahead, q, new_row(q[0], q), weights)
    return mass, expectation(weights, mass, q)


@learner("entropy-balance", appraise=actors_value, allows_float32=True, logits=_LOGITS, state=Kept("life", _WORDS))
def keep_balance(
    lesson: Lesson,
    table: Table,
    q: Row,
    weights: Row,
    logits: Table,
    state: Row,
    eta: Reals,
    tau: Reals,
    tau_rate: Reals,
    reward_rate: Reals,
    low_reward: Reals,
    high_reward: Reals,
    low_entropy: Reals,
    high_entropy: Reals,
) -> Reals:
    """Both moves are made from the same logits, so that they settle at exactly softmax(Q / tau)."""
    born, row = lesson.number == 1.0, new_row(eta, q)
    log_tau = where(born, log(tau), state[_LOG_TAU])
    get_row(table, lesson.observation, q)
    mass, entropy = _policy(logits, lesson.observation, q, row, weights)
    value, kept = expectation(weights, mass, q), 1.0 - eta * exp(log_tau)
    for action in range(len(q)):
        row[action] = flush(multiply_add(eta, q[action] - value, kept * row[action]))
    put_row(logits, lesson.observation, row)

    state[_ENTROPY] = towards(where(born, entropy, state[_ENTROPY]), entropy, full(eta, _ENTROPY_RATE))
    state[_MEAN_REWARD] = towards(where(born, low_reward, state[_MEAN_REWARD]), lesson.reward, reward_rate)
    success = minimum(maximum((state[_MEAN_REWARD] - low_reward) / (high_reward - low_reward), 0.0), 1.0)
    most_entropy = log(count_legal(q)) if is_masked(q) else full(eta, math.log(len(q)))
    target = (high_entropy - (high_entropy - low_entropy) * success) * most_entropy
    log_tau = multiply_add(tau_rate, target - state[_ENTROPY], log_tau)
    state[_LOG_TAU] = minimum(maximum(log_tau, _LOG_COLDEST), _LOG_HOTTEST)
    get_row(table, lesson.next, q)
    return _policy(logits, lesson.next, q, row, weights)[0]
