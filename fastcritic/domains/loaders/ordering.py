"""One order for a table's labels and outcomes, whatever the order of its rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.tabulate import Listing

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DIGITS = re.compile(r"[0-9]+")


def _natural(label: Any) -> tuple[Any, ...]:
    """A sort key: numbers by value, then text, with s2 before s10. The last two entries break ties."""
    text = str(label)
    if _NUMBER.fullmatch(text):
        return "", float(text), text, type(label).__name__
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text.casefold()), np.inf, text, type(label).__name__


def sorted_labels(labels: Sequence[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """Distinct labels in natural order, and the place that each has there."""
    keys = list(map(_natural, labels))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [labels[index] for index in order], np.argsort(order)


def sorted_rows(listing: Listing, event: NDArray[np.int64], rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Some rows of a listing by state, action and next state, and then by their other columns."""
    state, action, next_state = listing.state[rows], listing.action[rows], listing.next_state[rows]
    key = (state * (action.max() + 1) + action) * (next_state.max() + 1) + next_state
    order = np.argsort(key, kind="stable")
    rows, key = rows[order], key[order]
    same = key[1:] == key[:-1]
    tied = np.append(same, False) | np.append(False, same)  # few, as a rule, and a sort by many columns is slow
    others = [column[rows[tied]] for column in (event, listing.terminated, listing.probability, listing.fitness)]
    rows[tied] = rows[tied][np.lexsort([*others, key[tied]])]
    return rows
