"""Basis rewards, derived from the domain's tables. `auto` searches their linear combinations, or mixtures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains import FeatureSet, FiniteDomain
from fastcritic.optimizers.advantages import outcome_advantages

_TIED = 1e-7  # of the largest of the states' least losses


class BasisReward(NamedTuple):
    """A reward for each entry of `domain.outcomes`, with the probability and range of its coefficient in a mixture."""

    rewards: NDArray[np.float64]
    probability: float = 0.5
    low: float = 0.0
    high: float = 9.0


def _normalized(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values / (abs(values).max() or 1)


def _loss_scale(domain: FiniteDomain, advantage: NDArray[np.float64]) -> float:
    """The largest, over states, of a state's smallest loss. One huge penalty in every state does not affect it."""
    least = np.full(len(domain.states), np.inf)
    np.minimum.at(least, domain.outcomes.state[advantage < 0], -advantage[advantage < 0])
    return float(least[np.isfinite(least)].max(initial=0))


class RewardBasis:
    """The basis rewards of a domain, which is solved once for all of its feature sets."""

    def __init__(self, domain: FiniteDomain) -> None:
        self.domain, outcomes = domain, domain.outcomes
        advantage = _normalized(outcome_advantages(domain))
        self._mistaken = advantage < -_TIED * _loss_scale(domain, advantage)
        values = domain.features("optimal-value")
        _, before, after = values.matrix.toarray()[domain.over_outcomes(values.kinds)].T
        typical_loss = -np.median(advantage[self._mistaken]) if self._mistaken.any() else 1.0
        usual_fitness = np.median(outcomes.fitness)
        # Without its mean, a potential would also be a cost or a bonus on every step.
        before, after = before - before.mean(), np.where(outcomes.terminated, 0.0, after) - before.mean()
        self._common = {
            "fitness": BasisReward(_normalized(outcomes.fitness - usual_fitness), probability=1.0, low=2.0, high=11.0),
            "step": BasisReward(-np.ones_like(advantage), probability=0.9, low=-2.0, high=6.0),
            "advantage": BasisReward(advantage / typical_loss),
            "mistake": BasisReward(-self._mistaken.astype(float), probability=0.3),
            "shaping": BasisReward(_normalized(domain.agent.gamma * after - before), probability=0.3),
            "value": BasisReward(_normalized(after - after.max()), probability=0.3, high=6.0),
        }
        if usual_fitness:
            self._common["plain fitness"] = BasisReward(_normalized(outcomes.fitness), high=11.0)

    def rewards_for(self, features: FeatureSet) -> dict[str, BasisReward]:
        """The basis rewards by name. `useless` penalizes the kinds of outcome that are always a mistake."""
        kinds = self.domain.over_outcomes(features.kinds)
        useless = np.bincount(kinds, ~self._mistaken)[kinds] == 0
        return self._common | {"useless": BasisReward(-1.0 * useless, probability=0.7, low=3.0, high=11.0)}
