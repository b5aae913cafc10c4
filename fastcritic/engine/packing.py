"""Cohorts that can share lanes, laid out as the kernels' flat arrays."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import Agent, Decay, ends
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.objectives import EPISODE_RETURN
from fastcritic.engine.buffers import BufferPlan, aligned_zeros, lane_length, slot_tables
from fastcritic.engine.call_graphs import learner_numbers, plan_learner
from fastcritic.engine.cohort import Cohort, deal_environments
from fastcritic.engine.columns import check_size, columns_of, event_kinds_of
from fastcritic.engine.precision import precision_of
from fastcritic.kernels import layout
from fastcritic.kernels.buffers import Buffers
from fastcritic.kernels.codegen.call_graph import CallGraph
from fastcritic.kernels.layout import LearnerTables, Lifespan, LifetimeArrays, Precision, Records, Variant, World
from fastcritic.kernels.numerics import LOG2_E

_GROUP_LANES, _MOST_GROUPS = 8, 6
_WIDE_ACTIONS = 16  # with more, one group has work enough to overlap, and several would strain the stack
_SHAPES: dict[str, tuple[int, Callable[[float], float]]] = {
    "linear": (layout.LINEAR, float),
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


def _settings(agent: Agent, steps: int) -> list[float]:
    if agent.temperature is None:
        exploration = _schedule(agent.exploration, steps)
    else:
        exploration = _schedule(agent.temperature, steps, as_inverse=True)
    return [agent.gamma, agent.trace_rate, agent.initial_q, 0.0, *_schedule(agent.alpha, steps), *exploration]


def blank_records(memory: LearnerTables, **wanted: NDArray[Any]) -> Records:
    """Unwanted records keep their types, so that one compiled loop serves every request."""
    blank = Records(
        totals=np.empty((0, 0)),
        episode_totals=np.empty((0, 0)),
        visits=np.empty((0, 0), np.uint32),
        slots=np.empty((0, 0), np.uint32),
        event_counts=np.empty((0, 0), np.uint32),
        tape=np.empty((0, 0, 0), np.uint32),
        tape_values=np.empty((0, 0, 0, 0), memory.values.dtype),
        tape_signals=np.empty((0, 0, 0), memory.values.dtype),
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
    """Lifetimes of one length, for one compiled loop. `position` is each one's place in the whole request."""

    def __init__(self, cohorts: Sequence[Cohort], firsts: Sequence[int], precision: Precision, depth: int) -> None:
        self.cohorts, self.precision, self.depth, self.steps = cohorts, precision, depth, cohorts[0].steps
        self.width, self.lifespan = precision.tables, _lifespan(cohorts[0])
        # The episode under way at the end of life is finished, and then one more.
        runs_on = self.lifespan.sums_returns and not self.lifespan.episodes
        self.most_steps = self.lifespan.steps * (3 if runs_on else 1)
        sizes = np.array([len(cohort.indices) for cohort in cohorts])
        self.cohort = np.repeat(np.arange(len(cohorts)), sizes)
        rank = np.arange(len(self.cohort)) - (np.cumsum(sizes) - sizes)[self.cohort]
        self.position = np.array(firsts)[self.cohort] + rank
        self._seeds = np.array([(cohort.seed, cohort.indices.start) for cohort in cohorts], np.uint64)[
            self.cohort
        ].T.copy()
        self._seeds[1] += rank.astype(np.uint64)

        by_agent = {id(cohort.agent): cohort.agent for cohort in cohorts}
        rows = {key: _settings(agent, self.lifespan.episodes or self.steps) for key, agent in by_agent.items()}
        self._settings = np.array([rows[id(cohort.agent)] for cohort in cohorts], self.width).T.copy()
        self._settings[layout.GUIDED] = [cohort.guide is not None for cohort in cohorts]
        self._depths = np.array([cohort.agent.trace_depth for cohort in cohorts])
        self.has_tables = any(cohort.initial_q is not None for cohort in cohorts)
        self.updates = max(agent.updates for agent in by_agent.values())
        self.changes = [step for step in cohorts[0].domain.changes if step < self.steps]
        self._lay_out_world()
        if self.steps > self.n_cells and len(self) > _GROUP_LANES:
            self._seat_by_environment()

        self._learner_plan = self._signal_plan = None
        self._learner, plan = plan_learner(cohorts[0].agent.rule)[0], cohorts[0].plan
        if self._learner.needs_buffers:
            own = {key: learner_numbers(agent) for key, agent in by_agent.items()}
            self._learner_plan = self._buffer_plan(self._learner, (), [own[id(cohort.agent)] for cohort in cohorts])
        if plan:
            plans = ((each.plan or plan, each.signals.values()) for each in cohorts)
            numbers = [(each.observations, *weights, *each.settings) for each, weights in plans]
            self._signal_plan = self._buffer_plan(plan.graph, plan.selections, numbers)
        self.n_signals = len(cohorts[0].signals)
        self.buffer_words = sum(buffers.lane_words for buffers in (self._learner_plan, self._signal_plan) if buffers)

    def _buffer_plan(self, graph: CallGraph, selections: tuple[tuple[str, ...], ...], numbers: Any) -> BufferPlan:
        pairs = zip(self._domains, self._parts, strict=True)
        tables = [slot_tables(domain, columns, graph, selections, self.width) for domain, columns in pairs]
        return BufferPlan(graph, self._domains, tables, numbers, self.width)

    def _lay_out_world(self) -> None:
        keys = [(cohort.domain, cohort.features) for cohort in self.cohorts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        parts = [columns_of(*key) for key in numbers]
        self.n_cells = max(math.prod(domain.q_shape) for domain, _ in numbers)
        self.n_states = max(len(domain.states) for domain, _ in numbers)
        self.n_kinds = max(len(features.fitness) for _, features in numbers)

        self._part = np.array([numbers[key] for key in keys])[self.cohort]
        counts = np.array([part.links.shape[1] for part in parts])
        self.environment = np.zeros(len(self), np.int64)
        sizes = np.array([domain.round_size for domain, _ in numbers])
        for size in set(sizes.tolist()) - {1}:
            dealt = sizes[self._part] == size
            self.environment[dealt] = deal_environments(size, *self._seeds[:, dealt])
        decks = np.concatenate([domain.deck for domain, _ in numbers])
        self.environment = decks[(np.cumsum(sizes) - sizes)[self._part] + self.environment]
        self._domains = [domain for domain, _ in numbers]
        self.objectives = {domain.objective for domain in self._domains}
        self._link = (np.cumsum(counts) - counts)[self._part] + self.environment
        self._links = np.concatenate([part.links for part in parts], axis=1)
        self._parts, self._first_column = parts, np.cumsum([0] + [len(part.words) for part in parts])
        self._links[layout.COLUMNS] += np.repeat(self._first_column[:-1], counts).astype(np.uint32)
        if self.lifespan.sums_returns and not self.lifespan.episodes:
            limits = self._links[layout.TIME_LIMIT]
            limits[(limits == 0) | (limits > self.steps)] = self.steps
        if len(parts) > 1:
            check_size(int(self._first_column[-1]))

        self.first_kind = np.cumsum([0] + [len(cohort.rewards) for cohort in self.cohorts])
        if self.first_kind[-1] >= 2**31:
            raise InputError("The critics of one batch hold over 2**31 rewards: run fewer at a time.")
        payoffs = np.empty((self.first_kind[-1], 2))
        np.concatenate([cohort.rewards for cohort in self.cohorts], out=payoffs[:, 0])
        np.concatenate([cohort.features.fitness for cohort in self.cohorts], out=payoffs[:, 1])
        words = np.concatenate([part.words for part in parts]) if len(parts) > 1 else parts[0].words
        episodic = any(part.episodic for part in parts)
        self.world = World(words, payoffs, np.empty(0, np.uint32), episodic, self.lifespan)
        self.n_event_kinds = 0

    def _seat_by_environment(self) -> None:
        """Lanes in one environment share its columns in the cache."""
        order = np.argsort(self._link, kind="stable")
        for name in ("cohort", "position", "environment", "_seeds", "_part", "_link"):
            setattr(self, name, getattr(self, name).take(order, axis=-1))

    def count_events(self) -> None:
        """Let kernels count the events of those domains that have any."""
        if any(domain.events for domain in self._domains):
            self.world = self.world._replace(
                event_kinds=np.concatenate(list(map(event_kinds_of, self._domains, self._parts)))
            )
            self.n_event_kinds = max(len(domain.event_kinds.flags) for domain in self._domains)

    def by_domain(self, span: range) -> Iterator[tuple[FiniteDomain, NDArray[np.int64]]]:
        """Each domain of some lifetimes, and which of them live in it, counting from the first."""
        parts = self._part[span.start : span.stop]
        return ((self._domains[part], np.flatnonzero(parts == part)) for part in set(parts.tolist()))

    def __len__(self) -> int:
        return len(self.cohort)

    def cohort_of(self, lifetime: int) -> Cohort:
        return self.cohorts[self.cohort[lifetime]]

    def outcomes(self, lifetime: int, slots: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The outcomes, as the lifetime's environment numbers them, that a kernel recorded as slots."""
        part = self._part[lifetime]
        return self._parts[part].outcome.reshape(-1)[slots - 2 * self._first_column[part]]

    @property
    def most_lanes(self) -> int:
        return _GROUP_LANES * (_MOST_GROUPS if len(self.cohorts[0].domain.actions) <= _WIDE_ACTIONS else 1)

    def variant(self, n_lanes: int, **switches: bool) -> Variant:
        assert n_lanes == 1 or n_lanes in range(_GROUP_LANES, self.most_lanes + 1, _GROUP_LANES)
        first = self.cohorts[0]
        return Variant(
            self._learner,
            self.precision,
            len(first.domain.actions),
            min(n_lanes, _GROUP_LANES),
            1 if n_lanes == 1 else self.most_lanes // _GROUP_LANES,
            self.depth > 1,
            detours=any(part.detours for part in self._parts),
            redraws=any(part.redraws for part in self._parts),
            narrow=self._parts[0].narrow,
            signals=self._signal_plan.graph if self._signal_plan else None,
            **switches,
        )

    @functools.cached_property
    def lane_cells(self) -> int:
        return lane_length(self.n_cells)

    def table_bytes(self, n_lanes: int) -> int:
        return n_lanes * (self.lane_cells + self.buffer_words) * np.dtype(self.width).itemsize

    def buffers(self, span: range, n_lanes: int) -> tuple[Buffers | None, Buffers | None]:
        """The learner's and the signals'."""
        learners, signals = (
            each.buffers(self.cohort[_padded(span, n_lanes)], n_lanes) if each else None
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
        found_in = self.world.columns[column, layout.SOURCE_STATE]
        for part in set(self._part[chosen].tolist()):
            own = np.flatnonzero(self._part[chosen] == part)
            onward = (self.changes.index(step) + 1) * self._domains[part].n_born
            entered = self._parts[part].states[self.environment[chosen[own]] + onward, found_in[own]]
            state[layout.ADDRESS, own], state[layout.ROW, own] = entered.T
            for field in (layout.COLUMNS, layout.START_ADDRESS):
                links[field, own] = self._links[field, self._link[chosen[own]] + onward]

    def lives(self, span: range, n_lanes: int) -> LifetimeArrays:
        chosen = _padded(span, n_lanes)
        cohort, size = self.cohort[chosen], len(chosen)
        links, settings = (
            aligned_zeros((layout.N_LINKS, size), np.uint32),
            aligned_zeros((layout.N_SETTINGS, size), self.width),
        )
        self._links.take(self._link[chosen], axis=1, out=links)
        self._settings.take(cohort, axis=1, out=settings)
        links[layout.PAYOFFS], links[layout.TRACE_DEPTH] = self.first_kind[cohort], self._depths[cohort]
        state, sums = np.zeros((layout.N_STATE, size), np.uint32), np.zeros((layout.N_SUMS, size))
        sums[layout.WEIGHT] = sums[layout.WEIGHED] = 1
        return LifetimeArrays(self._seeds.take(chosen, axis=1), links, settings, state, sums)

    def memory(self, n_lanes: int, n_tables: int = 1) -> LearnerTables:
        if n_lanes * self.lane_cells * n_tables >= 2**32:
            raise InputError(f"A table of {self.n_cells:,} action values is too large.")
        own_first_cell = np.arange(n_lanes, dtype=np.uint32) * np.uint32(self.lane_cells * n_tables)
        return LearnerTables(
            aligned_zeros((n_lanes, self.lane_cells * n_tables), self.width), np.tile(own_first_cell, (self.depth, 1))
        )

    def unflatten(self, lifetime: int, cells: NDArray[Any]) -> NDArray[Any]:
        """A lane's cells, seen as (observation, action)."""
        shape = self.cohort_of(lifetime).domain.q_shape
        return cells[: math.prod(shape)].reshape(shape)

    def write_initial_q(self, span: range, q: NDArray[Any]) -> None:
        """`q` is (lane, cell)."""
        q[:] = 0
        for lane, lifetime in enumerate(span):
            cohort = self.cohort_of(lifetime)
            self.unflatten(lifetime, q[lane])[:] = cohort.agent.initial_q + (
                0 if cohort.initial_q is None else cohort.initial_q
            )


def pack(cohorts: Sequence[Cohort]) -> list[Pack]:
    members = defaultdict(list)
    narrow = functools.cache(lambda domain, features: columns_of(domain, features).narrow)
    first = 0
    for cohort in cohorts:
        if cohort.indices:
            n_observations, n_actions = cohort.domain.q_shape
            size_class = (n_observations * n_actions).bit_length() // 4  # tables are padded to the pack's largest
            depth = 1 << (cohort.agent.trace_depth - 1).bit_length()
            plan = cohort.plan
            shape = (
                cohort.agent.rule,
                plan and (plan.graph, plan.selections),
                cohort.domain.changes,
                _lifespan(cohort),
            )
            key = (
                precision_of(cohort),
                depth,
                shape,
                narrow(cohort.domain, cohort.features),
                n_actions,
                cohort.steps,
                size_class,
            )
            members[key].append((cohort, first))
            first += len(cohort.indices)
    return [Pack([cohort for cohort, _ in pairs], [at for _, at in pairs], *key[:2]) for key, pairs in members.items()]
