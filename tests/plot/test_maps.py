from collections import namedtuple

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import fastcritic as fc
from fastcritic import plot
from fastcritic.domains.finite.solvers import discounted_values
from tests.twins.examples import certain_mdp


@pytest.fixture
def axes():
    return plot.blank().subplots()


def painted(axes):
    """The value of each patch, by the (row, column) of its middle."""
    [patches] = [each for each in axes.collections if each.get_array() is not None]
    middles = [tuple(np.round(np.unique(path.vertices, axis=0).mean(axis=0)[::-1], 2)) for path in patches.get_paths()]
    return dict(zip(middles, patches.get_array(), strict=True))


def arrow_tips(axes):
    """The (x, y) of each."""
    [arrows] = [each for each in axes.collections if each.get_label() == "_arrows"]
    return {tuple(path.vertices[0].round(2)) for path in arrows.get_paths()}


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
    assert arrow_tips(plot.policy_map("three-rooms", q, axes)) == {(1, 1.38)}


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


Place = namedtuple("Place", "x y key")
WAYS = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}


def vault(make=Place):
    """Three cells by two, from (1, 5). There is no (2, 6), the key is at (1, 6), and the prize at (3, 5) needs it."""

    def step(state, action):
        x, y, key = state[0] + WAYS[action][0], state[1] + WAYS[action][1], state[2]
        if not (1 <= x <= 3 and 5 <= y <= 6) or (x, y) == (2, 6):
            return []
        won = key and (x, y) == (3, 5)
        return [(1.0, make(x, y, key or (x, y) == (1, 6)), float(won), won)]

    return fc.from_function(step, list(WAYS), [make(1, 5, False)])


def best_q(domain):
    return discounted_values(domain.environments[0], 0.9).actions


@pytest.mark.parametrize(("make", "key"), [(Place, "key"), (lambda *parts: parts, "state_2")])
def test_a_world_from_a_function_is_drawn_upright_and_by_slice(make, key):
    domain = vault(make)
    with_key, without = (
        plot.policy_map(domain, best_q(domain), plot.blank().subplots(), states={key: value})
        for value in ("True", False)
    )
    assert arrow_tips(with_key) == {(0, 0.38), (0.38, 1), (1.38, 1)}
    assert arrow_tips(without) == {(0, 0.62), (0.62, 1), (1.62, 1), (2, 0.38)}
    assert [with_key.yaxis.get_major_formatter()(row) for row in (0, 1)] == ["6", "5"]


def test_a_policy_is_never_averaged_over_the_states_of_a_cell(axes):
    domain = vault()
    plot.policy_map(domain, best_q(domain), axes)
    assert "key = false" in axes.get_xlabel()
    assert len(arrow_tips(axes)) == 4


def test_an_action_called_left_that_only_turns_gets_no_arrow(axes):
    def step(state, action):
        column, east = state["column"], state["direction"] == "east"
        if action == "left":
            return [(1.0, {**state, "direction": "west" if east else "east"}, 0.0)]
        ahead = min(max(column + (1 if east else -1), 0), 2)
        return [(1.0, {**state, "column": ahead}, float(ahead == 2), ahead == 2)]

    domain = fc.from_function(step, ["left", "forward"], [{"row": 0, "column": 1, "direction": "west"}])
    assert arrow_tips(plot.policy_map(domain, best_q(domain), axes)) == {(0.38, 0), (1.38, 0)}
    assert [text.get_text() for text in axes.texts] == ["start"]


def test_an_illegal_action_has_no_reward_on_the_map(axes):
    assert len(painted(plot.reward_map(vault(), {"step": 1.0}, axes, states={"key": True}))) == 5
