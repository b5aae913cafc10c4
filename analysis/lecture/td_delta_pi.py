"""TD-delta-pi as a pure explorer.

The Dyna maze with 10% random moves and a step cost of 0.001. The score is the value of the greedy policy, averaged
over all states, as a share of the optimum.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import crossed, row, sized
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.solvers import greedy_policy, policy_values

ORDER = -2
EXPLORERS = {
    "guarded": fc.TDDeltaPi(),
    "literal": fc.TDDeltaPi(mode="literal"),
    "constant penalty": fc.TDDeltaPi(kappa=1e9),  # no two slopes differ by as much
    "random walk": fc.DynaQ(epsilon=1, planning_steps=0),
}
_STEPS = (500, 1000, 2000, 3000, 4000, 6000, 8000, 12_000, 16_000)


def run(quick: bool) -> Tables:
    world, rows = fc.domain("dyna-maze", noise=0.1, step_cost=0.001), []
    [mdp], gamma = world.environments, world.agent.gamma
    best = fc.solve(world).values[0, mdp.reachable].mean()
    critics = {label: load_critic(world, "naive").replace(agent=agent) for label, agent in EXPLORERS.items()}
    for steps in _STEPS[-3::2] if quick else _STEPS:
        report = fc.evaluate(world, critics, q=True, trajectories=True, **sized(quick, 96, steps))
        for label in critics:
            values = np.array([policy_values(mdp, greedy_policy(q), gamma)[mdp.reachable] for q in report[label].q])
            rows.append(row(values.mean(axis=1) / best, explorer=label, step=steps))
    return {"scores": pd.DataFrame(rows)}


def explorers(tables: Tables, figure: Figure) -> None:
    """With 95% intervals over 96 lifetimes."""
    fc.plot.bands(tables["scores"], figure.subplots(), by="explorer").set(
        ylabel="value of the greedy policy, of the optimum"
    )


def scores(tables: Tables) -> pd.DataFrame:
    table = tables["scores"].query("step in (2000, 4000, 8000)")
    return crossed(table.assign(step=table["step"].map("{:,} steps".format)), "explorer", "step", ".2f")


FIGURES = {"td-delta-pi": explorers}
TEXTS = {"td-delta-pi-scores": scores}
