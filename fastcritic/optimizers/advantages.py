"""What the tables say of each action: how much fitness it forgoes, beside the best."""

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite import solvers
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.objectives import EPISODE_RETURN, TOTAL

_SIGHT = 2  # longest episodes. A slight discount makes waiting a mistake, where it is free


def advantages(domain: FiniteDomain, mdp: MDP, effort: float = solvers.QUICK) -> NDArray[np.float64]:
    """(state, action), at most 0: the optimal advantage, by the domain's objective. For the total that is the
    average-reward one, unless it is slow to find or a time limit makes it the wrong question."""
    by_episode = domain.objective == EPISODE_RETURN or (domain.objective == TOTAL and domain.episodes)
    if by_episode:
        gamma, mdp = 1 - 1 / (_SIGHT * min(mdp.time_limit or domain.steps, domain.steps)), _without_jumps(mdp)
    else:
        gamma = min(domain.agent.gamma, 0.999)
        if domain.objective == TOTAL and not mdp.time_limit and (solved := solvers.average_reward(mdp, effort)):
            return solved.advantage
    values = solvers.discounted_values(mdp, gamma)
    return np.where(values.best, 0.0, values.actions - values.states[:, None])


def _without_jumps(mdp: MDP) -> MDP:
    return mdp.replace(terminated=mdp.ends_episode)


def outcome_advantages(domain: FiniteDomain) -> NDArray[np.float64]:
    """The advantage of the action behind each entry of `domain.outcomes`."""
    effort = solvers.QUICK * min(1, 10 / len(domain.environments))
    return np.concatenate(
        [advantages(domain, mdp, effort).ravel()[mdp.row[mdp.possible]] for mdp in domain.environments]
    )


def observed_advantages(domain: FiniteDomain) -> NDArray[np.float64]:
    """(environment, observation, action): the mean over the states that an observation can stand for."""
    tables = np.zeros((len(domain.environments), *domain.q_shape))
    for table, mdp in zip(tables, domain.environments, strict=True):
        seen = mdp.observation[mdp.reachable]
        np.add.at(table, seen, advantages(domain, mdp)[mdp.reachable])
        table /= np.maximum(np.bincount(seen, minlength=len(table)), 1)[:, None]
    return tables / (abs(tables).max() or 1)
