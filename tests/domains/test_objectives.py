"""Scores that cannot be gamed, and ceilings that no critic passes."""

import math

import numpy as np
import pytest

import fastcritic as fc
from fastcritic.domains.finite.ceilings import lifetimes_needed
from tests.twins import pitfalls
from tests.twins.examples import awkward_world

STILL = {"alpha": 1e-300, "precision": "float64"}  # a learner that keeps to its first Q


def keeping_to(domain, **actions):
    """A critic whose learner takes these actions in these states, and elsewhere any."""
    table = [[float(actions.get(state) == action) for action in domain.actions] for state in domain.states]
    return fc.Critic({"fitness": 0.0, "step": 0.0}, initial_q=table, agent=domain.agent.replace(**STILL))


def holds(found, value, errors=3.5):
    return abs(found.mean - value) <= errors * found.standard_error + 1e-9


@pytest.mark.parametrize("length", [{"steps": 200}, {"episodes": 20, "time_limit": 30}], ids=str)
def test_stopping_after_luck_scores_the_policys_own_return(length):
    domain = pitfalls.key_and_door(**length)
    critics = {
        "goes": keeping_to(domain, home="go", found="go", empty="go"),
        "stops": keeping_to(domain, home="go", found="wait", empty="go"),
    }
    report = fc.evaluate(domain, critics, lifetimes=20_000, curve_points=0)
    assert report.ceiling == pytest.approx(2.5)
    assert holds(report["goes"].estimate, 2.5)
    assert holds(report["stops"].estimate, 0.3 * 5 + 0.7 * 1)


def test_a_search_cannot_quit_while_ahead():
    best = fc.optimize(pitfalls.key_and_door(steps=1_000), method="auto", budget=4_000)
    assert holds(best.score, 2.5)


def test_an_episode_cut_short_by_death_is_no_bargain():
    corridor = fc.from_map("S.....G", step_fitness=-1, symbols={"G": {"fitness": -1}})
    direct = fc.Critic({"fitness": 0.0, "step": 0.0}, initial_q=[[0, 0, 0, 1]] * 7)
    for steps in (7, 8, 20):
        report = fc.evaluate(corridor, direct, steps=steps, agent=STILL, lifetimes=48)
        assert report["critic"].fitness.max() == report.ceiling == -6


def test_the_default_objective_does_not_pay_for_haste():
    domain = pitfalls.ward(steps=2_000)
    assert domain.inferred["objective"] == "episode-return"
    assert fc.optimize(domain, method="auto", budget=2_000).score.mean > 0.99


@pytest.mark.parametrize(
    ("text", "options", "objective"),
    [
        ("S..G", {}, "total"),
        ("S..G", {"slip": 0.2, "veer": 0.2, "step_fitness": -0.01}, "total"),
        ("HS.G", {"slip": 0.2}, "total"),
        ("S..G", {"time_limit": 9}, "total"),
        ("S..G", {"slip": 0.2, "time_limit": 9}, "episode-return"),
        ("S..G\n.H..", {"veer": 0.2}, "episode-return"),
        ("HS.G", {"step_fitness": -0.01}, "episode-return"),
        ("gS....G", {"symbols": {"g": {"fitness": 0.5, "ends": True}}}, "episode-return"),
        ("S~.G", {"symbols": {"~": {"fitness": 0.1}}}, "episode-return"),
        ("S~..", {"symbols": {"~": {"fitness": 0.1}}, "time_limit": 9}, "total"),
    ],
)
def test_the_total_is_the_default_only_where_it_agrees_with_the_return(text, options, objective):
    assert fc.from_map(text, **options).objective == objective


def test_a_trap_on_the_quick_way_rules_out_the_total():
    rows = [("a", "quick", "won", 0.999, 1, True), ("a", "quick", "trap", 0.001, 0, False)]
    rows += [("a", "slow", "b", 1, 0, False)]
    for action in ("quick", "slow"):
        rows += [("b", action, "won", 1, 1, True), ("trap", action, "trap", 1, 0, False)]
    assert pitfalls.table(rows).objective == "episode-return"


def test_the_ceiling_counts_what_comes_before_a_one_way_change():
    rich = (1 - 0.99999**10_000) / 0.00001
    assert pitfalls.mine().ceiling() == pytest.approx(10 * rich + (10_000 - rich))


def test_a_ceiling_under_hidden_state_says_so():
    tiger = fc.from_arrays(np.full((4, 2), 0.5), np.eye(2), observation=[0, 0])
    named = "ceiling of an agent that sees the hidden state"
    assert named in str(fc.solve(tiger))
    assert named in str(fc.evaluate(tiger, steps=10, lifetimes=2))


def test_a_share_of_the_ceiling_is_given_only_between_0_and_it():
    report = fc.evaluate(pitfalls.pits(steps=30), lifetimes=48)
    assert report["naive"].estimate.mean < 0 < report.ceiling
    assert math.isnan(report.rows()[0]["share_of_ceiling"])
    assert "%" not in str(report).replace("95%", "")


def test_the_default_temperature_is_below_the_small_payoffs():
    assert pitfalls.pits().agent.tau == 0.01
    assert fc.evaluate(pitfalls.pits())["naive"].estimate.mean == pytest.approx(829, abs=35)


def test_results_state_what_was_inferred_and_no_more():
    domain = pitfalls.mine(steps=50)
    for result in (fc.evaluate(domain, lifetimes=2), fc.optimize(domain, method="auto", budget=50, lifetimes=2)):
        assert "Inferred: start rich; terminal states none; objective total; tau 0.01." in str(result)
    assert "Inferred: start rich; terminal states none; objective total." in str(fc.solve(domain))
    told = pitfalls.mine(steps=50, start="rich", objective="total")
    assert fc.evaluate(told, agent={"tau": 1}, lifetimes=2).inferred == {"terminal states": "none"}


@pytest.mark.parametrize("run", [fc.evaluate, fc.optimize])
@pytest.mark.parametrize("cost", [1e11, -1e11], ids=["catastrophe", "jackpot"])
def test_an_outcome_that_matters_and_would_never_be_met_is_refused(run, cost):
    with pytest.raises(fc.InputError, match=r"state ok, action risky leads to ok with chance 4e-10 and pays -?1e\+11"):
        run(pitfalls.catastrophe(cost=cost))


def test_so_is_one_at_the_end_of_a_run_of_bad_luck():
    def outcomes(slips, action):
        return [(1.0, 0, -1e13)] if slips == 4 else [(0.999, 0, 1.0), (0.001, slips + 1, 1.0)]

    with pytest.raises(fc.InputError, match="In state 4, action go"):
        fc.evaluate(fc.from_function(outcomes, ["go"], [0]))


def test_a_rare_outcome_gets_the_lifetimes_that_it_needs_if_it_matters():
    assert lifetimes_needed(pitfalls.catastrophe(cost=1), 10_000) == 1
    domain = pitfalls.catastrophe(chance=2e-5, cost=1e6, steps=100)
    report = fc.evaluate(domain, keeping_to(domain, ok="risky"), curve_points=0)
    assert report.n_lifetimes >= 5_000
    assert holds(report["critic"].estimate, 99.5 * (2 - 20) + 0.5)


@pytest.mark.parametrize("seed", range(8))
def test_no_critic_that_a_search_finds_is_above_the_ceiling(seed):
    world = awkward_world(seed, steps=100)
    episodic = [{"objective": "episode-return"}, {"episodes": 5, "time_limit": 20}]
    for options in [{"objective": "total"}, {"objective": "policy-value"}, *episodic * world.environments[0].episodic]:
        best = fc.optimize(fc.domain(world, **options), method="auto", budget=200, lifetimes=200)
        ceiling = best.report.ceiling
        assert best.score.mean <= ceiling + 4 * best.score.standard_error + 1e-9 * abs(ceiling)
