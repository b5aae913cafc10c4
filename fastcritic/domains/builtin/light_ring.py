"""An agent that turns its head after a moving light."""

import itertools
from typing import NamedTuple

from fastcritic.agents import QLearning
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.function import Outcome, from_function

RING = 16


class Gaze(NamedTuple):
    """Where the head points, and how far the light is from there."""

    head: int
    offset: int  # of the light from the head, from -RING / 2 up

    def __str__(self) -> str:
        return f"head {self.head} offset {self.offset:+d}"


def light_ring() -> FiniteDomain:
    """A light drifts one cell a step round a ring. The learner sees only how far it is from where the head points,
    and fitness is paid when that is 0."""
    turns, offsets = {"back": -1, "still": 0, "on": 1}, range(-RING // 2, RING // 2)

    def outcomes(gaze: Gaze, action: str) -> list[Outcome]:
        offset = offsets[(offsets.index(gaze.offset) + 1 - turns[action]) % RING]
        return [Outcome(1.0, Gaze((gaze.head + turns[action]) % RING, offset), float(offset == 0))]

    states = list(itertools.starmap(Gaze, itertools.product(range(RING), offsets)))
    events = {"followed": lambda step: step.action == "on", "kept still": lambda step: step.action == "still"}
    world = from_function(outcomes, list(turns), states, name="light-ring", events=events)
    [mdp] = world.environments
    return world.replace(
        environments=[mdp.replace(observation=mdp.observation % RING)],
        steps=20_000,
        agent=QLearning(alpha=0.1, gamma=0.5, epsilon=0.05),
        default_features="fitness",
        channels={"head": lambda gaze: gaze.head, "offset": lambda gaze: gaze.offset},
    )
