"""Sarsa(lambda) with tile coding (Sutton 1996). Its equations are in `kernels/simulators/tiles.py`."""

from typing import Annotated

from pydantic import Field

from fastcritic._support.validation import Chance, Whole
from fastcritic.agents.approximate import Approximator


class TileSarsa(Approximator):
    """Epsilon-greedy Sarsa(lambda) with replacing traces, on a tile coding of a simulator's variables.

    Attributes:
        alpha: The step size, which is shared out among the tilings.
        epsilon: The chance of a uniform action.
        trace_decay: Lambda.
        tilings: How many grids lie over the variables, displaced by 1, 3, 5, ... parts of a tile.
        tiles: How many tiles span each variable's range.
    """

    name: str = "tile-sarsa"
    alpha: float = Field(default=0.25, gt=0, le=2)
    epsilon: Chance = 0.02
    trace_decay: Chance = 0.9
    tilings: Annotated[Whole, Field(ge=1, le=256)] = 8
    tiles: Annotated[Whole, Field(ge=1, le=1024)] = 8

    @property
    def updates(self) -> int:
        return self.tilings

    @property
    def trace_rate(self) -> float:
        return self.gamma * self.trace_decay
