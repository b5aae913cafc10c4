"""How much curiosity a sparse maze wants.

In `moving-goal` the goal is in one of seven corners of four rooms. One search mixes four signals with fitness and a
step cost. Its rival is the best of 90 step costs and wages. Both are scored on lifetimes that neither search saw.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._motives import EXACT, crossed
from fastcritic.evaluation.statistics import estimate

ORDER = -5
SIGNALS = ("count", "familiarity", "novelty", "state-count")
CASES = ((8, 10_000), (5, 2_500), (5, 10_000))  # the side of a room, and the lifetime; the default first
MIX, RIVAL = "optimised mix", "best step cost"
# Q starts at 0 and the learner is greedy, so only the ratio of the two weights matters.
_COSTS = [0.0, *np.geomspace(-1e-12, -10, 66), *np.geomspace(1e-12, 0.1, 23)]


def _compare(world: fc.FiniteDomain, quick: bool) -> fc.Report:
    mix = fc.optimize(world, features="fitness", signals=SIGNALS, budget=8 if quick else 50_000, lifetimes=2)
    levels = {"fitness": [1.0], "step": _COSTS}
    rival = fc.optimize(world, method="exhaustive", levels=levels, budget=8 if quick else 8_000, lifetimes=2)
    return fc.evaluate(world, {MIX: mix.critic, RIVAL: rival.critic}, lifetimes=14 if quick else 1400)


def run(quick: bool) -> Tables:
    scores, tables = [], dict[str, pd.DataFrame]()
    for room, steps in ((2, 20),) if quick else CASES:
        report = _compare(fc.domain("moving-goal", room=room, steps=steps, agent=EXACT), quick)
        mix, rival = report[MIX], report[RIVAL]
        ratio = mix.fitness.mean() / max(rival.fitness.mean(), 1e-9)
        margin = estimate(mix.fitness - ratio * rival.fitness, mix.environment).ci_high / max(
            rival.fitness.mean(), 1e-9
        )
        found = {MIX: mix.estimate[:3], RIVAL: rival.estimate[:3], "ratio": (ratio, ratio - margin, ratio + margin)}
        scores += [(f"rooms of {room}, {steps:,} steps", name, *each) for name, each in found.items()]
        if not tables and isinstance(mix.critic, fc.Critic):
            weights = pd.DataFrame((mix.critic.weights | mix.critic.signals).items(), columns=["name", "weight"])
            tables = {"curves": report.curves(window=steps // 20), "weights": weights}
    return tables | {"scores": pd.DataFrame(scores, columns=["maze", "measure", "mean", "ci_low", "ci_high"])}


def mixture(tables: Tables, figure: Figure) -> None:
    """The default maze with one of its goals, and fitness a step with 95% intervals over 1,400 lifetimes."""
    figure.set_size_inches(10, 3.8)
    maze, axes = figure.subplots(1, 2, width_ratios=[1, 1.4])
    fc.plot.grid_map("moving-goal", maze, environment=4)
    fc.plot.bands(tables["curves"], axes).set(ylabel="fitness a step")


def scores(tables: Tables) -> pd.DataFrame:
    return crossed(tables["scores"], "maze", "measure", {MIX: ".1f", RIVAL: ".1f", "ratio": ".2f"})


def weights(tables: Tables) -> str:
    return (
        "The mix for the first row: "
        + ", ".join(f"`{name}` {weight:.3g}" for name, weight in tables["weights"].values)
        + "."
    )


FIGURES = {"moving-goal": mixture}
TEXTS = {"moving-goal-scores": scores, "moving-goal-weights": weights}
