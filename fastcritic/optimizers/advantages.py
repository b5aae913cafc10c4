"""What the tables say of each action: how much fitness it forgoes, beside the best."""

import numpy as np
from numpy.typing import NDArray

from fastcritic import solvers
from fastcritic.domains.domain import Domain
from fastcritic.mdp import MDP


def advantages(mdp: MDP, gamma: float, effort: float = solvers.QUICK) -> NDArray[np.float64]:
    """(state, action), at most 0: the optimal average-reward advantage. Where that is slow to find, or a time
    limit makes it the wrong question, the discounted one."""
    solved = None if mdp.time_limit else solvers.average_reward(mdp, effort)
    if solved:
        return solved.advantage
    values = solvers.discounted_values(mdp, min(gamma, 0.999))
    return values.actions - values.states[:, None]


def outcome_advantages(domain: Domain) -> NDArray[np.float64]:
    """The advantage of the action behind each entry of `domain.outcomes`."""
    effort = solvers.QUICK * min(1, 10 / len(domain.environments))
    return np.concatenate(
        [advantages(mdp, domain.agent.gamma, effort).ravel()[mdp.row[mdp.possible]] for mdp in domain.environments]
    )


def observed_advantages(domain: Domain) -> NDArray[np.float64]:
    """(environment, observation, action): the mean over the states that an observation can stand for."""
    tables = np.zeros((len(domain.environments), *domain.q_shape))
    for table, mdp in zip(tables, domain.environments, strict=True):
        seen = mdp.observation[mdp.reachable]
        np.add.at(table, seen, advantages(mdp, domain.agent.gamma)[mdp.reachable])
        table /= np.maximum(np.bincount(seen, minlength=len(table)), 1)[:, None]
    return tables / (abs(tables).max() or 1)
