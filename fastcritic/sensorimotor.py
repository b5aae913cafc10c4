"""A user's own robot, for the experiments on curiosity and homeokinesis."""

import itertools
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.validation import Settings, Whole
from fastcritic.kernels.codegen.digest import source_digest

__all__ = ["Robot"]

MAX_CHANNELS = 256
MAX_MAGNITUDE = 1e100  # of a motor or a sensor, whose square must stay finite
ChannelCount = Annotated[Whole, Field(ge=1, le=MAX_CHANNELS)]


class Robot(Settings):
    """A sensorimotor function and its shape.

    Args:
        step: `step(motors, state, rng)` gives the next sensors. It may change `state` in place, and draw from `rng`,
            a NumPy generator of the lifetime's own. If it is compiled by `numba.njit`, so is the loop around it.
        motors: (low, high) for each motor. Homeokinesis spreads its range of -1 to 1 over them.
        sensors: How many there are.
        state: What `state` holds at the start of a lifetime.
        resets: Whether a step is independent of the one before it. Curiosity then predicts from the motors alone.
        primitives: (first, last) for each run of motors that half of curiosity's candidates leave unused, at -1.
        activities: `activities(motors, sensors)`, given a row for each step, maps names to a mask over the steps.
            Curiosity reports the time spent on each, and its test error on each.
        name: What stored settings call the robot.
    """

    step: Callable[..., Any]
    motors: tuple[tuple[float, float], ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    sensors: ChannelCount
    state: tuple[float, ...] = ()
    resets: bool = False
    primitives: tuple[tuple[int, int], ...] = ()
    activities: Callable[[NDArray[np.float64], NDArray[np.float64]], Mapping[str, NDArray[np.bool_]]] | None = None
    name: str = "robot"

    def __init__(self, step: Any, **settings: Any) -> None:
        super().__init__(step=step, **settings)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if any(not -MAX_MAGNITUDE < low <= high < MAX_MAGNITUDE for low, high in self.motors):
            raise ValueError(f"Each motor needs (low, high), in that order and within {MAX_MAGNITUDE:g}.")
        runs = [(-1, -1), *self.primitives, (len(self.motors), len(self.motors))]
        if not all(before < first <= last for (_, before), (first, last) in itertools.pairwise(runs)):
            raise ValueError("primitives should be (first, last) numbers of motors, in order and not overlapping.")
        return self

    def to_data(self) -> Any:
        """Identify the robot in a stored run.

        Returns:
            Its settings as plain data, with a hash of its functions' source.
        """
        functions = [getattr(each, "py_func", each) for each in (self.step, self.activities)]
        return self.model_dump(exclude={"step", "activities"}) | {"source": source_digest(*functions)}
