"""The kinds of cell, one to a file, behind the interface in `base`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastcritic.sweeps.kinds.base import Kind
from fastcritic.sweeps.kinds.lifetimes import Lifetimes


def kind_of(given: Mapping[str, Sequence[Any]], folder: Path) -> Kind:
    """The kind that a spec's keys ask for."""
    if given.keys() & {"method", "budget", "iterations"}:
        from fastcritic.sweeps.kinds.searches import Searches  # the optimisers take a while to import

        return Searches(given, folder)
    return Lifetimes(given, folder)
