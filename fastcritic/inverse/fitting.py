"""The objective of maximum-causal-entropy inverse RL, its gradient, and the climb to its top."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse
from scipy.optimize import minimize

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Steps
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.domains.finite.mdp import MDP
from fastcritic.inverse.kernels.soft import solve

Match = Literal["choices", "features"]
Horizon = Annotated[Steps, Field(le=10**6)]
Prior = Annotated[float, Field(ge=1e-6, le=1e12)]
_TOLERANCE = 1e-7  # of the gradient, for each step demonstrated


class Plan(NamedTuple):
    values: NDArray[np.float64]  # (time, state)
    policy: NDArray[np.float64]  # (time, state, action)
    visits: NDArray[np.float64]  # (time, state)
    occupancy: NDArray[np.float64]  # (state, action): the discounted visits over all time


def planning_bytes(mdp: MDP, horizon: int) -> float:
    return 8.0 * horizon * mdp.n_states * (mdp.n_actions + 4)


def soft_plan(mdp: MDP, reward: NDArray[np.float64], gamma: float, sources: NDArray[np.float64]) -> Plan:
    """For a reward of each (state, action). `sources` is (horizon + 1, state + 2): visits from outside."""
    shape = mdp.n_states, mdp.n_actions
    plan = Plan(np.zeros_like(sources), np.empty((len(sources) - 1, *shape)), sources.copy(), np.zeros(shape))
    solve(mdp.model._replace(payoff=np.ascontiguousarray(reward, float).reshape(shape)), float(gamma), True, *plan)
    return plan


def episode_under(mdp: MDP, plan: Plan) -> Plan:
    """The plan with the undiscounted visits of one episode from the start states. A jump ends it too."""
    ending = mdp.model._replace(
        successor=np.where(mdp.model.successor < mdp.n_states, mdp.next_state, mdp.n_states + 1)
    )
    followed = plan._replace(visits=from_start(mdp, len(plan.policy)), occupancy=np.zeros_like(plan.occupancy))
    solve(ending, 1.0, False, *followed)
    return followed


def from_start(mdp: MDP, horizon: int) -> NDArray[np.float64]:
    sources = np.zeros((horizon + 1, mdp.n_states + 2))
    sources[0, : mdp.n_states] = mdp.start
    return sources


class Evidence:
    """What was shown in one environment. `taken` is (time, state * action): how often each choice was made.

    Either objective is `shown @ reward - sum(sources * values)`, so its gradient is the features of `shown` less
    those of the visits that flow from `sources`. To match features, the only source is where demonstrations began.
    To match choices, the objective is their log-likelihood: luck in the outcomes is a further source at each step,
    and so is not put down to the reward.
    """

    def __init__(
        self, mdp: MDP, features: FeatureSet, environment: int, taken: Any, horizon: int, gamma: float, match: Match
    ) -> None:
        require_memory(planning_bytes(mdp, horizon), f"Planning {horizon:,} steps ahead")
        self.mdp, self.gamma, self.steps = mdp, gamma, float(taken.sum())
        n_rows, width = mdp.n_states * mdp.n_actions, mdp.n_states + 2

        def by_row(values: NDArray[Any], columns: NDArray[np.int64], n_columns: int) -> sparse.csr_array:
            return sparse.csr_array((values, columns, mdp.row_start), shape=(n_rows, n_columns))

        kinds = by_row(mdp.probability * mdp.possible, features.kinds[environment], len(features.fitness))
        self.features = kinds @ features.matrix
        self._transposed = self.features.T.tocsr()
        taken = sparse.coo_array(taken)
        self.sources = np.zeros((horizon + 1, width))
        np.add.at(self.sources, (taken.row, taken.col // mdp.n_actions), taken.data)
        if match == "features":
            self.sources[1:] = 0
            self.shown = np.bincount(taken.col, taken.data * gamma**taken.row, n_rows)
        else:
            expected = taken @ by_row(mdp.probability, mdp.model.successor, width)
            self.sources[1 : expected.shape[0] + 1] -= gamma * expected.toarray()
            self.shown = np.bincount(taken.col, taken.data, n_rows)
        self._constant = -self.steps * math.log(mdp.n_actions) * (match == "choices")

    def plan(self, weights: NDArray[np.float64]) -> Plan:
        return soft_plan(self.mdp, self.features @ weights, self.gamma, self.sources)

    def objective(self, weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """Its value and its gradient."""
        reward = self.features @ weights
        plan = soft_plan(self.mdp, reward, self.gamma, self.sources)
        value = (self.shown * reward).sum() - (self.sources * plan.values).sum() + self._constant
        return float(value), self._transposed @ (self.shown - plan.occupancy.ravel())


class Fit(NamedTuple):
    weights: NDArray[np.float64]
    objective: float  # for each step demonstrated, without the prior
    iterations: int
    converged: bool


def free_weights(names: Sequence[str]) -> NDArray[np.bool_]:
    """The weight on fitness itself stays 0: it would give the answer away."""
    return np.array([name != "fitness" for name in names])


def fit(
    evidence: Sequence[Evidence],
    names: Sequence[str],
    prior: float,
    iterations: int,
    watch: Callable[[NDArray[np.float64]], object] = lambda _: None,
) -> Fit:
    """By L-BFGS, under a normal prior on each weight."""
    free, steps = free_weights(names), sum(each.steps for each in evidence)
    if not free.any():
        raise InputError("There is no feature to put a weight on, other than fitness.")

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        values, gradients = zip(*(each.objective(weights) for each in evidence), strict=True)
        value, gradient = sum(values) - (weights**2).sum() / (2 * prior**2), sum(gradients) - weights / prior**2
        return -value / steps, -gradient * free / steps

    options = {"maxiter": iterations, "maxfun": 20 * iterations, "gtol": _TOLERANCE, "ftol": 1e-13, "maxcor": 20}
    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", callback=watch, options=options)
    objective = -found.fun + (found.x**2).sum() / (2 * prior**2 * steps)
    return Fit(found.x, float(objective), int(found.nit), bool(found.success))
