"""From each lifetime's derivatives for the rewards to each candidate's gradient for its vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine import Gradients
from fastcritic.engine.tape import unit_peak
from fastcritic.optimizers.space import Space

_MOST_HALVINGS = 512


class Gradient(NamedTuple):
    """One row a candidate. The entries for the learner's settings are 0."""

    fitness: NDArray[np.float64]  # (candidate, lifetime)
    gradient: NDArray[np.float64]  # the mean over lifetimes; scaled down, if no float could hold it
    direction: NDArray[np.float64]  # the mean of gradients that each have a largest entry of 1, counted in units
    counts: NDArray[np.float64]  # (candidate, kind): the steps of each kind
    profile: NDArray[np.float64]  # (candidate, lifetime, point): log10 of the largest adjoint of Q, if asked for


def combine(space: Space, swept: Gradients, n_candidates: int) -> Gradient:
    each: NDArray[np.float64] = np.zeros((len(swept.fitness), space.size))
    each[:, space.weights] = np.array(swept.rewards) @ space.features.matrix
    each[:, space.signals] = swept.signals
    if swept.initial_q:
        each[:, space.table] = np.reshape(swept.initial_q, (len(each), -1))
    each[~np.isfinite(each).all(axis=1) | np.isnan(swept.fitness)] = 0
    each = each.reshape(n_candidates, -1, space.size)

    halvings = swept.halvings.reshape(n_candidates, -1, 1)
    excess = np.maximum(halvings.max(axis=1, keepdims=True) - _MOST_HALVINGS, 0)
    counts = np.reshape(swept.counts, (n_candidates, each.shape[1], -1)).sum(axis=1)
    return Gradient(
        swept.fitness.reshape(n_candidates, -1),
        np.ldexp(each, halvings - excess).mean(axis=1),
        unit_peak(each * space.unit * space.free).mean(axis=1),
        counts,
        swept.profile.reshape(*each.shape[:2], swept.profile.shape[1]),
    )
