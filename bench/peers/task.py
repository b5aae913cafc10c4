"""What every peer is given: plain dense tables. Nothing here imports fastcritic, so a peer's memory is its own."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Runner: TypeAlias = Callable[[int], NDArray[Any]]  # from a seed to each lifetime's fitness


class Task(NamedTuple):
    """Tables are (environment, state, action, outcome). Lifetime i lives in environment i modulo their number."""

    domain: str
    critic: str
    threshold: NDArray[np.float64]  # the chance of this outcome or an earlier one
    successor: NDArray[np.int32]  # -1 is a jump to any of `starts`
    reward: NDArray[np.float64]
    fitness: NDArray[np.float64]
    starts: NDArray[np.int32]  # equally likely
    alpha: float
    gamma: float
    tau: float
