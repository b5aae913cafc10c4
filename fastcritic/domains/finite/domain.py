"""A domain: the environments that a lifetime may be born into, with defaults, feature sets and named critics."""

import dataclasses
import functools
import hashlib
import textwrap
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.agents import Agent, ExpectedSarsa
from fastcritic.critics.critic import Critic
from fastcritic.domains import objectives
from fastcritic.domains.channels import Channel, of_grid, tabulated
from fastcritic.domains.finite import ceilings, features
from fastcritic.domains.finite.features import FeatureMaker, FeatureSet
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.phases import check_changes, phase_steps
from fastcritic.domains.grid import GridMap
from fastcritic.domains.shares import deck_of

COMMON_CRITICS = ("naive", "random", "delta-v", "optimal-value")

_COMMON_FEATURES: dict[str, FeatureMaker] = {
    "fitness": features.fitness_features,
    "events": features.event_features,
    "state": features.state_features,
    "potential": features.potential_features,
    "table": features.table_features,
    "optimal-value": features.optimal_value_features,
}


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
    flags: NDArray[np.bool_]  # (kind, event)
    kinds: tuple[NDArray[np.int64], ...]  # for each environment, by outcome


def _given(feature_set: FeatureSet, _domain: "FiniteDomain") -> FeatureSet:
    return feature_set


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FiniteDomain:
    """The environments share their states and actions. Searches see only `environments`; `test` is the domain of
    those that are `held_out`, with the same features."""

    name: str
    environments: Sequence[MDP]
    steps: int
    episodes: int | None = None  # if a lifetime is counted in these, `steps` is only a guess at its cost
    weights: Sequence[float] = ()  # of the environments; by default, equal
    held_out: Sequence[MDP] = ()
    held_out_weights: Sequence[float] = ()
    is_test: bool = False  # then it is the training environments that are held out
    objective: str = objectives.TOTAL
    agent: Agent = field(default_factory=ExpectedSarsa)
    states: Sequence[Hashable] = ()  # by default, numbers
    actions: Sequence[Any] = ()  # kept as text
    action_values: Sequence[Any] = ()  # as they were given, which is how a feature function sees them
    feature_makers: Mapping[str, FeatureMaker] = field(default_factory=dict)  # beside those that every domain has
    default_features: str = "table"
    hand_made: Mapping[str, Critic] = field(default_factory=dict)
    method_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # for the published methods
    grid: GridMap | None = None
    channels: Mapping[str, Any] = field(default_factory=dict)  # each a `Channel`, or just its values
    changes: tuple[int, ...] = ()  # steps after which life moves on to the next equal block of `environments`
    parameters: Mapping[str, Any] = field(default_factory=dict)  # those that it was built with
    inferred: Mapping[str, str] = field(default_factory=dict)  # what its source left unsaid, and what was taken
    listed_order: tuple[Sequence[int], Sequence[int]] | None = None  # a table's states and actions, as first listed
    deck: NDArray[np.int64] = field(init=False)  # the environments of one round, each as often as its weight asks
    _feature_sets: dict[str, FeatureSet] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        shapes = {(mdp.n_states, mdp.n_actions) for mdp in (*self.environments, *self.held_out)}
        if len(shapes) != 1 or not self.environments:
            raise InputError(f"A domain needs environments of one shape (states, actions); it got {sorted(shapes)}.")
        [(n_states, n_actions)] = shapes
        check_changes(self)
        objectives.check_episodes(self)
        vars(self).update(
            environments=tuple(self.environments),
            held_out=tuple(self.held_out),
            objective=objectives.resolve(self.objective, self),
            deck=deck_of(self.weights, self.n_born),
            channels=tabulated(self.channels, self.states or range(n_states)),
            states=self.states or range(n_states),
            actions=tuple(map(str, self.actions or range(n_actions))),
            action_values=tuple(self.action_values or self.actions or range(n_actions)),
        )
        if (len(self.states), len(self.actions)) != (n_states, n_actions):
            raise InputError(f"The domain needs names for {n_states} states and {n_actions} actions.")
        if self.held_out:
            deck_of(self.held_out_weights, len(self.held_out))
        if taken := {"fitness", "step", "stay", "end"}.intersection(self.events):
            raise InputError(f"An event cannot be called {taken.pop()!r}, which is the name of a feature.")

    def replace(self, **changes: Any) -> "FiniteDomain":
        if "actions" in changes:
            changes.setdefault("action_values", ())
        stated = {"objective"} & changes.keys()
        if getattr(changes.get("agent", self.agent), "tau", None) != getattr(self.agent, "tau", None):
            stated.add("tau")
        changes.setdefault("inferred", {name: text for name, text in self.inferred.items() if name not in stated})
        return dataclasses.replace(self, **changes)

    def __deepcopy__(self, _memo: Any) -> "FiniteDomain":
        """It never changes, and Gymnasium copies the arguments of each environment that it makes."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived, and with the domain's own feature sets as data, for functions may not pickle."""
        makers = {name: functools.partial(_given, self._whole.features(name)) for name in self.feature_makers}
        kept = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return kept | {"feature_makers": makers, "_feature_sets": {}}

    @cached_property
    def _whole(self) -> "FiniteDomain":
        """All environments, those for training first, on which the features are made."""
        if not self.held_out:
            return self
        halves = (self.held_out, self.environments) if self.is_test else (self.environments, self.held_out)
        return self.replace(environments=[*halves[0], *halves[1]], weights=(), held_out=(), is_test=False)

    @cached_property
    def test(self) -> "FiniteDomain | None":
        if self.is_test or not self.held_out:
            return None
        grid = self.grid and dataclasses.replace(self.grid, landmarks=self.grid.landmarks[len(self.environments) :])
        test = self.replace(
            environments=self.held_out,
            weights=self.held_out_weights,
            held_out=self.environments,
            held_out_weights=self.weights,
            is_test=True,
            grid=grid,
            parameters={**self.parameters, "split": "test"},
        )
        vars(test)["_whole"] = self._whole
        return test

    def _sizes(self) -> str:
        counts = {"state": len(self.states), "action": len(self.actions), "environment": len(self.environments)}
        sizes = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return sizes + (
            " for tests" if self.is_test else f" and {len(self.held_out):,} for tests" * bool(self.held_out)
        )

    def __repr__(self) -> str:
        return f"Domain({self.name!r}: {self._sizes()})"

    def description(self) -> str:
        sets = [name + " (default)" * (name == self.default_features) for name in self.feature_sets]
        lines = {
            "lifetime": self.lifetime_text(self.steps),
            "objective": f"{self.objective} ({objectives.MEANINGS[self.objective]})",
            "learner": str(self.agent),
            "actions": textwrap.shorten(", ".join(self.actions), 100),
            "features": ", ".join(sets),
            "critics": ", ".join(dict.fromkeys([*COMMON_CRITICS, *self.hand_made])),
            "channels": ", ".join(self.all_channels),
            "changes": ", ".join(f"after {step:,} steps" for step in self.changes),
            "events": textwrap.shorten(", ".join(self.events), 100),
            "inferred": "; ".join(f"{name} {text}" for name, text in self.inferred.items()),
        }
        shown = [f"  {key:<9} {text}" for key, text in lines.items() if text]
        return "\n".join([f"{self.name}: {self._sizes()}", *shown])

    @property
    def round_size(self) -> int:
        """Environments are dealt to lifetimes in shuffled rounds of this many."""
        return len(self.deck)

    @property
    def n_born(self) -> int:
        """Life begins in one of the first so many environments, and each change adds as much to its number."""
        return len(self.environments) // (len(self.changes) + 1)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The share of lifetimes, or in a changing world of their steps, that each environment gets."""
        phases = np.array(phase_steps(self.changes, self.steps)) / self.steps
        return np.outer(phases, np.bincount(self.deck) / len(self.deck)).ravel()

    @cached_property
    def all_channels(self) -> dict[str, Channel]:
        return of_grid(self.grid) | dict(self.channels)

    @cached_property
    def events(self) -> tuple[str, ...]:
        """The names of what can be counted beside fitness."""
        return tuple(dict.fromkeys(name for mdp in self._whole.environments for name in mdp.events))

    @cached_property
    def event_kinds(self) -> EventKinds:
        """Outcomes that are the same events are of one kind."""
        flags = np.zeros((len(self.events), len(self.outcomes.state)), bool)
        for row, name in zip(flags, self.events, strict=True):
            row[:] = self.over_outcomes(
                [mdp.events.get(name, np.zeros_like(mdp.possible)) for mdp in self.environments]
            )
        examples, kind = features.distinct_rows(np.zeros(flags.shape[1], bool), *flags)
        return EventKinds(flags.T[examples], self.by_environment(kind))

    def whole_rounds(self, lifetimes: int) -> int:
        """Rounded up, so that every environment is met equally often."""
        return lifetimes + -lifetimes % self.round_size

    @cached_property
    def q_shape(self) -> tuple[int, int]:
        """(observations, actions)."""
        return max(int(mdp.observation.max()) for mdp in (*self.environments, *self.held_out)) + 1, len(self.actions)

    @cached_property
    def outcomes(self) -> Outcomes:
        def columns(index: int, mdp: MDP) -> list[NDArray[Any]]:
            state, action = np.divmod(mdp.row, mdp.n_actions)
            whole = (
                np.full_like(state, index),
                state,
                action,
                mdp.next_state,
                mdp.probability,
                mdp.fitness,
                mdp.terminated,
            )
            return [column[mdp.possible] for column in whole]

        parts = [columns(index, mdp) for index, mdp in enumerate(self.environments)]
        return Outcomes(*(map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]))

    def over_outcomes(self, values: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """A value for each entry of `outcomes`, from those for each environment's own outcomes."""
        return np.concatenate([own[mdp.possible] for own, mdp in zip(values, self.environments, strict=True)])

    def by_environment(self, values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Spread a value for each entry of `outcomes` over each environment's own outcomes, with 0 for the rest."""
        ends = np.cumsum([mdp.possible.sum() for mdp in self.environments])
        spread = tuple(np.zeros(len(mdp.probability), values.dtype) for mdp in self.environments)
        for target, mdp, part in zip(spread, self.environments, np.split(values, ends[:-1]), strict=True):
            target[mdp.possible] = part
        return spread

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything in the tables that a lifetime, its score and its counts of events depend on."""
        digest = hashlib.sha256(repr((self.objective, self.deck.tolist(), self.events)).encode())
        if self.changes or self.channels:
            digest.update(
                repr((self.changes, [(key, c.values.tolist(), c[1:]) for key, c in self.channels.items()])).encode()
            )
        if self.objective == objectives.POLICY_VALUE:
            digest.update(repr(self.agent.gamma).encode())
        if self.episodes or self.objective == objectives.EPISODE_RETURN:
            digest.update(f"weighted returns of {self.episodes} episodes".encode())
        for mdp in (*self.environments, *self.held_out):
            if mdp.has_rare_outcomes or max(np.diff(mdp.row_start).max(), np.count_nonzero(mdp.start)) > 256:
                digest.update(b"drawn in stages")  # so that lifetimes stored with cruder draws are not taken for these
            digest.update(repr((mdp.n_actions, mdp.time_limit, mdp.n_states, len(mdp.probability))).encode())
            for array in (
                mdp.row_start,
                mdp.probability,
                mdp.next_state,
                mdp.fitness,
                mdp.terminated,
                mdp.start,
                mdp.observation,
                *mdp.events.values(),
            ):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def feature_sets(self) -> list[str]:
        return list({**_COMMON_FEATURES, **self.feature_makers})

    def feature_set_name(self, name: str | None) -> str:
        return resolve_name(f"feature set of {self.name}", name or self.default_features, self.feature_sets)

    def features(self, name: str | None = None) -> FeatureSet:
        name = self.feature_set_name(name)
        if name not in self._feature_sets and self.held_out:
            self._feature_sets[name] = self._whole.features(name).within(self, self.is_test * len(self.held_out))
        elif name not in self._feature_sets:
            self._feature_sets[name] = {**_COMMON_FEATURES, **self.feature_makers}[name](self)
        return self._feature_sets[name]

    def life_steps(self, steps: int) -> int:
        """The most steps in a lifetime: `steps`, unless it is counted in episodes."""
        if self.episodes is None:
            return steps
        return self.episodes * max(mdp.time_limit or 0 for mdp in self.environments)

    def lifetime_text(self, steps: int) -> str:
        return f"{self.episodes:,} episodes" if self.episodes else f"{steps:,} steps"

    def inferences(self, agents: Iterable[Agent] = ()) -> dict[str, str]:
        """What was inferred, but for a tau that none of `agents` has."""
        taus = {getattr(agent, "tau", None) for agent in agents or [self.agent]}
        kept = getattr(self.agent, "tau", None) in taus
        return {name: text for name, text in self.inferred.items() if kept or name != "tau"}

    @cached_property
    def ceiling_name(self) -> str:
        hidden = any(mdp.hides_state for mdp in self.environments)
        return "ceiling of an agent that sees the hidden state" if hidden else "ceiling"

    @cached_property
    def _ceilings(self) -> dict[int, float | None]:
        return {}

    def ceiling(self, steps: int | None = None) -> float | None:
        """The best mean score in a lifetime of `steps`, by default the domain's: that of an agent which is born knowing
        its environment. None where that would be slow to find."""
        if (steps := steps or self.steps) not in self._ceilings:
            self._ceilings[steps] = ceilings.ceiling(self, steps)
        return self._ceilings[steps]

    def require_fitness(self) -> None:
        """Refuse a domain in which no reward could raise the score."""
        objectives.require_fitness(self)
