"""What every method is given: the problem, and lifetimes to spend on it."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import MAX_LIFETIMES, Count, Settings
from fastcritic.agents import Agent
from fastcritic.critics.critic import Critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.engine import BackwardOptions, Cohort, Progress, deal_environments, differentiate, simulate
from fastcritic.optimizers.checkpoint import Arrays, Checkpoint
from fastcritic.optimizers.derivatives import Gradient, combine
from fastcritic.optimizers.space import Candidate, Constraints, Space, Vector

DEFAULT_STEPS = 6 * 10**9  # of a whole search
_MOST_LIFETIMES = 100_000  # by default, however short they are
_BATCH_STEPS = 2**30  # a few seconds of work: the most that a kill can lose
_BATCH_VALUES = 2**24


@dataclass(eq=False, kw_only=True)
class Search:
    domain: FiniteDomain
    features: str | None  # None leaves the choice to the method
    agent: Agent
    steps: int
    seed: int
    start: Critic | None = None
    constraints: Constraints
    jobs: int | None = None
    budget: float = math.inf
    used: int = 0
    checkpoint: Checkpoint | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        self._next_index = self.domain.whole_rounds(MAX_LIFETIMES)  # beyond any that an evaluation can reach
        self._spaces: dict[str, Space] = {}

    @property
    def left(self) -> int:
        return int(self.budget) - self.used

    def space(self, features: str | None = None) -> Space:
        name = self.domain.feature_set_name(features or self.features or (self.start.features if self.start else None))
        if name not in self._spaces:
            self._spaces[name] = Space(self.domain, name, self.agent, self.constraints, self.start)
        return self._spaces[name]

    def sample_size(self, lifetimes: float) -> int:
        """At most so many, and at least 1: in whole rounds of the environments, if there is room for one."""
        round_size = self.domain.round_size
        return max(1, int(lifetimes)) if lifetimes < round_size else int(lifetimes) // round_size * round_size

    def fresh(self, lifetimes: int) -> range:
        """The indices of lifetimes that no candidate has lived yet."""
        aligned = lifetimes % self.domain.round_size == 0
        first = self.domain.whole_rounds(self._next_index) if aligned else self._next_index
        self._next_index = first + lifetimes
        return range(first, self._next_index)

    def environments(self, indices: range) -> NDArray[np.int64]:
        """Those that some lifetimes are born into."""
        seeds, numbers = np.full(len(indices), self.seed, np.uint64), np.array(indices, np.uint64)
        return self.domain.deck[deal_environments(self.domain.round_size, seeds, numbers)]

    def spend(self, lifetimes: int) -> None:
        self.used += lifetimes
        assert self.used <= self.budget

    def _run(self, cohorts: Sequence[Cohort], request: str, compute: Callable[[], Arrays]) -> Arrays:
        lifetimes = sum(len(cohort.indices) for cohort in cohorts)
        self.spend(lifetimes)
        if self.checkpoint is None:
            return compute()
        arrays, recalled = self.checkpoint.recall(cohorts, request, compute)
        if recalled and self.progress:
            self.progress(lifetimes * self.steps)
        return arrays

    def fitness(self, candidates: Sequence[Candidate], indices: range) -> NDArray[np.float64]:
        """(candidate, lifetime), all on the same lifetimes. NaN where the learner diverged."""
        widest = max(len(candidate.space.features.fitness) + candidate.space.size for candidate in candidates)
        at_once = max(1, min(max(_BATCH_STEPS // self.steps, 512) // len(indices), _BATCH_VALUES // widest))
        parts: list[NDArray[np.float64]] = []
        for first in range(0, len(candidates), at_once):
            cohorts: list[Cohort] = []
            for space, alike in itertools.groupby(candidates[first : first + at_once], lambda each: each.space):
                vectors = np.array([each.vector for each in alike])
                cohorts += space.cohorts(vectors, self.steps, self.seed, [indices] * len(vectors))
            parts += self._run(cohorts, "fitness", functools.partial(self._simulate, cohorts))
        return np.concatenate(parts).reshape(len(candidates), len(indices))

    def _simulate(self, cohorts: Sequence[Cohort]) -> Arrays:
        return [simulate(cohorts, jobs=self.jobs, progress=self.progress).fitness]

    def slopes(
        self,
        space: Space,
        vectors: Vector,
        indices: Sequence[range],
        sweep: BackwardOptions | None = None,
        guide: Vector | None = None,
    ) -> Gradient:
        """Gradients for each vector, on its own equal number of lifetimes."""
        options = (sweep or BackwardOptions()).replace(initial_q=space.table.stop > space.table.start)
        cohorts = list(space.cohorts(vectors, self.steps, self.seed, indices, guide))

        def compute() -> Arrays:
            return combine(space, differentiate(cohorts, options, self.jobs, self.progress), len(cohorts))

        return Gradient(*self._run(cohorts, options.model_dump_json(), compute))


def mean_score(fitness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's mean. A candidate under which the learner ever diverged ranks last."""
    means = fitness.mean(axis=-1)
    return np.where(np.isnan(means), -np.inf, means)


FALLBACK = "fallback"  # the stage of an answer that is only the best baseline


class Milestone(NamedTuple):
    """What a method would answer now, and the fitness that it has just seen, which flatters a chosen winner."""

    candidate: Candidate
    fitness: float
    stage: str


class Method(Settings):
    """A method's own settings, and its search. The last milestone is its answer."""

    name: ClassVar[str]
    iterations: Count | None = None

    def check(self, search: Search) -> None:
        """Refuse what the method cannot do, before any folder is made."""
        if not search.space().free.any():
            raise InputError("There is nothing to search: every weight is fixed, or its feature never occurs.")

    def default_budget(self, search: Search) -> int:
        return min(max(DEFAULT_STEPS // search.steps, 1), _MOST_LIFETIMES)

    def run(self, search: Search) -> Iterator[Milestone]:
        raise NotImplementedError
