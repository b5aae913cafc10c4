"""Summing the returns of episodes, each with a weight that is fixed before the episode begins.

No agent can then gain by choosing when to stop, or how long to take. In a life of so many episodes, each has weight 1.
In a life of so many steps, each step counts for the first episode that begins at or after it, and the learner lives
on until that episode is over.
"""

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, Lifespan, Lives, read, write
from fastcritic.kernels.simd import Array, Ints, Reals, convert, full, minimum, new_row, scatter_rows, where


@inline
def is_scored(lives: Lives, group: Group) -> Ints:
    """1 in the lanes whose present episode still counts, and otherwise 0."""
    return where(read(lives.sums, layout.WEIGHT, group) > 0.0, full(group.lane, 1), 0)


@inline
def add_return(lives: Lives, group: Group, span: Lifespan, taken: int, earned: Reals, nan_guard: Reals) -> None:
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
def note_returns(curves: Array, lives: Lives, group: Group, episode: Reals, n_episodes: int) -> None:
    """Write the sum so far at the point of the curve that `episode`, counted from 1, belongs to."""
    point = convert((episode * curves.shape[0] - 0.5) / n_episodes, group.lane)
    entry = new_row(episode, 1)
    entry[0] = read(lives.sums, layout.RETURNS, group)
    scatter_rows(curves, point * curves.shape[1] + group.lane + (group.first - group.first_lane), (entry,))
