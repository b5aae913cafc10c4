"""Dyna-Q and Dyna-Q+ in the three mazes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import column, crossed, mark, row, sized
from fastcritic.domains.critics import load_critic
from fastcritic.domains.grid import Cell

ORDER = -3
CHANGING = ("blocking-maze", "shortcut-maze")
_EPISODES, _LIFETIMES = 50, 96
_NEAR_GATE = Cell(3, 8)


def _episode_lengths(quick: bool) -> pd.DataFrame:
    world, rows = fc.domain("dyna-maze"), []
    for n, steps in ((0, 20_000), (5, 8_000), (50, 8_000)):
        report = fc.evaluate(
            world, "naive", agent={"planning_steps": n}, trajectories=True, **sized(quick, _LIFETIMES, steps)
        )
        ends = [np.flatnonzero(ended)[:_EPISODES] for ended in column(report, "naive", "terminated")]
        lengths = np.diff([each[: min(map(len, ends))] for each in ends], prepend=-1)
        rows += [row(each, critic=f"{n} planning steps", episode=number) for number, each in enumerate(lengths.T, 1)]
    return pd.DataFrame(rows, columns=["critic", "episode", "mean", "ci_low", "ci_high"])


def run(quick: bool) -> Tables:
    tables, rows = {"episodes": _episode_lengths(quick)}, []
    for name in CHANGING:
        world = fc.domain(name, **({"change_after": 10} if quick else {}))
        plain = fc.DynaQ(**world.agent.model_dump(exclude={"name", "kappa"}))
        critics = {agent.name: load_critic(world, "naive").replace(agent=agent) for agent in (plain, world.agent)}
        report = fc.evaluate(world, critics, trajectories=True, **sized(quick, _LIFETIMES, world.steps))
        tables[name] = report.curves()
        for label in critics:
            late = {key: column(report, label, key)[:, -1000:] for key in ("fitness", "next_state")}
            rows.append(row(late["fitness"].sum(axis=1), learner=label, measure=f"{name}: late goals"))
            if name == "shortcut-maze":
                through = (late["next_state"] == world.states.index(_NEAR_GATE)).sum(axis=1)
                rows.append(row(through > late["fitness"].sum(axis=1) / 2, learner=label, measure="takes the shortcut"))
    return tables | {"late": pd.DataFrame(rows)}


def mazes(tables: Tables, figure: Figure) -> None:
    """Steps in each episode, and goals so far, with 95% intervals over 96 lifetimes. The dotted line is the change."""
    figure.set_size_inches(12, 6)
    maps, (first, *others) = figure.subplots(2, 3, height_ratios=[1, 1.4])
    for axes, name in zip(maps, ("dyna-maze", *CHANGING), strict=True):
        fc.plot.grid_map(name, axes).set_title(f"{name}, at birth" if name in CHANGING else name)
    if len(tables["episodes"]):
        fc.plot.bands(tables["episodes"], first, x="episode", log=True).set(ylabel="steps in the episode")
    for axes, name in zip(others, CHANGING, strict=True):
        fc.plot.bands(tables[name], axes).set(ylabel="goals so far")
        mark(axes, fc.domain(name).changes[0])


def late(tables: Tables) -> pd.DataFrame:
    """Goals in the last 1,000 steps, and the lifetimes in which most of those went by the shortcut."""
    forms = {f"{name}: late goals": ".1f" for name in CHANGING} | {"takes the shortcut": ".0%"}
    return crossed(tables["late"], "learner", "measure", forms)


FIGURES = {"dyna": mazes}
TEXTS = {"dyna-late": late}
