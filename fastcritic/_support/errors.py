"""Mistakes in what a user asked for, and the checks that find them."""

import difflib
from collections.abc import Collection

from fastcritic._support.memory import free_memory

_LISTED_NAMES = 12


class InputError(ValueError):
    """A user's mistake. Its message names the cause, and is fit to show without a traceback."""


def suggest(name: str, known: Collection[str]) -> str:
    """A sentence that offers the known names nearest to `name`, or else the first few."""
    close = difflib.get_close_matches(name, known, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(map(repr, close))}?"
    more = ", ..." if len(known) > _LISTED_NAMES else ""
    return f"Choose from: {', '.join(list(known)[:_LISTED_NAMES])}{more}."


def canonical(name: str) -> str:
    """The name in lower case, with its words joined by hyphens."""
    return "-".join(name.lower().replace("_", " ").split())


def resolve_name(what: str, name: str, known: Collection[str]) -> str:
    """The entry of `known` that `name` means, whatever its case and however its words are joined.

    Args:
        what: The kind of thing that is named, for the error message.
        name: As the user wrote it.
        known: The valid names.
    """
    if name in known:
        return name
    for candidate in known:
        if canonical(candidate) == canonical(str(name)):
            return candidate
    raise InputError(f"Unknown {what} {name!r}. {suggest(canonical(str(name)), known)}")


def require_memory(needed: float, purpose: str) -> None:
    """Refuse, before it starts, work that cannot fit in the memory that is free.

    Args:
        needed: In bytes.
        purpose: The work, as the subject of the error message.
    """
    if needed < 2**28:  # not worth a system call
        return
    if needed > (free := free_memory()):
        gigabytes = f"{needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB"
        raise InputError(f"{purpose} needs about {gigabytes} is free.")
