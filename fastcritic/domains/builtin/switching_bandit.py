"""Four arms whose order of merit is reversed in the middle of life."""

from fastcritic._support.validation import Steps
from fastcritic.agents import EntropyBalance
from fastcritic.domains.finite.changes import changing
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.function import Outcome, from_function

MEANS, NOISE = (1.0, 0.8, 0.5, 0.0), 0.1


def switching_bandit(switch_after: Steps = 10_000) -> FiniteDomain:
    """A bandit whose arms' means are reversed after `switch_after` steps."""

    def bandit(means: tuple[float, ...]) -> FiniteDomain:
        def outcomes(state: int, arm: int) -> list[Outcome]:
            return [Outcome(0.5, state, means[arm] + noise) for noise in (-NOISE, NOISE)]

        return from_function(outcomes, range(len(means)), [0], name="switching-bandit")

    world = changing(bandit(MEANS), {switch_after: bandit(MEANS[::-1])})
    return world.replace(steps=20_000, agent=EntropyBalance(gamma=0), default_features="fitness")
