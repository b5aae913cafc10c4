"""CMA-ES (Hansen 2016), from the cmaes library."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Count, Whole
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Candidate, Space, Vector

_FULL_COVARIANCE = 200  # the most dimensions
LINEAR_RANGE = 0.003  # in units: a weight's coordinate is linear below this size, and its logarithm above
_DECADE = 3.0  # a setting's coordinate, for each power of ten
MAX_COORDINATE = 12.5  # about 400 units. Larger weights gained nothing, and would drift without end
_PATIENCE = 10  # generations
_NEGLIGIBLE = 0.02  # of the widest spread of scores that a generation has had


class Cma(Method):
    """CMA-ES on every free entry of the vector, in the coordinates of `warp`."""

    name: ClassVar[str] = "cma"
    population: Whole = Field(default=64, ge=4, le=100_000)
    sigma: float = Field(default=1.0, gt=0, le=100)
    lifetimes_each: Count | None = None

    def default_budget(self, search: Search) -> int:
        if self.iterations:
            return self.iterations * self.population * (self.lifetimes_each or search.domain.whole_rounds(8))
        return super().default_budget(search)

    def _usual_lifetimes(self, search: Search) -> int:
        """As many as leave 100 generations. Few parameters need fewer, and gain more from up to 4 lifetimes each."""
        in_all = search.left / self.population
        if self.iterations:
            return search.sample_size(in_all / self.iterations)
        fewest_generations = max(30, 5 * search.space().free.sum())
        return search.sample_size(max(in_all / 100, min(4, in_all / fewest_generations)))

    def run(self, search: Search) -> Iterator[Milestone]:
        space = search.space()
        each = self.lifetimes_each or self._usual_lifetimes(search)
        if search.left < self.population * each:
            least = self.population * each
            raise InputError(f"A budget of {search.left:,} lifetimes is too small for one generation of {least:,}.")
        origin = warp(space, space.start)
        low, high = (limit[space.free] - origin[space.free] for limit in _limits(space, origin))

        def to_vectors(moves: Vector) -> Vector:
            coordinates = np.tile(origin, (len(moves), 1))
            coordinates[:, space.free] += moves
            return unwarp(space, coordinates)

        strategy = new_strategy(search, space.size, len(low), self.sigma, self.population)
        answer, trend = space.start, _ScoreTrend(search.domain.ceiling(search.steps))
        for _ in range(min(search.left // (self.population * each), self.iterations or search.left)):
            points = np.clip([strategy.ask() for _ in range(self.population)], low, high)
            scores = mean_score(search.fitness(space.candidates(to_vectors(points)), search.fresh(each)))
            trend.add(scores)
            # Among ties the nearest to the start wins, but a plateau is left only by wandering.
            distance = np.zeros(len(points)) if trend.on_plateau else np.linalg.norm(points, axis=1)
            strategy.tell(list(zip(points, np.lexsort((distance, -scores)).argsort().tolist(), strict=True)))
            if scores.min() < scores.max() or not trend.on_plateau:
                answer = to_vectors(np.array([strategy.mean]))[0]
            yield Milestone(Candidate(space, answer), median_score(scores), "cma")
            if trend.has_ended:
                return


class _ScoreTrend:
    """The quartiles of each generation's scores, which tell whether anything is left to gain."""

    def __init__(self, ceiling: float | None) -> None:
        self._ceiling = np.inf if ceiling is None else ceiling - 1e-6 * abs(ceiling)
        self._medians: list[float] = []
        self._leads: list[float] = []  # of the upper quartile over the median
        self._widest = 0.0

    def add(self, scores: Vector) -> None:
        """Record one generation's scores."""
        lower, median, upper = np.quantile(scores, [0.25, 0.5, 0.75], method="higher").tolist()
        if math.isfinite(lower):
            self._medians.append(median)
            self._leads.append(upper - median)
            self._widest = max(self._widest, upper - lower)

    @property
    def on_plateau(self) -> bool:
        """Whether the score is below the ceiling and flat, as when hardly any learner has reached the goal yet.

        Flat means that it has never varied with the candidate, or that most recent medians are the same low value.
        """
        if not (recent := self._medians[-_PATIENCE:]):
            return True
        return min(recent) < self._ceiling and (not self._widest or 2 * recent.count(min(recent)) > len(recent))

    @property
    def has_ended(self) -> bool:
        """Whether the better candidates tie and the score has stalled."""
        if len(self._medians) < 2 * _PATIENCE or self.on_plateau:
            return False
        before, now = np.reshape(self._medians[-2 * _PATIENCE :], (2, -1)).mean(axis=1)
        return bool(max(now - before, np.median(self._leads[-_PATIENCE:])) <= _NEGLIGIBLE * self._widest)


def _limits(space: Space, origin: Vector) -> tuple[Vector, Vector]:
    """The coordinates of about 400 units either way, or of the start or a bound that lies farther out."""
    farthest = LINEAR_RANGE * np.sinh(MAX_COORDINATE) * space.unit
    low = np.where(np.isfinite(space.lower), space.lower, -farthest)
    high = np.where(np.isfinite(space.upper), space.upper, farthest)
    ends = np.array([warp(space, low), warp(space, high), origin])  # gamma's coordinate runs backwards
    return ends.min(axis=0), ends.max(axis=0)


def warp(space: Space, vectors: Vector) -> Vector:
    """Coordinates in which a reward of -0.01 is about as far from -0.1 as that is from -1."""
    coordinates = space.encode(vectors)
    coordinates[..., : space.table.stop] = np.arcsinh(coordinates[..., : space.table.stop] / LINEAR_RANGE)
    coordinates[..., space.settings] *= _DECADE
    return coordinates


def unwarp(space: Space, coordinates: Vector) -> Vector:
    """The inverse of `warp`, within bounds."""
    encoded = coordinates / _DECADE
    encoded[..., : space.table.stop] = LINEAR_RANGE * np.sinh(np.clip(coordinates[..., : space.table.stop], -30, 30))
    return space.decode(encoded)


def new_strategy(search: Search, width: int, size: int, sigma: float, population: int) -> Any:
    """A CMA-ES at 0 in `size` dimensions, for candidates that each hold `width` numbers."""
    import cmaes

    require_memory(64 * population * width, f"A population of {population:,}")
    kind = cmaes.CMA if size <= _FULL_COVARIANCE else cmaes.SepCMA
    return kind(np.zeros(size), sigma, population_size=population, seed=int(search.random.integers(2**31)))


def median_score(scores: Vector) -> float:
    """The median, which is -inf only if most candidates diverged."""
    return float(np.quantile(scores, 0.5, method="higher"))
