"""A domain from a table with one row for each outcome."""

import functools
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.tables import distinct_rows
from fastcritic.domains.finite.tabulate import Listing, absorbed, start_chances, tabulate
from fastcritic.domains.loaders.counting import counted
from fastcritic.domains.loaders.default_start import default_start, named_starts
from fastcritic.domains.loaders.ordering import sorted_rows
from fastcritic.domains.loaders.table_rows import Labels, Rows
from fastcritic.domains.phrases import merged, state_names


def from_table(
    table: pd.DataFrame,
    *,
    start: Any = None,
    columns: Mapping[str, str] | None = None,
    name: str = "table",
    **options: Any,
) -> FiniteDomain:
    """A domain from a table with one row for each outcome, in any order. An action with no row in a state is illegal.

    The columns are state, action, next_state and fitness (or reward), and if needed:

    - `probability`. Without it, the rows are sampled steps, and each is counted once or `count` times.
    - `terminated`: whether the step ends an episode. By default, if it enters an absorbing state that pays nothing.
    - `event`: a name under which the outcome is counted.
    - `start`: the weight of the row's state as a start. Or `episode`, whose first rows are the starts.
    - `environment`, `weight` and `test`: which environment the row is of, its weight, and whether it is held out.
    - Any other that has one value for each state is a state variable. Pairs such as `x` and `next_x` may stand in
      for state and next_state.

    Args:
        table: The rows.
        start: A state, a list of them or a mapping to chances, in place of the column. With neither, lifetimes start in
            the state called start, initial or 0, or else in the first one that no other part of the world leads to.
        columns: From those names to the table's own, where they differ and are not the usual ones of other tools.
        name: What results call the domain.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    rows = Rows(table, columns)
    outcomes, groups = _Outcomes(rows), rows.environments()
    weights = rows.by_environment("weight", rows.numbers("weight", blank=np.nan), groups, np.nan)
    tested, (variables, ignored) = _tested(rows, groups), rows.variables(outcomes.states)
    made, inferred = zip(*(outcomes.environment(own, start) for own in groups), strict=True)
    mdps = np.array(made, object)
    domain = new_domain(
        name,
        list(mdps[~tested]),
        inferred=merged(inferred) | ({"unused columns": ", ".join(ignored)} if ignored else {}),
        states=outcomes.states.names,
        actions=outcomes.actions.names,
        weights=_weights(weights[~tested]),
        held_out=mdps[tested],
        held_out_weights=_weights(weights[tested]),
        given_variables=variables,
        listed_order=_listed_order(outcomes.states, outcomes.actions),
    )
    return customise(domain, **options)


class _Outcomes:
    """All rows of a table, as numbers."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.states, self.actions = rows, rows.labels("state", "next_state"), rows.labels("action")
        (state, next_state), [action] = self.states.columns, self.actions.columns
        column = "probability" if "probability" in rows else "count"
        weight = rows.numbers(column) if column in rows else np.ones(len(state))
        if column == "count" and column in rows:
            rows.require(weight >= 0, column, "0 or more")
        self.whole = Listing(state, action, weight, next_state, rows.numbers("fitness"), rows.truths("terminated"))
        self.event, self.events = rows.events()
        self.starts = rows.numbers("start", blank=0.0) if "start" in rows else None

    def environment(self, listed: NDArray[np.int64], start: Any) -> tuple[MDP, dict[str, str]]:
        """The environment of some rows, and what had to be assumed."""
        rows, states, actions, whole = self.rows, self.states.names, self.actions.names, self.whole
        pair = whole.state[listed] * len(actions) + whole.action[listed]
        is_kept = ~np.isin(pair, pair[whole.fitness[listed] == -np.inf]) & (
            ("probability" in rows) | (whole.probability[listed] > 0)
        )
        if not is_kept.any():
            raise InputError("No row is left once those that pay -inf or have a count of 0 are dropped: add some.")
        own, inferred = sorted_rows(whole, self.event, listed[is_kept]), dict[str, str]()
        listing = Listing._make(column[own] for column in whole)
        if "terminated" not in rows:
            listing = listing._replace(terminated=absorbed(listing, len(states)))
            inferred["terminal states"] = state_names(states, listing.next_state[listing.terminated])
        chances, inferred = self._start(start, own, listing, inferred)
        if "probability" not in rows and ("count" in rows or "episode" in rows or len(np.unique(pair)) < len(pair)):
            rows.refuse_unnamed_chances(distinct_rows(whole.state, whole.action)[1])
            listing, examples, told = counted(listing, self.event[own], states)
            own, inferred = own[examples], inferred | told
        flags = {name: self.event[own] == code for name, code in self.events.items()}
        where = functools.partial(_where, rows, own, listing)
        return tabulate(listing, states, actions, chances, flags, where), inferred

    def _start(
        self, start: Any, own: NDArray[np.int64], listing: Listing, inferred: dict[str, str]
    ) -> tuple[NDArray[np.float64], dict[str, str]]:
        states = self.states.names
        if start is not None:
            return _given_start(start, states), inferred
        if self.starts is not None:
            return _weighted_start(self.starts[own], listing.state, states), inferred
        if "episode" in self.rows:
            in_order = np.sort(own)
            first = self.whole.state[in_order[distinct_rows(self.rows.labels("episode").columns[0][in_order])[0]]]
            return np.bincount(first, minlength=len(states)) / len(first), {"start": "as in its episodes"} | inferred
        state = states[default_start(listing, len(states), named_starts(states))]
        return start_chances([state], states), {"start": str(state)} | inferred


def _where(rows: Rows, own: NDArray[np.int64], listing: Listing, state: int, action: int) -> str:
    """For a message, the rows of a state and an action, or else the first that leads to the state."""
    lines = np.sort(own[(listing.state == state) & (listing.action == action)])
    lines = lines if len(lines) else np.sort(own[listing.next_state == state])[:1]
    return f" ({rows.places(lines)})" if len(lines) else ""


def _tested(rows: Rows, groups: list[NDArray[np.int64]]) -> NDArray[np.bool_]:
    """For each environment, whether it is held out."""
    tested = rows.by_environment("test", rows.truths("test").astype(float), groups, 0.0) > 0
    if tested.all():
        raise InputError("Every environment is marked as a test: some must be left for training.")
    return tested


def _listed_order(states: Labels, actions: Labels) -> tuple[list[int], list[int]] | None:
    """None if the table lists both in sorted order."""
    is_sorted = all((np.diff(labels.listed) > 0).all() for labels in (states, actions))
    return None if is_sorted else (states.listed.tolist(), actions.listed.tolist())


def _weights(given: NDArray[np.float64]) -> list[float]:
    blank = np.isnan(given)
    if blank.any() and not blank.all():
        raise InputError("Some environments have a weight and others have none: give one to each.")
    return np.where(blank, 1.0, given).tolist()


def _given_start(given: Any, states: Sequence[Any]) -> NDArray[np.float64]:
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
