"""The built-in domains, by name."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import pydantic

from fastcritic.domains.boxes import boxes
from fastcritic.domains.domain import Domain
from fastcritic.domains.hunger_thirst import hunger_thirst
from fastcritic.domains.three_rooms import three_rooms
from fastcritic.errors import InputError, resolve_name
from fastcritic.validation import explain

DomainLike: TypeAlias = Domain | str | Mapping[str, Any]  # a mapping holds "name" and the parameters

BUILT_IN: dict[str, Callable[..., Domain]] = {
    "three-rooms": three_rooms,
    "hunger-thirst": hunger_thirst,
    "boxes": boxes,
}


def load_domain(source: DomainLike, /, **parameters: Any) -> Domain:
    """A built-in domain by name, with parameters such as `slip`. A domain is returned as it is."""
    if isinstance(source, Domain):
        if parameters:
            raise InputError("Parameters apply only to a domain that is given by name.")
        return source
    if isinstance(source, Mapping):
        parameters = {**source, **parameters}
        source = str(parameters.pop("name", ""))
    name = resolve_name("domain", source, BUILT_IN)
    known = inspect.signature(BUILT_IN[name]).parameters
    checked = {}
    for given, value in parameters.items():
        key = resolve_name(f"parameter of {name}", given, known)
        try:
            checked[key] = pydantic.TypeAdapter(known[key].annotation).validate_python(value)
        except pydantic.ValidationError as error:
            raise InputError(f"{key} {explain(error)}, not {value!r}.") from None
    return _build(name, **checked)


@functools.lru_cache(maxsize=16)
def _build(name: str, **parameters: Any) -> Domain:
    return dataclasses.replace(BUILT_IN[name](**parameters), parameters=parameters)
