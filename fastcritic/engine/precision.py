"""Choosing a lifetime's float widths, from its own settings alone."""

from fastcritic.agents import ends
from fastcritic.engine.cohort import Cohort
from fastcritic.kernels.layout import Precision
from fastcritic.kernels.numerics import SMALLEST_SINGLE

SINGLE = Precision("float32", "float32")
MIXED = Precision("float64", "float32")
DOUBLE = Precision("float64", "float64")
_ROUNDING = 2.0**-24
_TOLERATED = 0.02  # of what the learner must be able to tell apart
_SAFE_RANGE = (1e-12, 1e12)
_LARGEST_SIGNAL = 1e6


def precision_of(cohort: Cohort) -> Precision:
    """The narrowest floats that cannot mislead these lifetimes."""
    agent = cohort.agent
    sizes = cohort.domain.life_steps(cohort.steps), cohort.domain.n_outcomes
    if agent.precision == "float64" or agent.needs_float64(*sizes) or _signals_need_float64(cohort):
        return DOUBLE
    lowest, highest, bound = float(cohort.rewards.min()), float(cohort.rewards.max()), _signals_bound(cohort)
    lowest, highest = lowest - bound, highest + bound
    slowest, fastest = sorted(ends(agent.alpha))
    horizon = min(1 / max(1 - agent.gamma, 1e-300), 1 + fastest * cohort.steps * agent.updates)
    initial = abs(agent.initial_q) + (0.0 if cohort.initial_q is None else float(abs(cohort.initial_q).max()))
    largest_q = max(-lowest, highest) * horizon + initial
    largest_f = cohort.features.largest_fitness * horizon  # a gradient keeps fitness values beside Q
    taus = () if agent.temperature is None else ends(agent.temperature)
    if any(size and not _SAFE_RANGE[0] < size < _SAFE_RANGE[1] for size in (largest_q, largest_f, *taus)):
        return DOUBLE

    # An update stalls once alpha times the TD error is lost in the rounding of Q.
    stall = _ROUNDING / slowest
    stalls = stall * horizon > _TOLERATED / 20
    if taus:
        return MIXED if stalls or stall * largest_q > _TOLERATED * min(taus) else SINGLE

    # A greedy learner follows any difference at all, even the faint first echo of a reward from far away.
    blurs = stall * largest_q > _TOLERATED * (highest - lowest) / 10
    echo_underflows = (slowest * agent.gamma) ** cohort.domain.q_shape[0] < SMALLEST_SINGLE
    return DOUBLE if stalls or blurs or (echo_underflows and not cohort.rewards.all()) else SINGLE


def _signals_need_float64(cohort: Cohort) -> bool:
    """Counts must be exact, running means must not stall, and each signal must have a known bound."""
    if not (plan := cohort.plan):
        return False
    return (
        cohort.steps >= 2**24
        or any(size is None or size > _LARGEST_SIGNAL for size in plan.sizes)
        or not plan.single_is_enough
    )


def _signals_bound(cohort: Cohort) -> float:
    sizes = cohort.plan.sizes if cohort.plan else ()
    return sum(abs(weight) * (size or 0.0) for weight, size in zip(cohort.signals.values(), sizes, strict=True))
