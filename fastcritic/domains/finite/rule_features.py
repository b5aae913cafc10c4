"""What rules come to on each outcome of a finite domain."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import require_memory
from fastcritic.critics.rules import StepColumns, looks_ahead, values_of
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.standard_features import from_columns
from fastcritic.domains.variables import Picked


def _steps(domain: FiniteDomain, entries: NDArray[np.int64], ahead: NDArray[np.int64]) -> StepColumns:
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
        gamma=domain.agent.gamma,
    )


class RuleValues:
    """Called with a rule, gives its value on each of `domain.outcomes`. After a jump, that is its mean over the starts."""

    def __init__(self, domain: FiniteDomain) -> None:
        self._domain, outcomes = domain, domain.outcomes
        has_none = outcomes.next_state == RESTART
        self._steps = _steps(domain, np.arange(len(has_none)), np.where(has_none, outcomes.state, outcomes.next_state))
        self._jumps = np.flatnonzero(has_none & ~outcomes.terminated)

    def __call__(self, rule: str) -> NDArray[np.float64]:
        domain = self._domain
        values = np.broadcast_to(values_of(rule, self._steps), domain.outcomes.state.shape).copy()
        for index, mdp in enumerate(domain.environments) if len(self._jumps) and looks_ahead(rule) else ():
            own, starts = self._jumps[domain.outcomes.environment[self._jumps] == index], np.flatnonzero(mdp.start)
            require_memory(200.0 * len(own) * len(starts), f"Paying {rule!r} on each jump to each start")
            landings = _steps(domain, np.repeat(own, len(starts)), np.tile(starts, len(own)))
            paid = np.broadcast_to(values_of(rule, landings), len(own) * len(starts))
            values[own] = paid.reshape(len(own), len(starts)) @ mdp.start[starts]
        return values


def rule_features(domain: FiniteDomain, rules: Sequence[str]) -> FeatureSet:
    """A feature for each rule."""
    values = RuleValues(domain)
    return from_columns(domain, {rule: values(rule) for rule in rules})
