"""The learners that a reward must serve, and scoring rewards under them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import ActorCritic, Agent, Approximator, QLearning, Sarsa
from fastcritic.optimizers.rules.terms import FITNESS, Reward, Terms
from fastcritic.optimizers.search import Search

OWN: Reward = {FITNESS: 1.0}
LONGER = 10  # times the lifetime, in which a reward must not be farmed
_FIRST_SHARE = 0.6  # of the score, for the domain's learner among a spread of others
_LOSS_WEIGHT = 10.0  # what counts further against a reward, for each unit by which a learner does worse than on OWN


def spread_of(agent: Agent) -> list[Agent]:
    """Common learners of other kinds, at the discount of `agent`. The actor's step is on the large side, whatever the
    scale of the task, so that a reward is not made so large that a policy collapses under it."""
    if isinstance(agent, Approximator):  # each is too expensive to serve unasked
        return []
    gamma = agent.gamma
    others = [
        QLearning(alpha=0.3, gamma=gamma, epsilon=0.05),
        Sarsa(alpha=0.2, gamma=gamma, epsilon=0.15),
        ActorCritic(alpha=0.2, gamma=gamma, eta=0.15),
    ]
    return [each for each in others if each != agent]


class Scores(NamedTuple):
    """For each learner, the fitness of some rewards by (reward, lifetime), on lifetimes that they share."""

    by_learner: list[NDArray[np.float64]]

    def of(self, rewards: NDArray[np.int64]) -> "Scores":
        """Those of some of the rewards."""
        return Scores([each[rewards] for each in self.by_learner])

    def joined(self, more: "Scores") -> "Scores":
        """With further lifetimes of the same rewards."""
        return Scores([np.hstack(pair) for pair in zip(self.by_learner, more.by_learner, strict=True)])


class Trials:
    """Runs rewards under the learners that are served, and charges that to the search's budget."""

    def __init__(self, search: Search, terms: Terms) -> None:
        self.search, self.terms = search, terms
        self.learners = list(search.agents or [search.agent, *spread_of(search.agent)])[: search.left]
        search.served, others = self.learners, len(self.learners) - 1
        first = _FIRST_SHARE if others and not search.agents else 1 / len(self.learners)
        self.shares = np.array([first, *[(1 - first) / max(others, 1)] * others])
        self.own = np.full(len(self.learners), -np.inf)  # each learner's mean under OWN, once that is measured
        self.price = 0.0  # of a rule, in fitness
        self._reach = 0.0  # the size of the first learner's scores
        self.length = 1  # of the lifetimes that rewards are ranked in, against the usual

    def fitness(
        self, rewards: Sequence[Reward], lifetimes: Iterable[tuple[Agent, int]], length: float = 1
    ) -> list[NDArray[np.float64]]:
        """For each of some learners, by (reward, lifetime), on so many fresh lifetimes that are `length` times as long
        as usual. The learners run at once, which keeps more cores busy."""
        search, domain = self.search, self.search.domain
        steps = min(max(1, int(search.steps * length)), MAX_STEPS)
        domain = search.of_length(length) if domain.episodes and length != 1 else domain
        runs = [(learner, search.fresh(count)) for learner, count in lifetimes]
        cohorts = (self.terms.cohorts(rewards, domain, learner, steps, search.seed, own) for learner, own in runs)
        fitness = search.run(itertools.chain(*cohorts), self.terms.size)
        ends = np.cumsum([len(rewards) * len(own) for _, own in runs])
        return [part.reshape(len(rewards), -1) for part in np.split(fitness, ends[:-1])]

    def alike(self, rewards: Sequence[Reward], lifetimes: int, length: float = 1) -> NDArray[np.float64]:
        """The same by (learner, reward, lifetime), with equally many for each learner that is served."""
        return np.array(self.fitness(rewards, [(learner, lifetimes) for learner in self.learners], length))

    def sizes(self, lifetimes: float) -> list[int]:
        """How many lifetimes each learner gets, for the cost of so many usual ones."""
        return [self.search.sample_size(share * lifetimes / self.length) for share in self.shares]

    def cost(self, lifetimes: float) -> int:
        """What `scores` then spends on each reward."""
        return sum(self.sizes(lifetimes)) * self.length

    def scores(self, rewards: Sequence[Reward], lifetimes: float) -> Scores:
        """Each reward gets about so many lifetimes in all."""
        return Scores(self.fitness(rewards, zip(self.learners, self.sizes(lifetimes), strict=True), self.length))

    @np.errstate(over="ignore", invalid="ignore")
    def merit(self, scores: Scores, rewards: Sequence[Reward]) -> NDArray[np.float64]:
        """For each reward, its weighted mean over the learners, less penalties for its length and for any loss."""
        means = np.array([each.mean(axis=1) for each in scores.by_learner]).T
        own = np.nan_to_num(self.own, neginf=0.0)
        self._reach = max(self._reach, abs(own[0]), np.nan_to_num(means[:, 0] - own[0]).max())
        # A learner that loses far more than the first can gain, as by exploring near a cliff, must not drown that out.
        weights = self.shares * np.minimum(1, (self._reach or np.inf) / np.maximum(abs(own), 1e-300))
        # In less than a round, a mean says more of the environments that were dealt than of a loss.
        is_fair = np.array([each.shape[1] >= self.search.domain.round_size for each in scores.by_learner])
        loss = np.where(is_fair, np.maximum(self.own - means, 0), 0.0)
        merit = own @ self.shares + (means - own - _LOSS_WEIGHT * loss) @ weights
        merit -= self.price * np.array([sum(map(self.terms.length, reward)) for reward in rewards])
        return np.where(np.isnan(merit), -np.inf, merit)
