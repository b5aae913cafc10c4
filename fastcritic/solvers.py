"""Exact solvers for one environment: what an agent that already knew it could do."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.errors import InputError
from fastcritic.kernels.bellman import Backup, Model, back_up, follow_policy
from fastcritic.mdp import MDP

QUICK = 2e8  # outcomes backed up in a few tenths of a second
_TOLERANCE = 1e-10  # relative to the largest payoff


class Values(NamedTuple):
    states: NDArray[np.float64]
    actions: NDArray[np.float64]  # (state, action)


class AverageReward(NamedTuple):
    gain: float  # the best long-run payoff a step, from the start states
    advantage: NDArray[np.float64]  # (state, action), at most 0


def _model(mdp: MDP, payoffs: NDArray[np.float64] | None) -> Model:
    return mdp.model if payoffs is None else mdp.model._replace(payoff=mdp.expected(payoffs))


def _blank(mdp: MDP) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.zeros(mdp.n_states + 2), np.zeros((mdp.n_states, mdp.n_actions))


def _stride(mdp: MDP) -> int:
    """Sweeps between tests for convergence, which are also the chances for Ctrl-C."""
    return int(np.clip(1e7 / len(mdp.probability), 1, 50))


def _horizon(model: Model, gamma: float) -> float:
    if not 0 <= gamma < 1:
        raise InputError(f"gamma should be in [0, 1) for discounted values, not {gamma}.")
    if (largest := abs(model.payoff).max()) > 1e300 * (1 - gamma):
        raise InputError(f"Payoffs as large as {largest:g} have discounted values beyond the range of a float.")
    return 1 / (1 - gamma)


def discounted_values(mdp: MDP, gamma: float, payoffs: NDArray[np.float64] | None = None) -> Values:
    """Optimal values for fitness, or for a payoff given for each outcome. As for a learner, a terminal step
    ends the sum and a time limit does not."""
    model, backup = _model(mdp, payoffs), Backup(float(gamma), 0.0, 1.0, 0.25)
    values, q = _blank(mdp)
    horizon, scale = _horizon(model, gamma), abs(model.payoff).max()
    ends = (mdp.terminated & mdp.possible).any()
    while True:
        back_up(model, backup, _stride(mdp), values, q)
        before = values[:-2].copy()
        back_up(model, backup, 1, values, q)
        # MacQueen's bounds: what is left to add lies between the least and the greatest change, summed for ever.
        change = (q.max(axis=1) - before)[mdp.reachable]
        low, high = (min(change.min(), 0), max(change.max(), 0)) if ends else (change.min(), change.max())
        if high - low <= max(_TOLERANCE * scale / horizon, 1e-15 * abs(before).max()):
            q += (low + high) / 2 * gamma * horizon * mdp.reachable[:, None]
            return Values(q.max(axis=1), q)


def greedy_policy(q: NDArray[Any]) -> NDArray[np.float64]:
    """The chance of each action, along the last axis. Tied actions share it equally."""
    best = q == q.max(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


def policy_values(mdp: MDP, policy: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
    """The discounted fitness that `policy`, a chance for each (state, action), gains from each state."""
    if policy.shape != (mdp.n_states, mdp.n_actions):
        raise InputError(f"A policy should have a chance for each state and action of {mdp}.")
    values, horizon = np.zeros(mdp.n_states + 2), _horizon(mdp.model, gamma)
    tolerance = abs(mdp.model.payoff).max() * max(_TOLERANCE / horizon, 1e-15 * horizon)
    policy, sweeps = policy * mdp.reachable[:, None], max(1, 10**7 // len(mdp.probability))
    while not follow_policy(mdp.model, policy, float(gamma), sweeps, tolerance, values):
        pass
    return values[:-2]


def best_value(mdp: MDP, gamma: float, effort: float = QUICK) -> float | None:
    """The optimal discounted value of the start states, or None if it may take more than `effort` to find."""
    if len(mdp.probability) * 10 / (1 - gamma) > effort:
        return None
    return float(mdp.start @ discounted_values(mdp, gamma).states)


def best_return(mdp: MDP, effort: float = QUICK) -> float | None:
    """The best mean fitness of an episode. None if `effort` does not find it, as where it has no bound."""
    values, q = _blank(mdp)
    left, allowed = mdp.time_limit or math.inf, effort / len(mdp.probability)
    while left and allowed > 0:
        sweeps = int(min(left, _stride(mdp)))
        back_up(mdp.model, Backup(1.0, 0.0, 0.0, 0.0), sweeps - 1, values, q)
        before = values[:-2].copy()
        back_up(mdp.model, Backup(1.0, 0.0, 0.0, 0.0), 1, values, q)
        settled = abs(values[:-2] - before)[mdp.reachable].max() <= 1e-3 * _TOLERANCE * abs(mdp.fitness).max()
        left, allowed = 0 if settled else left - sweeps, allowed - sweeps
    return None if left else float(mdp.start @ values[:-2])


def average_reward(mdp: MDP, effort: float = QUICK, payoffs: NDArray[np.float64] | None = None) -> AverageReward | None:
    """By value iteration, ignoring any time limit. None if `effort` backups of an outcome do not settle it."""
    model, backup = _model(mdp, payoffs), Backup(1.0, 1.0, 1.0, 0.5)
    idle = model._replace(payoff=np.zeros_like(model.payoff))
    values, q = _blank(mdp)
    for _ in range(int(effort / (len(mdp.probability) * (_stride(mdp) + 2)))):
        back_up(model, backup, _stride(mdp), values, q)
        before = values[:-2].copy()
        back_up(model, backup, 1, values, q)
        gains = q.max(axis=1) - before
        # Gains differ between states where some choices are for ever. They are final once the best actions
        # keep them, and no other action leads to a higher one.
        gain_ahead = np.empty_like(q)
        back_up(idle, backup, 1, np.append(gains, [0.0, 0.0]), gain_ahead)
        kept = np.take_along_axis(gain_ahead, q.argmax(axis=1)[:, None], axis=1)[:, 0]
        drift = np.maximum(gain_ahead.max(axis=1) - gains, gains - kept)[mdp.reachable].max()
        if drift <= _TOLERANCE * abs(model.payoff).max():
            return AverageReward(float(mdp.start @ gains), q - q.max(axis=1, keepdims=True))
    return None


def best_rate(mdp: MDP, effort: float = QUICK) -> float | None:
    """The best long-run fitness a step, or None if it is not found within `effort`."""
    if (limit := mdp.time_limit) is None:
        solved = average_reward(mdp, effort)
        return solved.gain if solved else None

    # Episodes renew, so the best rate is the price a step at which the best episode just breaks even.
    if 40 * limit * len(mdp.probability) > effort:
        return None
    from scipy.optimize import brentq

    def profit(price: float) -> float:
        values, q = _blank(mdp)
        back_up(mdp.model._replace(payoff=mdp.model.payoff - price), Backup(1.0, 0.0, 0.0, 0.0), limit, values, q)
        return float(mdp.start @ values[:-2])

    bound = 2 * abs(mdp.fitness).max()
    return brentq(profit, -bound, bound, xtol=1e-14 * bound) if bound else 0.0
