"""Figures of an evaluation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fastcritic._support import formatting
from fastcritic._support.errors import InputError, resolve_name
from fastcritic.domains import EPISODE_RETURN, SCORE_NAMES, TOTAL, Simulator
from fastcritic.plot.style import MOST_COLOURS, as_text, colours, label_rows, legend, number_ticks, sized, styled

if TYPE_CHECKING:
    import pandas as pd

    from fastcritic.evaluation.report import Report

CEILING_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}


def _shown(report: "Report") -> dict[str, str]:
    """The colour of each critic that there is room for: of very many, the best, in order."""
    labels = list(report.results)
    if len(labels) > MOST_COLOURS:
        order = np.argsort([-result.fitness.mean() for result in report.results.values()], kind="stable")
        labels = [labels[index] for index in order[:MOST_COLOURS]]
    return colours(labels)


def score_label(report: "Report") -> str:
    """The name of the report's score, for an axis."""
    return "lifetime fitness" if report.domain.objective == TOTAL else SCORE_NAMES[report.domain.objective]


def fitness(report: "Report", axes: Axes | None = None) -> Axes:
    """Draw each critic's mean fitness as a bar, with its 95% interval and the ceiling.

    Args:
        report: The result of `evaluate`. Of more than 12 critics, the best are drawn, in order.
        axes: Where to draw. By default, on a new figure.

    Returns:
        The axes.
    """
    axes, shown = styled(axes), _shown(report)
    estimates = [report[label].estimate for label in shown]
    size = float(np.nan_to_num([abs(found.mean) for found in estimates]).max())
    for row, (colour, found) in enumerate(zip(shown.values(), estimates, strict=True)):
        axes.barh(row, np.nan_to_num(found.mean), height=0.6, color=colour)
        axes.hlines(row, found.ci_low, found.ci_high, color="black")
        text = "diverged" if np.isnan(found.mean) else formatting.number(found.mean, size)
        # In a column beside the axes, where no bar or line can cross it.
        place: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(text.replace("-", "\N{MINUS SIGN}"), (1, row), (4, 0), va="center", size="small", **place)
    if report.ceiling is not None:
        axes.axvline(report.ceiling, **CEILING_LINE)
        name = report.domain.ceiling_name
        axes.text(report.ceiling, 1.01, name, transform=axes.get_xaxis_transform(), ha="right", va="bottom")
    label_rows(axes, list(shown))
    axes.set_xlabel(f"{score_label(report)} (mean and 95% interval)")
    if len(shown) < len(report.results):
        axes.set_ylabel(f"the best {len(shown)} of {len(report.results):,} critics")
    axes.margins(x=0.03)
    number_ticks(axes)
    return axes


def bands(
    table: "pd.DataFrame",
    axes: Axes | None = None,
    *,
    x: str = "step",
    by: str = "critic",
    band: Literal["interval", "spread"] = "interval",
    ceiling: ArrayLike | None = None,
    ceiling_name: str = "ceiling",
    log: bool = False,
) -> Axes:
    """Draw a line with a band around it for each label in a table.

    Args:
        table: Such as `Report.curves` gives. The column "mean" holds the height of each line.
        axes: Where to draw. By default, on a new figure.
        x: The column that goes along the x axis.
        by: The column whose labels tell the lines apart.
        band: "interval" runs from the column "ci_low" to "ci_high". "spread" is one "standard_deviation" either side.
        ceiling: The height of a dashed line: one value, or one for each x.
        ceiling_name: Its label in the legend.
        log: Whether the y axis has a log scale, which leaves out means that are not above 0.

    Returns:
        The axes.
    """
    interval = resolve_name("band", band, ("interval", "spread")) == "interval"
    for name in (x, by, "mean", *(("ci_low", "ci_high") if interval else ("standard_deviation",))):
        if name not in table:
            raise InputError(f"The table lacks the column {name!r}.")
    axes, lines = styled(axes), {}
    for label, colour in colours(table[by].unique()).items():
        curve = table[table[by] == label]
        mean = curve["mean"]
        low = curve["ci_low"] if interval else mean - curve["standard_deviation"]
        high = curve["ci_high"] if interval else mean + curve["standard_deviation"]
        shown = f"{label} (never above 0)" if log and not (mean > 0).any() else label
        [lines[shown]] = axes.plot(curve[x], mean.where(mean > 0) if log else mean, color=colour)
        axes.fill_between(curve[x], low, high, color=colour, alpha=0.2, linewidth=0)
    if ceiling is not None:
        along = np.unique(table[x])
        [lines[ceiling_name]] = axes.plot(along, np.broadcast_to(ceiling, along.shape), **CEILING_LINE)
    axes.set(xlabel=as_text(x), xlim=(min(0, table[x].min()), table[x].max()))
    if log:
        axes.set_yscale("log")
        if (least := table["mean"][table["mean"] > 0].min()) > 0:
            axes.set_ylim(bottom=least / 2)  # a band may reach down to 0
    number_ticks(axes, y_too=not log)
    legend(axes, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def curves(
    report: "Report",
    axes: Axes | None = None,
    *,
    window: int | None = None,
    band: Literal["interval", "spread"] = "interval",
    log: bool = False,
) -> Axes:
    """Draw each critic's learning curve.

    Args:
        report: The result of `evaluate`. Of more than 12 critics, the best are drawn, in order.
        axes: Where to draw. By default, on a new figure.
        window: Draw the fitness per step, or per episode, over this many of them. By default, the fitness so far.
        band: "interval" is the mean's 95% interval. "spread" is one standard deviation between lifetimes.
        log: Whether the y axis has a log scale.

    Returns:
        The axes.
    """
    table, unit = report.curves(window), report.unit
    ceiling, name = None, "ceiling"
    if report.domain.objective == EPISODE_RETURN and report.domain.episodes and window:
        ceiling = report.ceiling
    elif report.domain.objective == TOTAL and report.ceiling is not None:
        ceiling = report.ceiling / (report.length if window else 1)
        name = "ceiling, as a\nmean over life" if window else "ceiling of\nthe whole life"
    shown = table.set_index("critic").loc[list(_shown(report))].reset_index()
    axes = bands(shown, axes, x=unit, band=band, ceiling=ceiling, ceiling_name=name, log=log)
    label = f"fitness per {unit} (last {window:,} {unit}s)" if window else "fitness so far"
    if _sums_returns(report):
        label = f"episode return (last {window:,} steps)" if window else "episode returns, summed over steps"
    axes.set_ylabel(label)
    return axes


def _sums_returns(report: "Report") -> bool:
    domain = report.domain
    return isinstance(domain, Simulator) and domain.objective == EPISODE_RETURN and not domain.episodes


def adjoints(profiles: Mapping[str, ArrayLike], steps: int, axes: Axes | None = None) -> Axes:
    """Draw how the adjoints grow or shrink in the backward sweep, which runs from right to left.

    Args:
        profiles: By label, the `profile` that `Objective.gradient` gives. Each is drawn as the median over lifetimes,
            with their range as the band.
        steps: The length of a lifetime.
        axes: Where to draw. By default, on a new figure.

    Returns:
        The axes.
    """
    import pandas as pd

    frames = []
    for label, profile in profiles.items():
        if not np.size(profile):
            raise InputError(f"The profile of {label!r} is empty: ask the gradient for profile_points=100, say.")
        sizes = pd.DataFrame(np.asarray(profile, float).reshape(-1, np.shape(profile)[-1]))
        sizes = sizes.replace(-np.inf, np.nan)
        middles = (np.arange(sizes.shape[1]) + 0.5) * steps / sizes.shape[1]
        columns = {"mean": sizes.median(), "ci_low": sizes.min(), "ci_high": sizes.max()}
        frames.append(pd.DataFrame({"critic": label, "step": middles, **columns}))
    axes = bands(pd.concat(frames), axes)
    axes.set(xlim=(0, steps), ylabel="log10 of the largest adjoint of Q")
    return axes


def draw_report(report: "Report", left: Axes, right: Axes) -> None:
    """Draw `fitness` on the left, and `curves` on the right if the report has any."""
    fitness(report, left)
    if points := len(report.curve_steps):
        curves(report, right, window=max(1, report.length // min(points, 25)))
    else:
        right.set_visible(False)


def report(report: "Report", figure: Figure | None = None) -> Figure:
    """Draw each critic's mean fitness, beside its learning curve.

    Args:
        report: The result of `evaluate`.
        figure: An empty figure to draw on. By default, a new one.

    Returns:
        The figure.
    """
    figure = sized(figure, 11, 4)
    draw_report(report, *figure.subplots(1, 2))
    figure.suptitle(as_text(report.domain.name))
    return figure
