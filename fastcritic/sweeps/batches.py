"""Cutting the lifetimes that are missing into batches, and running one so that a failing cell harms no other."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.engine import Progress
from fastcritic.sweeps.kinds.base import CellKind, Chunk, Measurements
from fastcritic.sweeps.plan import FEW_DOMAINS, Numbers, SweepPlan

_STEPS = 2**27  # a second or two on one core: about the most that a kill can cost it
_LANES = 32
_BYTES = 2**25
_SCAN = 2**20


class Batch(NamedTuple):
    """Work for one thread or worker. `effort` is about how many steps it takes."""

    kind: type[CellKind]
    cells: Numbers  # one for each chunk
    chunks: list[Chunk]
    effort: float


class BatchResult(NamedTuple):
    """A batch's rows, and by cell the files that it left and its errors."""

    cells: Numbers  # one for each row, as are the lifetimes
    lifetimes: Numbers
    rows: pa.Table
    files: dict[int, Mapping[str, str]]
    errors: dict[int, str]


def _missing(plan: SweepPlan, wanted: NDArray[np.bool_], workers: int) -> Iterator[Numbers]:
    """The wanted rows, in pieces of about equal effort that give every worker the same number."""
    if plan.kind.runs_alone:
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
    plan: SweepPlan, wanted: NDArray[np.bool_], workers: int, files_of: Callable[[int], Mapping[str, str]]
) -> Iterator[Batch]:
    """Batches that cover `wanted`, a mask by (cell, lifetime), made as asked for. `files_of` gives a cell's files."""
    for rows in _missing(plan, wanted, workers):
        cells, lifetimes = np.divmod(rows, plan.lifetimes)
        firsts = np.flatnonzero(np.append(True, (np.diff(rows) != 1) | (np.diff(cells) != 0)))
        cells, starts = cells[firsts], lifetimes[firsts]
        sizes = np.diff(firsts, append=len(rows))
        spans = map(range, starts.tolist(), (starts + sizes).tolist())
        files = files_of(int(cells[0])) if plan.kind.runs_alone else {}
        templates, edges = np.unique(plan.templates_of(cells), return_index=True)
        edges = np.append(edges, len(cells))
        at_once = len(templates) if len(plan.domains) <= FEW_DOMAINS else FEW_DOMAINS
        for first in range(0, len(templates), at_once):
            last, chunks = min(first + at_once, len(templates)), list[Chunk]()
            for index in range(first, last):
                template, own = plan.template(int(templates[index])), cells[edges[index] : edges[index + 1]]
                chunks += [Chunk(template, overrides, next(spans), files) for overrides in plan.overrides(own)]
            taken = slice(edges[first], edges[last])
            yield Batch(type(plan.kind), cells[taken], chunks, float(sizes[taken] @ plan.effort[cells[taken]]))


class _Stopped(BaseException):
    """Carries an error of the caller's own past the handler of cells' errors."""


def run_batch(batch: Batch, threads: int, progress: Progress | None = None) -> BatchResult:
    """The result of a batch. An error in a cell is recorded there, and the other cells still run."""

    def report_steps(steps: int) -> None:
        try:
            if progress:
                progress(steps)
        except Exception as error:
            raise _Stopped(error) from None

    def attempt(positions: range) -> Iterator[tuple[range, Measurements]]:
        """The runs of chunks that succeed. One that fails is halved, until the failing cells stand alone."""
        try:
            measured = batch.kind.run(batch.chunks[positions.start : positions.stop], threads, report_steps)
        except Exception as error:
            if middle := len(positions) // 2:
                yield from attempt(positions[:middle])
                yield from attempt(positions[middle:])
            else:
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                errors[int(batch.cells[positions.start])] = f"{kind}{error}"
        else:
            yield positions, measured

    errors: dict[int, str] = {}
    try:
        parts = dict(attempt(range(len(batch.chunks))))
    except _Stopped as stopped:
        raise stopped.args[0] from None
    if not parts:
        return failed(errors)
    done = list(itertools.chain(*parts))
    cells = batch.cells[done]
    spans = [batch.chunks[at].indices for at in done]
    sizes, lifetimes = list(map(len, spans)), np.fromiter(itertools.chain(*spans), np.int64)
    rows = pa.concat_tables([measured.rows for measured in parts.values()], promote_options="default")
    files = dict(zip(cells.tolist(), (texts for part in parts.values() for texts in part.files), strict=False))
    return BatchResult(np.repeat(cells, sizes), lifetimes, rows, files, errors)


def failed(errors: dict[int, str]) -> BatchResult:
    """The result of a batch in which every cell failed."""
    return BatchResult(np.empty(0, np.int64), np.empty(0, np.int64), pa.table({}), {}, errors)
