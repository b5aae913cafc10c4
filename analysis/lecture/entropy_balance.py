"""The entropy balance, and the slope of fitness.

Four arms pay 1, 0.8, 0.5 and 0, and after 10,000 steps the order is reversed. Entropy is that of the actions which a
lifetime takes in 500 steps.
"""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import entropy

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import column, mark, row, sized, windows
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.phases import steps_of

ORDER = -1
_WINDOWS = 40


def run(quick: bool) -> Tables:
    world, sizes = fc.domain("switching-bandit"), sized(quick, 64, 20_000)
    agents = {"shifting target": world.agent}
    for target in (0.3, 0.8, 1.2):
        share = target / math.log(len(world.actions))
        agents[f"target {target}"] = world.agent.replace(low_entropy=share, high_entropy=share)
    critics = {label: load_critic(world, "naive").replace(agent=agent) for label, agent in agents.items()}
    report, meter, entropies, slopes = (
        fc.evaluate(world, critics, trajectories=True, **sizes),
        fc.SignalMeter(world, "slope"),
        [],
        [],
    )
    for label in critics:
        taken = np.eye(len(world.actions), dtype=bool)[column(report, label, "action")]
        for steps in np.array_split(np.arange(sizes["steps"]), 2 if quick else _WINDOWS):
            entropies.append(row(entropy(taken[:, steps].sum(axis=1), axis=1), critic=label, step=steps.mean()))
    for outcomes in report["shifting target"].trajectories:
        meter.reset()
        slopes.append(meter.read(**steps_of(world, 0, outcomes))[:, 0])
    slope = windows(np.array(slopes), 200, critic="shifting target")
    return {"entropy": pd.DataFrame(entropies), "fitness": report.curves(window=500), "slope": pd.DataFrame(slope)}


def balance(tables: Tables, figure: Figure) -> None:
    """With 95% intervals over 64 lifetimes. On the right is what the `slope` signal would pay."""
    figure.set_size_inches(13, 3.6)
    labels = {"slope": "slope signal", "entropy": "entropy of the actions, in nats", "fitness": "fitness a step"}
    panels = dict(zip(("entropy", "fitness", "slope"), figure.subplots(1, 3), strict=True))
    for name, axes in panels.items():
        mark(fc.plot.bands(tables[name], axes), 10_000)
        axes.set(ylabel=labels[name])
        if name != "fitness":
            axes.legend_.remove()


FIGURES = {"entropy-balance": balance}
