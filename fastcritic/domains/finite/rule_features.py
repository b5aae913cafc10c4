"""What rules come to on each outcome of a finite domain."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import require_memory
from fastcritic.critics.rules import StepColumns, looks_ahead, values_of
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.standard_features import from_columns
from fastcritic.domains.variables import Picked


def _steps(domain: FiniteDomain, discount: float, entries: NDArray[np.int64], ahead: NDArray[np.int64]) -> StepColumns:
    """Some of `domain.outcomes`, as leading to the states `ahead`."""
    outcomes, (flags, kinds) = domain.outcomes, domain.event_kinds
    state, action, terminated = outcomes.state[entries], outcomes.action[entries], outcomes.terminated[entries]
    return StepColumns(
        before=Picked(domain.variables, state),
        after=Picked(domain.variables, ahead),
        action=domain.action_numbers[action],
        action_name=np.array(domain.actions)[action],
        fitness=outcomes.fitness[entries],
        stay=state == outcomes.next_state[entries],
        end=terminated | (outcomes.next_state[entries] == RESTART),
        terminated=terminated,
        events=Picked(dict(zip(domain.events, flags.T, strict=True)), domain.over_outcomes(kinds)[entries]),
        gamma=discount,
    )


class RuleValues:
    """Called with a rule, gives its value on each of `domain.outcomes`, or on some `entries` of those.

    After a jump, that is its mean over the start states.
    """

    def __init__(self, domain: FiniteDomain, discount: float, entries: NDArray[np.int64] | None = None) -> None:
        self._domain, outcomes = domain, domain.outcomes
        self._entries = entries = np.arange(len(outcomes.state)) if entries is None else entries
        has_none = outcomes.next_state[entries] == RESTART
        self._steps = _steps(
            domain, discount, entries, np.where(has_none, outcomes.state[entries], outcomes.next_state[entries])
        )
        self._jumps = np.flatnonzero(has_none & ~outcomes.terminated[entries])

    @cached_property
    def _landings(self) -> tuple[StepColumns, NDArray[np.int64], NDArray[np.float64]]:
        """Each jump to each start: the step, which of the jumps it is, and its chance."""
        domain, jumps = self._domain, self._entries[self._jumps]
        starts = sparse.csr_array(np.array([mdp.start for mdp in domain.environments]))
        require_memory(200.0 * len(jumps) * np.diff(starts.indptr).max(), "Paying a rule on each jump to each start")
        chances = starts[domain.outcomes.environment[jumps]].tocoo()
        return _steps(domain, self._steps.gamma, jumps[chances.row], chances.col), chances.row, chances.data

    def __call__(self, rule: str) -> NDArray[np.float64]:
        values = np.broadcast_to(values_of(rule, self._steps), self._entries.shape).copy()
        if len(self._jumps) and looks_ahead(rule):
            steps, jump, chance = self._landings
            values[self._jumps] = np.bincount(jump, chance * values_of(rule, steps)).round(14)
        return values


def rule_features(domain: FiniteDomain, rules: Sequence[str], discount: float) -> FeatureSet:
    """A feature for each rule."""
    values = RuleValues(domain, discount)
    return from_columns(domain, {rule: values(rule) for rule in rules})
