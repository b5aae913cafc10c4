"""Gradients for candidates' vectors, from each lifetime's derivatives for its rewards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine import BackwardOptions, Cohort, Gradients, differentiate, unit_peak
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Space, Vector

_MOST_HALVINGS = 512


class Gradient(NamedTuple):
    """Gradients of the surrogate objective, one row a candidate. The entries for the learner's settings are 0.

    Attributes:
        fitness: Of each lifetime: (candidate, lifetime).
        gradient: The mean over lifetimes, scaled down if no float could hold it.
        direction: The mean of gradients that were each scaled to a largest entry of 1, in the weights' units.
        counts: The steps with each kind of outcome: (candidate, kind).
        profile: log10 of the largest adjoint of Q, if `profile_points` asked for it: (candidate, lifetime, point).
    """

    fitness: NDArray[np.float64]
    gradient: NDArray[np.float64]
    direction: NDArray[np.float64]
    counts: NDArray[np.float64]
    profile: NDArray[np.float64]


def combine(space: Space, derivatives: Gradients, n_candidates: int) -> Gradient:
    """Each candidate's gradient, from the derivatives of its equally many lifetimes. One that diverged counts as 0."""
    each: NDArray[np.float64] = np.zeros((len(derivatives.fitness), space.size))
    each[:, space.weights] = np.array(derivatives.rewards) @ space.features.matrix
    each[:, space.signals] = derivatives.signals
    if derivatives.initial_q:
        each[:, space.table] = np.reshape(derivatives.initial_q, (len(each), -1))
    each[~np.isfinite(each).all(axis=1) | np.isnan(derivatives.fitness)] = 0
    each = each.reshape(n_candidates, -1, space.size)

    halvings = derivatives.halvings.reshape(n_candidates, -1, 1)
    excess = np.maximum(halvings.max(axis=1, keepdims=True) - _MOST_HALVINGS, 0)
    counts = np.reshape(derivatives.counts, (n_candidates, each.shape[1], -1)).sum(axis=1)
    return Gradient(
        derivatives.fitness.reshape(n_candidates, -1),
        np.ldexp(each, halvings - excess).mean(axis=1),
        unit_peak(each * space.unit * space.free).mean(axis=1),
        counts,
        derivatives.profile.reshape(*each.shape[:2], derivatives.profile.shape[1]),
    )


def sample_gradient(
    search: Search, space: Space, vectors: Vector, indices: list[range], options: BackwardOptions, guide: Vector | None
) -> Gradient:
    """The gradient at each row of `vectors`, from lifetimes that are charged to the search.

    Args:
        search: Gives the lifetimes' length and seed.
        space: That of the vectors.
        vectors: One row a candidate.
        indices: Each row's lifetimes, equally many.
        options: Of the backward sweep.
        guide: The advantages that the model gradient ascends, or None to ascend the fitness values.
    """
    options = options.replace(initial_q=space.has_table)

    def compute(cohorts: Sequence[Cohort]) -> Gradient:
        return combine(space, differentiate(cohorts, options, search.jobs, search.progress), len(cohorts))

    cohorts = list(space.cohorts(vectors, search.steps, search.seed, indices, guide))
    return Gradient(*search.run_batch(cohorts, options.model_dump_json(), compute))
