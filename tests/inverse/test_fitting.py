import numpy as np
import pytest

import fastcritic as fc
from fastcritic.experiments import experiment
from fastcritic.experiments.recovery import detour
from fastcritic.inverse import infer
from fastcritic.inverse.fitting import MaxEntObjective, solve_soft, start_visits
from tests.twins import inverse as twins

DOMAINS = {"terminal": detour(), "jumps": fc.domain("three-rooms", slip=0.2)}


@pytest.mark.parametrize("name", DOMAINS)
def test_planning_equals_its_twin(name):
    [mdp] = DOMAINS[name].environments
    reward = np.random.default_rng(0).normal(size=(mdp.n_states, mdp.n_actions))
    plan, transitions = solve_soft(mdp, reward, 0.9, start_visits(mdp, 12)), twins.dense(mdp)
    values, policies = twins.plan(transitions, reward, 0.9, 12)
    np.testing.assert_allclose(plan.values[0, :-2], values, atol=1e-10)
    np.testing.assert_allclose(plan.policy, policies, atol=1e-10)
    np.testing.assert_allclose(plan.occupancy, twins.occupancy(transitions, policies, mdp.start, 0.9), atol=1e-10)


@pytest.mark.parametrize("name", DOMAINS)
@pytest.mark.parametrize("match", ["choices", "features"])
def test_the_gradient_equals_finite_differences_of_the_stated_objective(name, match):
    domain, random, gamma = DOMAINS[name], np.random.default_rng(1), 0.9
    [mdp], features = domain.environments, domain.features("state")
    taken = random.poisson(0.1, (6, mdp.n_states, mdp.n_actions)) * mdp.reachable[:, None]
    fitted = MaxEntObjective(mdp, features, 0, taken.reshape(6, -1).astype(float), 8, gamma, match)
    transitions = twins.dense(mdp)

    def objective(weights):
        reward = mdp.expected(features.rewards(weights)[features.kinds[0]] * mdp.possible)
        values, policies = twins.plan(transitions, reward, gamma, 8)
        if match == "choices":
            return (taken * np.log(policies[:6])).sum()
        return np.einsum("t,tsa,sa", gamma ** np.arange(6), taken, reward) - taken[0].sum(axis=1) @ values

    weights, *directions = random.normal(size=(5, len(features.names)))
    value, gradient = fitted.value_and_gradient(weights)
    assert value == pytest.approx(objective(weights))
    for direction in directions:
        slope = (objective(weights + 1e-5 * direction) - objective(weights - 1e-5 * direction)) / 2e-5
        assert gradient @ direction == pytest.approx(slope, rel=1e-6)


def test_in_a_bandit_the_weights_are_the_log_odds():
    bandit = fc.from_arrays(np.ones((1, 2, 1)), np.array([[1.0, 0.0]]))
    inferred = infer(bandit, [[(0, 0)] * 10 + [(0, 1)] * 30], features="table", prior=1e6)
    first, second = inferred.critic.weights.values()
    assert second - first == pytest.approx(np.log(3), abs=1e-4)
    np.testing.assert_allclose(inferred.table()["chance"], [0.25, 0.75], atol=1e-5)


def test_the_demonstrators_occupancies_are_recovered():
    findings = experiment("inverse", lifetimes=5)
    assert findings.values("occupancy_gap", "exact occupancies").max() < 1e-4
    assert findings.values("policy_gap", "exact occupancies").max() < 1e-4
    many = experiment("inverse", lifetimes=2, demonstrations=50_000, baselines=False)
    assert many.values("occupancy_gap").max() < 0.03 < findings.values("occupancy_gap").min() < 0.3


@pytest.mark.usefixtures("use_lanes")
def test_a_learner_paid_by_the_inferred_critic_does_as_the_demonstrator_did(tmp_path):
    shown = fc.evaluate("three-rooms", "delta-v", lifetimes=1, trajectories=True).trajectory("delta-v")[-1500:]
    inferred = infer("three-rooms", shown, features="state", iterations=100, out=tmp_path)
    assert inferred.critic.weights["fitness"] == 0
    report = fc.evaluate("three-rooms", [tmp_path], lifetimes=4, steps=10_000)
    assert report.summary()["share_of_ceiling"][0] > 0.8
    assert fc.Objective("three-rooms", start=inferred.critic).start.tolist() == list(inferred.critic.weights.values())


@pytest.mark.usefixtures("use_lanes")
def test_a_wobble_in_a_demonstration_gives_the_learner_no_loop_to_farm():
    maze = fc.from_map("S..\n.#.\n..G")
    straight = [("r0c0", "right"), ("r0c1", "right"), ("r0c2", "down"), ("r1c2", "down")]
    inferred = infer(maze, [straight, [("r0c0", "down"), ("r1c0", "up"), *straight[:2]]])
    assert fc.evaluate(maze, inferred.critic, lifetimes=4, steps=1000).summary()["share_of_ceiling"][0] > 0.9
