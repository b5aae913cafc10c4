"""Functions that would otherwise be library calls, which do not vectorise."""

import math

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Reals, as_bits, from_bits, full, is_single, multiply_add, where

LOG2_E = math.log2(math.e)

# Polynomials for 2**r on [-1/2, 1/2], highest power first and odd, each good to the last bit or two of its width.
_SINGLE_SERIES = (0.00132647269, 0.00967151266, 0.0555073374, 0.240222421, 0.693146978, 1.0)
_DOUBLE_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(13, -1, -1))

SMALLEST_SINGLE, SMALLEST_DOUBLE = 2.0**-100, 2.0**-900


@inline
def _exp2(x: Reals, factor: Reals, series: tuple[float, ...], mantissa_bits: int) -> Reals:
    rounder = 1.5 * (1 << mantissa_bits)  # adding it leaves round(x) in the lowest bits
    shifted = multiply_add(x, factor, rounder)
    remainder = multiply_add(x, factor, rounder - shifted)
    # Odd and even powers apart, which halves the chain that a processor must wait on.
    square, odd, even = remainder * remainder, full(x, series[0]), full(x, series[1])
    for term in range(2, len(series), 2):
        odd, even = multiply_add(odd, square, series[term]), multiply_add(even, square, series[term + 1])
    power = multiply_add(odd, remainder, even)
    exponent = as_bits(shifted) << mantissa_bits
    if len(x) == 1:  # the same bits, but a lone value need not wait for a trip through an integer register
        return power * from_bits(as_bits(full(x, 1.0)) + exponent)
    return from_bits(as_bits(power) + exponent)


@inline
def exp2(x: Reals, factor: Reals | float = 1.0) -> Reals:
    """2**(x * factor), where that is a normal number."""
    return _exp2(x, factor, _SINGLE_SERIES, 23) if is_single(x) else _exp2(x, factor, _DOUBLE_SERIES, 52)


@inline
def flush(x: Reals) -> Reals:
    """Zero for a value that is about to decay into the subnormals, where arithmetic is many times slower."""
    return where(abs(x) < (SMALLEST_SINGLE if is_single(x) else SMALLEST_DOUBLE), 0.0, x)
