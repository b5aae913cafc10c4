"""Short phrases for what a source left unsaid, which `Domain.inferred` holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SHOWN = 3


def _shortened(items: Sequence[Any], count: int, between: str) -> str:
    shown = between.join(map(str, items[:_SHOWN]))
    return shown if count <= _SHOWN else f"{shown} and {count - _SHOWN:,} more"


def state_names(states: Sequence[Any], numbers: NDArray[np.int64]) -> str:
    """The first few of some states, and a count of the rest."""
    distinct = np.unique(numbers)
    return _shortened([states[number] for number in distinct[:_SHOWN]], len(distinct), ", ") or "none"


def merged(parts: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The assumptions of several environments as one mapping, with differing phrases joined by "or"."""
    found: dict[str, dict[str, None]] = {}
    for part in parts:
        for key, phrase in part.items():
            found.setdefault(key, {})[phrase] = None
    return {key: _shortened(list(phrases), len(phrases), " or ") for key, phrases in found.items()}
