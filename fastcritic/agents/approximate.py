"""What the learners without a table share. Their equations are in `kernels/simulators`."""

import itertools
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Whole
from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Alpha, ends
from fastcritic.kernels.codegen.parts import LearningRule

Size = Annotated[Whole, Field(ge=1, le=10**8)]


def _widths(value: Any) -> Any:
    """Text such as 64,64 is a list."""
    if isinstance(value, str):
        return value.strip("[]() ").replace(",", " ").split()
    return [value] if isinstance(value, int) else value


class Approximator(Agent):
    """A learner that approximates its values from the state variables."""

    precision: ClassVar[str] = "auto"  # type: ignore[misc, assignment]

    @property
    def rule(self) -> LearningRule:
        raise InputError(f"This needs a learner with a table, such as expected-sarsa, and {self.name} has none.")


class NetworkLearner(Approximator):
    """A learner that trains fully connected networks with Adam. Settings are named as in Stable-Baselines3.

    Attributes:
        learning_rate: Adam's, or a schedule.
        net_arch: The widths of the hidden layers.
        norm_obs: Standardize observations by their running moments, as `VecNormalize` does.
        norm_reward: Divide rewards by the running deviation of the return, likewise.
    """

    alpha: ClassVar[float] = 0.0  # type: ignore[misc]
    initial_q: ClassVar[float] = 0.0  # type: ignore[misc]
    _haste: ClassVar[float] = 1.0  # a further factor on a hastened learner's rate
    learning_rate: Alpha
    net_arch: Annotated[tuple[Annotated[Whole, Field(ge=1, le=2048)], ...], BeforeValidator(_widths)] = Field(
        default=(64, 64), max_length=8
    )
    norm_obs: bool = False
    norm_reward: bool = False

    def hastened(self, factor: int) -> Self:
        """A smaller learner that learns about as much as this one, in a shorter life.

        Args:
            factor: How many times as short that life is.

        Returns:
            The learner that a search screens rewards with.
        """
        rate = min(max(ends(self.learning_rate)) * factor * self._haste, 0.01)
        return self.replace(learning_rate=rate, net_arch=[min(width, 32) for width in self.net_arch[:2]])

    @property
    def n_weights(self) -> int:
        """About how many one network has."""
        return 256 + sum(first * second for first, second in itertools.pairwise((4, *self.net_arch, 4)))
