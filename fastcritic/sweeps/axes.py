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
from fastcritic.sweeps.kinds.base import Setting

_Ends = Annotated[list[float], Field(min_length=2, max_length=2)]
_PROBES = 8  # of a range's values, those that are checked beside its ends


class Range(Settings):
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
        return self.linear or self.log or []

    def at(self, shares: NDArray[np.float64]) -> list[float]:
        """To 12 figures, so that a finer range meets the old values again, and 0.3 is the 0.3 that one types."""
        low, high = np.log(self.ends) if self.log else self.ends
        values = low * (1 - shares) + high * shares
        if self.log:
            values = np.exp(values)
        else:
            values[abs(values) < 1e-14 * max(abs(low), abs(high))] = 0.0
        return [float(f"{value:.12g}") for value in values.tolist()]


class Labelled(NamedTuple):
    label: str
    value: Any


@dataclass(frozen=True, eq=False)
class Axis:
    column: str | None  # None for a setting that is the same in every cell
    setting: Setting
    values: list[Any]
    labels: pa.Array
    is_sampled: bool = False
    is_log: bool = False

    def description(self) -> dict[str, Any]:
        """What a report needs to know, for the manifest."""
        order = list(dict.fromkeys(self.labels.to_pylist())) if pa.types.is_string(self.labels.type) else None
        return {"column": self.column, "sampled": self.is_sampled, "log": self.is_log, "order": order}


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


def _label(given: Any, checked: Any) -> Any:
    if isinstance(given, Labelled):
        return given.label
    return checked if isinstance(checked, int | float | str) else given


def listed(column: str | None, setting: Setting, entries: Sequence[Any]) -> Axis:
    """A value that is listed twice counts once."""
    if not entries:
        raise InputError(f"{column} has no values.")
    found: dict[Any, tuple[Any, Any]] = {}
    for entry in entries:
        value = setting.check(entry.value if isinstance(entry, Labelled) else entry)
        label = _label(entry, value)
        if not isinstance(label, int | float | str):  # two objects may print alike
            label = text = _text(label)
            while label in found and found[label][1] is not value and not _same(found[label][1], value):
                label = f"{text} ({len(found) + 1}){label[len(text) :]}"
        found.setdefault(label, (label, value))
    labels, values = zip(*found.values(), strict=True)
    return Axis(column, setting, list(values), _column(labels))


def _same(one: Any, other: Any) -> bool:
    return isinstance(one, os.PathLike | Settings) and one == other


def _along(setting: Setting, span: Range, shares: NDArray[np.float64]) -> list[Any]:
    """A range of a setting that counts something is rounded to whole numbers."""
    low, _ = (setting.check(end) for end in span.ends)
    values: list[Any] = span.at(shares)
    if isinstance(low, int):
        values = list(map(round, values))
    for value in values[:_PROBES]:
        setting.check(value)
    return values


def spaced(column: str, setting: Setting, span: Range) -> Axis:
    assert span.num
    values = list(dict.fromkeys(_along(setting, span, np.arange(span.num) / max(span.num - 1, 1))))
    return Axis(column, setting, values, _column(values), is_log=span.log is not None)


def sampled(column: str, setting: Setting, source: Range | Sequence[Any], shares: NDArray[np.float64]) -> Axis:
    if isinstance(source, Range):
        values = _along(setting, source, shares)
        return Axis(column, setting, values, _column(values), is_sampled=True, is_log=source.log is not None)
    choices = listed(column, setting, source)
    picks = (shares * len(choices.values)).astype(np.int64)
    return Axis(column, setting, [choices.values[pick] for pick in picks.tolist()], choices.labels.take(picks))


def draw(sampler: str, names: Sequence[str], size: int, seed: int) -> dict[str, NDArray[np.float64]]:
    """Points in the unit cube. A larger sample starts with the smaller one, whatever the order of the names."""
    if sampler == "random":
        return {name: np.random.default_rng([seed, zlib.crc32(name.encode())]).random(size) for name in names}
    from scipy.stats import qmc

    points = qmc.Sobol(len(names), seed=np.random.default_rng(seed)).random_base2(math.ceil(math.log2(size)))
    return dict(zip(sorted(names), points[:size].T, strict=True))
