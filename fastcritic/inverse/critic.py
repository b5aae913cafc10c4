"""Of the rewards that explain the demonstrations equally well, the one to give a learner."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import lsqr
from scipy.special import entr

from fastcritic.critics import Critic
from fastcritic.domains import FeatureSet, FiniteDomain, critic_rewards
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.finite.solvers.discounted import Values
from fastcritic.inverse.fitting import free_weights

_N_STEP_COSTS = 9


def critic_for(
    domain: FiniteDomain,
    name: str,
    weights: NDArray[np.float64],
    shown: Mapping[int, NDArray[np.int64]],
    policies: Mapping[int, NDArray[np.float64]],
    primed: bool,
) -> Critic:
    """The critic for the fitted weights, with a cost of each step.

    The fit penalises a policy by its divergence from uniform, up to log(actions) a step. A learner pays no such
    penalty, so it might linger where the demonstrator ended the episode. The step cost stands in for it: the one under
    which the best actions are most often those demonstrated, and of those the nearest to the mean penalty.

    Args:
        domain: Where the demonstrations took place.
        name: The feature set.
        weights: The fitted ones.
        shown: For each environment, the demonstrations' counts by (state, action).
        policies: For each environment, the fitted policy.
        primed: Whether to set `initial_q`.
    """
    features = domain.features(name)

    def as_critic(weights: NDArray[np.float64]) -> Critic:
        return Critic(dict(zip(features.names, weights.tolist(), strict=True)), features=name)

    def solved(critic: Critic) -> dict[int, Values]:
        _, rewards = critic_rewards(domain, critic)
        return {
            index: discounted_values(domain.environments[index], domain.agent.gamma, rewards[features.kinds[index]])
            for index in shown
        }

    def agreement(critic: Critic) -> float:
        best = {
            index: np.isclose(each.actions, each.states[:, None]) & each.mdp.legal_actions
            for index, each in solved(critic).items()
        }
        return sum((shown[index] * mask / mask.sum(axis=1, keepdims=True)).sum() for index, mask in best.items())

    critic = as_critic(weights)
    if domain.agent.gamma < 1 and domain.outcomes.terminated.any() and (one := _constant_weights(features)).any():
        most, steps = math.log(len(domain.actions)), sum(counts.sum() for counts in shown.values())
        mean = most - sum(shown[index].sum(axis=1) @ entr(policies[index]).sum(axis=1) for index in shown) / steps
        costs = sorted([mean, *np.linspace(0, most, _N_STEP_COSTS)], key=lambda cost: abs(cost - mean))
        critic = max((as_critic(weights - cost * one) for cost in costs), key=agreement)
    if domain.agent.gamma < 1 and primed:
        return Critic(critic.weights, features=name, initial_q=_initial_q(domain, solved(critic)))
    return critic


def _constant_weights(features: FeatureSet) -> NDArray[np.float64]:
    """Weights that pay 1 on every step, or zeros if the features cannot."""
    free = free_weights(features.names)
    weights = free * lsqr(features.matrix * free, np.ones(len(features.fitness)), atol=1e-12, btol=1e-12)[0]
    return weights * np.allclose(features.rewards(weights), 1, atol=1e-6)


def _initial_q(domain: FiniteDomain, solved: Mapping[int, Values]) -> list[list[float]]:
    """Each observation's optimal value, alike for every action: potential shaping (Wiewiora 2003), which reveals no
    policy."""
    best = np.full(domain.q_shape[0], -np.inf)
    for index, values in solved.items():
        mdp = domain.environments[index]
        np.maximum.at(best, mdp.observation[mdp.reachable], values.states[mdp.reachable])
    best[np.isinf(best)] = best.max()
    return np.repeat(best[:, None], len(domain.actions), axis=1).tolist()
