"""A sweep's rows are those of `evaluate`, `optimize` or `experiment` with the same settings."""

import numpy as np
import pandas as pd
import pytest

import fastcritic as fc
from fastcritic.domains.critics import load_critic
from fastcritic.experiments import experiment, experiment_type
from fastcritic.sweeps import Results
from fastcritic.sweeps.runner import FailedCells

MAP = "map = '''\n?.S.!\n?.H.!\n'''\n"


def cells_of(done, *keys):
    table = fc.load_sweep(done.folder)
    assert table["fitness"].nunique() > 1
    return table.groupby(list(keys), dropna=False, sort=False)


def evaluated(critic="singh", domain="hunger-thirst", **settings):
    [result] = fc.evaluate(domain, critic, **{"lifetimes": 3, "steps": 30_000} | settings).results.values()
    return result


def test_critics_learners_lengths_and_seeds(run, small_batches):
    grid = {"critic": ["simple", "random"], "alpha": [0.9, "1:0.5"], "steps": [2000, 3000], "seed": [0, 2**64 - 1]}
    done = run(grid=grid, lifetimes=5, tau=0.05)
    assert (done.cells, done.computed, done.lifetimes_computed) == (16, 16, 80)
    for (critic, alpha, steps, seed), rows in cells_of(done, *grid):
        agent = {"alpha": alpha, "tau": 0.05}
        wanted = evaluated(critic, agent=agent, steps=int(steps), seed=int(seed), lifetimes=5)
        assert rows["lifetime"].tolist() == [0, 1, 2, 3, 4]
        for name in ("fitness", "environment", "episodes"):
            np.testing.assert_array_equal(rows[name], getattr(wanted, name))


@pytest.mark.parametrize(
    ("agent", "own"), [("expected-sarsa", "tau"), ("q-learning", "epsilon"), ("actor-critic", "eta")]
)
def test_cells_that_run_as_one_cohort_keep_their_own_settings_and_precision(run, agent, own):
    domain = fc.domain("hunger-thirst")
    critic = fc.load_critic(domain, "singh").replace(initial_q=np.full(domain.q_shape, 0.01).tolist())
    settings = {
        "alpha": [0.9, 0.8, 0.7],
        "gamma": [0.9, 0.9999, 0.95],
        "initial_q": [0, 0.3, 0.1],
        own: [0.1, 0.2, 0.05],
    }
    done = run(critic=critic, agent=agent, paired=settings, grid={"seed": [1, 2], "weights.fed quenched": [1, 300]})
    for (seed, weight, *values), rows in cells_of(done, "seed", "weights.fed quenched", *settings):
        varied = critic.replace(weights=critic.weights | {"fed quenched": weight})
        learner = {"name": agent, **dict(zip(settings, values, strict=True))}
        np.testing.assert_array_equal(rows["fitness"], evaluated(varied, agent=learner, seed=int(seed)).fitness)


def test_cells_that_run_as_one_cohort_keep_their_own_weight_of_a_signal(run):
    for (weight,), rows in cells_of(run(alpha=0.9, grid={"signals.count": [0, 0.05, 0.5]}), "signals.count"):
        critic = fc.load_critic(fc.domain("hunger-thirst"), "singh").replace(signals={"count": weight})
        np.testing.assert_array_equal(rows["fitness"], evaluated(critic, agent={"alpha": 0.9}).fitness)


def test_a_sweep_of_searches_has_the_default_method_of_optimize(run):
    done = run(critic=None, alpha=0.9, steps=500, grid={"budget": [40]})
    [path] = done.folder.glob("cells/*/critic.json")
    assert fc.Critic.load(path).features == "rules"


def test_a_value_that_suits_only_another_learner_fails_its_own_cells(run):
    with pytest.warns(FailedCells):
        done = run(agent="q-learning", domain=fc.domain("three-rooms"), critic="simple", grid={"alpha": [0.5, 1, 1.5]})
    assert done.failures["alpha"].to_pylist() == [1.5]


def test_single_weights_and_a_domains_parameters(run):
    grid = {"slip": [0, 0.2], "weights": {"hungry thirsty": [-0.05, -0.5]}, "weights.fed quenched": [0.5, 2]}
    done = run(grid=grid, alpha=0.9)
    for (slip, worst, best), rows in cells_of(done, "slip", "weights.hungry thirsty", "weights.fed quenched"):
        domain = fc.domain("hunger-thirst", slip=slip)
        weights = load_critic(domain, "singh").weights | {"hungry thirsty": worst, "fed quenched": best}
        np.testing.assert_array_equal(rows["fitness"], evaluated(weights, domain, agent={"alpha": 0.9}).fitness)


def test_weights_start_from_zero_on_the_features_named(run):
    done = run(critic=None, features="fitness", alpha=0.9, grid={"weights.step": [-0.1, -1]})
    for (step,), rows in cells_of(done, "weights.step"):
        wanted = evaluated({"fitness": 0.0, "step": step}, agent={"alpha": 0.9})
        np.testing.assert_array_equal(rows["fitness"], wanted.fitness)


def test_a_setting_multiplies_only_the_learners_that_have_it(run):
    grid = {"agent": ["expected-sarsa", "Q_Learning"], "tau": [0.01, 0.02, 0.05], "epsilon": [0.1, 0.2]}
    done = run(grid=grid, alpha=0.9)
    assert done.cells == 3 + 2
    for (name, tau, epsilon), rows in cells_of(done, *grid):
        assert np.isnan(tau if name == "q-learning" else epsilon)
        own = {"epsilon": epsilon} if name == "q-learning" else {"tau": tau}
        np.testing.assert_array_equal(rows["fitness"], evaluated(agent={"name": name, "alpha": 0.9, **own}).fitness)


def test_a_critic_brings_the_learner_that_it_was_tuned_with(run):
    critic = fc.load_critic(fc.domain("hunger-thirst"), "singh").replace(agent=fc.ExpectedSarsa(alpha=0.9, gamma=0.9))
    for (tau,), rows in cells_of(run(critic=critic, grid={"tau": [0.01, 0.03]}), "tau"):
        np.testing.assert_array_equal(rows["fitness"], evaluated(critic, agent={"tau": tau}).fitness)


def test_the_weight_of_a_signal_and_the_setting_of_a_users_learner(run, load_plugin):
    load_plugin()
    done = run(agent="wanderer", alpha=0.9, grid={"signals.Fading": [0, 0.05], "wander": [0.1, 0.3]})
    for (weight, wander), rows in cells_of(done, "signals.Fading", "wander"):
        critic = fc.load_critic(fc.domain("hunger-thirst"), "singh").replace(signals={"fading": weight})
        wanted = evaluated(critic, agent={"name": "wanderer", "alpha": 0.9, "wander": wander})
        np.testing.assert_array_equal(rows["fitness"], wanted.fitness)
    assert run(agent="wanderer", alpha=0.9, wander=0.3, critic=critic).reused == 1


def test_curves_on_request(run):
    done = run(grid={"steps": [3, 30_000]}, curve_points=10, alpha=0.9)
    for (steps,), rows in cells_of(done, "steps"):
        report = fc.evaluate("hunger-thirst", "singh", lifetimes=3, steps=steps, curve_points=10, agent={"alpha": 0.9})
        np.testing.assert_array_equal(np.stack(rows["curve"]), report["singh"].curves)
        np.testing.assert_array_equal(rows["curve_steps"].iloc[0], report.curve_steps)
    assert "curve" not in fc.load_sweep(done.folder, curves=False)


def test_a_users_map_with_its_events_objectives_and_test_environments(run, tmp_path):
    (path := tmp_path / "map.toml").write_text(MAP)
    done = run(domain=path, critic=None, steps=500, lifetimes=6, grid={"objective": ["total", "episode-return"]})
    for (objective,), rows in cells_of(done, "objective"):
        report = fc.evaluate(fc.domain(path, objective=objective), "naive", lifetimes=6, steps=500)
        np.testing.assert_array_equal(rows["fitness"], report["naive"].fitness)
        np.testing.assert_array_equal(rows["test_fitness"], report.test["naive"].fitness)
        np.testing.assert_array_equal(rows["hazard_count"], report["naive"].events["hazard"])
        assert rows["hazard_count"].any()
        summary = Results(done.folder, "test_fitness").summary().set_index("objective")
        assert summary.loc[objective, "ci_low"] == pytest.approx(report.test["naive"].estimate.ci_low)


def test_a_parameter_multiplies_only_the_domains_that_have_it(run, tmp_path):
    (path := tmp_path / "map.toml").write_text(MAP)
    grid = {"domain": {"mine": path, "lake": "gym:FrozenLake-v1"}, "slip": [0, 0.1, 0.2], "is_slippery": [True, False]}
    done = run(critic=None, steps=500, grid=grid)
    table = fc.load_sweep(done.folder)
    assert done.cells == 3 + 2
    lake = table[(table["domain"] == "lake") & table["is_slippery"].eq(False)]
    wanted = evaluated("naive", fc.domain("gym:FrozenLake-v1", is_slippery=False), steps=500)
    np.testing.assert_array_equal(lake["fitness"], wanted.fitness)
    assert lake[["slip", "test_fitness"]].isna().all(axis=None)


@pytest.mark.parametrize("lifetimes", [1, 3, 24, 29])
def test_the_summary_has_the_intervals_of_evaluate(run, lifetimes, monkeypatch):
    monkeypatch.setattr("fastcritic.sweeps.results._ROWS_AT_ONCE", 5)
    done = run(grid={"alpha": [0.8, 0.9]}, lifetimes=lifetimes)
    assert done.results.summary()["alpha"].tolist() == [0.8, 0.9]
    for cell in done.results.summary().to_dict("records"):
        wanted = evaluated(agent={"alpha": cell["alpha"]}, lifetimes=lifetimes).estimate
        np.testing.assert_allclose([cell[name] for name in wanted._fields], wanted, rtol=1e-12)


def test_intervals_heed_the_weights_of_environments(run):
    whole = fc.domain("hunger-thirst")
    domain = whole.replace(environments=whole.environments[:2], weights=[3, 1], grid=None)
    [cell] = run(domain=domain, lifetimes=14, alpha=0.9).results.summary().to_dict("records")
    wanted = evaluated(domain=domain, lifetimes=14, agent={"alpha": 0.9}).estimate
    np.testing.assert_allclose([cell[name] for name in wanted._fields], wanted, rtol=1e-12)


def test_a_cell_can_be_a_whole_search(run, monkeypatch):
    common = {"budget": 64, "features": "fitness", "lifetimes_each": 2, "steps": 30_000}
    spec = {"critic": None, "alpha": 0.9, **common, "grid": {"method": ["cma", "evolution"], "population": 8}}
    spec["grid"]["sigma"] = [0.5, 2]
    done = run(**spec)
    assert done.cells == 2 + 1
    found = fc.optimize(
        "hunger-thirst", method="cma", population=8, sigma=2, agent={"alpha": 0.9}, lifetimes=5, **common
    )

    monkeypatch.setattr("fastcritic.sweeps.kinds.searches.optimize", None)  # more lifetimes need no new search
    more = run(**spec, lifetimes=5)
    assert (more.failed, more.lifetimes_computed) == (0, 3 * 2)
    rows = fc.load_sweep(done.folder).query("sigma == 2")
    np.testing.assert_array_equal(rows["fitness"], found.report["optimized"].fitness)
    assert set(rows["lifetimes_used"]) == {found.lifetimes_used}
    assert fc.Critic.load(done.folder / "cells" / str(rows["cell"].iloc[0]) / "critic.json") == found.critic


def test_a_cell_can_be_an_experiment(tmp_path, small_batches):
    spec = {"experiment": "Activities", "lifetimes": 6, "seed": 3, "curves": True}
    done = fc.sweep(spec, tmp_path, grid={"drive": ["progress", "random"], "steps": [400, 2500]})
    table = fc.load_sweep(tmp_path)
    for (drive, steps), rows in table.groupby(["drive", "steps"]):
        found = experiment("activities", drive=drive, steps=steps, lifetimes=6, seed=3, baselines=False)
        wanted = found.lifetimes().drop(columns="variant")
        pd.testing.assert_frame_equal(rows[wanted.columns].reset_index(drop=True), wanted)
        np.testing.assert_array_equal(rows["curve_share of easy"].iloc[2], found[None][2].curves["share of easy"])
    assert done.failed == 0  # a measure that does not apply is no divergence
    assert Results(tmp_path, "hard_later").summary()["measured"].tolist() == [0, 6, 0, 6]

    again = fc.sweep(spec, tmp_path, grid={"drive": ["random", "max-error"], "steps": [400, 2500]})
    assert (again.reused, again.computed) == (2, 2)
    assert list(fc.load_sweep(tmp_path)) == list(table)


def test_an_experiments_error_is_ranked_from_the_lowest(tmp_path):
    spec = {"experiment": "activities", "lifetimes": 2, "grid": {"steps": [20, 200, 2000]}}
    results = fc.sweep(spec, tmp_path).results
    means = results.summary()["mean"]
    assert (results.measure, results.best(1)["mean"].item()) == ("final_error", means.min())
    assert Results(tmp_path, lowest=False).best(1)["mean"].item() == means.max() > means.min()


@pytest.mark.parametrize("named", [{"Experiment": "Activities"}, {"grid": {"experiment": ["activities"]}}])
def test_the_experiment_says_which_way_is_better(tmp_path, monkeypatch, named):
    fc.sweep({"lifetimes": 1, "steps": 20} | named, tmp_path)
    monkeypatch.setattr(experiment_type("activities"), "lower_is_better", lambda measure: measure == "hard_later")
    assert [Results(tmp_path, measure).lowest for measure in ("final_error", "hard_later")] == [False, True]


def test_cells_with_skewed_scores_get_more_lifetimes_as_in_evaluate(tmp_path):
    spec = {"domain": "hunger-thirst", "steps": 20_000, "grid": {"critic": ["naive", "singh"]}}
    fc.sweep(spec, tmp_path, lifetimes=600)  # rows to spare change nothing
    summary = fc.sweep(spec, tmp_path).results.summary().set_index("critic")
    for critic in ("naive", "singh"):
        [alone] = fc.evaluate("hunger-thirst", critic, steps=20_000).rows()
        for column in ("lifetimes", "mean", "ci_low", "ci_high"):
            assert summary.loc[critic, column] == pytest.approx(alone[column])
    assert summary["lifetimes"].tolist() == [summary["lifetimes"].max(), 120] != [120, 120]
    assert fc.sweep(spec, tmp_path).reused == 2
