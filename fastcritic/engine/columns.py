"""A domain's environments as the alias columns that kernels step through."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, require_memory
from fastcritic.domains import MDP, RESTART, FeatureSet, FiniteDomain
from fastcritic.engine.rare import with_further_rows
from fastcritic.kernels import layout
from fastcritic.kernels.alias import fill_columns


class Columns(NamedTuple):
    """A domain's environments as alias tables, whose form `kernels.layout` gives."""

    words: NDArray[np.uint32]  # (column, word), environment after environment
    outcome: NDArray[np.uint32]  # (column, 2): each side's outcome, as its environment numbers them
    links: NDArray[np.uint32]  # (field, environment): COLUMNS, START_ADDRESS, NARROW_SHIFT and TIME_LIMIT
    detours: bool
    redraws: bool
    episodic: bool
    states: NDArray[np.uint32]  # (environment, state, 2): the address and the row; kept only if the world changes

    @property
    def narrow(self) -> bool:
        """Whether the columns have the smaller form."""
        return self.words.shape[1] == layout.NARROW_WORDS


class EnvironmentColumns(NamedTuple):
    """One environment's columns."""

    words: NDArray[np.uint32]
    outcome: NDArray[np.uint32]
    start_address: int
    narrow_shift: int
    detours: bool
    redraws: bool
    addresses: Any  # of each state


# A state's rows share a width unless that makes them this many times, and this many columns, wider.
_MOST_PADDING, _FEW_COLUMNS = 4, 64
_built: WeakKeyDictionary[FeatureSet, tuple[tuple[MDP, ...], Columns]] = WeakKeyDictionary()


def columns_of(domain: FiniteDomain, features: FeatureSet) -> Columns:
    """The columns, built once for each feature set."""
    environments = tuple(domain.environments)
    if features not in _built or _built[features][0] != environments:
        fits = [len(kinds) for kinds in features.kinds] == [len(mdp.probability) for mdp in environments]
        if not fits or any(kinds.min() < 0 or kinds.max() >= len(features.fitness) for kinds in features.kinds):
            raise InputError(f"The feature set was not made for {domain.name}.")
        few_kinds = len(features.fitness) <= layout.ROW_MASK
        narrow = few_kinds and not domain.changes and all(map(_suits_narrow, environments))
        laid = list(map(_lay_out_narrow if narrow else lay_out, environments, features.kinds))
        words, outcomes, start_addresses, shifts, detours, redraws, addresses = zip(*laid, strict=True)
        check_size(sum(map(len, words)))
        links = np.zeros((layout.N_LINKS, len(environments)), np.uint32)
        links[layout.COLUMNS] = np.cumsum([0, *map(len, words[:-1])])
        links[layout.START_ADDRESS], links[layout.NARROW_SHIFT] = start_addresses, shifts
        links[layout.TIME_LIMIT] = [mdp.time_limit or 0 for mdp in environments]
        episodic = any(mdp.episodic for mdp in environments)
        rows = [mdp.observation * mdp.n_actions for mdp in environments if domain.changes]
        states = np.stack([addresses, rows], axis=-1).astype(np.uint32) if rows else np.empty((0, 0, 2), np.uint32)
        joined = (np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in (words, outcomes))
        columns = Columns(next(joined), next(joined), links, any(detours), any(redraws), episodic, states)
        _built[features] = environments, columns
    return _built[features][1]


def check_size(n_columns: int) -> None:
    """Refuse more columns than the kernels can address, or than fit in memory."""
    if n_columns > layout.MAX_COLUMNS:
        raise InputError(f"The transition tables need {n_columns:,} entries, and the limit is {layout.MAX_COLUMNS:,}.")
    require_memory(n_columns * 128, "Laying out the transition tables")


def _bits_for(outcomes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.ceil(np.log2(np.maximum(outcomes - 1, 1))).astype(np.int64)


def _width_bits(mdp: MDP) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """log2 of the columns of each row, the start distribution last; and the states whose rows keep their own widths.
    The rows of any other state share one, so that an action's columns are found with no look-up."""
    outcomes = np.append(np.diff(mdp.row_start), np.count_nonzero(mdp.start))
    bits = _bits_for(outcomes)
    by_state = bits[:-1].reshape(mdp.n_states, mdp.n_actions)
    widest = by_state.max(axis=1)
    ragged = mdp.n_actions << widest > np.maximum(_MOST_PADDING * (1 << by_state).sum(axis=1), _FEW_COLUMNS)
    by_state[~ragged] = widest[~ragged, None]
    return bits, ragged


def lay_out(mdp: MDP, kinds: NDArray[np.int64]) -> EnvironmentColumns:
    """The rows come first, then the start distribution, the further rows of rare outcomes, and a pointer to each
    row of a ragged state."""
    starts, (width_bits, ragged) = np.flatnonzero(mdp.start), _width_bits(mdp)
    probability = np.append(mdp.probability, mdp.start[starts])
    rows, n_own = with_further_rows(np.append(mdp.row_start, len(probability)), probability), len(width_bits)
    width_bits = np.append(width_bits, _bits_for(np.diff(rows.start[n_own:])))
    row_widths = 1 << width_bits
    first_column = np.append(0, np.cumsum(row_widths))
    detoured = np.flatnonzero(np.repeat(ragged, mdp.n_actions))
    n_drawn, n_columns = int(first_column[-1]), int(first_column[-1]) + len(detoured)
    check_size(n_columns)
    row_address = first_column[:-1] << layout.SHIFT_BITS | layout.DRAW_BITS - width_bits
    address = row_address[: n_own : mdp.n_actions].copy()
    address[:-1][ragged] = np.arange(n_drawn, n_columns, mdp.n_actions) << layout.SHIFT_BITS | layout.DRAW_BITS

    alias = np.zeros((n_columns, 3), np.uint32)
    fill_columns(rows.start, rows.probability, first_column, alias, np.empty((2, len(rows.outcome)), np.int64))

    next_state = np.append(mdp.next_state, starts)
    outcomes = np.zeros((len(rows.outcome), 3), np.uint32)
    own = outcomes[: len(next_state)]
    own[:, layout.ADDRESS_WORD] = np.where(next_state == RESTART, layout.JUMP, address[next_state])
    own[np.flatnonzero(mdp.terminated), layout.ADDRESS_WORD] = layout.TERMINAL
    own[:, layout.ROW_WORD] = mdp.observation[next_state] * mdp.n_actions
    own[: len(kinds), layout.KIND_WORD] = kinds
    outcomes[len(own) :] = own[rows.outcome[len(own) :]]
    redraws = np.flatnonzero(rows.further >= 0)
    outcomes[redraws, layout.ADDRESS_WORD] = layout.REDRAW
    outcomes[redraws, layout.ROW_WORD] = row_address[rows.further[redraws]]

    words = np.empty((len(alias), layout.COLUMN_WORDS), np.uint32)
    words[:, layout.THRESHOLD] = alias[:, 0]
    words[:n_drawn, layout.SOURCE_STATE] = np.repeat(rows.origin // mdp.n_actions, row_widths)
    for side, first in ((1, layout.FIRST_OUTCOME), (2, layout.SECOND_OUTCOME)):
        words[:, first : first + 3] = outcomes[alias[:, side]]
    words[n_drawn:, layout.SOURCE_STATE] = detoured // mdp.n_actions
    words[n_drawn:, layout.SECOND_OUTCOME + layout.ADDRESS_WORD] = layout.DETOUR
    words[n_drawn:, layout.SECOND_OUTCOME + layout.ROW_WORD] = row_address[detoured]
    by_side = rows.outcome[alias[:, 1:]].astype(np.uint32) if len(redraws) else alias[:, 1:].copy()
    return EnvironmentColumns(words, by_side, int(address[-1]), 0, len(detoured) > 0, len(redraws) > 0, address[:-1])


def _suits_narrow(mdp: MDP) -> bool:
    if mdp.n_states * mdp.n_actions >= layout.ROW_MASK or mdp.hides_state or mdp.has_rare_outcomes:
        return False
    widths = 1 << _width_bits(mdp)[0][:-1]
    widened = widths.max() * len(widths)
    return bool(widened <= _MOST_PADDING * widths.sum() and widened < layout.MAX_COLUMNS)


def _lay_out_narrow(mdp: MDP, kinds: NDArray[np.int64]) -> EnvironmentColumns:
    """A row is widened by repeating its columns, so each draw has the outcome that it has in `lay_out`."""
    laid, bits = lay_out(mdp, kinds), _width_bits(mdp)[0]
    widest = int(bits[:-1].max())
    repeats = np.repeat(np.append(1 << widest - bits[:-1], 1), 1 << bits)
    chosen = np.repeat(np.arange(len(repeats)), repeats)
    wide, words = laid.words[chosen], np.empty((len(chosen), layout.NARROW_WORDS), np.uint32)
    words[:, layout.THRESHOLD], words[:, layout.NARROW_SOURCE] = wide[:, layout.THRESHOLD], wide[:, layout.SOURCE_STATE]
    for word, first in ((layout.NARROW_FIRST, layout.FIRST_OUTCOME), (layout.NARROW_SECOND, layout.SECOND_OUTCOME)):
        address, row, kind = wide[:, first : first + 3].T
        words[:, word] = kind << layout.ROW_BITS | np.where(address <= layout.TERMINAL, address ^ layout.ROW_MASK, row)
    start_address = len(bits) - 1 << widest + layout.SHIFT_BITS | layout.DRAW_BITS - int(bits[-1])
    return EnvironmentColumns(words, laid.outcome[chosen], start_address, layout.DRAW_BITS - widest, False, False, None)


def by_slot(columns: Columns, values: Sequence[NDArray[np.int64]]) -> NDArray[np.uint32]:
    """From a value for each outcome of each environment to one for each slot."""
    pairs = zip(values, np.split(columns.outcome, columns.links[layout.COLUMNS, 1:]), strict=True)
    return np.concatenate([each.take(outcomes.ravel(), mode="clip") for each, outcomes in pairs]).astype(np.uint32)


def event_kinds_of(domain: FiniteDomain, columns: Columns) -> NDArray[np.uint32]:
    """For each slot, the row of `domain.event_kinds.flags` that says which events its outcome is."""
    return by_slot(columns, domain.event_kinds.kinds)
