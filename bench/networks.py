"""Do `ppo` and `dqn` learn as Stable-Baselines3's do? The mean return in the last third of a life, over 10 seeds."""

from typing import Any

import numpy as np
from scipy import stats

from bench.simulators import sb3
from bench.simulators.scores import our_run, return_between

# With its defaults, DQN changes its target once in 10,000 steps, and learns nothing in lives as short as these.
_QUICKER = {"learning_rate": 1e-3, "target_update_interval": 250}
_NORMALIZED = {"gamma": 0.9, "learning_rate": 1e-3, "n_steps": 1024, "norm_obs": True, "norm_reward": True}
RUNS: list[tuple[str, str, int, dict[str, Any]]] = [
    ("CartPole-v1", "ppo", 10_240, {}),
    ("Acrobot-v1", "ppo", 14_336, {}),
    ("Pendulum-v1", "ppo", 14_336, _NORMALIZED),
    ("CartPole-v1", "dqn", 12_000, _QUICKER),
    ("Acrobot-v1", "dqn", 16_000, _QUICKER),
    ("LunarLander-v3", "dqn", 10_000, _QUICKER),
]


def run(quick: bool) -> list[dict[str, Any]]:
    rows = []
    for task, agent, steps, settings in RUNS[::3] if quick else RUNS:
        steps, seeds = (1500, range(2)) if quick else (steps, range(10))
        runs = [[train(task, agent, steps, seed, settings) for seed in seeds] for train in (our_run, sb3.train)]
        ours, theirs = ([return_between(each, steps * 2 / 3, steps) for each in own] for own in runs)
        first = np.mean([return_between(each, 0, steps / 3) for each in runs[1]])
        row = {"task": task, "learner": agent, "steps": steps, "first third": first}
        row |= {name: f"{np.mean(x):.0f} ± {stats.sem(x):.0f}" for name, x in (("ours", ours), ("SB3", theirs))}
        rows.append(row | {"p": stats.ttest_ind(ours, theirs, equal_var=False).pvalue})
    return rows
