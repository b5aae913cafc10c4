"""Means and 95% intervals, for lifetimes whose environments were dealt in shuffled rounds."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

# The most skewness of a mean, for its interval to be trusted. The first is Cochran's rule of 25 lifetimes for each
# squared skewness of a score. A sample that has failed it looks tamest when it has missed the tail, so it needs less.
_MOST_SKEW, _MOST_SKEW_AGAIN = 0.2, 0.1
FURTHER_STEPS = 4e9  # that settling a run's estimates may cost, however small the run was
_ROUGH_SKEW = 0.6
_GROWTH, _MOST_GROWTH = 4, 64


class Estimate(NamedTuple):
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
        return Estimate(*(float(getattr(self, name)[sample]) for name in Estimate._fields))

    def skewed(self, again: bool) -> NDArray[np.bool_]:
        """`again` says that lifetimes have been added already."""
        return abs(self.skew) > (_MOST_SKEW_AGAIN if again else _MOST_SKEW)

    @property
    def rough(self) -> NDArray[np.bool_]:
        """Whether one or two lifetimes carry the mean, which no correction makes up for."""
        return abs(self.skew) > _ROUGH_SKEW

    def unsettled(self, again: bool) -> NDArray[np.bool_]:
        """Whether more lifetimes are wanted: they are skewed, or all alike, as if others are rare."""
        return self.skewed(again) | (self.standard_error == 0)


def estimate(values: NDArray[Any], environment: NDArray[np.int64] | None = None, round_size: int = 0) -> Estimate:
    """The plain mean, with its interval. Pass paired differences to compare two critics. See `estimates`."""
    return estimate_rows(np.asarray(values)[None], environment, round_size).at(0)


def estimate_rows(rows: NDArray[Any], environment: NDArray[np.int64] | None = None, round_size: int = 0) -> Estimates:
    """For each row of values of the same lifetimes."""
    count, size = rows.shape
    strata = np.zeros(size, np.int64) if environment is None else environment
    return estimates(
        rows.ravel(), np.repeat(np.arange(count), size), np.tile(strata, count), np.full(count, round_size)
    )


def estimates(
    values: NDArray[Any], sample: NDArray[np.int64], environment: NDArray[np.int64], round_size: NDArray[np.int64]
) -> Estimates:
    """The mean of each sample, with a t interval that is corrected for skewness (Hall 1992).

    Whole rounds visit every environment as often as its weight says, so only the spread within environments adds
    error to them. The spread between environments enters through a last, partial round. With under two rounds the two
    cannot be told apart, and the sample is taken as one.

    Args:
        values, sample, environment: One entry a lifetime. Samples are numbered from 0.
        round_size: One entry a sample. 0 stands for the number of environments that it has.
    """
    n_samples, values = len(round_size), values.astype(float)
    size = np.bincount(sample, minlength=n_samples)
    with np.errstate(all="ignore"):
        mean = np.bincount(sample, values, n_samples) / size
        mean = np.where(np.isfinite(mean), mean, np.nan)
        # From one of the sample's own values, so that equal ones have no spread; and scaled, so that cubes are finite.
        origin, scale = np.zeros(n_samples), np.zeros(n_samples)
        origin[sample] = values
        shifted = values - origin[sample]
        np.maximum.at(scale, sample, abs(shifted))
        strata = _Strata(shifted / np.where(scale > 0, scale, 1)[sample], sample, environment.astype(np.int64), size)
        variance, freedom, third = strata.moments_of_mean(round_size)
        error = np.where(np.isnan(mean), np.nan, np.sqrt(variance) * scale)
        skew, reach = np.where(variance == 0, 0.0, third / variance**1.5), stdtrit(freedom, 0.975)
        low, high = (np.where(error == 0, mean, mean - error * _hall(end, skew)) for end in (reach, -reach))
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
    """The lifetimes of one sample in one environment."""

    def __init__(
        self, values: NDArray[np.float64], sample: NDArray[np.int64], environment: NDArray[np.int64], size: NDArray[Any]
    ) -> None:
        width = int(environment.max(initial=0)) + 1
        keys, stratum, count = np.unique(sample * width + environment, return_inverse=True, return_counts=True)
        if width > 1 and (count < 2).any():
            pooled = np.isin(sample, keys[count < 2] // width)
            keys, stratum, count = np.unique(
                sample * width + environment * ~pooled, return_inverse=True, return_counts=True
            )
        self.sample, self.count, self.size = keys // width, count, size
        self.mean = np.bincount(stratum, values) / count
        deviation = values - self.mean[stratum]
        squares = deviation**2
        self.variance = np.bincount(stratum, squares) / (count - 1)
        cubes = np.bincount(stratum, squares * deviation)
        self.third = np.where(count > 2, cubes * count / (count - 1) / (count - 2), 0.0)  # the cumulant, unbiased

    def _sum(self, terms: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.sample, terms, len(self.size))

    def moments_of_mean(self, round_size: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Each sample mean's variance, that figure's degrees of freedom (Satterthwaite), and its third cumulant."""
        size, weight, noise = self.size.astype(float), self.count / self.size[self.sample], self.variance / self.count
        n_strata = self._sum(np.ones(len(weight)))
        rounds = np.where((round_size > 0) & (n_strata > 1), round_size, n_strata)
        extra = size % rounds
        partial = np.where(extra > 0, extra * (rounds - extra) / (rounds - 1), 0.0) / size**2  # drawn with no return
        apart = self.mean - self._sum(weight * self.mean)[self.sample]
        between = np.maximum(self._sum(weight * apart**2 - weight * (1 - weight) * noise), 0.0)
        within = weight**2 * noise
        variance = self._sum(within) + partial * between
        doubt = self._sum(within**2 / (self.count - 1)) + 2 * partial**2 * self._sum((weight * apart) ** 2 * noise)
        return variance, np.minimum(variance**2 / doubt, 1e9), self._sum(self.count * self.third) / size**3
