"""Runs of `fastcritic.experiments`, kept as tables, and their figures and summaries made again from those."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from analysis.experiment import Tables
from fastcritic.experiments import LIFETIMES, experiment, experiment_type, figures
from fastcritic.experiments.findings import shown_rows

_TINY = {"steps": 300, "episodes": 22, "attempts": 10, "iterations": 5, "tests": 30, "play": 100}


class Run(NamedTuple):
    name: str  # of the experiment
    settings: Mapping[str, Any] = {}
    baselines: bool = True
    lifetimes: int = LIFETIMES

    def tables(self, quick: bool) -> dict[str, pd.DataFrame]:
        fields = experiment_type(self.name).model_fields
        settings = {**self.settings, **{key: size for key, size in _TINY.items() if quick and key in fields}}
        findings = experiment(self.name, lifetimes=2 if quick else self.lifetimes, baselines=self.baselines, **settings)
        sizes = {key: getattr(findings.experiment, key) for key in _TINY if key in fields}
        return findings.tables() | {"sizes": pd.DataFrame([sizes])}


class Runs(dict[str, Run]):
    """By the stem of their tables' names."""

    def run(self, quick: bool) -> Tables:
        return {f"{stem}-{name}": table for stem, run in self.items() for name, table in run.tables(quick).items()}

    def figure(self, stem: str, caption: str) -> Callable[[Tables, Figure], None]:
        def draw(tables: Tables, figure: Figure) -> None:
            own = {name.removeprefix(f"{stem}-"): table for name, table in tables.items()}
            settings = {**self[stem].settings, **own["sizes"].iloc[0]}
            figures.draw(experiment_type(self[stem].name)(**settings), own, figure)

        draw.__doc__ = caption
        return draw

    def summary(self, stem: str, caption: str, *measures: str) -> Callable[[Tables], pd.DataFrame]:
        """The variants of one run, side by side."""

        def text(tables: Tables) -> pd.DataFrame:
            return _shown(tables[f"{stem}-summary"], measures)

        text.__doc__ = caption
        return text

    def comparison(self, stems: Mapping[str, str], caption: str, *measures: str) -> Callable[[Tables], pd.DataFrame]:
        """A row for each variant of each run. `stems` gives each run's description."""

        def text(tables: Tables) -> pd.DataFrame:
            parts = {
                label: _shown(tables[f"{stem}-summary"], measures).set_index("measure").T
                for stem, label in stems.items()
            }
            return pd.concat(parts, names=["setting", "variant"]).reset_index()

        text.__doc__ = caption
        return text


def _shown(summary: pd.DataFrame, measures: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(shown_rows(summary.to_dict("records")))
    return table.set_index("measure").loc[list(measures)].reset_index() if measures else table
