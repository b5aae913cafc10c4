"""The best long-run payoff a step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers.models import (
    EPISODE,
    LIFE,
    QUICK,
    at_actions,
    blank_values,
    look_ahead,
    mean_ahead,
    model_of,
    passes_at_once,
)
from fastcritic.kernels.bellman import ROUNDING, back_up

_TOLERANCE = 1e-10  # relative to the gains
_PRICES_TRIED = 20


class AverageReward(NamedTuple):
    gain: float  # the best long-run payoff a step, from the start states
    advantage: NDArray[np.float64]  # (state, action), at most 0


def average_reward(mdp: MDP, effort: float = QUICK, payoffs: NDArray[np.float64] | None = None) -> AverageReward | None:
    """By value iteration, ignoring any time limit. None if `effort` backups of an outcome do not settle it."""
    model = model_of(mdp, payoffs)
    (values, q), stride = blank_values(model), passes_at_once(model)
    for _ in range(int(effort / (len(mdp.probability) * (stride + 3)))):
        back_up(model, LIFE._replace(inertia=0.5), stride, values, q)
        q = look_ahead(model, LIFE, values[:-2])
        gains = q.max(axis=1) - values[:-2]
        # Gains differ between states where some choices are for ever. They are final once the best actions
        # keep them, and no other action leads to a higher one.
        ahead = mean_ahead(model, LIFE, gains)
        drift = np.maximum(ahead.max(axis=1) - gains, gains - at_actions(ahead, q.argmax(axis=1)))
        rounding = 8 * ROUNDING * (abs(values[:-2]) + mean_ahead(model, LIFE, abs(values[:-2])).max(axis=1))
        if (drift <= _TOLERANCE * abs(gains) + rounding)[mdp.reachable].all():
            return AverageReward(float(mdp.start @ gains), q - q.max(axis=1, keepdims=True))
    return None


def best_rate(mdp: MDP, effort: float = QUICK) -> float | None:
    """The best long-run fitness a step, or None if it is not found within `effort`."""
    if (limit := mdp.time_limit) is None:
        solved = average_reward(mdp, effort)
        return solved.gain if solved else None

    # Episodes renew, so the best rate is the price a step at which the best episode just breaks even.
    if _PRICES_TRIED * limit * len(mdp.probability) > effort:
        return None
    from scipy.optimize import brentq

    def profit(price: float) -> float:
        values, q = blank_values(mdp.model)
        back_up(mdp.model._replace(payoff=mdp.model.payoff - price), EPISODE, limit, values, q)
        return float(mdp.start @ values[:-2])

    free = profit(0.0)  # an episode has at least one step, so the price lies between 0 and this
    if free == 0 or np.sign(profit(2 * free)) == np.sign(free):  # then what is left is rounding
        return free
    return brentq(profit, 0.0, 2 * free, xtol=1e-14 * abs(free) / limit, maxiter=500)
