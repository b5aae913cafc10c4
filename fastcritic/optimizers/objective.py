"""The batched objective and its gradient, for an optimiser of one's own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import AgentLike
from fastcritic.critics import Critic
from fastcritic.domains import CriticLike, DomainLike
from fastcritic.engine import BackwardOptions
from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.gradient.derivatives import Gradient, sample_gradient
from fastcritic.optimizers.search import Search, SearchSizes, mean_score
from fastcritic.optimizers.space import Bounds, Candidate, Constraints, Fixed, Vector


class Objective:
    """Mean lifetime fitness as a function of a vector, to be maximised.

    The rows of a batch all live the same lifetimes, and are far quicker than a call for each. `evaluate` never uses
    these lifetimes, so it scores the result fairly.

    Args:
        domain: A domain, or a name or file that `fc.domain` can load.
        features: The feature set whose weights are searched. By default, the start's or else the domain's.
        lifetimes: For each vector in each call. By default 24, rounded up to whole rounds of the environments.
        resample: Whether every call draws new lifetimes. If not, the function is deterministic.
        start: The critic to start from. One on other features is replaced by the nearest on these.
        bounds: (low, high) for all weights, or a mapping from names to such pairs. None is no bound.
        fixed: A mapping from weights' names to values, or the names of weights that keep their start.
        tune: What else to search: "alpha", "gamma", "tau", "epsilon", "initial_q", or a whole "q_table".
        signals: Motivation signals whose weights to search as well, such as "count". The start's always are.
        agent: A learner, its name, or changes to the settings of the start's learner or else the domain's.
        steps: The length of a lifetime. By default, the domain's.
        seed: Fixes every random draw.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.

    Attributes:
        names: Of the vector's entries.
        start: The vector of the start, or else of fitness less a small cost on each step.
        lower: Each entry's lower bound.
        upper: Each entry's upper bound.
        lifetimes: For each vector in each call.
    """

    def __init__(
        self,
        domain: DomainLike,
        features: str | None = None,
        *,
        lifetimes: int | None = None,
        resample: bool = True,
        start: CriticLike | None = None,
        bounds: Bounds = None,
        fixed: Fixed = None,
        tune: Iterable[str] = (),
        signals: Iterable[str] = (),
        agent: AgentLike = None,
        steps: int | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        constraints = Constraints(bounds=bounds, fixed=fixed, tune=tune, signals=signals)
        search = self._search = Search(domain, features, agent, start, constraints, steps, seed, jobs)
        space = self._space = search.space()
        self.names, self.start, self.lower, self.upper = space.names, space.start.copy(), space.lower, space.upper
        self.lifetimes = SearchSizes(lifetimes=lifetimes).lifetimes or search.domain.whole_rounds(24)
        self._same = None if resample else search.fresh(self.lifetimes)

    @property
    def lifetimes_used(self) -> int:
        """How many lifetimes all calls have simulated."""
        return self._search.used

    def _rows(self, vectors: ArrayLike) -> Vector:
        rows = np.atleast_2d(np.asarray(vectors, float))
        if rows.ndim != 2 or rows.shape[1] != len(self.names) or not len(rows):
            raise InputError(f"Expected vectors of {len(self.names)} entries, but got shape {np.shape(vectors)}.")
        wrong = np.argwhere(~((self.lower <= rows) & (rows <= self.upper) & np.isfinite(rows)))
        if len(wrong):
            row, index = wrong[0]
            allowed = f"finite and from {self.lower[index]:g} to {self.upper[index]:g}"
            raise InputError(f"{self.names[index]!r} should be {allowed}, not {rows[row, index]:g}.")
        return rows

    def _indices(self) -> range:
        return self._same or self._search.fresh(self.lifetimes)

    def __call__(self, vector: ArrayLike) -> float:
        """The mean fitness under one vector.

        Args:
            vector: A value for each of `names`.

        Returns:
            The mean, or -inf if the learner diverged.
        """
        if np.ndim(vector) != 1:
            raise InputError(f"Expected one vector, but got shape {np.shape(vector)}: use `batch` for several.")
        return float(self.batch(vector)[0])

    def batch(self, vectors: ArrayLike) -> NDArray[np.float64]:
        """The mean fitness under each of several vectors, on the same lifetimes.

        Args:
            vectors: One to a row.

        Returns:
            Each row's mean, or -inf where the learner diverged.
        """
        return mean_score(self._search.fitness(self._space.candidates(self._rows(vectors)), self._indices()))

    def gradient(self, vectors: ArrayLike, *, model: bool = False, **options: Any) -> Gradient:
        """The gradient of the surrogate objective.

        It holds trajectories fixed, so it is a direction to try, and not the derivative of `batch`.

        Args:
            vectors: One vector, or one to a row.
            model: Whether to differentiate the optimal advantage of the learner's policy, in place of fitness values.
            **options: Of the backward sweep: `form`, `last_steps`, `balance` and `profile_points`.

        Returns:
            The `gradient`, `direction` and `fitness`, with a row for each vector.
        """
        rows = self._rows(vectors)
        guide = observed_advantages(self._search.domain) if model else None
        indices = [self._indices()] * len(rows)
        return sample_gradient(self._search, self._space, rows, indices, BackwardOptions(**options), guide)

    def critic(self, vector: ArrayLike) -> Critic:
        """The critic that a vector stands for.

        Args:
            vector: A value for each of `names`.

        Returns:
            The critic, with any tuned learner and initial Q.
        """
        return Candidate(self._space, self._rows(vector)[0]).critic()
