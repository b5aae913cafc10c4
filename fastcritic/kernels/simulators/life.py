"""One step of up to 8 lifetimes, whatever their learner: the world's move, the critic's pay, and the score."""

from typing import NamedTuple

from fastcritic.kernels.compiler import inline, subroutine
from fastcritic.kernels.elementary import one_where
from fastcritic.kernels.simd.arithmetic import any_lane, lane_numbers
from fastcritic.kernels.simd.types import Array
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.frame import LANES, Rows, call_world, get, put
from fastcritic.kernels.simulators.rules import run_program

TAKEN, STATUS, MARK = range(3)  # the entries of a clock
LIVING, OVER, DIVERGED, FAILED = range(4)


class Life(NamedTuple):
    """Lifetimes that take their steps together."""

    frame: Array
    counters: Array
    clock: Array
    program: Array
    marks: Array  # the steps or episodes of the curve's points
    curves: Array  # (point, lifetime)
    trace: Array  # (step, row, lifetime): the frame up to its registers, for as many steps as fit
    untraced: int  # the steps before those
    rows: Rows
    world: int
    lifetimes: int
    time_limit: int
    length: int  # in steps or in episodes
    counts_episodes: bool
    sums_returns: bool
    curves_of_returns: bool  # and not of the fitness so far


@inline
def _add_return(life: Life, lane: int, taken: int) -> None:
    """Each step of a life counts for the first episode that begins at or after it, as in `kernels/returns.py`."""
    frame = life.frame
    weight, weighed = frame[at.WEIGHT, lane], frame[at.WEIGHED, lane]
    earned = frame[at.TOTAL, lane] - frame[at.EARNED_BEFORE, lane]
    frame[at.RETURNS, lane] += weight * earned
    point = int(frame[at.POINT, lane])
    while life.curves_of_returns and point < len(life.marks) and life.marks[point] <= weighed:
        life.curves[point, lane] = frame[at.RETURNS, lane] - (weighed - life.marks[point]) * earned
        point += 1
    reached = min(weighed + 1 if life.counts_episodes else taken + 1.0, life.length)
    frame[at.WEIGHT, lane], frame[at.WEIGHED, lane] = reached - weighed, reached
    frame[at.EARNED_BEFORE, lane], frame[at.LIVED, lane], frame[at.POINT, lane] = frame[at.TOTAL, lane], taken, point


@subroutine
def _close_episodes(life: Life, taken: int) -> None:
    frame, any_left = life.frame, False
    for lane in range(life.lifetimes):
        if frame[at.ENDED, lane]:
            frame[at.BEGAN, lane] = taken
            frame[at.EPISODES, lane] += taken <= life.length
            if life.sums_returns and frame[at.WEIGHT, lane] > 0:
                _add_return(life, lane, taken)
        any_left |= frame[at.WEIGHT, lane] > 0
    if not any_left:
        life.clock[STATUS] = OVER


@subroutine
def _record(life: Life, taken: int) -> None:
    mark = life.clock[MARK]
    if not life.curves_of_returns and mark < len(life.marks) and life.marks[mark] == taken:
        life.clock[MARK] += 1
        for lane in range(life.lifetimes):
            life.curves[mark, lane] = life.frame[at.TOTAL, lane]
    if 0 < taken - life.untraced <= len(life.trace):
        for row in range(life.trace.shape[1]):
            for lane in range(life.lifetimes):
                life.trace[taken - life.untraced - 1, row, lane] = life.frame[row, lane]


@inline
def take_step(life: Life) -> bool:
    """Carry out the frame's action. Returns whether an episode ended in any lane; then call `begin_episodes`."""
    frame, rows, clock = life.frame, life.rows, life.clock
    for variable in range(rows.own - rows.after):
        put(frame, rows.before + variable, get(frame, rows.after + variable))
    if call_world(life.world, frame, life.counters, life.lifetimes, 0):
        clock[STATUS] = FAILED
        return False
    run_program(life.program, frame)
    taken = clock[TAKEN] = clock[TAKEN] + 1
    total = get(frame, at.TOTAL) + get(frame, at.FITNESS)
    is_cut = (get(frame, at.TRUNCATED) > 0.0) | (get(frame, at.BEGAN) <= float(taken - life.time_limit))
    ended = (is_cut | (get(frame, at.TERMINATED) > 0.0)) & (lane_numbers(LANES) < life.lifetimes)
    put(frame, at.TOTAL, total)
    put(frame, at.ENDED, one_where(ended, total))
    if 0 < taken - life.untraced <= len(life.trace) or (len(life.marks) and not life.curves_of_returns):
        _record(life, taken)
    if not life.sums_returns and taken == life.length:
        clock[STATUS] = OVER
    if not any_lane(ended):
        return False
    _close_episodes(life, taken)
    return True


@inline
def begin_episodes(life: Life) -> None:
    """Put the lanes whose episode has ended in a start state."""
    if call_world(life.world, life.frame, life.counters, life.lifetimes, 1):
        life.clock[STATUS] = FAILED
