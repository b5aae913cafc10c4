"""Homeostasis, allostasis and heterostasis.

In `cued-shock` a chill of 4 degrees comes on the step after a cue. Each agent is paid one signal and no fitness, and
is measured over the second half of its life. A myopic one has gamma 0, and the others 0.9.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, alone, bars, column, crossed, row, sized
from fastcritic.domains.builtin.cued_shock import CALM, CUE, ThermalState

ORDER = -7
AGENTS = {  # signal, gamma, and whether the cue is hidden from the learner
    "drive reduction, myopic": ("drive-reduction", 0.0, False),
    "allostasis, myopic": ("allostasis", 0.0, False),
    "drive reduction": ("drive-reduction", 0.9, False),
    "drive reduction, cue unseen": ("drive-reduction", 0.9, True),
    "heterostasis": ("heterostasis", 0.9, False),
}
_WARMS, _AFTER = "warms at the cue", 6


def run(quick: bool) -> Tables:
    signals, sizes, measures, course = {signal for signal, _, _ in AGENTS.values()}, sized(quick, 64, 20_000), [], []
    for label, (signal, gamma, hidden) in AGENTS.items():
        world, agent = fc.domain("cued-shock", hidden=hidden), EXACT | {"gamma": gamma}
        report = fc.evaluate(world, {label: alone(signal, signals)}, agent=agent, trajectories=True, **sizes)
        state, action = (column(report, label, name)[:, sizes["steps"] // 2 :] for name in ("state", "action"))
        temperature, warms = world.channels["temperature"].values[state], action == world.actions.index("warm")
        at_cue, at_ease = (state == world.states.index(ThermalState(0, phase)) for phase in (CUE, CALM))
        found = {
            "drive a step": (temperature**2).mean(axis=1),
            "time in the zone": (abs(temperature) <= 1).mean(axis=1),
        }
        if signal != "heterostasis" and at_cue[:, :-_AFTER].any(axis=1).all():
            found[_WARMS] = np.mean(warms, axis=1, where=at_cue)
            found["warms with no cue"] = np.mean(warms, axis=1, where=at_ease)
            for since in range(_AFTER):
                then = np.roll(temperature, -since, axis=1)[:, :-_AFTER]
                course.append(row(np.mean(then, axis=1, where=at_cue[:, :-_AFTER]), agent=label, step=since))
        found["spread of temperature"] = temperature.std(axis=1)
        measures += [row(values, agent=label, measure=name) for name, values in found.items()]
    columns = ["agent", "step", "mean", "ci_low", "ci_high"]
    return {"measures": pd.DataFrame(measures), "course": pd.DataFrame(course, columns=columns)}


def shock(tables: Tables, figure: Figure) -> None:
    """Temperature after a cue that finds it at the set point, and its spread, with 95% intervals over 64 lifetimes."""
    figure.set_size_inches(11, 3.8)
    left, right = figure.subplots(1, 2, width_ratios=[1.3, 1])
    if len(tables["course"]):
        fc.plot.bands(tables["course"], left, by="agent").set(xlabel="steps since the cue", ylabel="temperature")
        left.lines[2].set_linestyle((0, (4, 4)))  # it lies on the allostatic agent's line
    spread = tables["measures"].query("measure == 'spread of temperature'")
    bars(spread, right, "agent", "standard deviation of temperature", list(fc.plot.colours(AGENTS).values()))


def measures(tables: Tables) -> pd.DataFrame:
    forms = dict.fromkeys((_WARMS, "warms with no cue", "time in the zone"), ".0%") | {"drive a step": ".2f"}
    return crossed(tables["measures"][tables["measures"]["measure"].isin(forms)], "agent", "measure", forms)


FIGURES = {"cued-shock": shock}
TEXTS = {"cued-shock-measures": measures}
