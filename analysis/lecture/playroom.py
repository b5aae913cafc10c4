"""Salient events in the playroom

Surprise at a change of light or sound is a reward, and each such event gets an option with a model of its own.
"""

import pandas as pd

from analysis.experiment import Tables
from analysis.lecture._systems import Run, Runs
from fastcritic.experiments.skills.playroom import playroom

_PLAIN = {"tau": 0, "options": False}
_TEXTBOOK = {"tau": 1, "undiscounted": False, "step_cost": 0, "alpha": 0.1, "model_rate": 0.2, "gamma": 0.99}
_RUNS = Runs(
    usual=Run("playroom"),
    tuned=Run("playroom", _PLAIN | {"alpha": 0.7, "gamma": 0.99, "step_cost": 0.001}, baselines=False),
    endless=Run("playroom", {"domain": "endless-playroom"}),
    textbook=Run("playroom", _TEXTBOOK | {"epsilon": 0.1, "terminal_value": 1, "longest": 50}),
)
_SETTINGS = {"usual": "defaults", "tuned": "tuned Q-learning", "endless": "endless playroom", "textbook": "textbook"}


def events(tables: Tables) -> pd.DataFrame:
    """The intrinsically motivated agent's median step of each event's first occurrence, and its mean intrinsic reward
    over occurrences 26 to 50, as a share of the first."""
    lives = tables["usual-lifetimes"].query("variant == 'intrinsic'")
    rows = [
        (
            name,
            f"{lives[f'first {name}'].fillna(float('inf')).median():,.0f}",
            f"{lives[f'late surprise at {name}'].mean():z.2f}",
        )
        for name in playroom().events
    ]
    return pd.DataFrame(rows, columns=["event", "first met at step", "later reward"])


run = _RUNS.run
FIGURES = {"playroom-skills": _RUNS.figure("usual", "The events come in order of difficulty, and cease to surprise.")}
TEXTS = {
    "playroom-events": events,
    "playroom-cries": _RUNS.comparison(_SETTINGS, "The monkey's cries in 30,000 steps.", "fitness"),
}
ORDER = 21
