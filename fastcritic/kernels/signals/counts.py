"""Signals from counts: of visits, and of each pair's successors, which make a Dirichlet model of the world."""

import math
from typing import NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import dirichlet_gain, exp, log, log1p, log_of_compound, one_where
from fastcritic.kernels.lanes import Reals, Row, maximum, minimum, multiply_add, sqrt, where
from fastcritic.kernels.parts import Kept, Seen, Setting, signal, statistic

LIMIT = Setting(100.0, 1e-3, 1e6)  # of a ratio whose denominator may vanish


def rate_of(default: float) -> Setting:
    return Setting(default, 1e-12, 1.0)


@inline
def _counted(kept: Row) -> Reals:
    kept[0] = kept[0] + 1.0
    return kept[0]


@inline
def faded(value: Reals, rate: Reals, times: Reals) -> Reals:
    """`value` after the delta rule has moved it towards 0 so many times."""
    return where(times == 0.0, value, value * exp(times * log1p(-rate)))


@statistic(kept=Kept("pair"))
def tries(kept: Row) -> Reals:
    """N(s, a), with this step."""
    return _counted(kept)


@statistic(kept=Kept("arrival"))
def arrivals(kept: Row) -> Reals:
    """N(s'), with this step."""
    return _counted(kept)


class Belief(NamedTuple):
    """Dirichlet counts before this step: for the successor that came, and for all successors."""

    came: Reals
    total: Reals


@statistic(tries=tries, kept=Kept("transition"), prior=Setting(1.0, 1e-6, 1e6))
def belief(step: Seen, tries: Reals, kept: Row, prior: Reals) -> Belief:
    """The prior's whole weight is spread evenly over the observations."""
    return Belief(_counted(kept) - 1.0 + prior / step.observations, tries - 1.0 + prior)


@signal(size=1.0, tries=tries)
def count(tries: Reals) -> Reals:
    """1 / sqrt(N(s, a))."""
    return 1.0 / sqrt(tries)


@signal(size=1.0, arrivals=arrivals)
def state_count(arrivals: Reals) -> Reals:
    """1 / sqrt(N(s'))."""
    return 1.0 / sqrt(arrivals)


@signal(size=1.0, tries=tries)
def first_try(tries: Reals) -> Reals:
    """1 the first time that an action is taken in an observation."""
    return one_where(tries == 1.0, tries)


@signal(size=1.0, arrivals=arrivals)
def first_visit(arrivals: Reals) -> Reals:
    """1 the first time that a step leads to an observation."""
    return one_where(arrivals == 1.0, arrivals)


@signal(size=20.0, arrivals=arrivals)
def novelty(step: Seen, arrivals: Reals) -> Reals:
    """Minus the logarithm of the smoothed share of earlier steps that led to s'."""
    return log((step.number - 1.0 + step.observations) / arrivals)


@signal(size=lambda given: math.log1p(given["observations"] / min(given["prior"], 1)), belief=belief)
def information_gain(belief: Belief) -> Reals:
    """The divergence of the Dirichlet posterior from the prior, in nats."""
    return maximum(dirichlet_gain(belief.came, belief.total), 0.0)


@signal(size=1.0, belief=belief)
def probability(belief: Belief) -> Reals:
    """P, a Dirichlet model's chance of what happened."""
    return belief.came / belief.total


@signal(size=1.0, belief=belief)
def uncertainty(belief: Belief) -> Reals:
    """1 - P."""
    return (belief.total - belief.came) / belief.total


@signal(size=lambda given: given["limit"], belief=belief, limit=LIMIT)
def surprise(belief: Belief, limit: Reals) -> Reals:
    """(1 - P) / P."""
    return minimum((belief.total - belief.came) / belief.came, limit)


@signal(size=lambda given: math.log1p(given["observations"]), belief=belief, lost=Kept("pair"))
def entropy_drop(step: Seen, belief: Belief, lost: Row) -> Reals:
    """The entropy of the model's prediction for (s, a) before the step, less that after it."""
    before = log(step.observations) - lost[0]
    came, total = belief
    drop = (before + log((came + 1.0) / (total + 1.0)) + log_of_compound(came) - log_of_compound(total)) / (total + 1.0)
    lost[0] = lost[0] + drop
    return drop


@signal(size=1.0, kept=Kept("transition", 2), rate=rate_of(0.05))
def familiarity(step: Seen, kept: Row, rate: Reals) -> Reals:
    """The share of recent steps that were this transition, in a window that fades at `rate`."""
    share = faded(kept[0], rate, step.number - kept[1] - 1.0)
    kept[0], kept[1] = multiply_add(rate, 1.0 - share, share), step.number
    return share
