"""The values that a key takes: a list, a range, or a sample."""

import math
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Settings
from fastcritic.sweeps.kinds.base import SpecSetting

_Ends = Annotated[list[float], Field(min_length=2, max_length=2)]
_PROBES = 8  # of a range's values, those that are checked beside its ends


class Range(Settings):
    """Values between two ends, evenly spaced on a linear or a log scale."""

    linear: _Ends | None = None
    log: _Ends | None = None
    num: Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.linear is None) == (self.log is None):
            raise ValueError("A range takes one of linear = [low, high] and log = [low, high].")
        if self.log and min(self.log) <= 0:
            raise ValueError("Both ends of a log range must be above 0: they are values, and not exponents.")
        return self

    @property
    def ends(self) -> list[float]:
        """The low and the high end."""
        return self.linear or self.log or []

    def at(self, fractions: NDArray[np.float64]) -> list[float]:
        """The values at some fractions of the way from the low end to the high one.

        They are rounded to 12 figures, so that a finer range meets the old values again, and 0.3 is a typed 0.3.
        """
        low, high = np.log(self.ends) if self.log else self.ends
        values = low * (1 - fractions) + high * fractions
        if self.log:
            values = np.exp(values)
        else:
            values[abs(values) < 1e-14 * max(abs(low), abs(high))] = 0.0
        return [float(f"{value:.12g}") for value in values.tolist()]


class Labelled(NamedTuple):
    """A value, with the label that the spec gives it."""

    label: Any
    value: Any


@dataclass(frozen=True, eq=False)
class Axis:
    """The checked values of one setting, and their labels in the results."""

    column: str | None  # None for a setting that is the same in every cell
    setting: SpecSetting
    values: list[Any]
    labels: pa.Array
    is_sampled: bool = False
    is_log: bool = False
    partners: tuple[str, ...] = ()  # the columns whose values are paired with its own


def description(column: str, own: Sequence[Axis]) -> dict[str, Any]:
    """What a report needs to know of a column, which has an axis in each of some grids. It is for the manifest."""
    is_text = pa.types.is_string(own[0].labels.type)
    order = list(dict.fromkeys(label for axis in own for label in axis.labels.to_pylist())) if is_text else None
    scale = {"sampled": any(axis.is_sampled for axis in own), "log": any(axis.is_log for axis in own)}
    partners = [name for name in own[0].partners if all(name in axis.partners for axis in own)]
    return {"column": column, **scale, "order": order, **({"paired": partners} if partners else {})}


def of_one_type(own: Sequence[Axis]) -> list[Axis]:
    """The axes of one column in several grids, with labels that can stand in it together."""
    if len({axis.labels.type for axis in own}) == 1:
        return list(own)
    labels = _column([label for axis in own for label in axis.labels.to_pylist()])
    starts = np.cumsum([0, *(len(axis.labels) for axis in own)]).tolist()
    return [replace(axis, labels=labels.slice(at, len(axis.labels))) for axis, at in zip(own, starts, strict=False)]


def label_text(value: Any) -> str:
    """A label as short text, which is empty where the axis does not apply."""
    if value is None or value != value:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describe(values: Mapping[str, Any]) -> str:
    """A cell in words, from its label on each axis that applies."""
    texts = {name: label_text(value) for name, value in values.items()}
    return ", ".join(f"{name} = {text}" for name, text in texts.items() if text) or "the only cell"


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_text(entry)}" for key, entry in value.items())
    return value.name if hasattr(value, "environments") else str(value)


def _column(labels: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, labels))
    if kinds == {int} and max(labels) >= 2**63:
        return pa.array(labels, pa.uint64())
    if kinds == {bool} or kinds <= {int, float}:
        return pa.array(labels)
    return pa.array(list(map(_text, labels)), pa.string())


def listed(column: str | None, setting: SpecSetting, entries: Sequence[Any]) -> Axis:
    """An axis of the values in a list. One that is listed twice counts once."""
    found = dict(_checked(column, setting, entries))
    return Axis(column, setting, list(found.values()), _column(list(found)))


def paired(members: Sequence[tuple[str, SpecSetting, "Range | Sequence[Any]"]]) -> tuple[Axis, ...]:
    """Axes whose first values go together, then their second, and so on. A row that is listed twice counts once."""
    columns = []
    for column, setting, source in members:
        if isinstance(source, Range):
            values = _along(setting, source, _even(source))
            columns.append(list(zip(values, values, strict=True)))
        else:
            columns.append(_checked(column, setting, source))
    rows = {tuple(label for label, _ in row): row for row in zip(*columns, strict=True)}.values()
    names = [column for column, _, _ in members]
    return tuple(
        Axis(
            column,
            setting,
            [row[at][1] for row in rows],
            _column([row[at][0] for row in rows]),
            is_log=isinstance(source, Range) and source.log is not None,
            partners=tuple(name for name in names if name != column),
        )
        for at, (column, setting, source) in enumerate(members)
    )


def _checked(column: str | None, setting: SpecSetting, entries: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The label and the checked value of each entry. Entries with the same label have the same value."""
    if not entries:
        raise InputError(f"{column} has no values.")
    found, pairs = dict[Any, Any](), []
    for entry in entries:
        if isinstance(entry, Labelled):
            label, value = entry.label, setting.check(entry.value)
        else:
            value = setting.check(entry)
            label = value if isinstance(value, int | float | str) else entry
        if not isinstance(label, int | float | str):  # two objects may print alike
            label = text = _text(label)
            while label in found and not _same(found[label], value):
                label = f"{text} ({len(found) + 1}){label[len(text) :]}"
        pairs.append((label, found.setdefault(label, value)))
    return pairs


def _same(one: Any, other: Any) -> bool:
    return one is other or (isinstance(one, os.PathLike | Settings) and one == other)


def _along(setting: SpecSetting, span: Range, fractions: NDArray[np.float64]) -> list[Any]:
    """The checked values at fractions of a range, rounded if the setting is a whole number."""
    low, _ = (setting.check(end) for end in span.ends)
    values: list[Any] = span.at(fractions)
    if isinstance(low, int):
        values = list(map(round, values))
    for value in values[:_PROBES]:
        setting.check(value)
    return values


def _even(span: Range) -> NDArray[np.float64]:
    assert span.num
    return np.arange(span.num) / max(span.num - 1, 1)


def spaced(column: str, setting: SpecSetting, span: Range) -> Axis:
    """An axis of a range's `num` evenly spaced values."""
    values = list(dict.fromkeys(_along(setting, span, _even(span))))
    return Axis(column, setting, values, _column(values), is_log=span.log is not None)


def sampled(column: str, setting: SpecSetting, source: Range | Sequence[Any], fractions: NDArray[np.float64]) -> Axis:
    """An axis with a value for each of `fractions`, which lie in [0, 1) and pick from a range or a list."""
    if isinstance(source, Range):
        values = _along(setting, source, fractions)
        return Axis(column, setting, values, _column(values), is_sampled=True, is_log=source.log is not None)
    choices = listed(column, setting, source)
    picks = (fractions * len(choices.values)).astype(np.int64)
    return Axis(column, setting, [choices.values[pick] for pick in picks.tolist()], choices.labels.take(picks))


def draw(sampler: str, names: Sequence[str], size: int, seed: int) -> dict[str, NDArray[np.float64]]:
    """Points in the unit cube. A larger sample starts with the smaller one, whatever the order of the names."""
    if sampler == "random":
        return {name: np.random.default_rng([seed, zlib.crc32(name.encode())]).random(size) for name in names}
    from scipy.stats import qmc

    points = qmc.Sobol(len(names), seed=np.random.default_rng(seed)).random_base2(math.ceil(math.log2(size)))
    return dict(zip(sorted(names), points[:size].T, strict=True))
