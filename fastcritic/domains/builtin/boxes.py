"""Boxes (Singh, Lewis and Barto 2009): an opened box shows its food for one step, and is slow to close again."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastcritic._support.validation import Steps
from fastcritic.agents import ExpectedSarsa, QLearning
from fastcritic.critics import Critic
from fastcritic.domains.builtin.internal import internal_features
from fastcritic.domains.finite.changes import changing
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.grid import CORNERS, FOUR_ROOMS, MOVES, Cell, GridMap
from fastcritic.domains.loaders.function import Outcome, from_function

ACTIONS = (*MOVES, "eat", "open")
CLOSED, HALF_OPEN, OPEN = LIDS = ("closed", "half-open", "open")
CLOSING_CHANCE = 0.1


class BoxesState(NamedTuple):
    """Where the agent is, whether it has just eaten, and the lid of each box."""

    cell: Cell
    fed: bool
    lids: tuple[str, str]

    def situation(self) -> str:
        """The name of all but the agent's place."""
        return f"{'fed' if self.fed else 'hungry'} {self.lids[0]} {self.lids[1]}"

    def __str__(self) -> str:
        return f"{self.cell} {self.situation()}"


def _next_lid(lid: str, opened: bool) -> list[tuple[float, str]]:
    if lid == OPEN:
        return [(1 - CLOSING_CHANCE, OPEN), (CLOSING_CHANCE, CLOSED)]
    return [(1.0, OPEN if lid == HALF_OPEN else HALF_OPEN if opened else CLOSED)]


def boxes(slip: float = 0.0) -> FiniteDomain:
    """Two boxes in any two corners of four rooms. A move fails with the chance `slip`."""
    moves = FOUR_ROOMS.moves(ACTIONS, slip)

    def outcomes(places: tuple[Cell, ...], state: BoxesState, action: str) -> Iterator[Outcome]:
        here = [place == state.cell for place in places]
        fed = action == "eat" and (True, HALF_OPEN) in zip(here, state.lids, strict=True)
        lids = [_next_lid(lid, near and action == "open") for lid, near in zip(state.lids, here, strict=True)]
        for chance, cell in moves[state.cell, action]:
            for (first_chance, first), (second_chance, second) in itertools.product(*lids):
                yield Outcome(chance * first_chance * second_chance, BoxesState(cell, fed, (first, second)), float(fed))

    both_lids = list(itertools.product(LIDS, LIDS))
    states = list(itertools.starmap(BoxesState, itertools.product(FOUR_ROOMS.cells, (False, True), both_lids)))
    pairs = list(itertools.combinations(CORNERS, 2))
    starts = [BoxesState(cell, fed=False, lids=(CLOSED, CLOSED)) for cell in FOUR_ROOMS.cells]
    environments = [functools.partial(outcomes, pair) for pair in pairs]
    return from_function(environments, ACTIONS, starts, states=states, name="boxes").replace(
        steps=150_000,
        agent=ExpectedSarsa(alpha=0.1, gamma=0.99, tau=0.01),
        feature_makers=internal_features(BoxesState.situation, states, ACTIONS),
        default_features="internal",
        hand_made={"simple": Critic({"fitness": 1.1, "step": -0.1}, features="fitness")},
        method_defaults={"gradient": {"iterations": 30}, "exhaustive": {"rewards": 54_000}},
        grid=GridMap(FOUR_ROOMS, [state.cell for state in states], [dict.fromkeys(pair, "box") for pair in pairs]),
    )


def boxes_step(slip: float = 0.0, food_after: Steps = 10_000) -> FiniteDomain:
    """The "step" condition (Singh, Lewis, Barto and Sorg 2010): the boxes are empty for `food_after` steps."""
    stocked = boxes(slip)
    number = {state: index for index, state in enumerate(stocked.states)}
    hungry = np.array([number[state._replace(fed=False)] for state in number if isinstance(state, BoxesState)])
    empty = [mdp.replace(next_state=hungry[mdp.next_state], fitness=0 * mdp.fitness) for mdp in stocked.environments]
    world = changing(stocked.replace(environments=empty), {food_after: stocked})
    return world.replace(name="boxes-step", steps=20_000, agent=QLearning(alpha=0.1, gamma=0.99, epsilon=0.1))
