"""The lifetimes of one kernel call, which record a tape as they advance, and sweep back over it."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastcritic.engine.buffers import aligned_zeros
from fastcritic.engine.lanes import call_steps
from fastcritic.engine.packing import Pack, blank_records
from fastcritic.engine.simulation import lifetime_scores
from fastcritic.engine.workers import Progress
from fastcritic.kernels import layout
from fastcritic.kernels.backward import backward_loop
from fastcritic.kernels.forward import step_loop
from fastcritic.kernels.layout import Adjoint, BackwardRange, StepRange

Tapes: TypeAlias = dict[str, NDArray[Any]]  # fields of `Records`

_SPARE_STEPS = 512  # of the tape that is written, and never read, after the end of life


class Checkpoint(NamedTuple):
    """All that is needed to take them up again at some step."""

    step: int
    arrays: list[NDArray[Any]]


def _tape_words(pack: Pack) -> int:
    return layout.TAPE_CELLS + pack.depth + (pack.depth > 1)


def tape_step_bytes(pack: Pack, n_lanes: int) -> int:
    """What one step of so many lanes adds to the tape."""
    return n_lanes * (4 * _tape_words(pack) + (2 * pack.depth + pack.n_signals) * np.dtype(pack.width).itemsize)


def checkpoint_bytes(pack: Pack, n_lanes: int) -> int:
    """Both tables and the statistics, the ring of traces, and a kilobyte for the lives and the arrays' headers."""
    return 2 * pack.table_bytes(n_lanes) + 4 * pack.depth * n_lanes + 1024


def blank_tapes(pack: Pack, n_lanes: int, steps: int) -> Tapes:
    """Room for so many steps."""
    width = pack.variant(n_lanes).n_lanes
    entries = steps * n_lanes // width
    return {
        "tape": aligned_zeros((entries, _tape_words(pack), width), np.uint32),
        "tape_values": aligned_zeros((entries, pack.depth, 2, width), pack.width),
        "tape_signals": aligned_zeros((entries, pack.n_signals, width), pack.width),
    }


class TapedLanes:
    """The lifetimes `span` of a pack, which write to `tapes` as they advance."""

    def __init__(self, pack: Pack, span: range, n_lanes: int, tapes: Tapes, progress: Progress) -> None:
        self.pack, self.span, self.n_lanes, self.progress = pack, span, n_lanes, progress
        self.variant = pack.variant(n_lanes, tape=True)
        self.lives, self.tables = pack.lives(span, n_lanes), pack.tables(n_lanes, n_tables=2)
        self.buffers = pack.buffers(span, n_lanes)
        self.q, self.f = self.tables.values[:, 0::2], self.tables.values[:, 1::2]
        self._groups = n_lanes // self.variant.n_lanes
        self.records = blank_records(self.tables, totals=np.empty((1, n_lanes)), **tapes)
        self._tapes, self.tape_steps = tapes, len(tapes["tape"]) // self._groups
        self.step = self.tape_start = 0
        self._stride = call_steps(pack, n_lanes)
        pack.write_initial_q(span, self.q)
        for lane, lifetime in enumerate(span):
            if (guide := pack.cohort_of(lifetime).guide) is not None:
                pack.unflatten(lifetime, self.f[lane])[:] = guide[pack.environment[lifetime]]

    def _state(self) -> list[NDArray[Any]]:
        lives, kept = self.lives, [buffers.memory for buffers in self.buffers if buffers]
        in_world = lives.links[layout.COLUMNS], lives.links[layout.START_ADDRESS]
        return [lives.state, lives.sums, *in_world, *self.tables, *kept]

    def checkpoint(self) -> Checkpoint:
        """A copy of the present state."""
        return Checkpoint(self.step, [array.copy() for array in self._state()])

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go back to an earlier state."""
        self.step = checkpoint.step
        for array, saved in zip(self._state(), checkpoint.arrays, strict=True):
            array[:] = saved

    def advance(self, end: int, again: bool = False) -> None:
        """Run to step `end`, on a fresh tape. Steps taken `again` are not counted as progress."""
        assert end - self.step <= self.tape_steps
        self.tape_start = self.step
        for step, stop in self.pack.calls(self.step, end, self._stride):
            self.pack.change_world(self.span, self.lives, step)
            tapes = {name: tape[(step - self.tape_start) * self._groups :] for name, tape in self._tapes.items()}
            span, records = StepRange(step, np.array([stop]), False), self.records._replace(**tapes)
            step_loop(self.variant)(self.pack.worlds.world, self.lives, self.tables, records, span, self.buffers)
            self.progress(0 if again else (stop - self.step) * len(self.span))
            self.step = stop

    def scores(self) -> NDArray[np.float64]:
        """The lifetimes' fitness. If that takes steps beyond the end of life, they leave no trace here."""
        pack, lives = self.pack, self.lives
        if not pack.steps == self.step < pack.most_steps:
            return lifetime_scores(pack, self.span, lives, self.q) + lives.sums[layout.NAN_GUARD, : len(self.span)]
        at_death, spare = self.checkpoint(), self.records._replace(**blank_tapes(pack, self.n_lanes, _SPARE_STEPS))
        while lives.sums[layout.WEIGHT].any():
            span = StepRange(self.step, np.array([self.step + _SPARE_STEPS]), False)
            step_loop(self.variant)(pack.worlds.world, lives, self.tables, spare, span, self.buffers)
            self.progress(0)
            self.step += _SPARE_STEPS
        scores = lifetime_scores(pack, self.span, lives, self.q)
        self.restore(at_death)
        return scores

    def taped_cells(self) -> NDArray[np.uint32]:
        """The cell that each lane acted from at each taped step, counted over the whole table."""
        return self.records.tape[: (self.step - self.tape_start) * self._groups, layout.TAPE_CELLS].ravel() // 2

    def new_adjoint(self, cell_visits: NDArray[np.int64] | None = None) -> Adjoint:
        """For the sum of the fitness values as they are now, or in a guided lane for the guide alone."""
        n_lanes, n_actions = self.n_lanes, self.variant.n_actions
        table = aligned_zeros(self.tables.values.shape, self.pack.width)
        table[:, 1::2] = 1 - self.lives.settings[layout.GUIDED][:, None]
        scaling = np.zeros((layout.N_SCALING, n_lanes))
        scaling[layout.SCALE] = 1
        visits = np.zeros((0, 0) if cell_visits is None else table.shape, table.dtype)
        if cell_visits is not None:
            visits[:, 0::2] = cell_visits.reshape(n_lanes, -1)
            cells = visits[:, 0 : 2 * self.pack.n_cells : 2].reshape(n_lanes, -1, n_actions)
            visits[:, 1 : 2 * self.pack.n_cells : 2 * n_actions] = cells.sum(axis=2)
        return Adjoint(table, np.zeros((n_lanes, self.pack.n_kinds + self.pack.n_signals, 2)), scaling, visits)

    def rewind(self, adjoint: Adjoint, begin: int, form: int) -> None:
        """Sweep back to step `begin`. This undoes the tables but not the lives: restore before advancing again."""
        assert begin >= self.tape_start
        while self.step > begin:
            stop = max(self.step - self._stride, begin)
            span = BackwardRange(self.tape_start, stop, self.step, form)
            backward_loop(self.variant)(self.lives, self.tables, self.records, adjoint, span)
            self.progress(0)
            self.step = stop


def take_peaks(adjoint: Adjoint) -> NDArray[np.float64]:
    """log10 of each lane's largest adjoint of Q since this was last asked."""
    with np.errstate(divide="ignore"):
        peaks = np.log10(adjoint.scaling[layout.PEAK]) + adjoint.scaling[layout.HALVINGS] * math.log10(2)
    adjoint.scaling[layout.PEAK] = 0
    return peaks


def take_derivatives(adjoint: Adjoint) -> NDArray[np.float64]:
    """(lane, kind): the derivatives for the rewards since this was last asked, each lane's over its largest."""
    derivatives = unit_peak(adjoint.rewards[..., 0])
    adjoint.rewards[..., 0] = 0
    return derivatives


def unit_peak(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row over its largest magnitude, unless it is all zero."""
    peak = abs(rows).max(axis=-1, keepdims=True)
    return rows / np.where(peak > 0, peak, 1)
