"""Running experiments, and writing their figures and the page of results."""

import inspect
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import pandas as pd

from analysis.docs import Docs
from analysis.experiment import Experiment, Tables, discover, keep_tables, kept_tables
from fastcritic import plot
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import replacing

PAGE = "results.md"


class Runner:
    def __init__(self, package: ModuleType, out: Path, quick: bool, reuse: bool, docs: Docs | None = None) -> None:
        self.package, self.out, self.quick, self.reuse, self.docs = package, out, quick, reuse, docs
        self.experiments = discover(package)
        self._tables: dict[str, Tables] = {}

    def contents(self) -> dict[str, list[str]]:
        """Each experiment's figures and texts."""
        return {name: [*each.figures, *each.texts] for name, each in self.experiments.items()}

    def make(self, names: Sequence[str] = ()) -> None:
        """The named experiments, figures and texts; or with no names, all of them and the page."""
        contents = self.contents()
        known = {item: [item] for items in contents.values() for item in items} | contents
        chosen = [resolve_name("experiment or figure", name, known) for name in names]
        wanted = {item for name in chosen for item in (name, *known[name])}
        sections = [
            self._section(experiment, [item for item in contents[name] if item in wanted or not names])
            for name, experiment in self.experiments.items()
            if not names or wanted & {name, *contents[name]}
        ]
        if names:
            print("\n\n".join(sections))
            return
        warning = ["These come from a quick run, which checks the code and measures nothing."] if self.quick else []
        with replacing(self.out / PAGE) as scratch:
            parts = [f"# {inspect.getdoc(self.package)}", *warning, *sections]
            scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
        print(self.out / PAGE)

    def tables(self, experiment: Experiment) -> Tables:
        if experiment.name not in self._tables:
            folder = self.out / "data" / experiment.name
            if not self.reuse or (kept := kept_tables(folder, self.quick)) is None:
                began = time.perf_counter()
                print(f"Running {experiment.name}", end="", file=sys.stderr, flush=True)
                keep_tables(folder, experiment.run(self.quick), self.quick)
                print(f": {time.perf_counter() - began:.1f} s", file=sys.stderr)
                kept = kept_tables(folder, self.quick)
            self._tables[experiment.name] = dict(kept or {})
        return self._tables[experiment.name]

    def _section(self, experiment: Experiment, items: list[str]) -> str:
        tables = dict(self.tables(experiment))
        for other in experiment.needs:
            tables |= {f"{other}/{name}": table for name, table in self.tables(self.experiments[other]).items()}
        parts = [f"## {experiment.title.rstrip('.')}", experiment.introduction]
        for name in items:
            parts += (self._figure if name in experiment.figures else self._text)(experiment, name, tables)
        return "\n\n".join(filter(None, parts))

    def _figure(self, experiment: Experiment, name: str, tables: Tables) -> list[str]:
        draw, figure = experiment.figures[name], plot.blank()
        draw(tables, figure)
        plot.save(figure, self.out / f"{name}.png")
        figure.set_layout_engine("none")  # laying out is half the cost of each further file
        plot.save(figure, self.out / f"{name}.pdf")
        if self.docs:
            self.docs.put_figure(name, self.out / f"{name}.png")
        return [f"![{name}]({name}.png)", inspect.cleandoc(draw.__doc__ or "")]

    def _text(self, experiment: Experiment, name: str, tables: Tables) -> list[str]:
        write = experiment.texts[name]
        text = markdown(found) if isinstance(found := write(tables), pd.DataFrame) else found
        if self.docs:
            self.docs.put_text(name, text)
        return [inspect.cleandoc(write.__doc__ or ""), text]


def markdown(table: pd.DataFrame) -> str:
    """Unpadded, so that a changed cell changes one line."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.fillna("").to_numpy().tolist()]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in rows)
