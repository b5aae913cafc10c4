"""Signals from counts: of visits, and of each pair's successors, which make a Dirichlet model of the world."""

import math
from typing import NamedTuple

from fastcritic.kernels.codegen.parts import Derived, Kept, Seen, Setting, signal, statistic
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import dirichlet_gain, log, log_of_compound, one_where
from fastcritic.kernels.numerics import LOG2_E, exp2
from fastcritic.kernels.simd.arithmetic import is_single, maximum, minimum, multiply_add, sqrt, where
from fastcritic.kernels.simd.types import Reals, Row

LIMIT = Setting(100.0, 1e-3, 1e6)  # of a ratio whose denominator may vanish


def rate_of(default: float) -> Setting:
    """A step size with this default."""
    return Setting(default, 1e-12, 1.0)


@inline
def _counted(kept: Row) -> Reals:
    kept[0] = kept[0] + 1.0
    return kept[0]


FADING = Derived(lambda given: math.log1p(-given["rate"]) * LOG2_E if given["rate"] < 1 else -1000.0)


@inline
def faded(value: Reals, fading: Reals, times: Reals) -> Reals:
    """`value` after the delta rule has moved it towards 0 so many times."""
    exponent = times * fading
    return where(exponent > (-40.0 if is_single(value) else -200.0), value * exp2(exponent), 0.0)


@statistic(kept=Kept("pair"))
def tries(kept: Row) -> Reals:
    """N(s, a), with this step."""
    return _counted(kept)


@statistic(kept=Kept("arrival"))
def arrivals(kept: Row) -> Reals:
    """N(s'), with this step."""
    return _counted(kept)


_UNSEEN = Derived(lambda given: given["prior"] / given["observations"])
_BLANK = Derived(lambda given: math.log(given["observations"]))


class Belief(NamedTuple):
    """Dirichlet counts before this step: for the successor that came, and for all successors."""

    came: Reals
    total: Reals


@statistic(tries=tries, kept=Kept("transition"), prior=Setting(1.0, 1e-6, 1e6), unseen=_UNSEEN)
def belief(tries: Reals, kept: Row, prior: Reals, unseen: Reals) -> Belief:
    """The prior's whole weight is spread evenly over the observations."""
    return Belief(_counted(kept) - 1.0 + unseen, tries - 1.0 + prior)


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


@signal(size=lambda given: math.log1p(given["observations"]), belief=belief, blank=_BLANK, lost=Kept("pair"))
def entropy_drop(belief: Belief, blank: Reals, lost: Row) -> Reals:
    """The entropy of the model's prediction for (s, a) before the step, less that after it."""
    before = blank - lost[0]
    came, total = belief
    drop = (before + log((came + 1.0) / (total + 1.0)) + log_of_compound(came) - log_of_compound(total)) / (total + 1.0)
    lost[0] = lost[0] + drop
    return drop


@signal(size=1.0, kept=Kept("transition", 2), rate=rate_of(0.05), fading=FADING)
def familiarity(step: Seen, kept: Row, rate: Reals, fading: Reals) -> Reals:
    """The share of recent steps that were this transition, in a window that fades at `rate`."""
    share = faded(kept[0], fading, step.number - kept[1] - 1.0)
    kept[0], kept[1] = multiply_add(rate, 1.0 - share, share), step.number
    return share
