"""Curiosity, and the noisy television.

Q-learning in `noisy-tv` is paid one signal and no fitness. The television shows one of four pictures at random.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, Row, alone, bars, column, crossed, row, sized, windows
from fastcritic.critics.signals import catalogue

ORDER = -9
NONE = "no reward"
COMPARED = (NONE, "prediction-error", "curiosity", "information-gain", "progress", "learning-progress")
_BODILY = ("homeostasis", "drive-reduction", "allostasis", "slope")


def _long_lives(world: fc.FiniteDomain, quick: bool) -> Iterator[Row]:
    """A life is the start of a longer one with the same seed, so two runs give the second half's count."""
    critics, sizes = {name: alone(name, COMPARED[1:]) for name in COMPARED}, sized(quick, 16, 100_000)
    for label, name in (("long life", "q-learning"), ("long life, softmax", "expected-sarsa")):
        half, whole = (
            fc.evaluate(world, critics, agent=EXACT | {"name": name}, lifetimes=sizes["lifetimes"], steps=steps)
            for steps in (sizes["steps"], 2 * sizes["steps"])
        )
        for signal in COMPARED:
            watched = whole[signal].events["watched"] - half[signal].events["watched"]
            yield row(watched / sizes["steps"], signal=signal, alpha=label)


def run(quick: bool) -> Tables:
    world, sizes = fc.domain("noisy-tv"), sized(quick, 64, 20_000)
    signals = list(COMPARED[1:]) if quick else [each["signal"] for each in catalogue() if each["signal"] not in _BODILY]
    watching = np.array([bool(getattr(state, "picture", 0)) for state in world.states])
    critics = {name: alone(name, signals) for name in (NONE, *signals)}
    course, late, typology = list[Row](), [], []
    for alpha in (0.5, 0.1):
        shown = critics if alpha == 0.5 else {name: critics[name] for name in COMPARED}
        report = fc.evaluate(world, shown, agent=EXACT | {"alpha": alpha}, visits=True, trajectories=True, **sizes)
        for name in COMPARED:
            watched = watching[column(report, name, "next_state")]
            course += windows(watched, 20, critic=name, alpha=alpha)
            late.append(row(watched[:, sizes["steps"] // 2 :].mean(axis=1), signal=name, alpha=f"alpha {alpha}"))
        for name in shown if alpha == 0.5 else ():
            visits = report[name].visits
            typology.append(row(visits[:, watching].sum(axis=1) / sizes["steps"], signal=name, measure="watched"))
            typology.append(row((visits > 0).sum(axis=1), signal=name, measure="seen"))
    late += _long_lives(world, quick)
    return {"course": pd.DataFrame(course), "late": pd.DataFrame(late), "typology": pd.DataFrame(typology)}


def television(tables: Tables, figure: Figure) -> None:
    """The share of steps that end at the television, with 95% intervals over 64 lifetimes."""
    figure.set_size_inches(12, 3.6)
    maze, *panels = figure.subplots(1, 3, width_ratios=[0.8, 1, 1])
    fc.plot.grid_map("noisy-tv", maze)
    for axes, (alpha, part) in zip(panels, tables["course"].groupby("alpha", sort=False), strict=True):
        fc.plot.bands(part, axes).set(title=f"alpha {alpha}", ylabel="share of steps at the TV", ylim=(0, 1))
    panels[0].legend_.remove()


def typology(tables: Tables, figure: Figure) -> None:
    """Each signal alone, over a whole life at alpha 0.5: how long it holds the agent at the television, and how much
    of the maze the agent sees."""
    figure.set_size_inches(9, 7)
    table, panels = tables["typology"], figure.subplots(1, 2, sharey=True)
    order = table[table["measure"] == "watched"].sort_values("mean", ascending=False)["signal"]
    labels = {"watched": "share of steps at the TV", "seen": "states visited, of 51"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        part = table[table["measure"] == measure].set_index("signal").loc[order].reset_index()
        bars(part, axes, "signal", label, np.where(part["signal"] == NONE, "#777777", "#0072B2"))


def shares(tables: Tables) -> pd.DataFrame:
    """The share of the second half of life that is spent at the television. A life has 20,000 steps, and a long one
    200,000 at alpha 0.5. The softmax learner is Expected SARSA at tau 0.01."""
    return crossed(tables["late"], "signal", "alpha", ".1%")


FIGURES = {"noisy-tv": television, "typology": typology}
TEXTS = {"noisy-tv-shares": shares}
