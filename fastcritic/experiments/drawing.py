"""The panels that experiments' figures are made of."""

from collections.abc import Iterable, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.experiments.findings import Findings
from fastcritic.plot.style import THOUSANDS, colours, legend, plain, sized, styled

_PANEL = 3.9, 3.3  # inches


def panels(figure: Figure | None, columns: int, rows: int = 1, stretch: float = 1) -> tuple[Figure, list[Axes]]:
    figure = sized(figure, _PANEL[0] * stretch * columns + 0.4, _PANEL[1] * rows + 0.2)
    return figure, [styled(axes) for axes in figure.subplots(rows, columns, squeeze=False).flat]


def bands(findings: Findings, axes: Axes, lines: Mapping[str, tuple[str, str | None]], quantity: str) -> None:
    """The mean and 95% interval of each (curve, variant), under its label."""
    clock, drawn = findings.experiment.clock, {}
    for label, colour in colours(lines).items():
        curve = findings.curve(*lines[label])
        [drawn[label]] = axes.plot(curve[clock], curve["mean"], color=colour)
        axes.fill_between(curve[clock], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=clock, xlim=(0, findings.experiment.duration), ylabel=plain(quantity))
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(THOUSANDS)
    legend(axes, drawn, frameon=True, edgecolor="none")


def compare(findings: Findings, axes: Axes, curve: str, quantity: str) -> None:
    """One curve, for every variant."""
    bands(findings, axes, {variant: (curve, variant) for variant in findings.variants}, quantity)


def shares(findings: Findings, all_axes: Iterable[Axes], names: Iterable[str], quantity: str, prefix: str = "") -> None:
    """A panel for each variant, with the curves of how it divides its time."""
    names = list(names)
    for variant, axes in zip(findings.variants, all_axes, strict=False):
        bands(findings, axes, {name: (prefix + name, variant) for name in names}, quantity)
        axes.set(title=plain(variant), ylim=(0, 1))
