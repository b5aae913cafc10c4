"""The waits and the ratios of speed that a user meets, all on hunger-thirst."""

import os
import tempfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import joblib
import numpy as np

import fastcritic as fc
from bench.peers import numba_loop
from bench.peers.tables import task_of
from bench.timing import command, kernel_seconds, median_seconds, seconds_of
from fastcritic.kernels.simd import width

_DOMAIN, _CRITIC = "hunger-thirst", "simple"


def _kernel_share(work: Callable[[], object]) -> float:
    with kernel_seconds() as calls:
        seconds = seconds_of(work)
    return sum(calls) / seconds / joblib.cpu_count()


def _in_groups_of_8(work: Callable[[], object]) -> None:
    """As on a processor without AVX-512."""
    with mock.patch.object(width, "group_width", return_value=8):
        work()


def run(quick: bool = False) -> list[dict[str, Any]]:
    steps, repeats, many = (500, 1, 32) if quick else (fc.domain(_DOMAIN).steps, 9, 768)

    def live(lifetimes: int, jobs: int | None) -> Callable[[], object]:
        return lambda: fc.evaluate(_DOMAIN, _CRITIC, lifetimes=lifetimes, steps=steps, jobs=jobs)

    def one_by_one() -> None:
        domain = fc.domain(_DOMAIN)
        for seed in range(12):
            fc.evaluate(domain, _CRITIC, lifetimes=1, steps=steps, seed=seed)

    def sweep(side: int) -> None:
        grid = {name: {"log": [0.01, 0.3], "num": side} for name in ("alpha", "tau")}
        with tempfile.TemporaryDirectory() as out:
            fc.sweep({"domain": _DOMAIN, "critic": _CRITIC, "steps": steps, "lifetimes": 3, "grid": grid}, out)

    textbook = numba_loop.forward(task_of(_DOMAIN, _CRITIC), 12, steps)
    objective = fc.Objective(_DOMAIN, start=_CRITIC, lifetimes=many // 4, steps=steps, jobs=1)
    works = [lambda: textbook(0), live(many, 1), live(many, 2), one_by_one, lambda: objective.gradient(objective.start)]
    times = median_seconds(*works, lambda: _in_groups_of_8(live(many, 1)), repeats=repeats)
    loop, one_core, two_cores, alone, gradient, narrow = np.divide((12, many, many, 12, many // 4, many), times)
    evaluation = "evaluate", _DOMAIN, "--critic", _CRITIC, "--lifetimes", 30, "--steps", steps
    warm, helped, shell = median_seconds(live(30, None), command("--help"), command(*evaluation), repeats=repeats)
    with tempfile.TemporaryDirectory() as cache:
        first = seconds_of(command(*evaluation, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
    fc.optimize(_DOMAIN, method="auto", budget=4000, steps=steps)
    searching = _kernel_share(lambda: fc.optimize(_DOMAIN, method="auto", budget=4000 if quick else None, steps=steps))
    sweep(8)
    sweeping = _kernel_share(lambda: sweep(8 if quick else 100))
    measures = {
        "forward on one core, over the textbook loop": one_core / loop,
        "forward, over the same in groups of 8 lanes": one_core / narrow,
        "forward plus gradient, over the textbook loop's forward": gradient / loop,
        "forward plus gradient, over our own forward": gradient / one_core,
        "one lifetime alone, over the textbook loop": alone / loop,
        "two cores over one": two_cores / one_core,
        "share of `auto` spent in kernels": searching,
        "share of a `sweep` of 10,000 cells spent in kernels": sweeping,
        "30 lifetimes in process, ms": 1000 * warm,
        "`fastcritic --help`, s": helped,
        "`fastcritic evaluate`, 30 lifetimes, s": shell,
        "the same on first use, compiling, s": first,
    }
    return [{"measure": name, "value": value} for name, value in measures.items()]
