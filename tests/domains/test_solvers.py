import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastcritic as fc
from fastcritic._support.errors import InputError
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.solvers import (
    average_reward,
    best_rate,
    best_return,
    best_total,
    discounted,
    discounted_values,
    elimination,
)
from tests.twins import pitfalls
from tests.twins import solvers as twin
from tests.twins.examples import awkward_world, certain_mdp, random_mdp, seeds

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


@pytest.mark.parametrize("time_limit", [None, 100])
def test_a_rate_that_would_be_slow_to_find_is_left_out(time_limit):
    assert best_rate(small_mdp(0, time_limit=time_limit), effort=100) is None


@pytest.mark.parametrize("gamma", [1, -0.1, np.nan])
def test_a_bad_gamma_is_refused(gamma):
    with pytest.raises(InputError, match=r"gamma should be in \[0, 1\)"):
        discounted_values(small_mdp(0), gamma)


@pytest.mark.parametrize("method", ["Gauss-Seidel", "value iteration", "policy iteration"])
@pytest.mark.parametrize("gamma", [0.5, 0.99])
def test_each_method_equals_exact_policy_iteration_in_every_state(monkeypatch, method, gamma):
    if method != "Gauss-Seidel":
        monkeypatch.setattr(discounted, "_FIRST_EFFORT", 0)
        monkeypatch.setattr(discounted, "_FIRST_PASSES", 1)
        monkeypatch.setattr(elimination, "elimination_effort", lambda model: 1e12 * (method == "value iteration"))
    for seed in range(20):
        [mdp] = awkward_world(seed).environments
        (q, sizes), found = twin.exact_action_values(mdp, gamma), discounted_values(mdp, gamma)
        states = np.arange(mdp.n_states)
        allowed = 1e-10 * sizes[states, q.argmax(axis=1)] + 1e-290
        assert (abs(found.states - q.max(axis=1)) <= allowed).all()
        assert (q.max(axis=1) - q[states, found.policy] <= allowed).all()


def test_a_huge_fine_blurs_no_other_value():
    solved = fc.solve(pitfalls.long_walk())
    assert solved.start_value == pytest.approx(452.0437, abs=1e-4)
    assert set(solved.table()["action"]) == {"walk"}
    assert solved.ceiling / solved.steps == pytest.approx(12.5)
    assert best_rate(solved.domain.environments[0]) == pytest.approx(12.5)


def test_a_state_out_of_reach_has_its_value_too():
    assert discounted_values(certain_mdp([0, 1], [1.0, 2.0]), 0.99).states == pytest.approx([100, 200])


@pytest.mark.parametrize(
    ("cells", "gamma", "cost"), [(3_000, 0.99, 0), (3_000, 0.5, 0), (5_000, 0.99, 1), (100_000, 0.9999, 0)]
)
def test_a_corridor_is_solved_to_its_far_end(cells, gamma, cost):
    solved = fc.solve(fc.from_map("S" + "." * (cells - 2) + "G", step_fitness=-cost), gamma=gamma)
    reach = gamma ** np.arange(cells - 1.0)[::-1]
    assert_allclose(solved.values[0, :-1], reach - cost * (1 - reach) / (1 - gamma), rtol=1e-9, atol=1e-290)
    assert set(solved.table()["action"]) == {"right"}


def test_a_long_chain_takes_few_evaluations(monkeypatch):
    evaluations, evaluate = [], elimination._evaluate
    monkeypatch.setattr(elimination, "_evaluate", lambda *given: evaluations.append(1) or evaluate(*given))
    near = {"g": {"fitness": 0.3, "ends": True}}
    corridor = fc.from_map("g" + "." * 9_000 + "S" + "." * 20_000 + "G", symbols=near, slip=0.1)
    solved, pace = fc.solve(corridor, gamma=0.9999), 0.9 / (1 - 0.1 * 0.9999)
    assert solved.start_value == pytest.approx(max(0.3 * (0.9999 * pace) ** 9_000, (0.9999 * pace) ** 20_000) * pace)
    assert 0 < len(evaluations) < 10


@pytest.mark.parametrize("steps", [1, 7, 600])
def test_the_best_total_and_return_equal_plain_backward_induction(steps):
    for seed in range(30):
        [mdp] = awkward_world(seed, steps=25).environments
        assert best_return(mdp, steps) == pytest.approx(twin.best_return(mdp, steps), rel=1e-6)
        exact, found = twin.best_total([(mdp, steps)]), best_total([(mdp, steps)])
        assert exact - 1e-9 * abs(exact) <= found <= exact + (0.05 if mdp.time_limit else 1e-6) * abs(exact)


@pytest.mark.parametrize("time_limit", [None, 6])
def test_the_best_total_spans_a_change_of_world(time_limit):
    phases = [(small_mdp(seed, terminal=0.1, time_limit=time_limit), 200) for seed in (1, 2)]
    phases = [(mdp.replace(entries=np.ones(5, bool), fitness=abs(mdp.fitness)), steps) for mdp, steps in phases]
    exact = twin.best_total(phases)
    assert exact * (1 - 1e-9) <= best_total(phases) <= exact * (1.03 if time_limit else 1 + 1e-6)


def test_a_billion_steps_of_a_periodic_world_with_a_trap():
    cycle_or_trap = certain_mdp([[1, 3, 3, 3], [2] * 4, [0] * 4, [3] * 4], [[0, 50, 0, 0], [0] * 4, [6] * 4, [1] * 4])
    assert best_total([(cycle_or_trap, 10**9)], effort=1e5) == pytest.approx(2 * (10**9 - 1) + 50, abs=1)
