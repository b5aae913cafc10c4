"""Outcomes too rare for one draw of 32 bits: it also picks the action, which leaves too few values for them.

In a row that has any, one entry stands for them all, with some of the likeliest outcome's chance to make it common.
It leads to a further row, which a fresh draw picks from, and which may in turn lead to another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.mdp import RARE

_LEAST_REDRAW = 2.0**-12  # the chance of going on to the further row
_NEVER = 1e-24  # no simulation takes enough steps to meet a chance below this


class Rows(NamedTuple):
    """Distributions over outcomes, end to end."""

    start: NDArray[np.int64]  # each row's first entry, and then their number
    probability: NDArray[np.float64]
    outcome: NDArray[np.int64]
    further: NDArray[np.int64]  # by entry: the row to draw from in its place, or -1
    origin: NDArray[np.int64]  # by row: the first row of its chain


def with_further_rows(start: NDArray[np.int64], probability: NDArray[np.float64]) -> Rows:
    """The same rows, in which no chance is rare, and after them the further ones."""
    size, n_rows = len(probability), len(start) - 1
    level = Rows(start, probability, np.arange(size), np.full(size, -1), np.arange(n_rows))
    if not ((probability < RARE) & (probability > 0)).any():
        return level
    levels, level = [], level._replace(probability=np.where(probability < _NEVER, 0.0, probability))
    while len(level.origin):
        levels.append(level)
        level = _split_off(level, n_rows)
        n_rows += len(level.origin)
    widths = np.concatenate([np.diff(each.start) for each in levels])
    return Rows(np.append(0, np.cumsum(widths)), *map(np.concatenate, list(zip(*levels, strict=True))[1:]))


def _split_off(rows: Rows, first_number: int) -> Rows:
    """The further rows of `rows`, which are changed in place to lead to them."""
    chance, widths = rows.probability, np.diff(rows.start)
    row = np.repeat(np.arange(len(widths)), widths)
    # In a very wide row, every outcome might be rare. Those below half the mean are at most half of the row's chance.
    rare = np.flatnonzero((chance > 0) & (chance < np.minimum(RARE, 0.5 / widths)[row]))
    split, firsts, counts = np.unique(row[rare], return_index=True, return_counts=True)
    tops = np.flatnonzero(chance == np.maximum.reduceat(chance, rows.start[:-1])[row])
    top = tops[np.searchsorted(row[tops], split)]
    lent = np.minimum(_LEAST_REDRAW, chance[top] / 2)
    redraw = lent + np.bincount(row[rare], chance[rare], len(widths))[split]

    further = Rows(
        start=np.append(0, np.cumsum(counts + 1)),
        probability=np.insert(chance[rare], firsts, lent) / np.repeat(redraw, counts + 1),
        outcome=rows.outcome[np.insert(rare, firsts, top)],
        further=np.full(len(rare) + len(split), -1),
        origin=rows.origin[split],
    )
    chance[rare] = 0.0
    chance[top] -= lent
    chance[rare[firsts]], rows.further[rare[firsts]] = redraw, first_number + np.arange(len(split))
    return further
