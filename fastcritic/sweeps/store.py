"""A sweep's folder. The part files are the only record of what is done, so no record can disagree with them.

    manifest.json     the spec, the axes and the versions
    lifetimes/        Parquet parts, which hold each lifetime of the present spec at most once, and nothing else
    retired/          parts with rows that the present spec does not ask for; a later spec may
    cells/KEY/        what a cell made beside its rows
    report/           a summary and figures, which go as soon as the rows or the manifest change

Every change is one rename, so a kill at any moment leaves a folder that a rerun can finish.
"""

import contextlib
import importlib
import json
import os
import platform
import re
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fastcritic import LIFETIMES_VERSION, __version__
from fastcritic._support.errors import InputError
from fastcritic._support.files import SETTINGS_FILE, replacing, to_json, write_json
from fastcritic._support.results import FIGURE_FORMATS, LATEX_FILE
from fastcritic.domains.phrases import merged
from fastcritic.sweeps.axes import description
from fastcritic.sweeps.kinds.base import TEST
from fastcritic.sweeps.plan import Numbers, SweepPlan

FORMAT, FORMAT_VERSION = "fastcritic-sweep", 1
MANIFEST, ROWS, RETIRED, CELLS, FAILURES = "manifest.json", "lifetimes", "retired", "cells", "failures.csv"
REPORT, SUMMARY = "report", "summary.csv"
_FIGURES = [f"{name}.{ending}" for name in ("best", "sensitivity", "heatmaps", "curves") for ending in FIGURE_FORMATS]
_LOCK, _SCRATCH = ".lock", ".part.tmp"
_CLAIMED = (SETTINGS_FILE, MANIFEST, ROWS, RETIRED, CELLS, FAILURES, REPORT)
_PART_NAME = re.compile(r"part-[0-9a-f]+-[0-9a-f]{8}")
_MANIFEST_KEYS = {"version", "kind", "cells", "lifetimes", "axes", "measures", "curves", "libraries"}
_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "pyarrow", "joblib")
_PART_BYTES = 2**24
_PART_SECONDS = (0.5, 60.0)  # seconds between parts: a twentieth of the run so far, within these


def parts_of(folder: Path) -> list[Path]:
    """A folder's part files, under any name that other readers of Parquet would take too."""
    return sorted((folder / ROWS).glob("[!._]*.parquet"))


def _is_first(places: Numbers, seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each row's place in the flat array `seen`, whether neither that nor an earlier row has it."""
    is_first = np.zeros(len(places), bool)
    is_first[np.unique(places, return_index=True)[1]] = True
    return is_first & ~seen[places]


class SeenRows:
    """Lets each lifetime of each cell through once, for a reader that has no plan. It keeps a byte a lifetime."""

    def __init__(self, lifetimes: int) -> None:
        self._lifetimes, self._seen = lifetimes, np.zeros(0, bool)
        self._keys = self._starts = np.zeros(0, np.int64)  # the cells met, sorted, and where each begins in `_seen`

    def new_in(self, part: pa.Table) -> pa.Table:
        """The rows of a part that have not been met before."""
        keys, cell = np.unique(part["cell"].to_numpy(), return_inverse=True)
        at = np.searchsorted(self._keys, keys)
        is_new = at == np.searchsorted(self._keys, keys, "right")
        starts = len(self._seen) + self._lifetimes * np.arange(is_new.sum())
        self._keys = np.insert(self._keys, at[is_new], keys[is_new])
        self._starts = np.insert(self._starts, at[is_new], starts)
        self._seen.resize(len(self._keys) * self._lifetimes, refcheck=False)
        lifetimes = part["lifetime"].to_numpy()
        kept = lifetimes < self._lifetimes
        places = (self._starts[np.searchsorted(self._keys, keys)][cell] + lifetimes)[kept]
        kept[kept] = _is_first(places, self._seen)
        self._seen[places] = True
        return part if kept.all() else part.filter(kept)


def read_part(path: Path, columns: list[str] | None = None) -> pa.Table | None:
    """The rows of a part file, or None if it is cut short or damaged."""
    content = path.read_bytes()
    try:
        part = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        return part.read(columns, use_threads=False) if {"lifetime", "cell"} <= set(part.schema_arrow.names) else None
    except (pa.ArrowException, OSError, UnicodeError):
        return None


def write_part(rows: pa.Table, target: Any) -> None:
    """Write rows to a path or stream, as Parquet with checksums."""
    pq.write_table(rows, target, compression="zstd", write_page_checksum=True)


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """A folder's manifest, or None if it is missing or damaged."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if (version := manifest.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version!r}, and this fastcritic reads {FORMAT_VERSION}.")
    return manifest if manifest.keys() >= _MANIFEST_KEYS else None


def _has_parts_folder(folder: Path) -> bool:
    """Whether a folder is a sweep's, going by its parts or their empty folder, which a run makes first."""
    names = [path.name for each in (ROWS, RETIRED) for path in (folder / each).glob("[!.]*")]
    return any(map(_PART_NAME.match, names)) if names else (folder / ROWS).is_dir()


def delete_report(folder: Path) -> None:
    """Delete the files that `Results.save` writes, unless another run has been given the report's folder."""
    if (report := folder / REPORT).is_dir() and not (report / SETTINGS_FILE).exists():
        for name in (SUMMARY, LATEX_FILE, *_FIGURES):
            (report / name).unlink(missing_ok=True)


def _check_flock(folder: Path) -> None:
    """Refuse a file system without flock, which filelock may report as a lock that someone holds."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as own:
            try:
                fcntl.flock(own.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                cause = f"its file system does not support flock ({error.strerror})"
                raise InputError(f"Cannot lock {folder / _LOCK}: {cause}. Choose a folder on another.") from None


def _locked(folder: Path) -> filelock.AcquireReturnProxy:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return filelock.FileLock(folder / _LOCK).acquire(timeout=0)
        except (OSError, NotImplementedError):
            _check_flock(folder)
            raise
    except filelock.Timeout:
        raise InputError(f"Another sweep is running in {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write results to {folder}: {error.strerror}.") from None


def _as_data(value: Any) -> Any:
    """What JSON records of an object in a spec."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def _manifest(plan: SweepPlan) -> dict[str, Any]:
    inferred, axes = merged(list(map(dict, plan.inferred))), {axis.setting.name for axis in plan.axes}
    versions = {name: importlib.import_module(name).__version__ for name in _LIBRARIES}
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "spec": json.loads(json.dumps(plan.spec.source, default=_as_data)),
        "kind": plan.kind.name,
        "cells": len(plan),
        "lifetimes": plan.sizes[0],
        "most_lifetimes": plan.lifetimes,
        "inferred": {name: text for name, text in inferred.items() if name not in axes},
        "axes": [description(column, own) for column, own in plan.columns.items()],
        "measures": list(plan.measures),
        "curves": [name for name, kind in plan.measures.items() if pa.types.is_list(kind)],
        "lifetimes_version": LIFETIMES_VERSION,
        "libraries": {"fastcritic": __version__, "python": platform.python_version(), **versions},
        "machine": platform.machine(),
    }


class Store:
    """Writes a plan's rows to a folder. `done` says, by (cell, lifetime), which ones it has."""

    def __init__(self, folder: Path, plan: SweepPlan) -> None:
        self.folder, self.plan = folder, plan
        self.done = np.zeros((len(plan), plan.lifetimes), bool)
        self._sizes = np.full(len(plan), plan.lifetimes)  # the most lifetimes that each cell may keep
        self.diverged = np.zeros(len(plan), np.int32)  # lifetimes, by cell
        self.damaged: list[str] = []
        self._waiting: list[pa.Table] = []
        self._began = time.monotonic()
        self._written = -np.inf
        self._needs_rewrite = False  # whether some parts lack a column that later cells brought, or have rows to spare

    def _check_folder(self) -> None:
        if (manifest := read_manifest(self.folder)) is None:
            for name in [SETTINGS_FILE] if _has_parts_folder(self.folder) else _CLAIMED:
                if (self.folder / name).exists():
                    raise InputError(f"{self.folder} holds {name}, which is not a sweep's. Choose another folder.")
            return
        version = manifest["libraries"].get("fastcritic")
        is_other_search = manifest["kind"] == "searches" and version != __version__
        if is_other_search or manifest.get("lifetimes_version", version) != LIFETIMES_VERSION:
            notice = f"{self.folder} holds rows of fastcritic {version}, which {__version__} cannot reuse."
            print(f"{notice} A run moves them to {self.folder / RETIRED}.", file=sys.stderr)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder, and bring it into line with the plan. Rows that were added are kept, come what may."""
        self._check_folder()
        with _locked(self.folder):
            (self.folder / ROWS).mkdir(exist_ok=True)
            (self.folder / FAILURES).unlink(missing_ok=True)
            self._reconcile()
            self._rewrite_if_needed()
            try:
                yield
            finally:
                self.flush()
                if self._written > -np.inf:  # a report may have been made during the run
                    self._drop_report()
            self._rewrite_if_needed()

    def survey(self) -> None:
        """Find what is done, and change nothing."""
        self._check_folder()
        for path in (*parts_of(self.folder), *self._retired()):
            with contextlib.suppress(FileNotFoundError):  # a run may be at work here
                if (part := read_part(path)) is not None:
                    cells, lifetimes, is_new = self._locate(part)
                    self.done[cells[is_new], lifetimes[is_new]] = True

    def _retired(self) -> list[Path]:
        return sorted((self.folder / RETIRED).glob("*.retired"))

    def _locate(self, part: pa.Table) -> tuple[Numbers, Numbers, NDArray[np.bool_]]:
        """Each row's cell and lifetime, and whether the plan still needs it."""
        cells, lifetimes = self.plan.find(part["cell"].to_numpy()), part["lifetime"].to_numpy()
        is_new = (cells >= 0) & (lifetimes < self._sizes[cells])
        is_new[is_new] = _is_first((cells * self.plan.lifetimes + lifetimes)[is_new], self.done.reshape(-1))
        return cells, lifetimes, is_new

    def _mark_done(self, cells: Numbers, lifetimes: Numbers, rows: pa.Table) -> None:
        self.done[cells, lifetimes] = True
        names = {"fitness", f"{TEST}fitness"}.intersection(rows.column_names)
        if scores := [rows[name].fill_null(0).to_numpy() for name in names]:
            np.add.at(self.diverged, cells[~np.isfinite(scores).all(axis=0)], 1)

    def _reconcile(self) -> None:
        """Keep the parts that fit the plan, retire the others, and take back any retired rows that it needs."""
        for path in parts_of(self.folder):
            if (part := read_part(path)) is None:
                self.damaged.append(path.name)
                self._retire(path, ".damaged")
                continue
            cells, lifetimes, is_new = self._locate(part)
            if is_new.all():
                self._add_measures(_measured(part))
            if is_new.all() and _is_as_planned(part, self.plan.rows(cells, lifetimes, _measured(part)), self.plan):
                self._mark_done(cells, lifetimes, _measured(part))
            else:
                self._retire(path, ".retired")
        self._write_manifest()
        for path in self._retired():
            if (part := read_part(path)) is not None:
                cells, lifetimes, is_new = self._locate(part)
                self.add(cells[is_new], lifetimes[is_new], _measured(part).filter(is_new))
                self.flush()
                if ((cells >= 0) & (lifetimes < self._sizes[cells])).all():  # all of it is in use again
                    path.unlink()

    def _drop_report(self) -> None:
        """Delete the report. This comes before the change that outdates it, so that no kill leaves a stale one."""
        delete_report(self.folder)
        with contextlib.suppress(OSError):  # it is missing, or holds files of the user's
            (self.folder / REPORT).rmdir()

    def _write_manifest(self) -> None:
        if json.loads(to_json(manifest := _manifest(self.plan))) != read_manifest(self.folder):
            self._drop_report()
            write_json(self.folder / MANIFEST, manifest)

    def _add_measures(self, measured: pa.Table) -> bool:
        if has_grown := self.plan.add_measures(measured):
            self._needs_rewrite |= bool(self.done.any())
        return has_grown

    def keep_only(self, sizes: Numbers) -> None:
        """Retire the rows that an earlier spec left beyond so many lifetimes of each cell."""
        self._sizes = sizes
        self._needs_rewrite |= bool((self.done & (np.arange(self.plan.lifetimes) >= sizes[:, None])).any())

    def _rewrite_if_needed(self) -> None:
        """Give every part the same columns, as other programs want, and no rows to spare."""
        if self._needs_rewrite:
            self.done.fill(False)
            self.diverged.fill(0)
            self._needs_rewrite = False
            self._reconcile()

    def _retire(self, path: Path, ending: str) -> None:
        """Move a part aside, under an ending that a reader's search for Parquet files will not find."""
        self._drop_report()
        (self.folder / RETIRED).mkdir(exist_ok=True)
        os.replace(path, (self.folder / RETIRED / path.name).with_suffix(ending))

    def add(self, cells: Numbers, lifetimes: Numbers, measured: pa.Table) -> None:
        """Take the measures of some lifetimes, and write a part if one is due."""
        if not len(cells):
            return
        if self._add_measures(measured):
            self.flush()
            self._write_manifest()
        self._waiting.append(self.plan.rows(cells, lifetimes, measured))
        self._mark_done(cells, lifetimes, measured)
        now = time.monotonic()
        is_due = now - self._written >= np.clip((now - self._began) / 20, *_PART_SECONDS)
        if is_due or sum(table.nbytes for table in self._waiting) >= _PART_BYTES:
            self.flush()

    def flush(self) -> None:
        """Write the rows that are waiting as one part."""
        if not self._waiting:
            return
        if self._written == -np.inf:
            self._drop_report()
        rows, self._waiting = pa.concat_tables(self._waiting), []
        scratch = self.folder / _SCRATCH  # outside the parts' folder, where a reader might trip on it
        try:
            with scratch.open("wb") as stream:
                write_part(rows, stream)
            os.replace(scratch, self.folder / ROWS / f"part-{time.time_ns():x}-{uuid.uuid4().hex[:8]}.parquet")
        finally:
            scratch.unlink(missing_ok=True)
        self._written = time.monotonic()

    def _cell_folder(self, cell: int) -> Path:
        return self.folder / CELLS / str(self.plan.keys[cell])

    def files_of(self, cell: int) -> dict[str, str]:
        """The texts that a cell has left, by file name."""
        return {path.name: path.read_text("utf-8", "replace") for path in self._cell_folder(cell).glob("*.json")}

    def keep(self, cell: int, files: Mapping[str, str]) -> None:
        """Save a cell's texts under their file names."""
        for name, text in files.items():
            with replacing(self._cell_folder(cell) / name) as scratch:
                scratch.write_text(text, encoding="utf-8")


def _measured(part: pa.Table) -> pa.Table:
    return part.select(part.column_names[part.column_names.index("lifetime") + 1 : -1])


def _is_as_planned(part: pa.Table, expected: pa.Table, plan: SweepPlan) -> bool:
    """Whether the columns and labels are as the plan would write them. A NaN among the measures equals nothing."""
    labels = [name for name in expected.column_names if name not in plan.measures]
    return bool(part.column_names == expected.column_names and part.select(labels).equals(expected.select(labels)))
