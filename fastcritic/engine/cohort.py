"""What the engine is asked to run."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import PPO, Agent, AgentLike, Approximator, NetworkLearner, TileSarsa, resolve_agent
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import POLICY_VALUE, AnyDomain, Domain, FeatureSet, FiniteDomain, Simulator, critic_rewards
from fastcritic.engine.call_graphs import SignalPlan, plan_signals
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.kernels.random import scramble

LIFETIMES = 120  # by default, for each critic or cell
_EXPENSIVE_LIFETIMES = 16
_UPDATE_SECONDS, _PYTHON_UPDATES = 4e-9, 3000


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    """Lifetimes that differ only in their index, which with the seed picks the environment and every draw.

    For `simulate`, one cohort can stand for many *configurations*, each of which lives all the indices. Then `rewards`
    has a row for each, and `varied` may give each its own "seed", "signals.NAME" and `variable_settings`.
    """

    domain: FiniteDomain
    features: FeatureSet
    rewards: NDArray[np.float64]  # for each kind of `features`
    agent: Agent
    steps: int
    seed: int
    indices: range
    initial_q: NDArray[np.float64] | None = None  # (observation, action), added to the agent's own
    guide: NDArray[np.float64] | None = None  # (environment, observation, action): asks for the model gradient
    signals: Mapping[str, float] = field(default_factory=dict)  # weights, as `Critic.signals` has them
    varied: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_extent(self)
        if isinstance(self.agent, Approximator):
            self._check_network()
        if self.plan and not all(map(math.isfinite, self.signals.values())):
            raise InputError(f"The weights of signals should be finite, not {dict(self.signals)}.")
        for name, values, shape in (
            ("rewards", self.rewards, (*self.rewards.shape[:-1], len(self.features.fitness))),
            ("initial_q", self.initial_q, self.domain.q_shape),
            ("guide", self.guide, (len(self.domain.environments), *self.domain.q_shape)),
        ):
            if values is not None and values.shape != shape:
                raise InputError(f"{name} should have shape {shape}, not {values.shape}.")
            if values is not None and not np.isfinite(values).all():
                raise InputError(f"{name} should be finite, but holds {values[~np.isfinite(values)][0]}.")

    def _check_network(self) -> None:
        if isinstance(self.agent, TileSarsa):
            raise InputError(f"tile-sarsa is for simulators, and {self.domain.name} is finite: use sarsa, ppo or dqn.")
        needs_table = {
            "A motivation signal": bool(self.signals),
            "A critic's initial_q": self.initial_q is not None,
            "The gradient": self.guide is not None,
            f"The objective {POLICY_VALUE}": self.domain.objective == POLICY_VALUE,
        }
        for work in itertools.compress(needs_table, needs_table.values()):
            raise InputError(f"{work} needs a learner with a table, such as expected-sarsa, not {self.agent.name}.")

    @property
    def n_configurations(self) -> int:
        """How many it stands for."""
        return 1 if self.rewards.ndim == 1 else len(self.rewards)

    @property
    def size(self) -> int:
        """How many lifetimes it has."""
        return self.n_configurations * len(self.indices)

    @property
    def varied_agent(self) -> Any:
        """The agent, with an array for each setting that is varied."""
        settings = {name: values for name, values in self.varied.items() if name != "seed" and "." not in name}
        return self.agent.model_copy(update=settings) if settings else self.agent

    @property
    def signal_weights(self) -> list[Any]:
        """In order, with an array for each that is varied."""
        return [self.varied.get(f"signals.{name}", weight) for name, weight in self.signals.items()]

    def subset(self, chosen: NDArray[np.bool_]) -> "Cohort":
        """Some of its configurations."""
        varied = {name: values[chosen] for name, values in self.varied.items()}
        return dataclasses.replace(self, rewards=self.rewards[chosen], varied=varied)

    @property
    def plan(self) -> SignalPlan | None:
        """How the signals are computed, if there are any."""
        return plan_signals(self.domain, tuple(self.signals)) if self.signals else None


@dataclass(frozen=True, slots=True, eq=False)
class SimulatorCohort:
    """As `Cohort`, in a simulator."""

    domain: Simulator
    weights: Mapping[str, float]  # by rule, each of which `domain.check_rules` has passed
    discount: float  # at which potentials are paid
    agent: Agent
    steps: int
    seed: int
    indices: range

    def __post_init__(self) -> None:
        _check_extent(self)
        if not isinstance(self.agent, Approximator):
            raise self.domain.no_table(f"The learner {self.agent.name}", "use tile-sarsa, ppo or dqn")
        if self.domain.action_bounds and not isinstance(self.agent, PPO):
            raise InputError(f"{self.agent.name} needs discrete actions, and {self.domain.name} has none: use ppo.")

    @property
    def size(self) -> int:
        """How many lifetimes it has."""
        return len(self.indices)


AnyCohort: TypeAlias = Cohort | SimulatorCohort


def _check_extent(cohort: AnyCohort) -> None:
    if not 1 <= cohort.steps <= MAX_STEPS:
        raise InputError(f"steps should be from 1 to {MAX_STEPS:,}, not {cohort.steps}.")
    if cohort.domain.episodes and cohort.steps != cohort.domain.steps:
        raise InputError(f"A life in {cohort.domain.name} is counted in episodes, so it cannot be given steps too.")
    if not (0 <= cohort.seed < 2**64 and cohort.indices.start >= 0 and cohort.indices.step == 1):
        raise InputError("A seed and a run of consecutive lifetime indices should be 0 or more.")


def variable_settings(agent: Agent) -> set[str]:
    """Those that a cohort may vary: each lane has its own, and nothing else depends on them. Of a user's learner,
    that cannot be known."""
    if isinstance(agent, Approximator) or not is_ours(type(agent)):
        return set()
    names = {"alpha", "eta", "tau", "epsilon", "initial_q", *(() if getattr(agent, "trace_decay", 0) else ["gamma"])}
    return names.intersection(type(agent).model_fields)


def world_updates(domain: Domain, agent: Agent) -> int:
    """What a step of the world costs, in the units of `Agent.updates`. That counts only if it is taken in Python."""
    is_compiled = domain.dynamics.is_compiled if isinstance(domain, Simulator) else not isinstance(agent, Approximator)
    return 0 if is_compiled else _PYTHON_UPDATES


def step_seconds(domain: Domain, agent: Agent) -> float:
    """About how long a step takes. It is not measured, so the defaults that follow from it are the same everywhere."""
    return _UPDATE_SECONDS * (agent.updates + world_updates(domain, agent))


def is_expensive(domain: Domain, agent: Agent) -> bool:
    """Whether a step takes microseconds, as it does with a network or in Python."""
    return isinstance(agent, NetworkLearner) or world_updates(domain, agent) > 0


def default_lifetimes(domain: Domain, agent: Agent) -> int:
    """For each critic, in whole rounds."""
    return domain.whole_rounds(_EXPENSIVE_LIFETIMES if is_expensive(domain, agent) else LIFETIMES)


def deal_environments(n_environments: int, seed: NDArray[np.uint64], index: NDArray[np.uint64]) -> NDArray[np.int64]:
    """The environment of each lifetime. Each round of `n_environments` indices has them all, shuffled."""
    rounds, turn = np.divmod(index, np.uint64(n_environments))
    keys = scramble(scramble(~seed) + rounds)
    changed = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    decks = np.argsort(scramble(keys[changed, None] + np.arange(n_environments, dtype=np.uint64)), axis=1)
    return decks[np.cumsum(changed) - 1, turn]


def environments_of(domain: Domain, seed: int, indices: range) -> NDArray[np.int64]:
    """The same for some lifetimes of one seed, as the domain numbers its environments."""
    seeds, numbers = np.full(len(indices), seed, np.uint64), np.array(indices, np.uint64)
    return domain.deck[deal_environments(domain.round_size, seeds, numbers)]


def learner_of(domain: Domain, critic: Critic | RandomCritic, agent: AgentLike) -> Agent:
    """`agent` replaces or amends the learner that the critic was tuned with, or else the domain's."""
    return resolve_agent(agent, critic.agent or domain.agent)


def cohorts_of(
    domain: AnyDomain, critic: Critic | RandomCritic, agent: Agent, steps: int, seed: int, indices: range
) -> Iterator[Any]:
    """The cohorts that run a loaded critic: one, or for a random critic one for each lifetime."""
    if isinstance(domain, Simulator):
        if critic.signals or not isinstance(critic, Critic):
            work = "A motivation signal" if critic.signals else "A random critic"
            raise domain.no_table(work, f"write rules on {', '.join(domain.variables)}")
        discount = domain.agent.gamma if critic.discount is None else critic.discount
        yield SimulatorCohort(domain, critic.weights, discount, agent, steps, seed, indices)
        return
    if isinstance(critic, Critic):
        initial_q = None if critic.initial_q is None else np.array(critic.initial_q)
        features, rewards = critic_rewards(domain, critic)
        yield Cohort(domain, features, rewards, agent, steps, seed, indices, initial_q, signals=critic.signals)
        return
    features = domain.features(critic.features)
    require_memory(len(indices) * (500 + 24 * len(features.fitness)), f"Drawing {len(indices):,} random critics")
    for index in indices:
        weights = np.random.default_rng([seed, index]).uniform(critic.low, critic.high, len(features.names))
        rewards = features.rewards(weights)
        yield Cohort(domain, features, rewards, agent, steps, seed, range(index, index + 1), signals=critic.signals)
