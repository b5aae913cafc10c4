"""Sizes, methods and commands, each beside the engine's best rate: where is time lost?"""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import fastcritic as fc
from bench.large import sparse_world
from bench.methods import METHODS
from bench.problems import random_maze, random_mdp
from bench.timing import command, kernel_seconds, seconds_of

_SWEEP = 'domain = "boxes"\ncritic = "simple"\nlifetimes = {}\n[grid]\nalpha = {{ log = [0.02, 0.5], num = 20 }}\n'
Case = tuple[str, Callable[[], int]]  # the work returns the steps that it took


def _sparse(n_states: int, n_actions: int) -> fc.FiniteDomain:
    return fc.from_arrays(*sparse_world(n_states, n_actions))


def _evaluation(domain: fc.FiniteDomain, lifetimes: int, steps: int, agent: Any = None) -> Callable[[], int]:
    return lambda: fc.evaluate(domain, "naive", lifetimes=lifetimes, steps=steps, agent=agent).steps * lifetimes


def _with_illegal(n_states: int, n_actions: int) -> fc.FiniteDomain:
    transitions, fitness = sparse_world(n_states, n_actions)
    state, action = np.divmod(np.arange(fitness.size), n_actions)
    legal = np.flatnonzero((state + action) % 3)
    return fc.from_arrays(transitions[legal], fitness.ravel()[legal], s_indices=state[legal], a_indices=action[legal])


def _episodes(domain: fc.FiniteDomain, lifetimes: int) -> Callable[[], int]:
    return lambda: int(fc.evaluate(domain, "naive", lifetimes=lifetimes)["naive"].steps.sum())


def _search(domain: fc.FiniteDomain, budget: int, method: str, **options: Any) -> Callable[[], int]:
    def work() -> int:
        result = fc.optimize(domain, method=method, budget=budget, lifetimes=64, **options)
        return (result.lifetimes_used + 64 * len(result.report.results)) * domain.steps

    return work


def _shell(steps: int, *arguments: object, lifetimes: int = 1) -> Callable[[], int]:
    def work() -> int:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "spec.toml").write_text(_SWEEP.format(lifetimes))
            command(*arguments, cwd=folder)()
        return steps

    return work


def _cases(shrink: int) -> Iterator[Case]:
    usual, many, steps = _sparse(150, 6), 1024 // shrink, 100_000 // shrink
    yield "the reference: 150 states, 6 actions", _evaluation(usual, many, steps)
    for lifetimes in (1, 8, 30, 100):
        yield f"{lifetimes} x 100,000 steps", _evaluation(usual, lifetimes, steps)
    for lifetimes, length in ((1, 100), (100_000, 100), (100_000, 1000), (1, 10**7), (32, 10**7)):
        yield f"{lifetimes:,} x {length:,} steps", _evaluation(usual, -(-lifetimes // shrink), -(-length // shrink))
    for n_states in (10, 1000, 10_000, 100_000, 1_000_000):
        yield f"{n_states:,} states", _evaluation(_sparse(max(10, n_states // shrink), 6), 64, 10 * steps)
    for n_actions in (2, 4, 8, 12, 16, 32, 200)[: 1 if shrink > 1 else None]:
        yield f"{n_actions} actions", _evaluation(_sparse(150, n_actions), -(-many // 8), steps)
    learners = {
        "float64 throughout": {"precision": "float64"},
        "a schedule": {"alpha": "0.5:0.05:exponential"},
        "traces, lambda 0.6": {"trace_decay": 0.6},
        "q-learning": "q-learning",
    }
    for name, agent in list(learners.items())[: 1 if shrink > 1 else None]:
        yield name, _evaluation(usual, many, steps, agent)
    yield "dense fitness, with float64 tables", _evaluation(random_mdp(7, 150, 6), many, steps)
    maze = random_maze(7, steps=steps // 2)
    yield "a maze with episodes", _evaluation(maze, many, steps)
    yield "the same, for 200 episodes", _episodes(fc.domain(maze, episodes=max(1, 200 // shrink)), many)
    yield "a third of the actions illegal", _evaluation(_with_illegal(150, 6), many, steps)
    for method, options in {"rules": {}, **METHODS}.items():
        yield f"optimize, {method}", _search(maze, 400 if shrink > 1 else 6000, method, **options)
    yield "optimize, gradient with one lifetime a step", _search(maze, -(-100 // shrink), "gradient")
    lifetimes, steps = 2400 // shrink, fc.domain("boxes").steps
    yield "shell: evaluate", _shell(2 * lifetimes * steps, "evaluate", "boxes", "--lifetimes", lifetimes)
    yield (
        "shell: sweep",
        _shell(lifetimes * steps, "sweep", "spec.toml", "--out", "out", lifetimes=max(1, lifetimes // 20)),
    )
    search = "optimize", "boxes", "--method", "auto", "--budget", 2 * lifetimes, "--lifetimes", 60
    yield "shell: optimize", _shell((2 * lifetimes + 180) * steps, *search)
    yield "shell: export", _shell(0, "export", "boxes", "--critic", "simple", "--out", "reward.py")
    yield "shell: solve", _shell(0, "solve", "boxes")
    yield "shell: explain", _shell(0, "explain", "boxes", "--critic", "simple")


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for name, work in _cases(200 if quick else 1):
        steps = work()  # it also compiles, and lays out the tables
        with kernel_seconds() as calls:
            times = [seconds_of(work) for _ in range(1 if quick else 3)]
        seconds = statistics.median(times)
        rate = steps / seconds / 1e6 if steps else None
        rows.append(
            {"case": name, "seconds": seconds, "million_steps_a_second": rate}
            | {"of_the_reference": rate and rate / (rows[0]["million_steps_a_second"] if rows else rate)}
            | {"cores_busy_in_kernels": min(sum(calls) / sum(times), joblib.cpu_count()) if calls else None}
        )
    return rows
