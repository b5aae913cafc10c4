"""The default answer's exported function under learners that share no code or settings with its search."""

import math
import runpy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fastcritic as fc
from bench.plain_learners import Reward, World, live
from fastcritic.evaluation.statistics import estimate

TASKS = {"hunger-thirst": (75_000, "simple"), "gym:Taxi-v4": (50_000, "naive")}  # the lifetime, and the baseline
LIFETIMES = 48


def _function(domain: fc.FiniteDomain, critic: Any, folder: Path) -> Reward:
    return runpy.run_path(str(fc.export(domain, critic, folder / "reward.py", overwrite=True)))["reward"]


def _worlds(domain: fc.FiniteDomain, folder: Path) -> list[World]:
    table, states = fc.export(domain, "naive", folder / "world.csv", overwrite=True), list(map(str, domain.states))
    return [
        World(table, at, states, list(domain.actions), np.flatnonzero(mdp.start).tolist(), mdp.time_limit or math.inf)
        for at, mdp in enumerate(domain.environments)
    ]


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for name, (steps, baseline) in TASKS.items():
        domain, steps = fc.domain(name), 500 if quick else steps
        found = fc.optimize(domain, steps=steps, budget=100 if quick else None).critic
        with tempfile.TemporaryDirectory() as scratch:
            worlds, rewards = (
                _worlds(domain, Path(scratch)),
                [_function(domain, each, Path(scratch)) for each in (baseline, found)],
            )
        for learner in ("q-learning", "sarsa", "actor-critic"):
            seeds = range(2 if quick else LIFETIMES)
            before, after = (
                np.array([live(learner, worlds[seed % len(worlds)], each, steps, seed) for seed in seeds])
                for each in rewards
            )
            gain = estimate(after - before)
            rows.append(
                {
                    "task": name,
                    "learner": learner,
                    "baseline": baseline,
                    "its_total": before.mean(),
                    "total_with_the_rules": after.mean(),
                }
                | {"gain_from": gain.ci_low, "gain_to": gain.ci_high}
            )
    return rows
