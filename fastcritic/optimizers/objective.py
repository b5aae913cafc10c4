"""The batched objective and its gradient, for an optimiser of one's own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Seed, Settings, Steps
from fastcritic.agents import AgentLike, resolve_agent
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import CriticLike, load_critic
from fastcritic.domains.finite.ceilings import lifetimes_needed
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.engine import BackwardOptions, worker_count
from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.derivatives import Gradient
from fastcritic.optimizers.search import Search, mean_score
from fastcritic.optimizers.space import Bounds, Candidate, Constraints, Fixed, Vector


class _Sizes(Settings):
    steps: Steps = 1
    seed: Seed = 0
    lifetimes: Count = 1


def new_search(
    domain: DomainLike,
    features: str | None,
    agent: AgentLike,
    start: CriticLike | None,
    constraints: Constraints,
    steps: int | None,
    seed: int,
    jobs: int | None,
) -> Search:
    """A search whose inputs have all been checked."""
    domain = load_domain(domain)
    sizes = _Sizes(steps=domain.steps if steps is None else steps, seed=seed)
    lifetimes_needed(domain, sizes.steps)
    first = None if start is None else load_critic(domain, start, features)
    if not isinstance(first, Critic | None):
        raise InputError("A search starts from one critic, and `random` is a new one in each lifetime.")
    if first and first.signals:  # they are searched too
        constraints = constraints.replace(signals=(*constraints.signals, *first.signals))
    return Search(
        domain=domain,
        features=features and domain.feature_set_name(features),
        agent=resolve_agent(agent, (first and first.agent) or domain.agent),
        steps=sizes.steps,
        seed=sizes.seed,
        start=first,
        constraints=constraints,
        jobs=worker_count(jobs),
    )


class Objective:
    """Mean lifetime fitness as a function of a vector, which `names` describes. It is to be maximised.

    Each call takes one vector or a batch of rows, which all live the same lifetimes; a batch fills the lanes, and
    is far quicker than a call for each. With `resample`, every call draws new lifetimes. Without it the function
    is deterministic. Either way `evaluate` never meets these lifetimes, so it scores the result fairly.
    The other arguments are those of `optimize`.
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
        search = self._search = new_search(domain, features, agent, start, constraints, steps, seed, jobs)
        space = self._space = search.space()
        self.names, self.start, self.lower, self.upper = space.names, space.start.copy(), space.lower, space.upper
        self.lifetimes = _Sizes(lifetimes=search.domain.whole_rounds(24) if lifetimes is None else lifetimes).lifetimes
        self._same = None if resample else search.fresh(self.lifetimes)

    @property
    def lifetimes_used(self) -> int:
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
        """One vector's mean fitness; -inf if the learner diverged."""
        if np.ndim(vector) != 1:
            raise InputError(f"Expected one vector, but got shape {np.shape(vector)}: use `batch` for several.")
        return float(self.batch(vector)[0])

    def batch(self, vectors: ArrayLike) -> NDArray[np.float64]:
        """Each row's mean fitness; -inf where the learner diverged."""
        return mean_score(self._search.fitness(self._space.candidates(self._rows(vectors)), self._indices()))

    def gradient(self, vectors: ArrayLike, *, model: bool = False, **sweep: Any) -> Gradient:
        """The derivative of the surrogate objective along each lifetime, or with `model` that of the model's.
        It holds trajectories fixed, so it is a direction to try, and not the derivative of `batch`."""
        rows, guide = self._rows(vectors), observed_advantages(self._search.domain) if model else None
        return self._search.slopes(self._space, rows, [self._indices()] * len(rows), BackwardOptions(**sweep), guide)

    def critic(self, vector: ArrayLike) -> Critic:
        return Candidate(self._space, self._rows(vector)[0]).critic()
