"""How a simulator moves: its `Dynamics` makes a `World` for each group of lifetimes."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.kernels.compiler import held_interrupt
from fastcritic.kernels.simulators.frame import ACTION, OF_WORLD, Rows, WorldCallback


class Spaces(NamedTuple):
    """The sizes of what a world and a learner tell each other."""

    n_variables: int
    n_actions: int  # discrete ones, or 0
    bounds: tuple[tuple[float, float], ...] = ()  # of each part of a continuous action
    n_own: int = 0  # rows that the world keeps for itself
    own_are_inputs: bool = False  # whether networks are fed those, and not the variables

    @property
    def rows(self) -> Rows:
        """The layout of the frame."""
        sizes = ACTION + max(len(self.bounds), 1), self.n_variables, self.n_own, self.n_actions, self.n_variables
        return Rows(*np.cumsum(sizes).tolist())

    @property
    def inputs(self) -> range:
        """The rows that networks are fed."""
        rows = self.rows
        return range(rows.own, rows.legal) if self.own_are_inputs else range(rows.after, rows.own)


class World:
    """What a kernel calls to step some lifetimes: the function at `address`. See `kernels/simulators/frame.py`."""

    def __init__(self, address: int, failure: Callable[[], BaseException] = RuntimeError) -> None:
        self.address, self.failure = address, failure  # the latter says why a call failed
        self.warning = ""

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *_: object) -> None:
        pass


class PythonWorld(World, ABC):
    """A world of one lifetime, which kernels call back into Python to step. `column` is its lane of the frame."""

    def __init__(self, frame: NDArray[np.float64], counters: NDArray[np.uint64], spaces: Spaces) -> None:
        self.column, self.rows, self.seed = frame[:, 0], spaces.rows, int(counters[OF_WORLD, 0])
        self._callback = WorldCallback(self._call)
        super().__init__(ctypes.cast(self._callback, ctypes.c_void_p).value or 0)

    def _call(self, _frame: int, _counters: int, _lifetimes: int, resetting: int) -> int:
        try:
            held_interrupt.check()
            self.reset() if resetting else self.step()
        except BaseException as error:  # which could not pass through compiled code
            self.failure = lambda error=error: error  # type: ignore[misc]
            return 1
        return 0

    def __exit__(self, *_: object) -> None:
        del self._callback  # a cycle, which would keep the frame

    @abstractmethod
    def reset(self) -> None:
        """Begin an episode."""

    @abstractmethod
    def step(self) -> None:
        """Carry out the column's action."""


class Dynamics(ABC):
    """A simulator's equations, wherever they are written."""

    spaces: Spaces
    digest: str  # a hash of all that its steps depend on
    is_compiled: bool

    @abstractmethod
    def world(
        self, frame: NDArray[np.float64], counters: NDArray[np.uint64], environments: Sequence[Mapping[str, float]]
    ) -> World:
        """A world on these arrays, with a lifetime for each of `environments`: up to 8 if compiled, and otherwise 1."""
