"""Draws from one lifetime's stream, whose four words lie in an array."""

import math

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.one_lane import as_row, real, scalar, word
from fastcritic.kernels.policy import epsilon_greedy, sample
from fastcritic.kernels.random import Stream, draw_bits, uniform
from fastcritic.kernels.simd.types import Array


@inline
def draw_word(stream: Array) -> int:
    """32 random bits."""
    moved, bits = draw_bits(Stream(word(stream[0]), word(stream[1]), word(stream[2]), word(stream[3])))
    stream[0], stream[1] = scalar(moved.a), scalar(moved.b)
    stream[2], stream[3] = scalar(moved.c), scalar(moved.counter)
    return scalar(bits)


@inline
def draw_uniform(stream: Array) -> float:
    """A uniform draw from [0, 1)."""
    return scalar(uniform(word(draw_word(stream)), real(0.0)))


@inline
def draw_below(stream: Array, count: int) -> int:
    """A uniform integer from 0 to `count` - 1."""
    return draw_word(stream) * count >> 32


@inline
def draw_normal(stream: Array) -> float:
    """A standard normal draw, by Box and Muller's transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - draw_uniform(stream)))
    return radius * math.cos(2.0 * math.pi * draw_uniform(stream))


@inline
def draw_weighted(stream: Array, weights: Array, count: int, normalizer: float) -> int:
    """An index drawn in proportion to the first `count` weights, whose sum is `normalizer`."""
    return scalar(sample(as_row(weights, count), real(draw_uniform(stream) * normalizer), word(0)))


@inline
def draw_greedy(stream: Array, values: Array, count: int, epsilon: float, weights: Array) -> int:
    """An epsilon-greedy choice among the first `count` values. `weights` is scratch."""
    normalizer = epsilon_greedy(as_row(values, count), real(epsilon), as_row(weights, count))
    return draw_weighted(stream, weights, count, scalar(normalizer))
