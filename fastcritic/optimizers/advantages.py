"""Optimal advantages: how much fitness each action loses beside the best one."""

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains import EPISODE_RETURN, MDP, TOTAL, FiniteDomain
from fastcritic.domains.finite import solvers

_HORIZON = 2  # of the discount, in longest episodes. A slight discount penalizes waiting, even where it is free


def advantages(domain: FiniteDomain, mdp: MDP, effort: float = solvers.QUICK) -> NDArray[np.float64]:
    """The optimal advantage under the domain's objective: (state, action), at most 0.

    For total fitness it is the average-reward advantage, unless that takes more than `effort` to find or episodes have
    a time limit. Then it is the discounted one.
    """
    if domain.objective == EPISODE_RETURN or (domain.objective == TOTAL and domain.episodes):
        gamma = 1 - 1 / (_HORIZON * min(mdp.time_limit or domain.steps, domain.steps))
        mdp = mdp.replace(terminated=mdp.ends_episode)
    else:
        gamma = min(domain.agent.gamma, 0.999)
        if domain.objective == TOTAL and not mdp.time_limit and (solved := solvers.average_reward(mdp, effort)):
            return solved.advantage
    values = solvers.discounted_values(mdp, gamma)
    return np.where(values.best, 0.0, values.actions - values.states[:, None])


def outcome_advantages(domain: FiniteDomain) -> NDArray[np.float64]:
    """The advantage of the action behind each entry of `domain.outcomes`."""
    effort = solvers.QUICK * min(1, 10 / len(domain.environments))
    return domain.over_outcomes([advantages(domain, mdp, effort).ravel()[mdp.row] for mdp in domain.environments])


def observed_advantages(domain: FiniteDomain) -> NDArray[np.float64]:
    """Advantages by (environment, observation, action): the mean over aliased states, scaled to at most 1."""
    tables = np.zeros((len(domain.environments), *domain.q_shape))
    for table, mdp in zip(tables, domain.environments, strict=True):
        seen = mdp.observation[mdp.reachable]
        np.add.at(table, seen, advantages(domain, mdp)[mdp.reachable])
        table /= np.maximum(np.bincount(seen, minlength=len(table)), 1)[:, None]
    return tables / (abs(tables).max() or 1)
