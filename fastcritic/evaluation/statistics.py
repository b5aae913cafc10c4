"""Means and 95% intervals, for lifetimes whose environments were dealt in shuffled rounds."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

# The largest skewness of a mean whose interval is trusted. The first is Cochran's rule of 25 lifetimes for each squared
# skewness of a score. A sample that failed it once looks least skewed if it has missed the tail, so its limit is lower.
_MOST_SKEW, _MOST_SKEW_AGAIN = 0.2, 0.1
FURTHER_STEPS = 4e9  # the steps that may be spent on added lifetimes, however small the run was
_ROUGH_SKEW = 0.6
_GROWTH, _MOST_GROWTH = 4, 64


class Estimate(NamedTuple):
    """A mean with its 95% confidence interval.

    Attributes:
        mean: The sample mean. NaN if any value is not finite.
        ci_low: The lower end of the interval.
        ci_high: The upper end.
        standard_error: That of the mean.
    """

    mean: float
    ci_low: float
    ci_high: float
    standard_error: float


class Estimates(NamedTuple):
    """An `Estimate` for each of several samples, and the skewness of each mean."""

    mean: NDArray[np.float64]
    ci_low: NDArray[np.float64]
    ci_high: NDArray[np.float64]
    standard_error: NDArray[np.float64]
    skew: NDArray[np.float64]

    def at(self, sample: int) -> Estimate:
        """The estimate of one sample."""
        return Estimate(*(float(getattr(self, name)[sample]) for name in Estimate._fields))

    def skewed(self, again: bool) -> NDArray[np.bool_]:
        """Whether each mean is too skewed for its interval. `again` says that lifetimes were added already."""
        return abs(self.skew) > (_MOST_SKEW_AGAIN if again else _MOST_SKEW)

    @property
    def rough(self) -> NDArray[np.bool_]:
        """Whether one or two lifetimes carry the mean, which no correction makes up for."""
        return abs(self.skew) > _ROUGH_SKEW

    def unsettled(self, again: bool) -> NDArray[np.bool_]:
        """Whether each sample needs more lifetimes: its values are skewed, or all equal, as if others are rare."""
        return self.skewed(again) | (self.standard_error == 0)


def estimate(values: NDArray[Any], environment: NDArray[np.int64] | None = None, round_size: int = 0) -> Estimate:
    """The mean of one sample, with its interval. The arguments are as for `estimates`."""
    return estimate_rows(np.asarray(values)[None], environment, round_size).at(0)


def estimate_rows(rows: NDArray[Any], environment: NDArray[np.int64] | None = None, round_size: int = 0) -> Estimates:
    """The estimates of several samples from the same lifetimes, one a row. See `estimates`."""
    count, size = rows.shape
    strata = np.zeros(size, np.int64) if environment is None else environment
    sample = np.repeat(np.arange(count), size)
    return estimates(rows.ravel(), sample, np.tile(strata, count), np.full(count, round_size))


def estimates(
    values: NDArray[Any], sample: NDArray[np.int64], environment: NDArray[np.int64], round_size: NDArray[np.int64]
) -> Estimates:
    """The mean of each sample, with a t interval that is corrected for skewness (Hall 1992).

    Whole rounds visit every environment as often as its weight says, so only the spread within environments adds
    error to them. The spread between environments enters through a last, partial round. With under two rounds the two
    cannot be told apart, and the sample is taken as one.

    Args:
        values: One for each lifetime.
        sample: The sample that each lifetime belongs to, numbered from 0.
        environment: The environment of each lifetime.
        round_size: The lifetimes in a round, for each sample. 0 stands for the number of environments that it has.
    """
    n_samples, values = len(round_size), values.astype(float)
    size = np.bincount(sample, minlength=n_samples)
    with np.errstate(all="ignore"):
        mean = np.bincount(sample, values, n_samples) / size
        mean = np.where(np.isfinite(mean), mean, np.nan)
        # Shift by one of the sample's values, so that equal ones have no spread. Scale, so that cubes stay finite.
        origin, scale = np.zeros(n_samples), np.zeros(n_samples)
        origin[sample] = values
        shifted = values - origin[sample]
        np.maximum.at(scale, sample, abs(shifted))
        scaled = shifted / np.where(scale > 0, scale, 1)[sample]
        variance, freedom, third = _Strata(scaled, sample, environment.astype(np.int64)).moments(size, round_size)
        error = np.where(np.isnan(mean), np.nan, np.sqrt(variance) * scale)
        skew = np.where(variance == 0, 0.0, third / variance**1.5)
        quantile = stdtrit(freedom, 0.975)
        low, high = (np.where(error == 0, mean, mean - error * _hall(end, skew)) for end in (quantile, -quantile))
    return Estimates(mean, low, high, error, skew)


def sample_sizes(first: int, most: float = math.inf) -> Iterator[int]:
    """The numbers of lifetimes to go on to, in turn, while an estimate is unsettled. Each is a multiple of `first`."""
    times, most_times = 1, int(min(most / first, _MOST_GROWTH))
    while times < most_times:
        times = min(times * _GROWTH, most_times)
        yield first * times


def _hall(quantile: NDArray[np.float64], skew: NDArray[np.float64]) -> NDArray[np.float64]:
    """The t for which t + skew t^2 / 3 + skew^2 t^3 / 27 + skew / 6, which has no skewness, is `quantile`."""
    shifted = quantile - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return 3 * shifted / (root**2 + root + 1)


class _Strata:
    """The count, mean, variance and third cumulant of each stratum: the lifetimes of one sample in one environment."""

    def __init__(self, values: NDArray[np.float64], sample: NDArray[np.int64], environment: NDArray[np.int64]) -> None:
        width = int(environment.max(initial=0)) + 1
        keys, stratum, count = np.unique(sample * width + environment, return_inverse=True, return_counts=True)
        if width > 1 and (count < 2).any():
            pooled = np.isin(sample, keys[count < 2] // width)  # a sample with a stratum of one is not stratified
            environment = np.where(pooled, 0, environment)
            keys, stratum, count = np.unique(sample * width + environment, return_inverse=True, return_counts=True)
        self.sample, self.count = keys // width, count
        self.mean = np.bincount(stratum, values) / count
        deviation = values - self.mean[stratum]
        squares = deviation**2
        self.variance = np.bincount(stratum, squares) / (count - 1)
        cubes = np.bincount(stratum, squares * deviation)
        self.third = np.where(count > 2, cubes * count / (count - 1) / (count - 2), 0.0)  # the cumulant, unbiased

    def moments(self, size: NDArray[Any], round_size: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
        """Each sample mean's variance, that figure's degrees of freedom (Satterthwaite), and its third cumulant."""
        total = functools.partial(np.bincount, self.sample, minlength=len(size))  # over the strata of each sample
        size = size.astype(float)
        weight = self.count / size[self.sample]
        noise = self.variance / self.count
        n_strata = total(np.ones(len(weight)))
        rounds = np.where((round_size > 0) & (n_strata > 1), round_size, n_strata)
        extra = size % rounds
        partial = np.where(extra > 0, extra * (rounds - extra) / (rounds - 1), 0.0) / size**2  # without replacement
        apart = self.mean - total(weight * self.mean)[self.sample]
        between = np.maximum(total(weight * apart**2 - weight * (1 - weight) * noise), 0.0)
        within = weight**2 * noise
        variance = total(within) + partial * between
        denominator = total(within**2 / (self.count - 1)) + 2 * partial**2 * total((weight * apart) ** 2 * noise)
        return variance, np.minimum(variance**2 / denominator, 1e9), total(self.count * self.third) / size**3
