"""A critic's rules as instructions on the rows of a frame, so that a new reward needs no new kernel.

An instruction is (operation, target row, first row, second row). `critics/rules.py` defines what rules mean.
"""

import numpy as np

from fastcritic.kernels.compiler import inline, subroutine
from fastcritic.kernels.elementary import one_where
from fastcritic.kernels.simd.arithmetic import where
from fastcritic.kernels.simd.types import Array, Reals
from fastcritic.kernels.simulators.frame import get, put

ADD, MULTIPLY, SUBTRACT, DIVIDE, ABS, SIGN, MIN, MAX, LESS, AT_MOST, EQUAL, UNLESS = range(12)


@inline
def _operate(operation: int, first: Reals, second: Reals) -> Reals:
    if operation == ADD:
        return first + second
    if operation == MULTIPLY:
        return first * second
    if operation == SUBTRACT:
        return first - second
    if operation == DIVIDE:
        return first / second
    if operation == ABS:
        return abs(first)
    if operation == SIGN:
        return where(first > 0.0, 1.0, where(first < 0.0, -1.0, first))
    if operation == MIN:  # a NaN on either side stays, as in NumPy
        return where((first < second) | (first != first), first, second)
    if operation == MAX:
        return where((first > second) | (first != first), first, second)
    if operation == LESS:
        return one_where(first < second, first)
    if operation == AT_MOST:
        return one_where(first <= second, first)
    if operation == EQUAL:
        return one_where(first == second, first)
    return where(second > 0.0, 0.0, first)


@subroutine
def run_program(program: Array, frame: Array) -> None:
    """Carry out the instructions in order."""
    for line in range(len(program)):
        at = np.uint64(line)
        put(frame, program[at, 1], _operate(program[at, 0], get(frame, program[at, 2]), get(frame, program[at, 3])))
