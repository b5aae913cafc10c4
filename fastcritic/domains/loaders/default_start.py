"""Where life starts in a table that does not say, judged by its names and its graph alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcritic.domains.finite.solvers.models import strong_components
from fastcritic.domains.finite.tabulate import Listing

_NAMES = {"start": 0, "initial": 1, "0": 2, "0.0": 2}  # the lowest is preferred


def named_starts(states: Sequence[Any]) -> list[int]:
    """The states that are called as a start would be, best first."""
    rank = {index: _NAMES[name] for index, name in enumerate(map(str.lower, map(str, states))) if name in _NAMES}
    return sorted(rank, key=rank.__getitem__)


def default_start(listing: Listing, n_states: int, named: Sequence[int]) -> int:
    """One of `named` that has a way out, or else the first state of a part of the world that no other part leads to."""
    moves = (listing.probability > 0) & (listing.state != listing.next_state)
    source, target, ends = listing.state[moves], listing.next_state[moves], listing.terminated[moves]
    has_way_out = np.bincount(source, minlength=n_states) > 0
    for state in named:
        if has_way_out[state]:
            return state
    if not len(source):
        return int(listing.state.min())
    n_parts, part = strong_components(source[~ends], target[~ends], n_states)
    crosses = part[source] != part[target]
    # A terminal step may name the next episode's start, so it counts as a way in only where that leaves a choice.
    entered, ended_in = (np.bincount(part[target[crosses & kind]], minlength=n_parts) > 0 for kind in (~ends, ends))
    roots = np.flatnonzero(has_way_out & ~entered[part])
    return int(roots[np.argmin(ended_in[part[roots]])])
