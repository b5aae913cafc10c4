"""What the experiments on signals and learners share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

import fastcritic as fc
from fastcritic.domains.finite.phases import steps_of
from fastcritic.evaluation.statistics import estimate
from fastcritic.plot.style import styled

Row = dict[str, Any]
EXACT = {"precision": "float64"}  # one width for all critics, so that an experiment compiles one kernel


def sized(quick: bool, lifetimes: int, steps: int) -> dict[str, Any]:
    return {"lifetimes": 2, "steps": 20} if quick else {"lifetimes": lifetimes, "steps": steps}


def alone(signal: str | None, among: Iterable[str], step: float = 0.0, **settings: Any) -> fc.Critic:
    """Pays `signal` and no fitness. The others have weight 0, so that all share a kernel."""
    signals = {name: float(name == signal) for name in among}
    return fc.Critic({"fitness": 0.0, "step": step}, signals=signals, **settings)


def row(values: NDArray[Any], **labels: Any) -> Row:
    """The mean over lifetimes, with its 95% interval."""
    found = estimate(np.asarray(values, float))
    return labels | {"mean": found.mean, "ci_low": found.ci_low, "ci_high": found.ci_high}


def column(report: fc.Report, label: str, name: str) -> NDArray[Any]:
    """(lifetime, step): one column of the trajectories."""
    lives = zip(report[label].environment, report[label].trajectories, strict=True)
    return np.array([steps_of(report.domain, *life)[name] for life in lives])


def windows(values: NDArray[Any], count: int, **labels: Any) -> Iterator[Row]:
    """The mean of (lifetime, step) values in each of `count` stretches of life, at its middle."""
    for steps in np.array_split(np.arange(values.shape[1]), min(count, values.shape[1])):
        yield row(values[:, steps].mean(axis=1), step=steps.mean(), **labels)


def bars(table: pd.DataFrame, axes: Axes, by: str, xlabel: str, colour: Any = "#0072B2") -> None:
    errors = np.nan_to_num([table["mean"] - table["ci_low"], table["ci_high"] - table["mean"]])
    styled(axes).barh(table[by], table["mean"], xerr=errors, color=colour, height=0.65)
    axes.set(xlabel=xlabel, ylim=(len(table) - 0.4, -0.6))


def mark(axes: Axes, step: float) -> None:
    """Where the world changes."""
    axes.axvline(step, color="#777777", linewidth=0.8, linestyle=":")


def spelt(table: pd.DataFrame, form: str) -> pd.Series:
    """Each row as "mean (low to high)". The interval of a share ends at 0 and 1."""
    values = table[["mean", "ci_low", "ci_high"]].clip(*((0, 1) if form.endswith("%") else (None, None)))
    cells = (f"{mean:{form}} ({low:{form}} to {high:{form}})" for mean, low, high in values.to_numpy())
    return pd.Series(cells, index=table.index)


def crossed(table: pd.DataFrame, rows: str, columns: str, form: str | Mapping[str, str]) -> pd.DataFrame:
    """A table of intervals to show, in the order of first appearance. `form` may be given for each column."""
    shown = {}
    for name, part in table.groupby(columns, sort=False):
        shown[name] = spelt(part.set_index(rows), form if isinstance(form, str) else form[str(name)])
    return pd.DataFrame(shown, index=table[rows].unique()).rename_axis(rows).reset_index()
