"""Figures of a search."""

import textwrap
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.critics.critic import Critic
from fastcritic.plot.results import CEILING_LINE, draw_report, score_label
from fastcritic.plot.style import THOUSANDS, colours, legend, linear_reach, plain, sized, styled

if TYPE_CHECKING:
    from fastcritic.optimizers.result import Optimized

_MOST_WEIGHTS = 20


def history(result: "Optimized", axes: Axes | None = None) -> Axes:
    """The fitness that the search saw as it went, beside the final scores on fresh lifetimes."""
    axes, table, report = styled(axes), result.history, result.report
    [seen] = axes.plot(table["lifetimes"], table["fitness"], color="#555555", marker=".", markersize=4, linewidth=0.8)
    lines = {"during the search": seen}
    for label, colour in colours(report.results).items():
        lines[label] = axes.axhline(report[label].fitness.mean(), color=colour, linewidth=1.2, zorder=1)
    if report.ceiling is not None:
        lines[textwrap.fill(report.domain.ceiling_name, 20)] = axes.axhline(report.ceiling, **CEILING_LINE)
    axes.set(xlabel="lifetimes spent", ylabel=score_label(report))
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_major_formatter(THOUSANDS)
    legend(axes, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def weights(critic: Critic, axes: Axes | None = None) -> Axes:
    """The weights by name: of very many, the highest and the lowest."""
    axes, ranked = styled(axes), sorted(critic.weights.items(), key=lambda item: -item[1])
    half = _MOST_WEIGHTS // 2
    shown = dict(ranked[:half] + ranked[-half:]) | critic.signal_rows
    bars = axes.barh(range(len(shown)), list(shown.values()), color=colours(["optimized"])["optimized"])
    axes.bar_label(bars, fmt="%.3g", padding=3, size="x-small")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), list(map(plain, shown)), size="small" if len(shown) <= half else "x-small")
    extent = "" if len(ranked) <= _MOST_WEIGHTS else f" (the {half} highest and lowest of {len(ranked):,})"
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=f"weight{extent}")
    if reach := linear_reach(list(shown.values())):
        axes.set_xscale("symlog", linthresh=reach)
        axes.set_xlabel(f"weight{extent}, on a log scale beyond ±{reach:g}")
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    return axes


def optimized(result: "Optimized", figure: Figure | None = None) -> Figure:
    """The fresh scores and learning curves, above the weights and the search's history."""
    figure = sized(figure, 12, 7.5)
    top, bottom = figure.subplots(2, 2)
    draw_report(result.report, *top)
    weights(result.critic, bottom[0])
    history(result, bottom[1])
    figure.suptitle(f"{plain(result.report.domain.name)}: {result.method}, {plain(result.critic.features)} features")
    return figure
