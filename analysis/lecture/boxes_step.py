"""Boxes in the step condition.

Food appears only after 10,000 of the 20,000 steps. One reward is searched on the `internal` features, and another on
fitness and a step cost. Both are scored on lifetimes that the searches never saw.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, Row, column, crossed, mark, row, sized, windows
from fastcritic.domains.builtin.boxes import HALF_OPEN
from fastcritic.domains.critics import load_critic

ORDER = -6
_SEARCHES = {"searched reward": ("internal", 24_000), "best step cost": ("fitness", 6_000)}


def run(quick: bool) -> Tables:
    sizes = sized(quick, 120, 20_000)
    world = fc.domain("boxes-step", food_after=sizes["steps"] // 2, steps=sizes["steps"], agent=EXACT)
    critics = {
        label: fc.optimize(world, features=features, budget=8 if quick else budget, lifetimes=2).critic
        for label, (features, budget) in _SEARCHES.items()
    } | {"fitness alone": load_critic(world, "naive")}
    report, [change] = fc.evaluate(world, critics, trajectories=True, **sizes), world.changes
    just_opened = np.array([getattr(state, "lids", ()).count(HALF_OPEN) for state in world.states])
    course, totals = list[Row](), []
    for label in critics:
        opened, eaten = just_opened[column(report, label, "next_state")], column(report, label, "fitness")
        course += windows(opened, 40, critic=label, measure="boxes opened a step")
        course += windows(eaten, 40, critic=label, measure="fitness a step")
        found = {
            "opened before food": opened[:, :change],
            "eaten in its first 2,000 steps": eaten[:, change : change + 2000],
            "lifetime fitness": eaten,
        }
        totals += [row(values.sum(axis=1), reward=label, measure=name) for name, values in found.items()]
    return {"course": pd.DataFrame(course), "totals": pd.DataFrame(totals)}


def openings(tables: Tables, figure: Figure) -> None:
    """With 95% intervals over 120 lifetimes. Food appears at the dotted line."""
    figure.set_size_inches(11, 3.6)
    panels = figure.subplots(1, 2)
    for axes, (measure, part) in zip(panels, tables["course"].groupby("measure", sort=False), strict=True):
        mark(fc.plot.bands(part, axes), 10_000)
        axes.set(ylabel=measure)
    panels[0].legend_.remove()


FIGURES = {"boxes-step": openings}
TEXTS = {"boxes-step-totals": lambda tables: crossed(tables["totals"], "reward", "measure", ",.0f")}
