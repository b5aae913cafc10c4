"""The search for rules. Nearly all of it runs on one shape of world, as each shape compiles loops for four learners."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.domains.finite import solvers
from fastcritic.optimizers.rules import safety
from fastcritic.optimizers.rules.stages import Stages
from fastcritic.optimizers.rules.terms import Terms
from fastcritic.optimizers.rules.trials import OWN, Scores, Trials
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Constraints

pytestmark = pytest.mark.usefixtures("use_lanes")
COIN = "S..~...\n.#####.\n......G"
MAP = f"map = '''\n{COIN}\n'''\nsteps = 1500\nobjective = 'total'\n[symbols]\n'~' = {{ name = 'coin' }}\n"


def coin_world():
    return fc.from_map(COIN, symbols={"~": {"name": "coin"}}, steps=1500, objective="total")


def test_the_default_answer_is_short_helps_every_learner_and_uses_no_solver(monkeypatch, tmp_path):
    world = coin_world()
    world.ceiling()
    monkeypatch.setattr(solvers.discounted, "solve_model", None)
    monkeypatch.setattr(solvers.models, "back_up", None)
    result = fc.optimize(world, terms=4, budget=6000, lifetimes=48, out=tmp_path)
    weights, assessment = list(result.critic.weights.values()), result.assessment
    assert 1 < len(weights) <= 4
    assert all(abs(weight) <= 10 and weight == float(f"{weight:.2g}") for weight in weights)
    assert result.lifetimes_used <= 6000
    assert [row["ci_low"] > 0 for row in assessment.learners[:4]] == [True] * 4
    assert [row["tuned"] for row in assessment.learners] == [False] * 4 + [True]
    assert assessment.learners[-1]["own"] > assessment.learners[0]["own"]
    assert [row["terms"] for row in assessment.sizes] == list(range(len(weights) - 1, 0, -1))
    assert min(row["without"] for row in assessment.rules) < result.score.ci_low
    assert fc.Critic.load(tmp_path / "critic.json") == result.critic
    assert fc.optimize(world, terms=4, budget=6000, lifetimes=2, jobs=1).critic == result.critic


def test_a_farmed_reward_is_told_from_a_sound_one():
    search = Search(coin_world(), None, "expected-sarsa", None, Constraints())
    search.budget = 10**6
    rewards = [{"fitness": 1, "coin": 0.5}, {"fitness": 1, "step": -0.02}]
    trials = Trials(search, Terms(search.domain, rewards[0], None))
    assert safety.unfarmed(trials, rewards, 8).tolist() == [False, True]
    assert [safety.harm(trials, each, 256) for each in rewards] == ["loss", None]


def test_a_reward_under_which_a_few_lives_collapse_is_halved():
    cliff, learner = fc.domain("gym:CliffWalking-v1"), fc.ActorCritic(alpha=0.2, gamma=0.99, eta=0.15)
    bold = {"fitness": 0.8, "row == 1": 3, "next.row == 0": -10, "next.column <= column and not end": -4.4}
    bold |= {"fitness > -50.5": 1.4, "action == 'left'": -5.2}
    search = Search(cliff, None, learner, None, Constraints())
    search.budget, search.agents = 10**6, [learner]
    stages = Stages(Trials(search, Terms(cliff, bold, None)), None, None)
    stages.measure_own(400)
    stages.leaders = [bold]
    proved = stages.proved([], 10_000).reward
    assert proved == {rule: weight / 2 for rule, weight in bold.items()}
    report = fc.evaluate(cliff, {"bold": bold, "own": "naive", "proved": proved}, agent=learner, lifetimes=2000)
    assert np.median(report["bold"].fitness) > report["own"].estimate.mean > report["bold"].estimate.mean
    assert report["proved"].estimate.mean > report["own"].estimate.mean


def test_a_repair_makes_one_change_and_prints_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "coin.toml").write_text(MAP)
    (tmp_path / "mine.json").write_text(json.dumps({"fitness": 1, "step": -0.0123, "coin": 0.5}))
    command = "optimize coin.toml --start mine.json --agent expected-sarsa --agent sarsa:alpha=0.4 --epsilon 0.2"
    command = [*command.split(), "--budget", "6000", "--lifetimes", "24", "--quiet"]
    found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    scores = {row["critic"]: row["mean"] for row in found["results"]}
    assert len(found["changes"]) == 1
    assert scores["optimized"] > 10 * scores["start"]
    assert found["assessment"]["learners"][1]["learner"] == "sarsa (alpha 0.4, gamma 0.99, epsilon 0.2)"
    assert (found["terms"], found["largest_weight"]) == (
        len(weights := fc.Critic.load(f"{found['out']}/critic.json").weights),
        np.abs(list(weights.values())).max(),
    )


@pytest.mark.parametrize("budget", [1, 3, 9, 60, 300])
@pytest.mark.parametrize("start", [None, {"fitness": 1, "coin": 0.5}])
def test_any_budget_is_kept(budget, start):
    assert 0 < fc.optimize(coin_world(), start=start, budget=budget, lifetimes=2).lifetimes_used <= budget


def test_what_only_a_search_over_features_can_do_is_refused_with_rules():
    with pytest.raises(fc.InputError, match="takes no feature set"):
        fc.optimize(coin_world(), terms=3, features="state")
    with pytest.raises(fc.InputError, match="serves one learner"):
        fc.optimize(coin_world(), method="cma", agent=["sarsa", "q-learning"])


def test_a_loss_counts_against_a_reward_only_in_a_whole_round_of_environments():
    search = Search("hunger-thirst", None, "sarsa", None, Constraints())
    search.budget = 100
    trials = Trials(search, Terms(search.domain, {}, None))
    trials.own = np.array([100.0])
    part, whole = (trials.merit(Scores([np.full((1, size), 90.0)]), [OWN])[0] for size in (11, 12))
    assert (part, whole) == (90, 90 - 10 * 10)
