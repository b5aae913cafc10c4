"""Updating every (observation, action) at once, an outcome at a time."""

import numpy as np

from fastcritic.domains.finite.mdp import RESTART
from tests.twins.lifetime import softmax


def objective(domain, features, rewards, agent, initial_q, horizon):
    """The sum of the fitness values at the end, as a mean over environments. The inputs may be complex."""
    totals = []
    for mdp, kinds in zip(domain.environments, features.kinds, strict=True):
        tables = np.array([agent.initial_q + initial_q, 0 * initial_q])
        sharing = np.bincount(mdp.observation[mdp.reachable])
        for _ in range(horizon):
            values = (softmax(tables[0].T, agent.tau).T * tables).sum(axis=2)[:, mdp.observation]
            change = np.zeros_like(tables)
            for outcome in np.flatnonzero(mdp.possible):
                state, action = divmod(mdp.row[outcome], mdp.n_actions)
                seen, reached = mdp.observation[state], mdp.next_state[outcome]
                ahead = values @ mdp.start if reached == RESTART else values[:, reached]
                target = np.array([rewards[kinds[outcome]], mdp.fitness[outcome]])
                target += 0 if mdp.terminated[outcome] else agent.gamma * ahead
                change[:, seen, action] += mdp.probability[outcome] / sharing[seen] * (target - tables[:, seen, action])
            tables += agent.alpha * change
        totals.append(tables[1].sum())
    return domain.shares @ totals
