"""What every method is given: the problem, and lifetimes to spend on it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import MAX_LIFETIMES, Count, Seed, Settings, Steps
from fastcritic.agents import AgentLike, Approximator, NetworkLearner, resolve_agent
from fastcritic.critics import RULES, Critic
from fastcritic.domains import (
    CriticLike,
    DomainLike,
    FiniteDomain,
    Simulator,
    fixed_critic,
    lifetimes_needed,
    load_any_domain,
)
from fastcritic.engine import (
    AnyCohort,
    Cohort,
    Progress,
    environments_of,
    is_expensive,
    simulate,
    step_seconds,
    worker_count,
)
from fastcritic.optimizers.checkpoint import Arrays, SearchCheckpoint
from fastcritic.optimizers.space import Candidate, Constraints, Space

DEFAULT_STEPS = 6 * 10**9  # of a whole search
_MOST_LIFETIMES = 100_000  # by default, however short they are
_BATCH_STEPS = 2**30  # a few seconds of work: the most that a kill can lose
_BATCH_VALUES = 2**24
_BATCH_NETWORKS = 64  # lifetimes
_HASTE = 4  # how many times as short the lives are in which rewards are screened


class SearchSizes(Settings):
    """Checks the numbers that a search is given."""

    steps: Steps = 1
    seed: Seed = 0
    budget: Count | None = None
    lifetimes: Count | None = None


class Search:
    """A checked problem, and the count of lifetimes spent on it. The arguments are those of `optimize`."""

    def __init__(
        self,
        domain: DomainLike,
        features: str | None,
        agent: AgentLike | Sequence[AgentLike],
        start: CriticLike | None,
        constraints: Constraints,
        steps: int | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.domain = load_any_domain(domain)  # only the search for rules takes a simulator
        sizes = SearchSizes(steps=self.domain.steps if steps is None else steps, seed=seed)
        self.steps, self.seed = sizes.steps, sizes.seed
        self.fewest_lifetimes = 1 if isinstance(self.domain, Simulator) else lifetimes_needed(self.domain, self.steps)
        self.start = None if start is None else fixed_critic(self.domain, start, features)
        if self.start and self.start.signals:  # they are searched too
            constraints = constraints.replace(signals=(*constraints.signals, *self.start.signals))
        self.constraints = constraints
        self.features = features and self.domain.feature_set_name(features)  # None leaves the choice to the method
        usual = (self.start and self.start.agent) or self.domain.agent
        named: Sequence[Any] = agent if isinstance(agent, list | tuple) else [agent]
        self.agents = list(dict.fromkeys(resolve_agent(each, usual) for each in named if each))  # as asked for
        self.agent = self.agents[0] if self.agents else usual
        self.served = self.agents or [self.agent]  # to which a method may add
        self.jobs = worker_count(jobs)
        self.budget = math.inf  # in lifetimes
        self._steps_used = 0
        self.checkpoint: SearchCheckpoint | None = None
        self.progress: Progress | None = None
        self.random = np.random.default_rng(self.seed)
        self._next_index = self.domain.whole_rounds(MAX_LIFETIMES)  # beyond any that an evaluation can reach
        self._spaces: dict[str, Space] = {}
        self._lengths: dict[float, FiniteDomain] = {}

    @property
    def used(self) -> int:
        """The lifetimes spent. One that is shorter or longer than usual counts by its steps."""
        return -(-self._steps_used // self.steps)

    @property
    def left(self) -> int:
        """The lifetimes that remain of the budget."""
        return int(self.budget) - self.used

    @property
    def is_expensive(self) -> bool:
        """Whether the steps of any learner that is served take microseconds."""
        return any(is_expensive(self.domain, each) for each in self.served)

    @property
    def has_tables(self) -> bool:
        """Whether the domain and all the learners that are served have them."""
        return not (isinstance(self.domain, Simulator) or any(isinstance(each, Approximator) for each in self.served))

    def afresh(self) -> "Search":
        """The same problem, with nothing spent and no checkpoint."""
        return Search(self.domain, None, self.agent, None, Constraints(), self.steps, self.seed, self.jobs)

    def screening(self, lifetimes: float) -> "Search":
        """The same problem for hastened learners in short lives, with as many as cost so many of this search's."""
        agents = [each.hastened(_HASTE) if isinstance(each, NetworkLearner) else each for each in self.served]
        domain = self.of_length(1 / _HASTE) if self.domain.episodes else self.domain
        cheap = Search(domain, None, agents, None, Constraints(), max(1, self.steps // _HASTE), self.seed, self.jobs)
        costs = [sum(step_seconds(domain, each) for each in own) for own in (agents, self.served)]
        price = costs[0] / costs[1]  # of a step
        self.spend(lifetimes)
        cheap.budget, cheap.checkpoint = int(lifetimes * self.steps / cheap.steps / price), self.checkpoint
        cheap._next_index = self.fresh(self.domain.whole_rounds(100 * cheap.budget)).start
        if progress := self.progress:
            cheap.progress = lambda steps: progress(round(steps * price))
        return cheap

    def space(self, features: str | None = None) -> Space:
        """The space on a feature set: by default the search's own, the start's, or else the domain's."""
        if isinstance(self.domain, Simulator):
            raise self.domain.no_table("A search over features", "search for rules, which is the default method")
        name = features or self.features or (self.start.features if self.start else None)
        name = RULES if name == RULES else self.domain.feature_set_name(None if name == "function" else name)
        if name not in self._spaces:
            self._spaces[name] = Space(self.domain, name, self.agent, self.constraints, self.start)
        return self._spaces[name]

    def sample_size(self, lifetimes: float) -> int:
        """`lifetimes` rounded down, to whole rounds of the environments if there is room for one. At least 1."""
        round_size = self.domain.round_size
        return max(1, int(lifetimes)) if lifetimes < round_size else int(lifetimes) // round_size * round_size

    def fresh(self, lifetimes: int) -> range:
        """The indices of lifetimes that no candidate has lived yet."""
        aligned = lifetimes % self.domain.round_size == 0
        first = self.domain.whole_rounds(self._next_index) if aligned else self._next_index
        self._next_index = first + lifetimes
        return range(first, self._next_index)

    def environments(self, indices: range) -> NDArray[np.int64]:
        """The environment of each of some lifetimes."""
        return environments_of(self.domain, self.seed, indices)

    def spend(self, lifetimes: float) -> None:
        """Charge lifetimes to the budget."""
        self._steps_used += round(lifetimes * self.steps)
        assert self.used <= self.budget

    def run_batch(self, cohorts: Sequence[AnyCohort], request: str, compute: Callable[[Any], Arrays]) -> Arrays:
        """`compute(cohorts)`, charged to the budget. A checkpoint may hold it under the cohorts and `request`."""
        steps = sum(cohort.size * cohort.steps for cohort in cohorts)
        self.spend(steps / self.steps)
        if self.checkpoint is None:
            return compute(cohorts)
        arrays, recalled = self.checkpoint.recall(cohorts, request, lambda: compute(cohorts))
        if recalled and self.progress:
            self.progress(steps)
        return arrays

    def fitness(self, candidates: Sequence[Candidate], indices: range) -> NDArray[np.float64]:
        """The fitness by (candidate, lifetime), all on the same lifetimes. NaN where the learner diverged."""
        widest = max(len(candidate.space.features.fitness) + candidate.space.size for candidate in candidates)
        at_once = max(1, _BATCH_VALUES // widest)

        def cohorts() -> Iterator[Cohort]:
            for first in range(0, len(candidates), at_once):
                for space, alike in itertools.groupby(candidates[first : first + at_once], lambda each: each.space):
                    vectors = np.array([each.vector for each in alike])
                    yield from space.cohorts(vectors, self.steps, self.seed, [indices] * len(vectors))

        return self.run(cohorts(), widest).reshape(len(candidates), len(indices))

    def run(self, cohorts: Iterable[AnyCohort], n_kinds: int) -> NDArray[np.float64]:
        """The fitness of each lifetime of some cohorts, whose rewards each pay so many kinds of outcome."""
        batches = _batches(cohorts, n_kinds)
        return np.concatenate([self.run_batch(batch, "fitness", self._simulate)[0] for batch in batches])

    def of_length(self, length: float) -> FiniteDomain:
        """The domain with `length` times as many episodes in a lifetime."""
        if length not in self._lengths:
            episodes = max(1, round(length * (self.domain.episodes or 1)))
            self._lengths[length] = self.domain.replace(episodes=episodes, steps=max(1, int(length * self.steps)))
        return self._lengths[length]

    def _simulate(self, cohorts: Sequence[AnyCohort]) -> Arrays:
        return [simulate(cohorts, jobs=self.jobs, progress=self.progress).fitness]


def _batches(cohorts: Iterable[AnyCohort], n_kinds: int) -> Iterator[list[AnyCohort]]:
    """As large as the limits allow. A checkpoint knows a batch by its cohorts, so other limits would lose its work."""
    batch, lifetimes, values = list[AnyCohort](), 0, 0
    for cohort in cohorts:
        most = _BATCH_NETWORKS if isinstance(cohort.agent, NetworkLearner) else max(_BATCH_STEPS // cohort.steps, 512)
        own_values = n_kinds * cohort.size // len(cohort.indices)
        if batch and (lifetimes + cohort.size > most or values + own_values > _BATCH_VALUES):
            yield batch
            batch, lifetimes, values = [], 0, 0
        batch.append(cohort)
        lifetimes, values = lifetimes + cohort.size, values + own_values
    yield batch


def mean_score(fitness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's mean. A candidate under which the learner ever diverged ranks last."""
    means = fitness.mean(axis=-1)
    return np.where(np.isnan(means), -np.inf, means)


FALLBACK = "fallback"  # the stage of an answer that is only the best baseline
SHORTER = "fewer terms"  # that of the best reward of each smaller size


class Milestone(NamedTuple):
    """What a method would answer now, and the fitness that it has just seen, which flatters a chosen winner."""

    candidate: Candidate | Critic
    fitness: float
    stage: str
    at_limit: tuple[str, ...] = ()  # the rules whose weights are as large as the method allows


class Method(Settings):
    """A method's own settings, and its search. The last milestone is its answer."""

    name: ClassVar[str]
    iterations: Count | None = None

    def check(self, search: Search) -> None:
        """Refuse what the method cannot do, before any folder is made."""
        if len(search.agents) > 1:
            raise InputError(f"{self.name} serves one learner: name only one, or search for rules, without features.")
        if not search.space().free.any():
            raise InputError("There is nothing to search: every weight is fixed, or its feature never occurs.")

    def default_budget(self, search: Search) -> int:
        """The lifetimes to spend if the user does not say."""
        return min(max(DEFAULT_STEPS // search.steps, 1), _MOST_LIFETIMES)

    def run(self, search: Search) -> Iterator[Milestone]:
        """A milestone after each iteration."""
        raise NotImplementedError
