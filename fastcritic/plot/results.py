"""Figures of an evaluation."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic import tables
from fastcritic.plot.style import THOUSANDS, colours, legend, plain, sized, styled
from fastcritic.report import Report

CEILING_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
_MOST_CRITICS = 12


def _shown(report: Report) -> dict[str, str]:
    """The colour of each critic that there is room for: of very many, the best."""
    means = np.array([result.fitness.mean() for result in report.results.values()])
    labels = list(report.results)
    return colours(labels[index] for index in sorted(np.argsort(-means)[:_MOST_CRITICS]))


def fitness(report: Report, axes: Axes | None = None) -> Axes:
    """Each critic's mean fitness with its 95% interval, and the ceiling."""
    axes, shown = styled(axes), _shown(report)
    estimates = [report[label].estimate for label in shown]
    size = float(np.nan_to_num([abs(found.mean) for found in estimates]).max())
    for row, (colour, found) in enumerate(zip(shown.values(), estimates, strict=True)):
        axes.barh(row, np.nan_to_num(found.mean), height=0.6, color=colour)
        axes.hlines(row, found.ci_low, found.ci_high, color="black")
        text = "diverged" if np.isnan(found.mean) else tables.number(found.mean, size)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        end = float(np.nanmax([0, found.mean, found.ci_high]))
        axes.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center", size="small", bbox=backing)
    if report.ceiling is not None:
        axes.axvline(report.ceiling, **CEILING_LINE)
        axes.text(report.ceiling, 1, "ceiling", transform=axes.get_xaxis_transform(), ha="center", va="bottom")
    axes.set_yticks(range(len(shown)), list(map(plain, shown)))
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="lifetime fitness (mean and 95% interval)")
    if len(shown) < len(report.results):
        axes.set_ylabel(f"the best {len(shown)} of {len(report.results):,} critics")
    axes.margins(x=0.15)
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(THOUSANDS)
    return axes


def curves(
    report: Report,
    axes: Axes | None = None,
    *,
    window: int | None = None,
    band: Literal["interval", "spread"] = "interval",
) -> Axes:
    """The fitness so far, or with `window` the fitness a step over that many steps. The band is the mean's 95%
    interval, or the "spread" of one standard deviation between lifetimes."""
    axes, lines = styled(axes), {}
    table = report.curves(window)
    for label, colour in _shown(report).items():
        curve = table[table["critic"] == label]
        mean, spread = curve["mean"], curve["standard_deviation"]
        low, high = (curve["ci_low"], curve["ci_high"]) if band == "interval" else (mean - spread, mean + spread)
        [lines[label]] = axes.plot(curve["step"], mean, color=colour)
        axes.fill_between(curve["step"], low, high, color=colour, alpha=0.2, linewidth=0)
    if (rate := report.domain.best_rate) is not None:
        steps = report.curve_steps
        [lines["ceiling"]] = axes.plot(steps, rate * (np.ones(len(steps)) if window else steps), **CEILING_LINE)
    axes.set(xlabel="step", xlim=(0, report.steps))
    axes.set_ylabel(f"fitness a step (last {window:,} steps)" if window else "fitness so far")
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_major_formatter(THOUSANDS)
    legend(axes, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def draw_report(report: Report, left: Axes, right: Axes) -> None:
    fitness(report, left)
    if points := len(report.curve_steps):
        curves(report, right, window=max(1, report.steps // min(points, 25)))
    else:
        right.set_visible(False)


def report(report: Report, figure: Figure | None = None) -> Figure:
    """`fitness` beside `curves`."""
    figure = sized(figure, 11, 4)
    draw_report(report, *figure.subplots(1, 2))
    figure.suptitle(plain(report.domain.name))
    return figure
