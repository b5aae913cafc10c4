"""Intelligent Adaptive Curiosity

Seeking learning progress, beside seeking the largest error and acting at random.
"""

import numpy as np
import pandas as pd

from analysis.experiment import Tables
from analysis.lecture._systems import Run, Runs

_LONG = {"steps": 30_000}
_RUNS = Runs(
    activities=Run("activities"),
    simple=Run("curiosity", _LONG),
    scattered=Run("curiosity", _LONG | {"scatter": 0.1}),
    positive=Run("curiosity", _LONG | {"signal": "positive"}, baselines=False),
    playground=Run("curiosity", {"robot": "playground"}),
    absolute=Run("curiosity", {"robot": "playground", "signal": "absolute"}, baselines=False),
)
_SIMPLE = {"simple": "defaults", "positive": "`--signal positive`", "scattered": "`--scatter 0.1`"}
_PLAYGROUND = {"playground": "defaults", "absolute": "`--signal absolute`"}


def speeds(tables: Tables) -> pd.DataFrame:
    """The median steps until the test error on the calm toy is 0.01, and random actions' median over that. The paper
    has 2.6 for progress. The interval is from 2,000 resamples of the lifetimes."""

    def steps(stem: str, variant: str) -> np.ndarray:
        lives = tables[f"{stem}-lifetimes"]
        return lives.loc[lives["variant"] == variant, "steps to learn toy calm"].fillna(np.inf).to_numpy()

    rows = []
    for stem, setting in _SIMPLE.items():
        baseline = steps("scattered" if stem == "scattered" else "simple", "random")
        picks = np.random.default_rng(0).integers(len(baseline), size=(2000, len(baseline)))
        for variant in tables[f"{stem}-lifetimes"]["variant"].unique():
            own = steps(stem, variant)
            with np.errstate(invalid="ignore"):
                speed = np.median(baseline) / np.median(own)
                low, high = np.quantile(
                    np.median(baseline[picks], axis=1) / np.median(own[picks], axis=1), [0.025, 0.975]
                )
            shown = "" if variant == "random" else f"{speed:.2f} ({low:.2f} to {high:.2f})"
            rows.append((setting, variant, f"{np.median(own):,.0f}", shown))
    return pd.DataFrame(rows, columns=["setting", "variant", "steps to learn", "speed against random"])


run = _RUNS.run
FIGURES = {
    "curiosity-activities": _RUNS.figure("activities", "Progress takes the easy task and then the hard one."),
    "curiosity-simple": _RUNS.figure("simple", "The simple robot shuns the random toy, but stays with the easy one."),
    "curiosity-scattered": _RUNS.figure("scattered", "If the called toy lands only near the robot, it moves on."),
    "curiosity-playground": _RUNS.figure("playground", "In the playground, signed progress shuns the toys."),
}
TEXTS = {
    "activities-results": _RUNS.summary("activities", "Shares of steps 120 to 350 (early) and 700 to 2,200 (later)."),
    "simple-shares": _RUNS.comparison(
        _SIMPLE, "Shares of 30,000 steps.", "share of toy comes", "share of toy calm", "share of toy random"
    ),
    "simple-speeds": speeds,
    "playground-results": _RUNS.comparison(
        _PLAYGROUND, "Shares of 15,000 steps.", "share of looking", "share of biting", "share of bashing"
    ),
}
ORDER = 23
