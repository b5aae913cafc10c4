import math

import numpy as np
import pytest
from scipy import stats

from fastcritic.engine import deal_environments
from fastcritic.stats import estimate

TRIALS = 1000  # so that a coverage of 95% is measured to about 0.7%


def intervals(size, means, spreads):
    """Over many experiments: how often the interval holds the true mean, and its mean half-width."""
    rng, index = np.random.default_rng(0), np.arange(size, dtype=np.uint64)
    covered, margins = [], []
    for seed in range(TRIALS):
        environment = deal_environments(len(means), np.full(size, seed, np.uint64), index)
        found = estimate(rng.normal(means[environment], spreads[environment]), environment)
        covered.append(found.ci_low <= means.mean() <= found.ci_high)
        margins.append(found.ci_high - found.mean)
    return np.mean(covered), np.mean(margins)


@pytest.mark.parametrize("size", [5, 12, 18, 24, 25, 30, 35, 126])
@pytest.mark.parametrize("between", [0, 10], ids=["alike", "far apart"])
def test_intervals_cover_the_true_mean(size, between):
    coverage, _ = intervals(size, between * np.linspace(-1.6, 1.6, 12), np.linspace(0.5, 2, 12))
    assert coverage > 0.925
    if size >= 24 and size % 12 == 0:
        assert coverage < 0.985  # with few lifetimes to an environment, Welch's degrees of freedom err on the safe side


def test_whole_rounds_take_the_spread_between_environments_out():
    _, margin = intervals(48, np.arange(12) * 1000.0, np.ones(12))
    assert margin == pytest.approx(2 / math.sqrt(48), rel=0.1)


@pytest.mark.parametrize("environment", [None, np.zeros(9, int), np.arange(9), np.arange(9) % 6])
def test_one_environment_or_under_two_rounds_gives_the_ordinary_t_interval(environment):
    values = np.random.default_rng(0).exponential(size=9)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(values, environment) == pytest.approx((values.mean(), low, high, stats.sem(values)))


def test_equal_values_give_an_interval_of_no_width():
    assert estimate(np.full(6, 3.0), np.arange(6) % 2) == (3, 3, 3, 0)


def test_one_value_has_no_interval():
    mean, *rest = estimate(np.array([3.0]))
    assert mean == 3
    assert np.isnan(rest).all()


@pytest.mark.parametrize("flag", [np.nan, np.inf])
def test_one_diverged_lifetime_spoils_the_estimate(flag):
    assert np.isnan(estimate(np.array([1.0, 2.0, flag]))).all()
