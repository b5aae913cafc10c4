"""What a sweep needs to know of a kind of cell.

A cell is a setup with some dials turned. A setup is slow to make: a domain and a critic, say. A dial is one entry
of its content, such as alpha or a weight, which a cell replaces. So a million cells can be planned with arrays.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import pydantic

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Seed, Settings
from fastcritic.engine import Progress

TEST = "test_"  # begins the columns of held-out environments
_OTHER_KEYS = ("lifetimes", "grid", "random", "sobol", "method", "budget", "iterations")


class Setting(NamedTuple):
    name: str
    check: Callable[[Any], Any] = lambda value: value  # gives a value in its one normal form, or refuses it
    is_dial: bool = False


def typed(name: str, annotation: Any, field: Any = ..., is_dial: bool = False) -> Setting:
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

    return Setting(name, check, is_dial)


SEED = typed("seed", Seed, is_dial=True)


def fields_of(*models: type[pydantic.BaseModel], are_dials: bool) -> dict[str, Setting]:
    """The settings of several models. Where two share a name, a value need suit only one."""
    owners: dict[str, list[Setting]] = {}
    for model in models:
        # Only the whole model can check a field that has a validator of its own.
        special = {
            name for each in model.__pydantic_decorators__.field_validators.values() for name in each.info.fields
        }
        for name, field in model.model_fields.items():
            owners.setdefault(name, []).append(
                Setting(name) if name in special else typed(name, field.annotation, field)
            )
    return {name: Setting(name, functools.partial(_first_fit, each), are_dials) for name, each in owners.items()}


def _first_fit(settings: Sequence[Setting], value: Any) -> Any:
    for setting in settings[:-1]:
        try:
            return setting.check(value)
        except InputError:
            continue
    return settings[-1].check(value)


class Setup(ABC):
    """It travels to a cluster's workers, so it holds objects and no paths."""

    content: dict[str, Any]  # all that the rows depend on, with each dial that applies at its default
    unused: frozenset[str] = frozenset()  # the settings that it was given and has no use for
    measures: dict[str, pa.DataType]  # the columns of its rows
    lifetimes: int  # a cell's, if the spec does not say
    inferred: Mapping[str, str] = MappingProxyType({})
    bytes_each = 0  # the most that a lifetime may add to the memory of its batch

    def check(self, lifetimes: int) -> None:  # noqa: B027
        """Refuse cells whose mean so many lifetimes would get wrong."""

    @abstractmethod
    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        """About how many steps each of a cell's lifetimes costs. The dials are arrays, an entry a cell."""

    @abstractmethod
    def refuse(self, name: str) -> str:
        """Why the setting does not apply."""


class Job(NamedTuple):
    """Some consecutive lifetimes of one cell."""

    setup: Any
    dials: dict[str, Any]
    indices: range
    files: Mapping[str, str]  # what an earlier job of the cell left


class Outcome(NamedTuple):
    rows: pa.Table  # the measures, one row a lifetime, job after job
    files: Sequence[Mapping[str, str]] = ()  # for each job, texts to keep by file name


class Kind(ABC):
    name: ClassVar[str]
    alone: ClassVar[bool] = False  # whether a cell is a batch of its own, which uses every core and may leave files
    batch_lifetimes: ClassVar[int] = 2**14  # at most
    finds_measures: ClassVar[bool] = False  # whether its rows may have more columns than its setups declare
    families: ClassVar[tuple[str, ...]] = ()  # of dials that users name, such as weights.NAME
    settings: dict[str, Setting]

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        """`given` holds the spec's values by key, and paths start from `folder`."""
        self.folder = folder

    def setting(self, key: str) -> Setting:
        family, dot, member = key.partition(".")
        if dot and key not in self.settings and self.families and family != "parameters":
            return typed(self.member(resolve_name("key", family, self.families), member), float, is_dial=True)
        name = resolve_name("key", key, list(dict.fromkeys([*self.settings, *self.families, *_OTHER_KEYS])))
        if name in self.families and name not in self.settings:
            raise InputError(f"{key} needs a name after it: write {name}.NAME = ...")
        if name not in self.settings:
            raise InputError(f"{key} has no place here, in a sweep of {self.name}.")
        return self.settings[name]

    def member(self, family: str, name: str) -> str:
        """The one spelling of a dial that the spec names."""
        return f"{family}.{name}"

    @abstractmethod
    def setup(self, values: Mapping[str, Any]) -> Setup:
        """From a checked value for each setting that is given and is no dial."""

    @staticmethod
    @abstractmethod
    def run(jobs: Sequence[Job], threads: int, progress: Progress | None) -> Outcome: ...

    @staticmethod
    @abstractmethod
    def trial(job: Job) -> tuple[Outcome, float]:
        """Do a moment's work on one core, at about the job's pace. Gives its rows, and its effort in steps."""
