import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastcritic.errors import InputError
from fastcritic.mdp import RESTART
from fastcritic.solvers import average_reward, best_rate, discounted_values
from tests.twins import solvers as twin
from tests.twins.examples import certain_mdp, random_mdp, seeds

chances = st.sampled_from([0.0, 0.2])


def small_mdp(seed, **traits):
    return random_mdp(np.random.default_rng(seed), n_actions=2, **traits)


small_mdps = st.builds(small_mdp, seeds, n_states=st.integers(1, 5), terminal=chances, jumps=chances)


@pytest.mark.parametrize(
    ("mdp", "value", "rate"),
    [
        (certain_mdp([0], 1.0), 10, 1),
        (certain_mdp([0], 0.0), 0, 0),
        (certain_mdp([0], 1.0, time_limit=5), 10, 1),
        (certain_mdp([0], -1.0, terminated=True), -1, -1),
        (certain_mdp([1, 0], [0.0, 1.0]), 0.9 / (1 - 0.81), 1 / 2),
        (certain_mdp([1, RESTART], [0.0, 1.0]), 0.9 / (1 - 0.81), 1 / 2),
        (certain_mdp([1, 1], [0.0, 1.0], terminated=[False, True]), 0.9, 1 / 2),
        (certain_mdp([1, 1], [0.0, 1.0], time_limit=4), 9, 3 / 4),
        (certain_mdp([1, 1], [0.0, 1.0], time_limit=1), 9, 0),
        (certain_mdp([[1, 2, 2, 2], [1] * 4, [2] * 4], [[500, 0, 0, 0], [1] * 4, [2] * 4]), 509, 2),
        (certain_mdp([0, 1], [1.0, 5.0]), 10, 1),
    ],
    ids=[
        "endless",
        "unpaid",
        "time limit",
        "terminal",
        "periodic",
        "jump",
        "episodes of two",
        "a late start in each episode",
        "cut off before any pay",
        "a choice that is for ever",
        "a better state out of reach",
    ],
)
def test_closed_forms(mdp, value, rate):
    assert discounted_values(mdp, 0.9).states[0] == pytest.approx(value, abs=1e-7)
    assert best_rate(mdp) == pytest.approx(rate, abs=1e-7)


def test_a_reward_further_away_than_one_round_of_sweeps():
    corridor = certain_mdp([*range(1, 300), RESTART], [0.0] * 299 + [1.0])
    assert discounted_values(corridor, 0.99).states[0] == pytest.approx(0.99**299 / (1 - 0.99**300))
    assert best_rate(corridor, effort=1e9) == pytest.approx(1 / 300, rel=1e-5)


@given(small_mdps, st.sampled_from([0, 0.5, 0.9, 0.999]))
def test_discounted_values_equal_the_best_of_all_policies(mdp, gamma):
    expected, found = twin.action_values(mdp, gamma)[mdp.reachable], discounted_values(mdp, gamma)
    assert_allclose(found.actions[mdp.reachable], expected, atol=1e-8)
    assert_allclose(found.states[mdp.reachable], expected.max(axis=1), atol=1e-8)


@given(small_mdps)
def test_the_gain_equals_the_best_of_all_policies(mdp):
    assert average_reward(mdp).gain == pytest.approx(twin.gain(mdp), abs=1e-7)


@given(st.builds(small_mdp, seeds, n_states=st.just(2), terminal=chances, jumps=chances, time_limit=st.integers(1, 4)))
def test_the_rate_under_a_time_limit_equals_the_best_of_all_plans(mdp):
    assert best_rate(mdp) == pytest.approx(twin.gain_under_time_limit(mdp), abs=1e-10)


def test_advantages_are_the_limit_of_discounted_ones():
    mdp = small_mdp(0, jumps=0.2)
    q = twin.action_values(mdp, 1 - 1e-7)
    assert_allclose(average_reward(mdp).advantage, q - q.max(axis=1, keepdims=True), atol=1e-5)


def test_another_payoff_can_stand_in_for_fitness():
    mdp = small_mdp(0)
    payoffs = 2 * mdp.fitness + 1
    assert_allclose(discounted_values(mdp, 0.9, payoffs).actions, 2 * twin.action_values(mdp, 0.9) + 10)
    assert average_reward(mdp, payoffs=payoffs).gain == pytest.approx(2 * twin.gain(mdp) + 1)


@pytest.mark.parametrize("time_limit", [None, 100])
def test_a_rate_that_would_be_slow_to_find_is_left_out(time_limit):
    assert best_rate(small_mdp(0, time_limit=time_limit), effort=100) is None


@pytest.mark.parametrize("gamma", [1, -0.1, np.nan])
def test_a_bad_gamma_is_refused(gamma):
    with pytest.raises(InputError, match=r"gamma should be in \[0, 1\)"):
        discounted_values(small_mdp(0), gamma)
