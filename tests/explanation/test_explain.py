"""Explaining a critic, in Python and on the command line."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.explanation import loops
from fastcritic.explanation.robustness import other_learners

pytestmark = pytest.mark.usefixtures("use_lanes")

QUICK = {"lifetimes": 24, "steps": 400}
OILY = {"symbols": {"~": {"name": "<oil>"}}}


def explained(text, options=OILY, **weights):
    domain = fc.from_map(text, **options)
    names = dict.fromkeys(domain.features("events").names, 0.0)
    return fc.explain(domain, names | {"fitness": 1.0} | weights, **QUICK)


def cycle_of(found):
    [loop] = found.loops
    return [(step["state"], step["action"], step["restarts"]) for step in found.cycle(loop)]


def test_a_loop_that_pays_more_than_the_goal_is_listed():
    found = explained("S~~.G", **{"<oil>": 0.1, "stay": -1.0})
    assert sorted(cycle_of(found)) == [("r0c1", "right", False), ("r0c2", "left", False)]
    loop = found.loops[0]
    assert (loop.reward_rate, loop.fitness_rate, loop.value) == pytest.approx((0.1, 0, 0))
    assert loop.best_value == pytest.approx((0.99**2 + 0.99) / 2)
    assert "farms a reward loop" in repr(found)
    assert found.trials[0].verdict == "worse"
    assert "<oil>" not in found._repr_html_()


def test_the_chain_that_is_searched_has_no_duplicates(monkeypatch):
    """SciPy 1.13.0 would hang on them, and makes them where later versions sum them."""

    def unsummed(*arguments, **options):
        chain = stack(*arguments, **options)
        return sparse.csr_array((chain.data.repeat(2) / 2, chain.indices.repeat(2), chain.indptr * 2), chain.shape)

    def search(chain):
        searched.append(chain.nnz == np.count_nonzero(chain.toarray()))
        assert all(searched)
        return recurrent_classes(chain)

    stack, recurrent_classes, searched = sparse.vstack, loops._recurrent_classes, []
    monkeypatch.setattr(sparse, "vstack", unsummed)
    monkeypatch.setattr(loops, "_recurrent_classes", search)
    mdp = fc.from_map("S..G").environments[0]
    assert loops.worst_loop(mdp, 0, mdp.fitness, 0.9, 0.9) is None
    assert searched


def test_ending_it_all_to_escape_a_cost_is_a_loop_too():
    assert cycle_of(explained("HS......G", step=-0.5)) == [("r0c1", "left", True)]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("S~~.G", {"<oil>": 0.009, "stay": -1.0}),  # for ever, it is worth 0.9
        ("S.G~~", {"<oil>": 5.0}),  # it lies beyond the goal
        ("S~~#G", {"<oil>": 5.0}),  # there is no fitness to forgo
    ],
)
def test_a_loop_that_is_not_taken_or_costs_nothing_is_no_fault(text, weights):
    assert explained(text, **weights).warning is None


def test_a_continuing_task_is_warned_of_only_when_fitness_is_forgone():
    assert not fc.explain("three-rooms", "simple", **QUICK).loops
    assert fc.explain("three-rooms", {"fitness": -1.0, "step": 0.0}, **QUICK).loops


def test_each_trial_is_an_evaluation_under_its_own_setting():
    domain = fc.from_map("?.S.!\n....?")
    critic = {"fitness": 1.0, "step": -0.1}
    trials = {trial.setting: trial for trial in fc.explain(domain, critic, **QUICK).trials}
    assert {"as tuned", "alpha 0.3", "tau 0.03", "gamma 0.97", "100 steps"} < trials.keys()
    greedy = fc.evaluate(domain, [critic, "naive"], agent="q-learning", events=False, **QUICK)
    assert trials["q-learning"].gain == greedy.difference("critic", "naive")
    assert trials["test environments"].critic == fc.evaluate(domain, critic, **QUICK).test["critic"].estimate


def test_other_learners_stay_valid_and_distinct_at_the_limits():
    learners = other_learners(fc.QLearning(alpha="1:0.5", gamma=1, epsilon=0), fc.ExpectedSarsa(tau=5))
    assert len(set(learners.values())) == len(learners) == 5
    assert learners["expected-sarsa"].tau == 5


@pytest.mark.parametrize(
    ("tuned", "varied"),
    [
        (fc.ExpectedSarsa(), {"alpha", "tau", "gamma", "q-learning"}),
        (fc.DynaQ(), {"alpha", "epsilon", "gamma", "expected-sarsa"}),
        (fc.EntropyBalance(), {"alpha", "gamma", "expected-sarsa"}),  # it steers its own tau
    ],
)
def test_a_learners_own_rates_are_varied(tuned, varied):
    labels = other_learners(tuned, tuned).keys() - {"as tuned"}
    assert {label.split()[0] for label in labels} == varied


def test_a_change_that_the_learner_refuses_is_left_out():
    tuned = fc.ExpectedSarsa(gamma=0.997, trace_decay=1)  # at gamma 0.999 its traces would be too long
    assert [label for label in other_learners(tuned, tuned) if "gamma" in label] == ["gamma 0.991"]


def test_the_command_writes_the_figure_and_names_the_cycle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.toml").write_text("map = 'S..G'")
    fc.Critic({"fitness": 1.0, "step": 0.5}).save("wage.json")
    command = ["explain", "m.toml", "--critic", "wage.json", "--lifetimes", "8", "--steps", "400", "--json"]
    found = json.loads(CliRunner().invoke(main, command).stdout)
    assert found["weights"] == {"fitness": 1.0, "step": 0.5}
    assert [(each["critic"], each["farmed"]) for each in found["critics"]] == [("wage.json", True)]
    assert found["loops"][0]["reward_rate"] == pytest.approx(0.5)
    assert (tmp_path / found["out"] / "explanation.png").stat().st_size > 10_000
    refused = CliRunner().invoke(main, [*command, "--environment", "1"])
    assert (refused.exit_code, refused.stderr) == (2, "Error: m.toml has environments 0 to 0, not 1.\n")
