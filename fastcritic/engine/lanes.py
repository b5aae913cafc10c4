"""How many lanes, workers and steps to a call. None of these choices changes a result."""

import math
from collections.abc import Sequence

from fastcritic._support.errors import require_memory
from fastcritic._support.memory import free_memory
from fastcritic.engine.packing import Pack

# The time of a step, in units of one lane's alone. It is a chain of dependent operations, which several groups
# wait through together, and then each group's own work.
_CHAIN = 0.8
_PER_GROUP = {"float32": 0.8, "float64": 1.5, "gradient": 1.2}
_WIDER = 1.6  # what twice the width adds to a group's work
_CACHE_BYTES = {8: 2**18, 16: 2**19}  # by a group's width. Further lanes gain only while their tables fit
_FAR_BYTES = 2**20  # of one lane's tables. Beyond this every step waits on memory, and more lanes overlap the waits
_MAX_TABLE_BYTES = 2**28
_CALL_WORK = 2**25  # lanes x steps x actions: some tens of milliseconds
_INLINE_STEPS = 100_000  # below this, waking a thread costs more than it saves


def lane_counts(pack: Pack) -> list[int]:
    """Those that a call can have. One compiled loop serves every count but 1."""
    return [1, *range(pack.group, pack.most_lanes + 1, pack.group)]


def step_cost(pack: Pack, n_lanes: int, kind: str) -> float:
    """The time of a step in all lanes. `kind` is the width of the policy's floats, or "gradient"."""
    group_cost = _PER_GROUP[kind] * _WIDER ** math.log2(pack.group / 8)
    return 1.0 if n_lanes == 1 else _CHAIN + group_cost * n_lanes / pack.group


def choose_lanes(pack: Pack, workers: int, is_alone: bool) -> int:
    """The count that would finish the pack soonest. A single lane has a loop of its own, which takes seconds to
    compile: that is not spent on the few lifetimes that a larger request leaves over."""
    waits_on_memory = pack.precision.policy == "float32" and pack.table_bytes(1) >= _FAR_BYTES
    sure_gain = pack.most_lanes if waits_on_memory else 4 * pack.group
    if pack.updates > 1:  # replays run a group at a time, so more groups overlap nothing
        sure_gain = pack.group

    def fits(n_lanes: int) -> bool:
        needed = pack.table_bytes(n_lanes)
        has_room = needed <= _MAX_TABLE_BYTES or 4 * workers * needed <= free_memory()
        return has_room and (n_lanes <= sure_gain or needed <= _CACHE_BYTES[pack.group])

    first, *others = lane_counts(pack)
    counts = list(filter(fits, others))
    counts = [first, *counts] if is_alone or not counts else counts
    return min(
        counts, key=lambda count: math.ceil(len(pack) / count / workers) * step_cost(pack, count, pack.precision.policy)
    )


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
