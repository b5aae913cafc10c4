"""Choosing a lifetime's float widths, from its own settings alone."""

from typing import Any

import numpy as np

from fastcritic.agents import ends
from fastcritic.engine.cohort import Cohort
from fastcritic.kernels.layout import Precision
from fastcritic.kernels.numerics import SMALLEST_SINGLE

SINGLE = Precision("float32", "float32")
MIXED = Precision("float64", "float32")
DOUBLE = Precision("float64", "float64")
PRECISIONS = SINGLE, MIXED, DOUBLE
_MIXED, _DOUBLE = 1, 2
_ROUNDING = 2.0**-24
_TOLERATED = 0.02  # of what the learner must be able to tell apart
_SAFE_RANGE = (1e-12, 1e12)
_LARGEST_SIGNAL = 1e6


def precision_of(cohort: Cohort) -> Precision:
    """The narrowest floats that cannot mislead any of these lifetimes."""
    return PRECISIONS[np.max(precision_levels(cohort))]


@np.errstate(all="ignore")
def precision_levels(cohort: Cohort) -> Any:
    """The same for each configuration, as its place in PRECISIONS; or one place for them all."""
    agent, rewards, updates = cohort.varied_agent, cohort.rewards, cohort.agent.updates
    sizes = cohort.domain.life_steps(cohort.steps), cohort.domain.n_outcomes
    if agent.precision == "float64" or cohort.agent.needs_float64(*sizes) or _signals_need_float64(cohort):
        return _DOUBLE
    bound, alphas = _signals_bound(cohort), ends(agent.alpha)
    lowest, highest = rewards.min(axis=-1) - bound, rewards.max(axis=-1) + bound
    slowest, fastest = np.minimum(*alphas), np.maximum(*alphas)
    horizon = np.minimum(1 / (1 - agent.gamma + 1e-300), 1 + fastest * cohort.steps * updates)
    initial = abs(agent.initial_q) + (0.0 if cohort.initial_q is None else abs(cohort.initial_q).max())
    largest_q = np.maximum(-lowest, highest) * horizon + initial
    largest_f = cohort.features.largest_fitness * horizon  # a gradient keeps fitness values beside Q
    taus, unsafe = () if agent.temperature is None else ends(agent.temperature), np.False_
    for size in (largest_q, largest_f, *taus):
        unsafe = unsafe | ((size != 0) & ((size <= _SAFE_RANGE[0]) | (size >= _SAFE_RANGE[1])))

    # An update stalls once alpha times the TD error is lost in the rounding of Q.
    stall = _ROUNDING / slowest
    stalls = stall * horizon > _TOLERATED / 20
    if taus:
        return np.where(unsafe, _DOUBLE, _MIXED * (stalls | (stall * largest_q > _TOLERATED * np.minimum(*taus))))

    # A greedy learner follows any difference at all, even the faint first echo of a reward from far away.
    blurs = stall * largest_q > _TOLERATED * (highest - lowest) / 10
    echo_underflows = (slowest * agent.gamma) ** cohort.domain.q_shape[0] < SMALLEST_SINGLE
    return _DOUBLE * (unsafe | stalls | blurs | (echo_underflows & ~rewards.all(axis=-1)))


def _signals_need_float64(cohort: Cohort) -> bool:
    """Counts must be exact, running means must not stall, and each signal must have a known bound."""
    if not (plan := cohort.plan):
        return False
    return (
        cohort.steps >= 2**24
        or any(size is None or size > _LARGEST_SIGNAL for size in plan.sizes)
        or not plan.single_is_enough
    )


def _signals_bound(cohort: Cohort) -> Any:
    sizes = cohort.plan.sizes if cohort.plan else ()
    return sum(abs(weight) * (size or 0.0) for weight, size in zip(cohort.signal_weights, sizes, strict=True))
