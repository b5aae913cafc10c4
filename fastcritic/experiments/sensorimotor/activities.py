"""Intelligent Adaptive Curiosity at its plainest: three activities, each its own region."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from fastcritic._support.validation import Chance, Steps
from fastcritic.experiments.base import Experiment, Life, Rate, RunContext, Tables, setting
from fastcritic.experiments.sensorimotor.kernels.activities import Pupil, Rule, practise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drive = Literal["progress", "max-error", "random"]  # in the order of the kernels' codes
ACTIVITIES = ("easy", "hard", "noise")
WINDOWS = {"early": slice(120, 350), "later": slice(700, 2200)}


class Curious(Experiment):
    """An agent that picks what to try next, beside the two baselines of Oudeyer, Kaplan and Hafner (2007)."""

    drive: Drive = setting("progress", "Seek learning progress, the largest error (max-error), or nothing (random).")
    epsilon: Chance = setting(0.15, "The share of random choices.")

    @property
    def label(self) -> str:
        return self.drive

    @property
    def drive_code(self) -> int:
        return get_args(Drive).index(self.drive)

    def baselines(self) -> list[dict[str, Any]]:
        return [{"drive": drive} for drive in get_args(Drive)]


class Activities(Curious):
    name: ClassVar[str] = "activities"

    steps: Steps = setting(3_000, "Steps in a lifetime.")
    easy: Steps = setting(20, "Items to learn in the easy activity.")
    hard: Steps = setting(200, "Items to learn in the hard activity.")
    rate: Rate = setting(0.2, "The predictor's learning rate.")
    slow: Steps = setting(100, "Samples in the slow average of the error.")
    fast: Steps = setting(25, "Samples in the fast average. Progress is the slow less the fast.")
    warm_up: Steps = setting(40, "An activity comes first until it has this many samples.")

    @property
    def headline(self) -> str:
        return "final_error"

    @property
    def duration(self) -> int:
        return self.steps

    def working_bytes(self) -> float:
        return 10 * self.steps + 32 * (self.easy + self.hard)

    def live(self, birth: RunContext) -> Life:
        rule = Rule(self.drive_code, self.epsilon, self.rate, 1 / self.slow, 1 / self.fast, self.warm_up)
        first_item = np.cumsum([0, self.easy, self.hard, 1])
        target, prediction = np.zeros((2, first_item[-1]))
        choices = np.zeros(self.steps, np.int8)
        samples, slow, fast, interest, weights = np.zeros((5, len(ACTIVITIES)))
        pupil = Pupil(first_item, target, prediction, samples, slow, fast, interest, weights, choices)
        for begin, end in birth.stretches(self.steps, 2**20):
            practise(rule, pupil, birth.stream, begin, end)

        chosen = {name: choices == code for code, name in enumerate(ACTIVITIES)}
        measures = {
            f"{name}_{period}": np.count_nonzero(taken[window]) / len(taken[window])
            if self.steps >= window.stop
            else math.nan
            for period, window in WINDOWS.items()
            for name, taken in chosen.items()
        }
        measures["final_error"] = float(np.mean((target - prediction)[:-1] ** 2))
        return Life(measures, {f"share of {name}": self.binned(taken) for name, taken in chosen.items()}, {})

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.experiments import drawing

        figure, axes = drawing.panels(figure, len(drawing.variants(tables["curves"])))
        drawing.shares(tables["curves"], axes)
        return figure
