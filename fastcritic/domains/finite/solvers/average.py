"""The best long-run payoff per step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import models
from fastcritic.domains.finite.solvers.models import EPISODE, LIFE, QUICK
from fastcritic.kernels.bellman import ROUNDING, back_up

_TOLERANCE = 1e-10  # relative to the gains
_COSTS_TRIED = 20


class AverageReward(NamedTuple):
    """The solution of the average-reward problem."""

    gain: float  # the best long-run payoff per step, from the start states
    advantage: NDArray[np.float64]  # (state, action), at most 0


def average_reward(mdp: MDP, effort: float = QUICK) -> AverageReward | None:
    """The best gain and the advantages, by value iteration and ignoring any time limit. None if that takes backing up
    more outcomes than `effort`."""
    model = models.model_of(mdp, None)
    values, q = models.blank_values(model)
    stride = models.passes_at_once(model)
    for _ in range(int(effort / (len(mdp.probability) * (stride + 3)))):
        back_up(model, LIFE._replace(inertia=0.5), stride, values, q)
        q = models.look_ahead(model, LIFE, values[:-2])
        gains = q.max(axis=1) - values[:-2]
        # Gains differ between states where some choices are for ever. They are final once the best actions
        # keep them, and no other action leads to a higher one.
        ahead = models.mean_ahead(model, LIFE, gains)
        drift = np.maximum(ahead.max(axis=1) - gains, gains - models.at_actions(ahead, q.argmax(axis=1)))
        sizes = abs(values[:-2])
        rounding = 8 * ROUNDING * (sizes + models.mean_ahead(model, LIFE, sizes).max(axis=1))
        if (drift <= _TOLERANCE * abs(gains) + rounding)[mdp.reachable].all():
            return AverageReward(float(mdp.start @ gains), q - q.max(axis=1, keepdims=True))
    return None


def best_rate(mdp: MDP, effort: float = QUICK) -> float | None:
    """The best long-run fitness per step, or None if it is not found within `effort`."""
    if (limit := mdp.time_limit) is None:
        solved = average_reward(mdp, effort)
        return solved.gain if solved else None

    # Episodes renew, so the best rate is the cost per step at which the best episode just breaks even.
    if _COSTS_TRIED * limit * len(mdp.probability) > effort:
        return None
    from scipy.optimize import brentq

    def profit(cost: float) -> float:
        values, q = models.blank_values(mdp.model)
        back_up(mdp.model._replace(payoff=mdp.model.payoff - cost), EPISODE, limit, values, q)
        return float(mdp.start @ values[:-2])

    free = profit(0.0)  # an episode has at least one step, so the cost lies between 0 and this
    if free == 0 or np.sign(profit(2 * free)) == np.sign(free):  # then what is left is rounding
        return free
    return brentq(profit, 0.0, 2 * free, xtol=1e-14 * abs(free) / limit, maxiter=500)
