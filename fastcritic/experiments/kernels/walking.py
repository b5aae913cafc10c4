"""One lifetime's steps through an environment, drawn from the core's alias columns."""

from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_word
from fastcritic.experiments.kernels.single import scalar, word
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.layout import REDRAW
from fastcritic.kernels.simd import Array
from fastcritic.kernels.world import draw_outcome, follow_detours


class Terrain(NamedTuple):
    """Outcomes are numbered as the environment numbers them. The start states follow, as those of one more state."""

    columns: Array
    detours: bool
    outcome_of_slot: Array
    place: Array  # by state
    next_state: Array  # by outcome
    fitness: Array
    ends: Array  # whether the outcome ends an episode


@inline
def walk(terrain: Terrain, state: int, action: int, stream: Array) -> int:
    """The outcome of an action."""
    place, chosen, bits = word(terrain.place[state]), word(action), word(draw_word(stream))
    if terrain.detours:
        place, chosen = follow_detours(terrain.columns, word(0), place, chosen, bits)
    drawn = draw_outcome(terrain.columns, word(0), place, chosen, bits)
    while scalar(drawn.address) == REDRAW:
        drawn = draw_outcome(terrain.columns, word(0), drawn.row, word(0), word(draw_word(stream)))
    return terrain.outcome_of_slot[scalar(drawn.slot)]


@inline
def draw_start(terrain: Terrain, stream: Array) -> int:
    return terrain.next_state[walk(terrain, len(terrain.place) - 1, 0, stream)]
