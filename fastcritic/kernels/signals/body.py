"""Signals from the domain's channels and from fitness: morphological, homeostatic and introspective ones."""

import functools
from collections.abc import Mapping

from fastcritic.kernels.codegen.parts import Channels, Kept, Part, Seen, Senses, Setting, signal, statistic
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import power, towards
from fastcritic.kernels.signals.counts import LIMIT, rate_of
from fastcritic.kernels.simd.arithmetic import any_lane, full, maximum, minimum, multiply_add, sqrt, where
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.simd.types import Reals, Row

PROTOTYPES = 16
_GUARD = 1e-6  # added to a denominator
_WINDOW = rate_of(0.05)
_DRIVE = {"of": Channels("regulated"), "m": Setting(2, 1, 16), "n": Setting(4, 1, 16), "band": Setting(0, 0)}


def _span(given: Mapping[str, float]) -> float:
    return given["span"]


def _greatest_drive(given: Mapping[str, float]) -> float:
    return given["span"] ** (given["n"] / given["m"])


@inline
def _depart(step: Seen, of: Senses, mean: Row, rate: Reals, gaps: Row) -> None:
    """Each channel's distance from its recent mean, which starts where life does, and then follows."""
    for channel in range(len(gaps)):
        usual = where(step.number == 1.0, of.before[channel], mean[channel])
        gaps[channel] = of.after[channel] - usual
        mean[channel] = towards(usual, of.after[channel], rate)


@signal(size=_span, of=Channels(), mean=Kept("life", lambda count: count), rate=_WINDOW)
def heterostasis(step: Seen, of: Senses, mean: Row, rate: Reals) -> Reals:
    """The distance of the channels from their recent mean: the typology's variance."""
    gaps, square = new_row(rate, mean), full(rate, 0.0)
    _depart(step, of, mean, rate, gaps)
    for channel in range(len(gaps)):
        square = multiply_add(gaps[channel], gaps[channel], square)
    return sqrt(square)


@signal(size=1.0, of=Channels(), distance=heterostasis)
def stability(of: Senses, distance: Reals) -> Reals:
    """1 less the channels' distance from their recent mean, as a share of the greatest possible."""
    return 1.0 - distance / of.span


@signal(size=lambda given: given["limit"], distance=heterostasis, limit=LIMIT)
def stillness(distance: Reals, limit: Reals) -> Reals:
    """1 over the channels' distance from their recent mean: the typology's stability."""
    return minimum(1.0 / (distance + _GUARD), limit)


@signal(
    size=lambda given: given["channels"] ** 2 / 2,
    of=Channels(),
    mean=Kept("life", lambda count: count),
    moments=Kept("life", lambda count: count * count),
    rate=_WINDOW,
)
def synchronicity(step: Seen, of: Senses, mean: Row, moments: Row, rate: Reals) -> Reals:
    """The sum, over pairs of channels, of the size of their recent correlation."""
    gaps, total, count = new_row(rate, mean), full(rate, 0.0), len(mean)
    _depart(step, of, mean, rate, gaps)
    for first in range(count):
        for second in range(first + 1):
            at = first * count + second
            moments[at] = towards(moments[at], gaps[first] * gaps[second], rate)
    for first in range(count):
        for second in range(first):
            spread = sqrt(moments[first * count + first]) * sqrt(moments[second * count + second])
            total = total + abs(moments[first * count + second]) / (spread + _GUARD)
    return total


@signal(
    size=_span,
    of=Channels(),
    kept=Kept("life", lambda count: PROTOTYPES * count),
    newest=Kept("life"),
    radius=Setting(1.5, 0),
)
def prototype_novelty(step: Seen, of: Senses, kept: Row, newest: Row, radius: Reals) -> Reals:
    """The distance to the nearest prototype. Beyond `radius`, the channels replace the oldest one."""
    count = len(of.after)
    if any_lane(step.number == 1.0):
        for word in range(len(kept)):
            kept[word] = of.before[word % count]
    nearest = of.span * of.span
    for prototype in range(PROTOTYPES):
        square = full(radius, -0.0)
        for channel in range(count):
            gap = of.after[channel] - kept[prototype * count + channel]
            square = multiply_add(gap, gap, square)
        nearest = minimum(square, nearest)
    distance = sqrt(nearest)
    novel = distance > radius
    if any_lane(novel):
        newest[0] = where(novel, where(newest[0] == PROTOTYPES - 1, 0.0, newest[0] + 1.0), newest[0])
        for prototype in range(PROTOTYPES):
            replaced = novel & (newest[0] == prototype)
            for channel in range(count):
                at = prototype * count + channel
                kept[at] = where(replaced, of.after[channel], kept[at])
    return distance


@inline
def _raised(x: Reals, n: Reals) -> Reals:
    """The usual powers are exact, and need no logarithm."""
    usual, other = x * x * where(n == 4.0, x * x, 1.0), (n != 2.0) & (n != 4.0)
    return where(other, power(x, n), usual) if any_lane(other) else usual


@inline
def drive(deviations: Row, m: Reals, n: Reals, band: Reals) -> Reals:
    """(sum of |h* - h|**n)**(1 / m), of Keramati and Gutkin (2014). A deviation within `band` does not count."""
    total = full(m, -0.0)
    for channel in range(len(deviations)):
        total = total + _raised(maximum(abs(deviations[channel]) - band, 0.0), n)
    return where(m == 2.0, sqrt(total), power(total, 1.0 / m)) if any_lane(m != 2.0) else sqrt(total)


@signal(size=_greatest_drive, **_DRIVE)
def homeostasis(of: Senses, m: Reals, n: Reals, band: Reals) -> Reals:
    """Minus the drive after the step."""
    return -drive(of.after, m, n, band)


@signal(size=_greatest_drive, comfort=homeostasis, **_DRIVE)
def drive_reduction(comfort: Reals, of: Senses, m: Reals, n: Reals, band: Reals) -> Reals:
    """The drive before the step, less the drive after it."""
    return drive(of.before, m, n, band) + comfort


@signal(
    size=_greatest_drive, cue=Channels("cue"), effect=Kept("life", lambda count: count), rate=rate_of(0.1), **_DRIVE
)
def allostasis(of: Senses, cue: Senses, effect: Row, rate: Reals, m: Reals, n: Reals, band: Reals) -> Reals:
    """Drive reduction, with each set point moved against the change that the cue predicts for the next step."""
    cued = coming = full(rate, 0.0)
    for channel in range(len(cue.before)):
        cued, coming = cued + cue.before[channel], coming + cue.after[channel]
    before, after = new_row(rate, effect), new_row(rate, effect)
    for channel in range(len(effect)):
        shift = effect[channel] * coming
        before[channel], after[channel] = of.before[channel] + shift, of.after[channel] + shift
        miss = of.after[channel] - of.before[channel] - effect[channel] * cued
        effect[channel] = towards(effect[channel], effect[channel] + miss * cued / maximum(cued * cued, 1.0), rate)
    return drive(before, m, n, band) - drive(after, m, n, band)


@signal(size=lambda given: 2 * given["fitness"], means=Kept("life", 2), fast=rate_of(0.1), slow=rate_of(0.01))
def slope(step: Seen, means: Row, fast: Reals, slow: Reals) -> Reals:
    """A fast mean of fitness less a slow one."""
    means[0], means[1] = towards(means[0], step.fitness, fast), towards(means[1], step.fitness, slow)
    return means[0] - means[1]


@functools.cache
def rise_of(level: Part) -> Part:
    """The statistic max(0, v - the v of the step before), for any signal v (Kaplan and Oudeyer 2003)."""
    return statistic(level=level, last=Kept("life"))(_rise)


def _rise(step: Seen, level: Reals, last: Row) -> Reals:
    gain = where(step.number == 1.0, 0.0, maximum(level - last[0], 0.0))
    last[0] = level
    return gain
