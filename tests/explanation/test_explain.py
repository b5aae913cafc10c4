"""Explaining a critic, in Python and on the command line."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.explanation.chains import World
from fastcritic.explanation.robustness import other_learners, other_rates, settings_of
from tests.twins import exploits

pytestmark = pytest.mark.usefixtures("use_lanes")

QUICK = {"lifetimes": 24, "steps": 400}
ALONE = {**QUICK, "learners": []}  # each other learner is a kernel to compile
COIN = "#########\n#S..~...#\n#.#####.#\n#...H..G#\n#########"
OILY = {"symbols": {"~": {"name": "<oil>"}}}


def explained(text, options=OILY, **weights):
    domain = fc.from_map(text, **options)
    names = dict.fromkeys(domain.features("events").names, 0.0)
    return fc.explain(domain, names | {"fitness": 1.0} | weights, **ALONE)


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


def test_the_chain_that_is_searched_has_no_duplicates():
    """SciPy 1.13.0 would hang on them. Here both ways of staying in place are the same edge."""
    chains = World(fc.from_map("S..G", slip=0.1), 0).uniform
    matrix = chains.matrix(chains.chance)
    assert matrix.nnz == np.count_nonzero(matrix.toarray()) < len(chains.chance)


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
def test_a_loop_that_is_not_taken_or_costs_nothing_is_no_fault_of_the_optimal_policy(text, weights):
    assert explained(text, **weights).loops == []


def test_a_continuing_task_is_warned_of_only_when_fitness_is_forgone():
    assert not fc.explain("three-rooms", "simple", **ALONE).loops
    assert fc.explain("three-rooms", {"fitness": -1.0, "step": 0.0}, **ALONE).loops


def test_each_trial_is_an_evaluation_under_its_own_setting():
    domain = fc.from_map("?.S.!\n....?")
    critic = {"fitness": 1.0, "step": -0.1}
    trials = {trial.setting: trial for trial in fc.explain(domain, critic, learners=["q-learning"], **QUICK).trials}
    assert {"as tuned", "alpha 0.3", "tau 0.03", "gamma 0.97", "100 steps", "4,000 steps"} < trials.keys()
    greedy = fc.evaluate(domain, [critic, "naive"], agent="q-learning", events=False, **QUICK)
    assert trials["q-learning"].gain == greedy.difference("critic", "naive")
    assert trials["test environments"].critic == fc.evaluate(domain, critic, **QUICK).test["critic"].estimate


def test_other_learners_stay_valid_and_distinct_at_the_limits():
    tuned, domain = fc.QLearning(alpha="1:0.5", gamma=1, epsilon=0), fc.from_map("S.G")
    settings = settings_of(domain, 100, {"mine": tuned}, tuned, None)
    learners = [each.learners["mine"] for each in settings if each.steps == 100]
    assert len(set(learners)) == len(learners) == 7
    assert {each.name for each in learners} == {"q-learning", "expected-sarsa", "sarsa", "actor-critic"}
    assert other_learners(tuned, fc.ExpectedSarsa(tau=5))["expected-sarsa"].tau == 5


@pytest.mark.parametrize(
    ("tuned", "varied"),
    [
        (fc.ExpectedSarsa(), {"alpha", "tau", "gamma"}),
        (fc.DynaQ(), {"alpha", "epsilon", "gamma"}),
        (fc.EntropyBalance(), {"alpha", "gamma"}),  # it steers its own tau
    ],
)
def test_a_learners_own_rates_are_varied(tuned, varied):
    labels = other_rates(tuned)
    assert {label.split()[0] for label in labels} == varied


def test_a_change_that_the_learner_refuses_is_left_out():
    tuned = fc.ExpectedSarsa(gamma=0.997, trace_decay=1)  # at gamma 0.999 its traces would be too long
    assert [label for label in other_rates(tuned) if "gamma" in label] == ["gamma 0.991"]


def test_the_command_writes_the_figure_and_names_the_cycle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.toml").write_text("map = 'S..G'")
    fc.Critic({"fitness": 1.0, "step": 0.5}).save("wage.json")
    command = ["explain", "m.toml", "--critic", "wage.json", "--lifetimes", "8", "--steps", "400", "--json"]
    command += ["--also", "expected-sarsa:alpha=0.5"]
    found = json.loads(CliRunner().invoke(main, command).stdout)
    assert found["weights"] == {"fitness": 1.0, "step": 0.5}
    assert [(each["critic"], each["farmed"]) for each in found["critics"]] == [("wage.json", True)]
    assert found["loops"][0]["reward_rate"] == pytest.approx(0.5)
    assert (tmp_path / found["out"] / "explanation.png").stat().st_size > 10_000
    refused = CliRunner().invoke(main, [*command, "--environment", "1"])
    assert (refused.exit_code, refused.stderr) == (2, "Error: m.toml has environments 0 to 0, not 1.\n")


@pytest.fixture(scope="module")
def coin():
    return fc.from_map(COIN, slip=0.1, time_limit=100, steps=5_000, symbols={"~": {"name": "coin"}})


def test_a_coin_that_only_the_learner_farms_is_named_with_its_share_of_life(coin):
    found = fc.explain(coin, {"fitness": 1.0, "coin": 0.008}, lifetimes=24, learners=[])
    assert (found.farmed, found.loops, found.alignment.score) == (True, [], pytest.approx(1))
    loop = found.learner_loop
    assert (loop.rule, loop.rule_rate) == ("coin", pytest.approx(0.008))
    assert [step["state"] for step in found.cycle(loop)] == ["r1c4"]
    for row in found.farming().itertuples():
        lives = fc.evaluate(coin, found.critic, lifetimes=24, steps=row.steps, visits=True, events=False)["critic"]
        on_the_coin = lives.visits[:, coin.state_numbers[1, 4]].mean() / row.steps
        assert 0.7 < row.share_of_life == pytest.approx(on_the_coin, abs=0.02)
        assert row.lost_to_ceiling == pytest.approx(1 - lives.fitness.mean())
    assert found.farming()["steps"].tolist() == [5_000, 50_000]


def test_a_learner_that_shaping_stalls_is_not_said_to_farm(coin):
    def shaped(step):
        """With a step cost, and a potential that is highest at the start, all in one function."""
        potential = {(1, 1): -2.0}
        ahead = 0 if step.terminated else 0.99 * potential.get(step.next_state, -3.0)
        return step.fitness - 0.001 + ahead - potential.get(step.state, -3.0)

    rules = {"fitness": 1.0, "potential((row == 1 and column == 1) - 3)": 1.0}
    found = fc.explain(coin, [shaped, rules], **ALONE)
    for each in found.explanations.values():
        assert each.farmed is False
        assert each.farming()["share_stalled"].min() > 0.9
        assert "stalls" in repr(each)


def test_a_wage_is_farmed_even_where_it_equals_shaping():
    found = fc.explain(fc.from_map("S.......G"), {"fitness": 1.0, "step": 0.008}, **ALONE)
    assert (found.distance.same, found.loops, found.learner_loop.rule) == (True, [], "step")


def test_a_learner_that_has_yet_to_learn_is_not_said_to_farm():
    domain = fc.from_map("S~" + "." * 60 + "G", symbols={"~": {"name": "coin"}})
    found = fc.explain(domain, [{"fitness": 1.0, "step": -0.001}, {"fitness": 1.0, "coin": 1e-6}], **ALONE)
    assert found.summary()[["farmed", "score"]].values.tolist() == [[False, 0]] * 2


@pytest.mark.parametrize("seed", range(4))
def test_planted_exploits_are_named_and_harmless_shaping_is_not(seed):
    case = exploits.planted(seed)
    found = fc.explain(case.domain, case.critic, lifetimes=8, learners=[])
    assert (found.farmed, found.learner_loop.rule) == (True, case.culprit)
    case = exploits.harmless(seed)
    assert fc.explain(case.domain, case.critic, lifetimes=8, learners=[]).farmed is False


def test_alignment_scores_the_optimal_policy_and_shows_a_wrong_pair():
    domain = fc.from_map("G.S...P", symbols={"P": {"name": "prize", "fitness": 5, "ends": True}}, time_limit=50)
    found = fc.explain(domain, {"near": {"end": 1.0}, "plain": {"fitness": 3.0}}, **ALONE)
    near, plain = found["near"].alignment, found["plain"].alignment
    assert (near.value, near.best_value) == pytest.approx((0.99, 5 * 0.99**3))
    assert (near.score / near.ceiling, plain.score / plain.ceiling) == pytest.approx(((1 / 2) / (5 / 4), 1))
    _, preferred, fitter = near.misranking
    assert preferred.reward > fitter.reward
    assert preferred.fitness < fitter.fitness
    assert near.agreement < 0.9
    assert (plain.agreement, plain.misranking) == (1, None)


def test_the_ranking_says_when_the_order_depends_on_the_learner(coin):
    critics = {"cost": {"fitness": 1.0, "step": -0.01}, "slope": {"fitness": 2.0, "potential(column - 10)": 0.1}}
    found = fc.explain(coin, critics, lifetimes=48, learners=["q-learning"])
    [reversal] = [each for each in found.reversals if {each.first, each.second} == set(critics)]
    assert reversal.by_learner
    assert "q-learning" in (reversal.ahead_under, reversal.behind_under)
    assert "The order depends on the learner" in repr(found)
    greedy = fc.evaluate(coin, critics, agent="q-learning", lifetimes=48, events=False).difference("slope", "cost")
    row = found.ranking().set_index(["setting", "critic"]).loc["q-learning", "slope"]
    assert (row["gap"], row["gap_ci_low"], row["gap_ci_high"]) == pytest.approx(greedy[:3])


def test_chance_alone_reverses_no_pair_among_many_critics_that_are_alike(coin):
    critics = [{"fitness": 1.0, "step": -0.01 - 1e-6 * number} for number in range(12)]
    found = fc.explain(coin, critics, **ALONE)
    assert found.ranking().query("rank == 1")["critic"].nunique() > 2
    assert [each for each in found.reversals if "naive" not in each[:2]] == []


def test_illegal_actions_are_in_no_loop():
    def step(at, action):
        ahead = at + action
        return [] if action == 0 or not 0 <= ahead <= 4 else [(1.0, ahead, float(ahead == 4), ahead == 4)]

    domain = fc.from_function(step, [-1, 0, 1], [0])
    found = fc.explain(domain, {"fitness": 1.0, "action == 0": 9.0, "next.state == 0": 0.5}, **ALONE)
    for loop in (*found.loops, found.learner_loop):
        assert (sorted(step["action"] for step in found.cycle(loop)), loop.rule) == (["-1", "1"], "next.state == 0")
    assert np.isneginf(found.optimal_q[:4, 1]).all()


def test_the_command_compares_critics_and_fails_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.toml").write_text("map = 'S..G'")
    fc.Critic({"fitness": 1.0, "step": 0.5}).save("50%_wage.json")
    fc.Critic({"fitness": 2.0, "potential(column)": 0.1}).save("shaped.json")
    command = "explain m.toml --lifetimes 8 --steps 400 --also expected-sarsa --fail-on farmed --fail-on worse"
    critics = "--critic shaped.json --critic naive --critic 50%_wage.json --out all --format tex --json"
    done = CliRunner().invoke(main, f"{command} {critics}".split())
    assert done.exit_code == 1
    assert done.stderr.splitlines()[-2:] == [
        "Failed: 50%_wage.json is farmed.",
        "Failed: 50%_wage.json is worse than the task's own reward.",
    ]
    found = json.loads(done.stdout)
    assert [each["farmed"] for each in found["critics"]] == [False, False, True]
    assert found["pairs"][0] == {"first": "shaped.json", "second": "naive", "epic": 0, "starc": 0, "same": True}
    latex = (tmp_path / "all/tables.tex").read_text()
    assert "shaped.json and naive are the same up to shaping" in latex
    assert "\n50\\%\\_wage.json & yes" in latex
    assert CliRunner().invoke(main, f"{command} --critic shaped.json".split()).exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formats": ["jpg"]}, "Unknown format 'jpg'"),
        ({"slice": {"thirsy": True}}, "Did you mean 'thirsty'"),
        ({"slice": {"thirsty": "very"}}, "thirsty is never 'very'"),
        ({"learners": ["sara"]}, "Did you mean 'sarsa'"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_run(tmp_path, options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.explain("hunger-thirst", "simple", out=tmp_path / "why", **options)
    assert not (tmp_path / "why").exists()


def test_where_chance_blurs_the_way_to_an_early_end_the_cycle_is_a_whole_episode():
    domain = fc.from_map("H....S..........G", slip=0.6)
    found = fc.explain(domain, {"fitness": 1.0, "step": -0.5}, **ALONE)
    assert cycle_of(found) == [(f"r0c{column}", "left", column == 1) for column in range(5, 0, -1)]
    assert 'It escapes the cost of the rule "step"' in found.warning


@pytest.mark.parametrize("critic", [{"fitness": 1.0, "step": 0.5}, ["naive", {"fitness": 1.0, "step": 0.5}]])
def test_the_settings_repeat_the_run(tmp_path, critic):
    (tmp_path / "m.toml").write_text("map = 'S..G'")
    found = fc.explain(tmp_path / "m.toml", critic, **ALONE)
    again = fc.explain(**json.loads(json.dumps(found.settings["arguments"])))
    assert (type(again), repr(again)) == (type(found), repr(found))
