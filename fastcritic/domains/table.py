"""A domain from a table with one row for each outcome."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastcritic.domains.defaults import customise, new_domain
from fastcritic.domains.domain import Domain
from fastcritic.domains.tabulate import Listing, absorbed, start_chances, tabulate
from fastcritic.errors import InputError, resolve_name
from fastcritic.mdp import MDP

REQUIRED = ("state", "action", "next_state", "fitness")
COLUMNS = (*REQUIRED, "probability", "terminated", "event", "start", "environment", "weight", "test", "note")
_ALIASES = {"reward": "fitness", "prob": "probability", "terminal": "terminated", "done": "terminated"}
_TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}


def from_table(table: pd.DataFrame, *, start: Any = None, name: str = "table", **options: Any) -> Domain:
    """The columns are state, action, next_state and fitness (or reward), and if needed:

    probability: By default 1.
    terminated: Whether the step ends an episode. By default, if it enters a state that is never left and pays nothing.
    event: A name under which the outcome is counted.
    start: The weight of the row's state as a start. `start` itself may instead be a state, a list of them or a
        mapping to chances. By default life starts in the first row's state.
    environment, weight, test: Which of several environments the row is of, its weight, and whether it is held out.
    note: Ignored. Any other column is refused, as it may be a misspelling.

    `options` are those that `fastcritic.domain` takes for any domain.
    """
    rows = _Rows(table)
    states, (state, next_state) = rows.labels("state", "next_state")
    actions, [action] = rows.labels("action")
    probability = rows.numbers("probability") if "probability" in rows else np.ones(len(state))
    ended = rows.truths("terminated")
    whole = Listing(state, action, probability, next_state, rows.numbers("fitness"), ended)
    events = rows.events()
    starts = rows.numbers("start", blank=0.0) if "start" in rows else None

    def environment(own: NDArray[np.int64]) -> MDP:
        listing = Listing._make(column[own] for column in whole)
        if "terminated" not in rows:
            listing = listing._replace(terminated=absorbed(listing, len(states)))

        def where(state: int, action: int) -> str:
            lines = own[(listing.state == state) & (listing.action == action)]
            return f" ({rows.places(lines if len(lines) else own[listing.next_state == state][:1])})".replace(" ()", "")

        chances = _start(start, None if starts is None else starts[own], listing, states)
        return tabulate(listing, states, actions, chances, {name: flags[own] for name, flags in events.items()}, where)

    groups = rows.environments()
    weights = rows.by_environment("weight", rows.numbers("weight", blank=np.nan), groups, 1.0)
    tested = rows.by_environment("test", rows.truths("test").astype(float), groups, 0.0) > 0
    if tested.all():
        raise InputError("Every environment is marked as a test: some must be left for training.")
    mdps = np.array([environment(own) for own in groups], object)
    split = {
        "weights": weights[~tested].tolist(),
        "held_out": mdps[tested],
        "held_out_weights": weights[tested].tolist(),
    }
    return customise(new_domain(name, list(mdps[~tested]), states=states, actions=actions, **split), **options)


def _start(given: Any, column: NDArray[np.float64] | None, listing: Listing, states: Sequence[Any]) -> NDArray[Any]:
    if given is not None:
        if isinstance(given, str) and given not in states:  # as typed on a command line
            given = {str(state): state for state in states}.get(given, given)
        return start_chances(given, states)
    if column is None:
        return start_chances([states[listing.state[0]]], states)
    weights = np.zeros(len(states))
    np.maximum.at(weights, listing.state, column)
    if column.min() < 0 or not weights.any():
        raise InputError("The start column should hold weights of 0 or more, and one above 0 in each environment.")
    return weights / weights.sum()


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
        listed = ", ".join(map(str, self.table.index[positions[:6]])) + ", ..." * (len(positions) > 6)
        return f"{self.table.index.name or 'row'}{'s' * (len(positions) > 1)} {listed}" if len(positions) else ""

    def _require(self, fine: NDArray[np.bool_], name: str, wanted: str) -> None:
        if not fine.all():
            first = np.flatnonzero(~fine)[:1]
            state, action, value = (self.table[column].iloc[first[0]] for column in ("state", "action", name))
            found = "empty or NaN" if pd.isna(value) else repr(str(value))
            place = f"{self.places(first)} (state {state}, action {action})"
            raise InputError(f"In {place}, {name} should be {wanted}, but is {found}.")

    def labels(self, *names: str) -> tuple[Sequence[Any], list[NDArray[np.int64]]]:
        """The distinct values of some columns, and each row's. Numbers are sorted; the rest keep their order."""
        for name in names:
            self._require(self.table[name].notna().to_numpy(), name, "given")
        joined = pd.concat([self.table[name] for name in names], ignore_index=True)
        if pd.api.types.is_string_dtype(joined) and joined.str.fullmatch(r"-?(0|[1-9]\d{0,17})").all():
            joined = joined.astype(np.int64)
        codes, found = pd.factorize(joined, sort=pd.api.types.is_numeric_dtype(joined))
        if found.dtype.kind == "f" and (found % 1 == 0).all():
            found = found.astype(np.int64)
        return found.tolist(), np.split(codes.astype(np.int64), len(names))

    def _converted(self, name: str, convert: Callable[[pd.Series], pd.Series], blank: float | None) -> NDArray[Any]:
        column = self.table.get(name, pd.Series(np.nan, self.table.index))
        values = convert(column).to_numpy(float, na_value=np.nan)
        empty = column.isna().to_numpy() & (blank is not None)
        self._require(np.isfinite(values) | empty, name, "true or false" if convert is _truth else "a finite number")
        return np.where(empty, blank or 0.0, values)

    def numbers(self, name: str, blank: float | None = None) -> NDArray[np.float64]:
        return self._converted(name, lambda column: pd.to_numeric(column, errors="coerce"), blank)

    def truths(self, name: str) -> NDArray[np.bool_]:
        return self._converted(name, _truth, 0.0) > 0

    def events(self) -> dict[str, NDArray[np.bool_]]:
        if "event" not in self:
            return {}
        codes, names = pd.factorize(self.table["event"])
        return {str(name): codes == code for code, name in enumerate(names) if name != ""}

    def environments(self) -> list[NDArray[np.int64]]:
        """The positions of each one's rows."""
        if "environment" not in self:
            return [np.arange(len(self.table))]
        _, [codes] = self.labels("environment")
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
