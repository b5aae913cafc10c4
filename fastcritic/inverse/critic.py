"""Of the rewards that explain the demonstrations equally well, the one to give a learner."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import lsqr
from scipy.special import entr

from fastcritic.critics.critic import Critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.domains.finite.solvers import Values, discounted_values
from fastcritic.inverse.fitting import free_weights

_CHARGES = 9


def critic_for(
    domain: FiniteDomain,
    name: str,
    weights: NDArray[np.float64],
    shown: Mapping[int, NDArray[np.int64]],
    policies: Mapping[int, NDArray[np.float64]],
    primed: bool,
) -> Critic:
    """The fit charges a demonstrator for straying from random actions, up to log(actions) a step. A learner pays no
    such price, so it might linger where the demonstrator ended the episode. The critic takes the charge as a cost of
    each step: the one under which the best actions are most often those shown, and then the nearest to the mean.
    """
    features, initial_q = domain.features(name), None

    def solved(weights: NDArray[np.float64]) -> dict[int, Values]:
        rewards = features.rewards(weights)
        return {
            index: discounted_values(domain.environments[index], domain.agent.gamma, rewards[features.kinds[index]])
            for index in shown
        }

    def agreement(weights: NDArray[np.float64]) -> float:
        best = {index: np.isclose(each.actions, each.states[:, None]) for index, each in solved(weights).items()}
        return sum((shown[index] * mask / mask.sum(axis=1, keepdims=True)).sum() for index, mask in best.items())

    if domain.agent.gamma < 1 and domain.outcomes.terminated.any() and (one := _one_a_step(features)).any():
        most, steps = math.log(len(domain.actions)), sum(counts.sum() for counts in shown.values())
        mean = most - sum(shown[index].sum(axis=1) @ entr(policies[index]).sum(axis=1) for index in shown) / steps
        charges = sorted([mean, *np.linspace(0, most, _CHARGES)], key=lambda charge: abs(charge - mean))
        weights = max((weights - charge * one for charge in charges), key=agreement)
    if domain.agent.gamma < 1 and primed:
        initial_q = _first_values(domain, solved(weights))
    return Critic(dict(zip(features.names, weights.tolist(), strict=True)), features=name, initial_q=initial_q)


def _one_a_step(features: FeatureSet) -> NDArray[np.float64]:
    """Weights that pay 1 on every step, or zeros if the features cannot."""
    free = free_weights(features.names)
    weights = free * lsqr(features.matrix * free, np.ones(len(features.fitness)), atol=1e-12, btol=1e-12)[0]
    return weights * np.allclose(features.rewards(weights), 1, atol=1e-6)


def _first_values(domain: FiniteDomain, solved: Mapping[int, Values]) -> list[list[float]]:
    """The same for every action, so it is potential shaping (Wiewiora 2003) and tells the learner no policy."""
    best = np.full(domain.q_shape[0], -np.inf)
    for index, values in solved.items():
        mdp = domain.environments[index]
        np.maximum.at(best, mdp.observation[mdp.reachable], values.states[mdp.reachable])
    best[np.isinf(best)] = best.max()
    return np.repeat(best[:, None], len(domain.actions), axis=1).tolist()
