"""Gradient ascent on the parameters of a `CriticFunction`."""

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.optimizers.differentiable import CriticFunction, checked_array
from fastcritic.optimizers.gradient.ascent import Ascent
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Space, Vector

_PROBE = 1e-3  # large enough for a function that works in float32
_MOST_TRIES = 30
_SLACK = 0.005  # by which a reward may stay above its cap, in units


def check_function(function: CriticFunction, search: Search, space: Space) -> None:
    """Refuse a function whose results have the wrong shape, or a search that restricts what it pays."""
    if search.start or search.constraints.restrict_weights or search.constraints.tune:
        raise InputError("A function decides every reward, so it cannot go with start, bounds, fixed or tune.")
    name, shape = f"rewards, on the {space.feature_set} features,", (len(space.features.names),)
    function.vjp(function.start, checked_array(name, function.rewards(function.start), shape))


class FunctionAscent(Ascent):
    """The update of `Ascent`, pulled back to the parameters. A step's size is still its largest change of a reward."""

    def __init__(
        self, function: CriticFunction, search: Search, space: Space, runs: int, step: float, escapes: bool
    ) -> None:
        super().__init__(search, space, runs, step, escapes)
        self.function, self.parameters = function, [function.start] * runs
        self.vectors = np.tile(function.rewards(function.start), (runs, 1))
        # Rewards share parameters, so to cap one that has yet to be seen with fitness would hold down those that have.
        self.cap[(space.features.fitness != 0) @ abs(space.features.matrix) > 0] = np.inf

    def move(self, direction: Vector, caps: Vector, escape: Vector) -> None:
        for run, parameters in enumerate(self.parameters):
            parameters = self._capped(self._ascended(parameters, direction[run], self.step), caps[run])
            penalty = escape[run] / self.unit
            self.parameters[run] = self._ascended(parameters, penalty, abs(penalty).max())
        self.vectors = np.array([self.function.rewards(each) for each in self.parameters])

    def choose(self, run: int) -> None:
        self.function.found = self.parameters[run]

    def _ascended(self, parameters: Vector, direction: Vector, size: float) -> Vector:
        """The parameters moved up the gradient of `direction @ rewards`, until a reward has changed by `size` units."""
        if not direction.any() or not (gradient := self.function.vjp(parameters, direction / self.unit)).any():
            return parameters
        before = self.function.rewards(parameters)

        def change(move: Vector) -> float:
            return float((abs(self.function.rewards(parameters + move) - before) / self.unit).max())

        probe = gradient / abs(gradient).max() * _PROBE * max(abs(parameters).max(), 1)
        move = probe * min(size / (change(probe) or size), 10 / _PROBE)  # a saturated function is not chased
        for _ in range(_MOST_TRIES):
            if change(move) < 2 * size:
                return parameters + move
            move /= 2
        return parameters

    def _capped(self, parameters: Vector, caps: Vector) -> Vector:
        """The parameters moved until no reward is much above its cap."""
        for _ in range(_MOST_TRIES):
            excess = np.maximum(self.function.rewards(parameters) - caps, 0) / self.unit
            if excess.max() < _SLACK:
                break
            parameters = self._ascended(parameters, -excess, excess.max())
        return parameters
