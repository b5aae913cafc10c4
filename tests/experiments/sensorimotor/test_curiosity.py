import numpy as np
import pytest

import fastcritic as fc
from fastcritic.experiments import experiment
from fastcritic.experiments.base import RunContext
from fastcritic.experiments.sensorimotor.activities import ACTIVITIES, Activities
from fastcritic.experiments.sensorimotor.curiosity import Curiosity
from fastcritic.sensorimotor import Robot
from tests.twins import robots as twins
from tests.twins.chance import Chance

SMALL = {"steps": 300, "tests": 8, "capacity": 30, "smallest": 4, "smoothing": 4, "lag": 3, "candidates": 5}


@pytest.mark.parametrize("drive", ["progress", "max-error", "random"])
def test_choosing_activities_equals_its_twin(drive):
    settings = Activities(drive=drive, steps=600, easy=5, hard=30, warm_up=7, slow=40, fast=9)
    [result] = settings.lives(3, range(1))
    chosen, error = twins.activities(settings, Chance(3, 0))
    for code, name in enumerate(ACTIVITIES):
        np.testing.assert_array_equal(result.curves[f"share of {name}"], settings.binned(chosen == code))
    assert result.measures["final_error"] == pytest.approx(error)


def test_progress_goes_from_easy_to_hard_while_the_largest_error_is_noise():
    findings = experiment("activities")
    assert findings.estimate("easy_early").ci_low > 0.8
    assert findings.estimate("hard_later").ci_low > 0.55
    assert max(findings.estimate(name).ci_high for name in ("noise_early", "noise_later")) < 0.1
    assert findings.estimate("noise_later", "max-error").ci_low > 0.8


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"drive": "max-error"},
        {"drive": "random"},
        {"order": 2, "signal": "positive"},
        {"robot": "playground", "signal": "absolute"},
    ],
)
def test_exploring_equals_its_twin(changes):
    settings = Curiosity(**SMALL, **changes)
    tree, test_errors = settings.explore(RunContext.of(4, 1))
    inputs, outputs, expected = twins.curiosity(settings, Chance(4, 1))
    assert tree.n_leaves[0] > 10
    np.testing.assert_allclose(tree.inputs, inputs, atol=1e-12)
    np.testing.assert_allclose(tree.outputs, outputs, atol=1e-12)
    np.testing.assert_allclose(test_errors, expected, atol=1e-12)


def test_the_first_cut_is_at_a_step_in_the_users_function():
    robot = Robot(lambda motors, state, rng: motors[1] > 7, motors=[(0, 1), (4, 9)], sensors=1, resets=True)
    tree, _ = Curiosity(robot=robot, steps=251, tests=1).explore(RunContext.of(0, 0))
    assert (tree.n_leaves[0], tree.axis[0]) == (2, 2)
    assert tree.cut[0] == pytest.approx(7, abs=0.1)


def test_a_region_that_cannot_be_cut_forgets_its_oldest_example():
    robot = Robot(lambda motors, state, rng: rng.random(), motors=[(1, 1)], sensors=1, resets=True)
    tree, _ = Curiosity(robot=robot, steps=20, tests=1, capacity=5, smallest=1).explore(RunContext.of(0, 0))
    assert tree.members[0, : tree.size[0]].tolist() == [16, 17, 18, 19, 20]


def test_the_simple_robot_shuns_the_random_toy_unless_it_seeks_error():
    findings = experiment("curiosity", steps=3000, tests=1)
    assert findings.estimate("share of toy comes").ci_low > 0.5
    assert findings.estimate("share of toy random").ci_high < 0.2
    assert findings.estimate("share of toy random", "max-error").ci_low > 0.6


@pytest.mark.parametrize("sensed", [(1.0,), (1.0, np.nan), (1.0, 1e200), None])
def test_sensors_are_checked_before_a_kernel_sees_them(sensed):
    robot = Robot(lambda motors, state, rng: sensed, motors=[(0, 1)], sensors=2)
    with pytest.raises(fc.InputError, match="should give 2 finite sensor values"):
        experiment("curiosity", robot=robot, lifetimes=1)


@pytest.mark.parametrize(
    "shape", [{"motors": [(1, 0)]}, {"motors": []}, {"primitives": [(0, 1)]}, {"primitives": [(0, 0), (0, 0)]}]
)
def test_a_robot_of_impossible_shape_is_refused(shape):
    with pytest.raises(fc.InputError, match=r"motor|primitives"):
        Robot(print, **{"motors": [(0, 1)], "sensors": 1} | shape)


def test_a_robot_has_one_home():
    assert fc.Robot is Robot
    assert Robot.__module__ == "fastcritic.sensorimotor"


def test_a_stored_run_knows_its_robots_function():
    def recorded(gain):
        return Curiosity(robot=Robot(lambda motors, *_: gain * motors, motors=[(0, 1)], sensors=1)).to_data()

    assert recorded(1) == recorded(1) != recorded(2)
