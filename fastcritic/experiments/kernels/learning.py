"""The core's update, for one entry of a table."""

from fastcritic.experiments.kernels.single import real, scalar
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.tables import td_error, td_update


@inline
def backed_up(old: float, rate: float, payoff: float, discount: float, ahead: float) -> float:
    """`old`, moved towards payoff + discount * ahead."""
    error = td_error(real(old), real(payoff), real(discount), real(ahead))
    return scalar(td_update(real(old), real(rate), error))


@inline
def averaged(old: float, rate: float, target: float) -> float:
    return scalar(td_update(real(old), real(rate), real(target - old)))


@inline
def stretch_of(step: int, steps: int, points: int) -> int:
    """The point of a curve that a step, counted from 0, belongs to."""
    return ((step + 1) * points - 1) // steps
