"""Domains as Gymnasium environments, and critics as their rewards."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import fastcritic as fc
from examples import own_learner
from fastcritic.domains.critics import load_critic
from fastcritic.gym import CriticReward
from tests.twins.examples import random_mdp

MAP = "?..\nS.H\n!.?"


def awkward():
    rng = np.random.default_rng(0)
    return fc.domain(random_mdp(rng, terminal=0.1, jumps=0.2, time_limit=4, aliased=True))


def walk(env, steps, seed=0):
    """(state, action, reward, terminated, truncated, info) under random actions."""
    _, before = env.reset(seed=seed)
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=steps):
        _, reward, terminated, truncated, info = env.step(action)
        yield before["state"], action, reward, terminated, truncated, info
        before = env.reset()[1] if terminated or truncated else info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("fastcritic/three-rooms-v0", slip=0.1),
        lambda: gymnasium.make("fastcritic/hunger-thirst-v0"),
        lambda: fc.gym.make(fc.from_map(MAP, veer=0.2)),
        lambda: fc.gym.make(awkward()),
        lambda: fc.gym.make("gym:FrozenLake-v1"),
    ],
)
def test_check_env_passes(make):
    check_env(make().unwrapped)


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
def test_check_env_passes_through_the_wrapper():
    check_env(CriticReward(gymnasium.make("FrozenLake-v1"), "delta-v"), skip_render_check=True)


def test_a_random_walk_gains_and_ends_episodes_as_in_the_engine(use_lanes):
    domain = awkward()
    _, _, paid, terminated, truncated, _ = zip(*walk(fc.gym.make(domain), 20_000), strict=True)
    idle = {"fitness": 0.0, "step": 0.0}
    report = fc.evaluate(
        fc.domain(domain, objective="total"), idle, lifetimes=32, steps=20_000, trajectories=True, visits=True, q=True
    )
    steps, lived = report.trajectory("critic"), report["critic"]
    assert abs(sum(paid) - lived.fitness.mean()) < 4 * lived.fitness.std()
    jumps = (~steps["terminated"] & (steps["next_state"] == -1)).sum()
    assert sum(terminated) == pytest.approx(steps["terminated"].sum(), rel=0.1)
    assert sum(truncated) == pytest.approx(lived.episodes[0] - jumps - steps["terminated"].sum(), rel=0.1)


def test_a_lifetime_keeps_its_environment_until_it_is_seeded_again():
    env = fc.gym.make(fc.from_map(MAP))
    lifetimes = [{info["environment"] for *_, info in walk(env, 200, seed)} for seed in range(8)]
    assert {len(seen) for seen in lifetimes} == {1}
    assert set.union(*lifetimes) == {0, 1}


@pytest.mark.parametrize("features", ["events", "state", "potential", "table", "optimal-value"])
@pytest.mark.parametrize("make", [awkward, lambda: fc.from_map(MAP, slip=0.2).test])
def test_the_wrapper_pays_what_the_engine_would(make, features):
    domain = make()
    made, [mdp] = domain.features(features), domain.environments
    weights = np.random.default_rng(1).normal(size=len(made.names))
    rewards = made.rewards(weights)[made.kinds[0]]
    for state, action, reward, ended, _, info in walk(
        CriticReward(fc.gym.make(domain), load_critic(domain, weights, features)), 300
    ):
        same = (mdp.row == 4 * state + action) & (mdp.fitness == info["fitness"]) & (mdp.terminated == ended)
        assert [reward] == pytest.approx(np.unique(rewards[same & np.isin(mdp.next_state, [-1, info["state"]])]))


LAKE_MAP = "S...\n.H.H\n...H\nH..G"


def in_own_lake(domain, critic="naive", **options):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    options = {
        "state_of": lambda seen: divmod(seen, 4),
        "action_of": ["left", "down", "right", "up"].__getitem__,
    } | options
    env = CriticReward(env, critic, domain, **options)
    env.reset(seed=0)
    return [env.step(action)[1] for action in (0, 2, 1)]  # into the wall, along it, and into a hole


def test_a_critic_from_a_map_pays_in_an_environment_with_its_own_observations():
    critic = {"fitness": 1.0, "step": -0.1, "stay": -2.0, "end": 0.0, "goal": 0.0, "hazard": -4.0}
    assert in_own_lake(fc.from_map(LAKE_MAP), critic, strict=False) == pytest.approx([-2.1, -0.1, -5.1])


def test_a_feature_function_needs_no_table():
    env = CriticReward(
        gymnasium.make("CartPole-v1"), {"tilt": -3.0}, features=lambda step: {"tilt": step.next_state[2]}
    )
    env.reset(seed=0)
    observation, reward, *_, info = env.step(0)
    assert (reward, info["fitness"]) == pytest.approx((-3 * observation[2], 1))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LAKE_MAP, {}, "paid 0 and ended the episode, which is not so in map"),
        (LAKE_MAP, {"state_of": None}, "0 is not a state of map.*pass state_of"),
        (LAKE_MAP, {"action_of": None}, r"no step from state \(0, 0\) by action 2 to state \(0, 1\)"),
        (LAKE_MAP, {"critic": {"fitness": 1.0, "stepp": 0.0}}, "'stepp' is no variable or event"),
        ("S..?\n?H..", {"critic": "delta-v"}, "depends on which environment this is"),
    ],
)
def test_a_step_that_the_critic_was_not_made_for_is_refused(text, options, message):
    with pytest.raises(fc.InputError, match=message):
        in_own_lake(fc.from_map(text), **options)


def test_an_optimised_gain_holds_for_an_independent_learner(use_lanes):
    best = fc.optimize("gym:FrozenLake8x8-v1", method="auto", steps=4_000, budget=1_000, lifetimes=64)
    scores = own_learner.compare("FrozenLake8x8-v1", best.critic, steps=4_000, lifetimes=4)
    assert np.mean(scores["critic"]) > np.mean(scores["own reward"]) + 0.5
    assert abs(np.mean(scores["critic"]) - best.score.mean) < 2 * best.report["optimized"].fitness.std()


def test_fitness_keeps_its_fractions_in_a_vector_of_environments():
    options = {"desc": ["SG"], "is_slippery": False, "reward_schedule": (0.5, 0, 0)}
    envs = gymnasium.make_vec("FrozenLake-v1", 2, "sync", wrappers=[lambda env: CriticReward(env, "naive")], **options)
    envs.reset(seed=0)
    assert envs.step(np.array([0, 2]))[-1]["fitness"].tolist() == [0, 0.5]
