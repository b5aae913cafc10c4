"""What every learner has, and finding one by its name."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Settings
from fastcritic.agents.schedules import Alpha, Decay
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.kernels.codegen.parts import LEARNERS, LearningRule

AGENTS: dict[str, type["Agent"]] = {}
_STEP_SIZES = {"alpha": "learning_rate", "learning_rate": "alpha"}  # a learner that lacks one has the other


class Agent(Settings):
    """What all learners share. A subclass whose `name` has a new default is known by that name from then on.

    The properties say what the engine, a search and `explain` need to know of a learner. A subclass overrides those
    that apply to it.

    Attributes:
        name: Under which its equations are registered, by the decorator `learner`.
        alpha: The step size, or a schedule.
        gamma: The discount.
        initial_q: The value that Q starts at.
        precision: "auto" takes float32 where that is safe.
    """

    lifetimes_version: ClassVar[int] = 0  # raised when a seed comes to give other lifetimes under this learner alone

    name: str
    alpha: Alpha = 0.1
    gamma: float = Field(default=0.99, ge=0, le=1)
    initial_q: float = 0.0
    precision: Literal["auto", "float64"] = "auto"

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.name != type(self).model_fields["name"].default:
            raise ValueError(f"{type(self).__name__} cannot be called {self.name!r}: a name belongs to a class.")
        return self

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if "name" in inspect.get_annotations(cls):
            register_agent(cls)

    @property
    def rule(self) -> LearningRule:
        """Its equations, and what they allow."""
        if (name := self.name) not in LEARNERS:
            raise InputError(f"The agent {name} has settings but no rule: define one with @learner({name!r}).")
        return LEARNERS[name]

    @property
    def temperature(self) -> float | Decay | None:
        """That of a softmax over Q, against which the learner sees the size of a reward. None if there is none."""
        return None

    @property
    def exploration(self) -> float | Decay:
        """Epsilon, or 0. A rule is offered this, unless there is a `temperature`: then it gets log2(e) / tau."""
        return getattr(self, "epsilon", 0.0)

    @property
    def updates(self) -> int:
        """About how many cells a step reads or writes, which says how long it takes."""
        return self.trace_depth

    @property
    def trace_rate(self) -> float:
        """The share of an eligibility trace that is left after a step."""
        return 0.0

    @property
    def trace_depth(self) -> int:
        """How many cells a step updates."""
        return 1

    def needs_float64(self, steps: int, n_outcomes: int) -> bool:
        """Whether a lifetime needs float64 for a reason of this learner's own.

        Args:
            steps: The most that it takes.
            n_outcomes: In its domain's tables.

        Returns:
            By default, whether its rule does not allow float32.
        """
        return not self.rule.allows_float32

    def __str__(self) -> str:
        fields = type(self).model_fields
        always = ("learning_rate", "gamma") if "learning_rate" in fields else ("alpha", "gamma", "tau", "epsilon")
        shown = {key: value for key, value in self if key in always or value != fields[key].default}
        texts = (f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in shown.items())
        return f"{fields['name'].default} ({', '.join(texts)})"


def register_agent(kind: type[Agent]) -> None:
    """Make a class of settings known by its name. A built-in name cannot be taken."""
    name = kind.model_fields["name"].default
    if name in AGENTS and is_ours(AGENTS[name]):
        raise InputError(f"There is a built-in learner called {name!r}: choose another name.")
    AGENTS[name] = kind


AgentLike: TypeAlias = Agent | str | Mapping[str, Any] | None


def agent_from(data: Any) -> Agent:
    """From `model_dump`."""
    if isinstance(data, Agent):
        return data
    if not isinstance(data, Mapping) or "name" not in data:
        raise InputError('An agent is given by its name and settings, such as {"name": "q-learning"}.')
    name = resolve_name("agent", str(data["name"]), AGENTS)
    return AGENTS[name](**{**data, "name": name})


def resolve_agent(agent: AgentLike, default: Agent) -> Agent:
    """An agent stands as it is. A name, or a mapping of settings, changes `default` in just those respects."""
    if agent is None or isinstance(agent, Agent):
        return agent or default
    if not isinstance(agent, str | Mapping):
        raise InputError(f"agent should be a learner, its name or a mapping of settings, not {agent!r:.60}.")
    changes = {"name": agent} if isinstance(agent, str) else dict(agent)
    name = resolve_name("agent", changes.pop("name", default.name), AGENTS)
    fields = AGENTS[name].model_fields
    for key in changes.keys() - fields.keys():
        for owner, kind in AGENTS.items():
            if key in kind.model_fields:
                advice = f" Its step size is {rate}." if (rate := _STEP_SIZES.get(key)) else ""
                raise InputError(f"{key} is a setting of {owner}, but the agent is {name}.{advice}")
    carried = fields if name == default.name else (*Agent.model_fields.keys() - {"name"}, "epsilon")
    kept = {key: value for key, value in default if key in carried and key in fields}
    return AGENTS[name](**{**kept, **changes})
