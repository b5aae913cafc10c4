"""A sweep's spec, from a TOML file or a mapping of the same shape."""

import contextlib
import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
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
SAMPLERS = ("random", "sobol")
_FAMILIES = ("weights", "signals", "parameters")
_LIFETIMES = typed("lifetimes", Count | None)

SpecLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Factor: TypeAlias = tuple[Axis, ...]  # axes that move together: one of the grid, or all of a sample


@dataclass(frozen=True, eq=False)
class Spec:
    """A spec whose keys and values have been checked."""

    source: Mapping[str, Any]  # as it was given
    kind: CellKind
    factors: list[Factor]  # the cells are their product
    lifetimes: int | None


class _Sample(Settings):
    num: Count
    sample_seed: Seed = 0


class _SpecEntry(NamedTuple):
    section: str | None
    key: str
    source: Range | Sequence[Any]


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


def _entries(content: Mapping[str, Any]) -> tuple[list[_SpecEntry], dict[str, _Sample]]:
    entries, samples = [], {}
    for key, given in _flat(content):
        section = _normalized(key)
        if section not in ("grid", *SAMPLERS):
            if isinstance(given, Mapping) and given.keys() & Range.model_fields.keys() and "num" in given:
                raise InputError(f"{key} is a range, so it belongs under [grid].")
            entries.append(_SpecEntry(None, key, [given]))
            continue
        if not isinstance(given, Mapping):
            raise InputError(f"{key} should be a table, which starts with the line [{section}].")
        table = dict(_flat(given))
        if section in SAMPLERS:
            with _errors_in(f"[{section}]"):
                samples[section] = _Sample(**{name: table.pop(name) for name in _Sample.model_fields if name in table})
        for name, values in table.items():
            source = _source(name, values)
            if isinstance(source, Range) and (source.num is None) == (section == "grid"):
                fault = "needs num, how many values it takes" if section == "grid" else "takes no num of its own"
                raise InputError(f"The range of {name} under [{section}] {fault}.")
            entries.append(_SpecEntry(section, name, source))
    return entries, samples


def _check_size(entries: Sequence[_SpecEntry], samples: Mapping[str, _Sample], lifetimes: int | None) -> None:
    grid = {entry.key: entry.source for entry in entries if entry.section == "grid"}
    sizes = {key: (source.num or 0) if isinstance(source, Range) else len(source) for key, source in grid.items()}
    sizes |= {f"[{name}]": sample.num for name, sample in samples.items()}
    if (cells := math.prod(sizes.values())) > MAX_CELLS:
        shape = " x ".join(f"{size:,} of {key}" for key, size in sizes.items() if size > 1)
        raise InputError(f"The sweep has {cells:,} cells ({shape}), and the limit is {MAX_CELLS:,}.")
    for key, size in sizes.items():
        if size > MAX_VALUES:
            raise InputError(f"{key} has {size:,} values, and the limit is {MAX_VALUES:,}.")
    check_lifetimes(cells * (lifetimes or 1))


def check_lifetimes(total: int) -> None:
    """Refuse a sweep of too many lifetimes in all."""
    if total > MAX_LIFETIMES:
        raise InputError(f"The sweep has {total:,} lifetimes in all, and the limit is {MAX_LIFETIMES:,}.")


def _values_by_key(entries: Sequence[_SpecEntry]) -> dict[str, list[Any]]:
    """The unchecked values of each key, without their labels. A range gives its ends."""
    choices = {_normalized(entry.key): _choices(entry.source) for entry in entries}
    return {key: [each.value if isinstance(each, Labelled) else each for each in own] for key, own in choices.items()}


def experiments_in(content: Mapping[str, Any]) -> list[str]:
    """The names of the experiments that a spec runs, as it spells them."""
    entries, _ = _entries(content)
    return _values_by_key(entries).get("experiment", [])


def _parse(content: Mapping[str, Any], folder: Path) -> Spec:
    entries, samples = _entries(content)
    counts: list[Any] = [value for entry in entries if _normalized(entry.key) == "lifetimes" for value in entry.source]
    if len(counts) > 1:
        raise InputError("lifetimes takes one value. Give the largest: a cell's first lifetimes are the smaller run.")
    lifetimes = _LIFETIMES.check(counts[0]) if counts else None
    entries = [entry for entry in entries if _normalized(entry.key) != "lifetimes"]
    _check_size(entries, samples, lifetimes)
    kind = kind_of(_values_by_key(entries), folder)
    factors: list[Factor] = []
    settings = [kind.setting(entry.key) for entry in entries]
    for index, entry in enumerate(entries):
        if any(settings[index].name == earlier.name for earlier in settings[:index]):
            raise InputError(f"{entry.key} is given twice: keep one.")
    for entry, setting in zip(entries, settings, strict=True):
        if entry.section is None:
            factors.append((_fixed(entry.key, setting, entry.source),))
        elif entry.section == "grid" and isinstance(entry.source, Range):
            factors.append((axes.spaced(entry.key, setting, entry.source),))
        elif entry.section == "grid":
            factors.append((axes.listed(entry.key, setting, _choices(entry.source)),))
    for sampler, sample in samples.items():
        members = [(entry, each) for entry, each in zip(entries, settings, strict=True) if entry.section == sampler]
        if not members:
            raise InputError(f"[{sampler}] names nothing to sample: add a range, such as tau = {{ log = [0.01, 1] }}.")
        drawn = axes.draw(sampler, [setting.name for _, setting in members], sample.num, sample.sample_seed)
        factors.append(tuple(axes.sampled(entry.key, each, entry.source, drawn[each.name]) for entry, each in members))
    return Spec(content, kind, factors, lifetimes)


def _choices(source: Range | Sequence[Any]) -> Sequence[Any]:
    return source.ends if isinstance(source, Range) else source


def _fixed(key: str, setting: SpecSetting, source: Any) -> Axis:
    try:
        return axes.listed(None, setting, source)
    except InputError as error:
        hint = f" To sweep {key}, put it under [grid]." if isinstance(source[0], list) else ""
        raise InputError(f"{error}{hint}") from None
