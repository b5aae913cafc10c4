"""Rewards that the tables suggest. `auto` searches their mixtures, which are few however many the weights are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.optimizers.advantages import outcome_advantages
from fastcritic.optimizers.projection import outcome_kinds

_TIED = 1e-7  # of the largest of the states' least losses


class BasisReward(NamedTuple):
    """A reward for each entry of `domain.outcomes`, and the chance and range of its amount in a first mixture."""

    rewards: NDArray[np.float64]
    chance: float = 0.5
    least: float = 0.0
    most: float = 9.0


def _sized(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values / (abs(values).max() or 1)


def _telling_loss(domain: FiniteDomain, advantage: NDArray[np.float64]) -> float:
    """A size beside which a loss may be rounding. One huge fine in every state does not set it."""
    least = np.full(len(domain.states), np.inf)
    np.minimum.at(least, domain.outcomes.state[advantage < 0], -advantage[advantage < 0])
    return float(least[np.isfinite(least)].max(initial=0))


class RewardBasis:
    """Solves the domain once, for all of its feature sets."""

    def __init__(self, domain: FiniteDomain) -> None:
        self.domain, outcomes = domain, domain.outcomes
        advantage = _sized(outcome_advantages(domain))
        self._mistaken = advantage < -_TIED * _telling_loss(domain, advantage)
        values = domain.features("optimal-value")
        _, before, after = values.matrix.toarray()[outcome_kinds(domain, values)].T
        typical_loss = -np.median(advantage[self._mistaken]) if self._mistaken.any() else 1.0
        usual_fitness = np.median(outcomes.fitness)
        # Without its mean, a potential would also be a cost or a wage on every step.
        before, after = before - before.mean(), np.where(outcomes.terminated, 0.0, after) - before.mean()
        self._common = {
            "fitness": BasisReward(_sized(outcomes.fitness - usual_fitness), chance=1.0, least=2.0, most=11.0),
            "step": BasisReward(-np.ones_like(advantage), chance=0.9, least=-2.0, most=6.0),
            "advantage": BasisReward(advantage / typical_loss),
            "mistake": BasisReward(-self._mistaken.astype(float), chance=0.3),
            "shaping": BasisReward(_sized(domain.agent.gamma * after - before), chance=0.3),
            "value": BasisReward(_sized(after - after.max()), chance=0.3, most=6.0),
        }
        if usual_fitness:
            self._common["plain fitness"] = BasisReward(_sized(outcomes.fitness), most=11.0)

    def ingredients(self, features: FeatureSet) -> dict[str, BasisReward]:
        """`useless` fines what the features can tell is a mistake in every environment: one try then rules it out."""
        kinds = outcome_kinds(self.domain, features)
        useless = np.bincount(kinds, ~self._mistaken)[kinds] == 0
        return self._common | {"useless": BasisReward(-1.0 * useless, chance=0.7, least=3.0, most=11.0)}
