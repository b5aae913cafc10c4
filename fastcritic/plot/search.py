"""Figures of a search."""

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.critics import Critic
from fastcritic.plot.results import CEILING_LINE, draw_report, score_label
from fastcritic.plot.style import as_text, colours, label_rows, legend, linear_reach, number_ticks, sized, styled

if TYPE_CHECKING:
    from fastcritic.optimizers.result import Optimized

_MOST_WEIGHTS = 20


def history(result: "Optimized", axes: Axes | None = None) -> Axes:
    """Draw the fitness that a search saw as it went, against the final scores on fresh lifetimes.

    Args:
        result: The result of `optimize`.
        axes: Where to draw. By default, on a new figure.

    Returns:
        The axes.
    """
    axes = styled(axes)
    table, report = result.history, result.report
    [seen] = axes.plot(table["lifetimes"], table["fitness"], color="#555555", marker=".", markersize=4, linewidth=0.8)
    lines = {"during the search": seen}
    for label, colour in colours(report.results).items():
        lines[label] = axes.axhline(report[label].fitness.mean(), color=colour, linewidth=1.2, zorder=1)
    if report.ceiling is not None:
        lines[textwrap.fill(report.domain.ceiling_name, 20)] = axes.axhline(report.ceiling, **CEILING_LINE)
    axes.set(xlabel="lifetimes spent", ylabel=score_label(report), xlim=(0, None))
    number_ticks(axes, y_too=True)
    legend(axes, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def weights(critic: Critic, axes: Axes | None = None, label: Callable[[str], str] = str) -> Axes:
    """Draw a critic's weights as bars.

    Args:
        critic: The critic. Of more than 20 weights, the highest and the lowest are drawn.
        axes: Where to draw. By default, on a new figure.
        label: From a weight's name to its label, such as a domain's `feature_label`.

    Returns:
        The axes.
    """
    axes, ranked = styled(axes), sorted(critic.weights.items(), key=lambda item: -item[1])
    half = _MOST_WEIGHTS // 2
    shown = dict(ranked[:half] + ranked[-half:]) | critic.signal_rows
    bars = axes.barh(range(len(shown)), list(shown.values()), color=colours(["optimized"])["optimized"])
    axes.bar_label(bars, fmt="%.3g", padding=3, size="x-small")
    axes.axvline(0, color="black", linewidth=0.8)
    label_rows(axes, list(map(label, shown)), size="small" if len(shown) <= half else "x-small")
    title = "weight" if len(ranked) <= _MOST_WEIGHTS else f"weight (the {half} highest and lowest of {len(ranked):,})"
    if reach := linear_reach(list(shown.values())):
        axes.set_xscale("symlog", linthresh=reach)
        title += f", on a log scale beyond ±{reach:g}"
    axes.set_xlabel(title)
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    return axes


def optimized(result: "Optimized", figure: Figure | None = None) -> Figure:
    """Draw the fresh scores and learning curves, above the weights and the search's history.

    Args:
        result: The result of `optimize`.
        figure: An empty figure to draw on. By default, a new one.

    Returns:
        The figure.
    """
    figure = sized(figure, 12, 7.5)
    top, bottom = figure.subplots(2, 2)
    draw_report(result.report, *top)
    weights(result.critic, bottom[0], result.report.domain.feature_label)
    history(result, bottom[1])
    name, features = as_text(result.report.domain.name), as_text(result.critic.features)
    figure.suptitle(
        f"{name}: " + ("the rules found" if result.method == features else f"{result.method}, {features} features")
    )
    return figure
