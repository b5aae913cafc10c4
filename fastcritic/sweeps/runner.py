"""Running a sweep: on this machine's cores, or on a cluster's."""

import contextlib
import functools
import gc
import itertools
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.files import write_csv
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import Block, Displayed
from fastcritic.engine import Progress, run_tasks, worker_count
from fastcritic.evaluation.statistics import FURTHER_STEPS
from fastcritic.sweeps.axes import describe
from fastcritic.sweeps.batches import Batch, BatchResult, batches, run_batch
from fastcritic.sweeps.forecast import Forecast, forecast
from fastcritic.sweeps.plan import Numbers, SweepPlan
from fastcritic.sweeps.results import Results
from fastcritic.sweeps.spec import SpecLike, read_spec
from fastcritic.sweeps.store import FAILURES, Store

if TYPE_CHECKING:
    from fastcritic.sweeps.cluster import Cluster

_NAMED_FAILURES = 10


class FailedCells(RuntimeWarning):
    """The warning that some cells of a sweep failed, for a script that never looks at `Swept.failed`."""


@dataclass(frozen=True, eq=False, repr=False)
class Swept(Displayed):
    """The result of `sweep`. Each cell counts as one of `failed`, `computed` and `reused`.

    Attributes:
        folder: Where the rows are.
        cells: How many the spec has.
        computed: Cells that did not fail, and of which some lifetime was run.
        reused: Cells that did not fail, and whose lifetimes were all in the folder.
        failed: Cells that raised an error or diverged.
        lifetimes_computed: Those that were run.
        lifetimes_reused: Those that were in the folder.
        seconds: How long it took.
        failures: One row a failed cell: its values and the `error`.
        damaged: The part files that could not be read, and were computed again.
    """

    folder: Path
    cells: int
    computed: int
    reused: int
    failed: int
    lifetimes_computed: int
    lifetimes_reused: int
    seconds: float
    failures: pa.Table
    damaged: list[str]

    @property
    def results(self) -> Results:
        """The tables and figures of the folder."""
        return Results(self.folder)

    def problems(self) -> list[str]:
        """Say what went wrong.

        Returns:
            A line for each damaged file, and for each of the first ten failed cells.
        """
        lines = [f"{name} was damaged, and its lifetimes were run again." for name in self.damaged]
        for row in self.failures.slice(0, _NAMED_FAILURES).to_pylist():
            error = row.pop("error")
            lines.append(f"Failed: {describe(row)}: {error}")
        if self.failed > _NAMED_FAILURES:
            lines.append(f"{self.folder / FAILURES} names all {self.failed:,} failed cells.")
        return lines

    def counts(self) -> str:
        """Say what was done.

        Returns:
            A line with the counts of cells and new lifetimes, and the time.
        """
        cells = f"{self.cells:,} cells: {self.computed:,} computed, {self.reused:,} reused, {self.failed:,} failed"
        return f"{cells}. {self.lifetimes_computed:,} new lifetimes in {self.seconds:.1f} s."

    def _blocks(self) -> list[Block]:
        return [self.counts(), "\n".join(self.problems())]


def sweep(
    spec: SpecLike | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    scheduler: Any = None,
    jobs: int | None = None,
    progress: bool = False,
    dry_run: bool = False,
    **changes: Any,
) -> Swept | Forecast:
    """Run every cell of a spec, and stream one row a lifetime to a folder. Rows that it has are reused.

    Args:
        spec: A TOML file, or a mapping of the same shape.
        out: The folder. By default, runs/NAME for the file NAME.toml.
        scheduler: The address of a Dask scheduler, or a Dask cluster or client.
        jobs: Threads, when there is no scheduler. It changes no result.
        progress: Whether to show a progress bar.
        dry_run: Write nothing, and give the size with an estimate of time and disk.
        **changes: Keys that add to the spec's, or replace them.

    Returns:
        What was computed, reused and failed, with the `results`. For a dry run, the estimate.
    """
    began, threads = time.perf_counter(), worker_count(jobs)
    if out is None and isinstance(spec, str | os.PathLike):
        out = Path("runs", Path(spec).stem)
    if out is None and not dry_run:
        raise InputError("A sweep needs `out`, a folder for its results.")
    plan = SweepPlan(read_spec({} if spec is None else spec, changes))
    require_memory(2 * len(plan) * plan.lifetimes, "Keeping track of the sweep")
    store = Store(Path(out or "").expanduser(), plan)
    with _cluster(scheduler) as cluster:
        cores = cluster.cores if cluster else threads
        if dry_run:
            if out:
                store.survey()
            return forecast(plan, _wanted(store, np.full(len(plan), plan.sizes[0])), cores)
        try:
            with store.opened():
                had = store.done.copy()
                sizes, errors = _run_until_settled(store, functools.partial(_run, store, cluster, cores, progress))
                failed, failures = _failures(store, errors)
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(f"The work so far is kept in {store.folder}. Run the same again to resume.")
            raise
    pa.default_memory_pool().release_unused()
    before = (had & store.done).sum(axis=1)
    reused, n_before = int((~failed & (before == sizes)).sum()), int(before.sum())
    counts = len(plan), len(plan) - reused - len(failures), reused, len(failures), int(store.done.sum()) - n_before
    done = Swept(store.folder, *counts, n_before, time.perf_counter() - began, failures, store.damaged)
    if done.failed:
        warnings.warn(repr(done), FailedCells, stacklevel=2)
    return done


def _cluster(scheduler: Any) -> contextlib.AbstractContextManager["Cluster | None"]:
    if scheduler is None:
        return contextlib.nullcontext()
    try:
        from fastcritic.sweeps.cluster import connected
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'fastcritic[dask]'.") from None
    return connected(scheduler)


def _run_until_settled(store: Store, run: Callable[[Numbers], dict[int, str]]) -> tuple[Numbers, dict[int, str]]:
    """Each cell's count of lifetimes, and the errors. Cells with skewed scores get more, the best first."""
    plan = store.plan
    sizes = np.full(len(plan), plan.sizes[0])
    errors, spare = run(sizes), max(FURTHER_STEPS, float(sizes @ plan.effort.astype(float)))
    for size, larger in itertools.pairwise(plan.sizes):
        store.flush()
        found = Results(store.folder).estimates(size).query("unsettled and lifetimes == @size")
        cells = plan.find(found.sort_values(["mean", "cell"], ascending=False)["cell"].to_numpy(np.int64))
        cells = cells[sizes[cells] == size]
        costs = np.cumsum((larger - size) * plan.effort[cells].astype(float))
        if not len(cells := cells[costs <= spare]):
            break
        sizes[cells], spare = larger, spare - costs[len(cells) - 1]
        errors |= run(sizes)
    store.keep_only(sizes)
    return sizes, errors


def _wanted(store: Store, sizes: Numbers) -> NDArray[np.bool_]:
    """A mask by (cell, lifetime) of what is still to run, for cells of `sizes` lifetimes."""
    wanted = ~store.done & (np.arange(store.plan.lifetimes) < sizes[:, None])
    wanted[np.isin(store.plan.templates_of(slice(None)), list(store.plan.errors))] = False
    return wanted


def _run(store: Store, cluster: "Cluster | None", cores: int, progress: bool, sizes: Numbers) -> dict[int, str]:
    """Run and store what cells of `sizes` lifetimes lack, and give the errors by cell."""
    plan, wanted = store.plan, _wanted(store, sizes)
    errors, lock = dict[int, str](), threading.Lock()
    counts = wanted.sum(axis=1)
    if not (total := int(counts.sum())):
        return errors

    def keep(finished: BatchResult) -> None:
        with lock:
            for cell, files in finished.files.items():
                store.keep(cell, files)
            store.add(finished.cells, finished.lifetimes, finished.rows)
            errors.update(finished.errors)

    pending = batches(plan, wanted, cores, store.files_of)
    mean_steps = max(1, round(counts @ plan.effort.astype(float) / total))
    with lifetime_bar("Sweeping", total, mean_steps, progress) as advance:
        if cluster:
            for finished in cluster.run(pending):
                keep(finished)
                if advance:
                    advance(round(plan.effort[finished.cells].sum(dtype=float)))
        else:
            workers, threads = (1, cores) if plan.kind.runs_alone else (cores, 1)
            work = functools.partial(_work, pending, threading.Lock(), threads, keep)
            with _frozen_gc():
                run_tasks([work] * workers, workers, advance)
    return errors


@contextlib.contextmanager
def _frozen_gc() -> Iterator[None]:
    """Hide existing objects from the garbage collector, or thousands of cells would make it search every module."""
    if gc.get_freeze_count():  # the caller's own doing, which is not to be undone
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _work(
    pending: Iterator[Batch], lock: threading.Lock, threads: int, keep: Callable[..., None], progress: Progress
) -> None:
    """Run batches until none is pending. Each thread takes its own, so that its Python runs beside others' kernels."""
    reported = 0

    def report_steps(steps: int) -> None:
        nonlocal reported
        reported += steps
        progress(steps)

    while True:
        with lock:
            batch, reported = next(pending, None), 0
        if batch is None:
            return
        keep(run_batch(batch, threads, report_steps))
        progress(max(0, round(batch.effort) - reported))


def _failures(store: Store, errors: dict[int, str]) -> tuple[NDArray[np.bool_], pa.Table]:
    """Whether each cell failed, and a table of those that did, which is also written to the folder."""
    plan, templates = store.plan, store.plan.templates_of(slice(None))
    failed = (store.diverged > 0) | np.isin(templates, list(plan.errors))
    failed[list(errors)] = True
    cells = np.flatnonzero(failed)
    text = "It diverged in {:,} of {:,} lifetimes."
    messages = [
        errors.get(cell)
        or plan.errors.get(templates[cell])
        or text.format(store.diverged[cell], store.done[cell].sum())
        for cell in cells.tolist()
    ]
    failures = pa.table({**plan.labels(cells), "error": pa.array(messages, pa.string())})
    if len(cells):
        write_csv(store.folder / FAILURES, failures.to_pandas())
    return failed, failures
