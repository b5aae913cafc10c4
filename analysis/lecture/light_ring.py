"""Stability makes a head track a light.

In `light-ring` the agent is paid one signal less 1, so that an untried turn looks best, and no fitness.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, Row, alone, column, crossed, row, sized, windows

ORDER = -8
SIGNALS = ("stability(of=offset)", "stability(of=head)", "predictability", "familiarity")
_TURNS = {"on": "follows the light", "still": "keeps still"}


def run(quick: bool) -> Tables:
    world, sizes, course, late = fc.domain("light-ring"), sized(quick, 64, 20_000), list[Row](), []
    critics = {name: alone(name, SIGNALS, step=-1.0) for name in SIGNALS}
    report = fc.evaluate(world, critics, agent=EXACT, trajectories=True, **sizes)
    for name in SIGNALS:
        turn = np.array(world.actions)[column(report, name, "action")]
        for action, measure in _TURNS.items():
            course += windows(turn == action, 40, signal=name, measure=measure)
            late.append(row((turn == action)[:, sizes["steps"] // 2 :].mean(axis=1), signal=name, measure=measure))
    return {"course": pd.DataFrame(course), "late": pd.DataFrame(late)}


def turns(tables: Tables, figure: Figure) -> None:
    """The share of steps on which the head follows the light, or keeps still, with 95% intervals over 64 lifetimes."""
    figure.set_size_inches(11, 3.6)
    panels = figure.subplots(1, 2)
    for axes, (measure, part) in zip(panels, tables["course"].groupby("measure", sort=False), strict=True):
        fc.plot.bands(part, axes, by="signal").set(title=measure, ylabel="share of steps", ylim=(0, 1))
    panels[0].legend_.remove()


def shares(tables: Tables) -> pd.DataFrame:
    """Over the second half of life."""
    return crossed(tables["late"], "signal", "measure", ".0%")


FIGURES = {"light-ring": turns}
TEXTS = {"light-ring-shares": shares}
