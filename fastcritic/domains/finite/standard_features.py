"""The feature sets that every finite domain has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic.domains.finite.features import FeatureMaker, FeatureSet, assemble
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.finite.tables import DomainTables, distinct_rows


def from_columns(domain: DomainTables, columns: Mapping[str, NDArray[Any]]) -> FeatureSet:
    """A few real-valued features, each given for every entry of `domain.outcomes`."""
    examples, kind = distinct_rows(domain.outcomes.fitness, *columns.values())
    matrix = sparse.csr_array(np.column_stack([column[examples] for column in columns.values()]), dtype=float)
    return assemble(domain, list(columns), kind, matrix)


def fitness_features(domain: DomainTables) -> FeatureSet:
    """Fitness itself, and 1 on every step."""
    return from_columns(domain, {"fitness": domain.outcomes.fitness, "step": np.ones_like(domain.outcomes.fitness)})


def event_features(domain: DomainTables) -> FeatureSet:
    """Fitness, 1 on every step, and flags: the state stayed the same, the episode ended, and each named event."""
    outcomes = domain.outcomes
    happened = domain.event_kinds.flags[domain.over_outcomes(domain.event_kinds.kinds)]
    columns = {
        "fitness": outcomes.fitness,
        "step": np.ones(len(outcomes.fitness), bool),
        "stay": outcomes.state == outcomes.next_state,
        "end": outcomes.terminated | (outcomes.next_state == RESTART),
    }
    return from_columns(domain, columns | dict(zip(domain.events, happened.T, strict=True)))


def _beside_fitness(
    domain: DomainTables, names: Sequence[str], examples: NDArray[np.int64], kind: NDArray[np.int64], matrix: Any
) -> FeatureSet:
    paid = sparse.csr_array(domain.outcomes.fitness[examples, None])
    return assemble(domain, ["fitness", *names], kind, sparse.hstack([paid, matrix], format="csr"))


def state_features(domain: DomainTables) -> FeatureSet:
    """Fitness, and one feature for arriving in each state."""
    outcomes, states = domain.outcomes, [*domain.states, "a restart"]
    examples, kind = distinct_rows(outcomes.next_state, outcomes.fitness)
    reached, label = np.unique(outcomes.next_state[examples], return_inverse=True)
    names = [f"to {states[state]}" for state in reached.tolist()]
    return _beside_fitness(domain, names, examples, kind, sparse.eye_array(len(names), format="csr")[label])


def potential_features(domain: DomainTables) -> FeatureSet:
    """Fitness, and a potential for each state, paid as gamma * potential(next) - potential(now) at the default gamma.
    A terminal step leads to potential 0. This leaves the optimal policy alone (Ng, Harada and Russell 1999)."""
    outcomes, n_states = domain.outcomes, len(domain.states)
    starts = sparse.csr_array(np.array([mdp.start for mdp in domain.environments]))
    jumped = np.where(outcomes.next_state == RESTART, n_states + outcomes.environment, outcomes.next_state)
    ahead = np.where(outcomes.terminated, n_states + starts.shape[0], jumped)
    examples, kind = distinct_rows(outcomes.state, ahead, outcomes.fitness)
    potentials = sparse.vstack([sparse.eye_array(n_states), starts, sparse.csr_array((1, n_states))], format="csr")
    matrix = domain.agent.gamma * potentials[ahead[examples]] - potentials[outcomes.state[examples]]
    visited = np.flatnonzero(np.bincount(outcomes.state))
    names = [f"potential {domain.states[state]}" for state in visited.tolist()]
    return _beside_fitness(domain, names, examples, kind, matrix[:, visited])


def table_features(domain: DomainTables) -> FeatureSet:
    """One feature for each (state, action, next state) that can happen in any environment."""
    fields = domain.outcomes.state, domain.outcomes.action, domain.outcomes.next_state
    examples, label = distinct_rows(*fields)
    states = [*map(str, domain.states), "restart"]
    triples = zip(*(field[examples].tolist() for field in fields), strict=True)
    names = [f"{states[state]}, {domain.actions[action]} -> {states[ahead]}" for state, action, ahead in triples]
    examples, kind = distinct_rows(label, domain.outcomes.fitness)
    size = len(examples)
    matrix = sparse.csr_array((np.ones(size), label[examples], np.arange(size + 1)), shape=(size, len(names)))
    return assemble(domain, names, kind, matrix)


def optimal_value_gamma(domain: DomainTables) -> float:
    """The default gamma, or one just below 1, as undiscounted values may be infinite."""
    return domain.agent.gamma if domain.agent.gamma < 1 else 0.999


def optimal_value_features(domain: DomainTables) -> FeatureSet:
    """Fitness, and V* before and after the step, at the default gamma. These know which environment they are in."""
    before, after = [], []
    gamma = optimal_value_gamma(domain)
    for mdp in domain.environments:
        values = discounted_values(mdp, gamma).states
        ahead = np.where(mdp.next_state == RESTART, mdp.start @ values, values[mdp.next_state])
        before.append(values[mdp.state])
        after.append(np.where(mdp.terminated, 0.0, ahead))
    columns = {"value": domain.over_outcomes(before), "next value": domain.over_outcomes(after)}
    return from_columns(domain, {"fitness": domain.outcomes.fitness, **columns})


STANDARD_FEATURES: dict[str, FeatureMaker] = {
    "fitness": fitness_features,
    "events": event_features,
    "state": state_features,
    "potential": potential_features,
    "table": table_features,
    "optimal-value": optimal_value_features,
}
