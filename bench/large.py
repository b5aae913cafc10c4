"""Loading and running large sparse MDPs: many states, many actions, and one very wide row."""

import tracemalloc
from typing import Any

import numpy as np
from scipy import sparse

import fastcritic as fc
from bench.timing import seconds_of, timed

_BRANCHES = 3


def sparse_world(n_states: int, n_actions: int, wide_row: int = 0) -> tuple[sparse.csr_array, np.ndarray]:
    """Each action leads to three random states; the first state's first, to `wide_row` of them. 1% of actions pay."""
    random = np.random.default_rng(0)
    widths = np.full(n_states * n_actions, _BRANCHES)
    widths[0] = wide_row or _BRANCHES
    row_start = np.append(0, np.cumsum(widths))
    next_state = random.integers(n_states, size=row_start[-1])
    next_state[:wide_row] = np.arange(wide_row)
    transitions = sparse.csr_array((np.repeat(1 / widths, widths), next_state, row_start), (len(widths), n_states))
    return transitions, (random.random((n_states, n_actions)) < 0.01).astype(float)


def _load_and_run(arrays: Any, lifetimes: int, steps: int) -> dict[str, float]:
    domain, loading = timed(lambda: fc.from_arrays(*arrays))
    laying_out = seconds_of(lambda: fc.evaluate(domain, "naive", lifetimes=lifetimes, steps=1, jobs=1))
    report = fc.evaluate(domain, "naive", lifetimes=lifetimes, steps=steps, curve_points=0, jobs=1)
    return {
        "load_seconds": loading,
        "layout_seconds": laying_out,
        "million_steps_a_second": lifetimes * steps / report.seconds / 1e6,
        "fitness": report["naive"].estimate.mean,
    }


def run(quick: bool = False) -> list[dict[str, Any]]:
    shrink, lifetimes, steps = (100, 8, 1_000) if quick else (1, 8, 1_000_000)
    cases = {
        "100,000 states": (100_000 // shrink, 4, 0),
        "a million states": (1_000_000 // shrink, 4, 0),
        "200 actions": (5_000 // shrink, 200, 0),
        "no wide row": (10_000, 4, 0),
        "one row of 10,000": (10_000, 4, 10_000),
    }
    rows = []
    for case, (n_states, n_actions, wide_row) in cases.items():
        arrays = sparse_world(n_states, n_actions, wide_row)
        _load_and_run(arrays, lifetimes, steps)  # compiles, and a smaller world might take another kernel
        timings = _load_and_run(arrays, lifetimes, steps)
        tracemalloc.start()  # apart from the timing, which it would slow
        _load_and_run(arrays, lifetimes, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = {"states": n_states, "actions": n_actions, "transitions": arrays[0].nnz}
        rows.append({"case": case, **sizes, **timings, "peak_bytes_a_transition": peak / arrays[0].nnz})
    return rows
