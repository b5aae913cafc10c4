"""Boxes in the "step" condition (Singh, Lewis, Barto and Sorg 2010): they are empty for the first half of life."""

import numpy as np

from fastcritic._support.validation import Steps
from fastcritic.agents import QLearning
from fastcritic.domains.builtin.boxes import State, boxes
from fastcritic.domains.finite.changes import changing
from fastcritic.domains.finite.domain import FiniteDomain


def boxes_step(slip: float = 0.0, food_after: Steps = 10_000) -> FiniteDomain:
    stocked = boxes(slip)
    number = {state: index for index, state in enumerate(stocked.states)}
    hungry = np.array([number[state._replace(fed=False)] for state in number if isinstance(state, State)])
    empty = [mdp.replace(next_state=hungry[mdp.next_state], fitness=0 * mdp.fitness) for mdp in stocked.environments]
    world = changing(stocked.replace(environments=empty), {food_after: stocked})
    return world.replace(name="boxes-step", steps=20_000, agent=QLearning(alpha=0.1, gamma=0.99, epsilon=0.1))
