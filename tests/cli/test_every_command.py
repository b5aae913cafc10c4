"""What all commands promise: no option is dropped, no edit is lost, and any name can be printed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic._support.files import claim_folder, saving
from fastcritic.cli import main
from fastcritic.domains.domain import run_settings
from fastcritic.experiments import EXPERIMENTS

SMALL = "m.toml --steps 100 --lifetimes 8"
SEARCH = f"optimize {SMALL} --method cma --option population=8 --iterations 2"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, use_lanes):
    monkeypatch.chdir(tmp_path)
    Path("m.toml").write_text("map = 'S..G'")
    Path("shown.csv").write_text("state,action\nr0c0,right\nr0c1,right\n")
    fc.Critic({"fitness": 1.0, "step": 0.5}).save("wage.json")


def run(line, **options):
    return CliRunner(**options).invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "line",
    [
        "solve m.toml --gamma 0.5 --gamma=0.9",
        "solve m.toml --out a --out b",
        "solve m.toml --param slip=0.1 --param slip=0.2",
        "solve m.toml --param time-limit=5 --param Time_Limit=6",
        "solve m.toml --objective total --param objective=episode-return",
        "solve m.toml --steps 5 --param steps=6",
        f"evaluate {SMALL} --alpha 0.1 --setting alpha=0.2",
        f"evaluate {SMALL} --setting initial-q=1 --setting initial_q=2",
        f"{SEARCH} --option population=16",
        f"{SEARCH} --bounds -1:1 --bounds -2:2",
        f"{SEARCH} --start naive --features fitness --fix step --fix step=1",
        "infer m.toml shown.csv --primed --no-primed",
        "report nowhere --top 1 --top 2",
        "homeokinesis --steps 10 --steps 20",
    ],
)
def test_a_repeat_with_another_value_is_refused(line):
    refused = run(line)
    assert refused.exit_code == 2
    assert "is given twice" in refused.stderr or "cannot both be given" in refused.stderr


def test_help_lists_the_main_commands_and_then_the_experiments():
    commands, experiments = run("--help").stdout.split("Commands:")[1].split("\nExperiments")
    wanted = ["describe", "evaluate", "optimize", "explain", "export", "solve", "sweep", "report", "infer", "signals"]
    assert re.findall(r"^  (\w+)", commands, re.MULTILINE) == wanted
    assert re.findall(r"^  (\w+)", experiments, re.MULTILINE) == list(EXPERIMENTS)


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fastcritic", *arguments]
    shown = subprocess.run(command, cwd=Path(fc.__file__).parents[1], capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in shown.stderr.splitlines()}
    assert imported & {"click", "numpy", "numba", "pandas", "matplotlib"} == {"click"}


def test_a_repeat_with_the_same_value_is_no_mistake():
    assert run("solve m.toml --gamma 0.5 --gamma 0.5 --json --json --param slip=0 --param slip=0").exit_code == 0


def test_each_critic_is_explained():
    found = json.loads(
        run(f"explain {SMALL} --also expected-sarsa --critic wage.json --critic naive --out why --json").stdout
    )["critics"]
    assert [(each["critic"], each["farmed"]) for each in found] == [("wage.json", True), ("naive", False)]
    stored = [json.loads(Path(each["out"], "explanation.json").read_text())["weights"]["step"] for each in found]
    assert stored == [0.5, 0.0]


def test_an_unknown_critic_is_refused_before_any_is_explained():
    assert run(f"explain {SMALL} --critic naive --critic naiv").exit_code == 2
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (SEARCH, "critic.json"),
        (f"evaluate {SMALL}", "summary.csv"),
        (f"explain {SMALL} --also expected-sarsa --critic naive", "weights.csv"),
        ("solve m.toml", "solution.json"),
        ("infer m.toml shown.csv", "critic.json"),
        ("homeokinesis --steps 100 --lifetimes 2 --no-baselines", "homeokinesis.png"),
    ],
)
def test_a_rerun_keeps_an_edit(line, name):
    assert run(f"{line} --out o").exit_code == 0
    Path("o", name).write_text("mine")
    assert f"holds {name}, which was changed" in run(f"{line} --out o").stderr
    assert Path("o", name).read_text() == "mine"


def test_a_numbered_folder_is_used_again_until_it_is_edited():
    def folder():
        return Path(json.loads(run(f"{SEARCH} --json").stdout)["out"])

    first = folder()
    assert folder() == first
    (edit := fc.Critic({"fitness": 7.0, "step": 0.0})).save(first / "critic.json")
    assert folder() != first
    assert fc.Critic.load(first / "critic.json") == edit


def test_a_file_that_was_put_there_during_the_run_is_kept():
    folder = claim_folder("o", run_settings("solve", fc.domain("m.toml")))
    (folder / "values.csv").write_text("mine")
    with pytest.raises(fc.InputError, match="would overwrite"), saving(folder) as scratch:
        (scratch / "values.csv").write_text("ours")
    assert (folder / "values.csv").read_text() == "mine"


def test_names_that_the_output_cannot_encode_are_escaped():
    rows = "state,action,next_state,probability,fitness\né,←,é,1,0\né,→,é,1,1\n"
    Path("→é.csv").write_text(rows, encoding="utf-8")
    assert r"\u2190, \u2192" in run("describe →é.csv", charset="cp1252").stdout
    shown = run("solve →é.csv --json", charset="cp1252").stdout_bytes
    assert json.loads(shown.decode("utf-8"))["domain"] == "→é.csv"
