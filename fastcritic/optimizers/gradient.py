"""Gradient ascent critic optimization (Dabney and Barto 2010)."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic.engine.gradient import check_differentiable
from fastcritic.errors import InputError
from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.racing import race
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.slopes import Slopes, unit_peak
from fastcritic.optimizers.space import Candidate, Space, Vector
from fastcritic.validation import Count

_ITERATIONS = 100
_CAP = -0.05
_FINAL_LIFETIMES = 48  # for each run, to choose among several


class GradientAscent(Method):
    name: ClassVar[str] = "gradient"
    step: float = Field(default=0.1, gt=0)
    runs: Count = 1  # independent, side by side
    batch: Count = 1  # lifetimes an iteration
    model: bool = False  # climb the optimal advantage of the learner's policy, in place of the fitness values

    def _iteration_cost(self, search: Search) -> int:
        return self.runs * self.batch * (2 if search.space().tuned else 1)

    @property
    def _final_cost(self) -> int:
        return self.runs * _FINAL_LIFETIMES if self.runs > 1 else 0

    def check(self, search: Search) -> None:
        super().check(search)
        check_differentiable([Candidate(search.space(), search.space().start).cohort(1, 0, range(0))])

    def default_budget(self, search: Search) -> int:
        return (self.iterations or _ITERATIONS) * self._iteration_cost(search) + self._final_cost

    def run(self, search: Search) -> Iterator[Milestone]:
        space, cost = search.space(), self._iteration_cost(search)
        affordable = (search.left - min(self._final_cost, search.left // 2)) // cost
        if not affordable:
            raise InputError(f"A budget of {search.left:,} lifetimes is too small for one iteration of {cost:,}.")
        guide = observed_advantages(search.domain) if self.model else None
        ascent = Ascent(search, self.runs, self.step, escapes=not self.model)

        for _ in range(min(affordable, self.iterations or affordable)):
            indices = [search.fresh(self.batch) for _ in range(self.runs)]
            slopes = search.slopes(space, ascent.vectors, indices, guide=guide)
            if space.tuned:
                ascent.probe_settings(indices, mean_score(slopes.fitness))
            ascent.climb(slopes)
            seen = float(mean_score(slopes.fitness.ravel()))
            yield Milestone(space.candidates(ascent.vectors)[0], seen, "ascent")
        if self.runs > 1:
            yield from race(search, space.candidates(ascent.vectors), min(self._final_cost, search.left), "choice")


class Ascent:
    """The vectors of several runs, one to a row, and the rules that move them. Sizes are in units."""

    def __init__(self, search: Search, runs: int, step: float, escapes: bool) -> None:
        space = self.space = search.space()
        self.search, self.step, self.escapes = search, step, escapes
        self._unit = space.unit[space.weights]
        if search.start is None:
            self.vectors = space.with_weights(search.random.uniform(-0.1, 0, (runs, len(self._unit))) * self._unit)
        else:
            self.vectors = np.tile(space.start, (runs, 1))
        self._cap = _cap(space, None if search.start is None else space.start)
        self._paid = np.zeros((runs, len(self._unit)), bool)

    def climb(self, slopes: Slopes) -> None:
        space, features = self.space, self.space.features
        paid_now = (slopes.counts * (features.fitness != 0)) @ abs(features.matrix) > 0
        self._paid |= paid_now
        lost = ~paid_now.any(axis=1) & self.escapes
        vectors = self.vectors + self.step * unit_peak(slopes.direction) * space.unit
        weights = vectors[:, space.weights]
        weights[:] = np.where(self._paid | lost[:, None], weights, np.minimum(weights, self._cap))
        weights[lost] += self._escape(slopes.counts[lost] @ features.matrix * self._unit)
        self.vectors = space.clip(vectors)

    def _escape(self, visits: NDArray[np.float64]) -> Vector:
        """With no fitness there is no gradient: lower the rewards for what the agent did most."""
        push = np.sign(visits) * np.exp(5 * (abs(unit_peak(visits)) - 1)) + np.exp(-5) * (visits == 0)
        return 0.1 * self.search.random.uniform(-1.1, -1.0, visits.shape) * push * self._unit

    def probe_settings(self, indices: list[range], scores: NDArray[np.float64]) -> None:
        """The sweep has no derivative for the learner's settings. So live the same lifetimes again with a random
        change to them, and keep half of a change that did better."""
        space, search = self.space, self.search
        for run, (vector, own) in enumerate(zip(self.vectors, indices, strict=True)):
            coordinates, change = space.encode(vector), np.zeros(space.size)
            change[space.settings] = 2 * self.step * search.random.choice([-1, 1], len(space.tuned))
            changed = space.candidates(space.decode(coordinates + change)[None])
            if mean_score(search.fitness(changed, own))[0] > scores[run]:
                vector[space.settings] = space.decode(coordinates + change / 2)[space.settings]


def _cap(space: Space, start: Vector | None) -> Vector:
    """The most for a weight that has not been seen with fitness, lest a loop turn positive and trap the agent.
    That reasoning holds only where fitness is sparse and never negative, and features are never negative."""
    fitness, unit = space.domain.outcomes.fitness, space.unit[space.weights]
    if fitness.min() < 0 or np.count_nonzero(fitness) > len(fitness) / 2 or space.features.matrix.min() < 0:
        return np.full_like(unit, np.inf)
    return _CAP * unit if start is None else np.maximum(_CAP * unit, start[space.weights])
