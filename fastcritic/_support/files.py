"""Writing results so that nothing is lost: whole files or none, and never over another run's or a user's edit."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic import __version__
from fastcritic._support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SETTINGS_FILE = "settings.json"
_CHECKSUMS_FILE = ".checksums"  # a line for each content that a run has saved: its hash and its name


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` if the block raises nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def to_json(content: Any, indent: int | None = None, ensure_ascii: bool = False) -> str:
    """The content as strict JSON, in which NaN and infinity are null."""
    finite = json.loads(json.dumps(content, default=dict), parse_constant=lambda _: None)
    return json.dumps(finite, indent=indent, ensure_ascii=ensure_ascii)


def write_json(path: Path, content: Any) -> None:
    """Write plain data as indented, strict JSON, atomically."""
    with replacing(path) as scratch:
        scratch.write_text(to_json(content, indent=2) + "\n", encoding="utf-8")


def _as_text(cell: Any) -> Any:
    """The cell, behind a quote if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table without its index, atomically. Text that looks like a formula is escaped."""
    labels = {str(name): table[name].map(_as_text) for name in table.select_dtypes(exclude=["number", "bool"])}
    with replacing(path) as scratch:
        table.assign(**labels).rename(columns=_as_text).to_csv(scratch, index=False)


def file_stem(label: str) -> str:
    """The label as a safe file name, without an ending."""
    return re.sub(r"[^\w-]+", "-", label).strip("-")[:80] or "unnamed"


class Numbered(NamedTuple):
    """The first folder of parent/label-1, parent/label-2, ... that is free or holds the same run, unedited."""

    parent: Path
    label: str


def _result_files(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("*") if path.suffix in (".csv", ".png") or path.stem == "critic"]


def checksum(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(folder: Path) -> set[tuple[str, str]]:
    record = folder / _CHECKSUMS_FILE
    return set(re.findall(r"(\w+)  (.+)", record.read_text("utf-8"))) if record.exists() else set()


def _edited(folder: Path, saved: set[tuple[str, str]]) -> list[str]:
    """The names of the saved files whose content has changed since."""
    present = {name for _, name in saved if (folder / name).exists()}
    return sorted(name for name in present if (checksum(folder / name), name) not in saved)


def _version_numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _same_run(stored: dict[str, Any], wanted: dict[str, Any], finished: bool) -> bool:
    """Whether two folders' settings describe the same run. Keys that are only for information do not count.

    An unfinished search holds only its checkpoint, whose keys never match a stale batch. So any version may resume it,
    and may score the result on any number of lifetimes.
    """
    keys = {"command", "arguments", "plugins", "domain_fingerprint", "version"}
    if wanted["command"] == "optimize" and not finished:
        older = _version_numbers(stored["version"]) < _version_numbers(wanted["version"])
        keys -= {"version", "domain_fingerprint"} if older else {"version"}
        stored, wanted = (each | {"arguments": each["arguments"] | {"lifetimes": None}} for each in (stored, wanted))
    return all(stored.get(key) == wanted.get(key) for key in keys)


def _conflict(folder: Path, settings: Any) -> str | None:
    """Why the run with these settings may not use the folder, or None if it may."""
    record, taken = folder / SETTINGS_FILE, _result_files(folder)
    if not record.exists():
        return f"already holds {min(taken)}" if taken else None
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        if _same_run(stored := json.loads(record.read_bytes()), settings, finished=bool(taken)):
            edited = _edited(folder, _checksums(folder))
            return f"holds {edited[0]}, which was changed after it was saved" if edited else None
        if taken and (version := stored["version"]) != __version__:
            return f"holds the results of fastcritic {version}"
    return "holds a run with other settings"


def claim_folder(folder: str | os.PathLike[str] | Numbered, settings: Any) -> Path:
    """The path of the folder, created and marked with `settings`. One that holds another run is refused."""
    settings = json.loads(to_json(settings))
    if isinstance(folder, Numbered):
        parent, stem = folder.parent, file_stem(folder.label)
        paths = (parent / f"{stem}-{number}" for number in itertools.count(1))
        folder = next(path for path in paths if not _conflict(path, settings))
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not _conflict(path, settings):
            with contextlib.suppress(FileExistsError), (path / SETTINGS_FILE).open("x", encoding="utf-8") as record:
                record.write(to_json(settings, indent=2) + "\n")
        if conflict := _conflict(path, settings):  # again, since another process may have come first
            raise InputError(f"{path} {conflict}. Choose another folder, or delete that one.")
        stored = json.loads((path / SETTINGS_FILE).read_bytes())
        if stored | settings != stored:  # this run resumes an unfinished search
            write_json(path / SETTINGS_FILE, stored | settings)
    except OSError as error:
        raise InputError(f"Cannot write results to {path}: {error.strerror}.") from None
    return path


@contextlib.contextmanager
def saving(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose files move to `folder` if the block raises nothing and no edit would be lost."""
    with tempfile.TemporaryDirectory(prefix=".", suffix=".tmp", dir=folder) as scratch:
        yield Path(scratch)
        saved = _checksums(folder) | {(checksum(path), path.name) for path in Path(scratch).iterdir()}
        if edited := _edited(folder, saved):
            raise InputError(f"Saving would overwrite {folder / edited[0]}. Move it, and run the same again.")
        # Recorded first, so that after a kill every file is still known, whether old or new.
        with replacing(folder / _CHECKSUMS_FILE) as record:
            record.write_text("".join(f"{digest}  {name}\n" for digest, name in sorted(saved)), encoding="utf-8")
        for path in list(Path(scratch).iterdir()):
            os.replace(path, folder / path.name)


@contextlib.contextmanager
def claimed(folder: str | os.PathLike[str] | Numbered | None, settings: Any) -> Iterator[Path | None]:
    """Around a run: claim its folder, if it has one. A run that is refused frees it again, for the corrected run."""
    path = None if folder is None else claim_folder(folder, settings)
    try:
        yield path
    except InputError:
        if path and not _result_files(path) and not any(path.glob("*.sqlite")):
            (path / SETTINGS_FILE).unlink(missing_ok=True)
        raise
