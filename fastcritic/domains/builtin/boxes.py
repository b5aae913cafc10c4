"""Boxes (Singh, Lewis and Barto 2009): an opened box shows its food for one step, and is slow to close again."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fastcritic.agents import ExpectedSarsa
from fastcritic.critics.critic import Critic
from fastcritic.domains.builtin.internal import internal_features
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.grid import CORNERS, FOUR_ROOMS, MOVES, Cell, GridMap
from fastcritic.domains.loaders.function import Outcome, from_function

ACTIONS = (*MOVES, "eat", "open")
CLOSED, HALF_OPEN, OPEN = LIDS = ("closed", "half-open", "open")
CLOSING_CHANCE = 0.1


class State(NamedTuple):
    cell: Cell
    fed: bool
    lids: tuple[str, str]

    def situation(self) -> str:
        return f"{'fed' if self.fed else 'hungry'} {self.lids[0]} {self.lids[1]}"

    def __str__(self) -> str:
        return f"{self.cell} {self.situation()}"


def _next_lid(lid: str, opened: bool) -> list[tuple[float, str]]:
    if lid == OPEN:
        return [(1 - CLOSING_CHANCE, OPEN), (CLOSING_CHANCE, CLOSED)]
    return [(1.0, OPEN if lid == HALF_OPEN else HALF_OPEN if opened else CLOSED)]


def boxes(slip: float = 0.0) -> FiniteDomain:
    moves = FOUR_ROOMS.moves(ACTIONS, slip)

    def outcomes(places: tuple[Cell, ...], state: State, action: str) -> Iterator[Outcome]:
        here = [place == state.cell for place in places]
        fed = action == "eat" and (True, HALF_OPEN) in zip(here, state.lids, strict=True)
        lids = [_next_lid(lid, near and action == "open") for lid, near in zip(state.lids, here, strict=True)]
        for chance, cell in moves[state.cell, action]:
            for (first_chance, first), (second_chance, second) in itertools.product(*lids):
                yield Outcome(chance * first_chance * second_chance, State(cell, fed, (first, second)), float(fed))

    both_lids = list(itertools.product(LIDS, LIDS))
    states = list(itertools.starmap(State, itertools.product(FOUR_ROOMS.cells, (False, True), both_lids)))
    pairs = list(itertools.combinations(CORNERS, 2))
    starts = [State(cell, fed=False, lids=(CLOSED, CLOSED)) for cell in FOUR_ROOMS.cells]
    environments = [functools.partial(outcomes, pair) for pair in pairs]
    return from_function(environments, ACTIONS, starts, states=states, name="boxes").replace(
        steps=150_000,
        agent=ExpectedSarsa(alpha=0.1, gamma=0.99, tau=0.01),
        feature_makers=internal_features(State.situation, states, ACTIONS),
        default_features="internal",
        hand_made={"simple": Critic({"fitness": 1.1, "step": -0.1}, features="fitness")},
        method_defaults={"gradient": {"iterations": 30}, "exhaustive": {"rewards": 54_000}},
        grid=GridMap(FOUR_ROOMS, [state.cell for state in states], [dict.fromkeys(pair, "box") for pair in pairs]),
    )
