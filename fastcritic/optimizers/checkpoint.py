"""A search's checkpoint: the results of its batches of lifetimes, each under a hash of all that it depends on.

Every method is deterministic given those results. So a run resumes by starting again, and finds its earlier
batches here until it is where it stopped. No method has state to save, and a stale entry is never found.
"""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic import __version__, provenance
from fastcritic.engine import Cohort
from fastcritic.errors import InputError

CHECKPOINT_FILE = "checkpoint.sqlite"
_FORMAT_VERSION = 1

Arrays = Sequence[NDArray[Any]]


def _key(cohorts: Sequence[Cohort], request: str) -> bytes:
    digest = hashlib.sha256(f"{_FORMAT_VERSION} {__version__} {request}".encode())
    for cohort in cohorts:
        settings = cohort.domain.fingerprint, cohort.features.fingerprint, cohort.steps, cohort.seed, cohort.indices
        digest.update(f"{settings} {cohort.agent.model_dump_json()}".encode())
        if code := provenance.hashes(cohort.signals, cohort.agent) or cohort.signals:
            digest.update(f"{cohort.signals} {code}".encode())
        for table in (cohort.rewards, cohort.initial_q, cohort.guide):
            digest.update(b"none" if table is None else table.tobytes())
    return digest.digest()


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.path = folder / CHECKPOINT_FILE
        self._database = sqlite3.connect(self.path, isolation_level=None, timeout=60)
        self._execute("PRAGMA synchronous = OFF")  # safe against a kill, and no wait for the disk
        self._execute("CREATE TABLE IF NOT EXISTS batches (key BLOB PRIMARY KEY, arrays BLOB)")
        self._empty = self._execute("SELECT 1 FROM batches") is None

    def _execute(self, statement: str, *values: bytes) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the checkpoint {self.path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"The checkpoint {self.path} is damaged ({error}). Delete it to start again.") from None

    def recall(self, cohorts: Sequence[Cohort], request: str, compute: Callable[[], Arrays]) -> tuple[Arrays, bool]:
        """What `compute` gives for the cohorts, and whether it was already here."""
        key = _key(cohorts, request)
        if stored := self._execute("SELECT arrays FROM batches WHERE key = ?", key):
            return list(np.load(io.BytesIO(stored[0])).values()), True
        arrays, buffer = compute(), io.BytesIO()
        self._empty = False
        np.savez(buffer, *arrays)
        self._execute("INSERT OR IGNORE INTO batches VALUES (?, ?)", key, buffer.getvalue())
        return arrays, False

    def close(self) -> None:
        """An empty one leaves no file."""
        self._database.close()
        if self._empty:
            self.path.unlink(missing_ok=True)
