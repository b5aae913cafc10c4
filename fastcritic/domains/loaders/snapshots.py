"""Saving and restoring the state of a Gymnasium environment, which is whatever its attributes hold."""

import enum
import hashlib
import io
import logging
import pickle
import random
import types
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from unittest.mock import MagicMock

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.domains.loaders.gym_copy import layers_of
from fastcritic.domains.variables import HASHED, Record

Reducer = Callable[[Any], Any]  # from an object to how to pickle it, or NotImplemented
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_CODE = type, types.FunctionType, types.MethodType, types.ModuleType, enum.Enum, MagicMock, logging.Logger
_NOT_STATE = frozenset({"_np_random_seed", "metadata", "render_mode", "_saved_kwargs", "_ezpickle_args"})
_LONGEST_VARIABLE = 16  # entries


def only_keeps_books(wrapper: Any) -> bool:
    """Whether a wrapper changes nothing that a step does, but for cutting an episode short."""
    names = "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "Monitor"
    return type(wrapper).__name__ in names and type(wrapper).__module__.startswith(("gymnasium.", "stable_baselines3."))


def _is_fixed(value: Any) -> bool:
    """Whether an object is no part of any state, and so is shared by all of them."""
    import gymnasium

    fixed = gymnasium.Space, gymnasium.Env, gymnasium.envs.registration.EnvSpec, *_GENERATORS, *_CODE
    return isinstance(value, fixed)


def attributes(env: Any, ignored: Collection[str]) -> Iterator[tuple[str, Any]]:
    """The attributes that may hold state, of an environment and its wrappers. A wrapper's are named after its class."""
    for layer in layers_of(env):
        prefix = "" if layer is env.unwrapped else f"{type(layer).__name__}_"
        for name, value in () if only_keeps_books(layer) else vars(layer).items():
            if name not in ignored and name not in _NOT_STATE and not _is_fixed(value):
                yield prefix + name, value


def frozen(value: Any, inside: tuple[int, ...] = ()) -> Hashable:
    """A hashable value that is equal for equal contents, whether they are in lists, tuples or arrays."""
    if value is None or type(value) in (int, float, str, bool):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return frozen(value.tolist(), inside)
    if isinstance(value, enum.Enum):
        return value.name
    if id(value) in inside or _is_fixed(value):
        return None
    inside = (*inside, id(value))
    if isinstance(value, set | frozenset):
        return tuple(sorted((frozen(part, inside) for part in value), key=repr))
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        items = (value if isinstance(value, Mapping) else value._asdict()).items()
        return Record({str(name): frozen(part, inside) for name, part in sorted(items, key=lambda item: str(item[0]))})
    if hasattr(value, "__iter__") and hasattr(value, "__len__") and not isinstance(value, str | bytes):
        return tuple(frozen(part, inside) for part in value)
    state = value.__getstate__() if not hasattr(value, "__dict__") else vars(value)
    return repr(value) if state is None else frozen(state, inside)


def _readable(value: Hashable) -> Hashable:
    """A small value as it is, and a large one as a short hash."""
    parts = tuple(value.values()) if isinstance(value, Record) else value if isinstance(value, tuple) else ()
    is_small = len(parts) <= _LONGEST_VARIABLE and not any(isinstance(part, tuple | Record) for part in parts)
    return value if is_small else HASHED + hashlib.sha256(repr(value).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class StateReader:
    """Reads the state of a running environment, as a `Record` of its attributes.

    Attributes:
        ignored: Attributes that are not state, such as a count of steps.
        names: The parts to read. By default, all.
    """

    ignored: frozenset[str] = frozenset()
    names: tuple[str, ...] | None = None

    def parts(self, env: Any) -> dict[str, Hashable]:
        """All parts of the state, by name."""
        wanted = self.names
        return {name: frozen(value) for name, value in attributes(env, self.ignored) if not wanted or name in wanted}

    def record(self, parts: Mapping[str, Hashable]) -> Record:
        """The state that has these parts."""
        return Record({name: _readable(parts.get(name)) for name in (parts if self.names is None else self.names)})

    def __call__(self, env: Any) -> Record:
        return self.record(self.parts(env))


def _shared(_: int) -> Any:
    """Stands in a pickle for `Snapshots._objects.__getitem__`."""


class Snapshots:
    """Saves and restores one environment. Its own way of pickling is not used, as `EzPickle`'s drops the state.

    Args:
        env: It is changed in place.
        ignored: Attributes that every `restore` puts back as they are now.
        reduce: A quicker way to pickle some of its objects.
    """

    def __init__(self, env: Any, ignored: Collection[str], reduce: Reducer = lambda _: NotImplemented) -> None:
        self._layers = [vars(layer) for layer in layers_of(env)]
        self._fixed = [
            {name: value for name, value in own.items() if name in ignored or name in _NOT_STATE or _is_fixed(value)}
            for own in self._layers
        ]
        self._objects: dict[int, Any] = {}
        snapshots, is_fixed = self, dict[type, bool]()

        class Saver(pickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if (kind := type(value)) not in is_fixed:
                    is_fixed[kind] = _is_fixed(value)
                if is_fixed[kind]:
                    return NotImplemented if value is _shared else snapshots.share(value)
                if isinstance(value, np.number | np.bool_):
                    return kind, (value.item(),)
                return reduce(value)

        class Loader(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return snapshots._objects.__getitem__ if name == _shared.__name__ else super().find_class(module, name)

        self._saver, self._loader = Saver, Loader

    def share(self, value: Any) -> tuple[Any, ...]:
        """How to pickle an object that every state has in common."""
        self._objects[id(value)] = value
        return _shared, (id(value),)

    def save(self) -> bytes:
        """The present state."""
        pairs, file = zip(self._layers, self._fixed, strict=True), io.BytesIO()
        try:
            self._saver(file).dump([{name: own[name] for name in own if name not in fixed} for own, fixed in pairs])
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(f"Its state cannot be saved: {error}. Name that attribute under ignore=.") from None
        return file.getvalue()

    def restore(self, saved: bytes) -> None:
        """Go back to a state that `save` gave."""
        for own, fixed, kept in zip(self._layers, self._fixed, self._loader(io.BytesIO(saved)).load(), strict=True):
            own.clear()
            own.update(fixed)
            own.update(kept)
