"""Values without a discount, summed until a terminal step; and values over a finite horizon."""

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import models
from fastcritic.domains.finite.solvers.discounted import backup_at, discounted_values, followed, one_hot, solve_model
from fastcritic.kernels.bellman import SMALLEST, Model, back_up

_NEARLY_ONE = 1 - 1e-7  # a discount whose best policy also arrives, where one without any might idle for ever
_TOLERANCE, _ENDLESS = 1e-11, 1e200
_ADVICE = "Give a horizon, or a gamma below 1."


def total_values(model: Model) -> NDArray[np.float64]:
    """For a model of one action, the expected sum from each state. It is infinite, or NaN, if it has no limit."""
    n_states, (source, target) = len(model.start), models.moves(model)
    n_parts, part = models.strong_components(source, target, n_states + 2)
    is_closed = (np.bincount(part[source[part[source] != part[target]]], minlength=n_parts) == 0)[part[:-2]]
    gains, loses = (
        models.steps_to(model, is_closed & paid) >= 0 for paid in (model.payoff[:, 0] > 0, model.payoff[:, 0] < 0)
    )
    ends = (is_closed | gains | loses)[source[: len(model.successor)]]
    values = solve_model(model._replace(successor=np.where(ends, n_states + 1, model.successor)), 1.0)
    return np.select([gains & loses, gains, loses], [np.nan, np.inf, -np.inf], values)


def undiscounted(mdp: MDP) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The optimal action values and an optimal policy, by policy iteration."""
    if not mdp.terminated.any() and not mdp.idle.any():
        raise InputError(f"No step ends an episode, so at gamma 1 the values have no limit. {_ADVICE}")
    policy, backup = discounted_values(mdp, _NEARLY_ONE).policy, backup_at(1.0)
    while True:
        values = total_values(followed(mdp, one_hot(policy, mdp.n_actions)))
        if not (values[mdp.reachable] < np.inf).all() or (values[mdp.start > 0] == -np.inf).any():
            raise InputError(f"The best policy may go on for ever, so at gamma 1 its value has no limit. {_ADVICE}")
        finite = np.nan_to_num(values, nan=_ENDLESS, posinf=_ENDLESS, neginf=-_ENDLESS)
        q = np.where(mdp.legal_actions, models.look_ahead(mdp.model, backup, finite), -np.inf)
        margin = _TOLERANCE * models.at_actions(models.term_sizes(mdp.model, backup, finite), q.argmax(axis=1))
        better = (q.max(axis=1) > finite + margin + SMALLEST) & (abs(q.max(axis=1)) < _ENDLESS**0.75)
        if not better.any():
            return np.where(abs(q) < _ENDLESS**0.75, q, np.copysign(np.inf, q)), policy
        policy = np.where(better, q.argmax(axis=1), policy)


def backward_induction(mdp: MDP, gamma: float, horizon: int) -> tuple[NDArray[np.float64], NDArray[np.int16]]:
    """The optimal action values with `horizon` steps left, and an optimal action by (step, state)."""
    require_memory(2.0 * horizon * mdp.n_states, f"A policy for each of {horizon:,} steps")
    values, policies = np.zeros(mdp.n_states), np.empty((horizon, mdp.n_states), np.int16)
    legal, policy = mdp.legal_actions, mdp.legal_actions.argmax(axis=1)
    for step in reversed(range(horizon)):
        q = np.where(legal, models.look_ahead(mdp.model, backup_at(gamma), values), -np.inf)
        values = q.max(axis=1)
        # Of equal actions, that which was best with fewer steps left does not dawdle.
        policies[step] = policy = np.where(models.at_actions(q, policy) == values, policy, q.argmax(axis=1))
    return q, policies


def value_of(model: Model, gamma: float, horizon: int | None) -> float:
    """The start value of a model of one action."""
    if horizon is None:
        values = solve_model(model, gamma) if gamma < 1 else total_values(model)
    else:
        values, q = models.blank_values(model)
        back_up(model, backup_at(gamma), horizon, values, q)
    starts = np.flatnonzero(model.start)
    return float(model.start[starts] @ values[starts])
