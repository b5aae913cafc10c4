"""Discounted values, each accurate beside its own size. As for a learner, a terminal step ends the sum, and a time
limit does not."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import models
from fastcritic.domains.finite.solvers.models import QUICK, at_actions, term_sizes
from fastcritic.kernels.bellman import ROUNDING, SMALLEST, Backup, Model, back_up, relax

_TOLERANCE = 1e-12  # of a value, relative to the size of its terms
_FIRST_EFFORT = 2e7  # outcomes backed up before anything cleverer is tried
_FIRST_PASSES = 200


@dataclass(frozen=True, eq=False)
class Values:
    """The optimal state values and action values of one environment."""

    states: NDArray[np.float64]
    actions: NDArray[np.float64]  # (state, action)
    mdp: MDP
    model: Model
    gamma: float

    @cached_property
    def best(self) -> NDArray[np.bool_]:
        """(state, action): whether it is legal, and no other action is better by more than rounding."""
        sizes = term_sizes(self.model, backup_at(self.gamma), self.states)
        error = _TOLERANCE * np.maximum(sizes, at_actions(sizes, self.actions.argmax(axis=1))[:, None]) + SMALLEST
        return (self.states[:, None] - self.actions <= error) & self.mdp.legal_actions

    @cached_property
    def policy(self) -> NDArray[np.int64]:
        """An optimal action for each state.

        Far from every payoff, floats cannot tell a step towards it from a step into a wall. So ties are broken
        towards the states that have one best action.
        """
        allowed = self.best
        if (alone := allowed.sum(axis=1) == 1).all():
            return allowed.argmax(axis=1)
        decisive = alone & (self.mdp.legal_actions.sum(axis=1) > 1)
        return models.head_for(self.model, allowed & decisive[:, None], allowed)


def discounted_values(mdp: MDP, gamma: float, payoffs: NDArray[np.float64] | None = None) -> Values:
    """Optimal values for fitness, or for a payoff given for each outcome."""
    model = models.model_of(mdp, payoffs)
    q = models.look_ahead(model, backup_at(gamma), solve_model(model, _below_one(gamma)))
    return Values(q.max(axis=1), q, mdp, model, gamma)


def greedy_policy(q: NDArray[Any]) -> NDArray[np.float64]:
    """The chance of each action under the greedy policy of `q`, whose last axis is actions. Ties share equally."""
    best = q == q.max(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


def policy_values(mdp: MDP, policy: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
    """The discounted fitness that `policy`, a chance for each (state, action), gains from each state."""
    return solve_model(followed(mdp, policy), _below_one(gamma))


def one_hot(actions: NDArray[np.int64], n_actions: int) -> NDArray[np.float64]:
    """The chances of a policy that takes one action in each state."""
    return (actions[:, None] == np.arange(n_actions)).astype(float)


def followed(mdp: MDP, policy: NDArray[np.float64]) -> Model:
    """The model of one action that following a policy makes."""
    if policy.shape != (mdp.n_states, mdp.n_actions):
        raise InputError(f"A policy should have a chance for each state and action of {mdp}.")
    chance = policy.ravel()[mdp.row] * mdp.probability
    taken = np.flatnonzero(chance)
    return Model(
        row_start=np.searchsorted(taken, mdp.row_start[:: mdp.n_actions]),
        probability=chance[taken],
        successor=mdp.model.successor[taken],
        payoff=(policy * mdp.model.payoff).sum(axis=1, keepdims=True),
        start=mdp.start,
    )


def best_value(mdp: MDP, gamma: float, effort: float = QUICK) -> float | None:
    """The optimal discounted value of the start states, or None if it may take more than `effort` to find."""
    if len(mdp.probability) * min(10 / (1 - gamma), mdp.n_states) > effort:
        return None
    return float(mdp.start @ discounted_values(mdp, gamma).states)


def _below_one(gamma: float) -> float:
    if not 0 <= gamma < 1:
        raise InputError(f"gamma should be in [0, 1) for discounted values, not {gamma}.")
    return gamma


def backup_at(gamma: float, inertia: float = 0.0) -> Backup:
    """The backup that a learner makes, which bootstraps through a jump."""
    return Backup(discount=float(gamma), restarts=0.0, jumps=1.0, inertia=inertia)


def solve_model(model: Model, gamma: float) -> NDArray[np.float64]:
    """The optimal state values. A gamma of 1 needs a model of one action, whose episodes all end.

    Iteration is quick where states mix fast, and elimination where they form long chains. So this iterates for about as
    long as elimination would take, and then eliminates.
    """
    if (largest := abs(model.payoff).max()) > 1e300 * max(1 - gamma, ROUNDING):
        raise InputError(f"Payoffs as large as {largest:g} have discounted values beyond the range of a float.")
    values, size = models.blank_values(model)[0], len(model.probability)
    tolerance = max(_TOLERANCE * (1 - gamma), ROUNDING)
    if (passes := int(_FIRST_EFFORT / size)) >= _FIRST_PASSES:
        settled = relax(model, float(gamma), np.arange(len(model.start))[::-1].copy(), passes, tolerance, values)
    else:
        settled = _value_iteration(model, gamma, _FIRST_PASSES, tolerance, values)
    if settled:
        return values[:-2]
    from fastcritic.domains.finite.solvers.elimination import elimination_effort, policy_iteration

    if not _value_iteration(model, gamma, elimination_effort(model) / size, tolerance, values):
        policy_iteration(model, backup_at(gamma), tolerance, values)
    return values[:-2]


def _value_iteration(model: Model, gamma: float, passes: float, tolerance: float, values: NDArray[np.float64]) -> bool:
    """Whether `values` settle within so many passes."""
    backup = backup_at(gamma)
    stride = max(models.passes_at_once(model), 20)
    _, q = models.blank_values(model)
    ends = (model.successor == len(q) + 1).any()
    for _ in range(int(passes / stride)):
        back_up(model, backup_at(gamma, inertia=0.25), stride, values, q)
        q = models.look_ahead(model, backup, values[:-2])
        change = q.max(axis=1) - values[:-2]
        allowed = tolerance * at_actions(term_sizes(model, backup, values[:-2]), q.argmax(axis=1)) + SMALLEST
        if (abs(change) <= allowed).all():
            return True
        # MacQueen's bounds: what is left to add lies between the least and the greatest change, summed for ever.
        low, high = (min(change.min(), 0), max(change.max(), 0)) if ends else (change.min(), change.max())
        if gamma < 1 and high - low <= 8 * allowed.min():
            values[:-2] += (low + high) / 2 / (1 - gamma)
            return True
    return False
