"""A domain whose environments are tables."""

import dataclasses
import functools
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.critics.rules import StepColumns, values_of
from fastcritic.domains.channels import Channel, grid_channels, tabulate_channels
from fastcritic.domains.finite import ceilings, objectives
from fastcritic.domains.finite.features import FeatureMaker, FeatureSet
from fastcritic.domains.finite.phases import check_changes, phase_steps
from fastcritic.domains.finite.standard_features import STANDARD_FEATURES
from fastcritic.domains.finite.tables import DomainTables
from fastcritic.domains.grid import GridMap
from fastcritic.domains.shares import deck_of
from fastcritic.domains.variables import WHOLE, Picked, Variables, as_column, identifier, variables_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FiniteDomain(DomainTables):
    """A `Domain` whose environments are tables over the same states and actions, so that it can be solved exactly.

    It has the attributes of `Domain`, and these.

    Attributes:
        environments: Those that lifetimes are spent in. A search sees no others.
        weights: How often each of them is dealt. By default, equally often.
        held_out: The environments of `test`. In a domain that `is_test`, those for training.
        held_out_weights: Their weights.
        states: The states, which are any hashable values. By default, numbers.
        channels: By name, a `Channel` or just its values.
        changes: The steps after which a lifetime moves on to the next equal block of `environments`.
        feature_makers: By name, functions from a domain to a feature set, beside the standard ones.
        grid: Where the states lie, if on a grid.
        given_variables: By name, a value for each state, beside those that the states show by their form.
        reader: For an explored Gymnasium environment, a function from that to its present state.
        listed_order: The numbers of a table's states and of its actions, in the order in which it first lists them.
    """

    weights: Sequence[float] = ()
    held_out_weights: Sequence[float] = ()
    feature_makers: Mapping[str, FeatureMaker] = field(default_factory=dict)
    default_features: str = "table"
    grid: GridMap | None = None
    given_variables: Variables = field(default_factory=dict)
    reader: Callable[[Any], Hashable] | None = None
    listed_order: tuple[Sequence[int], Sequence[int]] | None = None
    _feature_sets: dict[str, FeatureSet] = field(default_factory=dict, init=False)
    _ceilings: dict[int, tuple[float | None, float]] = field(default_factory=dict, init=False)  # by steps

    def __post_init__(self) -> None:
        shapes = {(mdp.n_states, mdp.n_actions) for mdp in self.all_environments}
        if len(shapes) != 1 or not self.environments:
            raise InputError(f"A domain needs environments of one shape (states, actions); it got {sorted(shapes)}.")
        [(n_states, n_actions)] = shapes
        check_changes(self)
        objectives.check_episodes(self)
        vars(self).update(
            environments=tuple(self.environments),
            held_out=tuple(self.held_out),
            objective=objectives.resolve_objective(self.objective, self),
            deck=deck_of(self.weights, self.n_per_phase),
            channels=tabulate_channels(self.channels, self.states or range(n_states)),
            states=self.states or range(n_states),
            actions=tuple(map(str, self.actions or range(n_actions))),
            action_values=tuple(self.action_values or self.actions or range(n_actions)),
        )
        if (len(self.states), len(self.actions)) != (n_states, n_actions):
            raise InputError(f"The domain needs names for {n_states} states and {n_actions} actions.")
        if any(len(values) != n_states for values in self.given_variables.values()):
            raise InputError(f"Each variable needs a value for each of the {n_states:,} states.")
        if self.held_out:
            deck_of(self.held_out_weights, len(self.held_out))
        if taken := {"fitness", "step", "stay", "end"}.intersection(self.events):
            raise InputError(f"An event cannot be called {taken.pop()!r}, which is the name of a feature.")

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived, and with the domain's own feature sets as data, for functions may not pickle."""
        features = self.with_held_out.features
        makers = {name: functools.partial(_already_made, features(name)) for name in self.feature_makers}
        kept = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return kept | {"feature_makers": makers, "_feature_sets": {}, "_ceilings": {}}

    @cached_property
    def with_held_out(self) -> Self:
        """The domain of `all_environments`, on which the features are made."""
        if not self.held_out:
            return self
        return self.replace(environments=self.all_environments, weights=(), held_out=(), is_test=False)

    @cached_property
    def test(self) -> Self | None:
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
        vars(test)["with_held_out"] = self.with_held_out
        return test

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The share of lifetimes, or in a changing world of their steps, that each environment gets."""
        phases = np.array(phase_steps(self.changes, self.steps)) / self.steps
        return np.outer(phases, np.bincount(self.deck) / len(self.deck)).ravel()

    @cached_property
    def all_channels(self) -> dict[str, Channel]:
        """`channels`, and on a grid also `row` and `column`."""
        return grid_channels(self.grid) | dict(self.channels)

    @cached_property
    def variables(self) -> Variables:
        """By name, each state variable's value in every state: truths, numbers or texts."""
        own = variables_of(self.states)
        added = {identifier(name): as_column(each.values) for name, each in self.all_channels.items()}
        added |= self.given_variables
        if self.given_variables or self.grid or self.channels:  # mere numbers and positions then add nothing
            own = {
                name: values for name, values in own.items() if not name.startswith(WHOLE) or values.dtype.kind == "U"
            }
        return own | {name: values for name, values in added.items() if name not in own or name in self.given_variables}

    def check_rules(self, rules: Sequence[str]) -> None:
        each = np.arange(max(len(self.states), len(self.actions)))  # so that every state and every action comes up
        variables, action = Picked(self.variables, each % len(self.states)), each % len(self.actions)
        actions, events = (
            (self.action_numbers[action], np.array(self.actions)[action]),
            dict.fromkeys(self.events, False),
        )
        for rule in rules:
            values_of(rule, StepColumns(variables, variables, *actions, 0.0, False, False, False, events, 1.0), True)

    def label(self, state: int) -> str:
        """A state as results show it.

        Args:
            state: Its number.

        Returns:
            Its own text, or for a mere number or tuple that has named variables, their values.
        """
        own = self.states[state]
        if type(own) not in (int, tuple) or not (self.given_variables or self.grid):
            return str(own)
        named = {name: values[state] for name, values in self.variables.items() if not name.startswith(WHOLE)}
        place = [f"r{named.pop('row')}c{named.pop('column')}"] if {"row", "column"} <= named.keys() else []
        return " ".join([*place, *(f"{name}={value}" for name, value in named.items())])

    def feature_label(self, name: str) -> str:
        parts = re.fullmatch(r"(to |potential )(.+)|()(.+?)(, [^,]+ -> )(.+)", name)
        if not parts or not (self.given_variables or self.grid):
            return name
        number = self._numbers_by_text
        return "".join(self.label(number[text]) if text in number else text for text in filter(None, parts.groups()))

    @cached_property
    def _numbers_by_text(self) -> dict[str, int]:
        return {str(state): number for number, state in enumerate(self.states)}

    @cached_property
    def state_numbers(self) -> dict[Hashable, int]:
        """Each state's number."""
        return {state: number for number, state in enumerate(self.states)}

    def state_of(self, env: Any) -> int:
        """Where a running Gymnasium environment is, if this domain was explored from one like it.

        Args:
            env: The environment, with or without wrappers.

        Returns:
            The number of its state, which indexes `states` and a solution's policy.
        """
        if self.reader is None:
            raise InputError(f"{self.name} was not explored: look its observations up in state_numbers.")
        if (state := self.reader(env)) not in self.state_numbers:
            raise InputError(f"{self.name} has no state {state}: reset the environment with one of the domain's seeds.")
        return self.state_numbers[state]

    @property
    def feature_sets(self) -> list[str]:
        return list({**STANDARD_FEATURES, **self.feature_makers})

    def feature_names(self, name: str | None = None) -> tuple[str, ...]:
        return self.features(name).names

    def features(self, name: str | None = None) -> FeatureSet:
        """One feature set, which is made on first use.

        Args:
            name: One of `feature_sets`. By default, `default_features`.

        Returns:
            The features' names, and their values for every outcome.
        """
        name = self.feature_set_name(name)
        if name not in self._feature_sets and self.held_out:
            first = len(self.held_out) if self.is_test else 0
            self._feature_sets[name] = self.with_held_out.features(name).within(self, first)
        elif name not in self._feature_sets:
            self._feature_sets[name] = {**STANDARD_FEATURES, **self.feature_makers}[name](self)
        return self._feature_sets[name]

    def ceiling(self, steps: int | None = None, patience: float = 1.0) -> float | None:
        found, tried = self._ceilings.get(steps := steps or self.steps, (None, 0.0))
        if found is None and tried < patience:
            found, _ = self._ceilings[steps] = ceilings.ceiling(self, steps, patience), patience
        return found

    @cached_property
    def ceiling_name(self) -> str:
        hidden = any(mdp.hides_state for mdp in self.environments)
        return "ceiling of an agent that sees the hidden state" if hidden else "ceiling"

    def require_fitness(self) -> None:
        """Refuse a domain in which no reward could raise the score."""
        objectives.require_fitness(self)

    def check_environment(self, environment: Any) -> None:
        """Refuse a number that is no environment's.

        Args:
            environment: As a user gave it.
        """
        if environment not in range(len(self.environments)):
            raise InputError(f"{self.name} has environments 0 to {len(self.environments) - 1}, not {environment!r}.")

    def _details(self) -> dict[str, str]:
        changes = ", ".join(f"after {step:,} steps" for step in self.changes)
        own = {"variables": ", ".join(self.variables), "channels": ", ".join(self.all_channels), "changes": changes}
        return super()._details() | own

    def _size_text(self) -> str:
        counts = {"state": len(self.states), "action": len(self.actions), "environment": len(self.environments)}
        sizes = ", ".join(f"1 {noun}" if count == 1 else f"{count:,} {noun}s" for noun, count in counts.items())
        if self.is_test:
            return f"{sizes} for tests"
        return f"{sizes} and {len(self.held_out):,} for tests" if self.held_out else sizes


def _already_made(feature_set: FeatureSet, _domain: DomainTables) -> FeatureSet:
    return feature_set
