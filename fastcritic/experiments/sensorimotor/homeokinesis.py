"""Homeokinesis: behaviour from no reward at all, by keeping the sensorimotor loop both sensitive and predictable."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Chance, Steps
from fastcritic.experiments.base import Experiment, Life, RunContext, Size, Tables, setting
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.kernels import bodies
from fastcritic.experiments.sensorimotor.kernels.homeokinesis import Brain, Rule, adapt
from fastcritic.sensorimotor import ChannelCount, Robot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIXED_GAIN = 1.1910  # z / tanh(z), where 2 z tanh(z) = 1
PATH_STEPS, SQUARES = 3_000, 10  # coverage is the share of SQUARES**2 that the last steps pass through
_SUMS = ("gain", "activity", "error", "reversals")  # in the order of the kernel's columns
_WORK_A_CALL = 3 * 10**7  # multiplications
Gain = Annotated[float, Field(ge=-100, le=100)]


class Growth(NamedTuple):
    body: bodies.Body
    brain: Brain
    sums: NDArray[np.float64]
    path: NDArray[np.float64]


def new_brain(n_sensors: int, n_motors: int, gain: float) -> Brain:
    controller, model = gain * np.eye(n_motors, n_sensors), np.eye(n_sensors, n_motors)
    offset, sensed, surprise, shift, pull = np.zeros((5, n_sensors))
    jacobian, factor = np.zeros((2, n_sensors, n_sensors))
    return Brain(controller, np.zeros(n_motors), model, offset, sensed, surprise, shift, pull, jacobian, factor)


class Homeokinesis(Experiment):
    name: ClassVar[str] = "homeokinesis"

    robot: Annotated[Any, robots.robot_setting("box", "loop")] = setting(
        "box", "box, a two-wheeled robot; or loop, whose sensors give back its motors."
    )
    steps: Steps = setting(60_000, "Steps in a lifetime.")
    sensors: ChannelCount = setting(1, "The loop's sensors.")
    motors: ChannelCount = setting(1, "The loop's motors.")
    coupling: Gain = setting(1.0, "What the loop multiplies a motor by.")
    noise: Size = setting(0.02, "The standard deviation of the noise on each sensor. With none, nothing is learned.")
    first_gain: Gain = setting(1.0, "The controller starts as this times the identity.")
    controller_rate: Chance = setting(0.1, "The controller's learning rate.")
    model_rate: Chance = setting(0.1, "The forward model's learning rate.")
    learns_bias: bool = setting(True, "Whether the controller's bias learns, which makes the motors keep reversing.")
    logarithmic: bool = setting(False, "Descend the logarithm of the error.")

    def model_post_init(self, _context: Any) -> None:
        if self.robot != "loop" and (self.sensors, self.motors, self.coupling) != (1, 1, 1):
            raise InputError("sensors, motors and coupling shape the robot 'loop' alone.")

    @functools.cached_property
    def body(self) -> Robot:
        if isinstance(self.robot, Robot):
            return self.robot
        return robots.BOX if self.robot == "box" else robots.loop(self.sensors, self.motors)

    @property
    def headline(self) -> str:
        return "coverage" if self.robot == "box" else "gain"

    @property
    def duration(self) -> int:
        return self.steps

    @property
    def label(self) -> str:
        return "no learning" if not self.controller_rate else "homeokinesis" if self.learns_bias else "fixed bias"

    def baselines(self) -> list[dict[str, Any]]:
        return [{"learns_bias": False}, {"controller_rate": 0}]

    def to_data(self) -> dict[str, Any]:
        return {"robot": self.body.to_data()} | self.model_dump(exclude={"robot"})

    def grow(self, birth: RunContext, every: int | None = None) -> Iterator[Growth]:
        """The same arrays, after each `every` steps or as many as make a short wait."""
        robot, n_kept = self.body, min(self.steps, PATH_STEPS)
        body, brain = (
            robots.new_body(robot, self.noise, self.coupling),
            new_brain(robot.sensors, len(robot.motors), self.first_gain),
        )
        path = np.zeros((n_kept, 3 if self.robot == "box" else 1))
        growth = Growth(body, brain, np.zeros((len(self.ticks), len(_SUMS))), path)
        rule = Rule(self.controller_rate, self.model_rate, self.learns_bias, self.logarithmic, self.steps)
        drive = robots.driver(
            robot, adapt, (body, brain, rule, growth.sums, path, birth.stream), birth, self.steps, rescale=True
        )
        drive(0, 1)
        work = robot.sensors**2 * (robot.sensors + len(robot.motors)) + 300
        for begin, end in birth.stretches(self.steps, every or _WORK_A_CALL // work):
            drive(begin + 1, end + 1)
            yield growth

    def live(self, birth: RunContext) -> Life:
        *_, (body, brain, sums, path) = self.grow(birth)
        curves, late = dict(zip(_SUMS, sums.T / self.spans, strict=True)), slice(len(sums) // 2, None)
        measures = dict(zip(_SUMS, sums[late].sum(axis=0) / self.spans[late].sum(), strict=True))
        if self.robot == "box":
            visits, *_ = np.histogram2d(path[:, 1], path[:, 2], SQUARES, [(0, 1)] * 2)
            measures |= {"coverage": np.mean(visits > 0), "stalled": body.state[bodies.STALLED] / self.steps}
        learned = {name: getattr(brain, name) for name in ("controller", "bias", "model", "offset")}
        return Life(measures, curves, learned | ({"path": path} if birth.number == 0 else {}))

    def details(self, lives: Mapping[str, list[Life]]) -> dict[str, dict[str, Any]]:
        """The last steps of each variant's first lifetime."""
        paths = np.array([own[0].learned["path"] for own in lives.values()])
        variant, entry = np.indices(paths.shape[:2]).reshape(2, -1)
        labels = {"variant": np.array(list(lives))[variant], "step": self.steps - paths.shape[1] + entry + 1}
        return {"path": labels | dict(zip(("motor", "x", "y"), np.concatenate(paths).T, strict=False))}

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.experiments.sensorimotor import figures

        return figures.homeokinesis(tables, figure)
