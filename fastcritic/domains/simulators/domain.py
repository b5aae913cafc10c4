"""A domain whose environments can only be stepped."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError, canonical, resolve_name
from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import PPO, TileSarsa
from fastcritic.critics.rules import StepColumns, names_in, values_of
from fastcritic.domains.domain import Domain
from fastcritic.domains.objectives import AUTO, EPISODE_RETURN, MEANINGS, POLICY_VALUE, TOTAL
from fastcritic.domains.simulators.dynamics import Dynamics

_STEPS = 50_000
_MOST_TILED = 6  # variables
_TABLE_FEATURES = ("table", "state", "potential", "optimal-value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulator(Domain):
    """A `Domain` with real-valued state variables and no table. Its critics are rules.

    It has the attributes of `Domain`, and these. If actions are continuous, `actions` names their parts.

    Attributes:
        dynamics: How it is stepped.
        variables: The range of each state variable, by name. The variables are also what a learner observes.
        time_limit: The most steps in an episode.
        is_episodic: Whether episodes are known to end, even without a time limit.
        environments: The parameters of each environment that lifetimes are spent in.
        held_out: Those of `test`.
    """

    dynamics: Dynamics
    variables: Mapping[str, tuple[float, float]]
    time_limit: int | None = None
    is_episodic: bool = False
    environments: Sequence[Mapping[str, float]] = ({},)
    held_out: Sequence[Mapping[str, float]] = ()

    def __post_init__(self) -> None:
        objective = resolve_name("objective", self.objective, [*MEANINGS, AUTO])
        if objective == POLICY_VALUE:
            raise self.no_table(f"The objective {POLICY_VALUE}", f"use {EPISODE_RETURN} or {TOTAL}")
        if objective == AUTO:
            objective = EPISODE_RETURN if self.time_limit or self.is_episodic else TOTAL
        if self.episodes and not 0 < self.episodes * (self.time_limit or 0) <= MAX_STEPS:
            raise InputError(
                f"To count a lifetime in episodes, {self.name} needs a time_limit that ends them all within "
                f"{MAX_STEPS:,} steps."
            )
        if len(self.variables) != self.dynamics.spaces.n_variables:
            raise InputError(f"{self.name} needs {self.dynamics.spaces.n_variables} different names for its variables.")
        vars(self).update(
            objective=objective,
            deck=np.arange(len(self.environments)),
            actions=tuple(map(str, self.actions)),
            action_values=tuple(self.action_values or self.actions),
        )

    def no_table(self, work: str, remedy: str) -> InputError:
        """The error for work that cannot be done on a simulator.

        Args:
            work: As the subject of a sentence.
            remedy: What to do in its place.

        Returns:
            The error, to be raised.
        """
        return InputError(f"{work} needs a table of states, and {self.name} is a simulator: {remedy}.")

    def life_steps(self, steps: int) -> int:
        """The most steps that a lifetime can take.

        Args:
            steps: The length that was asked for.

        Returns:
            `steps`, or if lifetimes are counted in episodes, their number times the time limit.
        """
        return self.episodes * (self.time_limit or 0) if self.episodes else steps

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...]:
        """The range of each part of a continuous action. Empty if actions are discrete."""
        return self.dynamics.spaces.bounds

    def step_columns(
        self, before: ArrayLike, action: ArrayLike, after: ArrayLike, fitness: ArrayLike, terminated: ArrayLike
    ) -> StepColumns:
        """Steps as rules see them. The last axis of an array, if it has one more than is said here, is that of steps.

        Args:
            before: The variables, in order.
            action: A discrete one's position, or the parts of a continuous one.
            after: The variables after the step.
            fitness: What it paid.
            terminated: Whether it was terminal.

        Returns:
            What `values_of` a rule takes. The parts of a continuous action are among its events.
        """
        before, action, after, ends = np.asarray(before), np.asarray(action), np.asarray(after), np.bool_(terminated)
        if self.action_bounds:
            number, name, parts = action[0], "", dict(zip(self.actions, action, strict=True))
        else:
            number, name, parts = self.action_numbers[action], np.array(self.actions)[action], {}
        named = (dict(zip(self.variables, values, strict=True)) for values in (before, after))
        stay = (before == after).all(axis=0)
        return StepColumns(next(named), next(named), number, name, fitness, stay, ends, ends, parts, self.agent.gamma)

    def trace_columns(self, trace: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        """A recorded trajectory, by column.

        Args:
            trace: As the engine keeps it, with a row for each step.

        Returns:
            The variables, the action, the next variables, fitness, terminated, whether the episode ended, and reward.
        """
        names = [*self.variables, *(self.actions if self.action_bounds else ["action"])]
        names += [
            *(f"next.{name}" for name in self.variables),
            "fitness",
            "terminated",
            "episode ended",
            "critic reward",
        ]
        kinds = {"action": np.int64, "terminated": bool, "episode ended": bool}
        return {name: values.astype(kinds.get(name, float)) for name, values in zip(names, trace.T, strict=True)}

    def traced_steps(self, trace: NDArray[np.float64], discount: float) -> StepColumns:
        """A recorded trajectory, as rules see it.

        Args:
            trace: As the engine keeps it, with a row for each step.
            discount: That of potentials.

        Returns:
            What `values_of` a rule takes.
        """
        size = len(self.variables)
        before, action, after, (fitness, terminated, *_) = np.split(trace.T, [size, -4 - size, -4])
        action = action if self.action_bounds else action[0].astype(int)
        return self.step_columns(before, action, after, fitness, terminated)._replace(gamma=discount)

    def check_rules(self, rules: Sequence[str]) -> None:
        states = np.zeros((len(self.variables), len(self.actions)))
        actions = np.zeros((len(self.actions),) * 2) if self.action_bounds else np.arange(len(self.actions))
        for rule in rules:
            if len(self.action_bounds) > 1 and "action" in names_in(rule):
                raise InputError(f"In the rule {rule!r}, name one part of the action: {', '.join(self.actions)}.")
            values_of(rule, self.step_columns(states, actions, states, 0.0, False), True)

    @cached_property
    def test(self) -> Self | None:
        if self.is_test or not self.held_out:
            return None
        parameters = {**self.parameters, "split": "test"}
        return self.replace(environments=self.held_out, held_out=self.environments, is_test=True, parameters=parameters)

    @property
    def events(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def fingerprint(self) -> str:
        scoring = self.objective, self.episodes, self.time_limit
        names = dict(self.variables), self.actions, self.action_numbers.tolist()
        environments = [dict(each) for each in self.environments]
        return hashlib.sha256(repr((self.dynamics.digest, scoring, names, environments)).encode()).hexdigest()[:16]

    @property
    def feature_sets(self) -> list[str]:
        return ["fitness"]

    def feature_set_name(self, name: str | None) -> str:
        if name and canonical(name) in _TABLE_FEATURES:
            raise self.no_table(f"The feature set {name}", f"write rules on {', '.join(self.variables)}")
        return super().feature_set_name(name)

    def feature_names(self, name: str | None = None) -> tuple[str, ...]:
        self.feature_set_name(name)
        return "fitness", "step"

    def _details(self) -> dict[str, str]:
        def ranges(pairs: Any) -> str:
            return ", ".join(f"{name} ({low:.3g} to {high:.3g})" for name, (low, high) in pairs)

        details = super()._details() | {"critics": "naive", "variables": ranges(self.variables.items())}
        if self.action_bounds:
            details["actions"] = ranges(zip(self.actions, self.action_bounds, strict=True))
        return details | {"episode": f"at most {self.time_limit:,} steps" if self.time_limit else ""}

    def _size_text(self) -> str:
        kind = "a compiled simulator" if self.dynamics.is_compiled else "a simulator stepped in Python"
        actions = "continuous actions" if self.action_bounds else f"{len(self.actions):,} actions"
        many = f", {len(self.environments):,} environments" if len(self.environments) > 1 else ""
        return f"{kind}, {len(self.variables):,} variables, {actions}{many}"


def new_simulator(name: str, dynamics: Dynamics, **fields: Any) -> Simulator:
    """A simulator with a lifetime, a learner and an objective that suit it. `fields` are its further attributes."""
    spaces = dynamics.spaces
    can_tile = spaces.n_actions > 0 and spaces.n_variables <= _MOST_TILED
    agent = TileSarsa(tiles=8 if spaces.n_variables <= 3 else 4) if can_tile else PPO()
    domain = Simulator(name=name, dynamics=dynamics, steps=_STEPS, agent=agent, objective=AUTO, **fields)
    return domain.replace(inferred={"objective": domain.objective})
