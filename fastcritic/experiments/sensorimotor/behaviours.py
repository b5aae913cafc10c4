"""Behaviours that homeokinesis came upon in play, frozen and offered as options for reaching a corner of the box."""

import functools
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fastcritic._support.validation import Chance, Steps, Whole
from fastcritic.experiments.base import Discount, Experiment, Life, Rate, RunContext, Size, Tables, setting
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.homeokinesis import Homeokinesis
from fastcritic.experiments.sensorimotor.kernels.behaviours import N_STATES, Frozen, Rule, seek
from fastcritic.experiments.skills.kernels.options import new_skills

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEPS_A_CALL = 10**6
Brief = Annotated[Steps, Field(le=10**6)]


class Behaviours(Experiment):
    name: ClassVar[str] = "behaviours"
    clock: ClassVar[str] = "episode"
    curve_points: ClassVar[int] = 30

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
    def headline(self) -> str:
        return "final_steps"

    @property
    def duration(self) -> int:
        return self.episodes

    @property
    def label(self) -> str:
        return "no play" if self.source == "birth" else "random choice" if self.epsilon == 1 else "learned choice"

    def baselines(self) -> list[dict[str, Any]]:
        return [{"epsilon": 1}, {"source": "birth"}]

    def working_bytes(self) -> float:
        return 16 * self.episodes + 9 * N_STATES * self.options

    @functools.cached_property
    def _player(self) -> Homeokinesis:
        still: dict[str, Any] = {"controller_rate": 0} if self.source == "birth" else {}
        return Homeokinesis(steps=self.options * self.play, noise=self.noise, **still)

    def frozen(self, birth: RunContext) -> Frozen:
        playing = self._player.grow(birth.unseen(), self.play)
        snapshots = [(brain.controller.copy(), brain.bias.copy(), brain.sensed.copy()) for _, brain, *_ in playing]
        return Frozen(*map(np.array, zip(*snapshots, strict=True)))

    def live(self, birth: RunContext) -> Life:
        frozen, lengths = self.frozen(birth), np.zeros(self.episodes, np.int64)
        body, skills = (
            robots.new_body(robots.BOX, self.noise),
            new_skills(N_STATES, self.options, 0, 1),
        )  # all can start anywhere
        rule = Rule(self.alpha, self.gamma, self.epsilon, self.length, self.episode_limit)
        for span in birth.stretches(self.episodes, _STEPS_A_CALL // self.episode_limit):
            seek(body, frozen, skills, rule, lengths, span, birth.stream)
        last = lengths[-max(self.episodes // 5, 1) :]
        measures = {
            "steps": lengths.sum(),
            "final_steps": last.mean(),
            "final_success": np.mean(last < rule.episode_limit),
        }
        return Life(measures, {"steps": self.binned(lengths)}, frozen._asdict())

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.experiments import drawing

        figure, [axes] = drawing.panels(figure, 1, stretch=1.4)
        drawing.compare(tables["curves"], axes, "steps", "steps to the far corner")
        axes.set_ylim(0)
        return figure
