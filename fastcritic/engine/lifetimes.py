"""What the engine is asked to record, and what it returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Recording(NamedTuple):
    """What to keep of each lifetime, beside its fitness."""

    curve_points: int = 0
    visits: bool = False
    q: bool = False
    trajectory: bool = False
    events: bool = False
    last_steps: int = 0  # in a simulator, keep only so many of a trajectory


@dataclass
class Lifetimes:
    """One entry a lifetime, cohort after cohort. What was not recorded is empty."""

    fitness: NDArray[np.float64]  # by the domain's objective; NaN where Q stopped being finite
    environment: NDArray[np.int64]
    episodes: NDArray[np.int64]  # finished, by a terminal step, a jump or the time limit
    steps: NDArray[np.int64]
    curves: NDArray[np.float64]  # (lifetime, point): fitness so far, at `curve_steps` of the steps or the episodes
    events: NDArray[np.int64]  # (lifetime, event): counts, in the order of the lifetime's own `domain.events`
    visits: list[Any]  # steps taken from each state
    q: list[Any]  # (observation, action), at the end; -inf for an illegal action
    trajectories: list[Any]  # each step's outcome, an index into the environment's tables; or its `trace_columns`

    def fill(self, first: int, part: "Lifetimes") -> None:
        """Copy in some lifetimes, from the position `first` on."""
        own = slice(first, first + len(part.fitness))
        self.events[own, : part.events.shape[1]] = part.events
        for name, values in vars(part).items():
            if name != "events" and len(values):
                getattr(self, name)[own] = values


def curve_steps(steps: int, points: int) -> NDArray[np.int64]:
    """So many evenly spaced steps, the last at the end of life."""
    return np.arange(1, points + 1) * steps // max(points, 1)
