"""Arrays are read in the order that was given, or in the only one that fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quantecon.markov import DiscreteDP
from scipy import sparse

import fastcritic as fc

ORDERS = {"state-action-next": (0, 1, 2), "action-state-next": (1, 0, 2), "state-next-action": (0, 2, 1)}
PAIRS = [[1, 0], [0, 1], [0, 1], [0, 1]]


def world(n_states, n_actions):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(n_states), (n_states, n_actions)), rng.normal(size=(n_states, n_actions, n_states))


def values(domain, gamma=0.9):
    return fc.solve(domain, gamma=gamma).values[0]


P, R = world(3, 3)
PAID = (P * R).sum(axis=2)
VALUES = DiscreteDP(PAID, P, 0.9).solve().v


@pytest.mark.parametrize("axes", ORDERS)
def test_each_order_of_the_axes_is_the_same_world(axes, tmp_path):
    wide, cube = ([each.transpose(ORDERS[axes]) for each in arrays] for arrays in (world(4, 2), (P, R)))
    inferred = fc.from_arrays(*wide)
    assert (inferred.fingerprint, inferred.inferred["axes"]) == (fc.from_arrays(*world(4, 2)).fingerprint, axes)
    np.savez(tmp_path / "said.npz", transitions=cube[0], fitness=cube[1], axes=axes)
    np.savez(tmp_path / "bare.npz", transitions=cube[0], fitness=PAID)
    for domain in (
        fc.from_arrays(*cube, axes=axes),
        fc.from_arrays(*map(list, cube), axes=axes),
        fc.domain(tmp_path / "said.npz"),
        fc.domain(tmp_path / "bare.npz", axes=axes),
    ):
        assert_allclose(values(domain), VALUES)
        assert "axes" not in domain.inferred


@pytest.mark.parametrize("first", [list, np.array, sparse.csr_array])
def test_a_list_of_square_arrays_has_one_for_each_action(first):
    domain = fc.from_arrays([first([[0, 1], [0, 1]]), np.eye(2)], [[0, 1], [0, 0]])
    assert_allclose(values(domain), [10, 0], atol=1e-8)
    assert domain.inferred["axes"] == "action-state-next"


@pytest.mark.parametrize("fitness", [PAID, list(PAID.T), R.swapaxes(0, 1), list(R.swapaxes(0, 1))])
def test_fitness_follows_a_list_of_actions(fitness):
    assert_allclose(values(fc.from_arrays(list(P.swapaxes(0, 1)), fitness)), VALUES)


def test_the_rows_of_a_matrix_may_run_by_action():
    stacked = P.swapaxes(0, 1).reshape(9, 3)
    assert_allclose(values(fc.from_arrays(stacked, PAID.T.ravel(), axes="action-state-next")), VALUES)
    assert_allclose(values(fc.from_arrays(P.reshape(9, 3), PAID.ravel(), actions="abc")), VALUES)


def test_a_cube_is_read_if_one_order_sums_to_1_or_all_are_one_world():
    assert_allclose(values(fc.from_arrays(P.swapaxes(1, 2), PAID)), VALUES)
    assert fc.from_arrays(np.full((3, 3, 3), 1 / 3), PAID).inferred["axes"] == "state-action-next"


def test_an_action_that_a_state_lacks_is_illegal():
    domain = fc.from_arrays(PAIRS, [0, 1, 2, 3], s_indices=[0, 1, 1, 1], start=[0.5, 0.5])
    assert_allclose(values(domain, 0.5), [0, 6], atol=1e-8)
    assert domain.environments[0].legal.tolist() == [[True, False, False], [True, True, True]]
    assert domain.inferred["illegal actions"] == "in 0"


def test_pairs_in_any_order_have_the_values_that_quantecon_finds(tmp_path):
    state, action = np.array([2, 0, 1, 2, 0]), np.array([2, 2, 0, 1, 1])
    arrays = {"transitions": P[state, action], "fitness": PAID[state, action], "s_indices": state, "a_indices": action}
    np.savez(tmp_path / "pairs.npz", **arrays)
    expected = DiscreteDP(PAID[state, action], P[state, action], 0.9, state, action).solve().v
    by_outcome = {"transitions": sparse.csr_array(P[state, action]), "fitness": R[state, action]}
    for domain in (fc.domain(tmp_path / "pairs.npz"), fc.from_arrays(**arrays | by_outcome)):
        assert_allclose(values(domain), expected)


def test_combining_keeps_the_actions_that_are_missing():
    def part(**names):
        return fc.from_arrays(PAIRS, [0, 1, 2, 3], s_indices=[0, 1, 1, 1], **names)

    both = fc.combine([part(states="pq", actions="abc"), part(states="qp", actions="cab")])
    assert both.environments[1].legal.tolist() == [[True, True, True], [False, False, True]]


def scaled(cube, index, factor):
    changed = cube.copy()
    changed[index] *= factor
    return changed


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((P, PAID), {}, "Give axes='state-action-next' or axes='action-state-next'"),
        ((P.tolist(), PAID), {}, "fit several orders"),
        ((np.full((3, 3, 3), 1 / 3), R), {}, "fit several orders"),
        ((scaled(P, (2, 1), 0.5), PAID), {}, "State 2, action 1 .* sum to 0.5, .*read as state-action-next"),
        ((scaled(P, (2, 1), 0), PAID), {}, "State 2, action 1 has no outcome"),
        ((scaled(P, (2, 1), 0.5).swapaxes(1, 2), PAID), {}, "State 2, action 1 .*read as state-next-action"),
        ((P, PAID), {"axes": "action-next"}, "Unknown axes 'action-next'"),
        (world(4, 2), {"axes": "action-state-next"}, r"have the axes action-state-next, but has shape \(4, 2, 4\)"),
        ((list(P), PAID.ravel()), {}, r"fitness should have the shape \(3, 3\)"),
        (([np.eye(2), np.eye(3)], PAID), {}, "square matrices of one size"),
        ((PAIRS, [0, 1, 2, 3]), {}, "give axes=.* names of the actions.* s_indices"),
        ((PAIRS[:3], [0, 1, 2]), {}, "3 rows .* s_indices"),
        ((PAIRS, [0, 1, 2, 3]), {"a_indices": [0, 0, 1, 2]}, "give s_indices"),
        ((PAIRS, [0, 1, 2, 3]), {"s_indices": [1, 2, 2, 2]}, "from 0 to 1, but entry 1 is 2"),
        ((PAIRS, [0, 1, 2, 3]), {"s_indices": [0, 1, 1, 1], "a_indices": [0, 0, 1, 1]}, "state 1, action 1 twice"),
        (([[0, 1]], [1]), {"s_indices": [0]}, "State 1 has no outcome for any action"),
        (world(3, 2), {"states": [1, 2, 3], "start": 1}, "In start, 1 may be the state of that name, or state 2"),
        (world(3, 2), {"states": [1, 2, 3], "terminal": [2]}, "In terminal, 2 may be"),
    ],
)
def test_arrays_with_two_readings_or_none_are_refused(arrays, options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.from_arrays(*arrays, **options)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"state": [0, 1], "action": [0, 0], "next_state": [1, 0], "reward": [0, 1], "start": [0, 1]},
            "list of states",
        ),
        ({"transitions": [[1]], "fitness": [1], "Fitness": [2]}, "two arrays for fitness"),
    ],
)
def test_a_file_of_arrays_with_two_readings_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "w.npz", **arrays)
    with pytest.raises(fc.InputError, match=message):
        fc.domain(tmp_path / "w.npz")
