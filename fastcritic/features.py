"""Named features of transitions, which a critic puts weights on."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic.errors import InputError
from fastcritic.mdp import RESTART
from fastcritic.solvers import discounted_values

if TYPE_CHECKING:
    from fastcritic.domains.domain import Domain


class Transition(NamedTuple):
    """What a feature function sees. After a jump to a start state, `next_state` is None."""

    state: Any
    action: str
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

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the features pay for, whatever they are called."""
        digest = hashlib.sha256()
        for array in (self.matrix.data, self.matrix.indices, self.matrix.indptr, *self.kinds):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


FeatureMaker: TypeAlias = Callable[["Domain"], FeatureSet]


def _assemble(domain: "Domain", names: Sequence[str], kind: NDArray[np.int64], matrix: sparse.csr_array) -> FeatureSet:
    """`kind` is given for each entry of `domain.outcomes`."""
    if not np.isfinite(matrix.data).all():
        culprit = names[matrix.indices[np.argmin(np.isfinite(matrix.data))]]
        raise InputError(f"The feature {culprit!r} takes a value that is not finite.")
    fitness = np.zeros(matrix.shape[0])
    fitness[kind] = domain.outcomes.fitness
    return FeatureSet(tuple(names), matrix, fitness, domain.by_environment(kind))


def distinct_rows(*columns: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Number the distinct rows of a table in sorted order. Returns one example of each, and each row's number."""
    code = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        levels, level = np.unique(column, return_inverse=True)
        _, examples, code = np.unique(code * len(levels) + level, return_index=True, return_inverse=True)
    return examples, code


def from_columns(domain: "Domain", columns: Mapping[str, NDArray[np.float64]]) -> FeatureSet:
    """A few real-valued features, each given for every entry of `domain.outcomes`."""
    examples, kind = distinct_rows(domain.outcomes.fitness, *columns.values())
    matrix = sparse.csr_array(np.column_stack([column[examples] for column in columns.values()]))
    return _assemble(domain, list(columns), kind, matrix)


def from_labels(domain: "Domain", names: Sequence[str], label: NDArray[np.int64]) -> FeatureSet:
    """One-hot features: `label` says which is 1, for every entry of `domain.outcomes`."""
    examples, kind = distinct_rows(label, domain.outcomes.fitness)
    size = len(examples)
    matrix = sparse.csr_array((np.ones(size), label[examples], np.arange(size + 1)), shape=(size, len(names)))
    return _assemble(domain, names, kind, matrix)


def from_function(
    describe: Callable[[Transition], str | Mapping[str, float]], names: Sequence[str] = ()
) -> FeatureMaker:
    """`describe` names the one feature that is 1, or maps names to values. `names` fixes the first features' order."""

    def make(domain: "Domain") -> FeatureSet:
        outcomes, states = domain.outcomes, [*domain.states, None]
        fields = outcomes.state, outcomes.action, outcomes.next_state, outcomes.fitness, outcomes.terminated
        examples, transition = distinct_rows(*fields)
        position = {name: index for index, name in enumerate(names)}
        kinds: dict[Hashable, int] = {}
        kind_of, entries = [], []
        for state, action, ahead, fitness, ended in zip(*(field[examples].tolist() for field in fields), strict=True):
            found = describe(Transition(states[state], domain.actions[action], states[ahead], fitness, ended))
            items = tuple(found.items()) if isinstance(found, Mapping) else ((found, 1.0),)
            if (items, fitness) not in kinds:
                entries += [(len(kinds), position.setdefault(str(name), len(position)), value) for name, value in items]
                kinds[items, fitness] = len(kinds)
            kind_of.append(kinds[items, fitness])
        if not entries:
            raise InputError("The feature function gave no feature for any transition.")
        rows, columns, values = zip(*entries, strict=True)
        matrix = sparse.csr_array((np.array(values, float), (rows, columns)), shape=(len(kinds), len(position)))
        return _assemble(domain, list(position), np.array(kind_of)[transition], matrix)

    return make


def fitness_features(domain: "Domain") -> FeatureSet:
    """Fitness itself, and 1 on every step."""
    return from_columns(domain, {"fitness": domain.outcomes.fitness, "step": np.ones_like(domain.outcomes.fitness)})


def table_features(domain: "Domain") -> FeatureSet:
    """One feature for each (state, action, next state) that can happen in any environment."""
    fields = domain.outcomes.state, domain.outcomes.action, domain.outcomes.next_state
    examples, label = distinct_rows(*fields)
    states = [*map(str, domain.states), "restart"]
    triples = zip(*(field[examples].tolist() for field in fields), strict=True)
    return from_labels(
        domain, [f"{states[s]}, {domain.actions[a]} -> {states[ahead]}" for s, a, ahead in triples], label
    )


def optimal_value_features(domain: "Domain") -> FeatureSet:
    """Fitness, and V* before and after the step, at the default gamma. These know which environment they are in."""
    before, after = [], []
    for mdp in domain.environments:
        values = discounted_values(mdp, domain.agent.gamma).states
        ahead = np.where(mdp.next_state == RESTART, mdp.start @ values, values[mdp.next_state])
        before.append(values[mdp.row // mdp.n_actions][mdp.possible])
        after.append(np.where(mdp.terminated, 0.0, ahead)[mdp.possible])
    columns = {"fitness": domain.outcomes.fitness, "value": np.concatenate(before), "next value": np.concatenate(after)}
    return from_columns(domain, columns)
