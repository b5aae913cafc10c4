"""Critics that are any differentiable function of their parameters."""

import hashlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastcritic._support.errors import InputError
from fastcritic.domains import DomainLike, Transition, distinct_rows, load_domain
from fastcritic.domains.finite.features import transitions_at
from fastcritic.optimizers.space import Vector

__all__ = ["CriticFunction", "transitions"]


def transitions(domain: DomainLike) -> list[Transition]:
    """The transition that each weight of the `table` features pays for.

    Args:
        domain: A domain, or a name or file that `fc.domain` can load.

    Returns:
        The transitions in the order of the weights. Where the fitness of one can vary, it shows the first.
    """
    domain = load_domain(domain).with_held_out  # the features cover the environments that are held out, too
    examples, _ = distinct_rows(domain.outcomes.state, domain.outcomes.action, domain.outcomes.next_state)
    return list(transitions_at(domain, examples))


class CriticFunction:
    """A critic whose rewards are a differentiable function of some parameters, for the gradient method.

    Args:
        start: The parameters at which every search begins.
        rewards: Maps parameters to a reward for each of `transitions(domain)`, or if the search names other
            features, to a weight for each.
        vjp: Maps (parameters, cotangent) to the gradient of `cotangent @ rewards(parameters)`.

    Attributes:
        found: The parameters of the last search's answer, or None before any search.
    """

    def __init__(
        self, start: ArrayLike, rewards: Callable[[Vector], ArrayLike], vjp: Callable[[Vector, Vector], ArrayLike]
    ) -> None:
        self.start = checked_array("start", start)
        self.found: Vector | None = None
        self._rewards, self._vjp = rewards, vjp

    def rewards(self, parameters: Vector) -> Vector:
        """The function's rewards, checked to be finite.

        Args:
            parameters: An array of the shape of `start`.

        Returns:
            A reward for each transition, or a weight for each feature.
        """
        return checked_array("rewards", self._rewards(parameters.copy()))

    def vjp(self, parameters: Vector, cotangent: Vector) -> Vector:
        """The function's vector-Jacobian product, checked to be finite.

        Args:
            parameters: An array of the shape of `start`.
            cotangent: A number for each reward.

        Returns:
            The gradient of `cotangent @ rewards(parameters)`, in the shape of `start`.
        """
        return checked_array("vjp", self._vjp(parameters.copy(), cotangent.copy()), self.start.shape)

    def identity(self) -> dict[str, str]:
        """What a results folder records in place of the code.

        Returns:
            The function's `name`, and a `fingerprint` of its values and gradient at `start`.
        """
        rewards = self.rewards(self.start)
        digest = hashlib.sha256(np.concatenate([self.start, rewards, self.vjp(self.start, rewards)], None).tobytes())
        name = getattr(self._rewards, "__qualname__", type(self._rewards).__name__)
        return {"name": name, "fingerprint": digest.hexdigest()[:16]}


def checked_array(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Vector:
    """The values as an array of finite floats, of `shape` if that is given. An error calls them `name`."""
    try:
        array = np.array(values, float)
    except (TypeError, ValueError):
        raise InputError(f"The function's {name} should be one array of numbers.") from None
    if shape not in (None, array.shape):
        raise InputError(f"The function's {name} should have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"The function's {name} should be finite, but holds {array[~np.isfinite(array)][0]}.")
    return array
