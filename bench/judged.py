"""Do the rules that `optimize` finds with our PPO help that of Stable-Baselines3, at its defaults, on 5 seeds?"""

import os
from typing import Any

import joblib
import numpy as np

import fastcritic as fc
from bench.simulators import sb3
from bench.simulators.scores import our_run, recent_returns

STEPS, SEEDS, WINDOW = 50_000, range(5), 10  # a return is the mean of the last WINDOW episodes of training
# Each task's score to reach. They were set before any run of Stable-Baselines3 on rules.
SCORES = {"MountainCar-v0": -150, "Acrobot-v1": -150, "examples.ferry:Ferry-v0": -100}


@joblib.Memory(os.environ.get("SB3_RUNS"), verbose=0).cache
def search(task: str, steps: int, budget: int | None) -> dict[str, float]:
    """The rules of the default search."""
    result = fc.optimize(f"gym:{task}", agent="ppo", steps=steps, budget=budget, jobs=1)
    print(result.critic, result.report, sep="\n")
    return result.critic.weights


def _summary(runs: list[dict[str, Any]], score: float) -> dict[str, Any]:
    """Medians over the seeds. A run that never reaches the score counts as taking for ever."""
    recent = [recent_returns(each, WINDOW) for each in runs]
    needed = [min(each["ends"][own >= score], default=np.inf) for each, own in zip(runs, recent, strict=True)]
    steps = f"{np.median(needed):,.0f}" if np.isfinite(np.median(needed)) else "not reached"
    greedy = np.median([each["greedy"] for each in runs]) if "greedy" in runs[0] else None
    return {"final return": np.median([own[-1] for own in recent]), "greedy": greedy, "steps to the score": steps}


def run(quick: bool) -> list[dict[str, Any]]:
    rows = []
    steps, seeds, budget = (2048, range(1), 20) if quick else (STEPS, SEEDS, None)
    for task, score in SCORES.items():
        rules = search(task, steps, budget)
        tuned = {"learning_rate": 9e-4, "n_steps": 512, "norm_obs": True, "norm_reward": True}
        trainings: list[tuple[str, Any, str, dict[str, Any], Any]] = [
            ("SB3's PPO", sb3.train, "ppo", {}, None),
            ("SB3's PPO", sb3.train, "ppo", {}, rules),
            ("ppo, tuned", our_run, "ppo", tuned, None),
            ("dqn", our_run, "dqn", {}, None),
            ("dqn", our_run, "dqn", {}, rules),
        ]
        for learner, train, agent, settings, paid in trainings:
            runs = [train(task, agent, steps, seed, settings, paid) for seed in seeds]
            names = {"task": task.rpartition(":")[2], "score": score, "learner": learner}
            rows.append(names | {"reward": f"{len(paid)} rules" if paid else "own"} | _summary(runs, score))
    return rows
