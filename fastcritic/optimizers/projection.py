"""The weights of a feature set that come nearest to paying given rewards."""

import numpy as np
from numpy.typing import NDArray

from fastcritic.critics import Critic
from fastcritic.domains import FeatureSet, FiniteDomain, critic_rewards


def outcome_rewards(domain: FiniteDomain, critic: Critic) -> NDArray[np.float64]:
    """What a critic pays for each entry of `domain.outcomes`."""
    features, rewards = critic_rewards(domain, critic)
    return rewards[domain.over_outcomes(features.kinds)]


class Projection:
    """Maps rewards for `domain.outcomes` to weights, by least squares. Exact if the features can pay them."""

    def __init__(self, domain: FiniteDomain, features: FeatureSet) -> None:
        from scipy.sparse.linalg import aslinearoperator

        self.kinds, self._probability = domain.over_outcomes(features.kinds), domain.outcomes.probability
        self._root_probability = np.sqrt(np.bincount(self.kinds, self._probability, len(features.fitness)))
        matrix = features.matrix.multiply(self._root_probability[:, None]).tocsr()
        # With columns of unit length, one-hot features are solved in a single iteration.
        self._lengths = np.sqrt(matrix.power(2).sum(axis=0))
        self._lengths[self._lengths == 0] = 1
        self._matrix = aslinearoperator(matrix.multiply(1 / self._lengths).tocsr())

    def __call__(self, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.sparse.linalg import lsmr

        size = abs(rewards).max()
        if not size:
            return np.zeros(len(self._lengths))
        totals = np.bincount(self.kinds, self._probability * rewards / size, len(self._root_probability))
        target = totals / self._root_probability
        weights = lsmr(self._matrix, target, atol=1e-15, btol=1e-15, maxiter=200)[0] / self._lengths
        # A greedy learner would follow the solver's rounding errors, where rewards should be tied.
        resolution = 10.0 ** (np.floor(np.log10(abs(weights * size).max() or 1)) - 11)
        return np.round(weights * size / resolution) / (1 / resolution)
