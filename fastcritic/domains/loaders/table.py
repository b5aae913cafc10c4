"""A domain from a table with one row for each outcome."""

import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.tabulate import Listing, absorbed, start_chances, tabulate
from fastcritic.domains.loaders.default_start import default_start, named_starts
from fastcritic.domains.loaders.ordering import sorted_labels, sorted_rows
from fastcritic.domains.phrases import merged, state_names

REQUIRED = ("state", "action", "next_state", "fitness")
COLUMNS = (*REQUIRED, "probability", "terminated", "event", "start", "environment", "weight", "test", "note")
_ALIASES = {"reward": "fitness", "prob": "probability", "terminal": "terminated", "done": "terminated"}
_TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}


def from_table(table: pd.DataFrame, *, start: Any = None, name: str = "table", **options: Any) -> FiniteDomain:
    """A domain from a table with one row for each outcome, in any order.

    The columns are state, action, next_state and fitness (or reward), and if needed:

    - `probability`, by default 1.
    - `terminated`: whether the step ends an episode. By default, if it enters an absorbing state that pays nothing.
    - `event`: a name under which the outcome is counted.
    - `start`: the weight of the row's state as a start.
    - `environment`, `weight` and `test`: which environment the row is of, its weight, and whether it is held out.
    - `note`, which is ignored. Any other column is refused, as it may be a misspelling.

    Args:
        table: The rows.
        start: A state, a list of them or a mapping to chances, in place of the column. With neither, lifetimes start in
            the state called start, initial or 0, or else in the first one that no other part of the world leads to.
        name: What results call the domain.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    rows = _Rows(table)
    state_labels, action_labels = rows.labels("state", "next_state"), rows.labels("action")
    states, actions = state_labels.names, action_labels.names
    state, next_state = state_labels.columns
    [action] = action_labels.columns
    probability = rows.numbers("probability") if "probability" in rows else np.ones(len(state))
    whole = Listing(state, action, probability, next_state, rows.numbers("fitness"), rows.truths("terminated"))
    event, events = rows.events()
    starts = rows.numbers("start", blank=0.0) if "start" in rows else None
    named = named_starts(states) if start is None and starts is None else []

    def environment(own: NDArray[np.int64]) -> tuple[MDP, dict[str, str]]:
        own, inferred = sorted_rows(whole, event, own), {}
        listing = Listing._make(column[own] for column in whole)
        if "terminated" not in rows:
            listing = listing._replace(terminated=absorbed(listing, len(states)))
            inferred["terminal states"] = state_names(states, listing.next_state[listing.terminated])
        if start is not None:
            chances = _given_start(start, states)
        elif starts is not None:
            chances = _weighted_start(starts[own], listing.state, states)
        else:
            first = states[default_start(listing, len(states), named)]
            chances, inferred = start_chances([first], states), {"start": str(first)} | inferred
        flags = {name: event[own] == code for name, code in events.items()}
        where = functools.partial(_where, rows, own, listing)
        return tabulate(listing, states, actions, chances, flags, where), inferred

    groups = rows.environments()
    weights = rows.by_environment("weight", rows.numbers("weight", blank=np.nan), groups, np.nan)
    tested = _tested(rows, groups)
    made, inferred = zip(*map(environment, groups), strict=True)
    mdps = np.array(made, object)
    domain = new_domain(
        name,
        list(mdps[~tested]),
        inferred=merged(inferred),
        states=states,
        actions=actions,
        weights=_weights(weights[~tested]),
        held_out=mdps[tested],
        held_out_weights=_weights(weights[tested]),
        listed_order=_listed_order(state_labels, action_labels),
    )
    return customise(domain, **options)


def _where(rows: "_Rows", own: NDArray[np.int64], listing: Listing, state: int, action: int) -> str:
    """For a message, the rows of a state and an action, or else the first that leads to the state."""
    lines = np.sort(own[(listing.state == state) & (listing.action == action)])
    lines = lines if len(lines) else np.sort(own[listing.next_state == state])[:1]
    return f" ({rows.places(lines)})" if len(lines) else ""


def _tested(rows: "_Rows", groups: list[NDArray[np.int64]]) -> NDArray[np.bool_]:
    """For each environment, whether it is held out."""
    tested = rows.by_environment("test", rows.truths("test").astype(float), groups, 0.0) > 0
    if tested.all():
        raise InputError("Every environment is marked as a test: some must be left for training.")
    return tested


def _listed_order(states: "_Labels", actions: "_Labels") -> tuple[list[int], list[int]] | None:
    """None if the table lists both in sorted order."""
    is_sorted = all((np.diff(labels.listed) > 0).all() for labels in (states, actions))
    return None if is_sorted else (states.listed.tolist(), actions.listed.tolist())


def _weights(given: NDArray[np.float64]) -> list[float]:
    blank = np.isnan(given)
    if blank.any() and not blank.all():
        raise InputError("Some environments have a weight and others have none: give one to each.")
    return np.where(blank, 1.0, given).tolist()


def _given_start(given: Any, states: Sequence[Any]) -> NDArray[np.float64]:
    if isinstance(given, str) and given not in states:  # as typed on a command line
        given = {str(state): state for state in states}.get(given, given)
    one_each = isinstance(given, list | np.ndarray) and len(given) == len(states) > 1
    if one_each and all(isinstance(each, Real | np.bool_) and 0 <= float(each) <= 1 for each in given):
        raise InputError("start may mean states or their chances: give a start column, or map states to chances.")
    return start_chances(given, states)


def _weighted_start(column: NDArray[np.float64], state: NDArray[np.int64], states: Sequence[Any]) -> NDArray[Any]:
    weights = np.zeros(len(states))
    np.maximum.at(weights, state, column)
    if column.min() < 0 or not weights.any():
        raise InputError("The start column should hold weights of 0 or more, and one above 0 in each environment.")
    if len(clash := np.flatnonzero((column > 0) & (column != weights[state]))):
        at, low = state[clash[0]], column[clash[0]]
        raise InputError(f"A state has one start weight, but the rows of {states[at]} give {low} and {weights[at]}.")
    return weights / weights.sum()


class _Labels(NamedTuple):
    names: list[Any]  # sorted
    columns: list[NDArray[np.int64]]  # each row's place among them
    listed: NDArray[np.int64]  # their places in the order of a version 1 critic: numbers sorted, text as first listed


class _Rows:
    """A table's columns as arrays. A fault is told with the row's label, which for a file is its line."""

    def __init__(self, table: pd.DataFrame) -> None:
        known = [*COLUMNS, *_ALIASES]
        names = [resolve_name("column", str(given).strip(), known) for given in table.columns]
        self.table = table.set_axis([_ALIASES.get(name, name) for name in names], axis=1)
        if self.table.columns.has_duplicates:
            raise InputError(f"The table has two columns for {self.table.columns[self.table.columns.duplicated()][0]}.")
        if missing := [name for name in REQUIRED if name not in self]:
            raise InputError(f"The table lacks the column {missing[0]!r}. It needs {', '.join(REQUIRED)}.")
        if table.empty:
            raise InputError("The table has no rows.")

    def __contains__(self, name: str) -> bool:
        return name in self.table

    def places(self, positions: NDArray[np.int64]) -> str:
        """The labels of the rows at some positions, for a message."""
        listed = ", ".join(map(str, self.table.index[positions[:6]])) + (", ..." if len(positions) > 6 else "")
        return f"{self.table.index.name or 'row'}{'s' if len(positions) > 1 else ''} {listed}"

    def _require(self, fine: NDArray[np.bool_], name: str, wanted: str) -> None:
        if not fine.all():
            first = np.flatnonzero(~fine)[:1]
            state, action, value = (self.table[column].iloc[first[0]] for column in ("state", "action", name))
            found = "empty or NaN" if pd.isna(value) else repr(str(value))
            place = f"{self.places(first)} (state {state}, action {action})"
            raise InputError(f"In {place}, {name} should be {wanted}, but is {found}.")

    def labels(self, *names: str) -> _Labels:
        """The distinct values of some columns."""
        for name in names:
            self._require(self.table[name].notna().to_numpy(), name, "given")
        joined = pd.concat([self.table[name] for name in names], ignore_index=True)
        codes, found = pd.factorize(joined)
        is_numeric = pd.api.types.is_numeric_dtype(joined)
        if pd.api.types.is_string_dtype(joined) and pd.Series(found).str.fullmatch(r"-?(0|[1-9]\d{0,17})").all():
            found, is_numeric = found.astype(np.int64), True
        if is_numeric:
            if found.dtype.kind == "f":  # adding 0 makes -0.0 plain
                found = found.astype(np.int64) if ((found % 1 == 0) & (np.abs(found) < 2.0**63)).all() else found + 0.0
            place, found = pd.factorize(found, sort=True)
            distinct, listed = found.tolist(), np.arange(len(found))
        else:  # 1 and 1.0 are one label, which is not to be named by whichever came first
            plain = [int(each) if isinstance(each, float) and each.is_integer() else each for each in found.tolist()]
            distinct, place = sorted_labels(plain)
            listed = place
        return _Labels(distinct, np.split(place[codes].astype(np.int64), len(names)), listed)

    def _converted(self, name: str, convert: Callable[[pd.Series], pd.Series], blank: float | None) -> NDArray[Any]:
        column = self.table.get(name, pd.Series(np.nan, self.table.index))
        values = convert(column).to_numpy(float, na_value=np.nan)
        empty = column.isna().to_numpy() & (blank is not None)
        self._require(np.isfinite(values) | empty, name, "true or false" if convert is _truth else "a finite number")
        return np.where(empty, blank or 0.0, values) + 0.0  # -0.0 would tie with 0.0, yet change the fingerprint

    def numbers(self, name: str, blank: float | None = None) -> NDArray[np.float64]:
        """A column of finite numbers. An empty cell becomes `blank`, or is refused if that is None."""
        return self._converted(name, lambda column: pd.to_numeric(column, errors="coerce"), blank)

    def truths(self, name: str) -> NDArray[np.bool_]:
        """A column of booleans, which are false where empty or absent."""
        return self._converted(name, _truth, 0.0) > 0

    def events(self) -> tuple[NDArray[np.int64], dict[str, int]]:
        """Each row's event as a number, which is -1 for a blank, and the number of each name."""
        if "event" not in self:
            return np.full(len(self.table), -1), {}
        codes, found = pd.factorize(self.table["event"])
        names, place = sorted_labels(found.tolist())
        return np.append(place, -1)[codes], {str(name): code for code, name in enumerate(names) if name != ""}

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
                raise InputError(f"An environment has one {name}, but {self.places(clash)} differ.")
        return np.array(found)


def _truth(column: pd.Series) -> pd.Series:
    return column.map({value: _TRUTHS.get(str(value).strip().lower(), np.nan) for value in column.unique()})
