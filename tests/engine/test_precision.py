"""Where float32 would mislead, where any float would, and the subnormals."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic.agents import ExpectedSarsa, QLearning
from fastcritic.domains.loading import load_domain
from fastcritic.engine import BackwardOptions, differentiate, simulate
from fastcritic.engine.precision import precision_of
from tests.twins.examples import EVERYTHING, certain_mdp, cohort_in, named_cohort, random_cohort

pytestmark = pytest.mark.usefixtures("use_lanes")

SINGLE = ExpectedSarsa(alpha=0.2, gamma=0.5, tau=1)
DOUBLE = SINGLE.replace(precision="float64")
both_widths = pytest.mark.parametrize("agent", [SINGLE, DOUBLE], ids=["float32", "float64"])


def count_subnormals(values, width):
    sizes = abs(np.array(values))
    return ((sizes > 0) & (sizes < np.finfo(width).smallest_normal)).sum()


@pytest.mark.parametrize("name", ["three-rooms", "hunger-thirst", "boxes"])
def test_the_defaults_run_in_float32(name):
    assert precision_of(named_cohort(load_domain(name), "simple", 1)).tables == "float32"


def test_a_fitness_total_past_2_to_the_24_is_exact():
    cohort = cohort_in(certain_mdp([0], 4097.0), SINGLE, 10_001, reward=0.0)
    assert precision_of(cohort).tables == "float32"
    assert simulate([cohort], EVERYTHING).fitness[0] == 4097 * 10_001


@pytest.mark.parametrize("learner", [ExpectedSarsa, QLearning])
def test_an_alpha_too_small_for_float32_still_learns(learner):
    out = simulate([cohort_in(certain_mdp([0], 2.0), learner(alpha=1e-9, gamma=0, initial_q=1), 1000)], EVERYTHING)
    assert_allclose((out.q[0] - 1).sum(), 1000 * 1e-9, rtol=1e-5)


@pytest.mark.parametrize("scale", [2.0**-140, 2.0**140])
def test_rewards_beyond_float32_scale_q_and_nothing_else(scale):
    plain = random_cohort(0, DOUBLE)
    scaled = dataclasses.replace(plain, rewards=plain.rewards * scale, agent=SINGLE.replace(tau=scale))
    expected, found = simulate([plain], EVERYTHING), simulate([scaled], EVERYTHING)
    assert_array_equal(found.trajectories, expected.trajectories)
    assert_array_equal(np.array(found.q) / scale, expected.q)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**140])
def test_fitness_beyond_float32_scales_the_gradient(scale):
    def gradient(fitness):
        out = differentiate([cohort_in(certain_mdp([0], fitness), SINGLE, 20, reward=0.1)])
        return out.rewards[0] * 2.0 ** out.halvings[0]

    assert_allclose(gradient(scale) / scale, gradient(1.0), rtol=1e-4)


@pytest.mark.parametrize("agent", [SINGLE, QLearning(), DOUBLE.replace(gamma=0.9, trace_decay=0.6)], ids=str)
def test_a_reward_that_overflows_q_is_flagged_and_spares_its_neighbours(agent):
    agent = agent.replace(gamma=0.9, precision="float64")
    cohorts = [cohort_in(certain_mdp([0], 1.0), agent, 500, reward=reward) for reward in (1e308, 1.0, -1e308)]
    out = simulate(cohorts, EVERYTHING)
    assert_array_equal(out.fitness, [np.nan, 500, np.nan])
    assert_array_equal(np.isnan(out.curves).all(axis=1), [True, False, True])
    if isinstance(agent, ExpectedSarsa):
        assert_array_equal(differentiate(cohorts).fitness, out.fitness)


@pytest.mark.parametrize("agent", [SINGLE, DOUBLE, DOUBLE.replace(gamma=0.9, trace_decay=0.6)], ids=str)
def test_values_that_decay_for_a_million_steps_reach_zero(agent):
    """Left alone they would stick among the subnormals, where alpha times a value rounds to nothing."""
    cohort = cohort_in(certain_mdp([0], 0.0), agent.replace(initial_q=1), 1_000_000)
    assert_array_equal(simulate([cohort], EVERYTHING).q, 0)


@both_widths
def test_adjoints_that_decay_leave_no_subnormal(agent):
    cohort = random_cohort(0, agent, steps=100_000, lifetimes=8)
    out = differentiate([cohort], BackwardOptions(initial_q=True, profile_points=100))
    assert count_subnormals(out.initial_q, precision_of(cohort).tables) == 0
    assert out.profile[np.isfinite(out.profile)].min() > np.log10(np.finfo(precision_of(cohort).tables).smallest_normal)
    assert np.isfinite(out.profile[:, -1]).all()


def test_adjoints_that_are_scaled_down_leave_no_subnormal():
    """One that the sweep is done with is scaled down again and again, and never renewed."""
    cohort = named_cohort(load_domain("three-rooms"), "simple", lifetimes=8)
    out = differentiate([cohort], BackwardOptions(form="corrected", initial_q=True))
    assert out.halvings.min() >= 128
    assert count_subnormals(out.initial_q, "float32") == 0
