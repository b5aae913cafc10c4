"""What a sweep would take, from a moment's work in some of its cells."""

import datetime
import io
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic.sweeps.kinds.base import Job
from fastcritic.sweeps.plan import Plan
from fastcritic.sweeps.store import write_part

_TRIALS, _TRIAL_SECONDS = 16, 2.0
_CELL_SECONDS = 3e-5  # of Python, which more threads do not speed up
_KEY_BYTES = 10


@dataclass(frozen=True)
class Forecast:
    """`seconds` and `disk_bytes` are estimates for the lifetimes that are still to run, on `cores` like this one."""

    cells: int
    lifetimes: int
    cells_to_run: int
    lifetimes_to_run: int
    cores: int
    seconds: float
    disk_bytes: int

    def __str__(self) -> str:
        took = datetime.timedelta(seconds=round(self.seconds)) if self.seconds >= 60 else f"{self.seconds:.1f} s"
        return (
            f"{self.cells:,} cells, {self.lifetimes:,} lifetimes. "
            f"Still to run: {self.lifetimes_to_run:,} lifetimes in {self.cells_to_run:,} cells.\n"
            f"Estimate: {took} on {self.cores} core{'s' * (self.cores != 1)}, "
            f"and {self.disk_bytes / 1e6:,.2f} MB of disk."
        )


def forecast(plan: Plan, wanted: NDArray[np.bool_], cores: int) -> Forecast:
    counts = wanted.sum(axis=1)
    effort, n_cells = counts * plan.effort.astype(float), int(np.count_nonzero(counts))
    paces, tables = [], []
    if n_cells:
        for cell in np.random.default_rng(0).choice(len(plan), _TRIALS, p=effort / effort.sum()):
            [dials] = plan.dials(np.array([cell]))
            job = Job(plan.setup(int(plan.setups_of(cell))), dials, range(plan.sizes[0]), {})
            try:
                plan.kind.trial(job)  # which may compile
            except Exception:
                continue  # the run itself will name the cell
            began = time.perf_counter()
            outcome, steps = plan.kind.trial(job)
            paces.append((time.perf_counter() - began, steps))
            tables.append(outcome.rows)
            if sum(seconds for seconds, _ in paces) > _TRIAL_SECONDS:
                break
    seconds = disk = 0.0
    if paces:
        seconds = np.mean([took / steps for took, steps in paces]) * effort.sum() / cores + _CELL_SECONDS * n_cells
        rows = pa.concat_tables(tables, promote_options="default")
        write_part(rows, stream := io.BytesIO())
        labels = 8 * sum(axis.is_sampled for axis in plan.axes)
        disk = counts.sum() * (stream.tell() / len(rows) + 0.5) + n_cells * (_KEY_BYTES + labels)
    sizes = len(plan), len(plan) * plan.sizes[0], n_cells, int(counts.sum())
    return Forecast(*sizes, cores, float(seconds), round(disk))
