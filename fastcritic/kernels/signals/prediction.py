"""Signals from the error of a delta-rule predictor (Schmidhuber 1991; Oudeyer and Kaplan 2007)."""

from typing import NamedTuple

from fastcritic.kernels.codegen.parts import Channels, Kept, Senses, Setting, signal, statistic
from fastcritic.kernels.elementary import exp, one_where, towards
from fastcritic.kernels.signals.counts import FADING, LIMIT, faded, rate_of, tries
from fastcritic.kernels.simd.arithmetic import full, maximum, minimum, multiply_add, sqrt
from fastcritic.kernels.simd.types import Reals, Row

_GUARD = 1e-6  # added to a denominator
_RATE, _FAST = rate_of(0.2), rate_of(0.2)


@statistic(tries=tries, kept=Kept("transition", 2), rate=_RATE, fading=FADING)
def error(tries: Reals, kept: Row, rate: Reals, fading: Reals) -> Reals:
    """E, the largest entry of |one-hot(s') - M(s, a)|, which is always that for s'.

    So only that entry of M is touched. It first catches up on the tries since s' last came, which all faded it.
    """
    expected = faded(kept[0], fading, tries - kept[1] - 1.0)
    kept[0], kept[1] = multiply_add(rate, 1.0 - expected, expected), tries
    return 1.0 - expected


class Trend(NamedTuple):
    """A running mean before and after a step."""

    before: Reals
    after: Reals


@statistic(error=error, reliability=Kept("pair"), fast=_FAST)
def recent_error(error: Reals, reliability: Row, fast: Reals) -> Trend:
    """<E> for (s, a). It starts at 1, the error of a predictor that has seen nothing."""
    before = reliability[0]
    reliability[0] = towards(before, 1.0 - error, fast)
    return Trend(1.0 - before, 1.0 - reliability[0])


@signal(size=1.0, error=error)
def prediction_error(error: Reals) -> Reals:
    """E, the error of a predictor of the next observation."""
    return error


@signal(size=1.0, error=error, threshold=Setting(0.1, 0.0, 1.0))
def curiosity(error: Reals, threshold: Reals) -> Reals:
    """1 while the prediction error is above the threshold. Boredom is its fading."""
    return one_where(error > threshold, error)


@signal(size=1.0, error=error)
def predictability(error: Reals) -> Reals:
    """1 less the prediction error."""
    return 1.0 - error


@signal(size=1.0, error=error, target=Setting(0.5, 0.0, 1.0), sharpness=Setting(10.0, 0.0, 1e6))
def intermediate_novelty(error: Reals, target: Reals, sharpness: Reals) -> Reals:
    """exp(-sharpness (E - target)**2)."""
    return exp(-sharpness * (error - target) * (error - target))


@signal(size=lambda given: given["rate"], error=error, rate=_RATE)
def step_progress(error: Reals, rate: Reals) -> Reals:
    """E before the predictor's update, less E after it."""
    return rate * error


@signal(size=lambda given: given["fast"], recent=recent_error)
def progress(recent: Trend) -> Reals:
    """The fall in <E>, the recent mean of the prediction error for (s, a)."""
    return recent.before - recent.after


@signal(size=1.0, error=error, recent=recent_error, reliability=Kept("pair"), slow=rate_of(0.05))
def learning_progress(error: Reals, recent: Trend, reliability: Row, slow: Reals) -> Reals:
    """A slow mean of E for (s, a), which stands for earlier errors, less <E>."""
    reliability[0] = towards(reliability[0], 1.0 - error, slow)
    return 1.0 - reliability[0] - recent.after


@signal(size=lambda given: given["limit"], error=error, recent=recent_error, limit=LIMIT)
def error_surprise(error: Reals, recent: Trend, limit: Reals) -> Reals:
    """E over the error that was expected, <E>."""
    return minimum(error / (recent.before + _GUARD), limit)


@signal(size=lambda given: given["limit"], recent=recent_error, limit=LIMIT)
def mastery(recent: Trend, limit: Reals) -> Reals:
    """1 / <E>."""
    return minimum(1.0 / maximum(recent.after + _GUARD, _GUARD), limit)


@signal(size=lambda given: given["span"], of=Channels(), change=Kept("pair", lambda count: count), rate=_RATE)
def channel_error(of: Senses, change: Row, rate: Reals) -> Reals:
    """The distance between the channels' change and the change that was predicted for (s, a)."""
    square = full(rate, 0.0)
    for channel in range(len(change)):
        moved = of.after[channel] - of.before[channel]
        square = multiply_add(moved - change[channel], moved - change[channel], square)
        change[channel] = towards(change[channel], moved, rate)
    return sqrt(square)
