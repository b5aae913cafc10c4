"""Means and 95% intervals for lifetimes whose environments were dealt in shuffled whole rounds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    ci_low: float
    ci_high: float
    standard_error: float


def estimate(
    values: NDArray[np.float64], environment: NDArray[np.int64] | None = None, round_size: int = 0
) -> Estimate:
    """The plain mean, with a t interval. Pass paired differences to compare two critics.

    Whole rounds visit every environment equally, so only the spread within environments adds error to them.
    The spread between environments enters through a last, partial round. With under two rounds the two
    cannot be told apart, and the interval is the ordinary, wider one. `round_size` is needed only where
    environments have unequal weights.
    """
    size = len(values)
    if not np.isfinite(values).all():
        return Estimate(math.nan, math.nan, math.nan, math.nan)
    mean = float(values.mean())
    if size < 2:
        return Estimate(mean, math.nan, math.nan, math.nan)
    _, stratum, counts = np.unique(
        np.zeros(size) if environment is None else environment, return_inverse=True, return_counts=True
    )
    if counts.min() < 2:
        return estimate(values)

    means = np.bincount(stratum, values) / counts
    within = np.bincount(stratum, (values - means[stratum]) ** 2) / (counts - 1)
    parts, freedoms = counts * within / size**2, counts - 1
    round_size = round_size or len(counts)
    if len(counts) > 1 and (extra := size % round_size):
        between = max(0.0, means.var(ddof=1) - (within / counts).mean())
        parts = np.append(parts, extra * (1 - extra / round_size) * between / size**2)
        freedoms = np.append(freedoms, len(counts) - 1)
    variance = parts.sum()
    if variance == 0:
        return Estimate(mean, mean, mean, 0.0)
    freedom = 1 / ((parts / variance) ** 2 / freedoms).sum()  # Welch and Satterthwaite
    error = math.sqrt(variance)
    margin = float(stdtrit(freedom, 0.975)) * error
    return Estimate(mean, mean - margin, mean + margin, error)
