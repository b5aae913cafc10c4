"""What holds for every experiment."""

import fnmatch
import inspect
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic import plot
from fastcritic.cli import main
from fastcritic.experiments import EXPERIMENTS, experiment, experiment_type
from fastcritic.experiments.base import RunContext
from fastcritic.experiments.domain_experiment import sampler_of
from fastcritic.experiments.findings import shown_rows
from fastcritic.experiments.kernels.sampling import demonstrate

SMALL = {
    "subgoals": {"episodes": 23},
    "playroom": {"steps": 500},
    "competence": {"attempts": 7},
    "activities": {"steps": 200},
    "curiosity": {"steps": 300, "tests": 20},
    "homeokinesis": {"steps": 99},
    "behaviours": {"episodes": 3, "play": 300, "episode_limit": 3000},
    "inverse": {"iterations": 5},
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_lifetime_depends_on_its_seed_and_index_alone(name):
    settings, done = experiment_type(name)(**SMALL[name]), []
    whole = settings.measure(1, range(4), jobs=1, progress=done.append)
    assert sum(done) == 4 * settings.duration
    assert (settings.name, whole[settings.headline].notna().all()) == (name, True)
    pd.testing.assert_frame_equal(settings.measure(1, range(4), jobs=3), whole, check_exact=True)
    pd.testing.assert_frame_equal(settings.measure(1, range(2, 4)), whole[2:].reset_index(drop=True), check_exact=True)
    assert not settings.measure(2, range(4)).equals(whole)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_command_equals_the_function_and_has_a_figure(name):
    typed = [f"--{key.replace('_', '-')}={value}" for key, value in SMALL[name].items()]
    printed = json.loads(CliRunner().invoke(main, [name, *typed, "--lifetimes=2", "--seed=3", "--json"]).stdout)
    findings = experiment(name, lifetimes=2, seed=3, **SMALL[name])
    np.testing.assert_array_equal(
        np.array([row["mean"] for row in printed["results"]], float), findings.summary()["mean"]
    )
    assert len(findings.lifetimes()) == 2 * len(findings.variants) > 2
    assert all(axes.has_data() for axes in findings.plot(plot.blank()).axes)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_setting_hides_behind_an_argument(name):
    assert not experiment_type(name).model_fields.keys() & inspect.signature(experiment).parameters.keys()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_measure_is_declared_once_and_each_declaration_is_used(name):
    kind = experiment_type(name)
    [result] = kind(**SMALL[name]).lives(0, range(1))
    patterns = [*kind.lower_better, *kind.higher_better, *kind.descriptive]
    matches = [fnmatch.filter(result.measures, pattern) for pattern in patterns]
    assert all(matches)
    assert sorted(measure for matched in matches for measure in matched) == sorted(result.measures)


@pytest.mark.parametrize(
    ("name", "measure", "lower"),
    [
        ("subgoals", "first_found_in", True),
        ("subgoals", "near_door", False),
        ("playroom", "first light on", True),
        ("curiosity", "error on toy calm", True),
        ("curiosity", "share of small steps", False),
        ("inverse", "fitness", False),
    ],
)
def test_which_way_is_better_does_not_depend_on_the_words_in_a_name(name, measure, lower):
    assert experiment_type(name).lower_is_better(measure) is lower


def test_a_folder_holds_one_run(tmp_path):
    findings = experiment("activities", steps=50, lifetimes=2, baselines=False, out=tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "curves.csv"), findings.curves(), check_dtype=False)
    assert (tmp_path / "activities.png").exists()
    with pytest.raises(fc.InputError, match="other settings"):
        experiment("activities", steps=51, lifetimes=2, baselines=False, out=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["activities", "--epsilon=2"], "epsilon should be"),
        (["activities", "--lifetimes=1e11"], "GB of memory"),
        (["curiosity", "--robot=dog"], "Unknown robot"),
        (["homeokinesis", "--sensors=3"], "'loop' alone"),
        (["subgoals", "--domain=nowhere.toml"], "Cannot read nowhere.toml"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, message in result.stderr, result.stdout) == (2, True, "")


def test_sampling_follows_the_chances_of_a_row_far_wider_than_its_neighbours():
    chances = np.arange(1, 41) / 820
    transitions = np.tile(np.eye(40)[:, None], (1, 12, 1))
    transitions[0, 5] = chances
    [mdp] = fc.from_arrays(transitions, np.ones((40, 12)), start=[0]).environments
    policy, taken = np.tile(np.eye(12)[5], (3, 40, 1)), np.zeros((3, 40, 12))
    assert sampler_of(mdp).detours
    demonstrate(sampler_of(mdp), policy, 100_000, taken, RunContext.of(0, 0).stream)
    np.testing.assert_allclose(taken[1:, :, 5] / 100_000, [chances, chances], atol=0.003)


@pytest.mark.parametrize("name", ["playroom", "competence", "inverse", "subgoals"])
def test_a_world_that_changes_is_refused(name):
    with pytest.raises(fc.InputError, match="changes within a life"):
        fc.experiment(name, domain="blocking-maze", lifetimes=1)


def test_a_skewed_interval_is_shown_by_both_its_ends():
    row = {"variant": "plain", "measure": "steps", "mean": 100.0, "ci_low": 90.0, "ci_high": 150.0, "lifetimes": 30}
    assert shown_rows([row]) == [{"measure": "steps", "plain": "100.0 (90.0 to 150.0)"}]
