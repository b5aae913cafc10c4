"""Actions that differ by state: in the ways in, the solvers, the learners, the gradient, inverse RL and Gymnasium."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quantecon.markov import DiscreteDP, backward_induction

import fastcritic as fc
from fastcritic.engine import Cohort, differentiate, simulate
from fastcritic.plugins import greedy_value, learner, where
from tests.twins.examples import EVERYTHING

SHOP = pd.DataFrame(
    [("full", "sell", "empty", 4), ("empty", "restock", "full", -1)],
    columns=["state", "action", "next_state", "reward"],
)
STEPS = {("full", "sell"): [(1, "empty", 4)], ("empty", "restock"): [(1, "full", -1)]}
LEARNERS = [
    fc.ExpectedSarsa(tau=0.3, precision="float64"),
    fc.ExpectedSarsa(tau=0.3, trace_decay=0.5, precision="float64"),
    fc.QLearning(epsilon=0.4),
    fc.QLearning(epsilon=0.4, ties="first"),
    fc.Sarsa(epsilon=0.4),
    fc.ActorCritic(precision="float64"),
    fc.DynaQPlus(epsilon=0.4, planning_steps=2),
    fc.TDDeltaPi(),
    fc.EntropyBalance(),
]


def random_arrays(seed, n_states=6, n_actions=4):
    """The fitness is mostly a cost, so that an illegal action that kept the value 0 would look best."""
    rng = np.random.default_rng(seed)
    legal = rng.random((n_states, n_actions)) < 0.6
    legal[np.arange(n_states), rng.integers(n_actions, size=n_states)] = True
    chances = rng.dirichlet(np.ones(n_states), (n_states, n_actions))
    return chances, rng.normal(-1, 1, legal.shape), legal


def cohort_of(domain, agent, steps=60, lifetimes=2):
    features = domain.features("fitness")
    return Cohort(domain, features, features.fitness, agent, steps, 0, range(lifetimes))


def actions_taken(domain, trajectory):
    [mdp] = domain.environments
    return mdp.state[trajectory], mdp.action[trajectory]


@pytest.mark.parametrize(
    "make",
    [
        lambda: fc.domain(SHOP, start="full"),
        lambda: fc.from_arrays([[[0, 1], [0, 0]], [[9, 9], [1, 0]]], [[4, -np.inf], [-np.inf, -1]], axes="quantecon"),
        lambda: fc.from_arrays([[1, 0], [0, 0]], [[4, 9], [9, -1]], legal=np.eye(2), axes="state-action"),
        lambda: fc.from_function(lambda *pair: STEPS.get(pair, []), ["sell", "restock"], ["full"]),
        lambda: fc.domain({0: {0: [(1.0, 1, 4, False)]}, 1: {1: [(1.0, 0, -1, False)]}}),
    ],
)
def test_a_shop_that_can_only_sell_when_full(make):
    solution = fc.solve(make(), gamma=0.9)
    assert solution.start_value == pytest.approx(16.315789)
    assert_allclose(sorted(solution.values[0]), [13.684211, 16.315789], rtol=1e-6)
    assert np.isinf(solution.q).sum() == 2


@pytest.mark.parametrize("seed", range(8))
def test_random_worlds_have_quantecons_values_in_both_of_its_forms(seed):
    chances, paid, legal = random_arrays(seed)
    state, action = np.nonzero(legal)
    product = DiscreteDP(np.where(legal, paid, -np.inf), chances, 0.9)
    for model in (product, DiscreteDP(paid[legal], chances[legal], 0.9, state, action)):
        solution, expected = fc.solve(fc.domain(model)), product.solve()
        assert_allclose(solution.values[0], expected.v)
        assert_array_equal(solution.policy[0], expected.sigma)
    values, policies = backward_induction(product, 5)
    solution = fc.solve(product, gamma=0.9, horizon=5)
    assert_allclose(solution.values[0], values[0])
    assert_array_equal(solution.policy_by_step[0], policies)


@pytest.mark.usefixtures("in_numpy")
@pytest.mark.parametrize("agent", LEARNERS, ids=str)
def test_a_learner_lives_as_if_an_illegal_action_did_not_exist(agent):
    chances, paid, _ = random_arrays(0)
    kept = [0, 2, 3] if agent.name < "q" else [1, 2, 3]
    masked = fc.from_arrays(chances, paid, legal=np.tile(np.isin(range(4), kept), (6, 1)), time_limit=9)
    smaller = fc.from_arrays(chances[:, kept], paid[:, kept], time_limit=9)
    with_mask, without = (simulate([cohort_of(each, agent, 40, 1)], EVERYTHING) for each in (masked, smaller))
    assert with_mask.fitness == pytest.approx(without.fitness)
    assert_allclose(with_mask.q[0][:, kept], without.q[0], atol=1e-5)
    assert (np.delete(with_mask.q[0], kept, axis=1) == -np.inf).all()


@pytest.mark.usefixtures("in_numpy")
def test_the_gradient_is_as_if_an_illegal_action_did_not_exist():
    chances, paid, _ = random_arrays(1)
    masked = fc.from_arrays(chances, paid, legal=np.tile([True, False, True, True], (6, 1)))
    smaller = fc.from_arrays(chances[:, [0, 2, 3]], paid[:, [0, 2, 3]])
    with_mask, without = (differentiate([cohort_of(each, LEARNERS[0], 30, 1)]).rewards[0] for each in (masked, smaller))
    assert abs(without).max() > 0
    assert_allclose(with_mask, without, atol=1e-9)


def test_compiled_lifetimes_take_every_legal_action_and_no_other(use_lanes):
    chances, paid, legal = random_arrays(2)
    domain = fc.from_arrays(chances, paid, legal=legal, time_limit=5)
    lives = simulate([cohort_of(domain, fc.Sarsa(epsilon=0.5), 400, 16)], EVERYTHING)
    taken = np.zeros_like(legal)
    taken[actions_taken(domain, np.concatenate(lives.trajectories))] = True
    assert_array_equal(taken, legal)


@pytest.mark.usefixtures("in_numpy")
def test_a_plugin_that_wants_only_the_last_action_still_takes_legal_ones():
    class Stubborn(fc.QLearning):
        name: str = "stubborn"

    @learner("stubborn", appraise=greedy_value)
    def last_action(q, weights, exploration):
        for action in range(len(q)):
            weights[action] = where(exploration < 0.0, exploration, float(action == len(q) - 1))
        return weights[len(q) - 1]

    chances, paid, legal = random_arrays(3)
    domain = fc.from_arrays(chances, paid, legal=legal)
    [trajectory] = simulate([cohort_of(domain, Stubborn(), 60, 1)], EVERYTHING).trajectories
    state, action = actions_taken(domain, trajectory[1:])
    assert legal[state, action].all()
    assert_array_equal(action == 3, legal[state, 3])
    with pytest.raises(fc.InputError, match="does not take first_tie"):
        Stubborn(ties="first")


def test_a_forced_choice_tells_inverse_rl_nothing_and_an_illegal_one_is_refused():
    shop = fc.domain(SHOP, start="full")
    inferred = fc.infer(shop, [[("full", "sell"), ("empty", "restock")] * 3])
    assert inferred.fit.objective == pytest.approx(0)
    assert_allclose(inferred.fit.weights, 0, atol=1e-6)
    with pytest.raises(fc.InputError, match="restock is illegal in full"):
        fc.infer(shop, [[("full", "restock")]])


def test_gymnasium_gets_a_mask_and_gives_it_back():
    shop = fc.domain(SHOP, start="full")
    env = fc.gym.make(shop)
    _, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [name == "sell" for name in shop.actions]
    with pytest.raises(fc.InputError, match="restock is illegal in state full"):
        env.step(shop.actions.index("restock"))
    assert env.step(shop.actions.index("sell"))[-1]["action_mask"].tolist() == (1 - info["action_mask"]).tolist()


def test_states_that_look_alike_must_have_the_same_actions():
    hidden = fc.from_function(lambda *pair: STEPS.get(pair, []), ["sell", "restock"], ["full"], observation=lambda _: 0)
    with pytest.raises(fc.InputError, match="same observation"):
        simulate([cohort_of(hidden, LEARNERS[0])])
