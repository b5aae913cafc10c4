"""State variables: the named parts of a state, which labels show and rules test."""

import dataclasses
import enum
import keyword
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.critics.rules import RESERVED

Variables: TypeAlias = dict[str, NDArray[Any]]  # by name, a truth, a number or a text for each state
VariablesLike: TypeAlias = Mapping[str, Any] | Callable[[Any], Any]
Path: TypeAlias = tuple[str | int, ...]  # the fields and the positions that lead to a part of a state

WHOLE = "state"  # the variable of a state that has no parts
HASHED = "#"  # before the hash that stands for a large part of a state
_MOST_PARTS = 16  # of a sequence; a longer one is one value


class Record(dict[str, Any]):
    """A state that has named parts, as a dict that can be hashed. Its parts are also its attributes."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.items())


class Picked(Mapping[str, Any]):
    """Some entries of each of several arrays, which are picked only when they are asked for."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], entries: NDArray[np.int64]) -> None:
        self._arrays, self._entries = arrays, entries

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][self._entries]

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def hashable(value: Any) -> Hashable:
    """The value with its dicts and unfrozen dataclasses as `Record`s, and its lists and arrays as tuples."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return Record({name: hashable(part) for name, part in value.items()})
    if dataclasses.is_dataclass(value) and not isinstance(value, Hashable):
        return hashable({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    if type(value) in (list, tuple):
        return tuple(map(hashable, value))
    return frozenset(value) if isinstance(value, set) else value


def parts_of(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each plain value inside a state, and the way to it."""
    fields: Any
    if isinstance(value, str | int | float):
        yield path, value.name if isinstance(value, enum.Enum) else value
        return
    if isinstance(value, Mapping):
        fields = ((str(name), part) for name, part in value.items())
    elif dataclasses.is_dataclass(value):
        fields = ((each.name, getattr(value, each.name)) for each in dataclasses.fields(value))
    elif isinstance(value, tuple) and len(value) <= _MOST_PARTS:
        fields = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    else:
        plain = value.item() if isinstance(value, np.generic) else value.name if isinstance(value, enum.Enum) else value
        yield path, plain
        return
    for name, part in fields:
        yield from parts_of(part, (*path, name))


def identifier(name: Any) -> str:
    """A name as a rule can spell it."""
    text = re.sub(r"\W+", "_", str(name).strip()).strip("_") or "unnamed"
    text = text if text.isidentifier() else f"{WHOLE}_{text}"
    return f"{text}_" if keyword.iskeyword(text) or text in RESERVED else text


def names_of(paths: Sequence[Path]) -> dict[Path, str]:
    """Each part's name: its own field's, with any positions, or where that is not unique the whole way to it."""

    def own(path: Path) -> Path:
        named = [at for at, step in enumerate(path) if isinstance(step, str)]
        return path[named[-1] :] if named else (WHOLE, *path)

    counts = Counter(map(own, paths))
    return {path: identifier("_".join(map(str, own(path) if counts[own(path)] == 1 else path))) for path in paths}


def variables_of(states: Sequence[Any]) -> Variables:
    """The variables that states show by their form."""
    if isinstance(states, range):
        return {WHOLE: np.asarray(states)}
    columns: dict[Path, list[Any]] = {}
    for at, state in enumerate(states):
        for path, value in parts_of(state):
            if path not in columns:
                columns[path] = [None] * len(states)
            columns[path][at] = value
    return {name: as_column(columns[path]) for path, name in names_of(list(columns)).items()}


def as_column(values: Any) -> NDArray[Any]:
    """One variable's values as truths, numbers or texts. A state that lacks a number has NaN."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "biufU"):
        kinds = set(map(type, values := list(values)))
        if not all(issubclass(kind, Real | np.bool_) for kind in kinds - {type(None)}):
            values = [str(value) for value in values]
        values = np.array(values, float if type(None) in kinds and not isinstance(values[0], str) else None)
    if values.dtype.kind == "f" and (abs(values) < 2.0**53).all() and (values == values.round()).all():
        values = values.astype(np.int64)
    column = values.astype({"u": np.int64, "i": np.int64, "f": float, "O": str}.get(values.dtype.kind, values.dtype))
    column.flags.writeable = False
    return column


def tabulate_variables(given: VariablesLike, states: Sequence[Any]) -> Variables:
    """A user's variables: by name, a function of a state or a value for each; or a function that gives them all."""
    if callable(given):
        return variables_of([hashable(given(state)) for state in states])
    if not isinstance(given, Mapping):
        raise InputError(f"variables should map names to functions of a state, not be {given!r:.60}.")
    found = {}
    for name, each in given.items():
        values = list(map(each, states)) if callable(each) else each
        if not isinstance(values, Sequence | np.ndarray) or np.shape(values) != (len(states),):
            raise InputError(f"The variable {name!r} should give one value for each of the {len(states):,} states.")
        found[identifier(name)] = as_column(values)
    return found
