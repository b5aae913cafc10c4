"""Learners' settings."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from fastcritic.errors import InputError, resolve_name
from fastcritic.validation import Settings, Steps

MAX_TRACE_DEPTH = 4096


class Decay(Settings):
    """A setting that goes from `start` to `end` over `steps` steps (by default the lifetime), and then stays.

    On the way it is linear in the setting itself, in its logarithm ("exponential") or in its reciprocal
    ("harmonic"). As text: "START:END", "START:END:SHAPE" or "START:END:SHAPE:STEPS".
    """

    start: float
    end: float
    shape: Literal["linear", "exponential", "harmonic"] = "linear"
    steps: Steps | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.shape != "linear" and min(self.start, self.end) <= 0:
            raise ValueError(f"Both ends of a {self.shape} schedule must be above 0.")
        return self

    def __str__(self) -> str:
        return f"{self.start:g}:{self.end:g}:{self.shape}" + (f":{self.steps}" if self.steps else "")


def ends(rate: float | Decay) -> tuple[float, float]:
    return (rate.start, rate.end) if isinstance(rate, Decay) else (rate, rate)


def _rate_within(low: float, high: float, allowed: str) -> PlainValidator:
    def validate(value: Any) -> float | Decay:
        if isinstance(value, str) and 1 <= value.count(":") <= 3:
            value = dict(zip(Decay.model_fields, value.split(":"), strict=False))
        if isinstance(value, Mapping):
            value = Decay(**value)
        try:
            rate = value if isinstance(value, Decay) else float(value)
        except (TypeError, ValueError):
            raise ValueError("should be a number or a schedule such as 0.5:0.01") from None
        if not all(low <= end <= high for end in ends(rate)):
            raise ValueError(f"should be {allowed}")
        return rate

    return PlainValidator(validate)


_AS_DATA = PlainSerializer(lambda rate: rate.model_dump() if isinstance(rate, Decay) else rate)
Alpha = Annotated[float | Decay, _rate_within(1e-300, 1, "in (0, 1]"), _AS_DATA]
Tau = Annotated[float | Decay, _rate_within(1e-200, 1e200, "above 0 (from 1e-200 to 1e200)"), _AS_DATA]
Epsilon = Annotated[float | Decay, _rate_within(0, 1, "in [0, 1]"), _AS_DATA]


class _Learner(Settings):
    alpha: Alpha = 0.1
    gamma: float = Field(default=0.99, ge=0, le=1)
    initial_q: float = 0.0
    precision: Literal["auto", "float64"] = "auto"

    @property
    def trace_depth(self) -> int:
        """How many cells a step updates."""
        return 1

    def __str__(self) -> str:
        fields = type(self).model_fields
        always = ("alpha", "gamma", "tau", "epsilon")
        shown = {key: value for key, value in self if key in always or value != fields[key].default}
        texts = (f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in shown.items())
        return f"{fields['name'].default} ({', '.join(texts)})"


class ExpectedSarsa(_Learner):
    """Expected SARSA under a softmax at temperature `tau`.

    With `trace_decay` (lambda) above 0 it keeps accumulating traces, each dropped once it is below `trace_cutoff`.
    """

    name: Literal["expected-sarsa"] = "expected-sarsa"
    tau: Tau = 0.01
    trace_decay: float = Field(default=0.0, ge=0, le=1)
    trace_cutoff: float = Field(default=0.01, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if (self.gamma * self.trace_decay) ** MAX_TRACE_DEPTH >= self.trace_cutoff:
            raise ValueError(
                f"Traces would last over {MAX_TRACE_DEPTH} steps: lower trace_decay or raise trace_cutoff."
            )
        return self

    @property
    def trace_depth(self) -> int:
        decay = self.gamma * self.trace_decay
        return 1 + math.floor(math.log(self.trace_cutoff) / math.log(decay)) if decay else 1


class QLearning(_Learner):
    """Epsilon-greedy Q-learning, with ties broken at random."""

    name: Literal["q-learning"] = "q-learning"
    epsilon: Epsilon = 0.1


Agent: TypeAlias = ExpectedSarsa | QLearning
AgentLike: TypeAlias = Agent | str | Mapping[str, Any] | None

AGENTS: dict[str, type[Agent]] = {"expected-sarsa": ExpectedSarsa, "q-learning": QLearning}


def resolve_agent(agent: AgentLike, default: Agent) -> Agent:
    """An agent stands as it is. A name, or a mapping of settings, changes `default` in just those respects."""
    if isinstance(agent, _Learner):
        return agent
    if not isinstance(agent, str | Mapping | None):
        raise InputError(f"agent should be a learner, its name or a mapping of settings, not {agent!r:.60}.")
    changes = {"name": agent} if isinstance(agent, str) else dict(agent or {})
    name = resolve_name("agent", changes.pop("name", default.name), AGENTS)
    fields = AGENTS[name].model_fields
    for key in changes.keys() - fields.keys():
        for owner, kind in AGENTS.items():
            if key in kind.model_fields:
                raise InputError(f"{key} is a setting of {owner}, but the agent is {name}.")
    kept = {key: value for key, value in default if key in fields and key != "name"}
    return AGENTS[name](**{**kept, **changes})
