"""What the searches cost.

Each gradient ascent runs on one core, and the other searches on all of them. Exhaustive search races its candidates,
which is far cheaper than giving each of them a full sample.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.experiment import Tables
from analysis.paper._study import DOMAINS, ceiling_of, scores_of
from fastcritic import plot
from fastcritic.evaluation.statistics import estimate
from fastcritic.plot.results import CEILING_LINE
from fastcritic.plot.style import THOUSANDS, styled

NEEDS = tuple(DOMAINS)
_METHODS = {"gradient": "o", "exhaustive": "s", "auto": "D"}  # and their markers


def cost(tables: Tables, figure: Figure) -> None:
    """Fitness on fresh lifetimes against the cost of the search. Each of the gradient method's seeds is a point."""
    figure.set_size_inches(11, 6)
    grid, colours, entries = figure.subplots(2, len(DOMAINS), sharey="col"), plot.colours([*_METHODS, "simple"]), {}
    for column, (module, name) in zip(grid.T, DOMAINS.items(), strict=True):
        scores, ceiling = scores_of(tables, module), ceiling_of(tables, module)
        for axes, unit in zip(column, ("lifetimes", "seconds"), strict=True):
            for method, own in tables[f"{module}/searches"].groupby("critic", sort=False):
                found = estimate(scores[method].to_numpy())
                many, look = len(own) > 1, {"color": colours[str(method)], "fmt": _METHODS[str(method)]}
                heights, margin = (scores[method], None) if many else (found.mean, found.ci_high - found.mean)
                entries[method] = axes.errorbar(own[unit], heights, margin, alpha=0.6 if many else 1, **look)[0]
            entries["simple"] = axes.axhline(scores["simple"].mean(), color=colours["simple"], zorder=1)
            entries["ceiling"] = axes.axhline(ceiling, **CEILING_LINE)
            styled(axes).set(xscale="log", xlabel=f"{unit} of search", ylabel="lifetime fitness")
            axes.yaxis.set_major_formatter(THOUSANDS)
            # Whole decades, or a short range would get crowded labels on its minor ticks.
            low, high = np.log10(axes.get_xlim())
            axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
        column[0].set_title(name)
    order = [*_METHODS, "simple", "ceiling"]
    figure.legend([entries[label] for label in order], order, loc="outside lower center", ncols=5, frameon=False)


def ascents(tables: Tables, figure: Figure) -> None:
    """The fitness of each iteration's lifetime: the mean over the ten seeds, with its 95% interval.
    Hunger-thirst's environments differ so much that its iterations are taken five at a time."""
    figure.set_size_inches(11, 3.3)
    for axes, (module, name) in zip(figure.subplots(1, len(DOMAINS)), DOMAINS.items(), strict=True):
        simple = estimate(scores_of(tables, module)["simple"].to_numpy())
        lived = tables[f"{module}/ascents"].pivot(index="lifetimes", columns="seed", values="fitness")
        width = 5 if name == "hunger-thirst" else 1
        table = pd.DataFrame(
            {"critic": critic, "iteration": iteration, **found._asdict()}
            for iteration, seen in lived.groupby(-(-lived.index // width) * width).mean().iterrows()
            for critic, found in (("gradient", estimate(seen.to_numpy())), ("simple", simple))
        )
        plot.bands(table, axes, x="iteration", ceiling=ceiling_of(tables, module))
        axes.set(title=name, ylabel="lifetime fitness", ylim=(0, None))
        axes.get_legend().set_visible(name == "boxes")


def costs(tables: Tables) -> pd.DataFrame:
    """The median over seeds, for the gradient method."""
    return pd.DataFrame(
        {
            "domain": name,
            "method": f"`{method}`",
            "features": f"`{own['features'].iloc[0]}`",
            "lifetimes": f"{own['lifetimes'].median():,.0f}",
            "seconds": f"{own['seconds'].median():.3g}",
        }
        for module, name in DOMAINS.items()
        for method, own in tables[f"{module}/searches"].groupby("critic", sort=False)
    )


def over_seeds(tables: Tables) -> pd.DataFrame:
    """The gradient method with seeds 0 to 9, each scored on 120 fresh lifetimes."""
    rows = []
    for module, name in DOMAINS.items():
        scores, searches = scores_of(tables, module), tables[f"{module}/searches"]
        own = scores["gradient"]
        rows.append(
            {
                "domain": name,
                "iterations": searches["lifetimes"][searches["critic"] == "gradient"].max(),
                "median": f"{own.median():,.0f}",
                "range": f"{own.min():,.0f} to {own.max():,.0f}",
                "`simple`": f"{scores['simple'].mean():,.0f}",
                "seeds above `simple`": f"{(own > scores['simple']).sum()} of {len(own)}",
            }
        )
    return pd.DataFrame(rows)


FIGURES = {"cost-of-search": cost, "ascents": ascents}
TEXTS = {"costs": costs, "over-seeds": over_seeds}
ORDER = 5
