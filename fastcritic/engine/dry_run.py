"""Trying out a user's signal or learner before it runs without bounds checks, so that a mistake gets a message."""

import contextlib
import traceback
from collections.abc import Iterator, Sequence

import numba
import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.engine.packing import Pack, blank_records
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.kernels.compiler import cause_of
from fastcritic.kernels.forward import step_loop
from fastcritic.kernels.layout import StepRange, Variant

_STEPS = 8
_RULES = "On lane values, use `where` in place of `if`, and only the functions of fastcritic.plugins."
_passed: set[Variant] = set()


@contextlib.contextmanager
def after_dry_run(packs: Sequence[Pack]) -> Iterator[None]:
    """Around running the packs. A user's code first takes a few steps in NumPy, which checks every index."""
    user_parts = sorted({name for pack in packs for name in _dry_run(pack)})
    try:
        yield
    except numba.NumbaError as error:
        if not user_parts:
            raise
        raise InputError(f"Numba cannot compile {' or '.join(user_parts)}: {cause_of(error)}. {_RULES}") from error


def _dry_run(pack: Pack) -> set[str]:
    variant = pack.variant(pack.group)
    calls = variant.learner.calls + (variant.signals.calls if variant.signals else ())
    user_parts = {call.part.function.__name__ for call in calls if not is_ours(call.part.function)}
    if not user_parts or variant in _passed:
        return user_parts
    advance, span, tables = step_loop(variant), range(1), pack.tables(pack.group)
    records, work = blank_records(tables, totals=np.empty((1, pack.group))), StepRange(0, np.array([_STEPS]), True)
    try:
        with np.errstate(all="ignore"):
            in_numpy = getattr(advance, "py_func", advance)
            in_numpy(
                pack.worlds.world, pack.lives(span, pack.group), tables, records, work, pack.buffers(span, pack.group)
            )
    except (ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name in user_parts]
        unfit = f"The result of {' or '.join(sorted(user_parts))} is unfit"
        place = f"{frames[-1].name} failed on line {frames[-1].lineno}" if frames else unfit
        raise InputError(f"{place}: {str(error).rstrip('.')}. {_RULES}") from error
    _passed.add(variant)
    return user_parts
