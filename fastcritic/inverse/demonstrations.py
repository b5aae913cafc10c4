"""Demonstrations as users give them, checked step by step against the domain."""

import difflib
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError, resolve_name, suggest
from fastcritic.domains import MDP, RESTART, FiniteDomain
from fastcritic.domains.loaders.files import read_frame, reading

Demonstrations: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Iterable[Any]

_USED = ("demonstration", "state", "action", "next_state", "environment")
_ALIASES = dict.fromkeys(["episode", "trajectory", "lifetime"], "demonstration")
_UNSTATED = -2  # as a next state
_UNKNOWN = -9  # as the number of a name
_NUMBERS = re.compile(r"[(\[][-\d.,\s()]+[)\]]")


class DemonstratedSteps(NamedTuple):
    """Each array has an entry for each step, demonstration after demonstration."""

    environment: NDArray[np.int64]
    time: NDArray[np.int64]  # counted from 0 in each demonstration
    state: NDArray[np.int64]
    action: NDArray[np.int64]
    may_end: NDArray[np.bool_]  # whether the step can have ended an episode
    continues: NDArray[np.bool_]  # whether its demonstration has a further step

    def fingerprint(self) -> str:
        """A hash of the steps."""
        steps = np.array([self.environment, self.time, self.state, self.action])
        return hashlib.sha256(steps.tobytes()).hexdigest()[:16]

    def counts(self, mdp: MDP, environment: int, by_time: bool) -> sparse.coo_array:
        """The steps in one environment, counted by (time, state * action). Unless `by_time`, all count as time 0."""
        own = self.environment == environment
        row = self.state[own] * mdp.n_actions + self.action[own]
        time = self.time[own] if by_time else np.zeros_like(row)
        return sparse.coo_array((np.ones(len(row)), (time, row)), shape=(time.max() + 1, mdp.n_states * mdp.n_actions))


def read_demonstrations(domain: FiniteDomain, given: Demonstrations, separator: str | None = None) -> DemonstratedSteps:
    """The steps of demonstrations in any form that `infer` takes. An impossible step is refused."""
    if not isinstance(given, str | os.PathLike):
        return _StepTable(domain, given if isinstance(given, pd.DataFrame) else _tabulated(given)).checked()
    with reading(path := Path(given).expanduser()):
        return _StepTable(domain, read_frame(path, separator)).checked()


def _tabulated(demonstrations: Iterable[Any]) -> pd.DataFrame:
    """One table from a list of demonstrations, each a table or a sequence of (state, action[, next state])."""
    parts = []
    try:
        for number, steps in enumerate(demonstrations):
            if not isinstance(steps, pd.DataFrame):
                rows = [dict(zip(_USED[1 : len(step) + 1], step, strict=True)) for step in steps]
                steps = pd.DataFrame(rows, dtype=object)
            parts.append(steps.assign(demonstration=number))
    except (TypeError, ValueError):
        raise InputError("Demonstrations should be a table, a file, or lists of (state, action) pairs.") from None
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def _column(given: str) -> str | None:
    """The standard name of a column, or None if it is not used. A near miss of a known name is refused."""
    known = [*_USED, *_ALIASES]
    if not difflib.get_close_matches(given.strip().lower(), known, cutoff=0.8):
        return None
    name = resolve_name("column", given, known)
    return _ALIASES.get(name, name)


def _without_last_states(table: pd.DataFrame, number: NDArray[np.int64]) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """A demonstration's last row may have a state and no action. That becomes the next state of the row before."""
    is_last = np.append(number[1:] != number[:-1], True) & np.append(False, number[1:] == number[:-1])
    final = is_last & table["action"].isna().to_numpy()
    stated = table.get("next_state", pd.Series(None, table.index)).to_numpy(object, copy=True)
    before = np.flatnonzero(final) - 1
    stated[before] = np.where(pd.isna(stated[before]), table["state"].to_numpy(object)[final], stated[before])
    return table.assign(next_state=stated)[~final], number[~final]


def _spelt(value: Any) -> str:
    """A value as text, with a tuple, a list or an array of whole numbers in one spelling."""
    text = str(value)
    numbers = _NUMBERS.fullmatch(text.replace("np.int64", "")) and re.findall(r"(?<![\w.])-?\d+", text)
    return f"({', '.join(numbers)})" if numbers else text


class _StepTable:
    """A table of steps, sorted by demonstration."""

    def __init__(self, domain: FiniteDomain, table: pd.DataFrame) -> None:
        if table.empty:
            raise InputError("The demonstrations have no steps.")
        table = table.rename(columns=lambda name: str(name).strip())
        if {"row", "column"} <= set(table.columns) and "state" not in table:
            table = table.assign(state="(" + table["row"].astype(str) + ", " + table["column"].astype(str) + ")")
        given, names = ", ".join(map(repr, table.columns[:8])), [_column(str(name)) for name in table.columns]
        table = table.set_axis(names, axis=1).loc[:, [name is not None for name in names]]
        if table.columns.has_duplicates:
            raise InputError(f"The demonstrations have two columns for {table.columns[table.columns.duplicated()][0]}.")
        needed = ["state", "action", "environment"] if len(domain.environments) > 1 else ["state", "action"]
        if missing := [name for name in needed if name not in table]:
            advice = "A file should start with the columns' names, with commas, semicolons or tabs between them"
            raise InputError(f"The demonstrations lack the column {missing[0]!r}, and have {given}. {advice}.")
        labels = table.get("demonstration", pd.Series(0, table.index))
        numbers = pd.to_numeric(labels, errors="coerce")  # so that 1 and 1.0 are one demonstration
        labels = numbers.convert_dtypes() if numbers.notna().all() else labels
        number, self.labels = pd.factorize(labels.astype(str).where(labels.notna(), ""))
        order = np.argsort(number, kind="stable")
        self.domain = domain
        self.table, self.number = _without_last_states(table.iloc[order], number[order])
        self.time = np.arange(len(self.number)) - np.searchsorted(self.number, self.number)
        self._refuse(np.asarray(self.labels == "")[self.number], "the demonstration's name is missing")

    def _refuse(self, faulty: NDArray[np.bool_], complaint: str) -> None:
        """Raise an error that gives the position of the first faulty step, if there is one."""
        if faulty.any():
            at = int(np.argmax(faulty))
            line = f" (line {self.table.index[at]})" if self.table.index.name == "line" else ""
            place = f"In demonstration {self.labels[self.number[at]] or '?'}, step {self.time[at]}{line}"
            raise InputError(f"{place}, {complaint}.")

    def _numbers(self, column: str, known: Sequence[Any], **special: int) -> NDArray[np.int64]:
        """A column as indices into `known`. Entries go by name or, unless some names are numbers, by position."""
        number = {str(name): position for position, name in enumerate(known)}
        if not any(name.removeprefix("-").isdigit() for name in number):
            number |= {str(position): position for position in range(len(known))}
        codes, given = pd.factorize(self.table[column].astype(object).fillna("").map(str))
        if not set(given) <= number.keys() | special.keys():  # perhaps (row, column), or the like
            number = {_spelt(tuple(name)): at for at, name in enumerate(known) if isinstance(name, tuple)} | number
            given = pd.Index([text if text in number else _spelt(text) for text in given])
        number = special | number
        found = np.array([number.get(text, number.get(text.removesuffix(".0"), _UNKNOWN)) for text in given])[codes]
        if (unknown := found == _UNKNOWN).any():
            text = given[codes[np.argmax(unknown)]]
            advice = suggest(text, list(map(str, known[:10_000]))).rstrip(".?")
            self._refuse(unknown, f"{column} {text!r} is unknown. {advice}")
        return found

    def checked(self) -> DemonstratedSteps:
        """The steps as indices, once each is known to be possible."""
        domain, size = self.domain, len(self.time)
        state, action = self._numbers("state", domain.states), self._numbers("action", domain.actions)
        environment, stated = np.zeros(size, np.int64), np.full(size, _UNSTATED)
        if "environment" in self.table:
            environment = self._numbers("environment", range(len(domain.environments)))
        if "next_state" in self.table:
            stated = self._numbers("next_state", domain.states, **{"": _UNSTATED, "-1": RESTART, "restart": RESTART})
        continues = np.append(self.time[1:] > 0, False)
        self._refuse((self.time > 0) & (environment != np.roll(environment, 1)), "the environment changes")
        following = np.where(continues, np.roll(state, -1), _UNSTATED)

        checks = np.zeros((4, size), bool)
        for index in np.unique(environment):
            own = environment == index
            mdp = domain.environments[index]
            checks[:, own] = _check_steps(mdp, state[own], action[own], stated[own], following[own])
        reachable, possible, follows, may_end = checks
        names = [*domain.states, "?", "a restart"]  # so that the two negative numbers index it too
        at = np.argmin(reachable & possible & follows)
        first = np.arange(size) == at
        move = f"{domain.actions[action[at]]} cannot lead from {names[state[at]]} to"
        self._refuse(first & ~reachable, f"the state {names[state[at]]} can never be reached")
        if not domain.environments[environment[at]].legal_actions[state[at], action[at]]:
            self._refuse(first, f"{domain.actions[action[at]]} is illegal in {names[state[at]]}")
        self._refuse(first & ~possible, f"{move} {names[stated[at]]}")
        self._refuse(first & ~follows, f"{move} {names[following[at]]}, where the next step starts")
        return DemonstratedSteps(environment, self.time, state, action, may_end, continues)


def _check_steps(mdp: MDP, state: Any, action: Any, stated: Any, following: Any) -> list[NDArray[np.bool_]]:
    """For each step: whether its state can be reached, its stated next state is possible, the state of the
    following step is, and it can have ended an episode."""
    row, width = state * mdp.n_actions + action, mdp.n_states + 2
    ends = mdp.ends_episode

    def has_outcome(kind: NDArray[np.bool_], target: NDArray[np.int64]) -> NDArray[np.bool_]:
        rows, targets = mdp.row[mdp.possible & kind], mdp.next_state[mdp.possible & kind]
        return np.where(target == _UNSTATED, np.isin(row, rows), np.isin(row * width + target, rows * width + targets))

    may_end, may_go_on = has_outcome(ends, stated), has_outcome(~ends, stated)
    arrives = has_outcome(~ends, following) & ((stated == _UNSTATED) | (stated == following))
    may_restart = (mdp.start.take(following, mode="clip") > 0) & (may_end | _may_time_out(mdp, following, may_end))
    return [mdp.reachable[state], may_end | may_go_on, arrives | may_restart | (following == _UNSTATED), may_end]


def _may_time_out(mdp: MDP, following: NDArray[np.int64], may_end: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether a step comes a whole number of time limits after one that can have begun an episode."""
    if mdp.time_limit is None or mdp.time_limit > len(may_end):
        return np.zeros_like(may_end)
    begins = np.append(True, (may_end | (following == _UNSTATED))[:-1])
    rounds = np.pad(begins, (0, -len(begins) % mdp.time_limit))
    begun = np.logical_or.accumulate(rounds.reshape(-1, mdp.time_limit)).ravel()
    return np.pad(begun, (mdp.time_limit - 1, 0))[: len(begins)]
