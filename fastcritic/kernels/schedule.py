"""A learner's settings as a function of its age."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, Lifespan, LifetimeArrays, nth_group, read
from fastcritic.kernels.numerics import exp2
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, minimum, multiply_add, where
from fastcritic.kernels.simd.types import Array, Reals


class Rates(NamedTuple):
    """A learner's settings at one step."""

    alpha: Reals
    exploration: Reals  # epsilon, or log2(e) / tau for a softmax


@inline
def _value_at(settings: Array, schedule: int, group: Group, age: Reals) -> Reals:
    """A setting's value. Every shape interpolates linearly: in the value itself, its log2 or its reciprocal."""
    shape = read(settings, schedule + layout.SHAPE, group)
    progress = minimum(read(settings, schedule + layout.PER_STEP, group) * age, 1.0)
    start = read(settings, schedule + layout.MAPPED_START, group)
    end = read(settings, schedule + layout.MAPPED_END, group)
    line = multiply_add(end, progress, start * (1.0 - progress))
    value = where(shape == layout.LINEAR, line, where(shape == layout.EXPONENTIAL, exp2(line), 1.0 / line))
    value = where(progress < 1.0, value, read(settings, schedule + layout.END, group))
    return where(progress > 0.0, value, read(settings, schedule + layout.START, group))


@inline
def any_scheduled(settings: Array, first: Group, n_groups: int) -> bool:
    """Whether a rate changes in any lane of so many groups."""
    scheduled = False
    for at in range(n_groups):
        alpha = read(settings, layout.ALPHA + layout.PER_STEP, nth_group(first, at))
        scheduled |= any_lane(alpha + read(settings, layout.EXPLORATION + layout.PER_STEP, nth_group(first, at)) > 0.0)
    return scheduled


@inline
def first_rates(settings: Array, group: Group) -> Rates:
    """The rates at birth."""
    return Rates(read(settings, layout.ALPHA, group), read(settings, layout.EXPLORATION, group))


@inline
def rates_at(settings: Array, group: Group, age: Reals) -> Rates:
    """The rates at some age."""
    return Rates(_value_at(settings, layout.ALPHA, group, age), _value_at(settings, layout.EXPLORATION, group, age))


@inline
def rates_now(lives: LifetimeArrays, group: Group, now: int, span: Lifespan) -> Rates:
    """A learner's age is in steps, or in episodes if its lifetime is."""
    episodes = convert(read(lives.state, layout.EPISODES, group), lives.settings)
    return rates_at(lives.settings, group, episodes if span.episodes else full(episodes, now))
