import dataclasses

import numpy as np
import pytest

import fastcritic as fc
from fastcritic.domains.finite.features import from_function
from fastcritic.optimizers.auto import method
from fastcritic.optimizers.auto.basis import RewardBasis
from fastcritic.optimizers.projection import Projection
from fastcritic.optimizers.search import Milestone, Search
from fastcritic.optimizers.space import Candidate, Constraints
from tests.twins.examples import N_ACTIONS, certain_mdp, random_mdp

pytestmark = pytest.mark.usefixtures("use_lanes")
LENGTH = 12


def corridor(scale=1.0, offset=0.0):
    """Only action 0 leads on, and the others lead back to the start: chance alone never reaches the end."""
    ahead, paid = np.zeros((LENGTH, N_ACTIONS), int), np.zeros((LENGTH, N_ACTIONS))
    ahead[:-1, 0], paid[-1, 0] = np.arange(1, LENGTH), 1
    return fc.FiniteDomain(name="corridor", environments=[certain_mdp(ahead, paid * scale + offset)], steps=1200)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1000, 0), (0.001, 0), (1, -5), (1, 5)])
def test_it_finds_a_distant_goal_however_fitness_is_scaled_or_shifted(scale, offset):
    result = fc.optimize(corridor(scale, offset), method="auto", budget=600, lifetimes=16)
    goals = (result.score.mean - 1200 * offset) / scale
    assert goals > 0.75 * 1200 / LENGTH
    assert result.critic.features != "optimal-value"


def test_it_beats_plain_fitness_where_that_is_dense():
    domain = fc.FiniteDomain(name="dense", environments=[random_mdp(np.random.default_rng(0), 20)], steps=500)
    assert (
        fc.optimize(domain, method="auto", budget=3000, lifetimes=200).report.difference("optimized", "naive").ci_low
        > 0
    )


def test_on_pure_noise_it_claims_nothing():
    coin = fc.MDP(
        n_actions=N_ACTIONS,
        row_start=range(0, 2 * N_ACTIONS + 1, 2),
        probability=[0.5] * 2 * N_ACTIONS,
        next_state=[0] * 2 * N_ACTIONS,
        fitness=[-1, 1] * N_ACTIONS,
        start=[1],
    )
    score = fc.optimize(fc.FiniteDomain(name="noise", environments=[coin], steps=100), method="auto", budget=3000).score
    assert abs(score.mean) < 4 * score.standard_error


@pytest.mark.parametrize(("start", "kept"), [(None, "naive"), ("simple", "start")])
def test_an_answer_that_is_worse_than_a_baseline_is_dropped(start, kept, monkeypatch):
    def mislead(search, reserve):
        yield Milestone(Candidate(search.space(), -search.space().start), 1e9, "refine")

    monkeypatch.setattr(method, "_explore", mislead)
    report = fc.optimize(
        "three-rooms", features="table", start=start, steps=30_000, method="auto", budget=100, lifetimes=8
    ).report
    assert np.array_equal(report["optimized"].fitness, report[kept].fitness)


def test_a_start_whose_first_q_does_harm_loses_to_plain_fitness():
    bandit = certain_mdp(np.zeros((1, N_ACTIONS), int), np.eye(1, N_ACTIONS))
    domain = fc.FiniteDomain(name="bandit", environments=[bandit], steps=100)
    start = fc.Critic({"fitness": 1.0, "step": 0.0}, initial_q=(-1e9 * np.eye(1, N_ACTIONS)).tolist())
    result = fc.optimize(domain, start=start, method="auto", budget=100, lifetimes=8)
    assert result.score.mean == result.report["naive"].estimate.mean > result.report["start"].estimate.mean


@pytest.mark.parametrize(
    "constraints",
    [
        {"tune": "initial-q", "bounds": {"initial-q": (0, 1)}},
        {"tune": "alpha", "fixed": {"alpha": 0.5}},
        {"signals": "count", "bounds": {"signal count": (0, 1)}},
    ],
)
def test_limits_on_what_is_no_weight_leave_every_feature_set_open(constraints):
    search = Search(corridor(), None, None, None, Constraints(**constraints), None, 0, 1)
    assert len(method._spaces(search)) > 1


def test_features_that_cannot_pay_fitness_lose_to_plain_fitness():
    blind = {"blind": from_function(lambda step: "any step")}
    domain = fc.FiniteDomain(name="dense", environments=[random_mdp(np.random.default_rng(0), 20)], steps=500)
    result = fc.optimize(
        dataclasses.replace(domain, feature_makers=blind), features="blind", method="auto", budget=400, lifetimes=8
    )
    assert result.critic.weights == {"fitness": 1, "step": 0}


@pytest.mark.parametrize("budget", [1, 2, 3, 7, 40, 400])
def test_any_budget_gives_an_answer(budget):
    assert (
        0 < fc.optimize(corridor(), start="naive", method="auto", budget=budget, lifetimes=2).lifetimes_used <= budget
    )


def test_a_domain_whose_learner_does_not_discount_can_be_searched():
    result = fc.optimize(fc.domain(corridor(), agent={"gamma": 1}), method="auto", budget=600, lifetimes=16)
    assert result.report.difference("optimized", "naive").ci_low > 0


def test_useless_is_what_no_environment_has_a_use_for():
    domain = fc.domain("hunger-thirst")
    features = domain.features("internal-action")
    rewards = RewardBasis(domain).rewards_for(features)["useless"].rewards
    weights = dict(zip(features.names, Projection(domain, features)(rewards), strict=True))
    assert weights["hungry thirsty, eat, unpaid"] == weights["hungry quenched, drink, unpaid"] == -1
    assert weights["hungry thirsty, drink, unpaid"] == weights["hungry quenched, up, unpaid"] == 0


def test_it_says_when_its_answer_is_only_a_baseline():
    assert "proved nothing better" in repr(fc.optimize("three-rooms", method="auto", budget=2, steps=10, lifetimes=2))
