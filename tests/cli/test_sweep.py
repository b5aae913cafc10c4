import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.text import Text

import fastcritic as fc
from fastcritic import plot
from fastcritic.cli import main
from fastcritic.sweeps import Results, store

HEAD = 'domain = "hunger-thirst"\nlifetimes = 4\nsteps = 3000\n'
SPEC = HEAD + "[grid]\ncritic = ['simple', 'singh']\nalpha = [0.5, 0.9]\ntau = { log = [0.001, 0.1], num = 3 }"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch, use_lanes):
    monkeypatch.chdir(tmp_path)


def command(*arguments, spec=None):
    if spec:
        Path("spec.toml").write_text(spec, encoding="utf-8")
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_a_sweep_ends_with_its_best_cells_and_figures():
    result = command("sweep", "spec.toml", spec=SPEC)
    assert (result.exit_code, result.stdout[:42]) == (0, "12 cells: 12 computed, 0 reused, 0 failed.")
    written = {path.name for path in Path("runs/spec/report").iterdir()}
    assert written == {"summary.csv", "best.png", "sensitivity.png", "heatmaps.png"}
    means = fc.load_sweep("runs/spec").groupby(["critic", "alpha", "tau"])["fitness"].mean()
    [first] = [line.split() for line in result.stdout.splitlines() if line.startswith("1 ")]
    assert (first[1], float(first[2]), float(first[3])) == means.idxmax()

    again = json.loads(command("sweep", "spec.toml", "--json").stdout)
    assert [again[name] for name in ("cells", "computed", "reused", "failed")] == [12, 0, 12, 0]
    assert Results("runs/spec", lowest=True).best(3)["mean"].tolist() == sorted(means)[:3]


def test_a_dry_run_writes_nothing_and_counts_what_is_left():
    first = command("sweep", "spec.toml", "--dry-run", spec=SPEC)
    assert "12 cells, 48 lifetimes" in first.stdout
    assert os.listdir() == ["spec.toml"]
    command("sweep", "spec.toml", "--json")
    longer = SPEC.replace("lifetimes = 4", "lifetimes = 2004")
    found = json.loads(command("sweep", "spec.toml", "--dry-run", "--json", spec=longer).stdout)
    assert (found["lifetimes_to_run"], found["cells_to_run"], found["seconds"] > 0) == (24_000, 12, True)
    command("sweep", "spec.toml", "--json")
    assert 0.4 < found["disk_bytes"] / sum(path.stat().st_size for path in store.parts_of(Path("runs/spec"))) < 2.5


def test_exit_statuses():
    diverging = command("sweep", "spec.toml", "--json", spec=HEAD + "[grid]\nweights.step = [0, 1e308]")
    assert (diverging.exit_code, json.loads(diverging.stdout)["failed"]) == (1, 1)
    assert "Failed: weights.step = 1e+308: It diverged" in diverging.stderr
    for arguments, message in [
        (("sweep", "gone.toml"), "Cannot read the spec gone.toml"),
        (("sweep", "spec.toml", "--out", "spec.toml"), "Cannot write results to spec.toml"),
        (("report", "runs"), "runs holds no sweep"),
        (("report", "runs/spec", "--measure", "fitnes"), "Did you mean 'fitness'"),
    ]:
        refused = command(*arguments)
        assert (refused.exit_code, refused.stderr.count("\n"), message in refused.stderr) == (2, 1, True)


def test_labels_stay_text():
    labels = ["=cmd|'/c calc'!A1", r"$\notmath_1^$", "_hidden", "../../up"]
    critics = "".join(f"{json.dumps(label)} = 'singh'\n" for label in labels)
    command(
        "sweep", "spec.toml", "--json", spec=f"curve_points = 3\n{HEAD}[grid]\ntau = [1, 2]\n[grid.critic]\n{critics}"
    )
    result = command("report", "runs/spec", "--csv", "rows.csv", "--json", "--top", "8")
    assert {row["critic"] for row in json.loads(result.stdout)["best"]} == set(labels)
    assert sorted(os.listdir()) == ["rows.csv", "runs", "spec.toml"]
    assert fc.load_sweep("runs/spec")["critic"].unique().tolist() == labels
    for path in ("rows.csv", "runs/spec/report/summary.csv"):
        with open(path, newline="", encoding="utf-8") as table:
            assert {row["critic"] for row in csv.DictReader(table)} == {f"'{labels[0]}", *labels[1:]}
    figures = Results("runs/spec").figures(plot.blank)
    assert set(figures) == {"best", "sensitivity", "heatmaps", "curves"}
    for name in ("best", "sensitivity", "heatmaps"):
        shown = "\n".join(text.get_text() for text in figures[name].findobj(Text))
        assert all(label.replace("$", r"\$") in shown for label in labels)


@pytest.mark.parametrize(
    ("axes", "names"),
    [
        ("", {"best"}),
        ("[grid]\ncritic = ['simple', 'singh']", {"best", "sensitivity"}),
        (
            "[sobol]\nnum = 8\ntau = { log = [0.01, 1] }\ngamma = { linear = [0.5, 1] }",
            {"best", "sensitivity", "heatmaps"},
        ),
        ("[grid]\nweights.step = 1e308", set()),
        (
            "[grid]\nagent = ['expected-sarsa', 'q-learning']\ntau = [1, 2]\nepsilon = [0.1, 0.2]",
            {"best", "sensitivity", "heatmaps"},
        ),
    ],
)
def test_the_figures_that_the_axes_allow(axes, names):
    command("sweep", "spec.toml", "--json", spec=HEAD + axes)
    assert set(Results("runs/spec").figures(plot.blank)) == names


def test_a_heat_map_puts_each_cell_in_its_place():
    command("sweep", "spec.toml", "--json", spec=SPEC)
    results = Results("runs/spec")
    [panel] = [axes for axes in results.figures(plot.blank)["heatmaps"].axes if axes.get_title() == "singh"]
    wanted = results.summary().query("critic == 'singh'").pivot(index="tau", columns="alpha", values="mean")
    assert panel.images[0].get_array().tolist() == wanted.to_numpy().tolist()
    assert [label.get_text() for label in panel.get_yticklabels()] == ["0.001", "0.01", "0.1"]
    numbers = [float(text.get_text().replace(",", "")) for text in panel.texts]
    assert numbers == pytest.approx(wanted.to_numpy().ravel(), abs=1e-3 * wanted.max(axis=None))


def test_the_curves_name_the_worst_cell_too_and_the_report_has_other_formats():
    spec = f"curve_points = 3\n{HEAD}[paired]\nseed = {list(range(10))}\ntau = {{ log = [0.01, 1], num = 10 }}"
    command("sweep", "spec.toml", "--format", "svg", "--format", "tex", spec=spec)
    assert {"curves.svg", "curves.png", "tables.tex"} < set(os.listdir("runs/spec/report"))
    figures = Results("runs/spec").figures(plot.blank)
    [axes] = figures["curves"].axes
    assert len(axes.lines) == 10
    assert [text.get_text().split()[0] for text in axes.get_legend().texts] == [
        "1.",
        "2.",
        "3.",
        "6.",
        "9.",
        "10.",
        "4",
    ]
    assert "heatmaps" not in figures


def test_kill_9_and_a_second_run_in_one_folder():
    Path("spec.toml").write_text(HEAD + "critic = 'singh'\nalpha = 0.9\n[grid]\ntau = { log = [0.01, 1], num = 500 }")
    slowed = """if True:
        import time
        from fastcritic.cli import main
        from fastcritic.sweeps import batches, runner
        batches._STEPS, batches._LANES = 1, 8
        runner.run_batch = lambda *arguments: (batches.run_batch(*arguments), time.sleep(1))[0]
        main(["sweep", "spec.toml"])
    """
    home = {"PYTHONPATH": str(Path(fc.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", slowed], env=os.environ | home, stderr=subprocess.DEVNULL) as first:
        try:
            while not store.parts_of(Path("runs/spec")) and first.poll() is None:
                time.sleep(0.02)
            second = command("sweep", "spec.toml")
        finally:
            first.kill()
    assert (second.exit_code, "Another sweep is running" in second.stderr) == (2, True)
    assert 0 < json.loads(command("sweep", "spec.toml", "--json").stdout)["reused"] < 500
    command("sweep", "spec.toml", "--json", "--out", "undisturbed")
    pd.testing.assert_frame_equal(fc.load_sweep("runs/spec"), fc.load_sweep("undisturbed"), check_exact=True)
