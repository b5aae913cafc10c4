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
from fastcritic._support.files import claim_folder, freed_if_refused
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import Block, Content, Saved
from fastcritic._support.validation import Count, Seed, Settings
from fastcritic.engine import worker_count
from fastcritic.evaluation.statistics import Estimate, estimate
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


def _run_settings(variants: Mapping[str, Experiment], lifetimes: int, seed: int) -> dict[str, Any]:
    first = next(iter(variants.values()))
    arguments = {**first.to_data(), "lifetimes": lifetimes, "seed": seed, "baselines": len(variants) > 1}
    return {"command": first.name, "version": __version__, "arguments": arguments}


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Saved):
    """The results of an experiment. `findings[label]` is the list of one variant's lifetimes.

    Attributes:
        variants: The settings of each, by label. The first is the one asked for, and the others are its baselines.
        lives: The lifetimes of each variant, by label.
        seed: The seed that all variants share.
        seconds: The time spent simulating.
    """

    variants: dict[str, Experiment]
    lives: dict[str, list[LifetimeResult]]
    seed: int
    seconds: float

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
        import pandas as pd

        name = resolve_name("curve", name, self[variant][0].curves)
        values = np.array([result.curves[name] for result in self[variant]], float)
        table = pd.DataFrame(map(_where_defined, values.T))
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
        import pandas as pd

        return pd.DataFrame(self.rows())

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Make every table that `save` writes.

        Returns:
            By name: the summary, the lifetimes, the curves, and any that the experiment adds.
        """
        import pandas as pd

        own = {name: pd.DataFrame(columns) for name, columns in self.experiment.details(self.lives).items()}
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

    def _settings(self) -> dict[str, Any]:
        return _run_settings(self.variants, len(self[None]), self.seed)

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
        mean, margin, count = row["mean"], row["ci_high"] - row["mean"], row["lifetimes"]
        varies = margin > 1e-9 * abs(mean)
        text = formatting.number(mean) + (f" +/- {formatting.number(margin, mean)}" if varies else "")
        text += f" (in {count})" if 0 < count < lifetimes else ""
        shown.setdefault(row["measure"], {"measure": row["measure"]})[row["variant"]] = text
    return list(shown.values())


def _stacked(parts: Mapping[Any, "pd.DataFrame"], keys: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(parts, names=keys).reset_index(keys).reset_index(drop=True)


def run_variants(
    experiment: Experiment,
    lifetimes: int,
    seed: int,
    baselines: bool,
    jobs: int | None,
    progress: bool,
    out: str | os.PathLike[str] | None,
) -> Findings:
    """The findings of an experiment and its baselines. The other arguments are those of `experiments.experiment`."""
    request, jobs = _RunSize(lifetimes=lifetimes, seed=seed), worker_count(jobs)
    variants = {experiment.label: experiment}
    for changes in experiment.baselines if baselines else []:
        baseline = experiment.replace(**changes)
        variants.setdefault(baseline.label, baseline)
    folder = None if out is None else claim_folder(out, _run_settings(variants, request.lifetimes, request.seed))

    began, indices = time.perf_counter(), range(request.lifetimes)
    bar = lifetime_bar(experiment.name, len(indices) * len(variants), experiment.duration, progress)
    with freed_if_refused(folder), bar as advance:
        lives = {label: variant.lives(request.seed, indices, jobs, advance) for label, variant in variants.items()}
    findings = Findings(variants, lives, request.seed, time.perf_counter() - began)
    if out is not None:
        findings.save(out)
    return findings
