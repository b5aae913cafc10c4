"""Validated settings, with pydantic's errors put in one plain message."""

from typing import Annotated, Any, Self

import pydantic
from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError, suggest

MAX_STEPS = 2_000_000_000  # the kernels count a lifetime's steps in 32 bits
MAX_LIFETIMES = 10**12  # for each seed. Searches number their lifetimes from here on, so no evaluation shares one


def _as_number(value: Any) -> Any:
    """The value as a number if it is text such as 1e6 or 75_000."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if isinstance(value, str) and not value.isdigit():
        try:
            return float(value)
        except ValueError:
            raise ValueError("should be a whole number") from None
    return value


Whole = Annotated[int, BeforeValidator(_as_number)]
Count = Annotated[Whole, Field(ge=1, le=MAX_LIFETIMES)]
Chance = Annotated[float, Field(ge=0, le=1)]
Steps = Annotated[Whole, Field(ge=1, le=MAX_STEPS)]
Seed = Annotated[Whole, Field(ge=0, lt=2**64)]


def error_message(error: pydantic.ValidationError, fields: Any = ()) -> str:
    """The first problem that pydantic found, as one sentence. `fields` are the names to suggest for an unknown one."""
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting {where!r}. {suggest(str(problem['loc'][-1]), fields)}"
    if problem["type"] == "missing":
        return f"{where} is missing."
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not where or message.endswith((".", "?")):
        return f"{where}: {message}" if where else message
    return f"{where} {message}, not {problem['input']!r:.60}."


class Settings(pydantic.BaseModel):
    """Validated settings: frozen, finite, and with no unknown keys. A mistake raises `InputError`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise InputError(error_message(error, type(self).model_fields)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed.

        Args:
            **changes: The new values, by name.

        Returns:
            The copy.
        """
        return type(self)(**{**{name: getattr(self, name) for name in type(self).model_fields}, **changes})
