"""The frame: float64 rows, with a column for each of 8 lifetimes, through which a world, a critic and a learner talk.

A world is a C function `status = world(frame, counters, lifetimes, resetting)`. So no learner is compiled again for a
new world, and a world may be compiled code or a callback into Python.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, types

from fastcritic.kernels.compiler import address_of, inline
from fastcritic.kernels.random import GOLDEN, scramble
from fastcritic.kernels.simd.arithmetic import convert, lane_numbers, where
from fastcritic.kernels.simd.memory import load, store
from fastcritic.kernels.simd.types import Array, Form, Mask, Reals, primitive

LANES = 8

# A step of the world reads ACTION, and writes the next three and the variables. A reset writes the variables of the
# lanes that have ENDED. The critic writes REWARD.
FITNESS, TERMINATED, TRUNCATED, REWARD, ENDED = range(5)
# The score, as in `kernels/returns.py`. BEGAN is the step at which the episode did, and POINT the next of the curve.
TOTAL, NAN_GUARD, RETURNS, EARNED_BEFORE, WEIGHT, WEIGHED, LIVED, EPISODES, BEGAN, POINT, ACTION = range(5, 16)
OF_WORLD, OF_LEARNER = range(2)  # the rows of `counters`, from which random numbers are hashed

WORLD_SIGNATURE = types.int32(types.CPointer(types.float64), types.CPointer(types.uint64), types.int64, types.int64)
WorldCallback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Rows(NamedTuple):
    """Where each block of rows begins, in order. The action's come first, at ACTION."""

    after: int  # the state variables now
    own: int  # the world's: a hidden state, parameters, or what networks are fed in place of the variables
    legal: int  # 1 or 0 for each discrete action
    before: int  # the state variables before the step
    registers: int  # the critic's


@inline
def get(frame: Array, row: int) -> Reals:
    """One row, as lane values."""
    return load(frame, row * LANES, lane_numbers(LANES))


@inline
def put(frame: Array, row: int, value: Reals) -> None:
    """Write one row."""
    store(frame, row * LANES, value)


@inline
def draw_uniform(counters: Array, row: int, mask: Mask) -> Reals:
    """A number in [0, 1) by SplitMix64. Only the masked lanes spend a draw."""
    counter = get(counters, row)
    put(counters, row, where(mask, counter + GOLDEN, counter))
    return convert(convert(scramble(counter) >> 33, np.uint32), np.float64) * 2.0**-31


def _call_form(_address: Any, frame: Any, counters: Any, _lifetimes: Any, resetting: Any) -> Form:
    def emit(context: Any, builder: Any, address: Any, *values: Any) -> Any:
        arrays = zip((frame, counters), values, strict=False)
        arguments = [context.make_array(kind)(context, builder, value).data for kind, value in arrays]
        arguments += [values[2], context.cast(builder, values[3], resetting, types.int64)]
        signature = ir.FunctionType(ir.IntType(32), [each.type for each in arguments])
        return builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)

    return types.int32, emit


@primitive(_call_form)
def call_world(address: int, frame: Array, counters: Array, lifetimes: int, resetting: int) -> int:
    """Step or reset the first `lifetimes` lanes. Returns 0 unless the world failed."""
    return WorldCallback(address)(frame.ctypes.data, counters.ctypes.data, lifetimes, resetting)


def compile_world(act: Callable[..., int], n_rows: int, variant: str) -> int:
    """The address of a built-in world's `act(frame, counters, resetting)`, which uses the first `n_rows` rows."""

    def world(frame: Any, counters: Any, _lifetimes: int, resetting: int) -> int:
        return act(carray(frame, (n_rows, LANES)), carray(counters, (2, LANES)), resetting)

    return address_of(world, WORLD_SIGNATURE, variant)
