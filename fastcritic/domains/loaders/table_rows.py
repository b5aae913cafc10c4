"""A table's columns as arrays. A fault is told with the row's label, which for a file is its line."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, canonical
from fastcritic.domains.loaders.names import COLUMNS, matched, refuse_misspellings
from fastcritic.domains.loaders.ordering import sorted_labels
from fastcritic.domains.variables import Record, Variables, as_column, hashable, identifier

REQUIRED = ("state", "action", "next_state", "fitness")
_NUMERIC = ("fitness", "probability", "count", "start", "weight")
_IDLE = re.compile(r"unnamed:-\d+|index|level-0|none|nan|(note|remark|comment)s?|")  # columns that mean nothing
_TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
_GAP = r"nan|n/a|-?inf|#[A-Z/0]+[!?]?"
_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d+)?"


class Labels(NamedTuple):
    """The distinct values of some columns."""

    names: list[Any]  # sorted
    columns: list[NDArray[np.int64]]  # each row's place among them
    listed: NDArray[np.int64]  # their places in the order of a version 1 critic: numbers sorted, text as first listed


def _after(name: str, others: list[str]) -> str | None:
    """The column that holds the same variable after the step, if there is one."""
    own = canonical(name)
    return next((each for each in others if canonical(each) in (f"next-{own}", f"{own}-next", f"{own}'")), None)


class Rows:
    """A table, with our names for its columns. `others` are the rest, which may be state variables."""

    def __init__(self, table: pd.DataFrame, renaming: Mapping[str, str] | None) -> None:
        table = table.reset_index() if {"state", "action"} & set(table.index.names) else table
        given = [str(name).strip() for name in table.columns]
        table = table.set_axis(given, axis=1).loc[:, [not _IDLE.fullmatch(canonical(name)) for name in given]]
        if table.columns.has_duplicates:
            raise InputError(f"The table has two columns for {table.columns[table.columns.duplicated()][0]}: drop one.")
        found = matched("column", list(table.columns), COLUMNS, renaming)
        self.table, self.others = (
            table[list(found.values())].set_axis(list(found), axis=1),
            table.drop(columns=list(found.values())),
        )
        names = list(self.others.columns)
        self._pairs = {name: after for name in names if (after := _after(name, names))}
        lacking = [
            name for name in COLUMNS if name not in self and ("environment" in self or name not in ("weight", "test"))
        ]
        refuse_misspellings("column", set(names) - {*self._pairs, *self._pairs.values()}, lacking, COLUMNS)
        if self._pairs and "state" not in self and "next_state" not in self:
            self._join_state_columns()
        if missing := [name for name in REQUIRED if name not in self]:
            raise InputError(
                f"The table lacks the column {missing[0]!r}, and has {', '.join(map(repr, given[:12]))}. It needs "
                f"{', '.join(REQUIRED)}. If it has another name, pass columns={missing[0]}:NAME."
            )
        if table.empty:
            raise InputError("The table has no rows: list an outcome on each line below the names.")
        self._has_decimal_commas = self._find_decimal_mark() == ","

    def _join_state_columns(self) -> None:
        for ours, names in (("state", self._pairs), ("next_state", self._pairs.values())):
            parts = zip(*(_typed(self.others[name]).tolist() for name in names), strict=True)
            states = [Record(zip(map(identifier, self._pairs), each, strict=True)) for each in parts]
            self.table = self.table.assign(**{ours: pd.Series(states, self.table.index, object)})
        self.others = self.others.drop(columns=[*self._pairs, *self._pairs.values()])
        self._pairs = {}

    def _find_decimal_mark(self) -> str:
        """Spreadsheets write numbers as their language does. Where 1,500 could be either, it is refused."""
        texts = [self.table[name].dropna() for name in _NUMERIC if name in self and _is_text(self.table[name])]
        cells = pd.Series(pd.concat(texts).unique() if texts else [], dtype=str).str.removesuffix("%").str.strip()
        if not cells.str.contains(",").any():
            return "."
        for mark, other in (",.", ".,"):
            decimal = cells.str.contains(rf"{re.escape(mark)}\d*(?:[eE][-+]?\d+)?$")
            if (decimal & ~cells.str.fullmatch(_THOUSANDS.format(re.escape(mark), re.escape(other)))).any():
                return mark
        example = cells[cells.str.contains(",")].iloc[0]
        raise InputError(f"In {example!r}, the comma may mark decimals or thousands: save the numbers without it.")

    def __contains__(self, name: str) -> bool:
        return name in self.table

    def places(self, positions: NDArray[np.int64]) -> str:
        """The labels of the rows at some positions, for a message."""
        listed = ", ".join(map(str, self.table.index[positions[:6]])) + (", ..." if len(positions) > 6 else "")
        return f"{self.table.index.name or 'row'}{'s' if len(positions) > 1 else ''} {listed}"

    def require(self, fine: NDArray[np.bool_], name: str, wanted: str) -> None:
        """Refuse the first row that is not `fine` in a column."""
        if not fine.all():
            first = np.flatnonzero(~fine)[:1]
            state, action, value = (self.table[column].iloc[first[0]] for column in ("state", "action", name))
            found = "empty or NaN" if np.all(pd.isna(value)) else repr(str(value))
            place = f"{self.places(first)} (state {state}, action {action})"
            raise InputError(f"In {place}, {name} should be {wanted}, but is {found}.")

    def labels(self, *names: str) -> Labels:
        """The distinct values of some columns."""
        for name in names:
            self.require(self.table[name].notna().to_numpy(), name, "given")
        joined = pd.concat([_plain(self.table[name]) for name in names], ignore_index=True)
        codes, found = pd.factorize(joined)
        if not pd.api.types.is_numeric_dtype(joined):
            again, found = pd.factorize(pd.Series(_unified(found.tolist()), dtype=object).infer_objects())
            codes = again[codes]
            self._refuse_gaps(found, np.split(codes, len(names)), names)
        if pd.api.types.is_numeric_dtype(found):
            if found.dtype.kind == "f":  # adding 0 makes -0.0 plain
                found = found.astype(np.int64) if ((found % 1 == 0) & (np.abs(found) < 2.0**63)).all() else found + 0.0
            place, found = pd.factorize(found, sort=True)
            distinct, listed = found.tolist(), np.arange(len(found))
        else:
            distinct, place = sorted_labels(found.tolist())
            listed = place
        return Labels(distinct, np.split(place[codes].astype(np.int64), len(names)), listed)

    def _refuse_gaps(self, labels: pd.Index, columns: list[NDArray[Any]], names: tuple[str, ...]) -> None:
        """Among labels that are numbers, NaN or a spreadsheet's error is a missing value, and no name."""
        texts = pd.Series(labels, dtype=object).astype(str)
        is_gap = texts.str.fullmatch(_GAP, case=False).to_numpy()
        if is_gap.any() and not is_gap.all() and pd.to_numeric(texts[~is_gap], errors="coerce").notna().all():
            for name, codes in zip(names, columns, strict=True):
                self.require(~is_gap[codes], name, "a number like the others")

    def _converted(self, name: str, convert: Callable[[pd.Series], pd.Series], blank: float | None) -> NDArray[Any]:
        column = self.table.get(name, pd.Series(np.nan, self.table.index))
        values = convert(column).to_numpy(float, na_value=np.nan)
        empty, barred = column.isna().to_numpy() & (blank is not None), (values == -np.inf) & (name == "fitness")
        self.require(
            np.isfinite(values) | empty | barred, name, "true or false" if convert is _truth else "a finite number"
        )
        return np.where(empty, blank or 0.0, values) + 0.0  # -0.0 would tie with 0.0, yet change the fingerprint

    def numbers(self, name: str, blank: float | None = None) -> NDArray[np.float64]:
        """A column of finite numbers. An empty cell becomes `blank`, or is refused if that is None."""
        return self._converted(name, lambda column: _numbers(column, self._has_decimal_commas), blank)

    def truths(self, name: str) -> NDArray[np.bool_]:
        """A column of booleans, which are false where empty or absent."""
        return self._converted(name, _truth, 0.0) > 0

    def events(self) -> tuple[NDArray[np.int64], dict[str, int]]:
        """Each row's event as a number, which is -1 for a blank, and the number of each name."""
        if "event" not in self:
            return np.full(len(self.table), -1), {}
        codes, found = pd.factorize(_plain(self.table["event"]))
        names, place = sorted_labels(found.tolist())
        return np.append(place, -1)[codes], {str(name): code for code, name in enumerate(names) if name != ""}

    def variables(self, states: Labels) -> tuple[Variables, list[str]]:
        """The other columns that have one value for each state, and the names of the rest."""
        found, ignored = {}, []
        for name in self.others.columns.difference(list(self._pairs.values()), sort=False):
            sides = [name, *([self._pairs[name]] if name in self._pairs else [])]
            values = _typed(
                pd.concat([self.others[each] for each in sides], ignore_index=True), self._has_decimal_commas
            )
            by_state = values.groupby(np.concatenate(states.columns[: len(sides)]))
            if values.notna().all() and (by_state.nunique() == 1).all():
                known = by_state.first().to_dict()
                found[identifier(name)] = as_column([known.get(state) for state in range(len(states.names))])
            else:
                ignored += sides
        return found, ignored

    def refuse_unnamed_chances(self, pair: NDArray[np.int64]) -> None:
        """Refuse to count rows as samples, if some column sums to 1 over the rows of each `pair`."""
        for name in self.others:
            sums = _numbers(self.others[name], self._has_decimal_commas).groupby(pair).sum()
            if (abs(sums - 1) < 0.01).all():
                raise InputError(f"The column {name!r} looks like probabilities: pass columns=probability:{name}.")

    def environments(self) -> list[NDArray[np.int64]]:
        """For each environment, the positions of its rows."""
        if "environment" not in self:
            return [np.arange(len(self.table))]
        [codes] = self.labels("environment").columns
        return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])

    def by_environment(
        self, name: str, values: NDArray[np.float64], groups: list[NDArray[np.int64]], usual: float
    ) -> NDArray[np.float64]:
        """The one value that each environment's rows give, where they are not blank."""
        if name not in self:
            return np.full(len(groups), usual)
        found, filled = [], self.table[name].notna().to_numpy()
        for own in groups:
            given = values[own[filled[own]]]
            found.append(given[0] if len(given) else usual)
            if (given != found[-1]).any():
                clash = own[filled[own]][np.append(0, np.argmax(given != found[-1]))]
                raise InputError(f"An environment has one {name}, but {self.places(clash)} differ: make them agree.")
        return np.array(found)


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def _plain(column: pd.Series) -> pd.Series:
    """As NumPy's numbers, text, or hashable objects, whatever pandas or Arrow held it in."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return pd.Series(column.to_numpy(), column.index)
    if _is_text(column):
        return column
    values = [each.decode() if isinstance(each, bytes) else hashable(each) for each in column.tolist()]
    return pd.Series(values, column.index, object)


def _whole_number(text: str) -> str:
    """Such as 1.0 or 1.000e+00 as 1. Any other text stays, as does 01, which may be a string of bits."""
    plain = unicodedata.normalize("NFKC", text)
    is_number = re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*)?([eE][-+]?\d{1,2})?", plain)
    return str(int(float(plain))) if is_number and float(plain).is_integer() else text


def _unified(labels: list[Any]) -> list[Any]:
    """Labels with 1, 1.0, "1" and "1.0" as one. If all are whole numbers, they become integers."""
    labels = [int(each) if isinstance(each, float) and each.is_integer() else each for each in labels]
    if len(set(map(type, labels))) > 1 and all(isinstance(each, str | int) for each in labels):
        labels = list(map(str, labels))
    if not all(isinstance(each, str) for each in labels):
        return labels
    bare = list(map(_whole_number, labels))
    labels = bare if len(set(bare)) < len(set(labels)) else labels
    return list(map(int, labels)) if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", each) for each in labels) else labels


def _numbers(column: pd.Series, has_decimal_commas: bool) -> pd.Series:
    if not _is_text(column := _plain(column)):
        return pd.to_numeric(column, errors="coerce")
    codes, found = pd.factorize(column)
    cells, (mark, other) = (
        pd.Series(found, dtype=str).str.replace("\N{MINUS SIGN}", "-"),
        ",." if has_decimal_commas else ".,",
    )
    is_share, cells = cells.str.endswith("%"), cells.str.removesuffix("%").str.strip()
    grouped = cells.str.fullmatch(_THOUSANDS.format(re.escape(other), re.escape(mark)))
    cells = cells.mask(grouped, cells.str.replace(other, "")).mask(~grouped & cells.str.contains(other, regex=False))
    values = pd.to_numeric(cells.str.replace(mark, "."), errors="coerce") / np.where(is_share, 100, 1)
    return pd.Series(np.append(values.to_numpy(float, na_value=np.nan), np.nan)[codes], column.index)


def _typed(column: pd.Series, has_decimal_commas: bool = False) -> pd.Series:
    """Text as numbers or truths, if all of it is one or the other."""
    if not _is_text(column := _plain(column)):
        return column
    if (numbers := _numbers(column, has_decimal_commas)).notna().all():
        return numbers.convert_dtypes()
    return truths.astype(bool) if (truths := _truth(column)).notna().all() else column


def _truth(column: pd.Series) -> pd.Series:
    column = _plain(column)
    return column.map({value: _TRUTHS.get(str(value).strip().lower(), np.nan) for value in column.unique()})
