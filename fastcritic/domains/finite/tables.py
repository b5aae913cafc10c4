"""The tables of a finite domain, and their outcomes stacked into one list."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.domain import Domain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.objectives import EPISODE_RETURN, POLICY_VALUE


class Outcomes(NamedTuple):
    """Every outcome that can happen, environment after environment."""

    environment: NDArray[np.int64]
    state: NDArray[np.int64]
    action: NDArray[np.int64]
    next_state: NDArray[np.int64]
    probability: NDArray[np.float64]
    fitness: NDArray[np.float64]
    terminated: NDArray[np.bool_]


class EventKinds(NamedTuple):
    """The outcomes, grouped by the events that they count as."""

    flags: NDArray[np.bool_]  # (kind, event)
    kinds: tuple[NDArray[np.int64], ...]  # for each environment, by outcome


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DomainTables(Domain):
    """The part of a `FiniteDomain` from which its features, its objective and its ceiling are worked out.

    `FiniteDomain` documents and validates the attributes.
    """

    environments: Sequence[MDP]
    held_out: Sequence[MDP] = ()
    states: Sequence[Hashable] = ()
    channels: Mapping[str, Any] = field(default_factory=dict)
    changes: tuple[int, ...] = ()

    @property
    def all_environments(self) -> tuple[MDP, ...]:
        """Those for training, and then those for tests."""
        return (*self.held_out, *self.environments) if self.is_test else (*self.environments, *self.held_out)

    @property
    def n_per_phase(self) -> int:
        """How many environments a lifetime may begin in. They come first, and each change moves it on by as many."""
        return len(self.environments) // (len(self.changes) + 1)

    @cached_property
    def q_shape(self) -> tuple[int, int]:
        """The shape of a learner's table of action values: (observations, actions)."""
        return max(int(mdp.observation.max()) for mdp in self.all_environments) + 1, len(self.actions)

    @cached_property
    def legal(self) -> NDArray[np.bool_] | None:
        """(environment, observation, action): whether the action may be taken. None if all always may."""
        if all(mdp.legal is None for mdp in self.environments):
            return None
        barred = np.zeros((self.n_per_phase, *self.q_shape), bool)
        for index, mdp in enumerate(self.environments):
            state, action = np.nonzero(~mdp.legal_actions & mdp.reachable[:, None])
            barred[index % self.n_per_phase, mdp.observation[state], action] = True
        legal = np.tile(~barred, (len(self.changes) + 1, 1, 1))
        for table, mdp in zip(legal, self.environments, strict=True):
            if (clash := (table[mdp.observation] != mdp.legal_actions).any(axis=1) & mdp.reachable).any():
                raise InputError(
                    f"The legal actions in state {self.states[int(clash.argmax())]} differ from those in another "
                    "phase, or in a state with the same observation. Make them part of the observation."
                )
        return legal

    @cached_property
    def n_outcomes(self) -> int:
        """In all environments' tables."""
        return sum(len(mdp.probability) for mdp in self.environments)

    def life_steps(self, steps: int) -> int:
        """The most steps that a lifetime can take.

        Args:
            steps: The length that was asked for.

        Returns:
            `steps`, or if lifetimes are counted in episodes, their number times the time limit.
        """
        if self.episodes is None:
            return steps
        return self.episodes * max(mdp.time_limit or 0 for mdp in self.environments)

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every outcome that can happen, environment after environment."""
        counts = [np.count_nonzero(mdp.possible) for mdp in self.environments]
        columns = {
            name: self.over_outcomes([getattr(mdp, name) for mdp in self.environments])
            for name in Outcomes._fields
            if name != "environment"
        }
        return Outcomes(environment=np.repeat(np.arange(len(counts)), counts), **columns)

    def over_outcomes(self, values: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Stack values in the order of `outcomes`.

        Args:
            values: For each environment, a value for each of its own outcomes.

        Returns:
            A value for each entry of `outcomes`.
        """
        parts = [own[mdp.possible] for own, mdp in zip(values, self.environments, strict=True)]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def by_environment(self, values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Undo `over_outcomes`.

        Args:
            values: A value for each entry of `outcomes`.

        Returns:
            For each environment, a value for each of its own outcomes; 0 for one that cannot happen.
        """
        ends = np.cumsum([mdp.possible.sum() for mdp in self.environments])
        spread = tuple(np.zeros(len(mdp.probability), values.dtype) for mdp in self.environments)
        for target, mdp, part in zip(spread, self.environments, np.split(values, ends[:-1]), strict=True):
            target[mdp.possible] = part
        return spread

    @cached_property
    def events(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for mdp in self.all_environments for name in mdp.events))

    @cached_property
    def event_kinds(self) -> EventKinds:
        """The outcomes, grouped by the events that they count as."""
        flags = np.zeros((len(self.events), len(self.outcomes.state)), bool)
        for row, name in zip(flags, self.events, strict=True):
            own = [mdp.events.get(name, np.zeros_like(mdp.possible)) for mdp in self.environments]
            row[:] = self.over_outcomes(own)
        examples, kind = distinct_rows(np.zeros(flags.shape[1], bool), *flags)
        return EventKinds(flags.T[examples], self.by_environment(kind))

    @cached_property
    def fingerprint(self) -> str:
        # Stored results are keyed by this, so what goes into it must never change.
        digest = hashlib.sha256(repr((self.objective, self.deck.tolist(), self.events)).encode())
        if self.changes or self.channels:
            channels = [(key, each.values.tolist(), (each.set_point, each.cue)) for key, each in self.channels.items()]
            digest.update(repr((self.changes, channels)).encode())
        if self.objective == POLICY_VALUE:
            digest.update(repr(self.agent.gamma).encode())
        if self.episodes or self.objective == EPISODE_RETURN:
            digest.update(f"weighted returns of {self.episodes} episodes".encode())
        for mdp in (*self.environments, *self.held_out):
            if mdp.has_rare_outcomes or max(np.diff(mdp.row_start).max(), np.count_nonzero(mdp.start)) > 256:
                digest.update(b"drawn in stages")  # so that lifetimes stored with cruder draws are not taken for these
            digest.update(repr((mdp.n_actions, mdp.time_limit, mdp.n_states, len(mdp.probability))).encode())
            transitions = mdp.row_start, mdp.probability, mdp.next_state, mdp.fitness, mdp.terminated
            for array in (*transitions, mdp.start, mdp.observation, *mdp.events.values()):
                digest.update(array.tobytes())
            if mdp.legal is not None:
                digest.update(mdp.legal.tobytes())
        return digest.hexdigest()[:16]


def distinct_rows(*columns: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The index of the first example of each distinct row of a table, in sorted order, and each row's number."""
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
