"""A domain's environments as the alias columns that kernels step through."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.domain import Domain
from fastcritic.errors import InputError, require_memory
from fastcritic.features import FeatureSet
from fastcritic.kernels import layout
from fastcritic.kernels.alias import fill_columns
from fastcritic.mdp import MDP, RESTART


class Columns(NamedTuple):
    words: NDArray[np.uint32]  # (column, word), environment after environment
    outcome: NDArray[np.uint32]  # (column, 2): each side's outcome, as its environment numbers them
    links: NDArray[np.uint32]  # (field, environment): COLUMNS, START_PLACE and TIME_LIMIT


_built: WeakKeyDictionary[FeatureSet, tuple[tuple[MDP, ...], Columns]] = WeakKeyDictionary()


def columns_of(domain: Domain, features: FeatureSet) -> Columns:
    environments = tuple(domain.environments)
    if features not in _built or _built[features][0] != environments:
        fits = [len(kinds) for kinds in features.kinds] == [len(mdp.probability) for mdp in environments]
        if not fits or any(kinds.min() < 0 or kinds.max() >= len(features.fitness) for kinds in features.kinds):
            raise InputError(f"The feature set was not made for {domain.name}.")
        words, outcomes, start_places = zip(*map(_lay_out, environments, features.kinds), strict=True)
        links = np.zeros((layout.N_LINKS, len(environments)), np.uint32)
        links[layout.COLUMNS] = np.cumsum([0, *map(len, words[:-1])])
        links[layout.START_PLACE] = start_places
        links[layout.TIME_LIMIT] = [mdp.time_limit or 0 for mdp in environments]
        _built[features] = environments, Columns(np.concatenate(words), np.concatenate(outcomes), links)
    return _built[features][1]


def check_size(n_columns: int) -> None:
    if n_columns > layout.MAX_COLUMNS:
        raise InputError(f"The transition tables need {n_columns:,} entries, and the limit is {layout.MAX_COLUMNS:,}.")
    require_memory(n_columns * 128, "Laying out the transition tables")


def _lay_out(mdp: MDP, kinds: NDArray[np.int64]) -> tuple[NDArray[np.uint32], NDArray[np.uint32], int]:
    """Each state's rows share one width, a power of two, so a wide row costs no other state anything.
    The start distribution is one more row, at the end."""
    starts = np.flatnonzero(mdp.start)
    widest = np.append(np.diff(mdp.row_start).reshape(mdp.n_states, -1).max(axis=1), len(starts))
    width_bits = np.ceil(np.log2(np.maximum(widest - 1, 1))).astype(np.int64)
    row_widths = np.repeat(1 << width_bits, [mdp.n_actions] * mdp.n_states + [1])
    first_column = np.append(0, np.cumsum(row_widths))
    check_size(int(first_column[-1]))
    place = first_column[: -1 : mdp.n_actions] << layout.SHIFT_BITS | layout.DRAW_BITS - width_bits

    probability = np.append(mdp.probability, mdp.start[starts])
    alias = np.empty((first_column[-1], 3), np.uint32)
    row_start = np.append(mdp.row_start, len(probability))
    fill_columns(row_start, probability, first_column, alias, np.empty((2, len(probability)), np.int64))

    next_state = np.append(mdp.next_state, starts)
    outcomes = np.zeros((len(next_state), 3), np.uint32)
    outcomes[:, layout.PLACE_WORD] = np.where(next_state == RESTART, layout.JUMP, place[next_state])
    outcomes[np.flatnonzero(mdp.terminated), layout.PLACE_WORD] = layout.TERMINAL
    outcomes[:, layout.ROW_WORD] = mdp.observation[next_state] * mdp.n_actions
    outcomes[: len(kinds), layout.KIND_WORD] = kinds

    words = np.empty((len(alias), layout.COLUMN_WORDS), np.uint32)
    words[:, layout.THRESHOLD] = alias[:, 0]
    words[:, layout.SOURCE_STATE] = np.repeat(np.arange(len(row_widths)) // mdp.n_actions, row_widths)
    for side, first in ((1, layout.FIRST_OUTCOME), (2, layout.SECOND_OUTCOME)):
        words[:, first : first + 3] = outcomes[alias[:, side]]
    return words, alias[:, 1:], int(place[-1])
