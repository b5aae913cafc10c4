"""The arrays of a circuit, and the part of them that a group of lanes holds on the stack while it runs."""

from typing import NamedTuple

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Group, read
from fastcritic.kernels.simd import Array, Row, gather_rows, scatter_rows


class Buffers(NamedTuple):
    keys: Array  # uint32 (slot, key): the step's observation, arrival or transition, as the circuit asks
    senses: Array  # (slot, word): channels before and after the step
    numbers: Array  # (field, lifetime): for signals, the count of observations and the weights come first
    edges: Array  # int64: where each region starts within a lane's memory, and where the last ends
    memory: Array  # (lane, word): what is kept per life, then the regions


class LocalState(NamedTuple):
    numbers: Row
    life: Row
    starts: Row  # of each region in `Buffers.memory`


class Fetched(NamedTuple):
    """For the step at hand."""

    places: Row  # of its record in each region
    words: Row  # its senses, and then those records


@inline
def pick_up(kit: Buffers, held: LocalState, group: Group, newborn: bool) -> None:
    if newborn:
        for lane in range(group.first_lane, group.first_lane + len(group.lane)):
            for word in range(kit.memory.shape[1]):
                kit.memory[lane, word] = 0.0
    own = group.lane * kit.memory.shape[1]
    gather_rows(kit.memory, own, (held.life,))
    for field in range(len(held.numbers)):
        held.numbers[field] = read(kit.numbers, field, group)
    for region in range(len(held.starts)):
        held.starts[region] = own + int(kit.edges[region])


@inline
def put_down(kit: Buffers, held: LocalState, group: Group) -> None:
    scatter_rows(kit.memory, group.lane * kit.memory.shape[1], (held.life,))
