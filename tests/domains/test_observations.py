"""Functions whose states the learner sees only in part."""

import pytest

import fastcritic as fc


def walk_to(goal):
    return lambda at, move: [(1.0, max(-2, min(2, at + move)), float(at + move == goal), at + move == goal)]


@pytest.mark.parametrize("observation", [abs, lambda at: ("distance", str(abs(at)))])
def test_states_that_look_alike_share_a_row_of_q_in_every_environment(observation):
    domain = fc.from_function([walk_to(1), walk_to(-1)], [-1, 1], [0], test=[walk_to(2)], observation=observation)
    assert domain.q_shape == (3, 2)
    for mdp in (*domain.environments, *domain.held_out):
        assert dict(zip(domain.states, mdp.observation, strict=True)) == {0: 0, -1: 1, 1: 1, -2: 2, 2: 2}


@pytest.mark.parametrize("observation", [[0, 1], lambda at: [at]])
def test_an_observation_must_be_a_function_to_hashable_values(observation):
    with pytest.raises(fc.InputError, match="from a state to a hashable value"):
        fc.from_function(walk_to(1), [-1, 1], [0], observation=observation)
