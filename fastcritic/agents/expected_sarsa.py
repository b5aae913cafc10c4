"""Expected SARSA under a softmax, the learner of Dabney and Barto (2010).

    pi(a | s') = weights[a] / mass,  where weights[a] is in proportion to exp(Q(s', a) / tau) and mass is their sum
    Q(s, a) += alpha (reward + gamma sum_a' pi(a' | s') Q(s', a') - Q(s, a))

One softmax serves both the target and the choice of the next action. Its three stages lie in three phases of the step,
so that the processor can overlap them.
"""

import math
from typing import Self

from pydantic import Field, model_validator

from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Decay, Tau
from fastcritic.kernels.codegen.parts import appraisal, learner
from fastcritic.kernels.policy import mean_value, measure_gaps, softmax, weigh_gaps
from fastcritic.kernels.simd.types import Reals, Row
from fastcritic.kernels.tables import td_error

MAX_TRACE_DEPTH = 4096


class ExpectedSarsa(Agent):
    """Expected SARSA under a softmax at temperature `tau`.

    Attributes:
        tau: The temperature, or a schedule.
        trace_decay: Lambda. Above 0, it keeps accumulating traces.
        trace_cutoff: A trace below this is dropped.
    """

    name: str = "expected-sarsa"
    tau: Tau = 0.01
    trace_decay: float = Field(default=0.0, ge=0, le=1)
    trace_cutoff: float = Field(default=0.01, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if self.trace_rate**MAX_TRACE_DEPTH >= self.trace_cutoff:
            raise ValueError(f"Traces would outlast {MAX_TRACE_DEPTH} steps: lower trace_decay or raise trace_cutoff.")
        return self

    @property
    def temperature(self) -> float | Decay:
        return self.tau

    @property
    def trace_rate(self) -> float:
        return self.gamma * self.trace_decay

    @property
    def trace_depth(self) -> int:
        decay = self.trace_rate
        return 1 + math.floor(math.log(self.trace_cutoff) / math.log(decay)) if decay else 1


def find_gaps(q: Row, exploration: Reals, gaps: Row) -> Reals:
    """gaps = (max Q - Q) log2(e) / tau. Returns max Q."""
    return measure_gaps(q, exploration, gaps)


@appraisal()
def softmax_weights(gaps: Row, weights: Row) -> tuple[Reals, Reals]:
    """Weights in proportion to 2**-gaps. Returns their sum, and the weighted sum of the gaps."""
    return weigh_gaps(gaps, weights)


def expected_sarsa_error(
    old: Reals, reward: Reals, discount: Reals, prepared: Reals, mass: Reals, value: Reals, exploration: Reals
) -> Reals:
    """reward + gamma E[Q(s', .)] - Q(s, a), where that mean is max Q less the mean gap."""
    best, weighted_gaps = prepared, value  # as the two stages above returned them
    return td_error(old, reward, discount, mean_value(best, exploration, mass, weighted_gaps))


@learner(
    "expected-sarsa",
    prepare=find_gaps,
    appraise=softmax_weights,
    td_error=expected_sarsa_error,
    differentiable=True,
    allows_float32=True,
)
def keep_weights(mass: Reals) -> Reals:
    """The next action is drawn from the same softmax, which is of Q as it was before the update."""
    return mass


@appraisal()
def softmax_value(q: Row, exploration: Reals, weights: Row) -> tuple[Reals, Reals]:
    """The target of Expected SARSA in one stage, for other learners to bootstrap from.

    Args:
        q: The next observation's row of Q.
        exploration: log2(e) / tau.
        weights: Filled with the softmax.

    Returns:
        The weights' sum, and the mean of `q` under them.
    """
    return softmax(q, exploration, weights)
