"""A critic and a learner put to a domain, as the engine's cohorts."""

from collections.abc import Iterator

import numpy as np

from fastcritic._support.errors import require_memory
from fastcritic.agents import Agent, AgentLike, resolve_agent
from fastcritic.critics.critic import Critic, RandomCritic
from fastcritic.domains.critics import critic_rewards
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.engine import Cohort

LIFETIMES = 120  # by default, for each critic or cell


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
