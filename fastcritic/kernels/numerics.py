"""Functions that would otherwise be library calls, which do not vectorise."""

import math

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.arithmetic import as_bits, from_bits, full, is_single, multiply_add, where
from fastcritic.kernels.simd.types import Ints, Reals

LN_2, LOG2_E = math.log(2), math.log2(math.e)

# Polynomials for 2**r on [-1/2, 1/2], highest power first and odd, each good to the last bit or two of its width.
_SINGLE_SERIES = (0.00132647269, 0.00967151266, 0.0555073374, 0.240222421, 0.693146978, 1.0)
_DOUBLE_SERIES = tuple(LN_2**power / math.factorial(power) for power in range(13, -1, -1))

# -u**5 + 0 u**4 + these is _HALF_POWER_SCALE * 2**-(u + 3/2) on [-2, -1], to the last bit or two of float32. Leaving
# the scale free, and shifting the range, each save one step of Horner's rule.
_HALF_POWER_SERIES = (-20.522477755, 60.051999321, -193.141799657, 273.239125277)
_HALF_POWER_SCALE = 774.9259643554688  # the value for 0, as float32 rounds it

SMALLEST_SINGLE, SMALLEST_DOUBLE = 2.0**-100, 2.0**-900


@inline
def _scaled(x: Reals, exponent: Ints) -> Reals:
    """x times a power of two, whose exponent is already shifted to its place in a float."""
    if len(x) == 1:  # the same bits, but a lone value need not wait for a trip through an integer register
        return x * from_bits(as_bits(full(x, 1.0)) + exponent)
    return from_bits(as_bits(x) + exponent)


@inline
def _exp2(x: Reals, series: tuple[float, ...], mantissa_bits: int) -> Reals:
    rounder = 1.5 * (1 << mantissa_bits)  # adding it leaves round(x) in the lowest bits
    shifted = x + rounder
    remainder = x + (rounder - shifted)
    # Odd and even powers apart, which halves the chain that a processor must wait on.
    square, odd, even = remainder * remainder, full(x, series[0]), full(x, series[1])
    for term in range(2, len(series), 2):
        odd, even = multiply_add(odd, square, series[term]), multiply_add(even, square, series[term + 1])
    power = multiply_add(odd, remainder, even)
    return _scaled(power, as_bits(shifted) << mantissa_bits)


@inline
def exp2(x: Reals) -> Reals:
    """2**x, where that is a normal number."""
    return _exp2(x, _SINGLE_SERIES, 23) if is_single(x) else _exp2(x, _DOUBLE_SERIES, 52)


@inline
def half_power_scale(like: Reals) -> float:
    """The constant factor in `half_power`, which cancels in a softmax."""
    return _HALF_POWER_SCALE if is_single(like) else 1.0


@inline
def half_power(x: Reals) -> Reals:
    """half_power_scale * 2**-x, for x of 0 or more, where that is a normal number."""
    if not is_single(x):
        return exp2(-x)
    shifted = x + 2.0**23  # which leaves round(x) in the lowest bits
    u = x + ((2.0**23 - 1.5) - shifted)
    power = -u
    for coefficient in _HALF_POWER_SERIES:
        power = multiply_add(power, u, coefficient)
    return _scaled(power, 0 - (as_bits(shifted) << 23))


@inline
def flush(x: Reals) -> Reals:
    """Zero for a value that is about to decay into the subnormals, where arithmetic is many times slower."""
    return where(abs(x) < (SMALLEST_SINGLE if is_single(x) else SMALLEST_DOUBLE), 0.0, x)
