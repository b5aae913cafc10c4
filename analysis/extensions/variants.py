"""What each extension gains or loses.

Each is run 16 times at the paper's budget, and each run's critic is scored on 24 fresh lifetimes of its own, which
are the same for that run of every variant.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.extensions._network import network
from analysis.paper._study import DOMAINS
from fastcritic import plot
from fastcritic.evaluation.statistics import estimate
from fastcritic.optimizers.runs import gradient_runs
from fastcritic.plot.style import THOUSANDS, styled

_PLAIN, _SIMPLE = "none", "(`simple`)"
_VARIANTS: dict[str, dict[str, Any]] = {
    _PLAIN: {},
    "`form=corrected`": {"form": "corrected"},
    "`form=printed`": {"form": "printed"},
    "`form=literal`": {"form": "literal"},
    "`trace_decay=0.5`": {"agent": {"trace_decay": 0.5}},
    "`trace_decay=0.9`": {"agent": {"trace_decay": 0.9}},
    "`last_steps=1000`": {"last_steps": 1000},
    "`last_steps=10000`": {"last_steps": 10_000},
    "`online=5000`, one lifetime": {"online": 5000, "iterations": 1},
    "`online=5000`": {"online": 5000},
    "`tune=q_table`": {"tune": "q_table"},
    "`horizon=100`": {"horizon": 100},
    "`model=true`": {"model": True},
    "`function`, 8 hidden units": {"function": network},
    "`balance=10`": {"balance": 10},
}


def _critics(domain: fc.FiniteDomain, runs: int, **sizes: Any) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for label, given in _VARIANTS.items():
        options = {key: value(domain) if callable(value) else value for key, value in given.items()}
        found[label] = gradient_runs(domain, runs, **options | sizes).critics
    simple = domain.hand_made["simple"]
    traced = simple.replace(agent=domain.agent.replace(trace_decay=0.9))
    return found | {_SIMPLE: [simple] * runs, "(`simple`, `trace_decay=0.9`)": [traced] * runs}


def run(quick: bool) -> Tables:
    domains, rows = [fc.domain(name) for name in DOMAINS.values()], []
    if quick:  # in the one float width that every variant can use, so that fewer kernels are compiled
        domains = [domains[0].replace(steps=500, agent=domains[0].agent.replace(precision="float64"))]
    for domain in domains:
        found = _critics(domain, 2, iterations=1) if quick else _critics(domain, 16)
        for number, critics in enumerate(zip(*found.values(), strict=True)):
            report = fc.evaluate(domain, dict(zip(found, critics, strict=True)), lifetimes=24, seed=number)
            rows += [(domain.name, label, number, each.fitness.mean()) for label, each in report.results.items()]
    return {"runs": pd.DataFrame(rows, columns=["domain", "variant", "run", "fitness"])}


def gains(tables: Tables) -> pd.DataFrame:
    """Mean fitness, and the 95% interval of its paired difference from the plain ascent. In bold, a clear gain."""
    columns: dict[Any, dict[Any, str]] = {}
    for name, table in tables["runs"].groupby("domain", sort=False):
        plain, columns[name] = table["fitness"][table["variant"] == _PLAIN].to_numpy(), {}
        for label, own in table.groupby("variant", sort=False):
            gain = estimate(own["fitness"].to_numpy() - plain)
            text = f"{own['fitness'].mean():,.0f}"
            text = f"**{text}**" if gain.ci_low > 0 else text
            interval = f" ({gain.ci_low:+z,.0f} to {gain.ci_high:+z,.0f})"
            columns[name][label] = text if label == _PLAIN else text + interval
    return pd.DataFrame(columns).reset_index(names="option")


def every_run(tables: Tables, figure: Figure) -> None:
    """Each point is one run's critic. The lines are the means of the plain ascent and of `simple`."""
    figure.set_size_inches(11, 5)
    domains, colours = tables["runs"].groupby("domain", sort=False), plot.colours(["gradient", "simple"])
    for axes, (name, table) in zip(
        figure.subplots(1, len(domains), sharey=True, squeeze=False)[0], domains, strict=True
    ):
        scores = table.pivot(index="run", columns="variant", values="fitness")
        rows = np.arange(len(_VARIANTS)) + np.linspace(-0.2, 0.2, len(scores))[:, None]
        styled(axes).plot(scores[list(_VARIANTS)].to_numpy(), rows, ".", color="#333333", alpha=0.6)
        for label, colour in zip((_PLAIN, _SIMPLE), colours.values(), strict=True):
            axes.axvline(scores[label].mean(), color=colour, zorder=1)
        axes.set_yticks(range(len(_VARIANTS)), [label.replace("`", "") for label in _VARIANTS])
        axes.set(title=name, xlabel="lifetime fitness", ylim=(len(_VARIANTS) - 0.5, -0.5), xlim=(0, None))
        axes.xaxis.set_major_formatter(THOUSANDS)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="y", color="#eeeeee")
    figure.legend(axes.lines[-2:], colours, loc="outside lower center", ncols=2, frameon=False)


FIGURES = {"every-run": every_run}
TEXTS = {"gains": gains}
