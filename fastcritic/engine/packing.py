"""Cohorts that can share lanes, laid out as the kernels' flat arrays."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import Approximator, Decay, ends
from fastcritic.domains import EPISODE_RETURN, FiniteDomain
from fastcritic.engine.buffers import BufferPlan, aligned_zeros, lane_length, slot_tables
from fastcritic.engine.call_graphs import learner_numbers, plan_learner
from fastcritic.engine.cohort import AnyCohort, Cohort
from fastcritic.engine.columns import columns_of
from fastcritic.engine.precision import PRECISIONS, precision_levels
from fastcritic.engine.worlds import JoinedWorlds, firsts_of
from fastcritic.kernels import layout
from fastcritic.kernels.buffers import Buffers
from fastcritic.kernels.codegen.call_graph import CallGraph
from fastcritic.kernels.layout import LearnerTables, Lifespan, LifetimeArrays, Precision, Records, Variant
from fastcritic.kernels.numerics import LOG2_E
from fastcritic.kernels.simd import width

_MOST_GROUPS = 6  # more gain under 5%
_CACHED_CELLS = 2**15  # of Q. With more, a step waits on memory unless it asks ahead
_WIDE_ACTIONS = 16  # with more, one group has work enough to overlap, and several would strain the stack
_SHAPES: dict[str, tuple[int, Callable[[float], float]]] = {
    "linear": (layout.LINEAR, lambda value: value),
    "exponential": (layout.EXPONENTIAL, math.log2),
    "harmonic": (layout.HARMONIC, lambda value: 1 / value),
}


def _schedule(rate: float | Decay, lifetime: int, as_inverse: bool = False) -> list[float]:
    start, end = ends(rate)
    shape: str
    shape, per_step = (rate.shape, 1 / (rate.steps or lifetime)) if isinstance(rate, Decay) else ("linear", 0.0)
    if as_inverse:  # a reciprocal, so what is linear in tau is harmonic in it
        start, end = LOG2_E / start, LOG2_E / end
        shape = {"linear": "harmonic", "harmonic": "linear"}.get(shape, shape)
    code, mapped = _SHAPES[shape]
    return [start, end, code, per_step, mapped(start), mapped(end)]


def _settings(cohort: Cohort, steps: int) -> list[Any]:
    agent, is_guided = cohort.varied_agent, cohort.guide is not None
    if agent.temperature is None:
        exploration = _schedule(agent.exploration, steps)
    else:
        exploration = _schedule(agent.temperature, steps, as_inverse=True)
    return [agent.gamma, agent.trace_rate, agent.initial_q, is_guided, *_schedule(agent.alpha, steps), *exploration]


def _signal_numbers(cohort: Cohort) -> list[Any]:
    plan = cohort.plan
    assert plan
    return [plan.observations, *cohort.signal_weights, *plan.settings]


def blank_records(tables: LearnerTables, **wanted: NDArray[Any]) -> Records:
    """Unwanted records keep their types, so that one compiled loop serves every request."""
    blank = Records(
        totals=np.empty((0, 0)),
        episode_totals=np.empty((0, 0)),
        visits=np.empty((0, 0), np.uint32),
        slots=np.empty((0, 0), np.uint32),
        event_counts=np.empty((0, 0), np.uint32),
        tape=np.empty((0, 0, 0), np.uint32),
        tape_values=np.empty((0, 0, 0, 0), tables.values.dtype),
        tape_signals=np.empty((0, 0, 0), tables.values.dtype),
    )
    return blank._replace(**wanted)


def _lifespan(cohort: Cohort) -> Lifespan:
    if episodes := cohort.domain.episodes:
        return Lifespan(cohort.domain.life_steps(cohort.steps), episodes, True)
    return Lifespan(cohort.steps, 0, cohort.domain.objective == EPISODE_RETURN)


def _padded(span: range, n_lanes: int) -> NDArray[np.int64]:
    """Lanes past the end of `span` repeat its last lifetime."""
    return np.minimum(np.arange(span.start, span.stop + -len(span) % n_lanes), span.stop - 1)


class Pack:
    """Lifetimes that one compiled loop can run side by side. A *span* is a range of them, by their number here.

    Args:
        cohorts: Alike in all that `_pack_key` lists.
        firsts: Where each configuration's lifetimes begin in the whole request.
        precision: That of them all.
    """

    def __init__(self, cohorts: Sequence[Cohort], firsts: Sequence[int], precision: Precision) -> None:
        first = cohorts[0]
        self.cohorts, self.steps, self.lifespan = cohorts, first.steps, _lifespan(first)
        self.precision, self.depth = precision, _trace_ring(first)
        self.width, self.group = self.precision.tables, width.group_width()
        # The episode under way at the end of life is finished, and then one more.
        runs_on = self.lifespan.sums_returns and not self.lifespan.episodes
        self.most_steps = self.lifespan.steps * (3 if runs_on else 1)
        self.changes = [step for step in first.domain.changes if step < self.steps]
        self.has_initial_tables = any(cohort.initial_q is not None for cohort in cohorts)
        self.worlds = JoinedWorlds(cohorts, self.lifespan)
        self.objectives = {domain.objective for domain in self.worlds.domains}
        self.n_cells = max(math.prod(domain.q_shape) for domain in self.worlds.domains)
        self.n_states = max(len(domain.states) for domain in self.worlds.domains)
        self.n_kinds, self.n_signals = max(cohort.rewards.shape[-1] for cohort in cohorts), len(first.signals)
        counts = [cohort.n_configurations for cohort in cohorts]
        self._owner = np.repeat(np.arange(len(cohorts)), counts)  # each configuration's cohort
        places = enumerate(zip(firsts_of(counts).tolist(), counts, strict=True))
        self._varied = {at: slice(first, first + count) for at, (first, count) in places if cohorts[at].varied}
        self._number_lifetimes(firsts)
        self._read_learners()

    def _number_lifetimes(self, firsts: Sequence[int]) -> None:
        """Each lifetime's configuration, position in the request, seed and index, part of `worlds`, and environment."""
        sizes = np.array([len(cohort.indices) for cohort in self.cohorts])[self._owner]
        own = self._configuration = np.repeat(np.arange(len(sizes)), sizes)
        rank = np.arange(len(own)) - firsts_of(sizes)[own]
        self.position = np.array(firsts)[own] + rank
        seeds = np.array([(cohort.seed, cohort.indices.start) for cohort in self.cohorts], np.uint64)[self._owner]
        for at, varied in self._varied.items():
            seeds[varied, 0] = self.cohorts[at].varied.get("seed", self.cohorts[at].seed)
        self._seeds = seeds[own].T.copy()
        self._seeds[1] += rank.astype(np.uint64)
        self._part = self.worlds.part_of_cohort[self._owner[own]]
        self.environment = self.worlds.deal(self._part, self._seeds)
        self._link = self.worlds.first_link[self._part] + self.environment
        if self.steps > self.n_cells and len(self) > self.group:  # lanes in one environment share it in the cache
            order = np.argsort(self._link, kind="stable")
            for name in ("_configuration", "position", "environment", "_seeds", "_part", "_link"):
                setattr(self, name, getattr(self, name).take(order, axis=-1))

    def _by_configuration(self, numbers_of: Callable[[Cohort], Sequence[Any]]) -> NDArray[np.float64]:
        """(number, configuration), from each cohort's numbers. One that is varied is an array."""
        rows = [numbers_of(cohort) for cohort in self.cohorts]
        numbers = np.zeros((len(self.cohorts), len(rows[0])))
        if plain := [at for at, cohort in enumerate(self.cohorts) if not cohort.varied]:
            numbers[plain] = [rows[at] for at in plain]
        numbers = numbers.T.take(self._owner, axis=1)
        for at, own in self._varied.items():
            for row, values in zip(numbers, rows[at], strict=True):
                row[own] = values
        return numbers

    def _read_learners(self) -> None:
        """Each configuration's settings, and the plans of the learner's and the signals' buffers."""
        cohorts, lifetime = self.cohorts, self.lifespan.episodes or self.steps
        settings = self._by_configuration(lambda cohort: _settings(cohort, lifetime))
        self._settings, self._initial_q = settings.astype(self.width), settings[layout.INITIAL_Q]
        self._depths = np.array([cohort.agent.trace_depth for cohort in cohorts])[self._owner]
        self.updates = max(cohort.agent.updates for cohort in cohorts)

        self._learner, plan = plan_learner(cohorts[0].agent.rule)[0], cohorts[0].plan
        self._learner_plan = self._signal_plan = None
        if self._learner.needs_buffers:
            numbers = self._by_configuration(lambda cohort: learner_numbers(cohort.varied_agent))
            self._learner_plan = self._buffer_plan(self._learner, (), numbers.T)
        if plan:
            self._signal_plan = self._buffer_plan(
                plan.graph, plan.selections, self._by_configuration(_signal_numbers).T
            )
        self.buffer_words = sum(each.lane_words for each in (self._learner_plan, self._signal_plan) if each)

    def _buffer_plan(self, graph: CallGraph, selections: tuple[tuple[str, ...], ...], numbers: Any) -> BufferPlan:
        pairs = zip(self.worlds.domains, self.worlds.columns, strict=True)
        tables = [slot_tables(domain, columns, graph, selections, self.width) for domain, columns in pairs]
        return BufferPlan(graph, self.worlds.domains, tables, numbers, self.width)

    def by_domain(self, span: range) -> Iterator[tuple[FiniteDomain, NDArray[np.int64]]]:
        """Each domain of some lifetimes, and which of them live in it, counting from the first."""
        parts = self._part[span.start : span.stop]
        return ((self.worlds.domains[part], np.flatnonzero(parts == part)) for part in set(parts.tolist()))

    def __len__(self) -> int:
        return len(self.position)

    def cohort_of(self, lifetime: int) -> Cohort:
        """The cohort of a lifetime."""
        return self.cohorts[self._owner[self._configuration[lifetime]]]

    def outcomes(self, lifetime: int, slots: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The outcomes, as the lifetime's environment numbers them, that a kernel recorded as slots."""
        part = self._part[lifetime]
        return self.worlds.columns[part].outcome.reshape(-1)[slots - 2 * self.worlds.first_column[part]]

    @property
    def most_lanes(self) -> int:
        """The most lifetimes that one call can have under way."""
        return self.group * (_MOST_GROUPS if len(self.cohorts[0].domain.actions) <= _WIDE_ACTIONS else 1)

    def variant(self, n_lanes: int, **switches: bool) -> Variant:
        """What to compile for so many lanes. `switches` are other fields of `Variant`."""
        assert n_lanes == 1 or n_lanes in range(self.group, self.most_lanes + 1, self.group)
        first = self.cohorts[0]
        return Variant(
            self._learner,
            self.precision,
            len(first.domain.actions),
            min(n_lanes, self.group),
            1 if n_lanes == 1 else self.most_lanes // self.group,
            self.depth > 1,
            detours=any(part.detours for part in self.worlds.columns),
            redraws=any(part.redraws for part in self.worlds.columns),
            prefetches=self.n_cells > _CACHED_CELLS,
            masked=first.domain.legal is not None,
            sums_returns=self.lifespan.sums_returns,
            narrow=self.worlds.columns[0].narrow,
            signals=self._signal_plan.graph if self._signal_plan else None,
            **switches,
        )

    @functools.cached_property
    def lane_cells(self) -> int:
        """The room that one lane's Q takes."""
        return lane_length(self.n_cells)

    def table_bytes(self, n_lanes: int) -> int:
        """The memory that so many lanes learn into."""
        return n_lanes * (self.lane_cells + self.buffer_words) * np.dtype(self.width).itemsize

    def buffers(self, span: range, n_lanes: int) -> tuple[Buffers | None, Buffers | None]:
        """The learner's and the signals'."""
        learners, signals = (
            each.buffers(self._configuration[_padded(span, n_lanes)], n_lanes) if each else None
            for each in (self._learner_plan, self._signal_plan)
        )
        return learners, signals

    def calls(self, begin: int, end: int, stride: int) -> Iterator[tuple[int, int]]:
        """Stretches of at most `stride` steps, none of which runs across a change of the world or the end of life."""
        pauses = (step for step in (*self.changes, self.lifespan.steps) if begin < step < end)
        for first, last in itertools.pairwise([begin, *pauses, end]):
            yield from ((step, min(step + stride, last)) for step in range(first, last, stride))

    def change_world(self, span: range, lives: LifetimeArrays, step: int) -> None:
        """If a change comes after `step` steps, put each lifetime in the same state of its next environment."""
        if step not in self.changes:
            return
        chosen, links, state = _padded(span, lives.state.shape[1]), lives.links, lives.state
        column = links[layout.COLUMNS] + (state[layout.ADDRESS] >> layout.SHIFT_BITS)
        found_in = self.worlds.world.columns[column, layout.SOURCE_STATE]
        for part in set(self._part[chosen].tolist()):
            own = np.flatnonzero(self._part[chosen] == part)
            onward = (self.changes.index(step) + 1) * self.worlds.domains[part].n_per_phase
            entered = self.worlds.columns[part].states[self.environment[chosen[own]] + onward, found_in[own]]
            state[layout.ADDRESS, own], state[layout.ROW, own] = entered.T
            for field in (layout.COLUMNS, layout.START_ADDRESS):
                links[field, own] = self.worlds.links[field, self._link[chosen[own]] + onward]

    def lives(self, span: range, n_lanes: int) -> LifetimeArrays:
        """The arrays of some lifetimes at birth, padded to a multiple of `n_lanes`."""
        chosen = _padded(span, n_lanes)
        own, size = self._configuration[chosen], len(chosen)
        links = aligned_zeros((layout.N_LINKS, size), np.uint32)
        settings = aligned_zeros((layout.N_SETTINGS, size), self.width)
        self.worlds.links.take(self._link[chosen], axis=1, out=links)
        self._settings.take(own, axis=1, out=settings)
        links[layout.PAYOFFS], links[layout.TRACE_DEPTH] = self.worlds.first_kind[own], self._depths[own]
        state, sums = np.zeros((layout.N_STATE, size), np.uint32), np.zeros((layout.N_SUMS, size))
        sums[layout.WEIGHT] = sums[layout.WEIGHED] = 1
        return LifetimeArrays(self._seeds.take(chosen, axis=1), links, settings, state, sums)

    def tables(self, n_lanes: int, n_tables: int = 1) -> LearnerTables:
        """Blank tables for so many lanes: Q, and with `n_tables` 2 the fitness values too."""
        if n_lanes * self.lane_cells * n_tables >= 2**32:
            raise InputError(f"A table of {self.n_cells:,} action values is too large.")
        own_first_cell = np.arange(n_lanes, dtype=np.uint32) * np.uint32(self.lane_cells * n_tables)
        values = aligned_zeros((n_lanes, self.lane_cells * n_tables), self.width)
        return LearnerTables(values, np.tile(own_first_cell, (self.depth, 1)))

    def unflatten(self, lifetime: int, cells: NDArray[Any]) -> NDArray[Any]:
        """A lane's cells, seen as (observation, action)."""
        shape = self.cohort_of(lifetime).domain.q_shape
        return cells[: math.prod(shape)].reshape(shape)

    def write_initial_q(self, span: range, q: NDArray[Any]) -> None:
        """`q` is (lane, cell)."""
        q[:] = 0
        for lane, lifetime in enumerate(span):
            table, level = self.cohort_of(lifetime).initial_q, self._initial_q[self._configuration[lifetime]]
            self.unflatten(lifetime, q[lane])[:] = level + (0 if table is None else table)


def _trace_ring(cohort: Cohort) -> int:
    """Room for the learner's trace, as a power of two."""
    return 1 << (cohort.agent.trace_depth - 1).bit_length()


def _pack_key(cohort: Cohort, narrow: bool) -> Hashable:
    """What lifetimes must share to run side by side."""
    (n_observations, n_actions), plan = cohort.domain.q_shape, cohort.plan
    size_class = (n_observations * n_actions).bit_length() // 4  # tables are padded to the pack's largest
    learner = cohort.agent.rule, _trace_ring(cohort), plan and (plan.graph, plan.selections)
    world = narrow, cohort.domain.legal is None, n_actions
    return learner, world, size_class, cohort.steps, _lifespan(cohort), cohort.domain.changes


def _by_precision(cohort: Cohort, first: int) -> Iterator[tuple[Precision, Cohort, Iterable[int]]]:
    """A cohort in parts of one precision, with where their configurations begin if the cohort does at `first`."""
    levels, firsts = precision_levels(cohort), range(first, first + cohort.size, len(cohort.indices))
    if not np.ndim(levels):
        yield PRECISIONS[levels], cohort, firsts
        return
    for level in set(levels.tolist()):
        yield PRECISIONS[level], cohort.subset(levels == level), itertools.compress(firsts, (levels == level).tolist())


def pack(cohorts: Sequence[AnyCohort]) -> list[Pack]:
    """The fewest packs that hold the lifetimes of all the learners with tables."""
    members, firsts = defaultdict(list), defaultdict[Hashable, list[int]](list)
    narrow = functools.cache(lambda domain, features: columns_of(domain, features).narrow)
    for cohort, first in zip(cohorts, firsts_of([each.size for each in cohorts]).tolist(), strict=True):
        if isinstance(cohort, Cohort) and not isinstance(cohort.agent, Approximator) and cohort.size:
            shared = _pack_key(cohort, narrow(cohort.domain, cohort.features))
            for precision, part, own in _by_precision(cohort, first):
                members[shared, precision].append(part)
                firsts[shared, precision] += own
    return [Pack(members[key], firsts[key], key[1]) for key in members]
