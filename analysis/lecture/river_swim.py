"""A count bonus on RiverSwim.

Epsilon-greedy Q-learning is paid fitness and beta / sqrt(N(s, a)). A lifetime has solved the task if its last greedy
policy swims right in every state.
"""

import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, crossed, row, sized
from fastcritic.domains.critics import load_critic

ORDER = -10
BETAS = (0, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
MATCHED = "Q starts at beta / (1 - gamma)"
_ROWS = {
    "epsilon-greedy": ("Q starts at 0", 0),
    "bonus 100, Q from 0": ("Q starts at 0", 100),
    "bonus 100, Q from 2,000": (MATCHED, 100),
    "no bonus, Q from 2,000": ("no bonus, Q starts as high", 100),
    "epsilon-greedy, alpha 0.5": ("Q starts at 0, alpha 0.5", 0),
    "bonus 1,000, Q from 0, alpha 0.5": ("Q starts at 0, alpha 0.5", 1000),
}


def run(quick: bool) -> Tables:
    world, critics = fc.domain("river-swim"), {}
    for beta in BETAS:
        hopeful = {"initial_q": beta / (1 - world.agent.gamma)}
        forms = {"Q starts at 0": (beta, {}), "Q starts at 0, alpha 0.5": (beta, {"alpha": 0.5})}
        for form, (bonus, settings) in (
            forms | {MATCHED: (beta, hopeful), "no bonus, Q starts as high": (0, hopeful)}
        ).items():
            agent = world.agent.replace(**settings, **EXACT)
            critics[form, beta] = load_critic(world, "naive").replace(signals={"count": float(bonus)}, agent=agent)
    report = fc.evaluate(world, {str(key): each for key, each in critics.items()}, q=True, **sized(quick, 200, 5000))
    rows = []
    for form, beta in critics:
        result = report[str((form, beta))]
        rows.append(row(result.fitness, form=form, beta=beta, measure="fitness"))
        rows.append(row((result.q.argmax(axis=2) == 1).all(axis=1), form=form, beta=beta, measure="solved"))
    return {"scores": pd.DataFrame(rows)}


def bonus(tables: Tables, figure: Figure) -> None:
    """Lifetime fitness and the share of lifetimes that solve the task, with 95% intervals over 200 lifetimes."""
    figure.set_size_inches(11, 3.8)
    panels = figure.subplots(1, 2)
    for axes, (measure, part) in zip(panels, tables["scores"].groupby("measure", sort=False), strict=True):
        fc.plot.bands(part, axes, x="beta", by="form").set_xscale("symlog", linthresh=1, linscale=0.5)
        axes.set(
            xlabel="beta", ylabel={"fitness": "lifetime fitness", "solved": "share of lifetimes solved"}[str(measure)]
        )
    panels[0].legend_.remove()


def scores(tables: Tables) -> pd.DataFrame:
    table = tables["scores"]
    parts = [
        table[(table["form"] == form) & (table["beta"] == beta)].assign(learner=name)
        for name, (form, beta) in _ROWS.items()
    ]
    return crossed(pd.concat(parts), "learner", "measure", {"fitness": ",.0f", "solved": ".0%"})


FIGURES = {"river-swim": bonus}
TEXTS = {"river-swim-scores": scores}
