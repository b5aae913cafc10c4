"""Steps a second of the learners without a table, beside their peers, by the CPU time of one process on one core."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import gymnasium

import fastcritic as fc
from bench.simulators import sb3, textbook

_RULES = {"fitness": 0.01, "(action - 1) * velocity": 8.0}  # as `jax_ppo` pays


def _rate(work: Callable[[], object], steps: int, repeats: int = 3) -> float:
    """The best of some runs, after one that compiles."""
    seconds = []
    for _ in range(1 + repeats):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    return steps / min(seconds[1:])


def _ours(source: Any, critic: Any, agent: Any, steps: int, lifetimes: int = 1) -> float:
    """All of `evaluate`, on one step more than is counted, so that the last rollout is trained on too."""
    domain = fc.domain(source, objective="total")
    sizes: dict[str, Any] = {"steps": steps + 1, "lifetimes": lifetimes, "curve_points": 0, "jobs": 1}
    return _rate(lambda: fc.evaluate(domain, critic, agent=agent, **sizes), steps * lifetimes)


def _sb3(task: str, agent: str, steps: int) -> float:
    found = sb3.train.func(task, agent, steps, 0, {})
    return found["steps"] / found["seconds"]


def _jax(rounds: int) -> tuple[str, float]:
    from bench.simulators import jax_ppo

    rates = {size: _rate(jax_ppo.runner(size, rounds), size * rounds * jax_ppo.N_STEPS, 2) for size in (1, 4, 16)}
    best = max(rates, key=rates.__getitem__)
    return f"JAX, {best} at a time", rates[best]


def run(quick: bool) -> list[dict[str, Any]]:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_setaffinity") else None
    if allowed:  # before JAX counts its threads
        os.sched_setaffinity(0, {min(allowed)})
    try:
        return _rows(1 if quick else 4, 20_000 if quick else 500_000)
    finally:
        if allowed:
            os.sched_setaffinity(0, allowed)


def _rows(rounds: int, tile_steps: int) -> list[dict[str, Any]]:
    car, steps = "MountainCar-v0", 2048 * rounds
    stepped = gymnasium.Wrapper[Any, Any, Any, Any](gymnasium.make("CartPole-v1"))  # a wrapper keeps it in Python
    ppo, dqn = _ours(f"gym:{car}", _RULES, "ppo", 6 * steps), _ours(f"gym:{car}", "naive", "dqn", 6 * steps)
    races = [
        ("ppo", ppo, "Stable-Baselines3", _sb3(car, "ppo", steps)),
        ("ppo", ppo, *_jax(rounds)),
        ("dqn", dqn, "Stable-Baselines3", _sb3(car, "dqn", steps)),
        (
            "ppo, CartPole in Python",
            _ours(stepped, "naive", "ppo", 3 * steps),
            "Stable-Baselines3",
            _sb3("CartPole-v1", "ppo", steps),
        ),
    ]
    for decay in (0.0, 0.9):
        ours = _ours(f"gym:{car}", "naive", {"trace_decay": decay}, tile_steps, 16)
        loop = _rate(functools.partial(textbook.lifetime, 4 * tile_steps, decay), 4 * tile_steps)
        races.append((f"tile-sarsa, lambda {decay:g}", ours, "a textbook loop in Numba", loop))
    return [
        {"learner": name, "steps a second": ours, "peer": peer, "its steps a second": theirs, "ratio": ours / theirs}
        for name, ours, peer, theirs in races
    ]
