"""Gymnasium's tables as domains."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import fastcritic as fc

TAXI = next(name for name in gymnasium.registry if name.startswith("Taxi"))


@pytest.mark.parametrize(
    ("name", "gamma", "value", "time_limit", "objective"),
    [
        ("FrozenLake-v1", 0.99, 0.542026, 100, "episode-return"),
        ("CliffWalking-v1", 0.9, -7.458134, None, "episode-return"),
    ],
)
def test_known_values(name, gamma, value, time_limit, objective):
    domain = fc.domain(f"gym:{name}")
    assert fc.solve(domain, gamma=gamma).start_value == pytest.approx(value, abs=1e-6)
    assert (domain.environments[0].time_limit, domain.objective) == (time_limit, objective)


def test_the_best_episode_of_frozen_lake_is_the_optimum_that_gymnasium_gives():
    assert fc.domain("gym:FrozenLake-v1", objective="episode-return").ceiling() == pytest.approx(0.74, abs=0.005)


def test_parameters_as_typed_reach_the_environment():
    typed = fc.domain("gym:FrozenLake-v1", is_slippery="false", max_episode_steps="6")
    made = fc.domain(gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=6))
    assert typed.fingerprint == made.fingerprint
    assert typed.ceiling(600) == pytest.approx(100)


@pytest.mark.parametrize(
    ("name", "options"), [("FrozenLake-v1", {"is_slippery": False}), ("CliffWalking-v1", {}), (TAXI, {})]
)
def test_the_map_and_the_names_of_the_moves_fit_the_table(name, options):
    domain = fc.domain(f"gym:{name}", **options)
    outcomes, cells = domain.outcomes, domain.grid.cell_of_state
    usual = outcomes.fitness >= -1
    for state, action, ahead in zip(
        outcomes.state[usual], outcomes.action[usual], outcomes.next_state[usual], strict=True
    ):
        assert domain.grid.grid.neighbour(cells[state], domain.actions[action]) == cells[ahead]


def test_the_cliff_walker_reaches_the_goal(use_lanes):
    result = fc.evaluate("gym:CliffWalking-v1", "naive", lifetimes=8)["naive"]
    assert (result.events["goal"] == result.episodes).all()
    assert result.episodes.min() > 30_000 / 25
    assert -50 < result.fitness.min() <= result.fitness.max() < -13


class Biased(gymnasium.Wrapper):
    """Every outcome is one that P lists, but the intended move comes too often."""

    def step(self, action):
        inner = self.unwrapped
        before, inner.P = inner.P, {inner.s: {action: [inner.P[inner.s][action][1 % len(inner.P[inner.s][action])]]}}
        if self.np_random.random() < 0.7:
            inner.P = before
        outcome = self.env.step(action)
        inner.P = before
        return outcome


class Impatient(gymnasium.Wrapper):
    def step(self, action):
        *outcome, _, info = self.env.step(action)
        return *outcome, self.np_random.random() < 0.1, info


def lake():
    return gymnasium.make("FrozenLake-v1")


def lake_with(outcomes):
    env = lake()
    env.unwrapped.P[4][1] = outcomes
    return env


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            lambda: {"name": f"gym:{TAXI}", "fickle_passenger": True},
            r"does more than its table P.*in state \d+, action",
        ),
        (lambda: gymnasium.wrappers.TransformReward(lake(), lambda paid: 2 * paid), "state 15 with reward 2"),
        (lambda: Biased(lake()), "not come with the probabilities listed"),
        (lambda: Impatient(lake()), "cut an episode short"),
        (lambda: lake_with([(1.0, 16, 0, False)]), "State 4, action 1 leads to state 16"),
        (lambda: lake_with([(0.5, 0, 0, False)]), "State 4, action down has probabilities that sum to 0.5"),
        (lambda: lake_with([(1.0, 0, np.nan, False)]), "State 4, action down pays the fitness nan"),
        (lambda: "gym:FrozenLak-v1", "Did you mean: `FrozenLake`"),
        (lambda: "gym:no_such_module:Lake-v0", "Cannot import what .* Install it"),
        (lambda: {"name": "gym:FrozenLake-v1", "slippery": True}, "unexpected keyword argument 'slippery'"),
    ],
)
def test_what_a_table_cannot_stand_for_is_refused(source, message):
    with pytest.raises(fc.InputError, match=message):
        fc.domain(source())


def test_a_random_lake_is_drawn_anew_each_time():
    assert len({fc.domain("gym:FrozenLake-v1", map_name=None).fingerprint for _ in range(3)}) == 3


def test_a_copy_has_the_table_of_an_environment_that_pickles_as_its_arguments():
    class Pickled(FrozenLakeEnv, gymnasium.utils.EzPickle):
        def __init__(self):
            FrozenLakeEnv.__init__(self, map_name=None)
            gymnasium.utils.EzPickle.__init__(self)

    assert len(fc.domain(Pickled()).states) == 64
