"""Lifetimes whose outcome is known on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from fastcritic.agents import Decay, ExpectedSarsa, QLearning
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.engine import simulate
from tests.twins.examples import EVERYTHING, certain_mdp, cohort_in, random_mdp

pytestmark = pytest.mark.usefixtures("use_lanes")

both_learners = pytest.mark.parametrize(
    "agent",
    [ExpectedSarsa(alpha=0.5, gamma=0.9, tau=100), QLearning(alpha=0.5, gamma=0.9, epsilon=1)],
    ids=["sarsa", "q-learning"],
)


def run(*arguments, **settings):
    return simulate([cohort_in(*arguments, **settings)], EVERYTHING)


@both_learners
@pytest.mark.parametrize(
    ("mdp", "value", "episodes"),
    [
        (certain_mdp([0], 1.0), 10, 0),
        (certain_mdp([0], 1.0, time_limit=5), 10, 1000),
        (certain_mdp([RESTART], 1.0), 10, 5000),
        (certain_mdp([0], 1.0, terminated=True), 1, 5000),
        (certain_mdp([0], 1.0, terminated=True, time_limit=1), 1, 5000),
    ],
    ids=["endless", "time limit", "jump", "terminal", "terminal at the time limit"],
)
def test_only_a_terminal_step_ends_bootstrapping(agent, mdp, value, episodes):
    out = run(mdp, agent, 5000)
    assert_allclose(out.q[0], value, rtol=1e-4)
    assert (out.fitness[0], out.episodes[0]) == (5000, episodes)


@both_learners
def test_a_time_limit_bootstraps_from_the_state_that_was_reached(agent):
    out = run(certain_mdp([1, 1], 1.0, time_limit=1), agent, 500, initial_q=np.array([[0.0] * 4, [7.0] * 4]))
    assert_allclose(out.q[0], [[1 + 0.9 * 7] * 4, [7] * 4], rtol=1e-6)
    assert_array_equal(out.visits[0], [500, 0])


@pytest.mark.parametrize("precision", ["auto", "float64"])
@pytest.mark.parametrize(
    ("row", "tau", "mean"), [((1000, 999), 1, 999.7310586), ((-1000, -1000), 1, -1000), ((1, 0), 1e-6, 1)]
)
def test_the_target_is_the_softmax_mean_of_extreme_rows(row, tau, mean, precision):
    agent, table = ExpectedSarsa(alpha=1, gamma=1, tau=tau, precision=precision), [[0] * 4, [*row, -2000, -2000]]
    out = run(certain_mdp([1, 1], 0.0), agent, 1, initial_q=np.array(table, float))
    assert out.q[0][0].sum() == pytest.approx(mean, rel=1e-7)


@pytest.mark.parametrize(
    ("agent", "shares"),
    [
        (QLearning(gamma=0, epsilon=0), [1, 0, 1, 1]),
        (QLearning(gamma=0, epsilon=0.4), [3, 1, 3, 3]),
        (ExpectedSarsa(gamma=0, tau=1), [np.e, 1, np.e, np.e]),
    ],
)
def test_actions_are_taken_as_often_as_the_policy_says(agent, shares):
    values, shares = np.array([[1.0, 0, 1, 1]]), np.array(shares) / sum(shares)
    [actions] = run(certain_mdp([0], values), agent, 30_001, initial_q=values).trajectories
    counts = np.bincount(actions[1:])
    assert_array_equal(counts > 0, shares > 0)
    assert chisquare(counts[shares > 0], 30_000 * shares[shares > 0]).pvalue > 1e-3


def test_starts_first_actions_and_outcomes_are_as_likely_as_the_tables_say():
    mdp = random_mdp(np.random.default_rng(0), widest=20)
    expected = 10_000 * mdp.start[mdp.row // 4] / 4 * mdp.probability
    counts = np.bincount(np.ravel(run(mdp, QLearning(), 1, 10_000).trajectories), minlength=len(expected))
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_q_learning_finds_the_optimal_values():
    rng = np.random.default_rng(0)
    mdp = certain_mdp(rng.integers(-1, 4, (4, 4)), rng.normal(size=(4, 4)), rng.random((4, 4)) < 0.2)
    [q] = run(mdp, QLearning(alpha=1, gamma=0.9, epsilon=1, precision="float64"), 50_000).q
    assert mdp.reachable.all()
    assert_allclose(q, discounted_values(mdp, 0.9).actions, atol=1e-8)


def test_a_harmonic_alpha_averages_the_rewards():
    n = 30
    mdp = certain_mdp([0], 1.0)
    agent = QLearning(alpha=Decay(start=1 / 2, end=1 / (n + 2), shape="harmonic"), gamma=0, precision="float64")
    out = run(mdp, agent.replace(epsilon=0), n)
    assert out.q[0].sum() == pytest.approx(n / (n + 1), rel=1e-12)  # n rewards of 1, and the initial 0


def test_a_reward_flows_back_along_the_trace_until_the_cut_off():
    corridor = certain_mdp([*range(1, 12), 0], [0.0] * 11 + [1.0])
    agent = ExpectedSarsa(alpha=0.3, gamma=0.8, trace_decay=0.625, trace_cutoff=0.003, precision="float64")
    [q] = run(corridor, agent, 12).q
    assert_allclose(q.sum(axis=1)[::-1], [0.3 * 0.5**age for age in range(9)] + [0] * 3)
