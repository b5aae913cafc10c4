"""The panels that experiments' figures are made of. `curves` is the table that `Findings.curves` gives."""

from collections.abc import Iterable, Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.plot.style import THOUSANDS, colours, legend, plain, sized, styled

MOST_LINES = 9
_PANEL = 3.9, 3.3  # inches


def panels(figure: Figure | None, columns: int, rows: int = 1, stretch: float = 1) -> tuple[Figure, list[Axes]]:
    figure = sized(figure, _PANEL[0] * stretch * columns + 0.4, _PANEL[1] * rows + 0.2)
    return figure, [styled(axes) for axes in figure.subplots(rows, columns, squeeze=False).flat]


def variants(curves: pd.DataFrame) -> list[str]:
    return list(curves["variant"].unique())


def bands(curves: pd.DataFrame, axes: Axes, lines: Mapping[str, tuple[str, str]], quantity: str) -> None:
    """The mean and 95% interval of each (variant, curve), under its label."""
    clock, grouped, drawn = curves.columns[2], curves.groupby(["variant", "curve"]), {}
    for label, colour in colours(lines).items():
        curve = grouped.get_group(lines[label])
        [drawn[label]] = axes.plot(curve[clock], curve["mean"], color=colour)
        axes.fill_between(curve[clock], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=clock, xlim=(0, curves[clock].max()), ylabel=plain(quantity))
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(THOUSANDS)
    legend(axes, drawn, frameon=True, edgecolor="none")


def compare(curves: pd.DataFrame, axes: Axes, curve: str, quantity: str, log: bool = False) -> None:
    """One curve, for every variant."""
    bands(curves, axes, {variant: (variant, curve) for variant in variants(curves)}, quantity)
    means = curves.loc[curves["curve"] == curve, "mean"]
    if log and means.min() > 0:
        axes.set(ylim=(means.min() / 1.5, means.max() * 1.5), yscale="log")


def shared_among(curves: pd.DataFrame) -> list[str]:
    """What the curves called "share of ..." are the shares of."""
    names = [name for name in curves["curve"].unique() if name.startswith("share of ")]
    return [name.removeprefix("share of ") for name in names[:MOST_LINES]]


def shares(curves: pd.DataFrame, all_axes: Iterable[Axes]) -> None:
    """A panel for each variant, with how it divides its time."""
    for variant, axes in zip(variants(curves), all_axes, strict=False):
        lines = {name: (variant, f"share of {name}") for name in shared_among(curves)}
        bands(curves, axes, lines, f"share of {curves.columns[2]}s")
        axes.set(title=plain(variant), ylim=(0, 1))
