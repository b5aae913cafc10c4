"""The panels that experiments' figures are made of. `curves` is the table that `Findings.curves` gives."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic import plot
from fastcritic.plot.style import as_text, legend, sized, styled

MOST_LINES = 9
_PANEL = 3.9, 3.3  # inches


def panels(figure: Figure | None, columns: int, rows: int = 1, widen: float = 1) -> tuple[Figure, list[Axes]]:
    """The figure and its axes, row by row. `widen` multiplies the usual width of a panel."""
    figure = sized(figure, _PANEL[0] * widen * columns + 0.4, _PANEL[1] * rows + 0.2)
    return figure, [styled(axes) for axes in figure.subplots(rows, columns, squeeze=False).flat]


def _bands(rows: pd.DataFrame, axes: Axes, by: str, quantity: str, log: bool = False) -> None:
    plot.bands(rows, axes, x=rows.columns[2], by=by, log=log)
    axes.set_ylabel(as_text(quantity))
    axes.locator_params(axis="x", nbins=4)
    # A panel is too narrow for the legend to stand beside it.
    legend(axes, dict(zip(rows[by].unique(), axes.lines, strict=True)), frameon=True, edgecolor="none")


def compare(curves: pd.DataFrame, axes: Axes, curve: str, quantity: str, log: bool = False) -> None:
    """Draw one curve for every variant. With `log`, the scale is logarithmic if every mean is positive."""
    rows = curves[curves["curve"] == curve]
    _bands(rows, axes, "variant", quantity, log and rows["mean"].min() > 0)


def shared_among(curves: pd.DataFrame) -> list[str]:
    """What the curves called "share of ..." are the shares of."""
    names = [name for name in curves["curve"].unique() if name.startswith("share of ")]
    return [name.removeprefix("share of ") for name in names[:MOST_LINES]]


def shares(curves: pd.DataFrame, all_axes: Iterable[Axes]) -> None:
    """Draw a panel for each variant, with how it divides its time."""
    rows = curves[curves["curve"].isin([f"share of {name}" for name in shared_among(curves)])]
    rows = rows.assign(curve=rows["curve"].str.removeprefix("share of "))
    for (variant, own), axes in zip(rows.groupby("variant", sort=False), all_axes, strict=False):
        _bands(own, axes, "curve", f"share of {curves.columns[2]}s")
        axes.set(title=as_text(variant), ylim=(0, 1))
