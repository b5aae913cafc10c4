"""Gymnasium environments that have no table."""

import random

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.utils import EzPickle

import fastcritic as fc


class Corridor(gymnasium.Env, EzPickle):
    """The key lies at the near end, and the far end pays whoever has it. The key cannot be seen."""

    def __init__(self, slip=0.0, draw=None, decay=0.0, tally=False, masks=False):
        EzPickle.__init__(self, slip, draw, decay, tally, masks)
        self.slip, self.draw, self.decay, self.tally, self.masks = slip, draw, decay, tally, masks
        self.observation_space, self.action_space = Discrete(4), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.bag, self.age, self.path = 1 + (seed or 0) % 2, {"key": False}, 0, []
        return self.place, self._info()

    def _info(self):
        return {"action_mask": [self.place > 0, self.place < 3]} if self.masks else {}

    def step(self, action):
        slips = self.slip and (self.draw or self.np_random.random)() < self.slip
        self.place, self.age = self.place if slips else min(max(self.place + 2 * action - 1, 0), 3), self.age + 1
        self.bag["key"] |= self.place == 0
        self.path += [action] if self.tally else []
        done = self.place == 3 and self.bag["key"]
        return self.place, done * (1 - self.decay * self.age), done, self.age == 12, self._info()


def test_states_are_attributes_and_a_step_counter_is_not():
    env = Corridor(masks=True)
    domain = fc.domain(env, seeds="0-1", test_seeds=2)
    assert (list(domain.variables), len(domain.environments), len(domain.held_out)) == (["place", "key"], 2, 1)
    [mdp, _] = domain.environments
    assert (mdp.time_limit, mdp.hides_state, mdp.legal.sum(axis=1).min()) == (12, True, 1)
    assert fc.solve(domain).episode_length == pytest.approx((4 + 5) / 2)
    assert not hasattr(env, "place")  # only copies were run


def test_a_counter_that_changes_the_reward_is_state():
    domain = fc.domain(Corridor(decay=0.05))
    assert "age" in domain.variables
    assert fc.solve(domain, gamma=1).start_value == pytest.approx(0.8)


def test_a_record_without_end_is_named_and_can_be_ignored():
    with pytest.raises(fc.InputError, match="pass ignore=path"):
        fc.domain(Corridor(tally=True), max_states=200)
    assert fc.domain(Corridor(tally=True), ignore="path").fingerprint == fc.domain(Corridor()).fingerprint


class Slippery(Corridor):
    def reset(self, **given):
        found = super().reset(**given)
        self.bag["key"] = True
        return found


@pytest.mark.parametrize("draw", [None, lambda: random.random()], ids=["own generator", "global generator"])
def test_random_steps_are_sampled(draw):
    random.seed(0)
    domain = fc.domain(Slippery(slip=0.2, draw=draw), samples=6000)
    assert "counted from" in domain.inferred["probabilities"]
    assert fc.solve(domain).episode_length == pytest.approx(2 / 0.8, rel=0.06)


def test_a_table_that_a_wrapper_supplies():
    wrapped = gymnasium.wrappers.TimeLimit(Slippery(), 12)
    moves = {place: (max(place - 1, 0), min(place + 1, 3)) for place in range(4)}
    wrapped.P = {place: [[(1.0, to, to == 3, to == 3)] for to in moves[place]] for place in moves}
    domain = fc.domain(wrapped, start=1)
    assert (domain.reader, fc.solve(domain, gamma=0.5).start_value) == (None, pytest.approx(0.5))


def test_minigrid_is_solved_and_the_policy_succeeds_in_the_real_one():
    assert fc.solve("gym:minigrid:MiniGrid-Empty-8x8-v0").episode_length == pytest.approx(11)
    domain = fc.domain("gym:minigrid:MiniGrid-DoorKey-5x5-v0", seeds=[0, 1])
    assert {"row", "column", "direction", "load", "door"} <= domain.variables.keys()
    solution, env = fc.solve(domain, gamma=1), gymnasium.make("MiniGrid-DoorKey-5x5-v0")
    assert solution.start_value == pytest.approx(1)
    env.reset(seed=1)
    for _ in range(20):
        _, reward, terminated, *_ = env.step(solution.policy[1, domain.state_of(env)])
        if terminated:
            break
    assert reward > 0.9


def test_what_a_box_holds_is_part_of_the_state():
    from minigrid.core.world_object import Box, Key
    from minigrid.envs import EmptyEnv

    class Boxed(EmptyEnv):
        def _gen_grid(self, width, height):
            super()._gen_grid(width, height)
            self.grid.set(2, 1, Box("red", Key("blue")))

    domain = fc.domain(Boxed(size=4))
    assert "red box of blue key r1c2" in domain.variables["things"]
    assert "key" in domain.variables["load"]


def test_random_steps_without_countable_observations_are_refused_with_what_to_try():
    with pytest.raises(fc.InputError, match=r"are random.*Wrap it"):
        fc.domain("gym:minigrid:MiniGrid-Dynamic-Obstacles-5x5-v0")
    assert np.isfinite(fc.domain("gym:Blackjack-v1", samples=500).variables["player"]).all()


@pytest.mark.parametrize("space", [gymnasium.spaces.Discrete(2), gymnasium.spaces.Box(0, 1), gymnasium.spaces.Text(2)])
def test_a_reset_that_fails_is_named(space):
    class Unready(gymnasium.Env):
        observation_space, action_space = space, gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            raise RuntimeError("no level was loaded")

    with pytest.raises(fc.InputError, match="reset failed: RuntimeError: no level was loaded"):
        fc.domain(Unready())


@pytest.mark.parametrize("published", [{}, {"initial_state_distrib": [1.0]}])
def test_a_reset_that_fails_is_named_where_there_is_a_table(published):
    class Unready(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(1)

        def __init__(self):
            vars(self).update(published, P={0: {0: [(1.0, 0, 1.0, True)]}})

        def reset(self, *, seed=None, options=None):
            raise RuntimeError("no level was loaded")

    with pytest.raises(fc.InputError, match="reset failed: RuntimeError: no level was loaded"):
        fc.domain(Unready())
