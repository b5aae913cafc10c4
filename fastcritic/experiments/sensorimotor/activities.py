"""Intelligent Adaptive Curiosity at its plainest: three activities, each its own region."""

from typing import Literal, get_args

import numpy as np

from fastcritic._support.validation import Chance, Steps
from fastcritic.experiments.base import Experiment, LifetimeResult, Rate, RunContext, setting
from fastcritic.experiments.sensorimotor.kernels.activities import ActivityLearner, ActivityParams, practise

Drive = Literal["progress", "max-error", "random"]  # in the order of the kernels' codes
ACTIVITIES = ("easy", "hard", "noise")
WINDOWS = {"early": slice(120, 350), "later": slice(700, 2200)}


class CuriosityExperiment(Experiment):
    """An agent that picks what to try next, beside the two baselines of Oudeyer, Kaplan and Hafner (2007)."""

    baselines = tuple({"drive": drive} for drive in get_args(Drive))

    drive: Drive = setting("progress", "Seek learning progress, the largest error (max-error), or nothing (random).")
    epsilon: Chance = setting(0.15, "The share of random choices.")

    @property
    def label(self) -> str:
        return self.drive


class Activities(CuriosityExperiment):
    """A predictor that chooses among an easy activity, a hard one and pure noise."""

    name = "activities"
    headline = "final_error"
    lower_better = ("final_error", "noise_*")
    descriptive = ("easy_*", "hard_*")

    steps: Steps = setting(3_000, "Steps in a lifetime.")
    easy: Steps = setting(20, "Items to learn in the easy activity.")
    hard: Steps = setting(200, "Items to learn in the hard activity.")
    rate: Rate = setting(0.2, "The predictor's learning rate.")
    slow: Steps = setting(100, "Samples in the slow average of the error.")
    fast: Steps = setting(25, "Samples in the fast average. Progress is the slow less the fast.")
    warm_up: Steps = setting(40, "An activity comes first until it has this many samples.")

    def working_bytes(self) -> float:
        return 10 * self.steps + 32 * (self.easy + self.hard)

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        drive = get_args(Drive).index(self.drive)
        params = self._params(ActivityParams, drive=drive, slow_rate=1 / self.slow, fast_rate=1 / self.fast)
        first_item = np.cumsum([0, self.easy, self.hard, 1])
        target, prediction = np.zeros((2, first_item[-1]))
        choices = np.zeros(self.steps, np.int8)
        samples, slow, fast, interest, weights = np.zeros((5, len(ACTIVITIES)))
        learner = ActivityLearner(first_item, target, prediction, samples, slow, fast, interest, weights, choices)
        for begin, end in context.chunks(self.steps, 2**20):
            practise(params, learner, context.stream, begin, end)

        chosen = {name: choices == code for code, name in enumerate(ACTIVITIES)}
        measures = {
            f"{name}_{period}": np.count_nonzero(taken[span]) / len(taken[span]) if self.steps >= span.stop else np.nan
            for period, span in WINDOWS.items()
            for name, taken in chosen.items()
        }
        measures["final_error"] = float(np.mean((target - prediction)[:-1] ** 2))
        return LifetimeResult(measures, {f"share of {name}": self.binned(taken) for name, taken in chosen.items()}, {})
