"""An agent that keeps its temperature, and is warned of chills."""

import itertools
from typing import NamedTuple

from fastcritic._support.validation import Chance
from fastcritic.agents import QLearning
from fastcritic.domains.channels import Channel
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.function import Outcome, from_function

CALM, CUE, WARNED = PHASES = ("calm", "cue", "warned")
HOTTEST, SHOCK, CUE_CHANCE = 5, -4, 0.1


class ThermalState(NamedTuple):
    """The agent's temperature, and where it is in the cycle of cue and chill."""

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

    def outcomes(body: ThermalState, action: str) -> list[Outcome]:
        found = []
        for chance, phase, shock in onward[body.phase]:
            temperature = max(-HOTTEST, min(HOTTEST, body.temperature + warming[action] + shock))
            found.append(Outcome(chance, ThermalState(temperature, phase), -(temperature**2)))
        return found

    states = list(itertools.starmap(ThermalState, itertools.product(range(-HOTTEST, HOTTEST + 1), PHASES)))
    events = {
        "in zone": lambda step: abs(step.next_state.temperature) <= 1,
        "cue": lambda step: step.state == (0, CUE),
        "warmed at cue": lambda step: step.state == (0, CUE) and step.action == "warm",
    }
    starts = [ThermalState(0, CALM)]
    world = from_function(outcomes, list(warming), starts, states=states, name="cued-shock", events=events)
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
