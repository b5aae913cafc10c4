"""Optimising a critic within the lifetime that it rewards."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine.gradient import BackwardOptions, Stretch, differentiate
from fastcritic.optimizers.derivatives import combine
from fastcritic.optimizers.gradient.ascent import Ascent
from fastcritic.optimizers.space import Vector


def live_and_climb(
    ascent: Ascent, indices: Sequence[range], every: int, sweep: BackwardOptions, guide: Vector | None
) -> NDArray[np.float64]:
    """After `every` steps, sweep back over them and move the critic, while the learner keeps all that it has
    learned. Returns the fitness of the whole lives: (run, lifetime)."""
    search, space, stretch = ascent.search, ascent.space, Stretch()
    sweep, learner = sweep.replace(last_steps=min(every, sweep.last_steps or every)), space.agent
    learner = learner.replace(precision="float64")  # where the rewards will go is not known at birth
    search.spend(sum(map(len, indices)))
    while stretch.end < search.steps:
        stretch.end += every
        cohorts = [
            dataclasses.replace(cohort, agent=learner)
            for cohort in space.cohorts(ascent.vectors, search.steps, search.seed, indices, guide)
        ]
        slopes = combine(space, differentiate(cohorts, sweep, search.jobs, search.progress, stretch), len(cohorts))
        ascent.climb(slopes)
    return slopes.fitness
