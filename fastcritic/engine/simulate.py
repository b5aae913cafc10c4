"""Running lifetimes forward."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.objectives import EPISODE_RETURN, POLICY_VALUE, TOTAL
from fastcritic.engine.cohort import Cohort
from fastcritic.engine.lanes import call_steps, choose_lanes, plan_workers
from fastcritic.engine.packing import Pack, blank_records, pack
from fastcritic.engine.rehearsal import rehearsed
from fastcritic.engine.workers import Progress, run_tasks, worker_count
from fastcritic.errors import require_memory
from fastcritic.kernels import layout
from fastcritic.kernels.forward import step_loop
from fastcritic.kernels.layout import Lives, Span
from fastcritic.solvers import greedy_policy, policy_values

_MAX_TASK_LIFETIMES = 4096
_BYTES_A_LIFETIME = 160  # its results, and its entries in a pack


class Recording(NamedTuple):
    """What to keep of each lifetime, beside its fitness."""

    curve_points: int = 0
    visits: bool = False
    q: bool = False
    trajectory: bool = False
    events: bool = False


@dataclass
class Lifetimes:
    """One entry a lifetime, cohort after cohort. What was not recorded is empty."""

    fitness: NDArray[np.float64]  # by the domain's objective; NaN where Q stopped being finite
    environment: NDArray[np.int64]
    episodes: NDArray[np.int64]  # finished, by a terminal step, a jump or the time limit
    curves: NDArray[np.float64]  # (lifetime, point): fitness so far, at `curve_steps`
    events: NDArray[np.int64]  # (lifetime, event): counts, in the order of the lifetime's own `domain.events`
    visits: list[Any]  # steps taken from each state
    q: list[Any]  # (observation, action), at the end
    trajectories: list[Any]  # each step's outcome, an index into the environment's tables


def curve_steps(steps: int, points: int) -> NDArray[np.int64]:
    return np.arange(1, points + 1) * steps // max(points, 1)


def lifetime_scores(pack: Pack, span: range, lives: Lives, q: NDArray[Any], taken: int) -> NDArray[np.float64]:
    """Each lifetime's fitness after `taken` steps, by its domain's objective. `q` is (lane, cell)."""
    scores = (lives.sums[layout.TOTAL] + lives.sums[layout.POISON])[: len(span)]
    if pack.objectives == {TOTAL}:
        return scores
    for domain, own in pack.by_domain(span):
        if domain.objective == EPISODE_RETURN:
            # An episode that death cuts short counts too, or stalling for ever would be free.
            under_way = lives.state[layout.EPISODE_START, own] != taken
            scores[own] /= lives.state[layout.EPISODES, own] + under_way
        elif domain.objective == POLICY_VALUE:
            for lane in own[np.isfinite(scores[own])]:
                mdp = domain.environments[pack.environment[span[lane]] + len(pack.changes) * domain.n_born]
                policy = greedy_policy(pack.unflatten(span[lane], q[lane])[mdp.observation])
                scores[lane] = mdp.start @ policy_values(mdp, policy, domain.agent.gamma)
    return scores


def simulate(
    cohorts: Sequence[Cohort],
    record: Recording | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Lifetimes:
    record, workers = record or Recording(), worker_count(jobs)
    size = sum(len(cohort.indices) for cohort in cohorts)
    n_events = max((len(cohort.domain.events) for cohort in cohorts), default=0) if record.events else 0
    require_memory(
        size * (_BYTES_A_LIFETIME + 8 * (record.curve_points + n_events)) + _kept_bytes(cohorts, record),
        f"Running {size:,} lifetimes",
    )
    out = Lifetimes(
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty((size, record.curve_points)),
        np.zeros((size, n_events), np.int64),
        *([None] * size * wanted for wanted in (record.visits, record.q, record.trajectory)),
    )
    packs = pack(cohorts)
    for each in packs if n_events else ():
        each.mark_events()
    plans = [(each, choose_lanes(each, workers)) for each in packs]
    workers = plan_workers(packs, workers, max((each.table_bytes(lanes) for each, lanes in plans), default=0))
    tasks = [
        functools.partial(_run, each, span, lanes, record, out)
        for each, lanes in sorted(plans, key=lambda plan: -plan[0].steps)
        for span in _spans(each, lanes, workers, record)
    ]
    with rehearsed(packs):
        run_tasks(tasks, workers, progress)
    return out


def _kept_bytes(cohorts: Sequence[Cohort], record: Recording) -> float:
    return sum(
        16 * len(cohort.rewards)
        + len(cohort.indices)
        * (
            record.visits * 4 * len(cohort.domain.states)
            + record.q * 8 * math.prod(cohort.domain.q_shape)
            + record.trajectory * 4 * cohort.steps
        )
        for cohort in cohorts
    )


def _spans(pack: Pack, n_lanes: int, workers: int, record: Recording) -> Iterator[range]:
    """Short lifetimes run many groups to a call. Whatever must be read out of the lanes runs one."""
    groups = 1
    recorded = record.visits or record.q or record.trajectory or POLICY_VALUE in pack.objectives
    if not (recorded or pack.has_tables or pack.changes):
        per_call = call_steps(pack, n_lanes) // (pack.steps + (pack.n_cells + pack.kit_words) // 64)
        groups = max(1, min(per_call, _MAX_TASK_LIFETIMES // n_lanes, math.ceil(len(pack) / n_lanes / workers / 4)))
    return (range(first, min(first + groups * n_lanes, len(pack))) for first in range(0, len(pack), groups * n_lanes))


def _run(pack: Pack, span: range, n_lanes: int, record: Recording, out: Lifetimes, pulse: Progress) -> None:
    variant = pack.variant(n_lanes, visits=record.visits, trajectory=record.trajectory, events=pack.n_marks > 0)
    advance = step_loop(variant)
    lives, memory, kits = pack.lives(span, n_lanes), pack.memory(n_lanes), pack.kits(span, n_lanes)
    where, padded = pack.position[span.start : span.stop], lives.state.shape[1]
    if pack.has_tables:
        pack.write_initial_q(span, memory.table)
    visits = np.zeros((n_lanes, pack.n_states * record.visits), np.uint32)
    marked = np.zeros((padded, pack.n_marks), np.uint32)
    trajectories = [np.empty(pack.steps, np.uint32) for _ in span] if record.trajectory else []
    marks, stride = curve_steps(pack.steps, record.curve_points), call_steps(pack, n_lanes)

    for step, end in pack.calls(0, pack.steps, stride):
        pack.change_world(span, lives, step)
        first, last = np.searchsorted(marks, [step or -1, end], side="right")
        stops = np.append(marks[first:last], end)
        slots = np.empty(((end - step) * record.trajectory, n_lanes), np.uint32)
        totals = np.empty((len(stops), padded))
        records = blank_records(memory, totals=totals, visits=visits, slots=slots, marked=marked)
        work = Span(step, stops, step == 0 and not pack.has_tables)
        advance(pack.world, lives, memory, records, work, *kits)
        out.curves[where, first:last] = records.totals[:-1, : len(span)].T
        for lane, trajectory in enumerate(trajectories):
            trajectory[step:end] = pack.outcomes(span[lane], slots[:, lane])
        pulse((end - step) * len(span))

    out.fitness[where] = lifetime_scores(pack, span, lives, memory.table, pack.steps)
    out.curves[where[np.isnan(out.fitness[where])]] = np.nan
    out.environment[where] = pack.environment[span.start : span.stop]
    out.episodes[where] = lives.state[layout.EPISODES, : len(span)]
    for domain, own in pack.by_domain(span) if pack.n_marks else ():
        flags = domain.event_kinds.flags
        out.events[where[own], : flags.shape[1]] = marked[own, : len(flags)] @ flags
    if record.visits or record.q or record.trajectory:
        for lane, (lifetime, position) in enumerate(zip(span, where, strict=True)):
            if record.visits:
                out.visits[position] = visits[lane, : len(pack.cohort_of(lifetime).domain.states)].copy()
            if record.q:
                out.q[position] = pack.unflatten(lifetime, memory.table[lane]).astype(np.float64)
            if record.trajectory:
                out.trajectories[position] = trajectories[lane]
