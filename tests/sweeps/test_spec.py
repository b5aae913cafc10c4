"""Specs as people type them, and their mistakes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcritic as fc
from fastcritic.sweeps import axes, batches
from fastcritic.sweeps.plan import SweepPlan
from fastcritic.sweeps.spec import read_spec

HEAD = 'domain = "hunger-thirst"\nlifetimes = 2\nsteps = 100\n'


def planned(**spec):
    return SweepPlan(read_spec({"domain": "hunger-thirst"}, spec))


def labels(**spec):
    plan = planned(**spec)
    return pd.DataFrame({name: column.to_pylist() for name, column in plan.labels(np.arange(len(plan))).items()})


def test_a_spec_as_it_is_typed_on_windows(tmp_path, monkeypatch):
    (folder := tmp_path / "my specs").mkdir()
    fc.Critic({"fitness": 1.0, "step": -0.1}).save(folder / "critics" / "mine.json")
    fc.Critic({"fitness": 5.0, "step": -0.5}).save(tmp_path / "critics" / "mine.json")
    typed = (
        'Domain = "Hunger_Thirst"\nsteps = 3e3\n[Grid]\ncritic = "critics/mine.json"\nalpha = 0.9\nlifetimes = 1e1\n'
    )
    (folder / "typed.toml").write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)
    fc.sweep("my specs/typed.toml")
    table = fc.load_sweep("runs/typed")
    wanted = fc.evaluate("hunger-thirst", {"fitness": 1, "step": -0.1}, lifetimes=10, steps=3000, agent={"alpha": 0.9})
    assert table["fitness"].tolist() == wanted["critic"].fitness.tolist()
    assert table.loc[0, ["critic", "alpha"]].tolist() == ["critics/mine.json", 0.9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "[grid]\nalhpa = [0.1]", "Unknown key 'alhpa'. Did you mean 'alpha'"),
        (HEAD + "[gird]\nalpha = [0.1]", "Unknown key 'gird'. Did you mean 'grid'"),
        (HEAD.replace("lifetimes", "lifetime"), "Unknown key 'lifetime'. Did you mean 'lifetimes'"),
        (HEAD.replace("domain", "domian"), "Unknown key 'domian'. Did you mean 'domain'"),
        (HEAD + "methd = 'cma'", "Unknown key 'methd'. Did you mean 'method'"),
        (HEAD + "[grid]\nslp = [0.1]", "Did you mean 'slip'"),
        (HEAD + "[grid]\nweight.step = [0.1]", "Did you mean 'weights'"),
        (HEAD + "[grid]\nweights.stp = [0.1]", "weights.stp applies to no cell.*Did you mean 'step'"),
        (HEAD + "[grid]\ntau = { log = [0.1, 1], nun = 3 }", "tau: Unknown setting 'nun'. Did you mean 'num'"),
        (HEAD + "[grid]\ntau = { logg = [0.1, 1], num = 3 }", "tau: Unknown setting 'logg'. Did you mean 'log'"),
        (HEAD + "[grid]\ntau = { log = [-3, 0], num = 3 }", "not exponents"),
        (HEAD + "[grid]\ntau = { log = [0.1, 1] }", "needs num"),
        (HEAD + "[grid]\nsignals.cuont = [0.1]", "Unknown signal 'cuont'. Did you mean 'count'"),
        (HEAD + "[grid]\ntau = []", "tau has no values"),
        (HEAD + "[grid]\nalpha = { linear = [0.5, 2], num = 3 }", r"alpha should be in \(0, 1\], not 2"),
        (HEAD + "[grid]\nalpha = [0.1, true]", "alpha should be a number"),
        (HEAD + "[grid]\nweights.step = [nan]", "finite"),
        (HEAD + "[grid]\nslip = [0, 7]", "slip"),
        (HEAD + "[grid]\nepsilon = [0.1]", "epsilon applies to no cell. It is no setting of expected-sarsa"),
        (HEAD + "[grid]\ncritic = ['simple', 'sing']", "Did you mean 'singh'"),
        (HEAD + "[grid]\ncritic = ['simple', 'gone.json']", "Cannot read the critic file .*gone.json"),
        (HEAD + "[grid]\nsteps = [10, 20]", "steps is given twice"),
        (HEAD + "[grid]\nlifetimes = [10, 20]", "lifetimes takes one value"),
        (HEAD + "alpha = [0.1, 0.2]", r"put it under \[grid\]"),
        (HEAD + "critic = ['simple', 'singh']", r"belongs under \[grid\]"),
        (HEAD + "tau = { log = [0.1, 1], num = 3 }", r"belongs under \[grid\]"),
        (HEAD + "[sobol]\ntau = { log = [0.1, 1] }", "num is missing"),
        (HEAD + "[sobol]\nnum = 4", "nothing to sample"),
        (HEAD + "method = 'cma'\n[grid]\nmutation = [0.1]", "mutation applies to no cell"),
        (HEAD + "method = 'cma'\n[grid]\npopulation = [2.5]", "population should be"),
        (HEAD.replace("2", "2.5"), "lifetimes should be a valid integer"),
        (HEAD + "alpha = 0,1", "line 4"),
        ("", "needs a domain"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text)
    with pytest.raises(fc.InputError, match=message):
        fc.sweep(tmp_path / "spec.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"grid": {name: {"linear": [0.1, 1], "num": 1e6} for name in ("alpha", "tau", "gamma")}},
            "limit is 10,000,000",
        ),
        ({"sobol": {"num": 5e6, "tau": {"log": [0.1, 1]}}}, "limit is 1,000,000"),
        ({"grid": {"seed": range(10**5)}, "lifetimes": 1e5}, "limit is 1,000,000,000"),
    ],
)
def test_a_grid_past_a_limit_is_refused_unexpanded(monkeypatch, spec, message):
    for name in ("spaced", "listed", "draw"):
        monkeypatch.setattr(axes, name, None)
    with pytest.raises(fc.InputError, match=message):
        planned(**spec)


def test_ranges():
    assert labels(grid={"tau": {"log": [0.001, 1], "num": 4}})["tau"].tolist() == [0.001, 0.01, 0.1, 1]
    assert labels(grid={"initial-q": {"linear": [0.2, -0.1], "num": 4}})["initial-q"].tolist() == [0.2, 0.1, 0, -0.1]
    assert labels(grid={"steps": {"log": [1, 10], "num": 8}})["steps"].tolist() == [1, 2, 3, 4, 5, 7, 10]
    assert labels(grid={"alpha": [0.1, "0.1", 1, 1.0]})["alpha"].tolist() == [0.1, 1]


def test_a_sobol_sample_covers_every_stratum_and_crosses_the_grid():
    sample = {"num": 16, "tau": {"log": [1e-4, 1]}, "gamma": {"linear": [0, 1]}, "critic": ["simple", "singh"]}
    table = labels(sobol=sample, grid={"alpha": [0.1, 0.2]})
    assert len(table) == 32
    half = table[table["alpha"] == 0.1]
    assert sorted(np.floor(4 * np.log10(half["tau"]))) == list(range(-16, 0))
    assert sorted(np.floor(16 * half["gamma"])) == list(range(16))
    assert half["critic"].value_counts().tolist() == [8, 8]
    assert not labels(sobol=sample | {"sample_seed": 1})["tau"].isin(table["tau"]).any()


def test_random_samples_are_independent():
    table = labels(random={"num": 2000, "alpha": {"linear": [0.001, 1]}, "gamma": {"linear": [0, 1]}})
    assert abs(table["alpha"].corr(table["gamma"])) < 0.1
    assert table["gamma"].mean() == pytest.approx(0.5, abs=0.03)


def test_unlike_values_that_print_alike_stay_apart():
    agents = [fc.ExpectedSarsa(alpha=0.100001), fc.ExpectedSarsa(alpha=0.100002)]
    assert labels(grid={"agent": [*agents, agents[0]]})["agent"].nunique() == len(planned(grid={"agent": agents})) == 2


def test_an_edited_plugin_changes_the_keys_of_its_cells_alone(load_plugin):
    keys = []
    for strength in (1.0, 2.0):
        load_plugin(strength)
        mine = {"weights": {"fitness": 1.0, "step": 0.0}, "signals": {"fading": 0.1}}
        keys.append(planned(grid={"critic": ["singh", mine]}).keys)
    assert (keys[0] == keys[1]).tolist() == [True, False]


def test_a_learner_that_plans_gets_smaller_batches():
    plan = planned(agent="dyna-q", grid={"planning_steps": [0, 99], "alpha": [0.1, 0.2]})
    assert (plan.effort / plan.effort[0]).tolist() == [1, 1, 100, 100]


def test_swapping_two_settings_values_changes_the_key():
    plan = planned(grid={"alpha": [0.25, 0.5], "gamma": [0.25, 0.5], "tau": [0.25, 0.5], "seed": [0, 1]})
    assert np.diff(np.sort(plan.keys)).min() > 1


@given(st.integers(0, 2**32), st.integers(1, 70), st.integers(1, 9))
def test_batches_hold_each_missing_lifetime_once(monkeypatch, seed, lifetimes, workers):
    monkeypatch.setattr(batches, "_SCAN", 100)
    plan = planned(grid={"critic": ["simple", "singh"], "steps": [10, 10**7], "seed": range(3)}, lifetimes=lifetimes)
    wanted = np.random.default_rng(seed).random((len(plan), lifetimes)) < 0.8
    counts = np.zeros(wanted.shape, int)
    for batch in batches.batches(plan, wanted, workers, dict):
        for cell, chunk in zip(batch.cells, batch.chunks, strict=True):
            counts[cell, chunk.indices] += 1
            assert chunk.overrides["steps"] == plan.labels(np.array([cell]))["steps"][0].as_py()
    np.testing.assert_array_equal(counts, wanted)


def rows_of(table):
    return sorted(tuple("" if pd.isna(each) else str(each) for each in row) for row in table.values.tolist())


def test_paired_values_go_together_and_are_crossed_with_the_grid():
    paired = {"alpha": [0.1, 0.1, 0.5, 0.1], "critic": ["simple", "singh", "simple", "simple"]}
    assert rows_of(labels(paired=paired, grid={"seed": [0, 1]})) == [
        (*pair, seed) for pair in [("0.1", "simple"), ("0.1", "singh"), ("0.5", "simple")] for seed in "01"
    ]
    tables = [{"alpha": [0.1, 0.2], "tau": {"log": [0.01, 1], "num": 2}}, {"seed": [1, 2, 3], "steps": [10, 20, 30]}]
    assert len(labels(paired=tables).drop_duplicates()) == 6


def test_joined_grids_share_columns_and_the_cells_where_they_overlap():
    grids = [
        {"alpha": [0.1, 0.2], "critic": "singh"},
        {"alpha": [0.2, 1], "critic": "singh"},
        {"Alpha": "0.5:0.1", "agent": "q-learning", "paired": {"epsilon": [0.1, 0.2], "seed": [1, 2]}},
    ]
    table = labels(critic="simple", grid=grids)
    assert rows_of(table[["critic", "agent", "epsilon"]]) == [
        *[("simple", "q-learning", epsilon) for epsilon in ("0.1", "0.2")],
        *[("singh", "", "")] * 3,
    ]
    assert table["alpha"].tolist()[:3] == ["0.1", "0.2", "1.0"]
    alone = [key for grid in grids for key in planned(grid={"critic": "simple"} | grid).keys.tolist()]
    assert sorted(planned(critic="simple", grid=grids).keys.tolist()) == sorted(set(alone))


def test_joined_grids_give_the_rows_of_their_parts(run):
    grids = [
        {"alpha": [0.2, 0.5], "steps": 9_000},
        {"critic": ["simple", "naive"], "paired": {"tau": [0.1], "seed": [3]}},
    ]
    joined = run("joined", grid=grids).results.lifetimes()
    parts = pd.concat(run(f"part {at}", grid=grid).results.lifetimes() for at, grid in enumerate(grids))
    columns = ["cell", "lifetime", "fitness"]
    assert sorted(joined[columns].to_records(False).tolist()) == sorted(parts[columns].to_records(False).tolist())
    assert len(joined) == 12
    assert run("joined", grid=grids[::-1]).computed == 0


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"paired": {"alpha": [0.1, 0.2], "tau": [1, 2, 3]}}, "equally many values, but alpha has 2, tau has 3"),
        ({"paired": {"alpha": {"linear": [0.1, 1]}}}, "needs num"),
        ({"paired": {"alpha": [0.1]}, "grid": {"alpha": [0.2]}}, "alpha is given twice"),
        ({"grid": [{"alpha": [0.1]}, 3]}, "should be a table"),
        ({"grid": [{"alpha": [0.1]}, {"epsilon": [0.1]}]}, "epsilon applies to no cell"),
        ({"grid": [{"seed": range(3000), "steps": range(1, 2001)}] * 2}, "12,000,000 cells"),
    ],
)
def test_a_mistake_in_paired_values_or_joined_grids_is_named(spec, message):
    with pytest.raises(fc.InputError, match=message):
        planned(**spec)
