"""What every domain offers, whether its environments are tables or not."""

import dataclasses
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastcritic import __version__
from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Settings, Steps
from fastcritic.agents import Agent, ExpectedSarsa
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains.objectives import MEANINGS, TOTAL


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Domain(ABC):
    """A task: the environments that a lifetime may be spent in, how it is scored, and defaults for running it.

    `fastcritic.domain` loads one. `FiniteDomain` is the kind whose environments are tables.

    Attributes:
        name: What results call it.
        steps: The default length of a lifetime. If `episodes` is set, this is only an estimate of its cost.
        episodes: The length of a lifetime, if it is counted in episodes.
        objective: The score of a lifetime: "total", "episode-return" or "policy-value".
        agent: The default learner.
        actions: The actions' names, as text.
        action_values: The actions as they were given, which is how a feature function sees them.
        is_test: Whether this is another domain's `test`.
        default_features: The name of the feature set that a search uses by default.
        hand_made: Critics written for this domain, by name.
        method_defaults: For a search method's name, the settings that it was published with on this domain.
        parameters: Those that the domain was loaded with.
        inferred: For each thing that its source left unsaid, what was assumed.
        deck: The environments of one round of lifetimes, by number, each as often as its weight asks.
    """

    name: str
    steps: int
    episodes: int | None = None
    objective: str = TOTAL
    agent: Agent = field(default_factory=ExpectedSarsa)
    actions: Sequence[Any] = ()
    action_values: Sequence[Any] = ()
    is_test: bool = False
    default_features: str = "fitness"
    hand_made: Mapping[str, Critic] = field(default_factory=dict)
    method_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    inferred: Mapping[str, str] = field(default_factory=dict)
    deck: NDArray[np.int64] = field(init=False)  # which a subclass sets in `__post_init__`

    @property
    @abstractmethod
    def test(self) -> Self | None:
        """The domain of the held-out environments, with the same features. None if there are none."""

    @property
    @abstractmethod
    def events(self) -> tuple[str, ...]:
        """The names of what can be counted beside fitness."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of everything in the environments that a lifetime, its score and its counts of events depend on."""

    @property
    @abstractmethod
    def feature_sets(self) -> list[str]:
        """The names of the feature sets that a critic can use."""

    @abstractmethod
    def feature_names(self, name: str | None = None) -> tuple[str, ...]:
        """The features of one set.

        Args:
            name: One of `feature_sets`. By default, `default_features`.

        Returns:
            Their names, in the order of a vector of weights.
        """

    def feature_label(self, name: str) -> str:
        """A feature as results show it.

        Args:
            name: Its name, which is what files hold.

        Returns:
            The name, with any states in it given by their variables.
        """
        return name

    def check_rules(self, rules: Sequence[str]) -> None:
        """Refuse a rule that names a variable, an event, an action or a text that the domain does not have.

        Args:
            rules: Their texts.
        """
        raise InputError(f"{self.name} has no state variables, so it pays no rules: use one of its feature sets.")

    def feature_set_name(self, name: str | None) -> str:
        """The entry of `feature_sets` that a name means.

        Args:
            name: In any case, with words joined in any way. None means `default_features`.

        Returns:
            The name as `feature_sets` spells it.
        """
        return resolve_name(f"feature set of {self.name}", name or self.default_features, self.feature_sets)

    def ceiling(self, steps: int | None = None, patience: float = 1.0) -> float | None:
        """The best mean score of a lifetime: that of an agent which knows its environment from the start.

        Args:
            steps: The length of the lifetime. By default, the domain's.
            patience: How long to try, in units of a few tenths of a second.

        Returns:
            The score, or None where it is unknown or would be slow to find.
        """
        return None

    @property
    def ceiling_name(self) -> str:
        """What results call the ceiling."""
        return "ceiling"

    @cached_property
    def action_numbers(self) -> NDArray[np.float64]:
        """What a discrete `action` is in a rule's formula: itself if all are numbers, and otherwise its position."""
        are_numbers = all(isinstance(each, Real) for each in self.action_values)
        return np.array(self.action_values if are_numbers else range(len(self.action_values)), float)

    @property
    def round_size(self) -> int:
        """The number of lifetimes in a round, in which the `deck` is shuffled and dealt once."""
        return len(self.deck)

    def whole_rounds(self, lifetimes: int) -> int:
        """A number of lifetimes in which every environment gets exactly its share.

        Args:
            lifetimes: The fewest that will do.

        Returns:
            That number, rounded up to a multiple of `round_size`.
        """
        return lifetimes + -lifetimes % self.round_size

    def lifetime_text(self, steps: int) -> str:
        """The length of a lifetime, for people.

        Args:
            steps: The length, unless the domain counts it in episodes.

        Returns:
            Text such as "5,000 steps" or "200 episodes".
        """
        return f"{self.episodes:,} episodes" if self.episodes else f"{steps:,} steps"

    def inferences(self, agents: Iterable[Agent] = ()) -> dict[str, str]:
        """The assumptions that a run rests on.

        Args:
            agents: The run's learners. By default, the domain's.

        Returns:
            `inferred`, without its tau if none of the learners has that temperature.
        """
        is_used = _tau(self.agent) in map(_tau, agents or [self.agent])
        return {name: text for name, text in self.inferred.items() if is_used or name != "tau"}

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed. An objective or a tau that is set here no longer counts as inferred.

        Args:
            changes: New values, by attribute.

        Returns:
            The validated copy.
        """
        if "actions" in changes:
            changes.setdefault("action_values", ())
        stated = {"objective"} & changes.keys()
        if _tau(changes.get("agent", self.agent)) != _tau(self.agent):
            stated.add("tau")
        changes.setdefault("inferred", {name: text for name, text in self.inferred.items() if name not in stated})
        return dataclasses.replace(self, **changes)

    def description(self) -> str:
        """What `fastcritic describe` prints.

        Returns:
            The domain's size, defaults, feature sets and critics, one to a line.
        """
        lines = [f"  {key:<9} {text}" for key, text in self._details().items() if text]
        return "\n".join([f"{self.name}: {self._size_text()}", *lines])

    def _details(self) -> dict[str, str]:
        sets = [f"{name} (default)" if name == self.default_features else name for name in self.feature_sets]
        return {
            "lifetime": self.lifetime_text(self.steps),
            "objective": f"{self.objective} ({MEANINGS[self.objective]})",
            "learner": str(self.agent),
            "actions": textwrap.shorten(", ".join(self.actions), 100),
            "features": ", ".join(sets),
            "critics": ", ".join(named_critics(self)),
            "events": textwrap.shorten(", ".join(self.events), 100),
            "inferred": "; ".join(f"{name} {text}" for name, text in self.inferred.items()),
        }

    @abstractmethod
    def _size_text(self) -> str:
        """Such as "12 states, 4 actions, 1 environment"."""

    def __repr__(self) -> str:
        return f"Domain({self.name!r}: {self._size_text()})"

    def __deepcopy__(self, _memo: Any) -> Self:
        """A domain never changes, and Gymnasium copies the arguments of each environment that it makes."""
        return self


class Lengths(Settings):
    """The options that say how long a lifetime and an episode are."""

    steps: Steps | None = None
    episodes: Steps | None = None
    time_limit: Steps | None = None

    def check(self, domain: Domain) -> None:
        """Refuse those that contradict each other, or the domain."""
        if self.steps and (self.episodes or domain.episodes):
            raise InputError("A lifetime is counted in steps or in episodes: give only one of them.")


def named_critics(domain: Domain) -> dict[str, Critic | RandomCritic]:
    """The critics that can be asked for by name: the standard ones that fit the domain, and its own."""
    naive = Critic({"fitness": 1.0, "step": 0.0}, features="fitness")
    standard: dict[str, Critic | RandomCritic] = {"naive": naive, "random": RandomCritic()}
    if (features := "optimal-value") in domain.feature_sets:
        gamma = domain.agent.gamma
        standard["delta-v"] = Critic({"fitness": 1.0, "value": -1.0, "next value": gamma}, features=features)
        standard["optimal-value"] = Critic({"fitness": 0.0, "value": 0.0, "next value": 1.0}, features=features)
    return {**standard, **domain.hand_made}


def run_settings(command: str, domain: Domain, **arguments: Any) -> dict[str, Any]:
    """The content of a folder's settings.json. Calling `command` with `arguments` repeats the run."""
    return {
        "command": command,
        "version": __version__,
        "domain_fingerprint": domain.fingerprint,
        "inferred": dict(domain.inferred),
        "arguments": {"domain": {"name": domain.name, **domain.parameters}, **arguments},
    }


def _tau(agent: Agent) -> Any:
    return getattr(agent, "tau", None)
