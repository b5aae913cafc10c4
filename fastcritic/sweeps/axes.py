"""The values that a key takes: a list, a range, or a sample."""

import math
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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

    def description(self) -> dict[str, Any]:
        """What a report needs to know, for the manifest."""
        order = list(dict.fromkeys(self.labels.to_pylist())) if pa.types.is_string(self.labels.type) else None
        return {"column": self.column, "sampled": self.is_sampled, "log": self.is_log, "order": order}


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
    if isinstance(value, str | os.PathLike | list | tuple | np.ndarray | float):
        return str(value)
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
    if not entries:
        raise InputError(f"{column} has no values.")
    found: dict[Any, Any] = {}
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
        found.setdefault(label, value)
    return Axis(column, setting, list(found.values()), _column(list(found)))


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


def spaced(column: str, setting: SpecSetting, span: Range) -> Axis:
    """An axis of a range's `num` evenly spaced values."""
    assert span.num
    values = list(dict.fromkeys(_along(setting, span, np.arange(span.num) / max(span.num - 1, 1))))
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
