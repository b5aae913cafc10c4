"""What runs in a contender's own process."""

import importlib
import os
import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.peers.task import Task
from bench.timing import least_seconds, peak_bytes, seconds_of


class Contender(NamedTuple):
    name: str
    module: str
    needs: str  # the package
    mode: str  # "forward" or "gradient"
    batches: tuple[int, ...]  # to choose from, for each process
    most_steps: int = 10**9  # of a lifetime, so that the slow ones finish


class Timing(NamedTuple):
    compile_seconds: float
    rates: list[float]  # steps a second
    fitness: NDArray[np.float64]
    peak_bytes: int


def _builder(contender: Contender, core: int | None, cache: str) -> Any:
    if core is not None and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[core]])
    os.environ["NUMBA_CACHE_DIR"] = cache
    return getattr(importlib.import_module(f"bench.peers.{contender.module}"), contender.mode)


def best_batch(contender: Contender, task: Task, steps: int, core: int | None, cache: str) -> int:
    build = _builder(contender, core, cache)

    def seconds_each(batch: int) -> float:
        run = build(task, batch, steps)
        return least_seconds(lambda: run(0), 2) / batch

    return min(contender.batches, key=seconds_each)


def measure(
    contender: Contender, task: Task, batch: int, steps: int, seeds: range, core: int | None, cache: str
) -> Timing:
    build, began = _builder(contender, core, cache), time.perf_counter()
    run = build(task, batch, steps)
    compiled, fitness = time.perf_counter(), list[Any]()
    rates = [batch * steps / seconds_of(lambda seed=seed: fitness.append(run(seed))) for seed in seeds]  # type: ignore[misc]
    peak = peak_bytes()
    return Timing(compiled - began, rates, np.concatenate(fitness), peak)
