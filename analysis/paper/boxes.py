"""Boxes (section 5.3).

Curves are means over the same 30 lifetimes, five in each environment, with 95% intervals. `exhaustive` is our own
search of 54,000 rewards, as many as Singh et al. (2009) tried.
"""

import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.paper._study import WINDOW_POINTS, Study, curve_figure
from fastcritic import plot

_NAME = "boxes"


def _by_environment(report: fc.Report, critic: str) -> pd.DataFrame:
    totals = pd.DataFrame(report[critic].curves, columns=report.curve_steps).groupby(report[critic].environment).mean()
    steps = pd.Series(report.curve_steps, report.curve_steps)
    rates = (totals - totals.shift(WINDOW_POINTS, axis=1, fill_value=0)) / (
        steps - steps.shift(WINDOW_POINTS, fill_value=0)
    )
    return (
        rates.rename_axis(index="environment", columns="step")
        .stack()
        .reset_index()
        .set_axis(["environment", "step", "mean"], axis=1)
        .assign(critic=critic)
    )


def run(quick: bool) -> Tables:
    study = Study(_NAME, quick)
    study.search("exhaustive")
    study.critics |= {name: name for name in ("simple", "naive", "random")}
    curves = study.curves(30)
    by_environment = pd.concat(_by_environment(curves, critic) for critic in ("exhaustive", "gradient"))
    return study.tables(curves) | {"by_environment": by_environment}


def _spread(tables: Tables, figure: Figure, critic: str) -> None:
    curve_figure("", "windowed", [critic], f"{_NAME}: {critic}", band="spread")(tables, figure)
    [axes], table = figure.axes, tables["by_environment"]
    each = table[table["critic"] == critic].pivot(index="step", columns="environment", values="mean")
    axes.plot(each, color=plot.colours([critic])[critic], linewidth=0.5, alpha=0.7)
    axes.set_ylim(0, 1.05 * max(table["mean"].max(), tables["ceiling"]["rate"].item()))


def exhaustive_spread(tables: Tables, figure: Figure) -> None:
    """Figure 15. The exhaustive search's reward. The band is one standard deviation between lifetimes, and each thin
    line is one environment."""
    _spread(tables, figure, "exhaustive")


def gradient_spread(tables: Tables, figure: Figure) -> None:
    """Figure 16. The gradient method's reward, drawn likewise."""
    _spread(tables, figure, "gradient")


_SHOWN = ("auto", "gradient", "exhaustive", "simple", "random")
FIGURES = {
    "figure-13": curve_figure("Figure 13. Fitness over a sliding window.", "windowed", _SHOWN, _NAME),
    "figure-14": curve_figure("Figure 14. Cumulative fitness.", "cumulative", _SHOWN, _NAME),
    "figure-15": exhaustive_spread,
    "figure-16": gradient_spread,
}
ORDER = 3
