"""EPIC and STARC, against published values, a slow twin, and rewards that are alike by construction."""

import itertools

import numpy as np
import pytest

import fastcritic as fc
from fastcritic.domains import fixed_critic
from fastcritic.explanation.chains import World, worlds_of
from fastcritic.explanation.distances import Distances
from fastcritic.explanation.loops import Payments

MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1), "stay": (0, 0)}
SPARSE = np.array([[0, 0, 0], [0, 0, 0], [0, 0, 1.0]])
SHAPING = np.random.default_rng(0).normal(size=(3, 3))


def apart(domain, *critics):
    gamma = domain.agent.gamma
    return Distances(domain, [fixed_critic(domain, each) for each in critics], worlds_of(domain, gamma), gamma)(0, 1)


@pytest.fixture(scope="module")
def square():
    def step(cell, action):
        return [(1.0, tuple(np.clip(np.add(cell, MOVES[action]), 0, 2).tolist()), SPARSE[cell])]

    return fc.from_function(step, list(MOVES), [(0, 0)]).replace(agent=fc.ExpectedSarsa(gamma=0.99))


@pytest.mark.parametrize(
    ("table", "epic", "starc"),
    [
        (4 * SPARSE - 1, 0, 0),
        ([[0, -1, -1], [0, 0, 0], [-1, -1, 4]], 0.1602, 0.2585),
        ([[0, -1, -1], [0, 0, 0], [-4, -4, 4]], 0.3676, 0.8406),
        ([[0, 0, 0], [0, 1, 0], [0, 0, 0]], 0.75, 1.5390),
        (-SPARSE, 1, 2),
    ],
)
def test_the_distances_from_a_sparse_reward_on_a_square(square, table, epic, starc):
    def function(step):
        return np.asarray(table)[step.state] + 0.99 * SHAPING[step.next_state] - SHAPING[step.state]

    rules = {f"state_0 == {row} and state_1 == {column}": float(each) for (row, column), each in np.ndenumerate(table)}
    for critic in (function, rules):
        found = apart(square, "naive", critic)
        assert (found.epic, found.starc) == pytest.approx((epic, starc), abs=5e-5)
        assert found.same == (starc == 0)


def random_world(rng, ends, n_states=9):
    """With illegal actions and, if it `ends`, terminal steps and jumps."""
    table = {}
    for state, action in itertools.product(range(n_states), range(3)):
        ahead = [(state + 1) % n_states, *rng.choice(n_states, 2).tolist()]
        if ends and rng.random() < 0.2:
            ahead[-1] = None
        ended = [False, ends and rng.random() < 0.2, False]
        outcomes = list(zip(rng.dirichlet(np.ones(3)), ahead, rng.normal(size=3), ended, strict=True))
        table[state, action] = outcomes if action == 0 or rng.random() < 0.8 else []
    domain = fc.from_function(lambda *pair: table[pair], range(3), {0: 0.3, 1: 0.7}, states=range(n_states))
    return domain.replace(agent=fc.ExpectedSarsa(gamma=float(rng.uniform(0.5, 0.995))))


@pytest.mark.parametrize("seed", range(40))
def test_a_shaped_and_rescaled_reward_is_the_same_and_has_the_same_optimal_policies(seed):
    rng = np.random.default_rng(seed)
    domain, scale, potential = random_world(rng, seed % 2), rng.lognormal(0, 2), rng.normal(0, 10, 9).tolist()
    gamma, plain = domain.agent.gamma, {"fitness": 1.0, "action == 1 and next.state > state": 0.7, "stay": -0.4}
    shaping = {f"potential(state == {state})": each for state, each in enumerate(potential)}

    def function(step):
        ahead = 0.3 * potential[0] + 0.7 * potential[1] if step.next_state is None else potential[step.next_state]
        return scale * step.fitness + (0 if step.terminated else gamma * ahead) - potential[step.state]

    features = {"fitness": scale} | {f"potential {state}": each for state, each in enumerate(potential)}
    rules = {rule: scale * weight for rule, weight in plain.items()} | shaping
    for pair in ((plain, rules), ("naive", function), ("naive", features), ("naive", "delta-v")):
        found = apart(domain, *pair)
        assert (found.epic, found.starc, found.same) == pytest.approx((0, 0, True), abs=1e-6)
        first, second = (Payments(domain, fixed_critic(domain, each), World(domain, 0)) for each in pair)
        np.testing.assert_array_equal(first.optimal_policy(gamma), second.optimal_policy(gamma))
    assert apart(domain, "naive", rules).starc > 0.01


@pytest.mark.parametrize("factorized", [True, False])
def test_starc_is_that_of_a_dense_solution_over_the_legal_actions(monkeypatch, factorized):
    monkeypatch.setattr(World, "is_quick_to_factorize", factorized)
    domain = random_world(np.random.default_rng(7), ends=False)
    mdp, gamma, legal = domain.environments[0], domain.agent.gamma, domain.environments[0].legal_actions
    assert not legal.all()
    moves = np.zeros((9, 3, 9))
    np.add.at(moves, (mdp.state, mdp.action, mdp.next_state), mdp.probability)
    policy = legal / legal.sum(axis=1, keepdims=True)

    def unit(rewards):
        values = np.linalg.solve(np.eye(9) - gamma * np.einsum("sa,sat->st", policy, moves), (policy * rewards).sum(1))
        advantages = (rewards + gamma * moves @ values - values[:, None])[legal]
        return advantages / np.linalg.norm(advantages)

    expected = np.linalg.norm(unit(mdp.expected(mdp.fitness)) - unit(np.tile([0, 1, 2.0], (9, 1))))
    assert apart(domain, "naive", {"action": 1.0}).starc == pytest.approx(expected)


def test_epic_is_undefined_for_a_table_or_a_function_that_knows_only_real_steps(square):
    table = dict.fromkeys(square.feature_names("table")[:3], 1.0)
    known = {
        (cell, tuple(np.clip(np.add(cell, move), 0, 2))): 1.0 + cell[0]
        for cell in square.states
        for move in MOVES.values()
    }
    for critic in (table, lambda step: known[step.state, step.next_state]):
        found = apart(square, "naive", critic)
        assert found.epic is None
        assert 0 < found.starc < 2


def test_a_reward_that_is_only_shaping_is_like_no_other(square):
    assert apart(square, "naive", {"step": 1.0, "potential(state_0)": 2.0}) == pytest.approx((None, 1, False))
    assert apart(square, {"step": -3.0}, {"potential(state_0)": 2.0}) == (None, 0, True)


def test_a_wage_that_outweighs_the_only_prize_is_its_opposite():
    domain = fc.from_map("S...G")
    assert apart(domain, "naive", {"fitness": 1.0, "step": 0.5}) == pytest.approx((1, 2, False))
    assert apart(domain, "naive", {"fitness": 1e200, "step": -5e199}) == pytest.approx((0, 0, True), abs=1e-6)


def test_undiscounted_shaping_is_seen_through_as_well():
    domain = fc.from_map("H.S...G", step_fitness=-0.1).replace(agent=fc.ExpectedSarsa(gamma=1))
    found = apart(domain, "naive", {"fitness": 2.0, "potential(column)": 0.5})
    assert (found.epic, found.same) == (pytest.approx(0, abs=1e-6), True)
