"""The model-based form of Dabney and Barto (2010): a step moves every (observation, action) to its expected target.

Nothing is sampled, so the gradient is the whole derivative of its objective: the sum of the fitness values after
`horizon` steps, as a mean over environments. Tables are (action, row), with a row for each observation that can
be reached in each environment.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError
from fastcritic.agents import Decay
from fastcritic.domains import RESTART
from fastcritic.engine import Progress, run_tasks, unit_peak, worker_count
from fastcritic.engine.gradient import MEMORY_BUDGET
from fastcritic.optimizers.gradient.derivatives import Gradient
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Space, Vector

_HUGE = 2.0**200  # adjoints beyond this are scaled down by as much
_NEGLIGIBLE = -200.0  # the least exponent of a softmax, so that no probability is subnormal


class _TransitionMatrices(NamedTuple):
    """The probabilities of what follows each (action, row) cell, averaged over the states of its observation."""

    observation: NDArray[np.int64]  # by row
    share: NDArray[np.float64]  # of the row's environment
    ahead: sparse.csr_array  # (cell, row)
    restart: sparse.csr_array  # (cell, environment): apart, since a restart may lead to every row
    start: sparse.csr_array  # (environment, row)
    kinds: sparse.csr_array  # (cell, kind)
    legal: NDArray[np.bool_]  # (action, row)


def _transition_matrices(space: Space) -> _TransitionMatrices:
    domain, outcomes = space.domain, space.domain.outcomes
    shown, reachable, start = (
        np.array([getattr(mdp, name) for mdp in domain.environments]) for name in ("observation", "reachable", "start")
    )
    codes = shown + domain.q_shape[0] * np.arange(len(shown))[:, None]
    rows, sharing = np.unique(codes[reachable], return_counts=True)
    row_of, n_cells = np.searchsorted(rows, codes), len(rows) * len(domain.actions)
    row = row_of[outcomes.environment, outcomes.state]
    cell, probability = outcomes.action * len(rows) + row, outcomes.probability / sharing[row]

    def table(kept: NDArray[np.bool_], column: NDArray[np.int64], width: int) -> sparse.csr_array:
        return sparse.csr_array((probability[kept], (cell[kept], column[kept])), shape=(n_cells, width))

    restarts, goes_on = outcomes.next_state == RESTART, ~outcomes.terminated
    starts = np.nonzero(start)
    return _TransitionMatrices(
        rows % domain.q_shape[0],
        domain.shares[rows // domain.q_shape[0]],
        table(goes_on & ~restarts, row_of[outcomes.environment, outcomes.next_state], len(rows)),
        table(goes_on & restarts, outcomes.environment, len(shown)),
        sparse.csr_array((start[starts], (starts[0], row_of[starts])), shape=(len(shown), len(rows))),
        table(np.ones_like(restarts), domain.over_outcomes(space.features.kinds), len(space.features.fitness)),
        np.bincount(cell, minlength=n_cells).reshape(-1, len(rows)) > 0,
    )


class SynchronousModel:
    """`horizon` synchronous updates of the learner's tables, and their derivative."""

    def __init__(self, space: Space, horizon: int) -> None:
        agent = space.agent
        if isinstance(agent.alpha, Decay) or isinstance(agent.temperature, Decay) or agent.trace_rate:
            raise InputError("horizon needs a learner with a constant alpha and tau, and no traces.")
        self.space, self.horizon = space, horizon
        self._matrices = _transition_matrices(space)
        self._shape = len(space.domain.actions), len(self._matrices.observation)
        longest = MEMORY_BUDGET // (3 * 8 * math.prod(self._shape))
        if horizon > longest:
            raise InputError(f"horizon should be at most {longest:,} on {space.domain.name}, not {horizon:,}.")
        self._most_workers = longest // horizon
        # One product finds the value ahead of every cell, from the rows' values followed by the starts'.
        self._ahead = sparse.hstack([self._matrices.ahead, self._matrices.restart], format="csr")
        self._ahead_transposed = self._ahead.T.tocsr()
        self._start_transposed = self._matrices.start.T.tocsr()

    def gradient(self, search: Search, vectors: Vector, indices: range) -> Gradient:
        """The gradient at each row of vectors. The lifetimes at `indices` only measure the fitness there."""
        space, gradient = self.space, np.zeros_like(vectors)

        def fill(run: int, progress: Progress) -> None:
            gradient[run] = self.derivative(vectors[run], progress)[1]

        workers = min(worker_count(search.jobs), self._most_workers)
        run_tasks([functools.partial(fill, run) for run in range(len(vectors))], workers)
        gradient[~np.isfinite(gradient).all(axis=1)] = 0
        fitness = search.fitness(space.candidates(vectors), indices)
        every_kind = np.ones((len(vectors), len(space.features.fitness)))
        direction = unit_peak(gradient * space.unit * space.free)
        return Gradient(fitness, gradient, direction, every_kind, np.empty((*fitness.shape, 0)))

    @np.errstate(over="ignore", invalid="ignore")
    def derivative(self, vector: Vector, progress: Progress = int) -> tuple[float, Vector]:
        """The objective, and its gradient for the vector: scaled down, if no float could hold it."""
        space, matrices = self.space, self._matrices
        n_actions, n_rows = self._shape
        agent: Any = space.learner(vector)
        alpha, tau = agent.alpha, agent.temperature
        alpha_gamma = alpha * agent.gamma
        by_kind = space.features.rewards(vector[space.weights]), space.features.fitness
        paid = alpha * np.array([matrices.kinds @ each for each in by_kind]).reshape(2, n_actions, n_rows)

        tables, tape = np.zeros_like(paid), []  # Q and the fitness values
        tables[0] = agent.initial_q
        if (initial_q := space.initial_q(vector)) is not None:
            tables[0] += initial_q[matrices.observation].T
        for _ in range(self.horizon):
            q = np.where(matrices.legal, tables[0], -np.inf)
            policy = np.exp(np.maximum((q - q.max(axis=0)) / tau, _NEGLIGIBLE)) * matrices.legal
            policy /= policy.sum(axis=0)
            values = np.einsum("ar,tar->tr", policy, tables)
            tape.append((policy, tables - values[:, None]))
            tables *= 1 - alpha
            tables += paid
            for table, value in zip(tables, alpha_gamma * values, strict=True):
                table += (self._ahead @ np.append(value, matrices.start @ value)).reshape(table.shape)
            progress(0)

        adjoints, for_rewards = np.zeros_like(tables), np.zeros(self._shape)
        adjoints[1] = matrices.share
        for policy, advantages in reversed(tape):
            for_rewards += adjoints[0]
            back = alpha_gamma * np.array([self._ahead_transposed @ adjoint.ravel() for adjoint in adjoints])
            for_values = np.array([each[:n_rows] + self._start_transposed @ each[n_rows:] for each in back])
            adjoints *= 1 - alpha
            adjoints += policy * for_values[:, None]
            adjoints[0] += policy * np.einsum("tr,tar->ar", for_values / tau, advantages)
            if abs(for_values).max() > _HUGE:
                adjoints, for_rewards = adjoints / _HUGE, for_rewards / _HUGE
            progress(0)

        gradient = np.zeros(space.size)
        gradient[space.weights] = alpha * for_rewards.ravel() @ matrices.kinds @ space.features.matrix
        if space.has_table:
            np.add.at(gradient[space.table].reshape(space.domain.q_shape), matrices.observation, adjoints[0].T)
        return float((tables[1] * matrices.share).sum()), gradient
