"""Intelligent Adaptive Curiosity: a robot splits its sensorimotor space into regions, and goes where it learns."""

import math
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Steps, Whole
from fastcritic.experiments.base import LifetimeResult, RunContext, Size, setting
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.activities import CuriosityExperiment, Drive
from fastcritic.experiments.sensorimotor.kernels.curiosity import ALWAYS, CuriosityParams, MotorSpace, explore
from fastcritic.experiments.sensorimotor.kernels.regions import LEAF, RegionTree
from fastcritic.sensorimotor import Robot

_ROBOTS = {"simple": robots.SIMPLE, "playground": robots.PLAYGROUND}
_RISE_WEIGHTS = {"signed": 1.0, "positive": 0.0, "absolute": -1.0}
_WORK_PER_CALL = 10**7  # coordinates compared
Few = Annotated[Whole, Field(ge=1, le=10_000)]


class Curiosity(CuriosityExperiment):
    """A robot that explores by Intelligent Adaptive Curiosity (Oudeyer, Kaplan and Hafner 2007)."""

    name = "curiosity"
    headline = "final_error"
    lower_better = ("final_error", "error on *", "steps to learn *")
    descriptive = ("regions", "share of *")

    robot: Annotated[Any, robots.robot_setting(*_ROBOTS)] = setting("simple", "simple or playground.")
    steps: Steps = setting(15_000, "Steps in a lifetime.")
    noise: Size | None = setting(None, "The standard deviation of a sensor's noise.  [default: 0.01 if simple, or 0]")
    scatter: Size = setting(0.0, "The standard deviation of where the toy lands when the simple robot calls it.")
    candidates: Few = setting(20, "Actions drawn before each choice.")
    capacity: Few = setting(250, "A region is split when it holds more examples than this.")
    smallest: Few = setting(10, "The fewest examples on either side of a split.")
    smoothing: Few = setting(25, "An error is averaged with this many before it (theta).")
    lag: Few = setting(15, "Progress is the fall of that average over this many examples (tau).")
    signal: Literal["signed", "positive", "absolute"] = setting(
        "signed", "How a rising error counts: against its region (signed), as 0 (positive), or for it (absolute)."
    )
    order: Annotated[Whole, Field(ge=1, le=2)] = setting(1, "Seek the error's first derivative, or its second.")
    tests: Few = setting(600, "Random steps before the lifetime, kept apart to test the predictions.")
    target_error: Size = setting(0.01, "An activity counts as learned once its test error is this low.")

    def model_post_init(self, _context: Any) -> None:
        if 2 * self.smallest > self.capacity + 1:
            raise InputError(f"A region of {self.capacity + 1} examples has no two sides of {self.smallest} each.")

    @property
    def body(self) -> Robot:
        """The robot that the setting `robot` names."""
        return self.robot if isinstance(self.robot, Robot) else _ROBOTS[self.robot]

    def to_data(self) -> dict[str, Any]:
        return {"robot": self.body.to_data()} | self.model_dump(exclude={"robot"})

    @property
    def _most_regions(self) -> int:
        return max(self.steps - self.capacity, 0) // self.smallest + 2

    @property
    def _ring_size(self) -> int:
        return 1 << (self.smoothing + self.order * self.lag).bit_length()

    def working_bytes(self) -> float:
        """Regions are about half full, and the room for those that are never made is never touched."""
        width = 2 * self.body.sensors + len(self.body.motors) + 2
        regions = min(self._most_regions, 4 * self.steps / self.capacity + 1)
        return 8 * ((self.steps + self.tests) * width + regions * (self.capacity * width + self._ring_size))

    def new_tree(self) -> RegionTree:
        """A tree of one leaf, with room for as many as a lifetime can make."""
        n_examples, regions = self.tests + self.steps, self._most_regions
        n_sensors, n_inputs = self.body.sensors, self.body.sensors + len(self.body.motors)
        keys = np.zeros(self.capacity + 1)
        return RegionTree(
            inputs=np.zeros((n_examples, n_inputs)),
            outputs=np.zeros((n_examples, n_sensors)),
            n_leaves=np.ones(1, np.int64),
            axis=np.full(2 * regions, LEAF),
            cut=np.zeros(2 * regions),
            below=np.zeros(2 * regions, np.int64),
            size=np.zeros(regions, np.int64),
            members=np.zeros((regions, self.capacity + 1), np.uint32),
            coordinates=np.zeros((regions, n_inputs, self.capacity + 1)),
            n_errors=np.zeros(regions, np.int64),
            errors=np.zeros((regions, self._ring_size)),
            interest=np.zeros(regions),
            order=np.zeros(self.capacity + 1, np.uint32),
            keys=keys,
            key_bits=keys.view(np.int64),
            sums=np.zeros((2, n_sensors)),
        )

    def explore(self, context: RunContext) -> tuple[RegionTree, NDArray[np.float64]]:
        """The tree with all of its examples, and its squared error on each test at each tick."""
        robot, tree = self.body, self.new_tree()
        test_errors = np.zeros((len(self.ticks), self.tests))
        code = get_args(Drive).index(self.drive)
        params = self._params(CuriosityParams, drive=code, resets=robot.resets, rise_weight=_RISE_WEIGHTS[self.signal])
        primitive = np.full(len(robot.motors), ALWAYS)
        for first, last in robot.primitives:
            primitive[first : last + 1] = first
        low, high = np.array(robot.motors, float).T.copy()
        space = MotorSpace(low, high, primitive, np.zeros(tree.inputs.shape[1]))

        default_noise = 0.01 if self.robot == "simple" else 0.0
        noise = default_noise if self.noise is None else self.noise
        arguments = robots.new_body(robot, noise, self.scatter), tree, params, space, test_errors, context.stream
        drive = robots.driver(robot, explore, arguments, context, self.tests + self.steps, rescale=False)
        drive(0, self.tests + 1)
        work = (self.capacity + self.candidates + self._ring_size) * tree.inputs.shape[1]
        for begin, end in context.chunks(self.steps, _WORK_PER_CALL // work):
            drive(self.tests + 1 + begin, self.tests + 1 + end)
        return tree, test_errors

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        tree, test_errors = self.explore(context)
        curves = {"error": test_errors.mean(axis=1)}
        measures = {"final_error": curves["error"][-1], "regions": tree.n_leaves[0]}
        motors, describe = tree.inputs[:, self.body.sensors :], self.body.activities
        activities = describe(motors, tree.outputs) if describe else {}
        for name, given in activities.items():
            if np.shape(given) != (len(motors),):
                raise InputError(f"The activity {name!r} should have one flag for each step, not {np.shape(given)}.")
            tested, lived = np.split(np.asarray(given, bool), [self.tests])
            errors = test_errors[:, tested].mean(axis=1) if tested.any() else np.full(len(self.ticks), math.nan)
            curves |= {f"share of {name}": self.binned(lived), f"error on {name}": errors}
            measures |= {f"share of {name}": lived.mean(), f"error on {name}": errors[-1]}
            measures[f"steps to learn {name}"] = min(self.ticks[errors <= self.target_error], default=math.nan)
        return LifetimeResult(measures, curves, {})
