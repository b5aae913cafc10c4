"""Running lifetimes forward."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import require_memory
from fastcritic.agents import Approximator
from fastcritic.domains import EPISODE_RETURN, POLICY_VALUE, TOTAL, AnyDomain, Simulator
from fastcritic.domains.finite.solvers import greedy_policy, policy_values
from fastcritic.engine.cohort import AnyCohort, Cohort
from fastcritic.engine.dry_run import after_dry_run
from fastcritic.engine.lanes import call_steps, choose_lanes, plan_workers
from fastcritic.engine.lifetimes import Lifetimes, Recording, curve_steps
from fastcritic.engine.packing import Pack, blank_records, pack
from fastcritic.engine.simulators.running import run_cohorts, traced_steps
from fastcritic.engine.workers import Progress, run_tasks, worker_count
from fastcritic.engine.worlds import firsts_of
from fastcritic.kernels import layout
from fastcritic.kernels.forward import step_loop
from fastcritic.kernels.layout import LifetimeArrays, Records, StepRange

_MAX_TASK_LIFETIMES = 4096
_BYTES_A_LIFETIME = 160  # its results, and its entries in a pack


def lifetime_scores(pack: Pack, span: range, lives: LifetimeArrays, q: NDArray[Any]) -> NDArray[np.float64]:
    """Each lifetime's fitness, by its domain's objective. `q` is (lane, cell)."""
    sums = lives.sums[:, : len(span)]
    scores = sums[layout.RETURNS].copy() if pack.lifespan.sums_returns else sums[layout.TOTAL] + sums[layout.NAN_GUARD]
    if pack.objectives == {TOTAL}:
        return scores
    for domain, own in pack.by_domain(span):
        if domain.objective == EPISODE_RETURN:
            scores[own] /= np.maximum(sums[layout.WEIGHED, own] - sums[layout.WEIGHT, own], 1)  # of those that ended
        elif domain.objective == POLICY_VALUE:
            for lane in own[np.isfinite(scores[own])]:
                mdp = domain.environments[pack.environment[span[lane]] + len(pack.changes) * domain.n_per_phase]
                policy = greedy_policy(pack.unflatten(span[lane], q[lane])[mdp.observation])
                scores[lane] = mdp.start @ policy_values(mdp, policy, domain.agent.gamma)
    return scores


def simulate(
    cohorts: Sequence[AnyCohort],
    record: Recording | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Lifetimes:
    """Run lifetimes from birth to death.

    Args:
        cohorts: The lifetimes.
        record: What to keep beside each one's score.
        jobs: Threads. By default, one for each CPU.
        progress: Told of each batch of steps as it is done.

    Returns:
        What they came to, in the order of the cohorts.
    """
    record, workers = record or Recording(), worker_count(jobs)
    size = sum(cohort.size for cohort in cohorts)
    n_events = max((len(cohort.domain.events) for cohort in cohorts), default=0) if record.events else 0
    kept = sum(each.size * kept_bytes(each.domain, each.steps, record) for each in cohorts)
    kept += sum(16 * each.rewards.size for each in cohorts if isinstance(each, Cohort))
    require_memory(size * (_BYTES_A_LIFETIME + 8 * n_events) + kept, f"Running {size:,} lifetimes")
    out = Lifetimes(
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty((size, record.curve_points)),
        np.zeros((size, n_events), np.int64),
        *([None] * size if wanted else [] for wanted in (record.visits, record.q, record.trajectory)),
    )
    packs, firsts = pack(cohorts), firsts_of([cohort.size for cohort in cohorts]).tolist()
    if placed := [each for each in zip(cohorts, firsts, strict=True) if isinstance(each[0].agent, Approximator)]:
        run_cohorts(placed, record, workers, progress, out)
    _run_packs(packs, record, workers, progress, out)
    return out


def _run_packs(packs: list[Pack], record: Recording, workers: int, progress: Progress | None, out: Lifetimes) -> None:
    for each in packs if out.events.shape[1] else ():
        each.worlds.count_events()
    packs, plans = sorted(packs, key=lambda each: (-each.steps, -len(each))), []
    in_all = sum(len(each) * each.steps for each in packs)
    for each in packs:  # small packs fill more lanes if they run side by side, and each is not split over every core
        cores = max(1, round(workers * len(each) * each.steps / in_all))
        plans.append((each, 1 if _needs_own_loop(each, record) else choose_lanes(each, cores, len(packs) == 1)))
    workers = plan_workers(packs, workers, max((each.table_bytes(lanes) for each, lanes in plans), default=0))
    tasks = [
        functools.partial(_run, each, span, lanes, record, out)
        for each, lanes in plans
        for span in _spans(each, lanes, workers, record)
    ]
    with after_dry_run(packs):
        run_tasks(tasks, workers, progress)


def _needs_own_loop(pack: Pack, record: Recording) -> bool:
    """Lives of so many episodes end at different steps, and a lane's Q changes while its neighbours live."""
    return pack.lifespan.episodes > 0 and (record.q or POLICY_VALUE in pack.objectives)


def kept_bytes(domain: AnyDomain, steps: int, record: Recording) -> int:
    """Of one lifetime's records."""
    if isinstance(domain, Simulator):
        return 8 * (record.curve_points + traced_steps(domain, steps, record) * domain.dynamics.spaces.rows.registers)
    tables = record.visits * 4 * len(domain.states) + record.q * 8 * math.prod(domain.q_shape)
    return tables + 8 * (record.curve_points + record.trajectory * steps)


def _spans(pack: Pack, n_lanes: int, workers: int, record: Recording) -> Iterator[range]:
    """Short lifetimes refill the lanes many times in a call, unless anything must be read out of the lanes."""
    fills = 1
    recorded = record.visits or record.q or record.trajectory or POLICY_VALUE in pack.objectives
    if not (recorded or pack.has_initial_tables or pack.changes):
        per_call = call_steps(pack, n_lanes) // (pack.most_steps + (pack.n_cells + pack.buffer_words) // 64)
        fills = max(1, min(per_call, _MAX_TASK_LIFETIMES // n_lanes, math.ceil(len(pack) / n_lanes / workers / 4)))
    return (range(first, min(first + fills * n_lanes, len(pack))) for first in range(0, len(pack), fills * n_lanes))


def _run(pack: Pack, span: range, n_lanes: int, record: Recording, out: Lifetimes, progress: Progress) -> None:
    events = pack.worlds.n_event_kinds > 0
    variant = pack.variant(n_lanes, visits=record.visits, trajectory=record.trajectory, events=events)
    advance, (life_steps, life_episodes, _) = step_loop(variant), pack.lifespan
    lives, tables, buffers = pack.lives(span, n_lanes), pack.tables(n_lanes), pack.buffers(span, n_lanes)
    where, padded = pack.position[span.start : span.stop], lives.state.shape[1]
    if pack.has_initial_tables:
        pack.write_initial_q(span, tables.values)
    kept = blank_records(
        tables,
        visits=np.zeros((n_lanes, pack.n_states * record.visits), np.uint32),
        event_counts=np.zeros((padded, pack.worlds.n_event_kinds), np.uint32),
        episode_totals=np.empty((record.curve_points if life_episodes else 0, padded)),
    )
    marks, slots, q = curve_steps(pack.steps, 0 if life_episodes else record.curve_points), [], tables.values
    # Lifetimes that outnumber the lanes run from birth to death in one call.
    calls = pack.calls(0, pack.most_steps, call_steps(pack, n_lanes)) if padded == n_lanes else [(0, pack.most_steps)]

    for step, end in calls:
        pack.change_world(span, lives, step)
        first, last = np.searchsorted(marks, [step or -1, end], side="right")
        stops, lived = np.append(marks[first:last], end), max(0, min(end, life_steps) - step)
        slots.append(np.zeros((lived * record.trajectory, n_lanes), np.uint32))
        records = kept._replace(totals=np.empty((len(stops), padded)), slots=slots[-1])
        work = StepRange(step, stops, fill_table=step == 0 and not pack.has_initial_tables)
        advance(pack.worlds.world, lives, tables, records, work, buffers)
        out.curves[where, first:last] = records.totals[:-1, : len(span)].T
        if record.q and end == life_steps < pack.most_steps:
            q = tables.values.copy()
        progress(0 if life_episodes else lived * len(span))
        if not lives.sums[layout.WEIGHT].any():
            break

    out.fitness[where] = lifetime_scores(pack, span, lives, q)
    out.environment[where] = pack.environment[span.start : span.stop]
    if life_episodes:
        out.episodes[where], out.steps[where] = life_episodes, lives.sums[layout.LIVED, : len(span)]
        out.curves[where] = kept.episode_totals[:, : len(span)].T
        progress(pack.steps * len(span))
    else:
        out.episodes[where], out.steps[where] = lives.state[layout.EPISODES, : len(span)], life_steps
    out.curves[where[np.isnan(out.fitness[where])]] = np.nan
    _read_out(pack, span, record, kept._replace(slots=np.concatenate(slots)), q, out)


def _read_out(pack: Pack, span: range, record: Recording, records: Records, q: NDArray[Any], out: Lifetimes) -> None:
    where = pack.position[span.start : span.stop]
    for domain, own in pack.by_domain(span) if pack.worlds.n_event_kinds else ():
        flags = domain.event_kinds.flags
        out.events[where[own], : flags.shape[1]] = records.event_counts[own, : len(flags)] @ flags
    if record.visits or record.q or record.trajectory:
        for lane, (lifetime, position) in enumerate(zip(span, where, strict=True)):
            if record.visits:
                out.visits[position] = records.visits[lane, : len(pack.cohort_of(lifetime).domain.states)].copy()
            if record.q:
                out.q[position] = pack.unflatten(lifetime, q[lane]).astype(np.float64)
                if (legal := pack.cohort_of(lifetime).domain.legal) is not None:
                    out.q[position][~legal[pack.environment[lifetime]]] = -np.inf
            if record.trajectory:
                out.trajectories[position] = pack.outcomes(lifetime, records.slots[: out.steps[position], lane])
