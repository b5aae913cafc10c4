"""Finding a collection's experiments, and keeping their tables."""

import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from fastcritic import __version__
from fastcritic._support.files import write_csv, write_json

Tables: TypeAlias = Mapping[str, pd.DataFrame]

_RECORD = "tables.json"


class Experiment:
    def __init__(self, module: ModuleType) -> None:
        self.name = module.__name__.rpartition(".")[2]
        self.title, _, self.introduction = (inspect.getdoc(module) or self.name).partition("\n\n")
        self.run: Callable[[bool], Tables] = getattr(module, "run", lambda quick: {})
        self.figures: Mapping[str, Callable[[Tables, Figure], object]] = getattr(module, "FIGURES", {})
        self.texts: Mapping[str, Callable[[Tables], str | pd.DataFrame]] = getattr(module, "TEXTS", {})
        self.needs: tuple[str, ...] = getattr(module, "NEEDS", ())
        self.order: int = getattr(module, "ORDER", 0)


def discover(package: ModuleType) -> dict[str, Experiment]:
    names = [found.name for found in pkgutil.iter_modules(package.__path__) if not found.name.startswith("_")]
    experiments = [Experiment(importlib.import_module(f"{package.__name__}.{name}")) for name in names]
    return {each.name: each for each in sorted(experiments, key=lambda each: (each.order, each.name))}


def keep_tables(folder: Path, tables: Tables, quick: bool) -> None:
    """The record comes last, so that a folder which has one is whole."""
    (folder / _RECORD).unlink(missing_ok=True)
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    write_json(folder / _RECORD, {"version": __version__, "quick": quick, "tables": list(tables)})


def kept_tables(folder: Path, quick: bool) -> Tables | None:
    """None unless a run of this size and version has left all of its tables."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        if (record["version"], record["quick"]) != (__version__, quick):
            return None
        return {name: _read(folder / f"{name}.csv") for name in record["tables"]}
    except FileNotFoundError:
        return None


def _read(path: Path) -> pd.DataFrame:
    """Only an empty cell is missing: a label such as "None" stays text."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""])
