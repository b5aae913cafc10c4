"""What an experiment found: each variant's lifetimes, as tables and a figure."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastcritic import __version__
from fastcritic._support import formatting
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import claimed
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic._support.validation import Count, Seed, Settings
from fastcritic.engine import worker_count
from fastcritic.evaluation.statistics import Estimate, estimate
from fastcritic.experiments import LIFETIMES, experiment_type
from fastcritic.experiments.base import Experiment, LifetimeResult, measures_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class _RunSize(Settings):
    lifetimes: Count
    seed: Seed


def _where_defined(values: NDArray[np.float64]) -> Estimate:
    defined = values[~np.isnan(values)]
    return estimate(defined) if len(defined) else Estimate._make(math.nan for _ in Estimate._fields)


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Saved):
    """The results of an experiment. `findings[label]` is the list of one variant's lifetimes.

    Attributes:
        variants: The settings of each, by label. The first is the one asked for, and the others are its baselines.
        lives: The lifetimes of each variant, by label.
        seed: The seed that all variants share.
        seconds: The time spent simulating.
        settings: What repeats the run, as settings.json holds it.
    """

    variants: dict[str, Experiment]
    lives: dict[str, list[LifetimeResult]]
    seed: int
    seconds: float
    settings: dict[str, Any]

    def __getitem__(self, variant: str | None) -> list[LifetimeResult]:
        return self.lives[resolve_name("variant", variant or self.experiment.label, self.lives)]

    @property
    def experiment(self) -> Any:
        """The settings of the first variant."""
        return next(iter(self.variants.values()))

    def values(self, measure: str, variant: str | None = None) -> NDArray[np.float64]:
        """Get one measure.

        Args:
            measure: Its name.
            variant: Its label. By default, the first variant.

        Returns:
            One value a lifetime, NaN where it does not apply.
        """
        measure = resolve_name("measure", measure, self[variant][0].measures)
        return np.array([result.measures[measure] for result in self[variant]], float)

    def estimate(self, measure: str, variant: str | None = None) -> Estimate:
        """Estimate the mean of a measure.

        Args:
            measure: Its name.
            variant: Its label. By default, the first variant.

        Returns:
            The mean and its 95% interval, over the lifetimes in which the measure applies.
        """
        return _where_defined(self.values(measure, variant))

    def difference(self, measure: str, baseline: str) -> Estimate:
        """Compare the first variant with a baseline, lifetime by lifetime.

        Args:
            measure: Its name.
            baseline: Its label.

        Returns:
            The mean of the first variant's measure less the baseline's, and its 95% interval.
        """
        return _where_defined(self.values(measure) - self.values(measure, baseline))

    def curve(self, name: str, variant: str | None = None) -> "pd.DataFrame":
        """Average one curve over lifetimes.

        Args:
            name: The curve's name.
            variant: Its label. By default, the first variant.

        Returns:
            One row a tick, with the mean and its 95% interval.
        """
        name = resolve_name("curve", name, self[variant][0].curves)
        values = np.array([result.curves[name] for result in self[variant]], float)
        table = data_frame(map(_where_defined, values.T))
        table.insert(0, self.experiment.clock, self.experiment.ticks)
        return table

    def curves(self) -> "pd.DataFrame":
        """Average every curve over lifetimes.

        Returns:
            One row a variant, curve and tick.
        """
        return _stacked(
            {(variant, name): self.curve(name, variant) for variant in self.lives for name in self[variant][0].curves},
            ["variant", "curve"],
        )

    def lifetimes(self) -> "pd.DataFrame":
        """Tabulate the measures.

        Returns:
            One row a variant and lifetime, with a column for each measure.
        """
        parts = {variant: measures_table(range(len(lives)), lives) for variant, lives in self.lives.items()}
        return _stacked(parts, ["variant"])

    def rows(self) -> list[dict[str, Any]]:
        """Summarise without pandas.

        Returns:
            The rows of `summary`, as plain data.
        """
        return [
            {
                "variant": variant,
                "measure": measure,
                **self.estimate(measure, variant)._asdict(),
                "lifetimes": int((~np.isnan(self.values(measure, variant))).sum()),
            }
            for variant, lives in self.lives.items()
            for measure in lives[0].measures
        ]

    def summary(self) -> "pd.DataFrame":
        """Summarise each measure.

        Returns:
            One row a variant and measure: the mean, its 95% interval, and the lifetimes in which it applies.
        """
        return data_frame(self.rows())

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Make every table that `save` writes.

        Returns:
            By name: the summary, the lifetimes, the curves, and any that the experiment adds.
        """
        own = {name: data_frame(columns) for name, columns in self.experiment.details(self.lives).items()}
        return {"summary": self.summary(), "lifetimes": self.lifetimes(), "curves": self.curves(), **own}

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draw the experiment's figure.

        Args:
            figure: An empty one to draw on. By default, a new one of pyplot's.

        Returns:
            The figure.
        """
        from fastcritic.experiments import figures

        return figures.draw(self.experiment, self.tables(), figure)

    def _files(self) -> Mapping[str, Content]:
        from fastcritic import plot
        from fastcritic.experiments import figures

        tables = self.tables()
        files: dict[str, Content] = {f"{name}.csv": table for name, table in tables.items()}
        figure = figures.draw(self.experiment, tables, plot.blank())
        return files | {f"{self.experiment.name}.png": lambda path: plot.save(figure, path)}

    def _blocks(self) -> Iterable[Block]:
        sizes = f"{len(self[None]):,} lifetimes of {self.experiment.duration:,} {self.experiment.clock}s"
        return f"{self.experiment.name}: {sizes}, seed {self.seed}; means with 95% intervals", shown_rows(self.rows())


def shown_rows(summary: Iterable[Mapping[Any, Any]]) -> list[dict[str, str]]:
    """A row of text for each measure, with a column for each variant."""
    rows = list(summary)
    shown: dict[str, dict[str, str]] = {}
    lifetimes = max(row["lifetimes"] for row in rows)
    for row in rows:
        mean, low, high, count = row["mean"], row["ci_low"], row["ci_high"], row["lifetimes"]
        varies = high - low > 1e-9 * abs(mean)
        text = formatting.number(mean) + (f" ({formatting.interval(low, high, mean)})" if varies else "")
        text += f" in {count}" if 0 < count < lifetimes else ""
        shown.setdefault(row["measure"], {"measure": row["measure"]})[row["variant"]] = text
    return list(shown.values())


def _stacked(parts: Mapping[Any, "pd.DataFrame"], keys: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(parts, names=keys).reset_index(keys).reset_index(drop=True)


def experiment(
    name: str,
    /,
    *,
    lifetimes: int = LIFETIMES,
    seed: int = 0,
    baselines: bool = True,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Findings:
    """Run a system and its baselines over the same random draws.

    Args:
        name: A key of `EXPERIMENTS`.
        lifetimes: For each variant. Each has a random stream of its own.
        seed: With a lifetime's index, it fixes that stream.
        baselines: Whether to run the variants that the system is compared with.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Whether to show a progress bar.
        out: A folder for the tables, the figure and the settings.
        **settings: The experiment's own, which `fastcritic NAME --help` lists.

    Returns:
        Each variant's lifetimes, with their summary, curves and figure.
    """
    chosen = experiment_type(name)(**settings)
    request, jobs = _RunSize(lifetimes=lifetimes, seed=seed), worker_count(jobs)
    variants = {chosen.label: chosen}
    for changes in chosen.baselines if baselines else []:
        baseline = chosen.replace(**changes)
        variants.setdefault(baseline.label, baseline)
    arguments = chosen.to_data() | request.model_dump() | {"baselines": len(variants) > 1}
    recorded = {"command": chosen.name, "version": __version__, "arguments": arguments}
    began, indices = time.perf_counter(), range(request.lifetimes)
    bar = lifetime_bar(chosen.name, len(indices) * len(variants), chosen.duration, progress)
    with claimed(out, recorded) as folder, bar as advance:
        lives = {label: variant.lives(request.seed, indices, jobs, advance) for label, variant in variants.items()}
    findings = Findings(variants, lives, request.seed, time.perf_counter() - began, recorded)
    if folder:
        findings.save(folder)
    return findings
