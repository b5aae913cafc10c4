"""Domains in files. Each reader takes data alone: nothing in a file is run or unpickled."""

import contextlib
import csv
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError, canonical, require_memory
from fastcritic.domains.finite.combine import combine
from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.arrays import from_arrays
from fastcritic.domains.loaders.movingai import read_movingai
from fastcritic.domains.loaders.names import ARRAYS, COLUMNS, Renaming, matched, refuse_misspellings
from fastcritic.domains.loaders.text_map import read_map

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_TITLE = 50  # lines
_SETTINGS = ("time_limit", "steps", "episodes", "objective")
Separator = Annotated[str, Field(min_length=1, max_length=1)]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into one `InputError` that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"Cannot read {path}: it should be saved as UTF-8 text.") from None
    except (ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {str(error).strip()}") from None


def read_arrays(path: Path, axes: str | None = None, start: int | None = None, arrays: Renaming = None) -> FiniteDomain:
    """The domain in an .npz file. `axes` and `start` replace the file's, and `arrays` maps our names to its own.

    It holds the arguments of `from_arrays`, perhaps with environments along a first axis, or the columns of a table.
    """
    with zipfile.ZipFile(path) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()), "Unpacking the arrays")
    with np.load(path, allow_pickle=False) as file:
        stored = {name: np.asarray(file[name]) for name in file}
    stored |= {name: np.strings.decode(values, "utf-8") for name, values in stored.items() if values.dtype.kind == "S"}
    settings = {name: stored.pop(name).tolist() for name in _SETTINGS if name in stored}
    if "next_state" not in stored:
        return customise(_from_dense(stored, arrays, axes=axes, start=start), **settings)
    if axes is not None:
        raise InputError("It holds the columns of a table, which has no axes: leave that out.")
    return customise(_from_columns(stored | ({} if start is None else {"start": np.array(start)})), **settings)


def read_matlab(path: Path, axes: str | None = None, start: int | None = None, arrays: Renaming = None) -> FiniteDomain:
    """The domain in a .mat file that holds P and R as MATLAB's MDP Toolbox has them. States count from 0."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        stored = {name: values for name, values in loadmat(path).items() if not name.startswith("__")}
    except (NotImplementedError, MatReadError) as error:
        raise InputError(f"{error}. Save it in MATLAB with the option -v7.") from None
    stored |= {
        name: each.ravel()
        for name, each in stored.items()
        if isinstance(each, np.ndarray) and each.ndim == 2 and 1 in each.shape
    }
    is_cube = any(each.ndim == 3 for each in stored.values()) and not any(
        each.dtype == object for each in stored.values()
    )
    return _from_dense(stored, arrays, axes=axes or ("matlab" if is_cube else None), start=start)


def _from_columns(arrays: dict[str, Any]) -> FiniteDomain:
    import pandas as pd

    from fastcritic.domains.loaders.table import from_table

    shape = arrays["next_state"].shape
    start = arrays.pop("start").tolist() if "start" in arrays and arrays["start"].shape != shape else None
    if odd := [name for name, values in arrays.items() if values.shape != shape or values.ndim != 1]:
        raise InputError(f"{odd[0]} should be a flat array as long as next_state, not of shape {arrays[odd[0]].shape}.")
    column = arrays.get("start", np.empty(0))
    if column.dtype.kind in "iu" and 1 < len(np.intersect1d(column, arrays.get("state", []))) == len(column):
        raise InputError("start may be a list of states or a column of weights: give weights, as floats.")
    return from_table(pd.DataFrame(arrays, copy=False), start=start)


def _from_dense(stored: dict[str, Any], renaming: Mapping[str, str] | None, **given: Any) -> FiniteDomain:
    names = matched("array", list(stored), ARRAYS, renaming)
    unused = [name for name in stored if name not in names.values()]
    refuse_misspellings("array", unused, ARRAYS.keys() - names.keys(), ARRAYS)
    if missing := [name for name in ("transitions", "fitness") if name not in names]:
        raise InputError(f"It lacks the array {missing[0]}. If that is one of {unused}, pass arrays={missing[0]}:NAME.")
    arrays = {ours: stored[theirs] for ours, theirs in names.items()}
    arrays |= {"axes": str(arrays["axes"].squeeze())} if "axes" in arrays else {}
    domain = _from_environments(arrays | {name: value for name, value in given.items() if value is not None})
    return domain.replace(inferred={**domain.inferred, "unused arrays": ", ".join(unused)}) if unused else domain


def _from_environments(arrays: dict[str, Any]) -> FiniteDomain:
    weights = arrays.pop("weights", np.empty(0)).tolist()
    if arrays["transitions"].ndim != 4:
        return combine([from_arrays(**arrays)], weights=weights)
    transitions, fitness = arrays.pop("transitions"), arrays.pop("fitness")
    if fitness.ndim < 3 or len(fitness) != len(transitions):
        raise InputError(f"fitness should have the {len(transitions)} environments along its first axis too.")
    return combine([from_arrays(*pair, **arrays) for pair in zip(transitions, fitness, strict=True)], weights=weights)


def read_table(
    path: Path, start: str | int | None = None, columns: Renaming = None, separator: Separator | None = None
) -> FiniteDomain:
    """The domain in a .csv, .tsv, .xlsx or .parquet file, whose columns `from_table` describes."""
    from fastcritic.domains.loaders.table import from_table

    return from_table(read_frame(path, separator, (columns or {}).get("action")), start=start, columns=columns)


def read_frame(path: Path, separator: str | None, action: str | None = None) -> "pd.DataFrame":
    """The table in a file. It begins at the line that names the column of actions, and what is above is its title.

    From text or a spreadsheet, the cells are strings or None, and the index is the line number.
    """
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(path)
    names = set(map(canonical, [action] if action else ["action", *COLUMNS["action"][1]]))
    text = _first_sheet(path) if path.suffix.lower() == ".xlsx" else path.read_text(encoding="utf-8-sig")
    lines = text.split("\n", _LONGEST_TITLE)[:_LONGEST_TITLE]
    splits = [
        (at, mark, next(csv.reader([line], delimiter=mark), []))
        for at, line in enumerate(lines)
        for mark in separator or ",;\t|"
    ]
    skipped, between, _ = max(
        splits,
        key=lambda split: (
            len(split[2]) > 1 and not names.isdisjoint(map(canonical, split[2])),
            len(split[2]) > 1,
            -split[0],
            len(split[2]),
        ),
    )
    form = "A line should name the columns, with commas, semicolons or tabs between them; for another, set separator=."
    reader: dict[str, Any] = {"sep": between, "keep_default_na": False, "skip_blank_lines": False, "dtype": str}
    try:  # without a header, pandas neither renames repeated columns nor takes a long row's first cell for an index
        cells = pd.read_csv(
            io.StringIO("\n" * skipped + text.split("\n", skipped)[-1]), header=None, skiprows=skipped, **reader
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{str(error).strip().rpartition('error: ')[2]}. {form}") from None
    if cells.shape[1] == 1:
        raise InputError(form)
    cells = cells.set_axis(pd.RangeIndex(len(cells), name="line") + skipped + 1)
    cells = cells.apply(lambda column: column.str.strip().str.normalize("NFC"))
    cells = cells.replace("", None).dropna(how="all").dropna(how="all", axis=1)
    return cells.iloc[1:].set_axis(list(cells.iloc[:1].to_numpy().ravel()), axis=1)


def _first_sheet(path: Path) -> str:
    import pandas as pd

    try:
        return pd.read_excel(path, header=None, dtype=object, keep_default_na=False).to_csv(header=False, index=False)
    except ImportError:
        raise InputError("pandas reads .xlsx with openpyxl: pip install openpyxl, or save it as CSV.") from None


# A reader's arguments after the path become the domain's parameters.
READERS: dict[str, Callable[..., FiniteDomain]] = {
    ".toml": read_map,
    ".map": read_movingai,
    ".npz": read_arrays,
    ".mat": read_matlab,
    ".csv": read_table,
    ".tsv": read_table,
    ".xlsx": read_table,
    ".parquet": read_table,
}
