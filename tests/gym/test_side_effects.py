"""Checking an environment against its table leaves no trace, whatever it is wrapped in."""

import logging
import random
import threading

import gymnasium
import numpy as np
import pytest

import fastcritic as fc
from fastcritic.gym import CriticReward
from tests.gym.test_import import Biased, lake

WAGE = {"fitness": 1.0, "step": -0.25}
either_way = pytest.mark.parametrize("check", [fc.domain, lambda env: CriticReward(env, WAGE)])


class Monitor(gymnasium.Wrapper):
    """Holds its log open, as Stable-Baselines3's does."""

    def __init__(self, env, file):
        super().__init__(env)
        self.file, self.logger = file, logging.getLogger("monitor")

    def step(self, action):
        print(action, file=self.file, flush=True)
        self.logger.warning("stepped")
        return self.env.step(action)


def play(env, steps):
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(4, size=steps):
        if any(env.step(action)[2:4]):
            env.reset()


@either_way
def test_an_open_log_gets_only_the_real_steps(check, tmp_path, caplog):
    with (tmp_path / "log").open("w") as file:
        check(env := Monitor(lake(), file))
        play(env, 3)
    assert len((tmp_path / "log").read_text().split()) == len(caplog.records) == 3


def test_a_wrapper_that_reports_elsewhere_is_not_run_by_the_critic():
    reported = []

    class Reporter(gymnasium.Wrapper):
        def step(self, action):
            reported.append(action)
            return self.env.step(action)

    play(CriticReward(Reporter(lake()), WAGE), 6_001)
    assert len(reported) == 6_001


@either_way
def test_an_environment_that_has_drawn_is_not_made_to_draw(check):
    class Drawn(gymnasium.Wrapper):
        def render(self):
            pytest.fail("A frame was drawn.")

    env = gymnasium.make("FrozenLake-v1", render_mode="rgb_array")
    env.unwrapped.clock = clock = threading.Lock()  # cannot be copied, as pygame's cannot
    check(gymnasium.wrappers.RenderCollection(Drawn(env)))
    assert (env.unwrapped.clock, env.render_mode) == (clock, "rgb_array")


@either_way
def test_no_random_state_is_disturbed(check):
    def noisy(reward):
        return reward + 0 * (random.random() + np.random.random())  # noqa: NPY002

    def states():
        return env.np_random.bit_generator.state, random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    env = gymnasium.wrappers.TransformReward(lake(), noisy)
    before = states()
    check(env)
    assert states() == before


@pytest.mark.parametrize("options", [{}, {"features": lambda step: {"fitness": step.fitness, "step": 1}}])
def test_a_step_that_only_resets_pays_nothing(options):
    env = CriticReward(
        gymnasium.wrappers.Autoreset(gymnasium.make("FrozenLake-v1", is_slippery=False)), WAGE, **options
    )
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (2, 1, 0, 2)] == [-0.25, -0.25, 0, -0.25]  # the second is into a hole


class Taxed(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - 1, *rest


@pytest.mark.parametrize(("wrapper", "message"), [(Taxed, "paid -1"), (Biased, "do not come with the probabilities")])
def test_a_wrapper_that_changes_the_world_is_caught_on_the_real_steps(wrapper, message):
    env = CriticReward(wrapper(lake()), WAGE)
    with pytest.raises(fc.InputError, match=message):
        play(env, 6_000)


@either_way
def test_a_change_of_reward_under_a_log_is_still_caught(check, tmp_path):
    with (tmp_path / "log").open("w") as file, pytest.raises(fc.InputError, match="with reward 2"):
        check(Monitor(gymnasium.wrappers.TransformReward(lake(), lambda paid: 2 * paid), file))
