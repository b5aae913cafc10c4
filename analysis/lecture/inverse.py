"""Inverse reinforcement learning

From demonstrations back to a reward, by maximum causal entropy.
"""

import pandas as pd

import fastcritic as fc
from analysis.experiment import Tables
from analysis.lecture._systems import Run, Runs
from fastcritic.inverse import infer

_RUNS = Runs(grid=Run("inverse", {"iterations": 80}), many=Run("inverse", {"demonstrations": 20_000}, baselines=False))
_SETTINGS = {"grid": "200 episodes", "many": "20,000 episodes"}


def run(quick: bool) -> Tables:
    steps, lifetimes = (3000, 2) if quick else (None, 30)
    shown = fc.evaluate("three-rooms", "delta-v", lifetimes=1, steps=steps, trajectories=True).trajectory("delta-v")
    critics = {
        label: infer("three-rooms", shown[-3000:], primed=primed, iterations=3 if quick else 1000).critic
        for label, primed in {"inferred": True, "inferred, not primed": False}.items()
    }
    rivals = {"fitness alone": "naive", "the demonstrator's own": "delta-v"}
    report = fc.evaluate("three-rooms", {**rivals, **critics}, lifetimes=lifetimes, steps=steps, seed=1)
    return {**_RUNS.run(quick), "apprentices": report.summary()}


def apprentices(tables: Tables) -> pd.DataFrame:
    """Fresh learners in `three-rooms`. The critics are inferred from the last 3,000 steps of one other lifetime."""
    rows = [
        (row["critic"], "{mean:,.0f} ({ci_low:,.0f} to {ci_high:,.0f})".format(**row), f"{row['share_of_ceiling']:.1%}")
        for _, row in tables["apprentices"].iterrows()
    ]
    return pd.DataFrame(rows, columns=["critic", "lifetime fitness", "of ceiling"])


FIGURES = {"inverse-recovery": _RUNS.figure("grid", "Visits on a slippery grid, shown and recovered.")}
TEXTS = {
    "inverse-results": _RUNS.comparison(
        _SETTINGS, "The distance from the true demonstrator.", "occupancy_gap", "gap_of_the_sample", "policy_gap"
    ),
    "inverse-apprentices": apprentices,
}
ORDER = 25
