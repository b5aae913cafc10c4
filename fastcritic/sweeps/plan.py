"""Every cell of a sweep, as arrays: where it lies on the axes, and the key that its content gives it.

A key is the sum of a hash for each entry of the content. So it depends on neither the order of the axes nor on
whether a value is swept, fixed or a default, and an override changes it by one addition.
"""

import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic import LIFETIMES_VERSION
from fastcritic._support.errors import InputError, require_memory
from fastcritic.evaluation.statistics import sample_sizes
from fastcritic.sweeps.axes import Axis
from fastcritic.sweeps.kinds.base import CellTemplate
from fastcritic.sweeps.spec import Factor, Spec, check_lifetimes

Numbers = NDArray[np.int64]

FEW_DOMAINS = 32  # so many may be held at once
_KEPT_ENTRIES = 2**19  # of the content of templates that are kept for the run
_KEY_MASK = 2**63 - 1  # every reader of Parquet knows signed integers
_BYTES_A_CELL = 80
_TRACKED = 2**25  # lifetimes that are kept track of, in case they are wanted


def _hash(name: str, value: Any) -> int:
    return int.from_bytes(hashlib.blake2b(f"{name}={value!r}".encode(), digest_size=8).digest())


def _digest(content: Mapping[str, Any]) -> int:
    return sum(itertools.starmap(_hash, content.items()))


def _size(factor: Factor) -> int:
    return len(factor[0].values)


class SweepPlan:
    """The cells of a spec, numbered from 0, template after template. A lifetime is row `cell * lifetimes + index`."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.kind = spec, spec.kind
        # The outer factors choose a template, and the inner ones only override its entries.
        self._outer = [factor for factor in spec.factors if not all(axis.setting.is_override for axis in factor)]
        inner = [factor for factor in spec.factors if factor not in self._outer]
        # Only lifetimes of one length share SIMD lanes, so `steps` varies slowest.
        self._inner = sorted(inner, key=lambda factor: all(axis.setting.name != "steps" for axis in factor))
        self._shape = tuple(map(_size, self._outer + self._inner))
        self._place = {axis: place for place, factor in enumerate(self._outer + self._inner) for axis in factor}
        self.axes = [axis for factor in spec.factors for axis in factor]
        self._overrides = [axis for axis in self.axes if axis.setting.is_override]
        self._per_template = math.prod(map(_size, self._inner))
        self._kept: dict[int, CellTemplate] = {}
        self._recent = functools.lru_cache(2)(self._make)
        self.domains: set[str | None] = set()
        self.inferred: dict[tuple[tuple[str, str], ...], None] = {}  # the distinct ones, in order
        self.bytes_each = 1
        self.lifetimes = spec.lifetimes or 0
        self.measures: dict[str, pa.DataType] = {}
        self.errors: dict[int, str] = {}  # of the templates that cannot be made
        self._digests: dict[int, int] = {}
        require_memory(math.prod(self._shape) * _BYTES_A_CELL, "Planning the sweep")
        self._unused = np.zeros((math.prod(map(_size, self._outer)), len(self.axes)), bool)
        self._positions, keys, self.effort = map(np.concatenate, zip(*self._lay_out(), strict=True))
        check_lifetimes(len(self) * self.lifetimes)
        self.sizes = [self.lifetimes]  # that a cell may have: the first, or later ones if its scores are skewed
        if spec.lifetimes is None and "fitness" in self.measures and not self.kind.finds_measures:
            self.sizes += sample_sizes(self.lifetimes, _TRACKED / len(self))
        self.lifetimes = self.sizes[-1]
        self._check_axes()
        self._declared = dict(self.measures)
        self.keys = self._made_unique(keys)
        self._order = np.argsort(self.keys)

    def __len__(self) -> int:
        return len(self._positions)

    def _choice(self, number: int) -> dict[Axis, int]:
        """A template's index along each axis of the outer factors."""
        indices = np.unravel_index(number, self._shape[: len(self._outer)])
        return {axis: int(index) for factor, index in zip(self._outer, indices, strict=True) for axis in factor}

    def template(self, number: int) -> CellTemplate:
        """The template with a number, made again if it was not kept."""
        return self._kept[number] if number in self._kept else self._recent(number)

    def _make(self, number: int) -> CellTemplate:
        chosen = self._choice(number).items()
        values = {axis.setting.name: axis.values[index] for axis, index in chosen if not axis.setting.is_override}
        template = self.kind.template(values)
        template.check(self.spec.lifetimes or 0)
        self.inferred[tuple(template.inferred.items())] = None
        digest = _digest(template.content)
        if self._digests.setdefault(number, digest) != digest:
            raise InputError("A file that the spec names has changed since the sweep began.")
        self.domains.add(template.content.get("domain"))
        shares_domain = "domain" in template.content and len(self.domains) <= FEW_DOMAINS
        if shares_domain and len(self._kept) * len(template.content) < _KEPT_ENTRIES:
            self._kept[number] = template
        return template

    def _lay_out(self) -> Iterator[tuple[Numbers, Numbers, NDArray[np.float32]]]:
        """Each template's cells: their positions in the whole product, keys and efforts."""
        hashes = {
            axis: np.fromiter((_hash(axis.setting.name, value) for value in axis.values), np.uint64)
            for axis in self._overrides
        }
        numbers = {axis: np.array(axis.values) for axis in self._overrides if axis.labels.type != pa.string()}
        whole = _digest({"kind": self.kind.name, "version": LIFETIMES_VERSION})
        for number in range(len(self._unused)):
            first = number * self._per_template
            choice: dict[Axis, Any] = self._choice(number)
            try:
                template = self.template(number)
            except InputError as error:
                self.errors[number] = str(error)
                local = np.arange(self._per_template)
                yield first + local, local + _hash("failed", number) // 4, np.zeros(len(local), np.float32)
                continue
            self.measures |= template.measures
            self.lifetimes = self.lifetimes or template.lifetimes
            self.bytes_each = max(self.bytes_each, template.bytes_each)
            unused = {axis for axis in self.axes if not _applies(axis, template)}
            self._unused[number] = [axis in unused for axis in self.axes]
            # Along an axis that a template has no use for, one cell stands for all.
            if any(choice[factor[0]] for factor in self._outer if unused.issuperset(factor)):
                continue
            shape = [1 if unused.issuperset(factor) else _size(factor) for factor in self._inner]
            grids = np.indices(shape, sparse=True)
            choice |= {axis: grid for factor, grid in zip(self._inner, grids, strict=True) for axis in factor}
            applied = [axis for axis in self._overrides if axis not in unused]
            replaced = _digest({axis.setting.name: template.content[axis.setting.name] for axis in applied})
            keys = np.full(shape, (whole + self._digests[number] - replaced) % 2**64, np.uint64)
            for axis in applied:
                keys += hashes[axis][choice[axis]]
            overrides = {axis.setting.name: numbers[axis][choice[axis]] for axis in applied if axis in numbers}
            effort = np.broadcast_to(np.asarray(template.effort(overrides, self.lifetimes), np.float32), shape)
            local = np.ravel_multi_index(grids, self._shape[len(self._outer) :]) if shape else np.zeros(1, np.int64)
            yield first + np.ravel(local), keys.ravel().view(np.int64), effort.ravel()

    def _check_axes(self) -> None:
        """Refuse a value that works in no cell. One that works in some fails only the others."""
        made = {entry for number in self._digests for entry in self._choice(number).items()}
        for number, message in self.errors.items():
            if not made.issuperset(self._choice(number).items()):
                raise InputError(message)
        for axis, unused in zip(self.axes, self._unused[list(self._digests)].T, strict=True):
            if unused.all():
                reason = self.template(min(self._digests)).why_unused(axis.setting.name)
                raise InputError(f"{axis.column or axis.setting.name} applies to no cell. {reason}")
            if axis.column in ("cell", "lifetime", *self.measures):
                raise InputError(f"The results have a column {axis.column} of their own: write {axis.setting.name}.")

    @staticmethod
    def _made_unique(keys: Numbers) -> Numbers:
        """Distinct keys: cells of the same content, such as one critic under two labels, take consecutive ones."""
        keys = keys & _KEY_MASK
        order = np.argsort(keys, kind="stable")
        ranked = keys[order]
        keys[order] += np.arange(len(keys)) - np.searchsorted(ranked, ranked)
        return keys

    def find(self, keys: Numbers) -> Numbers:
        """The cell of each key, or -1."""
        cells = self._order[np.minimum(np.searchsorted(self.keys, keys, sorter=self._order), len(self) - 1)]
        return np.where(self.keys[cells] == keys, cells, -1)

    def templates_of(self, cells: Numbers | slice) -> Numbers:
        """The number of each cell's template."""
        return self._positions[cells] // self._per_template

    def overrides(self, cells: Numbers) -> Iterator[dict[str, Any]]:
        """The overrides of each of some cells that share a template."""
        indices = np.unravel_index(self._positions[cells], self._shape)
        unused = self._unused[self.templates_of(cells[0])]
        applied = [axis for axis, skip in zip(self.axes, unused, strict=True) if axis.setting.is_override and not skip]
        names = [axis.setting.name for axis in applied]
        columns = [map(axis.values.__getitem__, indices[self._place[axis]].tolist()) for axis in applied]
        rows = zip(*columns, strict=True) if applied else itertools.repeat((), len(cells))
        return (dict(zip(names, row, strict=True)) for row in rows)

    def labels(self, cells: Numbers) -> dict[str, pa.Array]:
        """A column for each axis, empty where it does not apply."""
        indices = np.unravel_index(self._positions[cells], self._shape)
        unused = self._unused[self.templates_of(cells)]
        return {
            axis.column: axis.labels.take(pa.array(indices[self._place[axis]], mask=unused[:, number]))
            for number, axis in enumerate(self.axes)
            if axis.column
        }

    def add_measures(self, measured: pa.Table) -> bool:
        """Add the columns that a cell turned out to have, and say whether any was new."""
        if not self.kind.finds_measures:
            return False
        new = {field.name: field.type for field in measured.schema if field.name not in self.measures}
        self.measures = self._declared | dict(sorted((self.measures | new).items()))
        return bool(new)

    def rows(self, cells: Numbers, lifetimes: Numbers, measured: pa.Table) -> pa.Table:
        """Rows as they are stored. A measure that a cell does not have is empty."""
        measures = {
            name: measured[name].cast(kind) if name in measured.column_names else pa.nulls(len(cells), kind)
            for name, kind in self.measures.items()
        }
        return pa.table({**self.labels(cells), "lifetime": lifetimes, **measures, "cell": self.keys[cells]})


def _applies(axis: Axis, template: CellTemplate) -> bool:
    name = axis.setting.name
    return name in template.content if axis.setting.is_override else name not in template.unused
