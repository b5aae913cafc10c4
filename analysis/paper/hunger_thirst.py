"""Hunger-thirst (section 5.2).

Curves are means over the same 120 lifetimes, ten in each environment, with 95% intervals. The paper's "exhaustive
best" is `singh`, the published reward. `exhaustive` is our own search of as many rewards, which shows what one costs.
"""

from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.paper._study import Study, curve_figure
from fastcritic import plot

_NAME, _REWARDS = "hunger-thirst", 3240


def run(quick: bool) -> Tables:
    study = Study(_NAME, quick)
    study.search("exhaustive", rewards=_REWARDS, budget=_REWARDS * study.domain.round_size)
    study.critics |= {name: name for name in ("singh", "simple", "naive", "random")}
    study.critics["random, either sign"] = fc.RandomCritic(low=-1, high=1)
    return study.tables(study.curves(120))


def world(tables: Tables, figure: Figure) -> None:
    """Figure 10. The grid of hunger-thirst and of boxes, in one environment of each. Any two corners may be drawn."""
    figure.set_size_inches(7, 3.8)
    for axes, name in zip(figure.subplots(1, 2), (_NAME, "boxes"), strict=True):
        plot.grid_map(name, axes, environment=1).set_title(name)


_SHOWN = ("auto", "gradient", "singh", "simple", "random")
FIGURES = {
    "figure-10": world,
    "figure-11": curve_figure("Figure 11. Cumulative fitness.", "cumulative", _SHOWN, _NAME),
    "figure-12": curve_figure("Figure 12. Fitness over a sliding window.", "windowed", _SHOWN, _NAME),
}
ORDER = 2
