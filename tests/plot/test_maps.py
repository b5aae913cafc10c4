import numpy as np
import pytest
from matplotlib.collections import LineCollection
from numpy.testing import assert_allclose

import fastcritic as fc
from fastcritic import plot
from tests.twins.examples import certain_mdp


@pytest.fixture
def axes():
    return plot.blank().subplots()


def painted(axes):
    """The value of each patch, by the (row, column) of its middle."""
    [patches] = [each for each in axes.collections if each.get_array() is not None]
    middles = [tuple(np.round(np.unique(path.vertices, axis=0).mean(axis=0)[::-1], 2)) for path in patches.get_paths()]
    return dict(zip(middles, patches.get_array(), strict=True))


def test_thin_walls_lie_between_the_cells_that_they_part(axes):
    plot.grid_map("hunger-thirst", axes)
    walls = next(each for each in axes.collections if isinstance(each, LineCollection))
    ends = {frozenset(map(tuple, segment)) for segment in walls.get_segments()}
    assert len(ends) == 9
    assert {frozenset({(-0.5, 2.5), (0.5, 2.5)}), frozenset({(2.5, 0.5), (2.5, 1.5)})} <= ends
    assert {text.get_text() for text in axes.texts} == {"food", "water"}


def test_visits_add_up_over_lifetimes_and_over_the_states_of_a_cell(axes):
    domain = fc.domain("hunger-thirst")
    visits = np.zeros((2, len(domain.states)))
    visits[0, domain.states.index(((1, 4), False, False))] = 1
    visits[1, domain.states.index(((1, 4), False, True))] = 2
    visits[1, 0] = 1
    shares = painted(plot.visit_map(domain, visits, axes))
    assert (shares[1, 4], shares[0, 0], sum(shares.values())) == (0.75, 0.25, 1)


def test_states_that_cannot_be_reached_are_left_out(axes):
    domain = fc.domain("hunger-thirst")
    [food] = [cell for cell, name in domain.grid.landmarks[7].items() if name == "food"]
    plot.value_map(domain, np.ones(len(domain.states)), axes, environment=7, states=lambda state: state.fed)
    assert painted(axes) == {food: 1}


def test_arrows_point_along_the_best_moves(axes):
    q = np.zeros((93, 4))
    q[0] = 0, 1, 0, 0
    [arrow] = plot.policy_map("three-rooms", q, axes).patches
    assert_allclose(arrow.get_xy()[0], [1, 1.38])


def test_a_reward_is_drawn_on_the_side_that_its_move_goes_to(axes):
    rewards = painted(plot.reward_map("three-rooms", "naive", axes))
    assert {middle for middle, reward in rewards.items() if reward} == {(1.33, 15), (2, 14.33), (2.67, 15)}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (
            lambda axes: plot.grid_map(fc.FiniteDomain(name="x", environments=[certain_mdp([0], 1.0)], steps=1), axes),
            "grid",
        ),
        (lambda axes: plot.grid_map("three-rooms", axes, environment=1), "environments 0 to 0"),
        (lambda axes: plot.value_map("three-rooms", [1, 2], axes), r"shape \(93,\)"),
        (lambda axes: plot.policy_map("three-rooms", np.ones(93), axes), r"shape \(93, 4\)"),
        (lambda axes: plot.reward_map("three-rooms", "random", axes), "one critic"),
    ],
)
def test_what_cannot_be_drawn_is_refused(axes, draw, message):
    with pytest.raises(fc.InputError, match=message):
        draw(axes)
