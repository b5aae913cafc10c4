"""A user's step function as a compiled world. Unlike a kernel, it checks its indices and may allocate and raise."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import carray, types
from numba.extending import overload_method
from numba.np.unsafe.ndarray import to_fixed_tuple

from fastcritic.kernels.codegen.digest import frozen
from fastcritic.kernels.random import GOLDEN, scramble
from fastcritic.kernels.simd.types import Array
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.frame import LANES, WORLD_SIGNATURE, Rows

RAISED, OUT_OF_BOUNDS = 1, 2  # left in the row TRUNCATED of the lane that failed
_checked = numba.njit(boundscheck=True)
_compiled: list[Any] = []  # so that their code is never freed


class Layout(NamedTuple):
    """What a step function is compiled for."""

    rows: Rows
    kinds: tuple[Any, Any, Any]  # the named tuples of a state, a continuous action and the parameters
    choices: tuple[float, ...]  # the discrete actions
    bounds: Array  # (variable, low or high)
    starts: Array


class Random(NamedTuple):
    """The generator that a step function is given."""

    counters: Array
    lane: int


@overload_method(types.NamedTuple, "uniform")
def _uniform(random: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
    def uniform(random: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
        counter = random.counters[at.OF_WORLD, random.lane]
        random.counters[at.OF_WORLD, random.lane] = counter + GOLDEN
        return low + (high - low) * ((scramble(counter) >> np.uint64(11)) * 2.0**-53)

    return uniform if random.instance_class is Random else None


@overload_method(types.NamedTuple, "normal")
def _normal(random: Any, mean: Any = 0.0, deviation: Any = 1.0) -> Any:
    def normal(random: Any, mean: Any = 0.0, deviation: Any = 1.0) -> Any:
        radius = math.sqrt(-2.0 * math.log(1.0 - random.uniform(0.0, 1.0)))
        return mean + deviation * radius * math.cos(random.uniform(0.0, 2.0 * math.pi))

    return normal if random.instance_class is Random else None


def _reader(kind: Any, first: int) -> Any:
    """A function that reads a named tuple out of a lane's rows, from `first` on."""
    size = len(kind._fields)
    if not size:
        return numba.njit(lambda frame, lane: 0.0)
    return numba.njit(lambda frame, lane: kind(*to_fixed_tuple(frame[first : first + size, lane], size)))


def _stepper(step: Callable[..., Any], layout: Layout) -> Any:
    """A function that steps one lane, and returns 0 or why it failed."""
    rows, (state_kind, action_kind, parameter_kind), bounds = layout.rows, layout.kinds, layout.bounds
    state_of, parameters_of = _reader(state_kind, rows.after), _reader(parameter_kind, rows.own)
    action_of, choices = _reader(action_kind, at.ACTION), np.array(layout.choices)
    if len(choices):
        action_of = numba.njit(lambda frame, lane: choices[int(frame[at.ACTION, lane])])
    function, n_arguments, after = frozen(step, {}, _checked), step.__code__.co_argcount, rows.after

    @numba.njit
    def step_lane(frame: Array, random: Random) -> int:
        lane = random.lane
        arguments = state_of(frame, lane), action_of(frame, lane), parameters_of(frame, lane), random
        following, fitness, terminated = function(*arguments[:n_arguments])
        if len(following) != len(bounds):
            return RAISED
        frame[at.FITNESS, lane], frame[at.TERMINATED, lane] = fitness, bool(terminated)
        is_sound = math.isfinite(fitness)
        for variable, value in enumerate(np.asarray(following, np.float64)):
            frame[after + variable, lane] = value
            is_sound &= bounds[variable, 0] <= value <= bounds[variable, 1]
        return 0 if is_sound else OUT_OF_BOUNDS

    return step_lane


def compile_step(step: Callable[..., Any], layout: Layout) -> int:
    """The address of the world that `step` moves."""
    step_lane, starts, after, n_rows = _stepper(step, layout), layout.starts, layout.rows.after, layout.rows.legal

    def world(frame_pointer: Any, counters: Any, lifetimes: int, resetting: int) -> int:
        frame = carray(frame_pointer, (n_rows, LANES))
        for lane in range(lifetimes):
            random: Any = Random(carray(counters, (2, LANES)), lane)
            if resetting:
                for variable in range(len(starts) if frame[at.ENDED, lane] else 0):
                    frame[after + variable, lane] = random.uniform(starts[variable, 0], starts[variable, 1])
            elif frame[at.WEIGHT, lane] > 0:  # a life that is over cannot fail
                try:
                    frame[at.TRUNCATED, lane] = step_lane(frame, random)
                except Exception:
                    frame[at.TRUNCATED, lane] = RAISED
                if frame[at.TRUNCATED, lane]:
                    return 1
        return 0

    _compiled.append(numba.cfunc(WORLD_SIGNATURE)(world))
    return int(_compiled[-1].address)
