"""Hunger-Thirst (Singh, Lewis and Barto 2009): food pays only while the agent is not thirsty."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fastcritic.agents import ExpectedSarsa
from fastcritic.critics import Critic
from fastcritic.domains.builtin.internal import internal_features
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.grid import CORNERS, FOUR_ROOMS, MOVES, Cell, GridMap
from fastcritic.domains.loaders.function import Outcome, from_function

ACTIONS = (*MOVES, "eat", "drink")
THIRST_CHANCE = 0.1
WORST_LEVELS = (-1, -0.5, -0.2, -0.1, -0.05, -0.02, -0.01, -0.005, 0)  # with the usual others, Singh's 3,240 rewards


class NeedsState(NamedTuple):
    """Where the agent is, whether it has just eaten, and whether it is thirsty."""

    cell: Cell
    fed: bool
    thirsty: bool

    def needs(self) -> str:
        """The name of all but the agent's place."""
        return f"{'fed' if self.fed else 'hungry'} {'thirsty' if self.thirsty else 'quenched'}"

    def __str__(self) -> str:
        return f"{self.cell} {self.needs()}"


def hunger_thirst(slip: float = 0.0) -> FiniteDomain:
    """Food and water in any two corners of four rooms. A move fails with the chance `slip`."""
    moves = FOUR_ROOMS.moves(ACTIONS, slip)

    def outcomes(food: Cell, water: Cell, state: NeedsState, action: str) -> Iterator[Outcome]:
        fed = action == "eat" and state.cell == food and not state.thirsty
        drank = action == "drink" and state.cell == water
        thirst = 0.0 if drank else 1.0 if state.thirsty else THIRST_CHANCE
        for chance, cell in moves[state.cell, action]:
            yield Outcome(chance * (1 - thirst), NeedsState(cell, fed, False), float(fed))
            yield Outcome(chance * thirst, NeedsState(cell, fed, True), float(fed))

    states = list(itertools.starmap(NeedsState, itertools.product(FOUR_ROOMS.cells, (False, True), (False, True))))
    places = list(itertools.permutations(CORNERS, 2))
    starts = [NeedsState(cell, fed=False, thirsty=False) for cell in FOUR_ROOMS.cells]
    environments = [functools.partial(outcomes, *pair) for pair in places]
    landmarks = [{food: "food", water: "water"} for food, water in places]
    singh = {"hungry quenched": -0.01, "hungry thirsty": -0.05, "fed quenched": 0.5, "fed thirsty": 1.0}
    return from_function(environments, ACTIONS, starts, states=states, name="hunger-thirst").replace(
        steps=75_000,
        agent=ExpectedSarsa(alpha=0.1, gamma=0.99, tau=0.01),
        feature_makers=internal_features(NeedsState.needs, states, ACTIONS),
        default_features="internal",
        hand_made={
            "simple": Critic({"fitness": 1.1, "step": -0.1}, features="fitness"),
            "singh": Critic(singh, features="internal"),
        },
        method_defaults={"gradient": {"iterations": 100}, "exhaustive": {"levels": {"hungry thirsty": WORST_LEVELS}}},
        grid=GridMap(FOUR_ROOMS, [state.cell for state in states], landmarks),
    )
