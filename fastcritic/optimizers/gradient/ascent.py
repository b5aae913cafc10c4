"""The report's rules for moving a critic: the step, the cap and the escape."""

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine.tape import unit_peak
from fastcritic.optimizers.derivatives import Gradient
from fastcritic.optimizers.search import Search, mean_score
from fastcritic.optimizers.space import Space, Vector

_CAP = -0.05


class Ascent:
    """The vectors of several runs, one to a row, and the rules that move them. Sizes are in units."""

    def __init__(self, search: Search, space: Space, runs: int, step: float, escapes: bool) -> None:
        self.search, self.space, self.step, self.escapes = search, space, step, escapes
        self.unit = space.unit[space.weights]
        if search.start is None:
            self.vectors = space.with_weights(search.random.uniform(-0.1, 0, (runs, len(self.unit))) * self.unit)
        else:
            self.vectors = np.tile(space.start, (runs, 1))
        self.cap = _cap(space, None if search.start is None else space.start)
        self._paid = np.zeros((runs, len(self.unit)), bool)

    def climb(self, slopes: Gradient) -> None:
        features = self.space.features
        paid_now = (slopes.counts * (features.fitness != 0)) @ abs(features.matrix) > 0
        self._paid |= paid_now
        lost = ~paid_now.any(axis=1) & self.escapes
        escape = np.zeros(paid_now.shape)
        escape[lost] = self._escape(slopes.counts[lost] @ features.matrix * self.unit)
        self.move(unit_peak(slopes.direction), np.where(self._paid | lost[:, None], np.inf, self.cap), escape)

    def move(self, direction: Vector, caps: Vector, escape: Vector) -> None:
        vectors = self.vectors + self.step * direction * self.space.unit
        vectors[:, self.space.weights] = np.minimum(vectors[:, self.space.weights], caps) + escape
        self.vectors = self.space.clip(vectors)

    def choose(self, run: int) -> None:
        """Told which run is the answer for now."""

    def _escape(self, visits: NDArray[np.float64]) -> Vector:
        """With no fitness there is no gradient: lower the rewards for what the agent did most."""
        push = np.sign(visits) * np.exp(5 * (abs(unit_peak(visits)) - 1)) + np.exp(-5) * (visits == 0)
        return 0.1 * self.search.random.uniform(-1.1, -1.0, visits.shape) * push * self.unit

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
