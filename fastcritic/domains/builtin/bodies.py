"""Two agents with a body: one keeps its temperature, and one turns its head after a light."""

import itertools
from typing import NamedTuple

from fastcritic._support.validation import Chance
from fastcritic.agents import QLearning
from fastcritic.domains.channels import Channel
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.function import Outcome, from_function

CALM, CUE, WARNED = PHASES = ("calm", "cue", "warned")
HOTTEST, SHOCK, CUE_CHANCE = 5, -4, 0.1
RING = 16


class Body(NamedTuple):
    temperature: int
    phase: str

    def __str__(self) -> str:
        return f"{self.temperature:+d} {self.phase}"


def cued_shock(shock_chance: Chance = 1.0, hidden: bool = False) -> FiniteDomain:
    """The step after a cue is followed by a chill. Fitness is minus the square of the temperature.
    With `hidden`, the learner sees only its temperature."""
    warming = {"cool": -1, "rest": 0, "warm": 1}
    onward = {
        CALM: [(1 - CUE_CHANCE, CALM, 0), (CUE_CHANCE, CUE, 0)],
        CUE: [(1.0, WARNED, 0)],
        WARNED: [(shock_chance, CALM, SHOCK), (1 - shock_chance, CALM, 0)],
    }

    def outcomes(body: Body, action: str) -> list[Outcome]:
        found = []
        for chance, phase, shock in onward[body.phase]:
            temperature = max(-HOTTEST, min(HOTTEST, body.temperature + warming[action] + shock))
            found.append(Outcome(chance, Body(temperature, phase), -(temperature**2)))
        return found

    states = list(itertools.starmap(Body, itertools.product(range(-HOTTEST, HOTTEST + 1), PHASES)))
    events = {
        "in zone": lambda step: abs(step.next_state.temperature) <= 1,
        "cue": lambda step: step.state == (0, CUE),
        "warmed at cue": lambda step: step.state == (0, CUE) and step.action == "warm",
    }
    world = from_function(outcomes, list(warming), [Body(0, CALM)], states=states, name="cued-shock", events=events)
    [mdp] = world.environments
    return world.replace(
        environments=[mdp.replace(observation=mdp.observation // len(PHASES)) if hidden else mdp],
        steps=20_000,
        agent=QLearning(alpha=0.1, gamma=0.9, epsilon=0.1),
        default_features="fitness",
        channels={
            "temperature": Channel(lambda body: body.temperature, set_point=0),
            "warned": Channel(lambda body: body.phase == WARNED, cue=True),
        },
    )


class Gaze(NamedTuple):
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
