"""What the engine is asked to run."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import Agent, AgentLike, resolve_agent
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import FeatureSet, FiniteDomain, critic_rewards
from fastcritic.engine.call_graphs import SignalPlan, plan_signals
from fastcritic.kernels.random import scramble

LIFETIMES = 120  # by default, for each critic or cell


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    """Lifetimes that differ only in their index, which with the seed picks the environment and every draw."""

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

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= MAX_STEPS:
            raise InputError(f"steps should be from 1 to {MAX_STEPS:,}, not {self.steps}.")
        if self.domain.episodes and self.steps != self.domain.steps:
            raise InputError(f"A life in {self.domain.name} is counted in episodes, so it cannot be given steps too.")
        if not (0 <= self.seed < 2**64 and self.indices.start >= 0 and self.indices.step == 1):
            raise InputError("A seed and a run of consecutive lifetime indices should be 0 or more.")
        if self.plan and not all(map(math.isfinite, self.signals.values())):
            raise InputError(f"The weights of signals should be finite, not {dict(self.signals)}.")
        for name, values, shape in (
            ("rewards", self.rewards, self.features.fitness.shape),
            ("initial_q", self.initial_q, self.domain.q_shape),
            ("guide", self.guide, (len(self.domain.environments), *self.domain.q_shape)),
        ):
            if values is not None and values.shape != shape:
                raise InputError(f"{name} should have shape {shape}, not {values.shape}.")
            if values is not None and not np.isfinite(values).all():
                raise InputError(f"{name} should be finite, but holds {values[~np.isfinite(values)][0]}.")

    @property
    def plan(self) -> SignalPlan | None:
        """How the signals are computed, if there are any."""
        return plan_signals(self.domain, tuple(self.signals)) if self.signals else None


def deal_environments(n_environments: int, seed: NDArray[np.uint64], index: NDArray[np.uint64]) -> NDArray[np.int64]:
    """The environment of each lifetime. Each round of `n_environments` indices has them all, shuffled."""
    rounds, turn = np.divmod(index, np.uint64(n_environments))
    keys = scramble(scramble(~seed) + rounds)
    changed = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    decks = np.argsort(scramble(keys[changed, None] + np.arange(n_environments, dtype=np.uint64)), axis=1)
    return decks[np.cumsum(changed) - 1, turn]


def learner_of(domain: FiniteDomain, critic: Critic | RandomCritic, agent: AgentLike) -> Agent:
    """`agent` replaces or amends the learner that the critic was tuned with, or else the domain's."""
    return resolve_agent(agent, critic.agent or domain.agent)


def cohorts_of(
    domain: FiniteDomain, critic: Critic | RandomCritic, agent: Agent, steps: int, seed: int, indices: range
) -> Iterator[Cohort]:
    """The cohorts that run a loaded critic: one, or for a random critic one for each lifetime."""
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
