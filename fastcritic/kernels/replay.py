"""A critic's signals along given steps, with no learner: the same code as in the step loop, in one lane."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from fastcritic.kernels.buffers import Buffers, Fetched, load_local, new_local_state, store_local
from fastcritic.kernels.codegen.call_graph import CallGraph, generate_signals
from fastcritic.kernels.compiler import kernel
from fastcritic.kernels.layout import Group
from fastcritic.kernels.simd.arithmetic import full, lane_numbers
from fastcritic.kernels.simd.memory import load, new_row, store
from fastcritic.kernels.simd.types import Array


class RecordedSteps(NamedTuple):
    """One entry a step. All but `fitness` are uint32."""

    slot: Array
    pair: Array
    action: Array
    fitness: Array
    terminated: Array


@functools.cache
def replay_loop(graph: CallGraph) -> Callable[[Buffers, RecordedSteps, int, Array], None]:
    """The kernel that fills an array of (step, signal), after so many earlier steps."""
    (locate, fetch, compute), new_local = generate_signals(graph), new_local_state(*graph.local_lengths)
    n_signals, n_fetched, n_regions = len(graph.outputs), graph.n_fetched, graph.local_lengths[2]

    def replay(buffers: Buffers, steps: RecordedSteps, taken: int, values: Array) -> None:
        group = Group(0, 0, lane_numbers(1))
        like = load(buffers.numbers, 0, group.lane)
        local, signals = new_local(group.lane, like), new_row(like, n_signals)
        fetched = Fetched(new_row(group.lane, n_regions), new_row(like, n_fetched))
        load_local(buffers, local, group, False)
        for step in range(len(steps.slot)):
            slot, action = load(steps.slot, step, like), load(steps.action, step, like)
            fitness, terminated = load(steps.fitness, step, like), load(steps.terminated, step, like) > 0
            locate(buffers, local, fetched, load(steps.pair, step, like), slot)
            fetch(buffers, fetched, slot)
            compute(buffers, local, fetched, (full(like, taken + step + 1), action, fitness, terminated), signals)
            for signal in range(n_signals):
                store(values, step * n_signals + signal, signals[signal])
        store_local(buffers, local, group)

    return kernel(replay, graph)
