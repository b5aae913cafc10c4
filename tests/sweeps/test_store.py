"""Resuming, extending and surviving."""

import errno
import json
import os
import shutil
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastcritic as fc
from fastcritic.experiments.base import LifetimeResult
from fastcritic.experiments.sensorimotor.activities import Activities
from fastcritic.sweeps import FailedCells, Results, batches, runner, store

GRID = {"alpha": [0.5, 0.9], "tau": [0.01, 0.02, 0.05]}


def assert_same_rows(one, other):
    """Through `load_sweep`, and as another program would find them: every Parquet file under the folder."""
    table = fc.load_sweep(one.folder)
    pd.testing.assert_frame_equal(table, fc.load_sweep(other.folder), check_exact=True)
    direct = pa.concat_tables(map(pq.read_table, one.folder.rglob("*.parquet"))).to_pandas()
    ordered = [each.sort_values(["cell", "lifetime"], ignore_index=True) for each in (direct, table)]
    pd.testing.assert_frame_equal(*ordered, check_exact=True)


def test_the_same_spec_computes_and_rewrites_nothing(run):
    parts = store.parts_of(run(grid=GRID).folder)
    again = run(grid=GRID)
    assert (again.computed, again.reused, again.lifetimes_computed) == (0, 6, 0)
    assert store.parts_of(again.folder) == parts
    assert len(pd.read_parquet(again.folder / "lifetimes")) == 18


@pytest.mark.parametrize(
    ("changes", "new_lifetimes"),
    [
        ({"grid": GRID | {"alpha": [0.1, 0.9, 0.5]}}, 9),
        ({"lifetimes": 7}, 24),
        ({"lifetimes": 2}, 0),
        ({"grid": {"tau": [0.05, 0.01], "alpha": 0.9}}, 0),
        ({"grid": GRID | {"gamma": [0.99, 0.9]}}, 18),
        ({"grid": GRID | {"weights.fed quenched": [0.5]}, "agent": "expected-sarsa", "slip": 0}, 0),
        ({"grid": GRID | {"critic": {"one": "singh", "its twin": "singh"}}}, 18),
        ({"grid": {"tau": GRID["tau"]}, "agent": {"alpha": 0.5}}, 0),
        ({"steps": 3001}, 18),
        ({"seed": 1}, 18),
        ({"slip": 0.2}, 18),
        ({"critic": "simple"}, 18),
        ({"gamma": 0.9}, 18),
        ({"curve_points": 2}, 18),
    ],
)
def test_a_changed_spec_computes_only_what_is_new(run, small_batches, changes, new_lifetimes):
    first = run(grid=GRID)
    before = fc.load_sweep(first.folder)
    changed = run(**{"grid": GRID} | changes)
    assert changed.lifetimes_computed == new_lifetimes
    assert_same_rows(changed, run("fresh", **{"grid": GRID} | changes))

    assert run(grid=GRID).lifetimes_computed == 0  # no change loses a row
    pd.testing.assert_frame_equal(fc.load_sweep(first.folder), before)


@pytest.mark.parametrize(
    ("section", "key", "source"), [(name, "alpha", {"log": [0.1, 1]}) for name in ("random", "sobol")]
)
def test_a_larger_sample_keeps_the_smaller(run, section, key, source):
    run(**{section: {"num": 5, key: source, "tau": {"linear": [0.01, 0.1]}}})
    larger = run(**{section: {"num": 12, "tau": {"linear": [0.01, 0.1]}, key: source}})
    assert (larger.reused, larger.computed) == (5, 7)


def test_a_finer_range_keeps_the_coarser(run):
    run(grid={"alpha": {"linear": [0.1, 1], "num": 4}, "tau": {"log": [0.001, 1], "num": 4}}, steps=10)
    finer = run(grid={"alpha": {"linear": [0.1, 1], "num": 10}, "tau": {"log": [0.001, 1], "num": 7}}, steps=10)
    assert finer.reused == 16
    assert fc.load_sweep(finer.folder)["alpha"].unique().tolist() == [step / 10 for step in range(1, 11)]


def test_a_file_counts_by_its_contents(run, tmp_path):
    fc.Critic({"fitness": 1.0, "step": -0.1}).save(path := tmp_path / "critic.json")
    run(grid={"critic": [path, "singh"]})
    moved = shutil.copy(path, tmp_path / "moved.json")
    assert run(grid={"critic": [moved, "singh"]}).reused == 2
    fc.Critic({"fitness": 1.0, "step": -0.2}).save(moved)
    edited = run(grid={"critic": [moved, "singh"]})
    assert (edited.reused, edited.computed) == (1, 1)
    assert_same_rows(edited, run("fresh", grid={"critic": [moved, "singh"]}))


def test_an_edited_map_is_another_domain(run, tmp_path):
    for row, computed in (("S..G", 1), ("S..G", 0), ("S.GH", 1)):
        (tmp_path / "map.toml").write_text(f"map = '{row}'")
        assert run(domain=tmp_path / "map.toml", critic=None, steps=50).computed == computed


@pytest.mark.parametrize("harm", ["cut", "emptied", "flipped", "deleted", "copied", "manifest"])
def test_a_rerun_repairs_a_harmed_folder(run, small_batches, harm):
    part = store.parts_of(run(grid=GRID).folder)[1]
    content = part.read_bytes()
    if harm == "flipped":
        column = pq.read_metadata(part).row_group(0).column(3)
        assert column.path_in_schema == "fitness"
        at = column.data_page_offset - 1
        part.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    elif harm == "deleted":
        part.unlink()
    elif harm == "copied":
        shutil.copy(part, part.with_stem("part-copy"))
    elif harm == "manifest":
        (part.parents[1] / "manifest.json").write_text('{"form')
    else:
        part.write_bytes(content[: len(content) // 2 * (harm == "cut")])
    if harm in ("cut", "emptied", "flipped"):
        with pytest.raises(fc.InputError, match=f"{part.name} is damaged"):
            fc.load_sweep(part.parents[1])
    repaired = run(grid=GRID)
    assert repaired.lifetimes_reused >= 18 - 4
    assert_same_rows(repaired, run("fresh", grid=GRID))


@pytest.mark.parametrize("name", ["{} (1).parquet", "Copy of {}.parquet", "merged.parquet"])
def test_rows_that_are_stored_twice_count_once(run, small_batches, name):
    done, fresh = run(grid=GRID), run("fresh", grid=GRID)
    parts = store.parts_of(done.folder)
    copy = parts[1].with_name(name.format(parts[1].stem))
    if name == "merged.parquet":  # twice within one file, and nowhere else
        store.write_part(pa.concat_tables([pq.read_table(parts[1])] * 2), copy)
        parts[1].unlink()
    else:
        shutil.copy(parts[1], copy)
    pd.testing.assert_frame_equal(fc.load_sweep(done.folder), fc.load_sweep(fresh.folder))
    pd.testing.assert_frame_equal(done.results.summary(), fresh.results.summary())
    assert run(grid=GRID).lifetimes_computed == 0
    assert_same_rows(done, fresh)


def write_report(folder, *others):
    (report := folder / "report").mkdir(exist_ok=True)
    for name in ("summary.csv", "best.png", *others):
        (report / name).touch()
    return report


@pytest.mark.parametrize("changes", [{"seed": 1}, {"lifetimes": 2}, {"lifetimes": 4}, {"grid": {"tau": 0.01}}])
def test_a_report_goes_when_the_spec_changes(run, changes):
    report = write_report(run(grid=GRID).folder)
    run(grid=GRID)
    assert (report / "summary.csv").exists()
    run(**{"grid": GRID} | changes)
    assert not report.exists()


def test_a_report_goes_when_rows_come_and_the_users_files_stay(run, tmp_path, monkeypatch):
    def report_meanwhile(*arguments):
        write_report(tmp_path / "out", "mine.png")
        return batches.run_batch(*arguments)

    monkeypatch.setattr(runner, "run_batch", report_meanwhile)
    report = run(grid=GRID).folder / "report"
    assert [path.name for path in report.iterdir()] == ["mine.png"]

    write_report(report.parent, "settings.json")  # another command's results
    run(grid=GRID, seed=1)
    assert (report / "summary.csv").exists()


@pytest.mark.parametrize("has_rows", [False, True])
@pytest.mark.parametrize("manifest", [None, "", "{}", '{"format": "fastcritic-sweep", "version": 1}'])
def test_a_folder_is_known_without_its_lock_and_manifest(run, manifest, has_rows):
    folder = run(grid=GRID).folder
    for path in (folder / ".lock", folder / "manifest.json", *([] if has_rows else store.parts_of(folder))):
        path.unlink(missing_ok=True)
    if manifest is not None:
        (folder / "manifest.json").write_text(manifest)
    assert run(grid=GRID).reused == (6 if has_rows else 0)
    assert len(fc.load_sweep(folder)) == 18


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_is_named(run, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    run()  # it leaves a lock file, which a newer filelock's fallback takes for a running sweep's
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with warnings.catch_warnings(action="ignore"), pytest.raises(fc.InputError, match="does not support flock"):
        run()


def test_death_before_any_change_to_the_folder_loses_no_row(run, small_batches, tmp_path, monkeypatch):
    """A copy of the folder is taken before each rename and deletion: what a kill at that moment would leave."""
    run(grid={"alpha": [0.1, 0.5], "tau": GRID["tau"]})
    copies = []

    def copying(change):
        def copy_first(path, *arguments, **options):
            if os.path.exists(path):
                copies.append(shutil.copytree(tmp_path / "out", tmp_path / f"copy-{len(copies)}").name)
            return change(path, *arguments, **options)

        return copy_first

    spec = {"grid": {"gamma": 0.99, **GRID}}
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copying(os.replace))
        patch.setattr("pathlib.Path.unlink", copying(type(tmp_path).unlink))
        run(**spec)
    undisturbed = run("fresh", **spec)
    assert len(copies) > 10
    for name in copies:
        resumed = run(name, **spec)
        assert resumed.lifetimes_reused >= 9
        assert_same_rows(resumed, undisturbed)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_stops_the_run_and_keeps_its_parts(run, small_batches, monkeypatch, error):
    room, write = iter(range(2)), store.write_part

    def write_until_full(rows, stream):
        if next(room, None) is None:
            stream.write(b"PAR1")
            raise error
        write(rows, stream)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_part", write_until_full)
        with pytest.raises(type(error), match="Run the same again to resume"):
            run(grid=GRID)
    resumed = run(grid=GRID)
    assert 0 < resumed.lifetimes_reused < 18
    assert_same_rows(resumed, run("fresh", grid=GRID))


def test_a_running_sweep_can_be_read_but_not_joined(run, small_batches, tmp_path, monkeypatch):
    seen = []

    def meddle(batch, *arguments):
        with pytest.raises(fc.InputError, match="Another sweep is running"):
            run(grid=GRID, seed=1)
        seen.append(len(fc.load_sweep(tmp_path / "out")))
        assert ("lifetimes are in" in repr(Results(tmp_path / "out"))) == (seen[-1] < 18)
        return batches.run_batch(batch, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_batch", meddle)
        patch.setattr(runner, "worker_count", lambda jobs: 1)
        done = run(grid=GRID)
    assert seen == sorted(set(seen))
    assert (seen[0], len(seen) > 2) == (0, True)
    assert_same_rows(done, run("fresh", grid=GRID))


def test_cells_that_diverge_or_fail_are_named_and_the_others_finish(run):
    grid = {"weights.hungry thirsty": [-0.05, 1e308], "trace_decay": [0, 1], "gamma": 1}
    for computed in (1, 0):
        with pytest.warns(FailedCells, match="3 failed"):
            done = run(grid=grid)
        assert (done.computed, done.reused, done.failed) == (computed, 1 - computed, 3)
        assert "weights.hungry thirsty = 1e+308, trace_decay = 0, gamma = 1: It diverged in 3 of 3" in repr(done)
        assert "weights.hungry thirsty = -0.05, trace_decay = 1, gamma = 1: Traces would outlast" in repr(done)
    assert len(pd.read_csv(done.folder / "failures.csv")) == 3
    assert fc.load_sweep(done.folder)["fitness"].isna().tolist() == [False] * 3 + [True] * 3
    assert done.results.best()["weights.hungry thirsty"].tolist() == [-0.05]
    assert not (run().folder / "failures.csv").exists()


def test_a_critic_that_only_one_domain_has_fails_only_the_others_cell(run):
    domain = fc.domain("hunger-thirst")
    domains = {"whole": domain, "bare": domain.replace(hand_made={})}
    with pytest.warns(FailedCells):
        done = run(grid={"domain": domains, "critic": ["naive", "singh"]})
    assert done.computed == 3
    [failure] = done.failures.to_pylist()
    assert (failure["domain"], failure["critic"], failure["error"][:14]) == ("bare", "singh", "Unknown critic")


def test_all_parts_get_a_column_that_only_some_cells_bring(tmp_path, small_batches, monkeypatch):
    def run_lifetime(self, context):
        return LifetimeResult({"final_error": context.number} | {f"item_{n}": n for n in range(self.easy)}, {}, {})

    monkeypatch.setattr(Activities, "run_lifetime", run_lifetime)
    for _ in range(2):
        fc.sweep(experiment="activities", lifetimes=4, grid={"easy": [1, 2, 3]}, out=tmp_path, jobs=1)
        table = pa.concat_tables(map(pq.read_table, store.parts_of(tmp_path)))
        assert [table[f"item_{n}"].null_count for n in range(3)] == [0, 4, 8]
        assert len(table) == 12


def test_the_manifest_holds_the_spec_and_the_versions(run):
    path = run(grid=GRID).folder / "manifest.json"
    manifest = json.loads(path.read_text())
    assert (manifest["spec"]["grid"], manifest["libraries"]["fastcritic"]) == (GRID, fc.__version__)
    assert manifest["libraries"]["pyarrow"] == pa.__version__
    path.write_text(json.dumps(manifest | {"version": 2}))
    for use in (lambda: run(grid=GRID), lambda: fc.load_sweep(path.parent)):
        with pytest.raises(fc.InputError, match="format version 2"):
            use()


def test_another_versions_rows_are_read_and_then_retired_with_a_notice(run, monkeypatch, capsys):
    def run_old():
        with monkeypatch.context() as patch:
            for module in ("plan", "store"):
                patch.setattr(f"fastcritic.sweeps.{module}.LIFETIMES_VERSION", "0.0.1")
            patch.setattr(store, "__version__", "0.0.1")
            return run(grid=GRID)

    assert len(fc.load_sweep(run_old().folder)) == 18
    assert run(grid=GRID).lifetimes_reused == 0
    assert "holds rows of fastcritic 0.0.1" in capsys.readouterr().err
    assert run_old().lifetimes_reused == 18


@pytest.mark.parametrize("is_search", [False, True])
def test_a_new_version_reuses_lifetimes_but_not_searches(run, monkeypatch, capsys, is_search):
    spec = {"critic": None, "method": "cma", "budget": 200, "steps": 50} if is_search else {}
    run(**spec)
    for module in ("plan", "store", "kinds.searches"):
        monkeypatch.setattr(f"fastcritic.sweeps.{module}.__version__", "99.0", raising=False)
    assert run(**spec).reused == (not is_search)
    assert ("cannot reuse" in capsys.readouterr().err) == is_search


def test_a_report_does_not_replace_another_runs_summary(run, tmp_path):
    fc.evaluate("hunger-thirst", steps=10, lifetimes=3, out=tmp_path / "scores")
    with pytest.raises(fc.InputError, match="another run's results"):
        run().results.save(tmp_path / "scores")


@pytest.mark.parametrize("name", ["manifest.json", "settings.json", "lifetimes/part-0.parquet", "report/best.png"])
def test_a_folder_of_other_work_is_left_alone(run, tmp_path, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("{}")
    with pytest.raises(fc.InputError, match="Choose another folder"):
        run()
    assert [each for each in (tmp_path / "out").rglob("*") if each.is_file()] == [path]
