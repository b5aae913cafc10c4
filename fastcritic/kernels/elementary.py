"""Logarithms, powers and the digamma function on lane values, for signals and learners."""

import numpy as np

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import LN_2, LOG2_E, exp2, flush
from fastcritic.kernels.simd import arithmetic
from fastcritic.kernels.simd.arithmetic import convert, full, is_single, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.types import Mask, Reals

_SINGLE_ROOT_HALF, _DOUBLE_ROOT_HALF = 0x3F3504F3, 0x3FE6A09E667F3BCD  # the bits of sqrt(1/2)

# 2 atanh(s) / s in powers of s**2, and digamma(x + 1/2) - log(x) in powers of 1 / x**2; highest power first.
_SINGLE_ATANH, _DOUBLE_ATANH = (tuple(2 / (2 * k + 1) for k in reversed(range(terms))) for terms in (5, 11))
_DOUBLE_DIGAMMA = (8191 / 98304, -1414477 / 67092480, 511 / 67584, -127 / 30720, 31 / 8064, -7 / 960, 1 / 24)
_SINGLE_DIGAMMA = _DOUBLE_DIGAMMA[-4:]


@inline
def polynomial(x: Reals, coefficients: tuple[float, ...]) -> Reals:
    """By Horner's rule, with the highest power first."""
    total = full(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = multiply_add(total, x, coefficient)
    return total


@inline
def _log(x: Reals, rest: Reals, series: tuple[float, ...], root_half: int, mantissa_bits: int, bias: int) -> Reals:
    """log(x + rest), where `rest` is below the last bit of x."""
    shifted = arithmetic.as_bits(x) + ((bias << mantissa_bits) - root_half)
    exponent = convert(convert(shifted >> mantissa_bits, np.uint32), x) - bias
    mantissa = arithmetic.from_bits((shifted & ((1 << mantissa_bits) - 1)) + root_half)
    s = (mantissa - 1.0 + where(exponent == 0.0, rest, 0.0)) / (mantissa + 1.0)
    return multiply_add(exponent, LN_2, s * polynomial(s * s, series))


@inline
def _log_of_sum(x: Reals, rest: Reals) -> Reals:
    if is_single(x):
        return _log(x, rest, _SINGLE_ATANH, _SINGLE_ROOT_HALF, 23, 127)
    return _log(x, rest, _DOUBLE_ATANH, _DOUBLE_ROOT_HALF, 52, 1023)


@inline
def log(x: Reals) -> Reals:
    """The natural logarithm.

    Args:
        x: A value above 0.

    Returns:
        log(x). At 0, that of the smallest normal number, or near it.
    """
    return _log_of_sum(x, full(x, -0.0))


@inline
def log1p(x: Reals) -> Reals:
    """The logarithm of a number near 1.

    Args:
        x: A value above -1.

    Returns:
        log(1 + x).
    """
    rounded = x + 1.0
    return _log_of_sum(rounded, x - (rounded - 1.0))


@inline
def exp(x: Reals) -> Reals:
    """The exponential.

    Args:
        x: Any value.

    Returns:
        e**x; 0 where that is negligible, and large but finite where it would overflow.
    """
    limit = 60.0 if is_single(x) else 600.0
    return where(x < -limit, 0.0, exp2(minimum(maximum(-limit, x), limit + 20.0) * LOG2_E))


@inline
def power(x: Reals, exponent: Reals) -> Reals:
    """A real power.

    Args:
        x: A value of 0 or more.
        exponent: A value above 0.

    Returns:
        x**exponent.
    """
    return where(x > 0.0, exp(exponent * log(x)), 0.0)


@inline
def _digamma_rest(x: Reals, series: tuple[float, ...], terms: int) -> Reals:
    """digamma(x + 1) - log(x + terms + 1/2). The recurrence moves x up to where the series is good."""
    above, below = full(x, 1.0), x + 1.0
    for k in range(2, terms + 1):
        above, below = multiply_add(above, x + k, below), below * (x + k)
    square = (x + (terms + 0.5)) * (x + (terms + 0.5))
    shared = 1.0 / (below * square)  # one division serves both fractions
    return shared * multiply_add(below, polynomial(shared * below, series), -above * square)


@inline
def _dirichlet_gain(part: Reals, whole: Reals, series: tuple[float, ...], terms: int) -> Reals:
    shift = terms + 0.5
    logarithms = log1p(shift * (whole - part) / (part * (whole + shift)))
    return logarithms + (_digamma_rest(part, series, terms) - _digamma_rest(whole, series, terms))


@inline
def dirichlet_gain(part: Reals, whole: Reals) -> Reals:
    """log(whole / part) + digamma(part + 1) - digamma(whole + 1), arranged so that no large terms cancel."""
    if is_single(part):
        return _dirichlet_gain(part, whole, _SINGLE_DIGAMMA, 3)
    return _dirichlet_gain(part, whole, _DOUBLE_DIGAMMA, 8)


@inline
def log_of_compound(x: Reals) -> Reals:
    """x log(1 + 1 / x), for x above 0. From 2 up, a short series needs no logarithm."""
    s = 1.0 / (2.0 * x + 1.0)
    near = x * s * (polynomial(s * s, _SINGLE_ATANH) if is_single(x) else polynomial(s * s, _DOUBLE_ATANH))
    return where(x < 2.0, x * log1p(1.0 / x), near) if arithmetic.any_lane(x < 2.0) else near


@inline
def towards(old: Reals, target: Reals, rate: Reals) -> Reals:
    """The delta rule.

    Args:
        old: A running estimate.
        target: What it moves towards.
        rate: The step size.

    Returns:
        old + rate * (target - old).
    """
    return flush(multiply_add(rate, target - old, old))


@inline
def one_where(mask: Mask, like: Reals) -> Reals:
    """A condition as a number.

    Args:
        mask: The condition.
        like: Any value of the type wanted.

    Returns:
        1 where it holds, and otherwise 0.
    """
    return where(mask, full(like, 1.0), 0.0)
