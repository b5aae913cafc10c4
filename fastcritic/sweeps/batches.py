"""Cutting the lifetimes that are missing into batches, and running one so that a failing cell harms no other."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.engine import Progress
from fastcritic.sweeps.kinds.base import Job, Kind, Outcome
from fastcritic.sweeps.plan import FEW_DOMAINS, Numbers, Plan

_STEPS = 2**27  # a second or two on one core: about the most that a kill can cost it
_LANES = 32
_BYTES = 2**25
_SCAN = 2**20


class Batch(NamedTuple):
    number: int
    kind: type[Kind]
    cells: Numbers  # one for each job
    jobs: list[Job]
    effort: float


class Finished(NamedTuple):
    number: int
    cells: Numbers  # one for each row, as are the lifetimes
    lifetimes: Numbers
    rows: pa.Table
    files: dict[int, Mapping[str, str]]
    errors: dict[int, str]


def _missing(plan: Plan, wanted: NDArray[np.bool_], workers: int) -> Iterator[Numbers]:
    """The wanted rows, in pieces of about equal effort that give every worker the same number."""
    if plan.kind.alone:
        for cell in np.flatnonzero(wanted.any(axis=1)).tolist():
            yield cell * plan.lifetimes + np.flatnonzero(wanted[cell])
        return
    most = min(plan.kind.batch_lifetimes, max(_BYTES // plan.bytes_each, _LANES))
    share = np.clip(plan.effort / _STEPS, 1 / most, 1 / min(most, _LANES))  # of a batch, that one lifetime takes
    total = float(wanted.sum(axis=1) @ share)
    share = share * (math.ceil(total / workers) * workers / max(total, 1e-9))
    flat, waiting = wanted.reshape(-1), np.empty(0, np.int64)
    for first in range(0, len(flat), _SCAN):
        waiting = np.append(waiting, first + np.flatnonzero(flat[first : first + _SCAN]))
        filled, start = np.cumsum(share[waiting // plan.lifetimes], dtype=float), 0
        while start < len(waiting):
            size = int(np.searchsorted(filled, (filled[start - 1] if start else 0) + 1)) - start + 1
            size += -size % _LANES if size > _LANES else 0
            if start + size > len(waiting) and first + _SCAN < len(flat):
                break
            yield waiting[start : start + size]
            start += size
        waiting = waiting[start:]


def batches(
    plan: Plan, wanted: NDArray[np.bool_], workers: int, files_of: Callable[[int], Mapping[str, str]]
) -> Iterator[Batch]:
    """`wanted` is (cell, lifetime). A batch is made only when it is asked for."""
    numbers = itertools.count()
    for rows in _missing(plan, wanted, workers):
        cells, lifetimes = np.divmod(rows, plan.lifetimes)
        firsts = np.flatnonzero(np.append(True, (np.diff(rows) != 1) | (np.diff(cells) != 0)))
        cells, starts, sizes = cells[firsts], lifetimes[firsts], np.diff(firsts, append=len(rows))
        spans = map(range, starts.tolist(), (starts + sizes).tolist())
        files = files_of(int(cells[0])) if plan.kind.alone else {}
        setups, edges = np.unique(plan.setups_of(cells), return_index=True)
        parts = list(zip(setups.tolist(), edges, [*edges[1:], len(cells)], strict=True))
        at_once = len(parts) if len(plan.domains) <= FEW_DOMAINS else FEW_DOMAINS
        for first in range(0, len(parts), at_once):
            some, jobs = parts[first : first + at_once], list[Job]()
            for number, start, stop in some:
                setup = plan.setup(number)
                jobs += [Job(setup, dials, next(spans), files) for dials in plan.dials(cells[start:stop])]
            own = slice(some[0][1], some[-1][2])
            yield Batch(next(numbers), type(plan.kind), cells[own], jobs, float(sizes[own] @ plan.effort[cells[own]]))


def _message(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class _Stopped(BaseException):
    """Carries an error of the caller's own past the handler of cells' errors."""


def run_batch(batch: Batch, threads: int, progress: Progress | None = None) -> Finished:
    def pulse(steps: int) -> None:
        try:
            if progress:
                progress(steps)
        except Exception as error:
            raise _Stopped(error) from None

    errors: dict[int, str] = {}

    def attempt(cells: Numbers, jobs: Sequence[Job]) -> Iterator[tuple[Numbers, Sequence[Job], Outcome]]:
        """Halves a batch that fails, until the culprits stand alone."""
        try:
            outcome = batch.kind.run(jobs, threads, pulse)
        except Exception as error:
            if len(jobs) == 1:
                errors[int(cells[0])] = _message(error)
                return
            for half in (slice(len(jobs) // 2), slice(len(jobs) // 2, None)):
                yield from attempt(cells[half], jobs[half])
        else:
            yield cells, jobs, outcome

    try:
        parts = list(attempt(batch.cells, batch.jobs))
    except _Stopped as stopped:
        raise stopped.args[0] from None
    if not parts:
        return failed(batch.number, errors)
    cells = np.concatenate([cells for cells, _, _ in parts])
    starts, sizes = np.array([(job.indices.start, len(job.indices)) for _, jobs, _ in parts for job in jobs]).T
    lifetimes = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    rows = pa.concat_tables([outcome.rows for _, _, outcome in parts], promote_options="default")
    files = {int(cell): each for own, _, outcome in parts for cell, each in zip(own, outcome.files, strict=False)}
    return Finished(batch.number, np.repeat(cells, sizes), lifetimes, rows, files, errors)


def failed(number: int, errors: dict[int, str]) -> Finished:
    return Finished(number, np.empty(0, np.int64), np.empty(0, np.int64), pa.table({}), {}, errors)
