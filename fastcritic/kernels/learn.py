"""The temporal-difference update, which every learner makes."""

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import flush
from fastcritic.kernels.simd import Reals, multiply_add


@inline
def td_error(old: Reals, payoff: Reals, discount: Reals, value_ahead: Reals) -> Reals:
    return multiply_add(discount, value_ahead, payoff - old)


@inline
def td_update(old: Reals, rate: Reals, error: Reals) -> Reals:
    return flush(multiply_add(rate, error, old))
