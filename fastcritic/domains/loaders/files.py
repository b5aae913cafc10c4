"""Domains in files. Each reader takes data alone: nothing in a file is run or unpickled."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError, require_memory, resolve_name
from fastcritic.domains.finite.combine import combine
from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.arrays import from_arrays
from fastcritic.domains.loaders.text_map import read_map

if TYPE_CHECKING:
    import pandas as pd

_ARRAYS = ("transitions", "fitness", "rewards", "start", "terminal", "states", "actions", "observation")
_LAYOUT = ("axes", "s_indices", "a_indices")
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
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {str(error).strip()}") from None


def read_arrays(path: Path, axes: str | None = None) -> FiniteDomain:
    """The domain in an .npz file. `axes` replaces the file's.

    It holds the arguments of `from_arrays`, perhaps with environments along a first axis, or the columns of a table.
    """
    with zipfile.ZipFile(path) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()), "Unpacking the arrays")
    with np.load(path, allow_pickle=False) as stored:
        arrays = {name: np.asarray(stored[name]) for name in stored}
    settings = {name: arrays.pop(name).tolist() for name in _SETTINGS if name in arrays}
    if "next_state" in arrays and axes is not None:
        raise InputError("It holds the columns of a table, which has no axes.")
    return customise(_from_columns(arrays) if "next_state" in arrays else _from_dense(arrays, axes), **settings)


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


def _from_dense(stored: dict[str, Any], axes: str | None) -> FiniteDomain:
    known = [*_ARRAYS, *_LAYOUT, "weights", "next_state"]
    arrays = {resolve_name("array", name, known): stored[name] for name in stored}
    if len(arrays) < len(stored):
        raise InputError(f"Two of its arrays have one name, but for the spelling: {', '.join(stored)}.")
    if axes is not None or "axes" in arrays:
        arrays["axes"] = str(arrays["axes"].squeeze()) if axes is None else axes
    if "rewards" in arrays and "fitness" not in arrays:
        arrays["fitness"] = arrays.pop("rewards")
    if "rewards" in arrays or not {"transitions", "fitness"} <= arrays.keys():
        raise InputError("It should hold the array transitions, and one of fitness and rewards.")
    weights = arrays.pop("weights", np.empty(0)).tolist()
    if arrays["transitions"].ndim != 4:
        return combine([from_arrays(**arrays)], weights=weights)
    transitions, fitness = arrays.pop("transitions"), arrays.pop("fitness")
    if fitness.ndim < 3 or len(fitness) != len(transitions):
        raise InputError(f"fitness should have the {len(transitions)} environments along its first axis too.")
    return combine([from_arrays(*pair, **arrays) for pair in zip(transitions, fitness, strict=True)], weights=weights)


def read_table(path: Path, start: str | int | None = None, separator: Separator | None = None) -> FiniteDomain:
    """The domain in a .csv, .tsv or .parquet file, whose columns `from_table` describes."""
    from fastcritic.domains.loaders.table import from_table

    return from_table(read_frame(path, separator), start=start)


def read_frame(path: Path, separator: str | None) -> "pd.DataFrame":
    """The table in a file. From text, the cells are strings or None, and the index is the line number."""
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(path)
    between = separator or ("\t" if path.suffix.lower() == ".tsv" else ",")
    form = f"The first line should name the columns, with {between!r} between them; for another, set separator=."
    text = path.read_text(encoding="utf-8-sig")
    skipped = text.count("\n", 0, len(text) - len(text.lstrip()))
    reader: dict[str, Any] = {"sep": between, "skiprows": skipped, "keep_default_na": False, "skip_blank_lines": False}
    try:  # without a header, pandas neither renames repeated columns nor takes a long row's first cell for an index
        cells = pd.read_csv(io.StringIO(text), header=None, dtype=str, **reader)
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{str(error).strip().rpartition('error: ')[2]}. {form}") from None
    if cells.shape[1] == 1:
        raise InputError(form)
    cells = cells.set_axis(pd.RangeIndex(len(cells), name="line") + skipped + 1)
    cells = cells.apply(lambda column: column.str.strip().str.normalize("NFC"))
    cells = cells.replace("", None).dropna(how="all").dropna(how="all", axis=1)
    return cells.iloc[1:].set_axis(list(cells.iloc[:1].to_numpy().ravel()), axis=1)


# A reader's arguments after the path become the domain's parameters.
READERS: dict[str, Callable[..., FiniteDomain]] = {
    ".toml": read_map,
    ".npz": read_arrays,
    ".csv": read_table,
    ".tsv": read_table,
    ".parquet": read_table,
}
