"""Behaviours that homeokinesis came upon in play, frozen and offered as options for reaching a corner of the box."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fastcritic._support.validation import Chance, Steps, Whole
from fastcritic.experiments.base import Discount, Experiment, LifetimeResult, Rate, RunContext, Size, setting
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.homeokinesis import Homeokinesis
from fastcritic.experiments.sensorimotor.kernels.behaviours import N_STATES, BehaviourParams, ControllerSnapshots, seek
from fastcritic.experiments.skills.kernels.options import new_skills

_STEPS_PER_CALL = 10**6
Brief = Annotated[Steps, Field(le=10**6)]


class Behaviours(Experiment):
    """SMDP Q-learning whose options are snapshots of a homeokinetic controller."""

    name = "behaviours"
    clock = "episode"
    curve_points = 30
    headline = "final_steps"
    lower_better = ("steps", "final_steps")
    higher_better = ("final_success",)
    baselines = ({"epsilon": 1}, {"source": "birth"})

    episodes: Steps = setting(600, "Episodes after the play.")
    options: Annotated[Whole, Field(ge=1, le=1024)] = setting(8, "Behaviours to freeze.")
    play: Brief = setting(1_000, "Steps of play before each is frozen.")
    source: Literal["play", "birth"] = setting("play", "Freeze the controller in play, or as it was at birth.")
    length: Brief = setting(10, "Steps that an option runs for.")
    episode_limit: Brief = setting(2_000, "Steps after which an episode fails.")
    noise: Size = setting(0.02, "The standard deviation of the noise on each sensor.")
    alpha: Rate = setting(0.3, "Learning rate.")
    gamma: Discount = setting(0.995, "Discount for each step.")
    epsilon: Chance = setting(0.05, "Exploration rate.")

    @property
    def label(self) -> str:
        return "no play" if self.source == "birth" else "random choice" if self.epsilon == 1 else "learned choice"

    def working_bytes(self) -> float:
        return 16 * self.episodes + 9 * N_STATES * self.options

    def snapshots(self, context: RunContext) -> ControllerSnapshots:
        """The controller after each `play` steps of homeokinesis."""
        player = Homeokinesis(steps=self.options * self.play, noise=self.noise)
        if self.source == "birth":
            player = player.replace(controller_rate=0)
        playing = player.adapting(context.uncounted(), self.play)
        copies = [(now.controller.copy(), now.bias.copy(), now.sensed.copy()) for _, now, _ in playing]
        return ControllerSnapshots(*map(np.array, zip(*copies, strict=True)))

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        snapshots = self.snapshots(context)
        body = robots.new_body(robots.BOX, self.noise)
        skills = new_skills(N_STATES, self.options, 0, 1)  # each can start anywhere, so they count as actions
        lengths = np.zeros(self.episodes, np.int64)
        for span in context.chunks(self.episodes, _STEPS_PER_CALL // self.episode_limit):
            seek(body, snapshots, skills, self._params(BehaviourParams), lengths, span, context.stream)
        last = lengths[-max(self.episodes // 5, 1) :]
        success = np.mean(last < self.episode_limit)
        measures = {"steps": lengths.sum(), "final_steps": last.mean(), "final_success": success}
        return LifetimeResult(measures, {"steps": self.binned(lengths)}, snapshots._asdict())
