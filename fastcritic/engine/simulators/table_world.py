"""A finite domain as a world that networks can learn in."""

import bisect
import random
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic.domains import RESTART, FiniteDomain, distinct_rows
from fastcritic.domains.simulators.dynamics import PythonWorld, Spaces
from fastcritic.engine.cohort import Cohort
from fastcritic.kernels.simulators import frame as at

_MOST_LEVELS = 32  # of a number that is fed one-hot
_MOST_INPUTS = 4096
_inputs: WeakKeyDictionary[FiniteDomain, NDArray[np.float32]] = WeakKeyDictionary()


def inputs_of(domain: FiniteDomain) -> NDArray[np.float32]:
    """What networks are fed in each state: the variables that its observation shows, or failing those, its number.

    A truth is 0 or 1. A text, or a number with few values, is one-hot. Any other number is scaled to [-1, 1].
    """
    if domain not in _inputs:
        observation = domain.environments[0].observation
        if any((mdp.observation != observation).any() for mdp in domain.all_environments):
            raise InputError(f"The environments of {domain.name} are observed differently: use a learner with a table.")
        example, rank = distinct_rows(observation)
        levels = {name: np.unique(values, return_inverse=True)[1] for name, values in domain.variables.items()}
        shown = [name for name, level in levels.items() if (level == level[example][rank]).all()]
        columns = [domain.variables[name] for name in shown]
        if not shown or len(distinct_rows(*(levels[name] for name in shown))[0]) < len(example):
            columns.append(rank.astype(str))
        elif shown == ["state"]:  # whose order means nothing
            columns = [rank.astype(str)]
        _inputs[domain] = np.hstack([_encoded(domain, column) for column in columns], dtype=np.float32)
    return _inputs[domain]


def _encoded(domain: FiniteDomain, values: NDArray[Any]) -> NDArray[Any]:
    levels, level = np.unique(values, return_inverse=True)
    if len(levels) <= 2:
        return level[:, None]
    if values.dtype.kind != "U" and len(levels) > _MOST_LEVELS:
        low, high = np.nanmin(values), np.nanmax(values)
        return np.nan_to_num(2 * (values - low) / (high - low) - 1)[:, None]
    if len(levels) > _MOST_INPUTS:
        raise InputError(f"{domain.name} has too many states to feed a network one-hot: describe them by variables=.")
    require_memory(5.0 * len(values) * len(levels), f"Feeding the states of {domain.name} to a network")
    return level[:, None] == np.arange(len(levels))


def table_spaces(domain: FiniteDomain) -> Spaces:
    """Its rewards are looked up, so the frame needs no variables."""
    return Spaces(0, len(domain.actions), (), inputs_of(domain).shape[1], True)


class TableWorld(PythonWorld):
    """One lifetime in a cohort's tables. `outcomes` are those of its steps so far."""

    def __init__(self, cohort: Cohort, environment: int, frame: NDArray[np.float64], counters: NDArray[np.uint64]):
        super().__init__(frame, counters, table_spaces(cohort.domain))
        self.cohort, self.inputs, self.random = cohort, inputs_of(cohort.domain), random.Random(self.seed)
        self.outcomes: list[int] = []
        self._enter(environment)

    def _enter(self, environment: int) -> None:
        self.environment, self.mdp = environment, self.cohort.domain.environments[environment]
        self.kinds, self.starts = self.cohort.features.kinds[environment], np.cumsum(self.mdp.start)

    def _go(self, state: int) -> None:
        self.state, self.column[self.rows.own : self.rows.legal] = state, self.inputs[state]
        if self.cohort.domain.legal is not None:
            self.column[self.rows.legal : self.rows.before] = self.mdp.legal_actions[state]

    def _start(self) -> int:
        return bisect.bisect(self.starts, self.random.random() * self.starts[-1])

    def reset(self) -> None:
        """After a jump, the start has been drawn already, to be bootstrapped from."""
        if not self.outcomes or not self.has_jumped:
            self._go(self._start())
        self.age = 0

    def step(self) -> None:
        domain, column = self.cohort.domain, self.column
        if len(self.outcomes) in domain.changes:
            self._enter(self.environment + domain.n_per_phase)
        mdp, left = self.mdp, self.random.random()
        row = self.state * mdp.n_actions + int(column[at.ACTION])
        for each in range(mdp.row_start.item(row), mdp.row_start.item(row + 1)):
            if (chance := mdp.probability.item(each)) > 0 and left >= 0:
                outcome, left = each, left - chance
        self.outcomes.append(outcome)
        following, self.age = mdp.next_state.item(outcome), self.age + 1
        self.has_jumped: bool = following == RESTART
        is_cut, reward = self.has_jumped or self.age == mdp.time_limit, self.cohort.rewards.item(self.kinds[outcome])
        column[: at.REWARD + 1] = mdp.fitness.item(outcome), mdp.terminated.item(outcome), is_cut, reward
        self._go(self._start() if self.has_jumped else following)
