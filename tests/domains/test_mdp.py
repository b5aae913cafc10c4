import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.mdp import MDP, RESTART
from tests.twins.examples import certain_mdp

TABLES = {
    "n_actions": 2,
    "row_start": [0, 1, 3, 4, 5],
    "probability": [1, 0.25, 0.75, 1, 1],
    "next_state": [0, 0, 1, RESTART, 1],
    "fitness": [0, 4, 0, 1, 0],
    "start": [1, 0],
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_actions": 0}, "1 to 1024 actions, not 0"),
        ({"n_actions": 2.0}, "1 to 1024 actions"),
        ({"row_start": [0, 1, 3, 5]}, r"row_start should have shape \(5,\), not \(4,\)"),
        ({"row_start": [0, 1, 3, 4, 6]}, "from 0 to the number of outcomes"),
        ({"row_start": [0, 1, 3, 3, 5]}, "State 1, action 0 has no outcome"),
        ({"row_start": [0, 9, 3, 4, 5]}, "row_start should rise"),
        ({"probability": [1, 0.25, 0.7, 1, 1]}, "State 0, action 1 has probabilities that sum to 0.95, not 1"),
        ({"probability": [1, -0.25, 1.25, 1, 1]}, "State 0, action 1 has the probability -0.25"),
        ({"probability": [1, 0.25, 0.75, 1, np.nan]}, "State 1, action 1 has the probability nan"),
        ({"probability": [np.inf, 0.25, 0.75, 1, 1]}, "State 0, action 0 has probabilities that sum to inf"),
        ({"next_state": [0, 0, 2, 0, 0]}, "State 0, action 1 leads to state 2, but the states are 0 to 1"),
        ({"next_state": [0, 0, -2, 0, 0]}, "leads to state -2"),
        ({"next_state": [0, 0, 0.5, 0, 0]}, "next_state should hold whole numbers"),
        ({"fitness": [0, 0, 0, np.nan, 0]}, "State 1, action 0 pays the fitness nan"),
        ({"fitness": [0, 0]}, r"fitness should have shape \(5,\)"),
        ({"fitness": ["a"] * 5}, "fitness should be an array of numbers"),
        ({"terminated": [0, 0, 2, 0, 0]}, "terminated should hold booleans"),
        ({"start": [0.5, 0.4]}, "start probabilities .* their sum is 0.9"),
        ({"start": [1.5, -0.5]}, "start probabilities must be 0 or more"),
        ({"start": [[1, 0]]}, "start should have shape"),
        ({"observation": [0, 2]}, "Observations should be numbered from 0 to at most 1"),
        ({"observation": [0, -1]}, "Observations should be numbered from 0"),
        ({"time_limit": 0}, "time_limit should be a whole number from 1"),
        ({"time_limit": 2**32}, "time_limit should be a whole number from 1"),
    ],
)
def test_a_fault_in_the_tables_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        MDP(**TABLES | changes)


def test_rounded_probabilities_are_made_to_sum_to_1():
    mdp = MDP(**TABLES | {"probability": [1, 0.3333333, 0.6666666, 1, 1], "start": [0.9999999, 0]})
    assert_allclose(mdp.probability, [1, 1 / 3, 2 / 3, 1, 1], rtol=1e-15)
    assert_array_equal(mdp.start, [1, 0])


def test_validated_tables_cannot_be_changed():
    next_state = np.array(TABLES["next_state"])
    mdp = MDP(**TABLES | {"next_state": next_state})
    next_state[0] = 99
    assert mdp.next_state[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        mdp.next_state[0] = 99


def test_expected_values_weigh_each_outcome():
    mdp = MDP(**TABLES)
    assert_array_equal(mdp.expected(mdp.fitness), [[0, 1], [1, 0]])


def test_an_outcome_of_probability_0_leads_nowhere():
    mdp = MDP(**TABLES | {"probability": [1, 1, 0, 1, 1]})
    assert_array_equal(mdp.reachable, [True, False])
    assert_array_equal(mdp.possible, [True, True, False, False, False])


def test_the_state_after_a_terminal_step_is_never_occupied():
    assert_array_equal(certain_mdp([1, 2, 2], 0.0, terminated=[False, True, False]).reachable, [True, True, False])
