"""What a sweep needs to know of a kind of cell.

A cell is a template with some overrides. A template is slow to make: a domain and a critic, say. An override replaces
one entry of its content, such as alpha or a weight, and costs little. So a million cells can be planned with arrays.
"""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import pydantic

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Seed, Settings
from fastcritic.engine import Progress

TEST = "test_"  # begins the columns of held-out environments
_OTHER_KEYS = ("lifetimes", "grid", "paired", "random", "sobol", "method", "budget", "iterations")


class SpecSetting(NamedTuple):
    """What one key of a spec sets. It either overrides an entry of a template, or helps to choose the template."""

    name: str
    check: Callable[[Any], Any] = lambda value: value  # gives a value in its one normal form, or refuses it
    is_override: bool = False


def typed(name: str, annotation: Any, field: Any = ..., is_override: bool = False) -> SpecSetting:
    """A setting that pydantic checks. `field` holds its constraints."""

    @functools.cache
    def model() -> type[Settings]:
        fields: dict[str, Any] = {name: (annotation, field)}
        return pydantic.create_model("Setting", __base__=Settings, **fields)

    def check(value: Any) -> Any:
        checked = getattr(model()(**{name: value}), name)
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise InputError(f"{name} should be a number, not {str(value).lower()}.")
        return checked

    return SpecSetting(name, check, is_override)


SEED = typed("seed", Seed, is_override=True)


def fields_of(*models: type[pydantic.BaseModel], are_overrides: bool) -> dict[str, SpecSetting]:
    """The settings of several models. Where two share a name, a value need suit only one."""
    owners = defaultdict[str, list[SpecSetting]](list)
    for model in models:
        # Only the whole model can check a field that has a validator of its own.
        validators = model.__pydantic_decorators__.field_validators.values()
        special = {name for validator in validators for name in validator.info.fields}
        for name, field in model.model_fields.items():
            owners[name].append(SpecSetting(name) if name in special else typed(name, field.annotation, field))
    return {name: SpecSetting(name, functools.partial(_first_fit, own), are_overrides) for name, own in owners.items()}


def _first_fit(settings: Sequence[SpecSetting], value: Any) -> Any:
    for setting in settings[:-1]:
        with contextlib.suppress(InputError):
            return setting.check(value)
    return settings[-1].check(value)


class CellTemplate(ABC):
    """What some cells share. It travels to a cluster's workers, so it holds objects and no paths."""

    content: dict[str, Any]  # all that the rows depend on, with each override that applies at its default
    unused: frozenset[str] = frozenset()  # the settings that it was given and has no use for
    measures: dict[str, pa.DataType]  # the columns of its rows
    lifetimes: int  # a cell's, if the spec does not say
    inferred: Mapping[str, str] = {}  # what was inferred about the domain, for the manifest
    bytes_each = 0  # the most that a lifetime may add to the memory of its batch

    def check(self, lifetimes: int) -> None:  # noqa: B027
        """Refuse cells whose mean so many lifetimes would get wrong."""

    @abstractmethod
    def effort(self, overrides: Mapping[str, Any], lifetimes: int) -> Any:
        """About how many steps each of a cell's lifetimes costs. The overrides are arrays, an entry a cell."""

    @abstractmethod
    def why_unused(self, name: str) -> str:
        """A sentence on why the named setting does not apply."""


class Chunk(NamedTuple):
    """Some consecutive lifetimes of one cell."""

    template: Any
    overrides: dict[str, Any]
    indices: range
    files: Mapping[str, str]  # what an earlier chunk of the cell left


class Measurements(NamedTuple):
    """What running some chunks gives."""

    rows: pa.Table  # the measures, one row a lifetime, chunk after chunk
    files: Sequence[Mapping[str, str]] = ()  # for each chunk, texts to keep by file name


class CellKind(ABC):
    """Reads a spec's keys, makes templates from their values, and runs cells."""

    name: ClassVar[str]
    runs_alone: ClassVar[bool] = False  # whether each cell is a batch, which uses every core and may leave files
    batch_lifetimes: ClassVar[int] = 2**14  # at most
    finds_measures: ClassVar[bool] = False  # whether its rows may have more columns than its templates declare
    families: ClassVar[tuple[str, ...]] = ()  # of overrides that users name, such as weights.NAME
    settings: dict[str, SpecSetting]  # by key

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        """`given` holds the spec's values by key, and paths start from `folder`."""
        self.folder = folder

    def setting(self, key: str) -> SpecSetting:
        """The setting that a key of the spec names."""
        family, dot, member = key.partition(".")
        if dot and key not in self.settings and self.families and family != "parameters":
            return typed(self.member(resolve_name("key", family, self.families), member), float, is_override=True)
        name = resolve_name("key", key, list(dict.fromkeys([*self.settings, *self.families, *_OTHER_KEYS])))
        if name in self.families and name not in self.settings:
            raise InputError(f"{key} needs a name after it: write {name}.NAME = ...")
        if name not in self.settings:
            raise InputError(f"{key} has no place here, in a sweep of {self.name}.")
        return self.settings[name]

    def member(self, family: str, name: str) -> str:
        """The one spelling of a key such as weights.NAME."""
        return f"{family}.{name}"

    @abstractmethod
    def template(self, values: Mapping[str, Any]) -> CellTemplate:
        """The template for a checked value of each setting that is given and is no override."""

    @staticmethod
    @abstractmethod
    def run(chunks: Sequence[Chunk], threads: int, progress: Progress | None) -> Measurements:
        """The measurements of some chunks."""

    @staticmethod
    @abstractmethod
    def timing_run(chunk: Chunk) -> tuple[Measurements, float]:
        """The rows and the steps of a short run on one core, at about the chunk's speed."""
