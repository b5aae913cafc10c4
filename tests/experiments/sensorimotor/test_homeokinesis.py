import numba
import numpy as np
import pytest
from scipy.optimize import approx_fprime, brentq

from fastcritic.experiments import experiment
from fastcritic.experiments.base import RunContext
from fastcritic.experiments.sensorimotor import robots
from fastcritic.experiments.sensorimotor.behaviours import Behaviours
from fastcritic.experiments.sensorimotor.homeokinesis import FIXED_GAIN, Homeokinesis, new_networks
from fastcritic.experiments.sensorimotor.kernels.homeokinesis import HomeokinesisParams, Trace, adapt
from fastcritic.sensorimotor import Robot
from tests.twins import robots as twins
from tests.twins.chance import Chance


@pytest.mark.parametrize(
    "changes",
    [
        {"first_gain": 1.4},
        {"robot": "loop", "sensors": 3, "motors": 2, "coupling": 0.8},
        {"robot": "loop", "sensors": 2, "motors": 4, "logarithmic": True, "learns_bias": False},
    ],
)
def test_learning_equals_its_twin(changes):
    settings = Homeokinesis(steps=150, noise=0.05, **changes)
    [result] = settings.lives(1, range(1))
    *_, expected = twins.homeokinesis(settings, Chance(1, 0))
    for name, values in zip(["controller", "bias", "model", "offset"], expected, strict=False):
        np.testing.assert_allclose(result.learned[name], values, atol=1e-5)


@pytest.mark.parametrize(("n_sensors", "n_motors"), [(1, 1), (3, 3), (4, 2), (2, 5)])
def test_the_update_is_the_gradient_of_the_time_loop_error(n_sensors, n_motors):
    random, rate = np.random.default_rng(0), 1e-3
    networks = new_networks(n_sensors, n_motors, 1)
    body = robots.new_body(robots.loop(n_sensors, n_motors), 0)
    for values in (networks.controller, networks.bias, networks.model, networks.offset, networks.sensed, body.sensors):
        values += random.normal(0, 0.2, values.shape)
    body.motors[:] = np.tanh(networks.controller @ networks.sensed + networks.bias)
    surprise, model = body.sensors - networks.model @ body.motors - networks.offset, networks.model.copy()
    before = np.column_stack([networks.controller, networks.bias])

    def error(flat):
        both = flat.reshape(before.shape)
        return twins.time_loop_error(both[:, :-1], both[:, -1], model, networks.sensed, surprise)

    slopes = approx_fprime(before.ravel(), error, 1e-8)
    params, trace = HomeokinesisParams(rate, 0.1, True, False, 1), Trace(np.zeros((1, 4)), np.zeros((1, 1)))
    adapt(body, networks, params, trace, RunContext.of(0, 0).stream, 1, 2)
    change = np.column_stack([networks.controller, networks.bias]) - before
    np.testing.assert_allclose(change.ravel() / (-rate / 2), slopes, atol=1e-5 * abs(slopes).max())


def test_the_loop_gain_settles_at_the_fixed_point():
    z = brentq(lambda z: 2 * z * np.tanh(z) - 1, 0, 2)
    assert z / np.tanh(z) == pytest.approx(FIXED_GAIN, abs=1e-4)
    findings = experiment("homeokinesis", robot="loop", learns_bias=False, baselines=False)
    np.testing.assert_allclose(findings.values("gain"), FIXED_GAIN, atol=0.02)
    np.testing.assert_allclose(findings.values("activity"), np.tanh(z), atol=0.02)


def test_a_learning_bias_keeps_the_motor_reversing():
    findings = experiment("homeokinesis", robot="loop", steps=30_000, lifetimes=3)
    assert findings.values("reversals").min() > 0
    assert findings.values("reversals", "fixed bias").max() == 0


def lagging(motors, state, rng):
    state[0] += 0.5 * (motors[0] - state[0])
    return state[0], motors[1] + 0.1 * rng.normal(), motors[0]


def test_a_users_robot_lives_the_same_life_compiled_or_not():
    shape = {"motors": [(-2, 2), (0, 1)], "sensors": 3, "state": [0.3]}
    plain, compiled = (
        Homeokinesis(robot=Robot(step, **shape), steps=200).lives(7, range(2))
        for step in (lagging, numba.njit(lagging))
    )
    for one, other in zip(plain, compiled, strict=True):
        np.testing.assert_allclose(one.learned["model"], other.learned["model"], atol=1e-9)
    assert not np.allclose(plain[0].learned["model"], plain[1].learned["model"])


def test_choosing_frozen_behaviours_equals_its_twin():
    settings, context = (
        Behaviours(episodes=8, options=5, play=1500, episode_limit=1200, gamma=0.97),
        RunContext.of(1, 0),
    )
    [result] = settings.lives(1, range(1))
    chance, frozen = Chance(1, 0), settings.snapshots(context)
    for _ in range(4 * (5 * 1500 + 1)):  # the play's noise: two words for each of two sensors
        next(chance.words)
    lengths = twins.behaviours(settings, frozen, chance)
    assert lengths.min() < 1200
    np.testing.assert_array_equal(result.curves["steps"], lengths)


def test_learning_to_choose_among_behaviours_beats_choosing_at_random():
    findings = experiment("behaviours", lifetimes=4, episodes=200)
    assert findings.difference("final_steps", "random choice").ci_high < 0
