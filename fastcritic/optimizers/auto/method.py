"""The default method: screen random mixtures of basis rewards, refine the best by CMA-ES, and validate the answer."""

import itertools
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastcritic.evaluation.statistics import estimate_rows
from fastcritic.optimizers.auto.basis import RewardBasis
from fastcritic.optimizers.auto.parameterization import Parameterization
from fastcritic.optimizers.cma import median_score, new_strategy
from fastcritic.optimizers.racing import rounds
from fastcritic.optimizers.search import FALLBACK, Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Candidate, Space, Vector

_SCREEN, _VALIDATION = 0.2, 0.05  # shares of the budget
_VALIDATED = 3  # the last incumbents. A small sample can favour one that fails badly in a rare lifetime
_SIGMAS = (1.0, 0.4, 1.0, 0.4)  # of the strategies: wide ones leave a local optimum, narrow ones keep to a ridge
_REFINEMENTS = ((4, 0.3), (2, 0.2), (1, 0.2), (1, 0.15), (1, 0.15))  # strategies kept, and share of the budget
_CHECK = 0.08  # the share of a refinement that goes to comparing its results
_POPULATION, _GENERATIONS = 32, 120
_MOST_VALUES = 2**25  # in the vectors of the screen
_LARGEST_TABLE = 200_000  # outcomes, for the table to be tried unasked


class _Mixture(NamedTuple):
    """A point from which CMA-ES may start, and the candidate that it stands for."""

    parameterization: Parameterization
    point: Vector
    candidate: Candidate

    def to_vectors(self, offsets: Vector) -> Vector:
        """The vector at each row of offsets from this point. Frozen coordinates have no offset."""
        padded = np.pad(offsets, [(0, 0), (self.parameterization.n_frozen, 0)])
        return self.parameterization.to_vectors(self.point + padded)

    def refined(self, search: Search, sigma: float, each: int) -> Iterator[tuple[Vector, float]]:
        """The mean of a CMA-ES that starts here after each generation, as one row, and that generation's median score.
        A candidate lives `each` lifetimes."""
        size = self.parameterization.size - self.parameterization.n_frozen
        space = self.parameterization.space
        strategy = new_strategy(search, space.size, size, sigma, _POPULATION)
        while search.left >= _POPULATION * each:
            points = np.array([strategy.ask() for _ in range(_POPULATION)])
            scores = mean_score(search.fitness(space.candidates(self.to_vectors(points)), search.fresh(each)))
            strategy.tell(list(zip(points, np.minimum(-scores, 1e300), strict=True)))
            yield np.array([strategy.mean]), median_score(scores)


class Auto(Method):
    """Screens, refines and validates. It has no settings of its own."""

    name: ClassVar[str] = "auto"

    def run(self, search: Search) -> Iterator[Milestone]:
        baselines = _baselines(search)
        validation = max(int(_VALIDATION * search.left), min(-(-search.left // 2), 16 * (len(baselines) + _VALIDATED)))
        leaders: list[Any] = []
        for milestone in itertools.islice(_explore(search, validation), self.iterations):
            if not leaders or milestone.candidate is not leaders[0]:
                leaders = [milestone.candidate, *leaders[: _VALIDATED - 1]]
            yield milestone
        yield _validate(search, leaders, baselines, min(search.left, 2 * validation))


def _spaces(search: Search) -> list[Space]:
    """The sets to choose from. `optimal-value` is left out: it knows the environment, as no real critic could."""
    domain = search.domain
    # With test environments the aim is to carry over, which the set that scores best in training does least.
    if search.features or search.constraints.restrict_weights or domain.test is not None:
        return [search.space()]
    unfit = {"optimal-value"} | ({"table"} if len(domain.outcomes.fitness) > _LARGEST_TABLE else set())
    return [search.space(name) for name in domain.feature_sets if name not in unfit]


def _baselines(search: Search) -> list[Candidate]:
    """The start and plain fitness, on the features asked for where those can pay them or the weights are bound."""
    asked, fitness = search.space(), search.domain.outcomes.fitness
    bound = search.constraints.restrict_weights
    plain = asked if bound or (search.features and asked.can_pay(fitness)) else search.space("fitness")
    if search.start is not None and search.start.initial_q is not None:  # plain fitness has no table of its own
        without_table = search.start.replace(initial_q=None)
        plain = Space(search.domain, plain.feature_set, search.agent, search.constraints, without_table)
    found = [Candidate(plain, plain.with_weights(plain.project(fitness)))]
    if search.start is not None:
        own = asked if bound or asked.can_pay(search.start) else search.space(search.start.features)
        found.insert(0, Candidate(own, own.start))
    return found


def _explore(search: Search, reserve: int) -> Iterator[Milestone]:
    """Screen and refine, leaving `reserve` lifetimes. Only a comparison on fresh lifetimes replaces the incumbent."""
    budget = search.left - reserve
    each = search.sample_size(max(4, min(search.domain.round_size, 12), budget / _POPULATION / _GENERATIONS / 1.25))
    refining = budget * (1 - _SCREEN) >= 10 * _POPULATION * each
    screen = int(budget * (_SCREEN if refining else 1))
    mixtures = _random_mixtures(search, max(screen // 8, 1))
    candidates = [mixture.candidate for mixture in mixtures]
    ranked = None
    for ranked, scores in rounds(search, candidates, screen, finalists=2 * len(_SIGMAS)):
        yield Milestone(candidates[ranked[0]], scores[0], "screen")
    if ranked is None or not refining:
        return

    best, budget = candidates[ranked[0]], search.left - reserve
    best_mixtures = (mixtures[index] for index in ranked)
    strategies = [(one, one.refined(search, sigma, each)) for one, sigma in zip(best_mixtures, _SIGMAS, strict=False)]
    for count, share in _REFINEMENTS:
        strategies, centres = strategies[:count], []
        n_generations = int(budget * share * (1 - _CHECK) / len(strategies) / _POPULATION / each)
        if not n_generations:
            continue
        for mixture, strategy in strategies:
            for _ in range(n_generations):
                centre, fitness = next(strategy)
                yield Milestone(best, fitness, "refine")
            centres += mixture.parameterization.space.candidates(mixture.to_vectors(centre))
        contenders = [*centres, best]
        indices = search.fresh(search.sample_size(budget * share * _CHECK / len(contenders)))
        scores = mean_score(search.fitness(contenders, indices))
        strategies = [strategies[index] for index in np.argsort(-scores[:-1], kind="stable")]
        best = contenders[scores.argmax()]
        yield Milestone(best, scores.max(), "compare")


def _random_mixtures(search: Search, count: int) -> list[_Mixture]:
    """About `count` mixtures over the feature sets. Given a start, a quarter lie at growing distances from it."""
    basis, spaces = RewardBasis(search.domain), _spaces(search)
    mixtures: list[_Mixture] = []
    count = max(1, min(count, _MOST_VALUES // max(space.size for space in spaces)) // len(spaces))
    for space in spaces:
        parameterization, near = Parameterization(space, basis, from_start=False), 0
        if search.start is not None:
            around, near = Parameterization(space, basis, from_start=True), -(-count // 4)
            points = around.sample(near, search.random) * np.linspace(0, 1, near)[:, None]
            mixtures += _mixtures_at(around, points)
        mixtures += _mixtures_at(parameterization, parameterization.sample(count - near, search.random))
    return mixtures


def _mixtures_at(parameterization: Parameterization, points: Vector) -> list[_Mixture]:
    candidates = parameterization.space.candidates(parameterization.to_vectors(points))
    return [_Mixture(parameterization, *pair) for pair in zip(points, candidates, strict=True)]


def _validate(search: Search, leaders: list[Candidate], baselines: list[Candidate], budget: int) -> Milestone:
    """The best of the leaders that are measurably above the better baseline, or else that baseline."""
    contenders = [*baselines, *leaders[: max(1, budget // 16 - len(baselines))]][:budget]
    indices = search.fresh(search.sample_size(budget / len(contenders)))
    fitness = search.fitness(contenders, indices)
    scores = mean_score(fitness)
    baseline = int(scores[: len(baselines)].argmax())
    gains = estimate_rows(fitness - fitness[baseline], search.environments(indices), search.domain.round_size)
    is_better = (gains.ci_low > 0) | (scores[baseline] == -np.inf)
    significant = [index for index in range(len(baselines), len(contenders)) if is_better[index]]
    winner = max([baseline, *significant], key=lambda index: scores[index])
    return Milestone(contenders[winner], scores[winner], FALLBACK if winner == baseline else "proof")
