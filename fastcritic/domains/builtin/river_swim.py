"""RiverSwim: a small reward lies downstream, and a large one up against the current."""

from fastcritic.agents import QLearning
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.function import Outcome, from_function

SOURCE = 5
NEAR, FAR = 5.0, 10_000.0


def river_swim() -> FiniteDomain:
    """Six places in a row. Swimming left always succeeds, and swimming right mostly fails."""

    def outcomes(place: int, action: str) -> list[Outcome]:
        if action == "left":
            return [Outcome(1.0, max(place - 1, 0), NEAR if place == 0 else 0.0)]
        if place == SOURCE:
            return [Outcome(0.3, place, FAR), Outcome(0.7, place - 1)]
        return [Outcome(0.3, place + 1), Outcome(0.6, place), Outcome(0.1, max(place - 1, 0))]

    world = from_function(outcomes, ["left", "right"], [1, 2], states=range(SOURCE + 1), name="river-swim")
    agent = QLearning(alpha=0.1, gamma=0.95, epsilon=0.1)
    return world.replace(steps=5_000, agent=agent, default_features="fitness", channels={"place": float})
