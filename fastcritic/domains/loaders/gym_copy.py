"""A copy of a Gymnasium environment that can be run without a trace in the original, its files or its window."""

import contextlib
import copy
import logging
import random
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import MagicMock

import numpy as np


def layers_of(env: Any) -> list[Any]:
    """The environment, and then its wrappers from the inside out."""
    return [env] if env is env.unwrapped else [*layers_of(env.env), env]


def silent_copy(env: Any, wanted: Callable[[Any], bool] = lambda wrapper: True) -> Any:
    """A copy of `env` that does not render, with the `wanted` wrappers except those that only draw or reset."""
    from gymnasium import wrappers

    idle = wrappers.Autoreset, wrappers.HumanRendering, wrappers.RecordVideo, wrappers.RenderCollection
    copies: dict[int, Any] = {}  # by the id of the original, as deepcopy keeps them
    kept: list[Any] = []
    for layer in layers_of(env):
        if not kept or (wanted(layer) and not isinstance(layer, idle)):
            kept.append(layer)
            outermost = object.__new__(type(layer))
        copies[id(layer)] = outermost
    for layer in kept:
        vars(copies[id(layer)]).update({name: _copied(value, copies) for name, value in vars(layer).items()})
    outermost.unwrapped.render_mode = None
    return outermost


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """A deep copy. What reaches outside, such as a file, a window or a logger, becomes a mock."""
    if isinstance(value, logging.Logger | logging.LoggerAdapter):  # whose copy would be the same logger
        return MagicMock()
    sound = len(copies)
    try:
        return copy.deepcopy(value, copies)
    except Exception:  # each kind of object refuses with an error of its own
        for half_made in list(copies)[sound:]:
            del copies[half_made]
        return MagicMock()


@contextlib.contextmanager
def global_random_state_kept() -> Iterator[None]:
    """Restore Python's and NumPy's global generators afterwards, as an environment may draw from or seed them."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
