"""The step loop's update, for one entry of a table."""

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.one_lane import real, scalar
from fastcritic.kernels.tables import td_error, td_update


@inline
def td_updated(old: float, rate: float, reward: float, discount: float, next_value: float) -> float:
    """`old`, moved towards reward + discount * next_value."""
    error = td_error(real(old), real(reward), real(discount), real(next_value))
    return scalar(td_update(real(old), real(rate), error))


@inline
def averaged(old: float, rate: float, target: float) -> float:
    """`old`, moved towards `target` by the share `rate`."""
    return scalar(td_update(real(old), real(rate), real(target - old)))


@inline
def bin_of(step: int, steps: int, points: int) -> int:
    """The bin of a curve of `points` bins that a step, counted from 0, belongs to."""
    return ((step + 1) * points - 1) // steps
