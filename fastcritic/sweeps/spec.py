"""A sweep's spec, from a TOML file or a mapping of the same shape."""

import contextlib
import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Seed, Settings
from fastcritic.agents import AGENTS
from fastcritic.sweeps import axes
from fastcritic.sweeps.axes import Axis, Labelled, Range
from fastcritic.sweeps.kinds import kind_of
from fastcritic.sweeps.kinds.base import CellKind, SpecSetting, typed

MAX_CELLS, MAX_VALUES, MAX_LIFETIMES = 10**7, 10**6, 10**9
GRID, PAIRED, SAMPLERS = "grid", "paired", ("random", "sobol")
_FAMILIES = ("weights", "signals", "parameters")
_LIFETIMES = typed("lifetimes", Count | None)

SpecLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Factor: TypeAlias = tuple[Axis, ...]  # axes that move together: one of a grid, or all that are paired or sampled


@dataclass(frozen=True, eq=False)
class Spec:
    """A spec whose keys and values have been checked."""

    source: Mapping[str, Any]  # as it was given
    kind: CellKind
    grids: list[list[Factor]]  # each grid's cells are the product of its factors
    lifetimes: int | None


class _Sample(Settings):
    num: Count
    sample_seed: Seed = 0


class _SpecEntry(NamedTuple):
    section: str | None
    key: str
    source: Range | Sequence[Any]
    table: object = None  # which of several tables of paired values it is in


def read_spec(source: SpecLike, changes: Mapping[str, Any]) -> Spec:
    """The spec in a file or a mapping, with `changes` laid over its keys."""
    if isinstance(source, Mapping):
        return _parse({**source, **changes}, Path.cwd())
    path = Path(source).expanduser()
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        hint = " Save it as UTF-8." if isinstance(error, UnicodeError) else ""
        raise InputError(f"Cannot read the spec {path}: {getattr(error, 'strerror', error)}.{hint}") from None
    with _errors_in(path):
        return _parse(content | dict(changes), path.absolute().parent)


@contextlib.contextmanager
def _errors_in(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _normalized(key: Any) -> str:
    """A key in lower case with underscores. What follows a dot is a user's own name, and stays."""
    head, dot, rest = str(key).strip().partition(".")
    return head.lower().replace("-", "_").replace(" ", "_") + dot + rest


def _flat(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A table's items with dotted keys, since TOML reads weights.step = 1 as a table within a table."""
    for key, value in table.items():
        if _normalized(key) in _FAMILIES and isinstance(value, Mapping):
            yield from ((f"{key}.{member}", entry) for member, entry in value.items())
        else:
            yield str(key), value


def _is_one_value(key: str, table: Mapping[str, Any]) -> bool:
    """Whether a table is one domain, critic or agent, and not several under labels."""
    if key in ("critic", "start"):
        return bool(table.keys() & {*_FAMILIES}) or all(isinstance(entry, int | float) for entry in table.values())
    if key == "agent":
        return any(name in kind.model_fields for kind in AGENTS.values() for name in table)
    return key != "domain" or "name" in table


def _source(key: str, given: Any) -> Range | Sequence[Any]:
    if isinstance(given, np.ndarray):
        return list(given.tolist()) if given.ndim else [given.item()]
    if isinstance(given, list | tuple | range):
        return given
    if not isinstance(given, Mapping):
        return [given]
    if given.keys() & Range.model_fields.keys():
        with _errors_in(key):
            return Range(**given)
    if _is_one_value(_normalized(key), given):
        return [given]
    return [Labelled(str(label), value) for label, value in given.items()]


def _tables(key: str, given: Any) -> list[dict[str, Any]]:
    """The tables of a section that may come once, as [name], or several times, as [[name]]."""
    tables = given if isinstance(given, list | tuple) else [given]
    if not tables or not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f"{key} should be a table, which starts with the line [{_normalized(key)}].")
    return [dict(_flat(table)) for table in tables]


def _section(section: str, table: Mapping[str, Any]) -> list[_SpecEntry]:
    """The entries of one table. That of a grid may hold paired values of its own."""
    entries, identity = [], object()
    for name, values in table.items():
        if section == GRID and _normalized(name) == PAIRED:
            entries += [entry for inner in _tables(name, values) for entry in _section(PAIRED, inner)]
            continue
        source, is_spaced = _source(name, values), section not in SAMPLERS
        if isinstance(source, Range) and (source.num is None) == is_spaced:
            fault = "needs num, how many values it takes" if is_spaced else "takes no num of its own"
            raise InputError(f"The range of {name} under [{section}] {fault}.")
        entries.append(_SpecEntry(section, name, source, identity if section == PAIRED else None))
    if section == PAIRED and len({_length(entry.source) for entry in entries}) != 1:
        counts = ", ".join(f"{entry.key} has {_length(entry.source):,}" for entry in entries) or "it has no key"
        raise InputError(f"The keys under [{PAIRED}] need equally many values, but {counts}.")
    return entries


def _entries(content: Mapping[str, Any]) -> tuple[list[list[_SpecEntry]], dict[str, _Sample]]:
    """For each grid, its own entries among those that hold for all; and the size of each sample."""
    grids: list[list[_SpecEntry]] = [[]]
    samples = {}
    for key, given in _flat(content):
        section = _normalized(key)
        if section == GRID:
            grids = [before + _section(GRID, table) for before in grids for table in _tables(key, given)]
            continue
        if section == PAIRED:
            shared = [entry for table in _tables(key, given) for entry in _section(PAIRED, table)]
        elif section in SAMPLERS:
            table, *more = _tables(key, given)
            if more:
                raise InputError(f"A spec can have only one [{section}].")
            with _errors_in(f"[{section}]"):
                samples[section] = _Sample(**{name: table.pop(name) for name in _Sample.model_fields if name in table})
            shared = _section(section, table)
        elif isinstance(given, Mapping) and "num" in given:
            raise InputError(f"{key} is a range, so it belongs under [grid].")
        else:
            shared = [_SpecEntry(None, key, [given])]
        grids = [before + shared for before in grids]
    return grids, samples


def _length(source: Range | Sequence[Any]) -> int:
    return (source.num or 0) if isinstance(source, Range) else len(source)


def _check_size(grids: Sequence[Sequence[_SpecEntry]], samples: Mapping[str, _Sample], lifetimes: int | None) -> None:
    shapes = []
    for entries in grids:
        crossed = {entry.table or entry.key: entry for entry in entries if entry.section in (GRID, PAIRED)}.values()
        sizes = {entry.key: _length(entry.source) for entry in crossed}
        shapes.append(sizes | {f"[{name}]": sample.num for name, sample in samples.items()})
    if (cells := sum(math.prod(sizes.values()) for sizes in shapes)) > MAX_CELLS:
        texts = (" x ".join(f"{size:,} of {key}" for key, size in sizes.items() if size > 1) for sizes in shapes)
        raise InputError(f"The sweep has {cells:,} cells ({', and '.join(texts)}), and the limit is {MAX_CELLS:,}.")
    for key, size in (entry for sizes in shapes for entry in sizes.items()):
        if size > MAX_VALUES:
            raise InputError(f"{key} has {size:,} values, and the limit is {MAX_VALUES:,}.")
    check_lifetimes(cells * (lifetimes or 1))


def check_lifetimes(total: int) -> None:
    """Refuse a sweep of too many lifetimes in all."""
    if total > MAX_LIFETIMES:
        raise InputError(f"The sweep has {total:,} lifetimes in all, and the limit is {MAX_LIFETIMES:,}.")


def _values_by_key(grids: Sequence[Sequence[_SpecEntry]]) -> dict[str, list[Any]]:
    """The unchecked values of each key, without their labels. A range gives its ends."""
    found: dict[str, list[Any]] = {}
    for entry in {id(entry): entry for entries in grids for entry in entries}.values():
        values = (each.value if isinstance(each, Labelled) else each for each in _choices(entry.source))
        found.setdefault(_normalized(entry.key), []).extend(values)
    return found


def experiments_in(content: Mapping[str, Any]) -> list[str]:
    """The names of the experiments that a spec runs, as it spells them."""
    grids, _ = _entries(content)
    return _values_by_key(grids).get("experiment", [])


def _parse(content: Mapping[str, Any], folder: Path) -> Spec:
    grids, samples = _entries(content)
    counts = _values_by_key(grids).get("lifetimes", [])
    if len(counts) > 1:
        raise InputError("lifetimes takes one value. Give the largest: a cell's first lifetimes are the smaller run.")
    lifetimes = _LIFETIMES.check(counts[0]) if counts else None
    grids = [[entry for entry in entries if _normalized(entry.key) != "lifetimes"] for entries in grids]
    _check_size(grids, samples, lifetimes)
    kind = kind_of(_values_by_key(grids), folder)
    columns: dict[str, str] = {}  # by setting, as it was first typed
    for entry in (entry for entries in grids for entry in entries if entry.section):
        columns.setdefault(kind.setting(entry.key).name, entry.key)
    made = [_factors(_named(entries, kind, columns, len(grids) > 1), samples, columns) for entries in grids]
    return Spec(content, kind, _with_one_type_a_column(made), lifetimes)


def _named(
    entries: Sequence[_SpecEntry], kind: CellKind, columns: Mapping[str, str], is_joined: bool
) -> list[tuple[_SpecEntry, SpecSetting]]:
    """One grid's entries with their settings. Where grids are joined, a key at the top is for those that lack it."""
    named = [(entry, kind.setting(entry.key)) for entry in entries]
    swept = {setting.name for entry, setting in named if entry.section and is_joined}
    named = [(entry, setting) for entry, setting in named if entry.section or setting.name not in swept]
    for index, (entry, setting) in enumerate(named):
        if any(setting.name == earlier.name for _, earlier in named[:index]):
            raise InputError(f"{entry.key} is given twice: keep one.")
    return [(entry._replace(key=columns.get(setting.name, entry.key)), setting) for entry, setting in named]


def _factors(
    named: Sequence[tuple[_SpecEntry, SpecSetting]], samples: Mapping[str, _Sample], columns: Mapping[str, str]
) -> list[Factor]:
    factors: list[Factor] = []
    for entry, setting in named:
        if entry.section is None:
            factors.append((replace(_fixed(entry.key, setting, entry.source), column=columns.get(setting.name)),))
        elif entry.section == GRID and isinstance(entry.source, Range):
            factors.append((axes.spaced(entry.key, setting, entry.source),))
        elif entry.section == GRID:
            factors.append((axes.listed(entry.key, setting, _choices(entry.source)),))
        elif entry.section == PAIRED:
            partners = [(other.key, own, other.source) for other, own in named if other.table is entry.table]
            factors += [axes.paired(partners)] if partners[0][0] == entry.key else []
    for sampler, sample in samples.items():
        if not (members := [(entry, each) for entry, each in named if entry.section == sampler]):
            raise InputError(f"[{sampler}] names nothing to sample: add a range, such as tau = {{ log = [0.01, 1] }}.")
        drawn = axes.draw(sampler, [setting.name for _, setting in members], sample.num, sample.sample_seed)
        factors.append(tuple(axes.sampled(entry.key, each, entry.source, drawn[each.name]) for entry, each in members))
    return factors


def by_column(grids: Sequence[Sequence[Factor]]) -> dict[str, list[Axis]]:
    """Each column's axis in each grid that has it."""
    found: dict[str, list[Axis]] = {}
    for axis in (axis for factors in grids for factor in factors for axis in factor):
        if axis.column:
            found.setdefault(axis.column, []).append(axis)
    return found


def _with_one_type_a_column(grids: list[list[Factor]]) -> list[list[Factor]]:
    retyped = {
        old: new for own in by_column(grids).values() for old, new in zip(own, axes.of_one_type(own), strict=True)
    }
    return [[tuple(retyped.get(axis, axis) for axis in factor) for factor in factors] for factors in grids]


def _choices(source: Range | Sequence[Any]) -> Sequence[Any]:
    return source.ends if isinstance(source, Range) else source


def _fixed(key: str, setting: SpecSetting, source: Any) -> Axis:
    try:
        return axes.listed(None, setting, source)
    except InputError as error:
        hint = f" To sweep {key}, put it under [grid]." if isinstance(source[0], list) else ""
        raise InputError(f"{error}{hint}") from None
