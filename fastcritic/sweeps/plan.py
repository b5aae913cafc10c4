"""Every cell of a sweep, as arrays: where it lies on the axes, and the key that its content gives it.

A key is the sum of a hash for each entry of the content. So it depends on neither the order of the axes nor on
whether a value is swept, fixed or a default, and an override changes it by one addition.
"""

import bisect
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
from fastcritic.sweeps.spec import Factor, Spec, by_column, check_lifetimes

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


class _Grid:
    """One product of factors. The outer ones choose a template, and the inner ones only override its entries.

    Its templates and its positions are numbered on from those of the grid before it.
    """

    def __init__(self, factors: list[Factor], before: "_Grid | None") -> None:
        self.outer = [factor for factor in factors if not all(axis.setting.is_override for axis in factor)]
        inner = [factor for factor in factors if factor not in self.outer]
        # Only lifetimes of one length share SIMD lanes, so `steps` varies slowest.
        self.inner = sorted(inner, key=lambda factor: all(axis.setting.name != "steps" for axis in factor))
        self.shape = tuple(map(_size, self.outer + self.inner))
        self.place = {axis: place for place, factor in enumerate(self.outer + self.inner) for axis in factor}
        self.axes = [axis for factor in factors for axis in factor]
        self.overrides = [axis for axis in self.axes if axis.setting.is_override]
        self.per_template = math.prod(map(_size, self.inner))
        template, position = (before.templates.stop, before.positions.stop) if before else (0, 0)
        self.templates: range = range(template, template + math.prod(map(_size, self.outer)))
        self.positions: range = range(position, position + math.prod(self.shape))
        require_memory(self.positions.stop * _BYTES_A_CELL, "Planning the sweep")
        self.unused = np.zeros((len(self.templates), len(self.axes)), bool)  # by its own templates

    def choice(self, number: int) -> dict[Axis, int]:
        """A template's index along each axis of the outer factors."""
        indices = np.unravel_index(number - self.templates.start, self.shape[: len(self.outer)])
        return {axis: int(index) for factor, index in zip(self.outer, indices, strict=True) for axis in factor}

    def indices(self, positions: Numbers) -> tuple[dict[Axis, Numbers], NDArray[np.bool_]]:
        """Where some cells lie along each axis, and by (cell, axis) whether that does not apply."""
        own = positions - self.positions.start
        indices = np.unravel_index(own, self.shape)
        return {axis: indices[self.place[axis]] for axis in self.axes}, self.unused[own // self.per_template]


class SweepPlan:
    """The cells of a spec, numbered from 0, template after template. A lifetime is row `cell * lifetimes + index`."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.kind, self.columns = spec, spec.kind, by_column(spec.grids)
        self._grids: list[_Grid] = []
        for factors in spec.grids:
            self._grids.append(_Grid(factors, self._grids[-1] if self._grids else None))
        self.axes = [axis for grid in self._grids for axis in grid.axes]
        self._labels = {name: pa.concat_arrays([axis.labels for axis in own]) for name, own in self.columns.items()}
        self._kept: dict[int, CellTemplate] = {}
        self._recent = functools.lru_cache(2)(self._make)
        self.domains: set[str | None] = set()
        self.inferred: dict[tuple[tuple[str, str], ...], None] = {}  # the distinct ones, in order
        self.bytes_each = 1
        self.lifetimes = spec.lifetimes or 0
        self.measures: dict[str, pa.DataType] = {}
        self.errors: dict[int, str] = {}  # of the templates that cannot be made
        self._digests: dict[int, int] = {}
        parts = (part for grid in self._grids for part in self._lay_out(grid))
        self._positions, keys, self.effort = map(np.concatenate, zip(*parts, strict=True))
        if len(self._grids) > 1:
            kept = self._first_of_their_kind(keys)
            self._positions, keys, self.effort = self._positions[kept], keys[kept], self.effort[kept]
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
        return self._grids[bisect.bisect(self._grids, number, key=lambda grid: grid.templates.stop)].choice(number)

    def _grid_numbers(self, cells: Numbers | slice) -> Numbers:
        return np.searchsorted([grid.positions.stop for grid in self._grids], self._positions[cells], "right")

    def _first_of_their_kind(self, keys: Numbers) -> NDArray[np.bool_]:
        """For each cell, whether no earlier one has both its content and its labels, as where grids overlap."""
        _, kind, counts = np.unique(keys, return_inverse=True, return_counts=True)
        shared, kept = np.flatnonzero(counts[kind] > 1), np.ones(len(keys), bool)
        labels = (column.to_pylist() for column in self.labels(shared).values())
        seen: dict[tuple[Any, ...], int] = {}
        for cell, row in zip(shared.tolist(), zip(keys[shared].tolist(), *labels, strict=True), strict=True):
            kept[cell] = seen.setdefault(row, cell) == cell
        return kept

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

    def _lay_out(self, grid: _Grid) -> Iterator[tuple[Numbers, Numbers, NDArray[np.float32]]]:
        """Each template's cells: their positions in the whole product, keys and efforts."""
        hashes = {
            axis: np.fromiter((_hash(axis.setting.name, value) for value in axis.values), np.uint64)
            for axis in grid.overrides
        }
        numbers = {axis: np.array(axis.values) for axis in grid.overrides if axis.labels.type != pa.string()}
        whole = _digest({"kind": self.kind.name, "version": LIFETIMES_VERSION})
        for own, number in enumerate(grid.templates):
            first = grid.positions.start + own * grid.per_template
            choice: dict[Axis, Any] = grid.choice(number)
            try:
                template = self.template(number)
            except InputError as error:
                self.errors[number] = str(error)
                local = np.arange(grid.per_template)
                yield first + local, local + _hash("failed", number) // 4, np.zeros(len(local), np.float32)
                continue
            self.measures |= template.measures
            self.lifetimes = self.lifetimes or template.lifetimes
            self.bytes_each = max(self.bytes_each, template.bytes_each)
            unused = {axis for axis in grid.axes if not _applies(axis, template)}
            grid.unused[own] = [axis in unused for axis in grid.axes]
            # Along an axis that a template has no use for, one cell stands for all.
            if any(choice[factor[0]] for factor in grid.outer if unused.issuperset(factor)):
                continue
            shape = [1 if unused.issuperset(factor) else _size(factor) for factor in grid.inner]
            along = np.indices(shape, sparse=True)
            choice |= {axis: index for factor, index in zip(grid.inner, along, strict=True) for axis in factor}
            applied = [axis for axis in grid.overrides if axis not in unused]
            replaced = _digest({axis.setting.name: template.content[axis.setting.name] for axis in applied})
            keys = np.full(shape, (whole + self._digests[number] - replaced) % 2**64, np.uint64)
            for axis in applied:
                keys += hashes[axis][choice[axis]]
            overrides = {axis.setting.name: numbers[axis][choice[axis]] for axis in applied if axis in numbers}
            effort = np.broadcast_to(np.asarray(template.effort(overrides, self.lifetimes), np.float32), shape)
            local = np.ravel_multi_index(along, grid.shape[len(grid.outer) :]) if shape else np.zeros(1, np.int64)
            yield first + np.ravel(local), keys.ravel().view(np.int64), effort.ravel()

    def _check_axes(self) -> None:
        """Refuse a value that works in no cell. One that works in some fails only the others."""
        made = {entry for number in self._digests for entry in self._choice(number).items()}
        for number, message in self.errors.items():
            if not made.issuperset(self._choice(number).items()):
                raise InputError(message)
        used = {
            axis.setting.name
            for grid in self._grids
            for made_here in [[number in self._digests for number in grid.templates]]
            for axis, unused in zip(grid.axes, grid.unused[made_here].T, strict=True)
            if not unused.all()
        }
        for axis in self.axes:
            if axis.setting.name not in used:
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
        own = self._grid_numbers(cells)
        firsts = np.array([(grid.templates.start, grid.positions.start, grid.per_template) for grid in self._grids]).T
        return firsts[0][own] + (self._positions[cells] - firsts[1][own]) // firsts[2][own]

    def overrides(self, cells: Numbers) -> Iterator[dict[str, Any]]:
        """The overrides of each of some cells that share a template."""
        grid = self._grids[self._grid_numbers(cells[0])]
        indices, unused = grid.indices(self._positions[cells])
        applied = [
            axis for axis, skip in zip(grid.axes, unused[0], strict=True) if axis.setting.is_override and not skip
        ]
        names = [axis.setting.name for axis in applied]
        columns = [map(axis.values.__getitem__, indices[axis].tolist()) for axis in applied]
        rows = zip(*columns, strict=True) if applied else itertools.repeat((), len(cells))
        return (dict(zip(names, row, strict=True)) for row in rows)

    def labels(self, cells: Numbers) -> dict[str, pa.Array]:
        """Each column of the axes, empty where it does not apply."""
        own, picks = self._grid_numbers(cells), {name: np.full(len(cells), -1) for name in self.columns}
        for number in np.unique(own).tolist():
            grid, mine = self._grids[number], own == number
            indices, unused = grid.indices(self._positions[cells[mine]])
            for axis, skip in zip(grid.axes, unused.T, strict=True):
                if axis.column:
                    earlier = self.columns[axis.column][: self.columns[axis.column].index(axis)]
                    picks[axis.column][mine] = np.where(
                        skip, -1, indices[axis] + sum(len(each.labels) for each in earlier)
                    )
        return {name: self._labels[name].take(pa.array(own, mask=own < 0)) for name, own in picks.items()}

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
