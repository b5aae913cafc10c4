"""A copy of a Gymnasium environment that can be run without a trace in the original, its files or its window."""

import contextlib
import copy
import logging
import random
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import MagicMock

import numpy as np

from fastcritic._support.errors import InputError


def layers_of(env: Any) -> list[Any]:
    """The environment, and then its wrappers from the inside out."""
    return [env] if env is env.unwrapped else [*layers_of(env.env), env]


def time_limit_of(env: Any) -> int | None:
    """The shortest limit of any `TimeLimit` around the environment."""
    from gymnasium.wrappers import TimeLimit

    return min((layer._max_episode_steps for layer in layers_of(env) if isinstance(layer, TimeLimit)), default=None)


def range_of(space: Any) -> range:
    """The values of a Discrete space."""
    return range(int(space.start), int(space.start + space.n))


def legal_now(env: Any, info: dict[str, Any], actions: range) -> list[int]:
    """The actions that `info["action_mask"]` or a method `action_masks` allows. By default, all."""
    mask = info.get("action_mask")
    for layer in layers_of(env) if mask is None else ():
        mask = layer.action_masks() if hasattr(layer, "action_masks") else mask
    if mask is None:
        return list(actions)
    if np.shape(mask) != (len(actions),) or not np.any(mask):
        raise InputError(f"Its action mask should allow at least one of {len(actions)} actions, but is {mask!r:.60}.")
    return [action for action, allowed in zip(actions, mask, strict=True) if allowed]


def try_step(env: Any, action: Any) -> tuple[Any, ...]:
    """`env.step`, with any failure as an `InputError`."""
    try:
        observation, reward, terminated, truncated, info = env.step(action)
    except Exception as error:
        raise InputError(
            f"Its step failed on action {action}: {type(error).__name__}: {error}. Mend that; or if the action is "
            'illegal there, say so in info["action_mask"].'
        ) from error
    return observation, reward, terminated, truncated, info


def try_reset(env: Any, seed: int | None) -> tuple[Any, Any]:
    """`env.reset`, with any failure as an `InputError`."""
    try:
        observation, info = env.reset(seed=seed)
    except Exception as error:
        raise InputError(f"Its reset failed: {type(error).__name__}: {error}. Mend that.") from error
    return observation, info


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
