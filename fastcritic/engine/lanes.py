"""How many lanes, workers and steps to a call. None of these choices changes a result."""

import math
from collections.abc import Sequence

from fastcritic._support.errors import require_memory
from fastcritic._support.memory import free_memory
from fastcritic.engine.packing import Pack

# The time of a step in all lanes, relative to one lane's. One compiled loop serves every count from 8 up.
_COSTS = {
    "float32": {1: 1.0, 8: 1.6, 16: 2.3, 24: 3.1, 32: 3.9, 48: 5.6},
    "float64": {1: 1.0, 8: 2.2, 16: 3.6, 24: 5.1, 32: 6.7},
}
_CACHE_BYTES = 2**18  # further lanes gain only while their tables fit
_MAX_TABLE_BYTES = 2**28
_CALL_WORK = 2**25  # lanes x steps x actions: some tens of milliseconds
_INLINE_STEPS = 100_000  # below this, waking a thread costs more than it saves


def choose_lanes(pack: Pack, workers: int) -> int:
    """The count that would finish the pack soonest."""
    sure_gain = 8 if pack.updates > 1 else 32  # a planner's replays run a group at a time, so more overlap nothing

    def fits(n_lanes: int) -> bool:
        needed = pack.table_bytes(n_lanes)
        if n_lanes == 1 or needed <= _MAX_TABLE_BYTES:
            return n_lanes <= pack.most_lanes and (n_lanes <= sure_gain or needed <= _CACHE_BYTES)
        # Tables this large miss the cache on every step, and it takes a group of lanes to overlap the misses.
        return n_lanes == 8 and 4 * workers * needed <= free_memory()

    costs = _COSTS[pack.precision.policy]
    return min(filter(fits, costs), key=lambda n_lanes: math.ceil(len(pack) / n_lanes / workers) * costs[n_lanes])


def call_steps(pack: Pack, n_lanes: int) -> int:
    """Few enough for Ctrl-C and progress to be prompt."""
    work = len(pack.cohorts[0].domain.actions) + 2 * max(pack.depth, pack.updates) + 2 * pack.n_signals
    return max(1, _CALL_WORK // (max(n_lanes, 8) * work))


def plan_workers(packs: Sequence[Pack], workers: int, bytes_each: int) -> int:
    """How many threads to use, if each needs so much memory."""
    if sum(len(pack) * pack.steps for pack in packs) < _INLINE_STEPS:
        workers = 1
    require_memory(min(workers, sum(map(len, packs))) * bytes_each, f"Working on {workers} cores")
    return workers
