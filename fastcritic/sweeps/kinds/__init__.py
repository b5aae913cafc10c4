"""The kinds of cell, one to a file, behind the interface in `base`. Each is imported only when it is asked for."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastcritic._support.errors import InputError
from fastcritic.sweeps.kinds.base import CellKind


def kind_of(given: Mapping[str, Sequence[Any]], folder: Path) -> CellKind:
    """The kind that a spec's keys ask for."""
    if "experiment" in given:
        from fastcritic.sweeps.kinds.experiments import ExperimentCells

        return ExperimentCells(given, folder)
    if "domain" not in given:
        for key in given:
            for near in difflib.get_close_matches(key, ["domain", "experiment", "grid", "paired"], n=1, cutoff=0.7):
                raise InputError(f"Unknown key {key!r}. Did you mean {near!r}?")
        raise InputError('The spec needs a domain, such as domain = "hunger-thirst", or an experiment.')
    if given.keys() & {"method", "budget", "iterations"}:
        from fastcritic.sweeps.kinds.searches import SearchCells

        return SearchCells(given, folder)
    from fastcritic.sweeps.kinds.lifetimes import LifetimeCells

    return LifetimeCells(given, folder)
