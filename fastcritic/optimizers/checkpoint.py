"""A search's checkpoint: the results of its batches of lifetimes, each under a hash of all that it depends on.

Every method is deterministic given those results. So a run resumes by starting again, and finds its earlier
batches here until it is where it stopped. No method has state to save, and a stale entry is never found.
Beside it lies the best critic so far, for whoever does not wait for the end.
"""

import hashlib
import io
import itertools
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic import LIFETIMES_VERSION
from fastcritic._support.errors import InputError
from fastcritic._support.files import checksum, replacing
from fastcritic.critics import Critic, provenance
from fastcritic.engine import AnyCohort, SimulatorCohort
from fastcritic.optimizers.space import Candidate, as_critic

CHECKPOINT_FILE = "checkpoint.sqlite"
_FORMAT_VERSION = 1
_PAUSE, _SHARE = 1.0, 0.02  # the fewest seconds between saves of the best critic, and the most of the time they take

Arrays = Sequence[NDArray[Any]]


def _key(cohorts: Sequence[AnyCohort], request: str) -> bytes:
    digest = hashlib.sha256(f"{_FORMAT_VERSION} {LIFETIMES_VERSION} {request}".encode())
    for cohort in cohorts:
        learner = f"{cohort.agent.model_dump_json()}{cohort.agent.lifetimes_version or ''}"
        if isinstance(cohort, SimulatorCohort):
            own = cohort.domain.fingerprint, cohort.weights, cohort.discount, cohort.steps, cohort.seed, cohort.indices
            digest.update(f"{own} {learner}".encode())
            continue
        settings = cohort.domain.fingerprint, cohort.features.fingerprint, cohort.steps, cohort.seed, cohort.indices
        digest.update(f"{settings} {learner}".encode())
        if code := provenance.hashes(cohort.signals, cohort.agent) or cohort.signals:
            digest.update(f"{cohort.signals} {code}".encode())
        for table in (cohort.rewards, cohort.initial_q, cohort.guide):
            digest.update(b"none" if table is None else table.tobytes())
    return digest.digest()


class SearchCheckpoint:
    """The stored batches of a search, and the file of its best critic so far."""

    def __init__(self, folder: Path, start: Critic) -> None:
        """`start` is the best critic until the search has one."""
        self.path = folder / CHECKPOINT_FILE
        self._database = sqlite3.connect(self.path, isolation_level=None, timeout=60)
        self._execute("PRAGMA synchronous = OFF")  # safe against a kill, and no wait for the disk
        self._execute("CREATE TABLE IF NOT EXISTS batches (key BLOB PRIMARY KEY, arrays BLOB)")
        self._execute("CREATE TABLE IF NOT EXISTS critics (checksum TEXT PRIMARY KEY)")  # to tell ours from an edit
        self.empty = self._execute("SELECT 1 FROM batches") is None
        self._replaying = not self.empty
        self._best: Critic | Candidate = start
        self._saved, self._due = False, time.monotonic()

    def _execute(self, statement: str, *values: bytes | str) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the checkpoint {self.path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"The checkpoint {self.path} is damaged ({error}). Delete it to start again.") from None

    def recall(self, cohorts: Sequence[AnyCohort], request: str, compute: Callable[[], Arrays]) -> tuple[Arrays, bool]:
        """What `compute` gives for the cohorts, and whether it was already here."""
        key = _key(cohorts, request)
        if stored := self._execute("SELECT arrays FROM batches WHERE key = ?", key):
            return list(np.load(io.BytesIO(stored[0])).values()), True
        self._replaying = False
        self._save_best_if_due()
        arrays, buffer = compute(), io.BytesIO()
        self.empty = False
        np.savez(buffer, *arrays)
        self._execute("INSERT OR IGNORE INTO batches VALUES (?, ?)", key, buffer.getvalue())
        return arrays, False

    def note_best(self, best: Candidate | Critic) -> None:
        """Take this as the best candidate so far, and save it if a save is due."""
        last = self._best
        if (
            isinstance(last, Critic)
            or isinstance(best, Critic)
            or last.space is not best.space
            or not np.array_equal(last.vector, best.vector)
        ):
            self._best, self._saved = best, False
        self._save_best_if_due()

    def _save_best_if_due(self) -> None:
        if not (self._saved or self._replaying) and (began := time.monotonic()) >= self._due:
            self.save_best()
            self._due = began + max(_PAUSE, (time.monotonic() - began) / _SHARE)

    def _best_path(self) -> Path:
        """Where the best critic goes. A file that the user has edited is skipped for the next name."""
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (self.path.with_name(f"best-so-far{ending}.json") for ending in endings)
        ours = "SELECT 1 FROM critics WHERE checksum = ?"
        return next(path for path in paths if not path.exists() or self._execute(ours, checksum(path)))

    def save_best(self, final: bool = False) -> Path:
        """The file of the best critic, brought up to date.

        While stored batches are replayed the file is ahead of the search, so only a `final` answer overwrites it.
        """
        path = self._best_path()
        if not path.exists() or not (self._saved or (self._replaying and not final)):
            with replacing(path) as scratch:
                as_critic(self._best).save(scratch)
                self._execute("INSERT OR IGNORE INTO critics VALUES (?)", checksum(scratch))
            self._saved = True
        return path

    def discard_best(self) -> None:
        """Delete the file of the best critic, unless the user has edited it."""
        self._best_path().unlink(missing_ok=True)

    def close(self) -> None:
        """Close the database, and delete it if there is nothing to keep."""
        unused = self.empty and not self._best_path().exists()
        self._database.close()
        if unused:
            self.path.unlink(missing_ok=True)
