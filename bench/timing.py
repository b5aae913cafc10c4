"""Clocks and gauges that several benchmarks share."""

import contextlib
import functools
import math
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Found = TypeVar("Found")


def timed(work: Callable[[], Found]) -> tuple[Found, float]:
    """What the work gave, and the seconds that it took."""
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def seconds_of(work: Callable[[], object]) -> float:
    return timed(work)[1]


def least_seconds(work: Callable[[], object], repeats: int) -> float:
    return min(seconds_of(work) for _ in range(repeats))


def in_turns(*clocks: Callable[[], float], repeats: int) -> list[tuple[float, ...]]:
    """Each clock's readings, after a turn to warm up. They take turns, so that a slow moment costs them alike."""
    turns = [[clock() for clock in clocks] for _ in range(1 + repeats)][1:]
    return list(zip(*turns, strict=True))


def median_seconds(*works: Callable[[], object], repeats: int) -> list[float]:
    clocks = (functools.partial(seconds_of, work) for work in works)
    return [statistics.median(times) for times in in_turns(*clocks, repeats=repeats)]


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def command(*arguments: object, **options: Any) -> Callable[[], object]:
    line = [sys.executable, "-m", "fastcritic", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True, **options)


@contextlib.contextmanager
def kernel_seconds() -> Iterator[list[float]]:
    """Collects the time of each call of a step loop or a backward sweep, on any thread."""
    from unittest import mock

    simulate, tape = (sys.modules[f"fastcritic.engine.{name}"] for name in ("simulation", "tape"))
    calls: list[float] = []

    def clocked(factory: Callable[..., Any]) -> Callable[..., Any]:
        return lambda variant: lambda *arguments: calls.append(seconds_of(lambda: factory(variant)(*arguments)))

    with contextlib.ExitStack() as patches:
        for module, name in ((simulate, "step_loop"), (tape, "step_loop"), (tape, "backward_loop")):
            patches.enter_context(mock.patch.object(module, name, clocked(getattr(module, name))))
        yield calls


def figure_text(value: Any) -> str:
    """Three figures, or a whole number."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"
    return str(value)
