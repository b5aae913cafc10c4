"""Running lifetimes of learners without a table: compiled worlds on threads, and those in Python on processes."""

import dataclasses
import functools
import pickle
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import DQN, PPO, TileSarsa
from fastcritic.domains import EPISODE_RETURN, AnyDomain, Simulator
from fastcritic.domains.simulators.dynamics import Spaces, World
from fastcritic.engine.buffers import aligned_zeros
from fastcritic.engine.cohort import AnyCohort, Cohort, SimulatorCohort, environments_of, step_seconds
from fastcritic.engine.lifetimes import Lifetimes, Recording, curve_steps
from fastcritic.engine.simulators import learners
from fastcritic.engine.simulators.program import Program
from fastcritic.engine.simulators.table_world import TableWorld, table_spaces
from fastcritic.engine.workers import Progress, run_tasks
from fastcritic.kernels.compiler import held_interrupt
from fastcritic.kernels.random import scramble
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.life import DIVERGED, FAILED, LIVING, STATUS, TAKEN, Life

_WORTH_PROCESSES = 3.0  # seconds of work in Python, in all, which repay starting them. They are then reused
_spent = {"seconds": 0.0}
_NO_PROGRAM = np.zeros((0, 4), np.int64)


class Group(NamedTuple):
    """Lifetimes of one cohort that share a frame, and the position of the first among all that were asked for."""

    cohort: AnyCohort
    position: int

    @property
    def is_compiled(self) -> bool:
        """Whether its world is, and so needs no GIL."""
        return isinstance(self.cohort.domain, Simulator) and self.cohort.domain.dynamics.is_compiled


def _groups(cohort: AnyCohort, position: int) -> Iterator[Group]:
    size = at.LANES if isinstance(cohort.agent, TileSarsa) and Group(cohort, 0).is_compiled else 1
    for first in range(0, len(cohort.indices), size):
        yield Group(dataclasses.replace(cohort, indices=cohort.indices[first : first + size]), position + first)


def run_cohorts(
    placed: Sequence[tuple[AnyCohort, int]], record: Recording, workers: int, progress: Progress | None, out: Lifetimes
) -> None:
    """Fill `out` for some cohorts, each with the position of its first lifetime."""
    for cohort, _ in placed:
        if record.q or (record.visits and isinstance(cohort.domain, Simulator)):
            raise InputError(f"Visits and q are tables, which {cohort.agent.name} lacks here: ask for trajectories.")
    groups, notes = [group for each in placed for group in _groups(*each)], set()

    def keep(group: Group, result: tuple[Lifetimes, str]) -> None:
        out.fill(group.position, result[0])
        notes.add(result[1])

    def task(group: Group, progress: Progress) -> None:
        keep(group, live(group.cohort, record, progress))

    run_tasks([functools.partial(task, group) for group in groups if group.is_compiled], workers, progress)
    waiting = {group.position: group for group in groups if not group.is_compiled}
    cost = sum(step_seconds(each.domain, each.agent) * each.steps for each, _ in waiting.values())
    _spent["seconds"] += cost
    if min(workers, len(waiting)) > 1 and cost > _WORTH_PROCESSES / 30 and _spent["seconds"] > _WORTH_PROCESSES:
        for position, result in _on_processes(list(waiting.values()), record, workers):
            keep(group := waiting.pop(position), result)
            if progress:
                progress(group.cohort.steps)
    run_tasks([functools.partial(task, group) for group in waiting.values()], 1, progress)
    if notes := notes - {""}:
        warnings.warn(min(notes), stacklevel=1)


def _live_at(group: Group, record: Recording) -> tuple[int, tuple[Lifetimes, str]]:
    return group.position, live(group.cohort, record, lambda _: None)


def _on_processes(groups: list[Group], record: Recording, workers: int) -> Iterator[tuple[int, tuple[Lifetimes, str]]]:
    """The groups' results as they come. An environment that cannot be sent to a process gives none."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        parallel = joblib.Parallel(workers, backend="loky", batch_size=1, return_as="generator_unordered")
        yield from parallel(joblib.delayed(_live_at)(group, record) for group in groups)
    except TerminatedWorkerError:
        raise InputError(f"A process died stepping {groups[0].cohort.domain.name}: run it with jobs=1.") from None
    except (pickle.PicklingError, BrokenProcessPool):
        warnings.warn(f"{groups[0].cohort.domain.name} cannot be pickled, so it runs on one core.", stacklevel=1)


def traced_steps(domain: AnyDomain, steps: int, record: Recording) -> int:
    """How many steps of a lifetime a kernel must have room to record."""
    if not (record.trajectory and isinstance(domain, Simulator)):
        return 0
    return record.last_steps or domain.life_steps(steps)


def _birth(cohort: AnyCohort, spaces: Spaces, registers: Sequence[float]) -> tuple[Any, Any, NDArray[np.int64]]:
    """The first frame, the counters of random draws, and the environments."""
    domain, size, rows = cohort.domain, len(cohort.indices), spaces.rows
    frame = aligned_zeros((rows.registers + len(registers), at.LANES), np.float64)
    frame[[at.ENDED, at.WEIGHT, at.WEIGHED], :size], frame[rows.legal : rows.before] = 1, 1
    frame[rows.registers :] = np.reshape(registers, (-1, 1))
    seeds, indices = np.full(size, cohort.seed, np.uint64), np.array(cohort.indices, np.uint64)
    counters = aligned_zeros((2, at.LANES), np.uint64)
    counters[at.OF_WORLD, :size] = scramble(scramble(seeds) + indices)
    counters[at.OF_LEARNER, :size] = scramble(counters[at.OF_WORLD, :size] ^ scramble(indices))
    return frame, counters, environments_of(domain, cohort.seed, cohort.indices)


def new_life(cohort: AnyCohort, record: Recording) -> tuple[Life, World, Spaces, NDArray[np.int64]]:
    """A cohort's lifetimes at birth, their world, its sizes and their environments."""
    domain, size = cohort.domain, len(cohort.indices)
    program = Program(cohort.domain, cohort.weights, cohort.discount) if isinstance(cohort, SimulatorCohort) else None
    spaces = domain.dynamics.spaces if isinstance(domain, Simulator) else table_spaces(domain)
    rows, (frame, counters, dealt) = spaces.rows, _birth(cohort, spaces, program.registers if program else [])
    if isinstance(cohort, Cohort):
        world: World = TableWorld(cohort, dealt[0], frame, counters)
        limit = cohort.domain.environments[dealt[0]].time_limit
    else:
        world = cohort.domain.dynamics.world(frame, counters, [cohort.domain.environments[each] for each in dealt])
        limit = cohort.domain.time_limit
    length, sums_returns = domain.episodes or cohort.steps, domain.objective == EPISODE_RETURN or bool(domain.episodes)
    life = Life(
        frame,
        counters,
        clock=np.zeros(3, np.int64),
        program=program.instructions if program else _NO_PROGRAM,
        marks=curve_steps(length, record.curve_points),
        curves=np.zeros((record.curve_points, size)),
        trace=np.zeros((traced_steps(domain, cohort.steps, record), rows.registers, size)),
        untraced=max(cohort.steps - record.last_steps, 0) if record.last_steps else 0,
        rows=rows,
        world=world.address,
        lifetimes=size,
        time_limit=limit if limit and domain.episodes else min(limit or 2**40, length if sums_returns else 2**40),
        length=length,
        counts_episodes=bool(domain.episodes),
        sums_returns=sums_returns,
        curves_of_returns=bool(domain.episodes) or (sums_returns and program is not None),
    )
    return life, world, spaces, dealt


def _learner(cohort: AnyCohort, life: Life, spaces: Spaces) -> learners.Advance:
    agent, random = cohort.agent, np.random.default_rng([cohort.seed, cohort.indices.start, 1])
    if isinstance(agent, PPO):
        return learners.advance_ppo(agent, spaces, life, random)
    if isinstance(agent, DQN):
        return learners.advance_dqn(agent, spaces, life, cohort.steps, random)
    assert isinstance(agent, TileSarsa)
    assert isinstance(cohort.domain, Simulator)
    return learners.advance_tiles(agent, cohort.domain, life)


def live(cohort: AnyCohort, record: Recording, progress: Progress) -> tuple[Lifetimes, str]:
    """Lifetimes that fit one frame, from birth to death; and any warning that their world gave."""
    life, world, spaces, dealt = new_life(cohort, record)
    advance, told = _learner(cohort, life, spaces), 0
    with held_interrupt, world:
        while life.clock[STATUS] == LIVING:
            advance()
            lived = min(int(life.clock[TAKEN]), cohort.steps) if life.clock[STATUS] == LIVING else cohort.steps
            progress((lived - told) * life.lifetimes)
            told = lived
    if life.clock[STATUS] == FAILED:
        raise world.failure()
    return _results(cohort, life, world, dealt, record), world.warning


def _results(cohort: AnyCohort, life: Life, world: World, dealt: NDArray[np.int64], record: Recording) -> Lifetimes:
    frame, domain = life.frame[:, : life.lifetimes], cohort.domain
    fitness = frame[at.RETURNS if life.sums_returns else at.TOTAL] + frame[at.NAN_GUARD]
    fitness /= life.length if domain.objective == EPISODE_RETURN else 1
    fitness[:] = np.nan if life.clock[STATUS] == DIVERGED else fitness
    episodes = np.full(len(dealt), domain.episodes) if domain.episodes else frame[at.EPISODES].astype(np.int64)
    steps = frame[at.LIVED].astype(np.int64) if domain.episodes else np.full(len(dealt), cohort.steps)
    curves = np.where(np.isnan(fitness), np.nan, life.curves).T
    out = Lifetimes(fitness, dealt, episodes, steps, curves, np.zeros((len(dealt), 0), np.int64), [], [], [])
    if isinstance(world, TableWorld):
        _read_outcomes(world, record, out)
    elif record.trajectory:
        rows = life.rows
        kept = [*range(rows.before, rows.registers), *range(at.ACTION, rows.own), at.FITNESS, at.TERMINATED]
        lived = np.maximum(np.minimum(steps, life.clock[TAKEN]) - life.untraced, 0)
        out.trajectories = [life.trace[:end, [*kept, at.ENDED, at.REWARD], lane] for lane, end in enumerate(lived)]
    return out


def _read_outcomes(world: TableWorld, record: Recording, out: Lifetimes) -> None:
    """What is recorded of a lifetime in a finite domain."""
    domain, outcomes = world.cohort.domain, np.array(world.outcomes[: out.steps[0]], np.uint32)
    numbers = range(out.environment[0], len(domain.environments), domain.n_per_phase)
    phases: list[Any] = list(zip(numbers, np.split(outcomes, domain.changes), strict=True))
    if record.events and domain.events:
        flags, kinds = domain.event_kinds
        out.events = np.array([sum(flags[kinds[number][taken]].sum(axis=0) for number, taken in phases)])
    if record.visits:
        states = np.concatenate([domain.environments[number].state[taken] for number, taken in phases])
        out.visits = [np.bincount(states, minlength=len(domain.states)).astype(np.uint32)]
    out.trajectories = [outcomes] if record.trajectory else []
