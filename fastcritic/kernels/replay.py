"""A critic's signals along given steps, with no learner: the same code as in the step loop, in one lane."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from fastcritic.kernels.buffers import Buffers, Fetched, LocalState, pick_up, put_down
from fastcritic.kernels.codegen.call_graph import CallGraph, generate_signals
from fastcritic.kernels.compiler import kernel
from fastcritic.kernels.layout import Group
from fastcritic.kernels.simd import Array, full, lane_numbers, load, new_row, store


class Steps(NamedTuple):
    """One entry a step. All but `fitness` are uint32."""

    slot: Array
    pair: Array
    action: Array
    fitness: Array
    terminated: Array


@functools.cache
def replay_loop(circuit: CallGraph) -> Callable[[Buffers, Steps, int, Array], None]:
    (locate, recall, sense), (n_numbers, n_life, n_regions) = generate_signals(circuit), circuit.held_lengths
    n_signals, n_fetched = len(circuit.outputs), circuit.n_fetched

    def replay(kit: Buffers, steps: Steps, taken: int, values: Array) -> None:
        group = Group(0, 0, lane_numbers(1))
        like = load(kit.numbers, 0, group.lane)
        held = LocalState(new_row(like, n_numbers), new_row(like, n_life), new_row(group.lane, n_regions))
        fetched, signals = Fetched(new_row(group.lane, n_regions), new_row(like, n_fetched)), new_row(like, n_signals)
        pick_up(kit, held, group, False)
        for step in range(len(steps.slot)):
            slot, action = load(steps.slot, step, like), load(steps.action, step, like)
            fitness, terminated = load(steps.fitness, step, like), load(steps.terminated, step, like) > 0
            locate(kit, held, fetched, load(steps.pair, step, like), slot)
            recall(kit, fetched, slot)
            sense(kit, held, fetched, full(like, taken + step + 1), action, fitness, terminated, signals)
            for signal in range(n_signals):
                store(values, step * n_signals + signal, signals[signal])
        put_down(kit, held, group)

    return kernel(replay, circuit)
