"""The objective of maximum-causal-entropy inverse RL, its gradient, and its maximisation."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse
from scipy.optimize import minimize

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Steps
from fastcritic.domains import MDP, FeatureSet
from fastcritic.inverse.kernels.soft import solve

Match = Literal["choices", "features"]
Horizon = Annotated[Steps, Field(le=10**6)]
Prior = Annotated[float, Field(ge=1e-6, le=1e12)]
_TOLERANCE = 1e-7  # of the gradient, for each step demonstrated


class SoftSolution(NamedTuple):
    """Soft-optimal values and policy over a fixed horizon, and the visits that follow from them."""

    values: NDArray[np.float64]  # (time, state)
    policy: NDArray[np.float64]  # (time, state, action)
    visits: NDArray[np.float64]  # (time, state)
    occupancy: NDArray[np.float64]  # (state, action): the discounted visits over all time


def planning_bytes(mdp: MDP, horizon: int) -> float:
    """The memory that one `SoftSolution` takes."""
    return 8.0 * horizon * mdp.n_states * (mdp.n_actions + 4)


def solve_soft(mdp: MDP, reward: NDArray[np.float64], gamma: float, sources: NDArray[np.float64]) -> SoftSolution:
    """The soft-optimal solution for a reward of each (state, action). `sources` holds the visits that enter from
    outside, by (horizon + 1, state + 2)."""
    shape = mdp.n_states, mdp.n_actions
    policy = np.empty((len(sources) - 1, *shape))
    solution = SoftSolution(np.zeros_like(sources), policy, sources.copy(), np.zeros(shape))
    model = mdp.model._replace(payoff=np.ascontiguousarray(reward, float).reshape(shape))
    solve(model, float(gamma), True, mdp.legal_actions.copy(), *solution)
    return solution


def with_episode_visits(mdp: MDP, solution: SoftSolution) -> SoftSolution:
    """The solution with the undiscounted visits of one episode from the start states. A jump ends the episode too."""
    successor = np.where(mdp.model.successor < mdp.n_states, mdp.next_state, mdp.n_states + 1)
    visits = start_visits(mdp, len(solution.policy))
    followed = solution._replace(visits=visits, occupancy=np.zeros_like(solution.occupancy))
    solve(mdp.model._replace(successor=successor), 1.0, False, mdp.legal_actions.copy(), *followed)
    return followed


def start_visits(mdp: MDP, horizon: int) -> NDArray[np.float64]:
    """The `sources` of one episode: the start distribution at time 0."""
    sources = np.zeros((horizon + 1, mdp.n_states + 2))
    sources[0, : mdp.n_states] = mdp.start
    return sources


class MaxEntObjective:
    """The objective for the demonstrations in one environment. `taken` counts them by (time, state * action).

    Either objective is `counts @ reward - sum(sources * values)`, so its gradient is the features of `counts` less
    those of the visits that flow from `sources`. To match features, the only source is where demonstrations began.
    To match choices, the objective is their log-likelihood: chance in the outcomes is a further source at each step,
    and so is not put down to the reward.
    """

    def __init__(
        self, mdp: MDP, features: FeatureSet, environment: int, taken: Any, horizon: int, gamma: float, match: Match
    ) -> None:
        require_memory(planning_bytes(mdp, horizon), f"Planning {horizon:,} steps ahead")
        self.mdp, self.gamma = mdp, gamma
        self.steps = float(taken.sum())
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
            self.counts = np.bincount(taken.col, taken.data * gamma**taken.row, n_rows)
        else:
            expected = taken @ by_row(mdp.probability, mdp.model.successor, width)
            self.sources[1 : expected.shape[0] + 1] -= gamma * expected.toarray()
            self.counts = np.bincount(taken.col, taken.data, n_rows)
        n_legal = mdp.legal_actions.sum(axis=1)[taken.col // mdp.n_actions]
        self._constant = -float(taken.data @ np.log(n_legal)) if match == "choices" else 0.0

    def solve(self, weights: NDArray[np.float64]) -> SoftSolution:
        """The soft-optimal solution for the reward that the weights give."""
        return solve_soft(self.mdp, self.features @ weights, self.gamma, self.sources)

    def value_and_gradient(self, weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """The objective and its gradient at the weights."""
        reward = self.features @ weights
        solution = solve_soft(self.mdp, reward, self.gamma, self.sources)
        value = (self.counts * reward).sum() - (self.sources * solution.values).sum() + self._constant
        return float(value), self._transposed @ (self.counts - solution.occupancy.ravel())


class Fit(NamedTuple):
    """The result of maximising the objective.

    Attributes:
        weights: One for each feature.
        objective: Its value for each step demonstrated, without the prior.
        iterations: How many L-BFGS took.
        converged: Whether it met its tolerance.
    """

    weights: NDArray[np.float64]
    objective: float
    iterations: int
    converged: bool


def free_weights(names: Sequence[str]) -> NDArray[np.bool_]:
    """A mask of the weights to fit. That on fitness itself stays 0, since it would give the answer away."""
    return np.array([name != "fitness" for name in names])


def fit(
    objectives: Sequence[MaxEntObjective],
    names: Sequence[str],
    prior: float,
    iterations: int,
    callback: Callable[[NDArray[np.float64]], object] = lambda _: None,
) -> Fit:
    """The weights that maximise the sum of the objectives, by L-BFGS. `prior` is the standard deviation of a normal
    prior on each weight, and `callback` gets the weights after each iteration."""
    free, steps = free_weights(names), sum(each.steps for each in objectives)
    if not free.any():
        raise InputError("There is no feature to put a weight on, other than fitness.")

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        values, gradients = zip(*(each.value_and_gradient(weights) for each in objectives), strict=True)
        value, gradient = sum(values) - (weights**2).sum() / (2 * prior**2), sum(gradients) - weights / prior**2
        return -value / steps, -gradient * free / steps

    options = {"maxiter": iterations, "maxfun": 20 * iterations, "gtol": _TOLERANCE, "ftol": 1e-13, "maxcor": 20}
    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", callback=callback, options=options)
    objective = -found.fun + (found.x**2).sum() / (2 * prior**2 * steps)
    return Fit(found.x, float(objective), int(found.nit), bool(found.success))
