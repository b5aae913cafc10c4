"""Named features of transitions, which a critic puts weights on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.domains.finite.solvers import discounted_values

if TYPE_CHECKING:
    from fastcritic.domains.finite.domain import FiniteDomain


class Transition(NamedTuple):
    """What a feature function sees. After a jump to a start state, `next_state` is None."""

    state: Any
    action: Any
    next_state: Any
    fitness: float
    terminated: bool


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Outcomes with the same features and fitness are of one kind, and a critic pays by kind."""

    names: tuple[str, ...]
    matrix: sparse.csr_array  # (kind, feature)
    fitness: NDArray[np.float64]  # by kind
    kinds: tuple[NDArray[np.int64], ...]  # for each environment, by outcome; 0 for one that cannot happen

    def rewards(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """The reward of each kind. Weights of shape (n, feature) give (n, kind)."""
        return (self.matrix @ weights.T).T

    def within(self, domain: "FiniteDomain", first: int) -> "FeatureSet":
        """The same features for `domain`, whose environments are those of this set from number `first` on."""
        kind = domain.over_outcomes(self.kinds[first : first + len(domain.environments)])
        examples, renumbered = distinct_rows(kind)
        return _assemble(domain, self.names, renumbered, self.matrix[kind[examples]])

    @cached_property
    def largest_fitness(self) -> float:
        return float(abs(self.fitness).max())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the features pay for, whatever they are called."""
        digest = hashlib.sha256()
        for array in (self.matrix.data, self.matrix.indices, self.matrix.indptr, *self.kinds):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


FeatureMaker: TypeAlias = Callable[["FiniteDomain"], FeatureSet]
Described: TypeAlias = str | Mapping[str, float]


def _assemble(
    domain: "FiniteDomain", names: Sequence[str], kind: NDArray[np.int64], matrix: sparse.csr_array
) -> FeatureSet:
    """`kind` is given for each entry of `domain.outcomes`."""
    if not np.isfinite(matrix.data).all():
        culprit = names[matrix.indices[np.argmin(np.isfinite(matrix.data))]]
        raise InputError(f"The feature {culprit!r} takes a value that is not finite.")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two features are both called {twice!r}: give states and actions names that differ as text.")
    fitness = np.zeros(matrix.shape[0])
    fitness[kind] = domain.outcomes.fitness
    return FeatureSet(tuple(names), matrix, fitness, domain.by_environment(kind))


def joined(domain: "FiniteDomain", parts: Sequence[FeatureSet]) -> FeatureSet:
    """One set from several, matched by name, whose environments end to end are those of `domain`."""
    position = {name: index for index, name in enumerate(dict.fromkeys(name for part in parts for name in part.names))}
    to_all = sparse.eye_array(len(position), format="csr")
    matrix = sparse.vstack([part.matrix @ to_all[[position[name] for name in part.names]] for part in parts], "csr")
    firsts = np.cumsum([0, *(len(part.fitness) for part in parts[:-1])])
    kinds = [first + own for part, first in zip(parts, firsts, strict=True) for own in part.kinds]
    return _assemble(domain, list(position), domain.over_outcomes(kinds), matrix)


def distinct_rows(*columns: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Number the distinct rows of a table in sorted order. Returns one example of each, and each row's number."""
    code, n_codes = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        level, n_levels = _ranks(column)
        if n_codes * n_levels >= 2**62:
            code, n_codes = _ranks(code)
        code, n_codes = code * n_levels + level, n_codes * n_levels
    code, n_codes = _ranks(code)
    examples = np.empty(n_codes, np.int64)
    examples[code[::-1]] = np.arange(len(code))[::-1]
    return examples, code


def _ranks(values: NDArray[Any]) -> tuple[NDArray[np.int64], int]:
    """Each value's place among the distinct ones, and their number. Counting is far quicker than sorting indices."""
    if values.dtype.kind in "bi" and -1 <= values.min() <= values.max() <= 4 * len(values):
        shifted = values + np.int64(1)
        place = np.cumsum(np.bincount(shifted) > 0)
        return place[shifted] - 1, int(place[-1])
    levels = np.unique(values)
    few = len(levels) <= 4096
    return np.searchsorted(levels, values) if few else np.unique(values, return_inverse=True)[1], len(levels)


def from_columns(domain: "FiniteDomain", columns: Mapping[str, NDArray[Any]]) -> FeatureSet:
    """A few real-valued features, each given for every entry of `domain.outcomes`."""
    examples, kind = distinct_rows(domain.outcomes.fitness, *columns.values())
    matrix = sparse.csr_array(np.column_stack([column[examples] for column in columns.values()]), dtype=float)
    return _assemble(domain, list(columns), kind, matrix)


def from_labels(domain: "FiniteDomain", names: Sequence[str], label: NDArray[np.int64]) -> FeatureSet:
    """One-hot features: `label` says which is 1, for every entry of `domain.outcomes`."""
    examples, kind = distinct_rows(label, domain.outcomes.fitness)
    size = len(examples)
    matrix = sparse.csr_array((np.ones(size), label[examples], np.arange(size + 1)), shape=(size, len(names)))
    return _assemble(domain, names, kind, matrix)


def transitions_at(domain: "FiniteDomain", entries: NDArray[np.int64]) -> Iterator[Transition]:
    """Some entries of `domain.outcomes`, as a feature function sees them."""
    states = [*domain.states, None]
    rows = zip(*(getattr(domain.outcomes, name)[entries].tolist() for name in Transition._fields), strict=True)
    return (Transition(states[s], domain.action_values[a], states[ahead], *rest) for s, a, ahead, *rest in rows)


def describe_transitions(
    domain: "FiniteDomain", describe: Callable[[Transition], Any]
) -> tuple[list[Any], NDArray[np.int64]]:
    """What `describe` says of each distinct transition, and which of them each entry of `domain.outcomes` is."""
    examples, transition = distinct_rows(*(getattr(domain.outcomes, name) for name in Transition._fields))
    return list(map(describe, transitions_at(domain, examples))), transition


def feature_values(found: Described) -> tuple[tuple[str, float], ...]:
    """What a feature function returned, as (name, value) pairs."""
    if isinstance(found, str):
        return ((found, 1.0),)
    try:
        return tuple((str(name), float(value)) for name, value in found.items())
    except (AttributeError, TypeError, ValueError):
        wanted = "a name, or a mapping from names to numbers"
        raise InputError(f"A feature function should return {wanted}, not {found!r:.80}.") from None


def from_function(describe: Callable[[Transition], Described], names: Sequence[str] = ()) -> FeatureMaker:
    """`describe` names the one feature that is 1, or maps names to values. `names` fixes the first features' order."""

    def make(domain: "FiniteDomain") -> FeatureSet:
        said, transition = describe_transitions(domain, lambda step: (feature_values(describe(step)), step.fitness))
        position = {name: index for index, name in enumerate(names)}
        kinds: dict[Hashable, int] = {}
        entries = []
        for key in said:
            if key not in kinds:
                entries += [(len(kinds), position.setdefault(name, len(position)), value) for name, value in key[0]]
                kinds[key] = len(kinds)
        if not entries:
            raise InputError("The feature function gave no feature for any transition.")
        rows, columns, values = zip(*entries, strict=True)
        matrix = sparse.csr_array((np.array(values, float), (rows, columns)), shape=(len(kinds), len(position)))
        return _assemble(domain, list(position), np.array([kinds[key] for key in said])[transition], matrix)

    return make


def fitness_features(domain: "FiniteDomain") -> FeatureSet:
    """Fitness itself, and 1 on every step."""
    return from_columns(domain, {"fitness": domain.outcomes.fitness, "step": np.ones_like(domain.outcomes.fitness)})


def event_features(domain: "FiniteDomain") -> FeatureSet:
    """Fitness, 1 on every step, and flags: the state stayed the same, the episode ended, and each named event."""
    outcomes, (flags, kinds) = domain.outcomes, domain.event_kinds
    happened = flags[domain.over_outcomes(kinds)]
    columns = {
        "fitness": outcomes.fitness,
        "step": np.ones(len(outcomes.fitness), bool),
        "stay": outcomes.state == outcomes.next_state,
        "end": outcomes.terminated | (outcomes.next_state == RESTART),
    }
    return from_columns(domain, columns | dict(zip(domain.events, happened.T, strict=True)))


def _beside_fitness(
    domain: "FiniteDomain", names: Sequence[str], examples: NDArray[np.int64], kind: NDArray[np.int64], matrix: Any
) -> FeatureSet:
    paid = sparse.csr_array(domain.outcomes.fitness[examples, None])
    return _assemble(domain, ["fitness", *names], kind, sparse.hstack([paid, matrix], format="csr"))


def state_features(domain: "FiniteDomain") -> FeatureSet:
    """Fitness, and one feature for arriving in each state."""
    outcomes, states = domain.outcomes, [*domain.states, "a restart"]
    examples, kind = distinct_rows(outcomes.next_state, outcomes.fitness)
    reached, label = np.unique(outcomes.next_state[examples], return_inverse=True)
    names = [f"to {states[state]}" for state in reached.tolist()]
    return _beside_fitness(domain, names, examples, kind, sparse.eye_array(len(names), format="csr")[label])


def potential_features(domain: "FiniteDomain") -> FeatureSet:
    """Fitness, and a potential for each state, paid as gamma * potential(next) - potential(now) at the default gamma.
    A terminal step leads to potential 0. This leaves the optimal policy alone (Ng, Harada and Russell 1999)."""
    outcomes, n_states = domain.outcomes, len(domain.states)
    starts = sparse.csr_array(np.array([mdp.start for mdp in domain.environments]))
    jumped = np.where(outcomes.next_state == RESTART, n_states + outcomes.environment, outcomes.next_state)
    ahead = np.where(outcomes.terminated, n_states + starts.shape[0], jumped)
    examples, kind = distinct_rows(outcomes.state, ahead, outcomes.fitness)
    worth = sparse.vstack([sparse.eye_array(n_states), starts, sparse.csr_array((1, n_states))], format="csr")
    matrix = domain.agent.gamma * worth[ahead[examples]] - worth[outcomes.state[examples]]
    lived_in = np.flatnonzero(np.bincount(outcomes.state))
    names = [f"potential {domain.states[state]}" for state in lived_in.tolist()]
    return _beside_fitness(domain, names, examples, kind, matrix[:, lived_in])


def table_features(domain: "FiniteDomain") -> FeatureSet:
    """One feature for each (state, action, next state) that can happen in any environment."""
    fields = domain.outcomes.state, domain.outcomes.action, domain.outcomes.next_state
    examples, label = distinct_rows(*fields)
    states = [*map(str, domain.states), "restart"]
    triples = zip(*(field[examples].tolist() for field in fields), strict=True)
    return from_labels(
        domain, [f"{states[s]}, {domain.actions[a]} -> {states[ahead]}" for s, a, ahead in triples], label
    )


def optimal_value_features(domain: "FiniteDomain") -> FeatureSet:
    """Fitness, and V* before and after the step, at the default gamma. These know which environment they are in."""
    before, after = [], []
    gamma = domain.agent.gamma if domain.agent.gamma < 1 else 0.999  # undiscounted values may be infinite
    for mdp in domain.environments:
        values = discounted_values(mdp, gamma).states
        ahead = np.where(mdp.next_state == RESTART, mdp.start @ values, values[mdp.next_state])
        before.append(values[mdp.row // mdp.n_actions][mdp.possible])
        after.append(np.where(mdp.terminated, 0.0, ahead)[mdp.possible])
    columns = {"fitness": domain.outcomes.fitness, "value": np.concatenate(before), "next value": np.concatenate(after)}
    return from_columns(domain, columns)
