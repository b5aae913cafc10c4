"""A domain: the environments that a lifetime may be born into, with defaults, feature sets and named critics."""

import hashlib
import os
import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastcritic import features, solvers
from fastcritic.agents import Agent, ExpectedSarsa
from fastcritic.critics import Critic, RandomCritic, critic_from
from fastcritic.domains.grid import GridMap
from fastcritic.errors import InputError, resolve_name
from fastcritic.features import FeatureMaker, FeatureSet
from fastcritic.mdp import MDP

CriticLike: TypeAlias = Critic | RandomCritic | str | os.PathLike[str] | Mapping[str, Any] | NDArray[np.float64]

_COMMON_FEATURES: dict[str, FeatureMaker] = {
    "fitness": features.fitness_features,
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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Domain:
    """The environments are equally likely, and share their states and actions."""

    name: str
    environments: Sequence[MDP]
    steps: int
    agent: Agent = field(default_factory=ExpectedSarsa)
    states: Sequence[Hashable] = ()  # by default, numbers
    actions: Sequence[str] = ()
    feature_makers: Mapping[str, FeatureMaker] = field(default_factory=dict)  # beside those that every domain has
    default_features: str = "table"
    hand_made: Mapping[str, Critic] = field(default_factory=dict)
    method_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # for the published methods
    grid: GridMap | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # those that it was built with
    _feature_sets: dict[str, FeatureSet] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        shapes = {(mdp.n_states, mdp.n_actions) for mdp in self.environments}
        if len(shapes) != 1:
            raise InputError(f"A domain needs environments of one shape (states, actions); it got {sorted(shapes)}.")
        [(n_states, n_actions)] = shapes
        vars(self).update(
            environments=tuple(self.environments),
            states=self.states or range(n_states),
            actions=tuple(map(str, self.actions or range(n_actions))),
        )
        if (len(self.states), len(self.actions)) != (n_states, n_actions):
            raise InputError(f"The domain needs names for {n_states} states and {n_actions} actions.")

    def _sizes(self) -> str:
        counts = {"state": len(self.states), "action": len(self.actions), "environment": len(self.environments)}
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())

    def __repr__(self) -> str:
        return f"Domain({self.name!r}: {self._sizes()})"

    def description(self) -> str:
        sets = [name + " (default)" * (name == self.default_features) for name in self.feature_sets]
        lines = {
            "lifetime": f"{self.steps:,} steps",
            "learner": self.agent,
            "actions": textwrap.shorten(", ".join(self.actions), 100),
            "features": ", ".join(sets),
            "critics": ", ".join(self.critics),
        }
        return "\n".join([f"{self.name}: {self._sizes()}", *(f"  {key:<9} {text}" for key, text in lines.items())])

    @property
    def round_size(self) -> int:
        """Environments are dealt to lifetimes in shuffled rounds of this many."""
        return len(self.environments)

    def whole_rounds(self, lifetimes: int) -> int:
        """Rounded up, so that every environment is met equally often."""
        return lifetimes + -lifetimes % self.round_size

    @cached_property
    def q_shape(self) -> tuple[int, int]:
        """(observations, actions)."""
        return max(int(mdp.observation.max()) for mdp in self.environments) + 1, len(self.actions)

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
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))

    def by_environment(self, values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Spread a value for each entry of `outcomes` over each environment's own outcomes, with 0 for the rest."""
        ends = np.cumsum([mdp.possible.sum() for mdp in self.environments])
        spread = tuple(np.zeros(len(mdp.probability), values.dtype) for mdp in self.environments)
        for target, mdp, part in zip(spread, self.environments, np.split(values, ends[:-1]), strict=True):
            target[mdp.possible] = part
        return spread

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything in the tables that a lifetime depends on."""
        digest = hashlib.sha256()
        for mdp in self.environments:
            digest.update(repr((mdp.n_actions, mdp.time_limit, mdp.n_states, len(mdp.probability))).encode())
            for array in (
                mdp.row_start,
                mdp.probability,
                mdp.next_state,
                mdp.fitness,
                mdp.terminated,
                mdp.start,
                mdp.observation,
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
        if name not in self._feature_sets:
            self._feature_sets[name] = {**_COMMON_FEATURES, **self.feature_makers}[name](self)
        return self._feature_sets[name]

    @cached_property
    def critics(self) -> dict[str, Critic | RandomCritic]:
        """The critics that can be asked for by name."""
        return {
            "naive": Critic({"fitness": 1.0, "step": 0.0}, features="fitness"),
            "random": RandomCritic(),
            "delta-v": Critic(
                {"fitness": 1.0, "value": -1.0, "next value": self.agent.gamma}, features="optimal-value"
            ),
            "optimal-value": Critic({"fitness": 0.0, "value": 0.0, "next value": 1.0}, features="optimal-value"),
            **self.hand_made,
        }

    @property
    def baselines(self) -> list[str]:
        """The critics that results are shown beside."""
        return ["naive", *self.hand_made]

    def critic(self, critic: CriticLike, features: str | None = None) -> Critic | RandomCritic:
        """A critic that fits this domain, from a name, a file, weights by name, or a vector on `features`."""
        if isinstance(critic, str | os.PathLike):
            return self.critic(self._named_or_stored(critic))
        if isinstance(critic, Mapping):
            return self.critic(critic_from(critic))
        if isinstance(critic, RandomCritic):
            return critic.replace(features=self.feature_set_name(critic.features))
        if not isinstance(critic, Critic):
            names = self.features(features).names
            if np.shape(critic) != (len(names),):
                wanted = f"{len(names)} weights for the {self.feature_set_name(features)} features of {self.name}"
                raise InputError(f"Expected {wanted}, but got shape {np.shape(critic)}.")
            critic = Critic(dict(zip(names, np.asarray(critic).tolist(), strict=True)), features=features)
        name = self.feature_set_name(critic.features or self._feature_set_of(critic))
        critic.vector(self.features(name).names)
        if (
            critic.initial_q is not None
            and [len(row) for row in critic.initial_q] != [self.q_shape[1]] * self.q_shape[0]
        ):
            raise InputError(f"The critic's initial_q should have shape {self.q_shape} for {self.name}.")
        return critic.model_copy(update={"features": name})

    def _named_or_stored(self, source: str | os.PathLike[str]) -> Critic | RandomCritic:
        path = Path(source)
        if isinstance(source, str) and (
            source in self.critics or not (path.exists() or path.suffix or path.parent.name)
        ):
            return self.critics[resolve_name(f"critic of {self.name}", source, self.critics)]
        return Critic.load(path / "critic.json" if path.is_dir() else path)

    def _feature_set_of(self, critic: Critic) -> str:
        """The first set that has all of the critic's names, or else the one with most of them."""
        shared = {}
        for name in dict.fromkeys(["fitness", self.default_features, *self.feature_sets]):
            shared[name] = len(critic.weights.keys() & set(self.features(name).names))
            if shared[name] == len(critic.weights):
                return name
        return max(shared, key=shared.__getitem__) if any(shared.values()) else self.default_features

    @cached_property
    def best_rate(self) -> float | None:
        """The best long-run fitness a step, averaged over environments; None where that would be slow to find."""
        rates = []
        for mdp in self.environments:
            rates.append(solvers.best_rate(mdp, solvers.QUICK / len(self.environments)))
            if rates[-1] is None:
                return None
        return float(np.mean(np.array(rates)))

    def ceiling(self, steps: int | None = None) -> float | None:
        """A lifetime's fitness at `best_rate`: that of an agent which is born knowing its environment."""
        return None if self.best_rate is None else self.best_rate * (steps or self.steps)
