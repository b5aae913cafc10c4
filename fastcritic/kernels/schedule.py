"""A learner's settings as a function of its age."""

from typing import NamedTuple

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, read
from fastcritic.kernels.numerics import exp2
from fastcritic.kernels.simd import Array, Reals, any_lane, minimum, multiply_add, where


class Rates(NamedTuple):
    alpha: Reals
    exploration: Reals  # epsilon, or the softmax's sharpness log2(e) / tau


@inline
def _value_at(settings: Array, schedule: int, group: Group, age: Reals | int) -> Reals:
    """Each shape is a straight line between ends that were bent beforehand: by nothing, log2 or a reciprocal."""
    shape = read(settings, schedule + layout.SHAPE, group)
    progress = minimum(read(settings, schedule + layout.PER_STEP, group) * age, 1.0)
    start, end = read(settings, schedule + layout.BENT_START, group), read(settings, schedule + layout.BENT_END, group)
    line = multiply_add(end, progress, start * (1.0 - progress))
    value = where(shape == layout.LINEAR, line, where(shape == layout.EXPONENTIAL, exp2(line), 1.0 / line))
    value = where(progress < 1.0, value, read(settings, schedule + layout.END, group))
    return where(progress > 0.0, value, read(settings, schedule + layout.START, group))


@inline
def any_scheduled(settings: Array, group: Group) -> bool:
    alpha, exploration = layout.ALPHA + layout.PER_STEP, layout.EXPLORATION + layout.PER_STEP
    return any_lane(read(settings, alpha, group) + read(settings, exploration, group) > 0.0)


@inline
def rates_at(settings: Array, group: Group, age: Reals | int, scheduled: bool) -> Rates:
    if scheduled:
        return Rates(_value_at(settings, layout.ALPHA, group, age), _value_at(settings, layout.EXPLORATION, group, age))
    return Rates(read(settings, layout.ALPHA, group), read(settings, layout.EXPLORATION, group))
