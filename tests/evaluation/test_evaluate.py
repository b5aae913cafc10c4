"""`evaluate` and `solve`, their results and their files, in Python and on the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic as fc
from examples import maintenance
from fastcritic.cli import main
from fastcritic.evaluation import report as report_module

pytestmark = pytest.mark.usefixtures("use_lanes")

MAP = "?.S.!\nH...?"
COSTLY = {"fitness": 1.0, "step": -0.1}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.toml").write_text(f"map = '''\n{MAP}\n'''\nsteps = 300")
    return lambda line: CliRunner().invoke(main, line.split())


def small(critics, **options):
    return fc.evaluate(fc.from_map(MAP, steps=300), critics, **{"lifetimes": 8} | options)


def test_a_lifetime_depends_on_the_seed_but_not_on_its_company():
    alone, among = small(COSTLY), small(["naive", COSTLY], lifetimes=12, jobs=2)
    assert_array_equal(alone["critic"].fitness, among["critic"].fitness[:8])
    assert (alone["critic"].fitness != small(COSTLY, seed=1)["critic"].fitness).any()


def test_every_form_of_a_critic_is_the_same_critic(tmp_path):
    fc.Critic(COSTLY).save(tmp_path / "critic.json")
    forms = [COSTLY, fc.Critic(COSTLY), np.array([1, -0.1]), tmp_path / "critic.json", tmp_path]
    report = small(forms, features="fitness")
    assert len(report.results) == 5
    assert report.summary()["mean"].nunique() == 1


def test_the_tables_agree_with_each_other():
    report = small({"costly": COSTLY, "plain": "naive"}, curve_points=3)
    summary, lifetimes = report.summary().set_index("critic"), report.lifetimes()
    assert_array_equal(lifetimes["fitness"], lifetimes["goal_count"] - lifetimes["hazard_count"])
    assert_array_equal(lifetimes["episodes"], lifetimes["goal_count"] + lifetimes["hazard_count"])
    assert_allclose(summary[["mean", "goal_count"]], lifetimes.groupby("critic")[["fitness", "goal_count"]].mean())
    assert_allclose(summary["mean"], report.curves().query("step == 300")["mean"])
    assert_allclose(summary["share_of_ceiling"] * 300 * (1 / 2 + 1 / 3) / 2, summary["mean"])
    assert report.differences()["mean"].item() == pytest.approx(summary["mean"]["costly"] - summary["mean"]["plain"])
    rates = report.curves(window=100).query("critic == 'plain'")["mean"]
    assert 100 * rates.sum() == pytest.approx(summary["mean"]["plain"])


def test_the_test_score_is_that_of_the_held_out_environments():
    report = small(COSTLY)
    alone = fc.evaluate(fc.from_map("..S.G\nH....", steps=300), COSTLY, lifetimes=8)
    assert_array_equal(report.test["critic"].fitness, alone["critic"].fitness)
    assert report.summary()["test_mean"].item() == alone["critic"].estimate.mean
    assert "test environments" in repr(report)
    assert small(COSTLY, test=False).test is None


def test_a_report_saves_its_tables_and_so_does_that_of_the_test_environments(tmp_path):
    report = small(COSTLY)
    tables = {"summary.csv", "differences.csv", "lifetimes.csv", "curves.csv"}
    assert report.tables().keys() == tables | {"test-lifetimes.csv"}
    report.test.save(tmp_path)
    assert {path.name for path in report.test.folder.glob("[!.]*")} == tables | {"fitness.png", "settings.json"}
    assert pd.read_csv(tmp_path / "lifetimes.csv")["fitness"].tolist() == report.test["critic"].fitness.tolist()


def test_the_estimates_that_settled_a_report_are_those_that_it_prints(monkeypatch):
    report = fc.evaluate("three-rooms", "simple")
    monkeypatch.setattr(report_module, "estimate_rows", None)
    assert "120 lifetimes" in str(report)


def test_a_trajectory_is_a_walk_that_sums_to_the_fitness():
    report = small(COSTLY, trajectories=True, visits=True, q=True, events=False)
    steps = report.trajectory("critic", 3)
    assert steps["fitness"].sum() == report["critic"].fitness[3]
    assert (steps["terminated"] | (steps["next_state"] == steps["state"].shift(-1)))[:-1].all()
    assert_array_equal(np.bincount(steps["state"], minlength=10), report["critic"].visits[3])


def test_whole_weighted_rounds_add_no_error_of_their_own():
    parts = [fc.from_arrays(np.ones((1, 4, 1)), np.full((1, 4), pay)) for pay in (1.0, 2.0, 3.0)]
    domain = fc.combine(parts, weights=[1, 2, 2], steps=10)
    assert fc.evaluate(domain, "naive", lifetimes=20)["naive"].estimate == (22, 22, 22, 0)
    assert fc.evaluate(domain, "naive", lifetimes=21)["naive"].estimate.standard_error > 0


def test_results_display_in_a_notebook_with_names_as_text():
    domain = fc.from_map("SG", name="<b>", steps=10)
    for shown in (fc.solve(domain), fc.evaluate(domain, {"<b>": "naive"}, lifetimes=2)):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()


def test_the_example_of_a_function_builds_and_solves():
    result = fc.solve(maintenance.domain)
    assert result.table().set_index("state")["action"]["(0, True)"] == "run"
    assert maintenance.domain.features().names[:3] == ("fitness", "wear", "idle")


def test_the_command_gives_pythons_numbers_and_its_settings_repeat_the_run(run, tmp_path):
    line = (
        "evaluate m.toml --critic naive --lifetimes 8 --param slip=0.2 --objective episode-return --alpha 0.3 --seed 4"
    )
    found = json.loads(run(f"{line} --json --out o").stdout)
    domain = fc.from_map(MAP, slip=0.2, steps=300, objective="episode-return")
    report = fc.evaluate(domain, "naive", lifetimes=8, agent={"alpha": 0.3}, seed=4)
    assert found["results"][0]["fitness"] == report["naive"].fitness.tolist()
    assert found["test"]["results"][0]["mean"] == report.test["naive"].estimate.mean
    assert_allclose(pd.read_csv("o/lifetimes.csv")["fitness"], report["naive"].fitness)
    assert {"fitness.png", "test-fitness.png", "summary.csv"} < {path.name for path in (tmp_path / "o").iterdir()}
    again = fc.evaluate(**json.loads((tmp_path / "o/settings.json").read_text())["arguments"])
    assert_array_equal(again["naive"].fitness, report["naive"].fitness)
    assert "holds a run with other settings" in run(f"{line} --steps 9 --out o").stderr


def test_solve_and_describe_on_the_command_line(run):
    found = json.loads(run("solve m.toml --gamma 0.5 --json --out o").stdout)
    assert (found["start_value"], found["ceiling"]) == pytest.approx(((0.5 + 0.25) / 2, 125))
    assert pd.read_csv("o/values.csv").query("state == 'r0c1' and environment == 0")["action"].item() == "left"
    assert "2 environments and 1 for tests" in run("describe m.toml").stdout


def test_an_overflow_is_flagged_and_fails_the_command(run):
    fc.Critic({"fitness": 0.0, "step": 1.7e308}).save("huge.json")
    result = run("evaluate three-rooms --critic huge.json --lifetimes 2 --steps 5000 --alpha 1")
    assert (result.exit_code, "2 diverged" in result.stdout, "overflowed" in result.stderr) == (1, True, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate three-room", "Did you mean 'three-rooms'"),
        ("evaluate missing.toml", "Cannot read missing.toml: No such file"),
        ("evaluate m.txt", "should end in .toml, .map, .npz"),
        ("evaluate m.toml --critic nave", "Did you mean 'naive'"),
        ("evaluate m.toml --agent list", "Choose from: "),
        ("evaluate m.toml --lifetimes 0", "lifetimes should be greater"),
        ("evaluate m.toml --epsilon 0.1", "epsilon is a setting of q-learning"),
        ("evaluate m.toml --param slipp=0.1", "Did you mean 'slip'"),
        ("evaluate m.toml --objective best", "Unknown objective 'best'"),
        ("evaluate three-rooms --param split=test", "has no test environments"),
        ("evaluate gym:no_such_module:Lake-v0", "No module named 'no_such_module'. Install it"),
        ("solve m.toml --gamma 1.5", "gamma should be less than or equal to 1"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_skewed_scores_get_more_lifetimes_and_others_do_not():
    report = fc.evaluate("hunger-thirst", ["naive", "singh"], steps=20_000)
    again = fc.evaluate("hunger-thirst", ["naive", "singh"], steps=20_000, lifetimes=report.n_lifetimes)
    assert report.n_lifetimes in (480, 1_920, 7_680)
    assert report.lifetimes().equals(again.lifetimes())
    assert report.curves().equals(again.curves())
    assert report["naive"].estimate.ci_low > 0
    assert fc.evaluate("three-rooms", "simple").n_lifetimes == 120


def test_a_report_of_many_critics_looks_at_each_a_few_times(monkeypatch):
    report = fc.evaluate("three-rooms", np.ones((300, 2)), features="fitness", steps=10, lifetimes=4)
    looks = []
    monkeypatch.setattr(fc.ExpectedSarsa, "__str__", lambda agent: looks.append(1) or "a learner")
    assert len(str(report).splitlines()) > 300
    assert len(looks) <= 3 * 300


def test_a_lifetime_in_episodes():
    report = fc.evaluate(fc.from_map("HS..G", step_fitness=-0.1), episodes=30, lifetimes=4)
    assert "4 lifetimes of 30 episodes" in str(report)
    assert report.inferred["time limit"] == "1,000"
    assert report.curves()["episode"].tolist() == list(range(1, 31))
    assert report.curves()["mean"].iloc[-1] == pytest.approx(30 * report["naive"].estimate.mean)
    for wrong, message in (({"steps": 9}, "counted in episodes"), ({"episodes": 10**7}, "could take")):
        with pytest.raises(fc.InputError, match=message):
            fc.evaluate(report.domain, **wrong)
    with pytest.raises(fc.InputError, match="needs a time_limit"):
        fc.evaluate("hunger-thirst", episodes=5)
