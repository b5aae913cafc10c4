"""Running lifetimes forward and sweeping back over them, in bounded memory."""

import functools
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Settings, Steps, Whole
from fastcritic.engine import lanes, tape
from fastcritic.engine.cohort import Cohort
from fastcritic.engine.dry_run import after_dry_run
from fastcritic.engine.lifetimes import curve_steps
from fastcritic.engine.packing import Pack, pack
from fastcritic.engine.tape import Checkpoint, TapedLanes, Tapes
from fastcritic.engine.workers import Progress, run_tasks, worker_count
from fastcritic.kernels import layout
from fastcritic.kernels.layout import Adjoint

MEMORY_BUDGET = 2**29  # for the tapes and checkpoints of all workers together
FORMS = {"exact": layout.EXACT, "corrected": layout.CORRECTED, "printed": layout.PRINTED, "literal": layout.LITERAL}
_MOST_LANES = 32  # with more, their four tables overflow the cache
_RECOMPUTED = 1.4  # the cost of a tape in segments, against a whole one


class BackwardRule(Settings):
    """How a backward sweep turns a lifetime into a direction."""

    form: Literal["exact", "corrected", "printed", "literal"] = "exact"
    last_steps: Steps | None = None  # sweep only these
    balance: Whole = Field(default=1, ge=1, le=100_000)  # parts of the sweep that count alike, whatever their adjoints


class BackwardOptions(BackwardRule):
    """The same, and what else to keep."""

    profile_points: Whole = Field(default=0, ge=0, le=100_000)
    initial_q: bool = False  # keep the gradient for the initial Q


@dataclass
class Stretch:
    """Lifetimes lived a part at a time, whose rewards may change between parts. Each call of `differentiate`
    takes them on to step `end`, and sweeps back over the new steps. The calls may differ in nothing else."""

    end: int = 0
    paused: dict[int, Checkpoint] = field(default_factory=dict)  # by the position of the first lifetime of each call


@dataclass
class Gradients:
    """One entry a lifetime. The true derivatives are these times 2**halvings, which may be beyond any float."""

    fitness: NDArray[np.float64]  # NaN where Q stopped being finite
    environment: NDArray[np.int64]
    surrogate: NDArray[np.float64]  # what is differentiated: the sum of the fitness values at the end
    halvings: NDArray[np.int64]
    profile: NDArray[np.float64]  # (lifetime, point): log10 of the largest adjoint of Q up to each of `curve_steps`
    rewards: list[Any]  # the derivative for each kind's reward
    signals: list[Any]  # the derivative for each signal's weight
    counts: list[Any]  # the swept steps of each kind
    initial_q: list[Any]  # the derivative for Q where the sweep stopped, if asked for


def differentiate(
    cohorts: Sequence[Cohort],
    options: BackwardOptions | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    stretch: Stretch | None = None,
) -> Gradients:
    """Run lifetimes, and sweep back over each.

    Args:
        cohorts: The lifetimes.
        options: The form and the extent of the backward sweep.
        jobs: Threads. By default, one for each CPU.
        progress: Told of each batch of steps as it is done.
        stretch: If given, the lifetimes go on from where it left them, and only up to its `end`.

    Returns:
        Their scores and derivatives, in the order of the cohorts.
    """
    options = options or BackwardOptions()
    check_differentiable(cohorts)
    if options.form == "literal" and any(cohort.signals for cohort in cohorts):
        raise InputError("The literal form repeats the paper's appendix, which has no signals: choose another form.")
    if stretch and any(cohort.agent.precision != "float64" for cohort in cohorts):
        raise InputError("Rewards that change within a life need a learner whose precision is float64.")
    size = sum(len(cohort.indices) for cohort in cohorts)
    kept = sum(
        len(cohort.indices)
        * (32 + 2 * len(cohort.rewards) + options.profile_points + options.initial_q * math.prod(cohort.domain.q_shape))
        for cohort in cohorts
    )
    require_memory(8 * kept, f"Keeping the gradients of {size:,} lifetimes")
    out = Gradients(
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size),
        np.empty(size, np.int64),
        np.full((size, options.profile_points), np.nan),
        *([None] * size if wanted else [] for wanted in (True, True, True, options.initial_q)),
    )
    for each in pack(cohorts):
        _run_pack(each, worker_count(jobs), options, stretch, out, progress)
    return out


def check_differentiable(cohorts: Sequence[Cohort]) -> None:
    """Refuse cohorts that the backward sweep does not apply to."""
    for cohort in cohorts:
        if cohort.guide is not None and cohort.domain.changes:
            raise InputError(f"The model gradient needs one model for a whole life, but {cohort.domain.name} changes.")
        if cohort.domain.episodes:
            raise InputError("The gradient needs a lifetime that is counted in steps: choose another method.")
        if not cohort.agent.rule.differentiable:
            raise InputError(f"The gradient needs the smooth policy of expected-sarsa, not {cohort.agent.name}.")


def _plan(pack: Pack, workers: int, options: BackwardOptions) -> tuple[int, int, int]:
    """Lanes, workers and tape length: the quickest that fit the memory. A tape that does not fit is recomputed in
    segments, from checkpoints. Memory is least when the tape and the checkpoints take equal shares."""
    swept, plans = min(options.last_steps or pack.steps, pack.steps), []
    whole = max(swept, min(pack.steps, 4096))
    for n_lanes in (count for count in lanes.lane_counts(pack) if count <= _MOST_LANES):
        step_bytes, saved_bytes = tape.tape_step_bytes(pack, n_lanes), tape.checkpoint_bytes(pack, n_lanes)
        segment = min(swept, max(1024, round(math.sqrt(swept * saved_bytes / step_bytes))))
        least = segment * step_bytes + (4 + swept // segment) * saved_bytes + 16 * n_lanes * pack.n_kinds
        busy = min(workers, math.ceil(len(pack) / n_lanes), max(1, MEMORY_BUDGET // least))
        tape_steps = whole if busy * whole * step_bytes <= MEMORY_BUDGET // 2 else segment
        cost = (
            math.ceil(len(pack) / n_lanes / busy)
            * lanes.step_cost(pack, n_lanes, "gradient")
            * (1 if tape_steps >= swept else _RECOMPUTED)
        )
        plans.append((max(least, MEMORY_BUDGET), cost, n_lanes, busy, tape_steps, least))
    _, _, n_lanes, busy, tape_steps, least = min(plans)
    return n_lanes, lanes.plan_workers([pack], busy, least), tape_steps


def _run_pack(
    pack: Pack, jobs: int, options: BackwardOptions, stretch: Stretch | None, out: Gradients, progress: Progress | None
) -> None:
    n_lanes, workers, tape_steps = _plan(pack, jobs, options)
    if stretch and not stretch.paused:
        require_memory(tape.checkpoint_bytes(pack, len(pack) + n_lanes), f"Pausing {len(pack):,} lifetimes")
    tapes: dict[int, Tapes] = defaultdict(lambda: tape.blank_tapes(pack, n_lanes, tape_steps))  # fresh pages are slow

    def run(first: int, tell: Progress) -> None:
        span = range(first, min(first + n_lanes, len(pack)))
        _run(TapedLanes(pack, span, n_lanes, tapes[threading.get_ident()], tell), options, stretch, out)

    with after_dry_run([pack]):
        run_tasks((functools.partial(run, first) for first in range(0, len(pack), n_lanes)), workers, progress)


def _run(taped: TapedLanes, options: BackwardOptions, stretch: Stretch | None, out: Gradients) -> None:
    pack, span = taped.pack, taped.span
    where = pack.position[span.start : span.stop]
    if stretch and where[0] in stretch.paused:
        taped.restore(stretch.paused.pop(where[0]))
    last = min(stretch.end, pack.steps) if stretch else pack.steps
    begin = max(taped.step, last - (options.last_steps or last))
    cell_visits = None if options.form == "exact" else np.zeros(taped.q.size, np.int64)

    checkpoints = []
    for end in reversed(range(last, taped.step, -taped.tape_steps)):
        if begin < end < last:
            checkpoints.append(taped.checkpoint())
        taped.advance(end)
        if cell_visits is not None:
            cell_visits += np.bincount(taped.taped_cells(), minlength=len(cell_visits))
    if stretch:
        stretch.paused[where[0]] = taped.checkpoint()
    out.fitness[where] = taped.scores()
    out.environment[where] = pack.environment[span.start : span.stop]
    values = map(pack.unflatten, span, taped.f)
    out.surrogate[where] = [f.sum(dtype=np.float64) for f in values]
    adjoint = taped.new_adjoint(cell_visits)
    out.profile[where] = _backward_sweep(taped, adjoint, checkpoints, begin, options)[: len(span)]
    _read_out(pack, span, adjoint, out)


def _backward_sweep(
    taped: TapedLanes, adjoint: Adjoint, checkpoints: list[Checkpoint], begin: int, options: BackwardOptions
) -> NDArray[np.float64]:
    """Back to step `begin`, pausing where a point of the profile or a balanced part starts. Returns the profile."""
    marks = np.append(0, curve_steps(taped.pack.steps, options.profile_points))[:-1]
    points = {max(mark, begin): point for point, mark in enumerate(marks.tolist()) if mark < taped.step}
    parts = {begin + (taped.step - begin) * part // options.balance for part in range(options.balance)}
    profile, balanced = np.full((taped.n_lanes, len(marks)), np.nan), np.zeros(adjoint.rewards.shape[:2])
    for stop in sorted({*points, *parts}, reverse=True):
        while taped.step > stop:
            if taped.step == taped.tape_start:
                end = taped.step
                taped.restore(checkpoints.pop())
                taped.advance(end, again=True)
            taped.rewind(adjoint, max(stop, taped.tape_start), FORMS[options.form])
        if stop in points:
            profile[:, points[stop]] = tape.take_peaks(adjoint)
        if stop in parts and options.balance > 1:
            balanced += tape.take_derivatives(adjoint)
    if options.balance > 1:
        adjoint.rewards[..., 0], adjoint.scaling[layout.HALVINGS] = balanced / len(parts), 0
        adjoint.table[:, 0::2] = tape.unit_peak(adjoint.table[:, 0::2])
    return profile


def _read_out(pack: Pack, span: range, adjoint: Adjoint, out: Gradients) -> None:
    for lane, lifetime in enumerate(span):
        position, n_kinds = pack.position[lifetime], len(pack.cohort_of(lifetime).rewards)
        out.rewards[position], out.counts[position] = adjoint.rewards[lane, :n_kinds].T.copy()
        out.signals[position] = adjoint.rewards[lane, pack.n_kinds :, 0].copy()
        out.halvings[position] = adjoint.scaling[layout.HALVINGS, lane]
        if out.initial_q:
            out.initial_q[position] = pack.unflatten(lifetime, adjoint.table[lane, 0::2]).astype(np.float64)
