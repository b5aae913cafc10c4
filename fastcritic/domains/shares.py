"""Weights of environments, as the deck from which a round of lifetimes is dealt."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError

_RELATIVE, _ABSOLUTE = 0.002, 1e-4  # how far a share may be rounded: 0.333 and 0.667 make a round of 3
_LARGEST_ROUND = 20_000


def deck_of(weights: Sequence[float], n_environments: int) -> NDArray[np.int64]:
    """The shortest list of environments in which each has its share."""
    if not len(weights):
        return np.arange(n_environments)
    try:
        shares = np.array(weights, float)
    except (TypeError, ValueError):
        shares = np.empty(0)
    if shares.shape != (n_environments,) or not (np.isfinite(shares) & (shares > 0)).all():
        raise InputError(f"weights should be {n_environments} numbers above 0, not {weights!r:.80}.")
    shares /= shares.sum()
    allowed = np.maximum(_RELATIVE * shares, np.minimum(_ABSOLUTE, shares / 20))
    for size in range(n_environments, max(_LARGEST_ROUND, n_environments) + 1):
        counts = np.rint(shares * size)
        if (abs(counts - shares * counts.sum()) < allowed * counts.sum()).all():
            return np.repeat(np.arange(n_environments), counts.astype(np.int64))
    raise InputError(
        f"The weights do not fit a round of {_LARGEST_ROUND:,} lifetimes: round them, or leave out the smallest."
    )
