"""The arrays that a learner or a critic's signals keep beside Q, and the part that a group holds on the stack."""

from collections.abc import Callable
from typing import NamedTuple

from fastcritic.kernels.compiler import inline, spliced
from fastcritic.kernels.layout import Group, read
from fastcritic.kernels.simd.memory import gather_rows, new_row, scatter_rows
from fastcritic.kernels.simd.types import Array, Ints, Reals, Row


class Buffers(NamedTuple):
    """A slot is one of the two outcomes of an alias column. A region holds a record for each pair, or the like."""

    keys: Array  # uint32 (slot, key): the step's observation, arrival or transition, as the graph asks
    senses: Array  # (slot, word): channels before and after the step
    numbers: Array  # (field, lifetime): for signals, the count of observations and the weights come first
    edges: Array  # int64: where each region starts within a lane's memory, and where the last ends
    memory: Array  # (lane, word): what is kept per life, then the regions


class LocalState(NamedTuple):
    """A group's own settings, what it keeps per life, and where its records are."""

    numbers: Row
    life: Row
    starts: Row  # of each region in `Buffers.memory`


class Fetched(NamedTuple):
    """For the step at hand."""

    places: Row  # of its record in each region
    words: Row  # its senses, and then those records


def new_local_state(n_numbers: int, n_life: int, n_regions: int) -> Callable[[Ints, Reals], LocalState]:
    """A function that allocates one with rows of these lengths, given any integers and floats for their types."""

    @spliced
    def allocate(lane: Ints, real: Reals) -> LocalState:
        return LocalState(new_row(real, n_numbers), new_row(real, n_life), new_row(lane, n_regions))

    return allocate


@inline
def load_local(buffers: Buffers, local: LocalState, group: Group, newborn: bool) -> None:
    """Read a group's local state. For a `newborn` one, first clear its memory."""
    if newborn:
        for lane in range(group.first_lane, group.first_lane + len(group.lane)):
            for word in range(buffers.memory.shape[1]):
                buffers.memory[lane, word] = 0.0
    own = group.lane * buffers.memory.shape[1]
    gather_rows(buffers.memory, own, (local.life,))
    for field in range(len(local.numbers)):
        local.numbers[field] = read(buffers.numbers, field, group)
    for region in range(len(local.starts)):
        local.starts[region] = own + int(buffers.edges[region])


@inline
def store_local(buffers: Buffers, local: LocalState, group: Group) -> None:
    """Write back what may have changed."""
    scatter_rows(buffers.memory, group.lane * buffers.memory.shape[1], (local.life,))
