import math

import numpy as np
import pytest
from scipy import stats

from fastcritic.engine.cohort import deal_environments
from fastcritic.evaluation.statistics import estimate, estimate_rows, estimates, sample_sizes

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
def test_one_environment_or_under_two_rounds_is_one_sample(environment):
    values = np.arange(9.0) ** 2 * np.sign(np.arange(9) - 4.0)
    symmetric = values - values[::-1]
    low, high = stats.ttest_1samp(symmetric, 0).confidence_interval()
    assert estimate(symmetric, environment) == pytest.approx((0, low, high, stats.sem(symmetric)))

    found, skew = estimate(values, environment), stats.skew(values, bias=False) / 3
    t = (found.mean - np.array([found.ci_low, found.ci_high])) / stats.sem(values)
    assert t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6 == pytest.approx(stats.t.ppf([0.975, 0.025], 8))


def test_a_partial_round_heeds_the_weights():
    deck, means = np.repeat(np.arange(7), [8, 7, 1, 1, 1, 1, 1]), np.array([0, 100, 40, 45, 50, 55, 60])
    rng = np.random.default_rng(0)
    environment = rng.permuted(np.tile(deck, (TRIALS, 6, 1)), axis=2).reshape(TRIALS, -1)[:, :110].ravel()
    sample = np.repeat(np.arange(TRIALS), 110)
    found = estimates(rng.normal(means[environment], 8), sample, environment, np.full(TRIALS, 20))
    assert 0.93 < np.mean((found.ci_low <= means[deck].mean()) & (means[deck].mean() <= found.ci_high)) < 0.97


def test_going_on_while_unsettled_covers_a_mean_that_rare_lifetimes_carry():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        values = rng.exponential(size=7_680) ** 2 + 2_000 * (rng.random(7_680) < 0.004)
        for size in (120, *sample_sizes(120)):
            if not (found := estimate_rows(values[None, :size])).unsettled(again=size > 120):
                break
        covered.append(found.ci_low <= 10 <= found.ci_high)
    assert 0.92 < np.mean(covered) < 0.98


def test_huge_values_have_an_interval_in_proportion():
    values = np.random.default_rng(0).exponential(size=20)
    assert estimate(1e200 * values) == pytest.approx([1e200 * figure for figure in estimate(values)])


def test_equal_values_give_an_interval_of_no_width():
    assert estimate(np.full(6, 3.0), np.arange(6) % 2) == (3, 3, 3, 0)


def test_one_value_has_no_interval():
    mean, *rest = estimate(np.array([3.0]))
    assert mean == 3
    assert np.isnan(rest).all()


@pytest.mark.parametrize("flag", [np.nan, np.inf])
def test_one_diverged_lifetime_spoils_the_estimate(flag):
    assert np.isnan(estimate(np.array([1.0, 2.0, flag]))).all()
