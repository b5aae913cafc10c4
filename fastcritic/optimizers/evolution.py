"""Evolution of rewards (Singh, Lewis, Barto and Sorg 2010): select, copy and mutate."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fastcritic._support.errors import require_memory
from fastcritic._support.validation import Count, Whole
from fastcritic.optimizers.racing import race
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Space, Vector

_GENERATIONS = 30


class Evolution(Method):
    """A genetic algorithm with elites, tournament selection and Gaussian mutation."""

    name: ClassVar[str] = "evolution"
    population: Count = 64
    elites: Whole = Field(default=4, ge=0)
    tournament: Count = 3
    mutation: float = Field(default=0.1, gt=0)
    lifetimes_each: Count = 24

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if max(self.elites + 1, self.tournament) > self.population:
            raise ValueError("The population must outnumber the elites, and fill a tournament.")
        return self

    def default_budget(self, search: Search) -> int:
        return ((self.iterations or _GENERATIONS) + 1) * self.population * self.lifetimes_each

    def run(self, search: Search) -> Iterator[Milestone]:
        space, random = search.space(), search.random
        require_memory(32 * self.population * space.size, f"A population of {self.population:,}")
        size = min(self.population, search.left)
        # A small budget buys fewer lifetimes for each candidate, before it buys fewer generations.
        affordable = search.left / size / ((self.iterations or _GENERATIONS) + 1)
        each = self.lifetimes_each if affordable >= self.lifetimes_each else search.sample_size(affordable)
        vectors = np.vstack([space.start, self._mutated(search, space, np.tile(space.start, (size - 1, 1)))])

        for _ in range(self.iterations) if self.iterations else itertools.count():
            if search.left < 2 * size * each:
                break
            scores = mean_score(search.fitness(space.candidates(vectors), search.fresh(each)))
            ranked = vectors[np.argsort(-scores, kind="stable")]
            yield Milestone(space.candidates(ranked)[0], scores.max(), "evolution")
            parents = random.integers(size, size=(size - self.elites, self.tournament)).min(axis=1)
            vectors = np.vstack([ranked[: self.elites], self._mutated(search, space, ranked[parents])])
        yield from race(search, space.candidates(vectors), min(search.left, size * each), "choice")

    def _mutated(self, search: Search, space: Space, parents: Vector) -> Vector:
        """The parents with noise. Weights stay within one unit of 0, unless their bounds or start lie farther out."""
        coordinates = space.encode(parents) + search.random.normal(0, self.mutation, parents.shape) * space.free
        start, unit = space.encode(space.start)[space.weights], space.unit[space.weights]
        lower, upper = space.lower[space.weights], space.upper[space.weights]
        low = np.where(np.isfinite(lower), lower / unit, np.minimum(start, -1))
        high = np.where(np.isfinite(upper), upper / unit, np.maximum(start, 1))
        coordinates[:, space.weights] = np.clip(coordinates[:, space.weights], low, high)
        return space.decode(coordinates)
