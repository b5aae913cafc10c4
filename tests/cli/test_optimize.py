import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.cli.optimize import _bounds
from fastcritic.cli.options import learner_settings

PLAIN = ["optimize", "hunger-thirst", "--lifetimes", "24", "--quiet"]
SHORT = [*PLAIN, "--steps", "2e3"]


def test_the_main_job_writes_a_critic_a_plot_and_tables(tmp_path, monkeypatch, use_lanes):
    monkeypatch.chdir(tmp_path)
    shown = CliRunner().invoke(main, [*PLAIN, "--method", "auto", "--steps", "2e4", "--budget", "2000"])
    assert shown.exit_code == 0
    assert all(word in shown.stdout for word in ("auto found", "optimized", "singh", "95% interval", "ceiling"))
    assert (tmp_path / "runs/hunger-thirst-1/optimization.png").stat().st_size > 10_000

    options = ["--method", "cma", "--option", "population=8", "--iterations", "2", "--bounds", "-1:1", "--json"]
    found = json.loads(CliRunner().invoke(main, [*SHORT, *options, "--fix", "fed thirsty=0.5"]).stdout)
    assert found["ci_low"] <= found["mean"] <= found["ci_high"]
    assert found["lifetimes_used"] == 2 * 8 * 12
    assert fc.Critic.load(tmp_path / "runs/hunger-thirst-2/critic.json").weights["fed thirsty"] == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--alpha", "1.5"], "in (0, 1]"),
        (["--steps", "-5"], "steps"),
        (["--method", "gradeint"], "'gradient'"),
        (["--start", "missing.json"], "missing.json"),
        (["--option", "seed=3"], "option of its own"),
        (["--bounds", "1"], "bounds"),
    ],
)
def test_a_mistake_gets_one_message_and_makes_no_folder(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = CliRunner().invoke(main, [*PLAIN, *options])
    assert (shown.exit_code, shown.stdout, shown.stderr.count("\n")) == (2, "", 1)
    assert message in shown.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "refused",
    [
        ["optimize", "--method", "cma", "--budget", "10"],
        ["evaluate", "--lifetimes", "1e12"],
        ["explain", "--critic", "naive", "--lifetimes", "1e12"],
    ],
)
def test_a_refused_run_leaves_its_folder_free(refused, tmp_path):
    assert CliRunner().invoke(main, [*refused, "hunger-thirst", "--out", str(tmp_path)]).exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_learner_is_written_one_way_in_every_command():
    wanted = {"name": "ppo", "net_arch": "32,32", "learning_rate": "0.1:0.01"}
    assert learner_settings("ppo:net_arch=32,32,learning-rate=0.1:0.01", "--agent") == wanted
    command = "evaluate hunger-thirst --critic simple --steps 50 --lifetimes 12 --agent"
    assert "alpha 0.25" in CliRunner().invoke(main, f"{command} expected-sarsa:alpha=0.25").stdout
    assert "as in sarsa:alpha=0.5" in CliRunner().invoke(main, f"{command} sarsa,alpha=0.25").stderr


def test_a_bound_may_have_an_open_end():
    assert _bounds(("step=:0", "-1:")) == {"step": [None, "0"], "*": ["-1", None]}


def batches_kept(folder):
    uri = f"{(folder / 'checkpoint.sqlite').as_uri()}?mode=ro"
    with contextlib.suppress(sqlite3.OperationalError), contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        return database.execute("SELECT count(*) FROM batches").fetchone()[0]
    return 0


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_a_search_survives_ctrl_c_and_a_kill(tmp_path):
    arguments = ["optimize", "hunger-thirst", "--features", "internal", "--budget", "15000", "--steps", "15000"]
    arguments += ["--lifetimes", "24", "--json", "--quiet", "--out"]
    folder, environment = tmp_path / "stopped", {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    for ending, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        kept = batches_kept(folder)
        with subprocess.Popen(
            [sys.executable, "-m", "fastcritic", *arguments, folder],
            env=environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        ) as process:
            while process.poll() is None and batches_kept(folder) == kept:
                time.sleep(0.005)
            process.send_signal(ending)
        assert process.returncode == status
        fc.load_critic(fc.domain("hunger-thirst"), folder / "best-so-far.json")
    for name in ("stopped", "undisturbed"):
        assert CliRunner().invoke(main, [*arguments, str(tmp_path / name)]).exit_code == 0
    assert not (folder / "best-so-far.json").exists()
    for name in ("critic.json", "history.csv", "summary.csv"):
        assert (folder / name).read_bytes() == (tmp_path / "undisturbed" / name).read_bytes()
