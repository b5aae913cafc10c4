"""Sweeps beside the bare engine, and their time and memory as they grow. Each case runs in a process of its own."""

import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import fastcritic as fc
from bench.timing import peak_bytes, seconds_of

_GRIDS: dict[str, dict[str, dict[str, Any]]] = {
    "learners": {"alpha": {"linear": [0.1, 0.5]}, "tau": {"log": [0.02, 0.2]}},
    "weights": {"weights.hungry thirsty": {"linear": [-0.1, 0]}, "weights.fed quenched": {"linear": [0, 1]}},
}


def _case(grid: str, cells: int, lifetimes: int, steps: int) -> dict[str, Any]:
    def spec(side: int, steps: int) -> dict[str, Any]:
        axes = {key: span | {"num": side} for key, span in _GRIDS[grid].items()}
        return {"domain": "hunger-thirst", "critic": "singh", "steps": steps, "lifetimes": lifetimes, "grid": axes}

    side = math.isqrt(cells - 1) + 1
    total = side**2 * lifetimes
    with tempfile.TemporaryDirectory() as scratch:
        fc.sweep(spec(8, 10), Path(scratch, "warm"))  # imports, builds the domain and compiles
        out = Path(scratch, "timed")
        seconds, resumed = (seconds_of(lambda: fc.sweep(spec(side, steps), out)) for _ in range(2))
        peak = peak_bytes()
        disk = sum(path.stat().st_size for path in out.rglob("*.parquet"))
    alike = min(total, 30_000)  # the engine at its best: one critic and one learner
    reports = (fc.evaluate("hunger-thirst", "singh", lifetimes=alike, steps=steps, curve_points=0) for _ in range(3))
    engine = min(report.seconds for report in reports) / alike
    return {
        "grid": grid,
        "cells": side**2,
        "lifetimes": total,
        "steps": steps,
        "seconds": seconds,
        "lifetimes_a_second": total / seconds,
        "share_of_engine_rate": engine * total / seconds,
        "resume_seconds": resumed,
        "peak_megabytes": peak / 1e6,
        "disk_megabytes": disk / 1e6,
    }


def run(quick: bool = False) -> list[dict[str, Any]]:
    cases = [
        *((grid, 10_000, 3, steps) for grid in _GRIDS for steps in (75_000, 1_000)),
        *(("learners", total // each, each, 1_000) for each in (3, 100) for total in (10**6, 10**7)),
    ]
    rows = []
    for case in [("learners", 100, 3, 1_000)] if quick else cases:
        with ProcessPoolExecutor(1, get_context("forkserver")) as process:  # a spawned one inherits our peak memory
            rows.append(process.submit(_case, *case).result())
    return rows
