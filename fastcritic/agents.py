"""Learners' settings."""

import inspect
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Settings, Steps, Whole

MAX_TRACE_DEPTH = 4096
MAX_PLANNING_STEPS = 100_000


class Decay(Settings):
    """A setting that goes from `start` to `end` over `steps` steps (by default the lifetime), and then stays.
    Where a lifetime is counted in episodes, so is a schedule.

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
        if type(value) is float and low <= value <= high:  # a sweep validates one for each cell
            return value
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


AGENTS: dict[str, type["Agent"]] = {}


class Agent(Settings):
    """What all learners share. A subclass whose `name` has a new default is known by that name from then on."""

    differentiable: ClassVar[bool] = False  # whether the backward sweep differentiates its update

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
    def temperature(self) -> float | Decay | None:
        """That of a softmax over Q, against which the learner sees the size of a reward. None if there is none."""
        return None

    @property
    def exploration(self) -> float | Decay:
        """What a rule is offered under this name: epsilon, if the agent has one."""
        return getattr(self, "epsilon", 0.0)

    @property
    def updates(self) -> int:
        """About how many cells a step reads or writes, which says how long it takes."""
        return self.trace_depth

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


def register_agent(kind: type[Agent]) -> None:
    name = kind.model_fields["name"].default
    if name in AGENTS and AGENTS[name].__module__ == __name__:
        raise InputError(f"There is a built-in learner called {name!r}: choose another name.")
    AGENTS[name] = kind


class ExpectedSarsa(Agent):
    """Expected SARSA under a softmax at temperature `tau`.

    With `trace_decay` (lambda) above 0 it keeps accumulating traces, each dropped once it is below `trace_cutoff`.
    """

    differentiable: ClassVar[bool] = True

    name: str = "expected-sarsa"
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
    def temperature(self) -> float | Decay:
        return self.tau

    @property
    def trace_depth(self) -> int:
        decay = self.gamma * self.trace_decay
        return 1 + math.floor(math.log(self.trace_cutoff) / math.log(decay)) if decay else 1


class QLearning(Agent):
    """Epsilon-greedy Q-learning, with ties broken at random."""

    name: str = "q-learning"
    epsilon: Epsilon = 0.1


class DynaQ(QLearning):
    """Q-learning that after each step also learns from `planning_steps` steps replayed out of a model.

    The model replays a pair's latest outcome, or with `outcomes="counts"` draws from all that the pair has had.
    """

    name: str = "dyna-q"
    gamma: float = Field(default=0.95, ge=0, le=1)
    planning_steps: Whole = Field(default=5, ge=0, le=MAX_PLANNING_STEPS)
    outcomes: Literal["latest", "counts"] = "latest"

    @property
    def updates(self) -> int:
        return 4 * (1 + self.planning_steps)

    @property
    def samples_counts(self) -> bool:
        return self.outcomes == "counts"

    @property
    def staleness_bonus(self) -> float:
        return 0.0

    @property
    def plans_untried(self) -> bool:
        return False


class DynaQPlus(DynaQ):
    """Dyna-Q whose plans pay `kappa` * sqrt(steps since the pair was really tried), and take in untried actions."""

    name: str = "dyna-q+"
    kappa: float = Field(default=1e-3, ge=0)

    @property
    def staleness_bonus(self) -> float:
        return self.kappa

    @property
    def plans_untried(self) -> bool:
        return True


class TDDeltaPi(Agent):
    """Pure exploration: Q learns the task, while the agent goes where the greedy action is about to change.

    `crossing_width` and `crossing_horizon` are the sigma and lambda of da Silva and Barto (2012).
    """

    name: str = "td-delta-pi"
    gamma: float = Field(default=0.95, ge=0, le=1)
    mode: Literal["guarded", "literal"] = "guarded"
    explore_alpha: float = Field(default=0.5, gt=0, le=1)
    explore_gamma: float = Field(default=0.9, ge=0, lt=1)
    crossing_width: float = Field(default=50.0, ge=1e-100)
    crossing_horizon: float = Field(default=25.0, gt=0, le=1e100)
    kappa: float = Field(default=1e-3, ge=1e-100)
    penalty: float = Field(default=0.1, ge=0, le=1e100)

    @property
    def guarded(self) -> bool:
        return self.mode == "guarded"


class EntropyBalance(Agent):
    """An actor-critic whose temperature, which starts at `tau`, is steered to hold the policy's entropy at a target.

    The target, as a share of the greatest entropy, goes from `high_entropy` to `low_entropy` as the mean reward
    goes from `low_reward` to `high_reward`. With the two entropies equal, it is fixed.
    """

    name: str = "entropy-balance"
    alpha: Alpha = 0.05
    eta: float = Field(default=0.1, gt=0, le=0.2)  # so that eta * tau stays within 1
    tau: float = Field(default=1.0, ge=1e-3, le=5)
    tau_rate: float = Field(default=0.01, ge=0, le=1)
    high_entropy: float = Field(default=0.9, ge=0, le=1)
    low_entropy: float = Field(default=0.1, ge=0, le=1)
    low_reward: float = 0.0
    high_reward: float = 1.0
    reward_rate: float = Field(default=0.001, gt=0, le=1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.low_reward >= self.high_reward or self.low_entropy > self.high_entropy:
            raise ValueError("low_reward should be below high_reward, and low_entropy at most high_entropy.")
        return self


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
                raise InputError(f"{key} is a setting of {owner}, but the agent is {name}.")
    carried = fields if name == default.name else (*Agent.model_fields.keys() - {"name"}, "epsilon")
    kept = {key: value for key, value in default if key in carried and key in fields}
    return AGENTS[name](**{**kept, **changes})
