"""One value for each of several lifetimes, held in vector registers.

Kernels are written as scalar equations on these values. Compiled, a value is a portable LLVM vector, so
the speed does not hang on an auto-vectoriser. In plain Python it is a NumPy array with one entry a lane,
and the body of each primitive is the definition of what its compiled form does.
"""

from fastcritic.kernels.simd.arithmetic import (
    any_lane,
    as_bits,
    convert,
    from_bits,
    full,
    is_single,
    lane_numbers,
    maximum,
    minimum,
    multiply_add,
    sqrt,
    where,
)
from fastcritic.kernels.simd.groups import new_group_array
from fastcritic.kernels.simd.memory import (
    accumulate,
    add_rows,
    gather,
    gather_rows,
    load,
    new_row,
    part_of,
    prefetch,
    scatter_rows,
    store,
)
from fastcritic.kernels.simd.types import Array, GroupArray, Ints, Mask, Reals, Row

__all__ = [
    "Array",
    "GroupArray",
    "Ints",
    "Mask",
    "Reals",
    "Row",
    "accumulate",
    "add_rows",
    "any_lane",
    "as_bits",
    "convert",
    "from_bits",
    "full",
    "gather",
    "gather_rows",
    "is_single",
    "lane_numbers",
    "load",
    "maximum",
    "minimum",
    "multiply_add",
    "new_group_array",
    "new_row",
    "part_of",
    "prefetch",
    "scatter_rows",
    "sqrt",
    "store",
    "where",
]
