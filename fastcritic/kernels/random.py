"""A random stream for each lifetime: SFC32 (Doty-Humphrey), seeded by the SplitMix64 hash of (seed, index)."""

from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.arithmetic import convert, where
from fastcritic.kernels.simd.types import Ints, Mask, Reals

GOLDEN, _FIRST_MIX, _SECOND_MIX = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_LATTICE = np.uint32(1812433253)  # over 2**32, its continued fraction has only 1s and 2s: a very even lattice


class Stream(NamedTuple):
    """The state of the generator."""

    a: Ints
    b: Ints
    c: Ints
    counter: Ints


@inline
def scramble(word: Ints) -> Ints:
    """A one-to-one hash of 64 bits."""
    word = word + GOLDEN
    word = (word ^ (word >> 30)) * _FIRST_MIX
    word = (word ^ (word >> 27)) * _SECOND_MIX
    return word ^ (word >> 31)


@inline
def new_stream(seed: Ints, index: Ints) -> Stream:
    """One-to-one in (seed, index), so no two lifetimes start from the same state."""
    first = scramble(scramble(seed) + index)
    second = scramble(first ^ scramble(index))
    word = np.uint32
    return Stream(convert(first, word), convert(first >> 32, word), convert(second, word), convert(second >> 32, word))


@inline
def side_stream(stream: Stream, purpose: int) -> Stream:
    """Fresh draws that spend none of the lifetime's own, so two critics' lifetimes keep the same draws."""
    a, b, c, counter = stream
    seed = convert(a, np.uint64) << 32 | convert(b + purpose, np.uint64)
    return new_stream(seed, convert(c, np.uint64) << 32 | convert(counter, np.uint64))


@inline
def draw_bits(stream: Stream) -> tuple[Stream, Ints]:
    """The stream one step on, and 32 random bits."""
    a, b, c, counter = stream
    bits = a + b + counter
    return Stream(b ^ (b >> 9), c + (c << 3), ((c << 21) | (c >> 11)) + bits, counter + 1), bits


@inline
def draw_bits_where(mask: Mask, stream: Stream) -> tuple[Stream, Ints]:
    """Only the masked lanes spend a draw, so a lifetime never feels its neighbours."""
    moved, bits = draw_bits(stream)
    a, b, c = where(mask, moved.a, stream.a), where(mask, moved.b, stream.b), where(mask, moved.c, stream.c)
    return Stream(a, b, c, where(mask, moved.counter, stream.counter)), bits


@inline
def next_lattice_point(bits: Ints) -> Ints:
    """Another draw out of the same bits. Over all values, a draw and its next two points fill the cube as an even
    lattice, so any three outcomes that they pick come together with the product of their chances."""
    return bits * _LATTICE


@inline
def uniform(bits: Ints, like: Reals) -> Reals:
    """In [0, 1). 24 bits for either width, so that both see the same draws."""
    return convert(bits >> 8, like) * 2.0**-24
