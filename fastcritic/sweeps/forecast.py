"""An estimate of a sweep's time and disk space, from short runs of some of its cells."""

import datetime
import io
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic._support.results import Block, Displayed
from fastcritic.sweeps.kinds.base import Chunk
from fastcritic.sweeps.plan import SweepPlan
from fastcritic.sweeps.store import write_part

_TIMED_CELLS, _TIMING_SECONDS = 16, 2.0
_CELL_SECONDS = 3e-5  # of Python, which more threads do not speed up
_KEY_BYTES = 10


@dataclass(frozen=True, repr=False)
class Forecast(Displayed):
    """The result of a dry run of `sweep`.

    Attributes:
        cells: In the spec.
        lifetimes: In the spec, without any more that skewed scores may call for.
        cells_to_run: Those that lack some lifetimes.
        lifetimes_to_run: Those that the folder does not have.
        cores: How many would run them, each taken to be as fast as this machine's.
        seconds: An estimate of the time that they would take.
        disk_bytes: An estimate of the space that their rows would take.
    """

    cells: int
    lifetimes: int
    cells_to_run: int
    lifetimes_to_run: int
    cores: int
    seconds: float
    disk_bytes: int

    def _blocks(self) -> Iterator[Block]:
        took = datetime.timedelta(seconds=round(self.seconds)) if self.seconds >= 60 else f"{self.seconds:.1f} s"
        left = f"{self.lifetimes_to_run:,} lifetimes in {self.cells_to_run:,} cells"
        cores = "1 core" if self.cores == 1 else f"{self.cores} cores"
        yield f"{self.cells:,} cells, {self.lifetimes:,} lifetimes. Still to run: {left}."
        yield f"Estimate: {took} on {cores}, and {self.disk_bytes / 1e6:,.2f} MB of disk."


def forecast(plan: SweepPlan, wanted: NDArray[np.bool_], cores: int) -> Forecast:
    """The forecast for the `wanted` lifetimes, a mask by (cell, lifetime)."""
    counts = wanted.sum(axis=1)
    effort, n_cells = counts * plan.effort.astype(float), int(np.count_nonzero(counts))
    timings, tables = [], []
    if n_cells:
        for cell in np.random.default_rng(0).choice(len(plan), _TIMED_CELLS, p=effort / effort.sum()):
            [overrides] = plan.overrides(np.array([cell]))
            chunk = Chunk(plan.template(int(plan.templates_of(cell))), overrides, range(plan.sizes[0]), {})
            try:
                plan.kind.timing_run(chunk)  # which may compile
            except Exception:
                continue  # the run itself will name the cell
            began = time.perf_counter()
            measured, steps = plan.kind.timing_run(chunk)
            timings.append((time.perf_counter() - began, steps))
            tables.append(measured.rows)
            if sum(seconds for seconds, _ in timings) > _TIMING_SECONDS:
                break
    seconds = disk = 0.0
    if timings:
        seconds = np.mean([took / steps for took, steps in timings]) * effort.sum() / cores + _CELL_SECONDS * n_cells
        rows = pa.concat_tables(tables, promote_options="default")
        write_part(rows, stream := io.BytesIO())
        labels = 8 * sum(own[0].is_sampled for own in plan.columns.values())
        disk = counts.sum() * (stream.tell() / len(rows) + 0.5) + n_cells * (_KEY_BYTES + labels)
    lifetimes = len(plan) * plan.sizes[0]
    return Forecast(len(plan), lifetimes, n_cells, int(counts.sum()), cores, float(seconds), round(disk))
