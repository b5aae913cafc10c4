"""Training with Stable-Baselines3 itself. It is slow, so runs are kept in the folder that SB3_RUNS names, if any."""

import os
import time
from typing import Any

import gymnasium
import joblib
import numpy as np

import fastcritic as fc

_TEST_EPISODES = 20


@joblib.Memory(os.environ.get("SB3_RUNS"), verbose=0).cache
def train(
    task: str, agent: str, steps: int, seed: int, settings: dict[str, Any], rules: dict[str, float] | None = None
) -> dict[str, Any]:
    """One run, on the task's own reward or on `rules`. All returns are of the task's own reward.

    Returns:
        The step at which each training episode ended, their returns, the mean return of the final greedy policy, and
        the CPU time of training.
    """
    import stable_baselines3
    import torch
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    settings = dict(settings)
    monitors = [Monitor(gymnasium.make(task)) for _ in range(settings.pop("n_envs", 1))]
    paid = [fc.gym.CriticReward(each, fc.Critic(rules, features="rules")) if rules else each for each in monitors]
    env: Any = DummyVecEnv([lambda each=each: each for each in paid])
    test: Any = DummyVecEnv([lambda: Monitor(gymnasium.make(task))])
    if normalizing := {name: settings.pop(name) for name in ("norm_obs", "norm_reward") if name in settings}:
        env = VecNormalize(env, gamma=settings.get("gamma", 0.99), **normalizing)
        test = VecNormalize(test, training=False, norm_reward=False)
        test.obs_rms = env.obs_rms
    if "net_arch" in settings:
        settings["policy_kwargs"] = {"net_arch": list(settings.pop("net_arch"))}
    model = getattr(stable_baselines3, agent.upper())("MlpPolicy", env, seed=seed, device="cpu", **settings)
    began = time.process_time()
    model.learn(steps)
    seconds = time.process_time() - began
    test.seed(seed + 1_000)
    ends = np.concatenate([len(monitors) * np.cumsum(each.get_episode_lengths()) for each in monitors])
    returns = np.concatenate([each.get_episode_rewards() for each in monitors])
    greedy, _ = evaluate_policy(model, test, _TEST_EPISODES)
    order = np.argsort(ends, kind="stable")
    return {
        "ends": ends[order],
        "returns": returns[order],
        "greedy": greedy,
        "seconds": seconds,
        "steps": model.num_timesteps,
    }
