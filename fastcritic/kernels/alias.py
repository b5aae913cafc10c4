"""Building the alias columns that `outcomes.outcome_of` reads."""

from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.layout import DRAW_BITS
from fastcritic.kernels.simd.types import Array


@inline
def _apportion(probability: Array, begin: int, end: int, mass: Array) -> None:
    """Share out all draws among a row's outcomes. The likeliest takes what rounding leaves, up to a tiny part of
    its own share, and any more goes to the others, a draw each."""
    left, likeliest = 1 << DRAW_BITS, begin
    for outcome in range(begin, end):
        mass[outcome] = int(probability[outcome] * (1 << DRAW_BITS))
        left -= mass[outcome]
        likeliest = outcome if probability[outcome] > probability[likeliest] else likeliest
    for outcome in range(begin, end):
        if left > mass[likeliest] >> 15 and mass[outcome] > 0:
            mass[outcome] += 1
            left -= 1
    mass[likeliest] += left


@kernel
def fill_columns(row_start: Array, probability: Array, first_column: Array, columns: Array, work: Array) -> None:
    """Fill `columns` with (threshold, first outcome, second outcome). `work` is (2, outcome) scratch.

    n outcomes fit in n - 1 equal columns: a column takes the whole of one that is short of it,
    and the rest from another.
    """
    mass, order = work[0], work[1]
    for row in range(len(row_start) - 1):
        begin, end = row_start[row], row_start[row + 1]
        n_columns = first_column[row + 1] - first_column[row]
        size = (1 << DRAW_BITS) // n_columns
        _apportion(probability, begin, end, mass)

        # Outcomes short of a column stack up from the front of `order`, and the others from its back.
        short, ample = begin, end
        for outcome in range(begin, end):
            if mass[outcome] >= size:
                ample -= 1
                order[ample] = outcome
            elif mass[outcome] > 0:
                order[short] = outcome
                short += 1

        for column in range(n_columns):
            if ample == end:  # all are short, so there is one more than there are columns, and any two overflow one
                short -= 1
                ample -= 1
                order[ample] = order[short]
            donor = taker = order[ample]
            taken = 0
            if short > begin:
                short -= 1
                taker = order[short]
                taken = mass[taker]
            at = first_column[row] + column
            columns[at, 0], columns[at, 1], columns[at, 2] = column * size + taken, taker, donor
            mass[donor] -= size - taken
            if mass[donor] < size:
                ample += 1
                if mass[donor] > 0:
                    order[short] = donor
                    short += 1
