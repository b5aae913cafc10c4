"""Summing the returns of episodes, each with a weight that is fixed before the episode begins.

No agent can then gain by choosing when to stop, or how long to take. In a life of so many episodes, each has weight 1.
In a life of so many steps, each step counts for the first episode that begins at or after it, and the learner lives
on until that episode is over.
"""

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lane_state import LaneState
from fastcritic.kernels.layout import Group, Lifespan, LifetimeArrays, Records, lifetime_numbers, nth_group, read, write
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, minimum, where
from fastcritic.kernels.simd.memory import new_row, scatter_rows
from fastcritic.kernels.simd.types import Array, Ints, Reals


@inline
def is_scored(lives: LifetimeArrays, group: Group) -> Ints:
    """1 in the lanes whose present episode still counts, and otherwise 0."""
    return where(read(lives.sums, layout.WEIGHT, group) > 0.0, full(group.lane, 1), 0)


@inline
def _add_return(
    lives: LifetimeArrays, group: Group, span: Lifespan, taken: int, earned: Reals, nan_guard: Reals
) -> None:
    """For the lanes whose episode ended with step number `taken`, and whose life has `earned` so much."""
    sums = lives.sums
    weight, weighed = read(sums, layout.WEIGHT, group), read(sums, layout.WEIGHED, group)
    ended = (read(lives.state, layout.EPISODE_START, group) == taken) & (weight > 0.0)
    before, score = read(sums, layout.EARNED_BEFORE, group), read(sums, layout.RETURNS, group)
    write(sums, layout.RETURNS, group, where(ended, score + weight * (earned - before) + nan_guard, score))
    write(sums, layout.EARNED_BEFORE, group, where(ended, earned, before))
    if span.episodes:
        reached = minimum(weighed + 1.0, span.episodes)
        write(sums, layout.LIVED, group, where(ended, taken, read(sums, layout.LIVED, group)))
    else:
        reached = full(weighed, min(taken + 1, span.steps))
    write(sums, layout.WEIGHT, group, where(ended, reached - weighed, weight))
    write(sums, layout.WEIGHED, group, where(ended, reached, weighed))


@inline
def _note_returns(curves: Array, lives: LifetimeArrays, group: Group, episode: Reals, n_episodes: int) -> None:
    """Write the sum so far at the point of the curve that `episode`, counted from 1, belongs to."""
    point = convert((episode * curves.shape[0] - 0.5) / n_episodes, group.lane)
    entry = new_row(episode, 1)
    entry[0] = read(lives.sums, layout.RETURNS, group)
    scatter_rows(curves, point * curves.shape[1] + lifetime_numbers(group), (entry,))


@inline
def sum_returns(
    span: Lifespan, lives: LifetimeArrays, records: Records, first: Group, n_groups: int, lanes: LaneState, taken: int
) -> bool:
    """For all groups, after a step that ended an episode. Returns whether any lane has an episode left that counts."""
    any_left = full(first.lane, 0)
    for at in range(n_groups):
        group, totals = nth_group(first, at), lanes.totals[at]
        episode = read(lives.sums, layout.WEIGHED, group)
        _add_return(lives, group, span, taken, totals.fitness, convert(totals.nan_guard, totals.fitness))
        if len(records.episode_totals):
            _note_returns(records.episode_totals, lives, group, episode, span.episodes)
        lanes.alive[at] = is_scored(lives, group)
        any_left |= lanes.alive[at]
    return any_lane(any_left > 0)
