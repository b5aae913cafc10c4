"""Homeokinesis: behaviour from no reward at all, by keeping the sensorimotor loop both sensitive and predictable."""

import functools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Chance, Steps
from fastcritic.experiments.base import Experiment, LifetimeResult, RunContext, Size, setting
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.kernels.bodies import STALLED, RobotBody
from fastcritic.experiments.sensorimotor.kernels.homeokinesis import HomeokinesisParams, Networks, Trace, adapt
from fastcritic.sensorimotor import ChannelCount, Robot

FIXED_GAIN = 1.1910  # z / tanh(z), where 2 z tanh(z) = 1
PATH_STEPS, SQUARES = 3_000, 10  # coverage is the share of SQUARES**2 that the last steps pass through
_SUMS = ("gain", "activity", "error", "reversals")  # in the order of the kernel's columns
_WORK_PER_CALL = 3 * 10**7  # multiplications
Gain = Annotated[float, Field(ge=-100, le=100)]


def new_networks(n_sensors: int, n_motors: int, gain: float) -> Networks:
    """A controller that is `gain` times the identity, and a forward model that is the identity."""
    controller, model = gain * np.eye(n_motors, n_sensors), np.eye(n_sensors, n_motors)
    offset, sensed, model_error, input_shift, adjoint = np.zeros((5, n_sensors))
    jacobian, factor = np.zeros((2, n_sensors, n_sensors))
    bias = np.zeros(n_motors)
    return Networks(controller, bias, model, offset, sensed, model_error, input_shift, adjoint, jacobian, factor)


class Homeokinesis(Experiment):
    """A robot whose controller descends the time-loop error of its forward model (Der and Martius)."""

    name = "homeokinesis"
    lower_better = ("error", "stalled")
    higher_better = ("coverage",)
    descriptive = ("gain", "activity", "reversals")
    baselines = ({"learns_bias": False}, {"controller_rate": 0})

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
        """The robot that the setting `robot` names."""
        if isinstance(self.robot, Robot):
            return self.robot
        return robots.BOX if self.robot == "box" else robots.loop(self.sensors, self.motors)

    @property
    def headline(self) -> str:  # type: ignore[override]
        return "coverage" if self.robot == "box" else "gain"

    @property
    def label(self) -> str:
        return "no learning" if not self.controller_rate else "homeokinesis" if self.learns_bias else "fixed bias"

    def to_data(self) -> dict[str, Any]:
        return {"robot": self.body.to_data()} | self.model_dump(exclude={"robot"})

    def adapting(self, context: RunContext, every: int | None = None) -> Iterator[tuple[RobotBody, Networks, Trace]]:
        """Run a lifetime, and yield its arrays, which change in place, after each `every` steps or each kernel call."""
        robot = self.body
        body = robots.new_body(robot, self.noise, self.coupling)
        networks = new_networks(robot.sensors, len(robot.motors), self.first_gain)
        path = np.zeros((min(self.steps, PATH_STEPS), 3 if self.robot == "box" else 1))
        trace = Trace(np.zeros((len(self.ticks), len(_SUMS))), path)
        arguments = body, networks, self._params(HomeokinesisParams), trace, context.stream
        drive = robots.driver(robot, adapt, arguments, context, self.steps, rescale=True)
        drive(0, 1)
        work = robot.sensors**2 * (robot.sensors + len(robot.motors)) + 300
        for begin, end in context.chunks(self.steps, every or _WORK_PER_CALL // work):
            drive(begin + 1, end + 1)
            yield body, networks, trace

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        *_, (body, networks, trace) = self.adapting(context)
        curves = dict(zip(_SUMS, trace.sums.T / self.bin_widths, strict=True))
        late = slice(len(self.ticks) // 2, None)
        measures = dict(zip(_SUMS, trace.sums[late].sum(axis=0) / self.bin_widths[late].sum(), strict=True))
        if self.robot == "box":
            visits, *_ = np.histogram2d(trace.path[:, 1], trace.path[:, 2], SQUARES, [(0, 1)] * 2)
            measures |= {"coverage": np.mean(visits > 0), "stalled": body.state[STALLED] / self.steps}
        learned = {name: getattr(networks, name) for name in ("controller", "bias", "model", "offset")}
        return LifetimeResult(measures, curves, learned | ({"path": trace.path} if context.number == 0 else {}))

    def details(self, lives: Mapping[str, list[LifetimeResult]]) -> dict[str, dict[str, Any]]:
        """The last steps of each variant's first lifetime."""
        paths = np.array([own[0].learned["path"] for own in lives.values()])
        variant, entry = np.indices(paths.shape[:2]).reshape(2, -1)
        labels = {"variant": np.array(list(lives))[variant], "step": self.steps - paths.shape[1] + entry + 1}
        return {"path": labels | dict(zip(("motor", "x", "y"), np.concatenate(paths).T, strict=False))}
