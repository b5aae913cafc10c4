"""How Dabney and Barto (2010) update a critic: a normalized step, a cap on unpaid rewards, and an escape."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine import BackwardOptions, Stretch, differentiate, unit_peak
from fastcritic.optimizers.gradient.derivatives import Gradient, combine
from fastcritic.optimizers.search import Search, mean_score
from fastcritic.optimizers.space import Space, Vector

_CAP = -0.05


class Ascent:
    """The vectors of several runs, one to a row, and their update. Sizes are in the units of `Space.unit`."""

    def __init__(self, search: Search, space: Space, runs: int, step: float, escapes: bool) -> None:
        self.search, self.space, self.step, self.escapes = search, space, step, escapes
        self.unit = space.unit[space.weights]
        if search.start is None:
            self.vectors = space.with_weights(search.random.uniform(-0.1, 0, (runs, len(self.unit))) * self.unit)
        else:
            self.vectors = np.tile(space.start, (runs, 1))
        self.cap = _cap(space, None if search.start is None else space.start)
        self._paid = np.zeros((runs, len(self.unit)), bool)

    def update(self, gradient: Gradient) -> None:
        """Make one step of every run, with the cap and the escape that its counts of steps call for."""
        features = self.space.features
        paid_now = (gradient.counts * (features.fitness != 0)) @ abs(features.matrix) > 0
        self._paid |= paid_now
        unpaid_runs = ~paid_now.any(axis=1) & self.escapes
        escape = np.zeros(paid_now.shape)
        escape[unpaid_runs] = self._escape(gradient.counts[unpaid_runs] @ features.matrix * self.unit)
        self.move(unit_peak(gradient.direction), np.where(self._paid | unpaid_runs[:, None], np.inf, self.cap), escape)

    def update_online(
        self, indices: Sequence[range], every: int, options: BackwardOptions, guide: Vector | None
    ) -> NDArray[np.float64]:
        """The fitness of whole lifetimes, (run, lifetime), during which the critic is updated.

        After `every` steps a backward sweep over them updates the critic, and the learner keeps what it has learned.
        The other arguments are those of `sample_gradient`.
        """
        search, space = self.search, self.space
        options = options.replace(last_steps=min(every, options.last_steps or every))
        learner = space.agent.replace(precision="float64")  # how large the rewards will grow is not known at the start
        stretch = Stretch()
        search.spend(sum(map(len, indices)))
        while stretch.end < search.steps:
            stretch.end += every
            planned = space.cohorts(self.vectors, search.steps, search.seed, indices, guide)
            cohorts = [dataclasses.replace(cohort, agent=learner) for cohort in planned]
            derivatives = differentiate(cohorts, options, search.jobs, search.progress, stretch)
            gradient = combine(space, derivatives, len(cohorts))
            self.update(gradient)
        return gradient.fitness

    def move(self, direction: Vector, caps: Vector, escape: Vector) -> None:
        """Step along `direction`, lower the weights to `caps`, and add `escape`. Each has a row for each run."""
        vectors = self.vectors + self.step * direction * self.space.unit
        vectors[:, self.space.weights] = np.minimum(vectors[:, self.space.weights], caps) + escape
        self.vectors = self.space.clip(vectors)

    def choose(self, run: int) -> None:
        """Note which run is the answer for now."""

    def _escape(self, visits: NDArray[np.float64]) -> Vector:
        """Penalties for what the agent did most. A lifetime with no fitness has no gradient, and gets these instead."""
        penalty = np.sign(visits) * np.exp(5 * (abs(unit_peak(visits)) - 1)) + np.exp(-5) * (visits == 0)
        return 0.1 * self.search.random.uniform(-1.1, -1.0, visits.shape) * penalty * self.unit

    def probe_settings(self, indices: list[range], scores: NDArray[np.float64]) -> None:
        """Tune the learner's settings, for which the backward sweep has no derivative.

        Each run repeats its lifetimes, `indices`, with a random change, and keeps half of one that beats its score.
        """
        space, search = self.space, self.search
        for run, (vector, own) in enumerate(zip(self.vectors, indices, strict=True)):
            coordinates, change = space.encode(vector), np.zeros(space.size)
            change[space.settings] = 2 * self.step * search.random.choice([-1, 1], len(space.tuned))
            changed = space.candidates(space.decode(coordinates + change)[None])
            if mean_score(search.fitness(changed, own))[0] > scores[run]:
                vector[space.settings] = space.decode(coordinates + change / 2)[space.settings]


def _cap(space: Space, start: Vector | None) -> Vector:
    """The upper limit of each weight until it is paid together with fitness, so that no loop can trap the agent.

    There is none unless fitness is sparse and never negative, and features are never negative.
    """
    fitness, unit = space.domain.outcomes.fitness, space.unit[space.weights]
    if fitness.min() < 0 or np.count_nonzero(fitness) > len(fitness) / 2 or space.features.matrix.min() < 0:
        return np.full_like(unit, np.inf)
    return _CAP * unit if start is None else np.maximum(_CAP * unit, start[space.weights])
