"""The built-in domains, by name."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import pydantic

from fastcritic.domains.boxes import boxes
from fastcritic.domains.domain import Domain
from fastcritic.domains.hunger_thirst import hunger_thirst
from fastcritic.domains.three_rooms import three_rooms
from fastcritic.errors import InputError, resolve_name
from fastcritic.validation import explain

BUILT_IN: dict[str, Callable[..., Domain]] = {
    "three-rooms": three_rooms,
    "hunger-thirst": hunger_thirst,
    "boxes": boxes,
}


def load_domain(source: Domain | str, /, **parameters: Any) -> Domain:
    """A built-in domain by name, with parameters such as `slip`. A domain is returned as it is."""
    if isinstance(source, Domain):
        if parameters:
            raise InputError("Parameters apply only to a domain that is given by name.")
        return source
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
    return BUILT_IN[name](**parameters)
