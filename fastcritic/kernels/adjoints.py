"""Writing the backward sweep's adjoints, and keeping them within the range of a float however long the life."""

import numpy as np

from fastcritic.kernels import layout
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import Adjoint, Group, read, write
from fastcritic.kernels.numerics import SMALLEST_DOUBLE, SMALLEST_SINGLE
from fastcritic.kernels.simd.arithmetic import as_bits, convert, from_bits, full, is_single, maximum, where
from fastcritic.kernels.simd.memory import add_rows, gather, gather_rows, new_row, scatter_rows
from fastcritic.kernels.simd.types import Array, Ints, Mask, Reals, Row

_HALVINGS = 32  # a lane whose adjoints pass 2**_HALVINGS is scaled down by as much


@inline
def credit(rewards: Array, first_word: Ints, derivative: Reals, steps: float) -> None:
    """Add to the derivative for a reward, and to its count of steps."""
    wide = convert(derivative, rewards)
    pair = new_row(wide, 2)
    pair[0], pair[1] = wide, full(wide, steps)
    add_rows(rewards, first_word, (pair,))


@inline
def _negligible(like: Reals) -> float:
    """Well above the subnormals, since an adjoint is next multiplied by small probabilities."""
    return SMALLEST_SINGLE * 2.0**32 if is_single(like) else SMALLEST_DOUBLE * 2.0**200


@inline
def drop_negligible(adjoint: Reals) -> Reals:
    """The adjoint, or 0 if it is near the subnormals."""
    return where(abs(adjoint) < _negligible(adjoint), 0.0, adjoint)


@inline
def too_large(size: Reals) -> Mask:
    """Whether a lane with an adjoint of this size must be scaled down."""
    return size > 2.0**_HALVINGS


@inline
def _scaled_down(adjoint: float, like: Reals) -> float:
    """Dropped in time, or one that is never renewed would be halved down into the subnormals."""
    smaller = adjoint * 2.0**-_HALVINGS
    return 0.0 if abs(smaller) < _negligible(like) else smaller


@inline
def rescale(adjoint: Adjoint, group: Group, large: Mask, peak: Reals) -> None:
    """Note each lane's `peak`, and scale down the `large` lanes by a power of two, which keeps the direction exact."""
    scaling = adjoint.scaling
    halvings, highest = read(scaling, layout.HALVINGS, group), read(scaling, layout.PEAK, group)
    factor = where(large, full(halvings, 2.0**-_HALVINGS), 1.0)
    write(scaling, layout.FACTOR, group, factor)
    write(scaling, layout.SCALE, group, read(scaling, layout.SCALE, group) * factor)
    write(scaling, layout.PEAK, group, maximum(convert(peak, scaling), highest) * factor)
    write(scaling, layout.HALVINGS, group, where(large, halvings + _HALVINGS, halvings))
    for lane in range(group.first, group.first + len(group.lane)):
        if scaling[layout.FACTOR, lane] < 1.0:
            for cell in range(adjoint.table.shape[1]):
                adjoint.table[lane, cell] = _scaled_down(adjoint.table[lane, cell], peak)
            for kind in range(adjoint.rewards.shape[1]):
                adjoint.rewards[lane, kind, 0] = _scaled_down(adjoint.rewards[lane, kind, 0], halvings)


@inline
def assign_rows(adjoints: Array, row: Ints, q: Row, f: Row, keep: Mask) -> None:
    """The printed and literal forms overwrite the row, as the paper's appendix does, where the chain rule adds."""
    old_q, old_f = new_row(q[0], q), new_row(q[0], q)
    gather_rows(adjoints, row, (old_q, old_f))
    for action in range(len(q)):
        q[action], f[action] = where(keep, old_q[action], q[action]), where(keep, old_f[action], f[action])
    scatter_rows(adjoints, row, (q, f))


@inline
def credit_next_step(adjoint: Adjoint, group: Group, cell: Ints, kind: Ints, rate: Reals) -> None:
    """The literal form credits the step after this one, from the row that it has just overwritten."""
    scaling = adjoint.scaling
    next_cell = convert(as_bits(read(scaling, layout.NEXT_CELL, group)), cell)
    next_kind = convert(as_bits(read(scaling, layout.NEXT_KIND, group)), kind)
    derivative = read(scaling, layout.NEXT_RATE, group) * convert(gather(adjoint.table, next_cell), scaling)
    credit(adjoint.rewards, next_kind, derivative, 0.0)
    write(scaling, layout.NEXT_CELL, group, from_bits(convert(cell, np.uint64)))
    write(scaling, layout.NEXT_KIND, group, from_bits(convert(kind, np.uint64)))
    write(scaling, layout.NEXT_RATE, group, convert(rate, scaling))
