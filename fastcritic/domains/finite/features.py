"""Named features of transitions, which a critic puts weights on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.tables import DomainTables, distinct_rows


class Transition(NamedTuple):
    """One step, as a feature function or an event function sees it.

    Attributes:
        state: Where the step began.
        action: What the agent did, as the domain was given it.
        next_state: Where it ended, or None after a jump to a start state.
        fitness: What the environment paid.
        terminated: Whether it ended the episode.
    """

    state: Any
    action: Any
    next_state: Any
    fitness: float
    terminated: bool


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of every outcome. Outcomes with the same features and fitness share a row, their kind.

    Attributes:
        names: The features' names.
        matrix: Their values, of shape (kind, feature).
        fitness: The fitness of each kind.
        kinds: For each environment, the kind of each of its outcomes; 0 for one that cannot happen.
    """

    names: tuple[str, ...]
    matrix: sparse.csr_array
    fitness: NDArray[np.float64]
    kinds: tuple[NDArray[np.int64], ...]

    def rewards(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """What a critic with these weights pays.

        Args:
            weights: Of shape (feature,), or (critic, feature) for several critics.

        Returns:
            The reward of each kind, of shape (kind,) or (critic, kind).
        """
        return (self.matrix @ weights.T).T

    def within(self, domain: DomainTables, first: int) -> "FeatureSet":
        """The same features for some of the environments.

        Args:
            domain: A domain of consecutive environments of this set.
            first: The number that its first environment has in this set.

        Returns:
            A set with only the kinds that occur there.
        """
        kind = domain.over_outcomes(self.kinds[first : first + len(domain.environments)])
        examples, renumbered = distinct_rows(kind)
        return assemble(domain, self.names, renumbered, self.matrix[kind[examples]])

    @cached_property
    def largest_fitness(self) -> float:
        """The largest absolute fitness of any outcome."""
        return float(abs(self.fitness).max())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the features pay for, whatever they are called."""
        digest = hashlib.sha256()
        for array in (self.matrix.data, self.matrix.indices, self.matrix.indptr, *self.kinds):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]


FeatureMaker: TypeAlias = Callable[[DomainTables], FeatureSet]
Described: TypeAlias = str | Mapping[str, float]


def assemble(
    domain: DomainTables, names: Sequence[str], kind: NDArray[np.int64], matrix: sparse.csr_array
) -> FeatureSet:
    """A validated feature set, from the `kind` of each entry of `domain.outcomes` and a row for each kind."""
    if not np.isfinite(matrix.data).all():
        culprit = names[matrix.indices[np.argmin(np.isfinite(matrix.data))]]
        raise InputError(f"The feature {culprit!r} takes a value that is not finite.")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two features are both called {twice!r}: give states and actions names that differ as text.")
    fitness = np.zeros(matrix.shape[0])
    fitness[kind] = domain.outcomes.fitness
    return FeatureSet(tuple(names), matrix, fitness, domain.by_environment(kind))


def joined(domain: DomainTables, parts: Sequence[FeatureSet]) -> FeatureSet:
    """One set from several, matched by name, whose environments end to end are those of `domain`."""
    position = {name: index for index, name in enumerate(dict.fromkeys(name for part in parts for name in part.names))}
    to_all = sparse.eye_array(len(position), format="csr")
    matrix = sparse.vstack([part.matrix @ to_all[[position[name] for name in part.names]] for part in parts], "csr")
    firsts = np.cumsum([0, *(len(part.fitness) for part in parts[:-1])])
    kinds = [first + own for part, first in zip(parts, firsts, strict=True) for own in part.kinds]
    return assemble(domain, list(position), domain.over_outcomes(kinds), matrix)


def transitions_at(domain: DomainTables, entries: NDArray[np.int64]) -> Iterator[Transition]:
    """Some entries of `domain.outcomes`, as a feature function sees them."""
    states, actions = [*domain.states, None], domain.action_values
    rows = zip(*(getattr(domain.outcomes, name)[entries].tolist() for name in Transition._fields), strict=True)
    return (Transition(states[s], actions[a], states[ahead], fitness, ended) for s, a, ahead, fitness, ended in rows)


def describe_transitions(
    domain: DomainTables, describe: Callable[[Transition], Any]
) -> tuple[list[Any], NDArray[np.int64]]:
    """The result of `describe` for each distinct transition, and the transition of each of `domain.outcomes`."""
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
    """A maker of the feature set that a function describes.

    Args:
        describe: From a transition to the name of the one feature that is 1, or to values by name.
        names: The first features, in order. The others follow as they are met.
    """

    def make(domain: DomainTables) -> FeatureSet:
        keys, transition = describe_transitions(domain, lambda step: (feature_values(describe(step)), step.fitness))
        position = {name: index for index, name in enumerate(names)}
        kinds: dict[Hashable, int] = {}
        entries = []
        for key in keys:
            if key not in kinds:
                entries += [(len(kinds), position.setdefault(name, len(position)), value) for name, value in key[0]]
                kinds[key] = len(kinds)
        if not entries:
            raise InputError("The feature function gave no feature for any transition.")
        rows, columns, values = zip(*entries, strict=True)
        matrix = sparse.csr_array((np.array(values, float), (rows, columns)), shape=(len(kinds), len(position)))
        return assemble(domain, list(position), np.array([kinds[key] for key in keys])[transition], matrix)

    return make
