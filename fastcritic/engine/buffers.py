"""The arrays that a learner or a critic's signals read and keep, for the lifetimes of a pack."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains import RESTART, FiniteDomain, distinct_rows
from fastcritic.engine.columns import Columns, by_slot
from fastcritic.kernels.buffers import Buffers
from fastcritic.kernels.codegen.call_graph import CallGraph

LINE = 16  # entries in a cache line
Selections = tuple[tuple[str, ...], ...]

_derived: WeakKeyDictionary[FiniteDomain, dict[Any, Any]] = WeakKeyDictionary()


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    offset = -raw.ctypes.data % 64
    return raw[offset : offset + size].view(dtype).reshape(shape)


def lane_length(entries: int) -> int:
    """An odd number of cache lines, or all lanes would fight for one cache set; with room for a last piece."""
    return (entries // LINE + 1 | 1) * LINE


def _once(domain: FiniteDomain, key: Any, make: Callable[[], Any]) -> Any:
    known = _derived.setdefault(domain, {})
    if key not in known:
        known[key] = make()
    return known[key]


def places_of(domain: FiniteDomain, per: str) -> NDArray[np.int64]:
    """For each entry of `domain.outcomes`, its observation, the one that it arrives in, or its transition's number."""

    def make() -> NDArray[np.int64]:
        outcomes = domain.outcomes
        if per == "transition":
            return distinct_rows(places_of(domain, "observation"), outcomes.action, places_of(domain, "arrival"))[1]
        state = outcomes.state if per == "observation" else outcomes.next_state
        seen = np.array([mdp.observation for mdp in domain.environments])[outcomes.environment, state]
        return np.where(state == RESTART, domain.q_shape[0], seen)

    return _once(domain, per, make)


def _count(domain: FiniteDomain, per: str) -> int:
    n_observations, n_actions = domain.q_shape
    if per == "transition":
        return _once(domain, "transitions", lambda: int(places_of(domain, per).max()) + 1)
    return n_observations * n_actions if per == "pair" else n_observations + 1


def senses_of(domain: FiniteDomain, selections: Selections) -> list[NDArray[np.float64]]:
    """The columns of `Buffers.senses`, for each entry of `domain.outcomes`. A jump to a start changes no channel."""
    before, after = domain.outcomes.state, domain.outcomes.next_state
    return [
        domain.all_channels[name].values[states] - (domain.all_channels[name].set_point or 0)
        for chosen in selections
        for states in (before, np.where(after == RESTART, before, after))
        for name in chosen
    ]


class SlotTables(NamedTuple):
    """The keys and the channels of `Buffers`, with a row for each outcome or each slot."""

    keys: NDArray[np.uint32]
    senses: NDArray[Any]


def outcome_tables(domain: FiniteDomain, graph: CallGraph, selections: Selections, width: str) -> SlotTables:
    """One row for each entry of `domain.outcomes`."""
    size = len(domain.outcomes.state)
    keys = np.array([places_of(domain, per) for per in graph.keys], np.uint32).reshape(-1, size)
    return SlotTables(keys.T, np.array(senses_of(domain, selections), width).reshape(-1, size).T)


def slot_tables(
    domain: FiniteDomain, columns: Columns, graph: CallGraph, selections: Selections, width: str
) -> SlotTables:
    """As `outcome_tables`, with a row for each slot of the alias columns."""

    def make() -> SlotTables:
        entry = by_slot(columns, domain.by_environment(np.arange(len(domain.outcomes.state))))
        return SlotTables(*(table[entry] for table in outcome_tables(domain, graph, selections, width)))

    return _once(domain, (graph.keys, selections, width, columns.narrow), make)


class BufferPlan:
    """`numbers` has a row for each configuration, and `tables` one entry for each domain."""

    def __init__(
        self, graph: CallGraph, domains: Sequence[FiniteDomain], tables: Sequence[SlotTables], numbers: Any, width: str
    ) -> None:
        self.graph, self.width = graph, width
        self._tables = [self._joined(each) for each in zip(*tables, strict=True)]
        self._numbers = np.zeros((max(graph.n_numbers, 1), len(numbers)), width)
        self._numbers[: graph.n_numbers] = np.transpose(numbers)
        sizes = [words * max(_count(domain, per) for domain in domains) for per, words in graph.regions]
        self._edges = np.cumsum([size + -size % 4 for size in (max(graph.n_life, 1), *sizes)])
        self.lane_words = lane_length(int(self._edges[-1]) + domains[0].q_shape[1])

    @staticmethod
    def _joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Flat, with room for a last piece."""
        if sum(part.size for part in parts) >= 2**32 - LINE:
            raise InputError("The tables of these signals would hold over 2**32 entries: use fewer channels.")
        return np.concatenate([*(part.ravel() for part in parts), np.zeros(LINE, parts[0].dtype)])

    def buffers(self, configurations: NDArray[np.int64], n_lanes: int) -> Buffers:
        """For lifetimes of these configurations, with a blank memory."""
        if n_lanes * self.lane_words >= 2**32:
            raise InputError(f"The signals or the learner would keep {self.lane_words:,} numbers, which is too many.")
        memory = aligned_zeros((n_lanes, self.lane_words), self.width)
        keys, senses = self._tables
        return Buffers(keys, senses, self._numbers.take(configurations, axis=1), self._edges, memory)
