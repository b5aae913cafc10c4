"""Attempts at self-chosen goals. Each goal is an option paid for coming closer, and every step teaches all of them."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_greedy, draw_uniform, draw_weighted
from fastcritic.experiments.kernels.sampling import Sampler, draw_start, sample_outcome
from fastcritic.experiments.skills.kernels.options import Skills, best_value, choose, learn
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

PROGRESS, INCOMPETENCE, COMPETENCE, RANDOM = range(4)
_NEARLY_ZERO = 1e-6


class CompetenceParams(NamedTuple):
    """The settings that the kernel reads."""

    drive: int
    random_share: float
    alpha: float
    gamma: float
    epsilon: float
    timeout: int


class GoalState(NamedTuple):
    """The goals, how recent attempts at each ended, and the log of all attempts."""

    distance: Array  # (state, goal): 0 where the goal is met
    tries: Array  # by goal
    misses: Array  # (goal, slot): a ring of the distances at which the latest attempts ended
    interest: Array  # by goal
    weights: Array  # scratch
    chosen: Array  # by attempt
    missed_by: Array  # by attempt


@inline
def _mean_miss(goals: GoalState, goal: int, begin: int, end: int) -> float:
    total = 0.0
    for attempt in range(begin, end):
        total += goals.misses[goal, attempt % goals.misses.shape[1]]
    return total / (end - begin)


@inline
def _interest(goals: GoalState, drive: int, goal: int) -> float:
    """A goal's intrinsic reward under a drive (Oudeyer and Kaplan 2007), floored at 0."""
    end = goals.tries[goal]
    size = min(end, goals.misses.shape[1])
    if drive == PROGRESS:
        half = size // 2
        if half == 0:
            return 0.0
        return max(0.0, _mean_miss(goals, goal, end - 2 * half, end - half) - _mean_miss(goals, goal, end - half, end))
    miss = _mean_miss(goals, goal, end - size, end)
    return miss if drive == INCOMPETENCE else 1.0 / (miss + _NEARLY_ZERO)


@inline
def _choose_goal(goals: GoalState, params: CompetenceParams, stream: Array) -> int:
    """The next goal: an untried one first, then in proportion to interest, or at random if no goal has any."""
    n_goals, normalizer = len(goals.interest), 0.0
    for goal in range(n_goals):
        normalizer += goals.interest[goal]
    at_random = draw_uniform(stream) < params.random_share or params.drive == RANDOM or normalizer == 0
    if at_random or normalizer == math.inf:
        return draw_greedy(stream, goals.interest, n_goals, 1.0 if at_random else 0.0, goals.weights)
    return draw_weighted(stream, goals.interest, n_goals, normalizer)


@kernel
def attempt_goals(
    sampler: Sampler, skills: Skills, goals: GoalState, params: CompetenceParams, span: tuple[int, int], stream: Array
) -> None:
    """Make the attempts in `span`, and log each in `goals`."""
    for attempt in range(*span):
        goal, state = _choose_goal(goals, params, stream), draw_start(sampler, stream)
        for _ in range(params.timeout):
            if goals.distance[state, goal] == 0:
                break
            action = choose(skills, goal, state, params.epsilon, 0, stream)
            outcome = sample_outcome(sampler, state, action, stream)
            ended, after = sampler.ends[outcome], sampler.next_state[outcome]
            after = state if after < 0 else after  # a jump to a start state ends the attempt where it stands
            for other in range(len(goals.interest)):
                left = goals.distance[after, other]
                next_value = 0.0 if left == 0 or ended else best_value(skills, other, after)
                closer = goals.distance[state, other] - left
                learn(skills, other, state, action, params.alpha, closer, params.gamma, next_value)
            state = after
            if ended:
                break
        goals.chosen[attempt], goals.missed_by[attempt] = goal, goals.distance[state, goal]
        goals.misses[goal, goals.tries[goal] % goals.misses.shape[1]] = goals.distance[state, goal]
        goals.tries[goal] += 1
        goals.interest[goal] = _interest(goals, params.drive, goal)
