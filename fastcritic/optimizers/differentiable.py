"""Critics that are any differentiable function of their parameters."""

import hashlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.features import Transition, distinct_rows, transitions_at
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.optimizers.gradient.ascent import Ascent
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Space, Vector

_PROBE = 1e-3  # large enough for a function that works in float32
_MOST_TRIES = 30
_SLACK = 0.005  # by which a reward may stay above its cap, in units


def transitions(domain: DomainLike) -> list[Transition]:
    """What each weight of the `table` features pays for, in order. Where a transition's fitness can differ,
    this is its first."""
    domain = load_domain(domain)._whole  # the features cover the environments that are held out, too
    examples, _ = distinct_rows(domain.outcomes.state, domain.outcomes.action, domain.outcomes.next_state)
    return list(transitions_at(domain, examples))


class CriticFunction:
    """`rewards(parameters)` gives a reward for each of `transitions(domain)`, or if the search names other features,
    a weight for each. `vjp(parameters, cotangent)` gives the gradient of `cotangent @ rewards(parameters)`.

    Every search begins at `start`, and leaves the parameters of its answer in `found`.
    """

    def __init__(
        self, start: ArrayLike, rewards: Callable[[Vector], ArrayLike], vjp: Callable[[Vector, Vector], ArrayLike]
    ) -> None:
        self.start = _checked("start", start, np.shape(start))
        self.found: Vector | None = None
        self._rewards, self._vjp = rewards, vjp

    def rewards(self, parameters: Vector) -> Vector:
        return _checked("rewards", self._rewards(parameters.copy()), None)

    def vjp(self, parameters: Vector, cotangent: Vector) -> Vector:
        return _checked("vjp", self._vjp(parameters.copy(), cotangent.copy()), self.start.shape)

    def identity(self) -> dict[str, str]:
        """What a results folder records, since files hold no code."""
        rewards = self.rewards(self.start)
        digest = hashlib.sha256(np.concatenate([self.start, rewards, self.vjp(self.start, rewards)], None).tobytes())
        name = getattr(self._rewards, "__qualname__", type(self._rewards).__name__)
        return {"name": name, "fingerprint": digest.hexdigest()[:16]}

    def check(self, search: Search, space: Space) -> None:
        if search.start or search.constraints.restrict_weights or search.constraints.tune:
            raise InputError("A function decides every reward, so it cannot go with start, bounds, fixed or tune.")
        shape = (len(space.features.names),)
        self.vjp(
            self.start, _checked(f"rewards, on the {space.feature_set} features,", self.rewards(self.start), shape)
        )


def _checked(name: str, values: ArrayLike, shape: tuple[int, ...] | None) -> Vector:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError):
        raise InputError(f"The function's {name} should be one array of numbers.") from None
    if shape not in (None, array.shape):
        raise InputError(f"The function's {name} should have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"The function's {name} should be finite, but holds {array[~np.isfinite(array)][0]}.")
    return array


class FunctionAscent(Ascent):
    """The same rules, each pulled back to the parameters. A move's size is still its largest change of a reward."""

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
            parameters = self._under(self._along(parameters, direction[run], self.step), caps[run])
            push = escape[run] / self.unit
            self.parameters[run] = self._along(parameters, push, abs(push).max())
        self.vectors = np.array([self.function.rewards(each) for each in self.parameters])

    def choose(self, run: int) -> None:
        self.function.found = self.parameters[run]

    def _along(self, parameters: Vector, direction: Vector, size: float) -> Vector:
        """Up the gradient of `direction @ rewards`, until some reward has moved by about `size` units."""
        if not direction.any() or not (way := self.function.vjp(parameters, direction / self.unit)).any():
            return parameters
        before = self.function.rewards(parameters)

        def change(move: Vector) -> float:
            return float((abs(self.function.rewards(parameters + move) - before) / self.unit).max())

        probe = way / abs(way).max() * _PROBE * max(abs(parameters).max(), 1)
        move = probe * min(size / (change(probe) or size), 10 / _PROBE)  # a saturated function is not chased
        for _ in range(_MOST_TRIES):
            if change(move) < 2 * size:
                return parameters + move
            move /= 2
        return parameters

    def _under(self, parameters: Vector, caps: Vector) -> Vector:
        for _ in range(_MOST_TRIES):
            excess = np.maximum(self.function.rewards(parameters) - caps, 0) / self.unit
            if excess.max() < _SLACK:
                break
            parameters = self._along(parameters, -excess, excess.max())
        return parameters
