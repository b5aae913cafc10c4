"""Probabilities from a log of sampled steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.tables import distinct_rows
from fastcritic.domains.finite.tabulate import Listing
from fastcritic.domains.phrases import state_names

_THIN = 10  # samples of a state and action


def counted(
    steps: Listing, event: NDArray[np.int64], states: Sequence[Any]
) -> tuple[Listing, NDArray[np.int64], dict[str, str]]:
    """The distinct outcomes with their frequencies, the step that each was first met in, and what to tell the user.

    The `probability` of a step is how often it was seen. A state that the log never leaves ends the episode.
    """
    examples, outcome = distinct_rows(
        steps.state, steps.action, steps.next_state, steps.fitness, steps.terminated, event
    )
    listing, (_, pair) = Listing._make(column[examples] for column in steps), distinct_rows(steps.state, steps.action)
    samples = np.bincount(pair, steps.probability)
    chances = np.bincount(outcome, steps.probability) / samples[pair[examples]]
    stranded = ~listing.terminated & (np.bincount(steps.state, minlength=len(states)) == 0)[listing.next_state]
    inferred = {
        "probabilities": f"counted from {samples.sum():,.0f} steps, at least {samples.min():,.0f} and at the median "
        f"{np.median(samples):,.0f} for a state and action ({(samples < _THIN).mean():.0%} have under {_THIN})"
    }
    if stranded.any():
        inferred["episodes end"] = f"in {state_names(states, listing.next_state[stranded])}, which no step leaves"
    return listing._replace(probability=chances, terminated=listing.terminated | stranded), examples, inferred
