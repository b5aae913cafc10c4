import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic._support.errors import InputError
from fastcritic.agents import ExpectedSarsa
from fastcritic.domains.finite import features
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP, RESTART
from fastcritic.domains.finite.solvers import discounted_values
from tests.twins import examples

# The first two outcomes share a state, an action and a next state, and differ in fitness. The third cannot happen.
DOMAIN = FiniteDomain(
    name="errand",
    environments=[
        MDP(
            n_actions=1,
            row_start=[0, 3, 4],
            probability=[0.5, 0.5, 0, 1],
            next_state=[1, 1, 0, RESTART],
            fitness=[0, 2, 9, 1],
            start=[1, 0],
        )
    ],
    steps=10,
    states=["home", "shop"],
    actions=["go"],
)
POSSIBLE = [0, 1, 3]


def paid(feature_set, weights):
    """The reward of each outcome that can happen."""
    vector = np.array([weights[name] for name in feature_set.names], float)
    return feature_set.rewards(vector)[feature_set.kinds[0][POSSIBLE]].tolist()


def test_the_table_has_a_feature_for_each_transition_that_can_happen():
    table = DOMAIN.features("table")
    assert table.names == ("home, go -> shop", "shop, go -> restart")
    assert paid(table, dict(zip(table.names, [5, 7], strict=True))) == [5, 5, 7]
    assert_array_equal(table.fitness[table.kinds[0][POSSIBLE]], [0, 2, 1])


def test_fitness_and_a_step_cost():
    assert paid(DOMAIN.features("fitness"), {"fitness": 3, "step": -1}) == [-1, 5, 2]


def test_a_function_may_name_one_feature():
    made = features.from_function(lambda step: f"to {step.next_state}", names=["unused"])(DOMAIN)
    assert made.names == ("unused", "to shop", "to None")
    assert paid(made, {"unused": 100, "to shop": 1, "to None": 2}) == [1, 1, 2]
    assert_array_equal(made.fitness[made.kinds[0][POSSIBLE]], [0, 2, 1])


def test_a_function_may_give_values():
    made = features.from_function(lambda step: {"squared": step.fitness**2, f"{step.state} {step.action}": 1})(DOMAIN)
    assert paid(made, {"squared": 1, "home go": 10, "shop go": 20}) == [10, 14, 21]


@pytest.mark.parametrize(
    ("found", "message"), [({"fine": 1, "odd": np.inf}, "'odd' takes a value that is not finite"), ({}, "no feature")]
)
def test_a_bad_feature_function_is_refused(found, message):
    with pytest.raises(InputError, match=message):
        features.from_function(lambda _: found)(DOMAIN)


def test_rewards_of_many_critics_at_once():
    made, weights = DOMAIN.features("fitness"), np.arange(10.0).reshape(5, 2)
    assert_array_equal(made.rewards(weights), [made.rewards(row) for row in weights])


def test_distinct_rows_are_numbered_in_sorted_order():
    first, number = features.distinct_rows(np.array([1, 0, 1, 0]), np.array([0.5, 2.0, 0.5, -1.0]))
    assert (first.tolist(), number.tolist()) == ([3, 1, 0], [2, 1, 2, 0])


@given(examples.seeds, examples.traits)
def test_delta_v_pays_the_optimal_advantage_on_average(seed, traits):
    domain = examples.random_cohort(seed, ExpectedSarsa(), **traits).domain
    cohort = examples.named_cohort(domain, "delta-v", 1)
    for mdp, kinds in zip(domain.environments, cohort.features.kinds, strict=True):
        solved = discounted_values(mdp, domain.agent.gamma)
        states, actions = solved.states, solved.actions
        advantage = actions - states[:, None]
        assert_allclose(mdp.expected(cohort.rewards[kinds])[mdp.reachable], advantage[mdp.reachable], atol=1e-7)
