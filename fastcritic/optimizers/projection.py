"""The weights of a feature set that come nearest to paying given rewards."""

import numpy as np
from numpy.typing import NDArray

from fastcritic.critics import Critic
from fastcritic.domains.domain import Domain
from fastcritic.features import FeatureSet


def outcome_kinds(domain: Domain, features: FeatureSet) -> NDArray[np.int64]:
    """The kind of each entry of `domain.outcomes`."""
    pairs = zip(features.kinds, domain.environments, strict=True)
    return np.concatenate([kinds[mdp.possible] for kinds, mdp in pairs])


def outcome_rewards(domain: Domain, critic: Critic) -> NDArray[np.float64]:
    features = domain.features(critic.features)
    return features.rewards(critic.vector(features.names))[outcome_kinds(domain, features)]


def project(domain: Domain, features: FeatureSet, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
    """Least squares over `domain.outcomes`, for which `rewards` are given. Exact if the features can pay them."""
    from scipy.sparse.linalg import lsmr

    size = abs(rewards).max()
    if not size:
        return np.zeros(len(features.names))
    kinds, chance = outcome_kinds(domain, features), domain.outcomes.probability
    root_mass = np.sqrt(np.bincount(kinds, chance, len(features.fitness)))
    target = np.bincount(kinds, chance * rewards / size, len(root_mass)) / root_mass
    matrix = features.matrix.multiply(root_mass[:, None]).tocsr()
    # With columns of unit length, one-hot features are solved in a single iteration.
    lengths = np.sqrt(matrix.power(2).sum(axis=0))
    lengths[lengths == 0] = 1
    weights = lsmr(matrix.multiply(1 / lengths).tocsr(), target, atol=1e-15, btol=1e-15, maxiter=200)[0] / lengths
    # A greedy learner would follow the solver's rounding errors, where rewards should be tied.
    grain = 10.0 ** (np.floor(np.log10(abs(weights * size).max() or 1)) - 11)
    return np.round(weights * size / grain) / (1 / grain)
