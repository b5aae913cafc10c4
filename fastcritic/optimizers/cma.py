"""CMA-ES (Hansen 2016), from the cmaes library."""

import itertools
from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field

from fastcritic.errors import InputError, require_memory
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Candidate, Space, Vector
from fastcritic.validation import Count, Whole

_FULL_COVARIANCE = 200  # the most dimensions
KNEE = 0.003  # in units: a weight's coordinate is linear below this size, and its logarithm above
_DECADE = 3.0  # a setting's coordinate, for each power of ten


class Cma(Method):
    name: ClassVar[str] = "cma"
    population: Whole = Field(default=64, ge=4, le=100_000)
    sigma: float = Field(default=1.0, gt=0, le=100)
    lifetimes_each: Count | None = None  # by default, as many as leave 100 generations

    def default_budget(self, search: Search) -> int:
        if self.iterations:
            return self.iterations * self.population * (self.lifetimes_each or search.domain.whole_rounds(8))
        return super().default_budget(search)

    def run(self, search: Search) -> Iterator[Milestone]:
        space = search.space()
        each = self.lifetimes_each or search.sample_size(search.left / self.population / (self.iterations or 100))
        if search.left < self.population * each:
            least = self.population * each
            raise InputError(f"A budget of {search.left:,} lifetimes is too small for one generation of {least:,}.")
        origin = warp(space, space.start)

        def place(moves: Vector) -> Vector:
            coordinates = np.tile(origin, (len(moves), 1))
            coordinates[:, space.free] += moves
            return unwarp(space, coordinates)

        found = generations(search, space, place, int(space.free.sum()), self.sigma, self.population, each)
        for centre, fitness in itertools.islice(found, self.iterations):
            yield Milestone(Candidate(space, place(centre)[0]), fitness, "cma")


def warp(space: Space, vectors: Vector) -> Vector:
    """Coordinates in which a reward of -0.01 is about as far from -0.1 as that is from -1."""
    coordinates = space.encode(vectors)
    coordinates[..., : space.table.stop] = np.arcsinh(coordinates[..., : space.table.stop] / KNEE)
    coordinates[..., space.settings] *= _DECADE
    return coordinates


def unwarp(space: Space, coordinates: Vector) -> Vector:
    encoded = coordinates / _DECADE
    encoded[..., : space.table.stop] = KNEE * np.sinh(np.clip(coordinates[..., : space.table.stop], -30, 30))
    return space.decode(encoded)


def generations(
    search: Search, space: Space, place: Callable[[Vector], Vector], size: int, sigma: float, population: int, each: int
) -> Iterator[tuple[Vector, float]]:
    """The centre after each generation, as one row, and that generation's median fitness, while the budget lasts.
    The strategy starts at 0 in `size` dimensions, and `place` turns rows of its points into vectors."""
    import cmaes

    require_memory(64 * population * space.size, f"A population of {population:,}")
    kind = cmaes.CMA if size <= _FULL_COVARIANCE else cmaes.SepCMA
    strategy = kind(np.zeros(size), sigma, population_size=population, seed=int(search.random.integers(2**31)))
    while search.left >= population * each:
        points = np.array([strategy.ask() for _ in range(population)])
        scores = mean_score(search.fitness(space.candidates(place(points)), search.fresh(each)))
        strategy.tell(list(zip(points, np.minimum(-scores, 1e300), strict=True)))
        yield np.array([strategy.mean]), float(np.quantile(scores, 0.5, method="higher"))
