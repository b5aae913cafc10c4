"""A domain and a critic, as the dense tables that the peers take."""

import numpy as np
from numpy.typing import NDArray

import fastcritic as fc
from bench.peers.task import Task
from fastcritic.domains import FeatureSet, critic_rewards, fixed_critic, load_domain


def task_of(name: str, critic_name: str) -> Task:
    domain = load_domain(name)
    return task_paying(domain, critic_name, *critic_rewards(domain, fixed_critic(domain, critic_name)))


def task_paying(domain: fc.FiniteDomain, critic_name: str, features: FeatureSet, rewards: NDArray[np.float64]) -> Task:
    """`rewards` has one for each kind of outcome."""
    agent, first = domain.agent, domain.environments[0]
    assert isinstance(agent, fc.ExpectedSarsa)
    widest = max(np.diff(mdp.row_start).max() for mdp in domain.environments)
    tables = np.zeros((4, len(domain.environments), first.n_states * first.n_actions, widest))
    for index, (mdp, kinds) in enumerate(zip(domain.environments, features.kinds, strict=True)):
        column = np.arange(len(mdp.row)) - mdp.row_start[mdp.row]
        tables[:, index, mdp.row, column] = mdp.probability, mdp.next_state, rewards[kinds], mdp.fitness
    chance, successor, reward, fitness = tables.reshape(4, -1, first.n_states, first.n_actions, widest)
    threshold = chance.cumsum(axis=-1)
    threshold /= threshold[..., -1:]
    starts = np.flatnonzero(first.start).astype(np.int32)
    settings = (float(str(setting)) for setting in (agent.alpha, agent.gamma, agent.tau))
    return Task(domain.name, critic_name, threshold, successor.astype(np.int32), reward, fitness, starts, *settings)
