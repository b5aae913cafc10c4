"""Optimising a critic within the lifetime that it rewards."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine.gradient import BackwardOptions, Stretch, differentiate
from fastcritic.optimizers.gradient.ascent import Ascent
from fastcritic.optimizers.gradient.derivatives import combine
from fastcritic.optimizers.space import Vector


def ascend_online(
    ascent: Ascent, indices: Sequence[range], every: int, options: BackwardOptions, guide: Vector | None
) -> NDArray[np.float64]:
    """The fitness of whole lifetimes, (run, lifetime), during which the critic is updated.

    After `every` steps a backward sweep over them updates the critic, and the learner keeps what it has learned.
    The other arguments are those of `sample_gradient`.
    """
    search, space = ascent.search, ascent.space
    options = options.replace(last_steps=min(every, options.last_steps or every))
    learner = space.agent.replace(precision="float64")  # how large the rewards will grow is not known at the start
    stretch = Stretch()
    search.spend(sum(map(len, indices)))
    while stretch.end < search.steps:
        stretch.end += every
        planned = space.cohorts(ascent.vectors, search.steps, search.seed, indices, guide)
        cohorts = [dataclasses.replace(cohort, agent=learner) for cohort in planned]
        gradient = combine(space, differentiate(cohorts, options, search.jobs, search.progress, stretch), len(cohorts))
        ascent.update(gradient)
    return gradient.fitness
