"""TD-delta-pi (da Silva and Barto 2012): explore where an action's value is about to cross the best one's."""

from typing import Literal

from pydantic import Field

from fastcritic.agents.base import Agent
from fastcritic.agents.q_learning import greedy_value
from fastcritic.kernels.codegen.parts import Kept, Lesson, learner
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import exp, one_where
from fastcritic.kernels.policy import epsilon_greedy, greatest, is_legal, keep_legal, sample
from fastcritic.kernels.simd.arithmetic import full, where
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.simd.types import Mask, Reals, Row
from fastcritic.kernels.tables import Table, draw, get, get_row, put, td_error, td_update


class TDDeltaPi(Agent):
    """Pure exploration: Q learns the task, while the agent goes where the greedy action is about to change.

    Attributes:
        gamma: The task's discount.
        mode: "literal" is as published. "guarded" tries each action first, and ignores lines that have crossed.
        explore_alpha: The step size of the table that actions are greedy in.
        explore_gamma: Its discount.
        crossing_width: The sigma of da Silva and Barto (2012).
        crossing_horizon: Their lambda.
        kappa: Changes of value that differ by less count as parallel.
        penalty: The cost of an action whose value is not about to cross the best one's.
    """

    name: str = "td-delta-pi"
    gamma: float = Field(default=0.95, ge=0, le=1)
    mode: Literal["guarded", "literal"] = "guarded"
    explore_alpha: float = Field(default=0.5, gt=0, le=1)
    explore_gamma: float = Field(default=0.9, ge=0, lt=1)
    crossing_width: float = Field(default=50.0, ge=1e-100)
    crossing_horizon: float = Field(default=25.0, gt=0, le=1e100)
    kappa: float = Field(default=1e-3, ge=1e-100)
    penalty: float = Field(default=0.1, ge=0, le=1e100)

    @property
    def guarded(self) -> bool:
        """Whether the mode is "guarded"."""
        return self.mode == "guarded"


@inline
def crossing_reward(
    lead: Reals, slope: Reals, best_slope: Reals, guarded: Mask, limits: tuple[Reals, Reals, Reals, Reals]
) -> Reals:
    """For an action that trails the best by `lead`. Slopes are the last changes of their values."""
    sigma, horizon, kappa, penalty = limits
    closing = slope - best_slope
    parallel = abs(closing) < kappa
    updates = lead / where(parallel, 1.0, closing)  # until the lines cross
    stale = guarded & ((abs(slope) < kappa) | (updates < 0.0))
    return where(~parallel & ~stale & (abs(updates) < horizon), exp(-updates * updates / sigma), -penalty)


@learner("td-delta-pi", appraise=greedy_value, interest=Kept("pair"), slopes=Kept("pair"), tried=Kept("pair"))
def explore_crossings(
    lesson: Lesson,
    table: Table,
    dice: Row,
    q: Row,
    weights: Row,
    interest: Table,
    slopes: Table,
    tried: Table,
    explore_alpha: Reals,
    explore_gamma: Reals,
    crossing_width: Reals,
    crossing_horizon: Reals,
    kappa: Reals,
    penalty: Reals,
    guarded: Reals,
) -> Reals:
    """Q learns the task, but actions are greedy in `interest`, the value of the exploration reward."""
    zero, first = full(crossing_width, 0.0), lesson.observation * len(q)
    get_row(table, lesson.observation, q)
    for action in range(len(q)):  # as it was before the update
        q[action] = where(lesson.action == action, lesson.old, q[action])
    ties = epsilon_greedy(q, zero, weights)
    cell, best = first + lesson.action, first + sample(weights, draw(dice, zero == 0.0, zero) * ties, first)

    limits = crossing_width, crossing_horizon, kappa, penalty
    reward = crossing_reward(greatest(q) - lesson.old, get(slopes, cell), get(slopes, best), guarded > 0.0, limits)
    reward = where(get(tried, cell) * get(tried, best) == 0.0, 1.0, reward)
    put(slopes, cell, lesson.new - lesson.old)
    put(tried, cell, zero + 1.0)
    values = new_row(zero, q)
    get_row(table, lesson.next, values)
    get_row(interest, lesson.next, q)
    keep_legal(values, q)
    old = get(interest, cell)
    put(interest, cell, td_update(old, explore_alpha, td_error(old, reward, explore_gamma, greatest(q))))

    known, all_known = new_row(zero, q), zero + 1.0
    get_row(interest, lesson.next, q)
    get_row(tried, lesson.next, known)
    for action in range(len(q)):
        all_known = all_known * where(is_legal(values, action), known[action], 1.0)
    for action in range(len(q)):
        q[action] = where((guarded > 0.0) & (all_known == 0.0), one_where(known[action] == 0.0, zero), q[action])
    keep_legal(values, q)
    return epsilon_greedy(q, zero, weights)
