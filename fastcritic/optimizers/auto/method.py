"""The default method: screen mixtures of suggested rewards, refine the best, and prove the answer."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from fastcritic.evaluation.statistics import estimate_rows
from fastcritic.optimizers.auto.basis import RewardBasis
from fastcritic.optimizers.auto.parameterization import Parameterization
from fastcritic.optimizers.cma import generations
from fastcritic.optimizers.racing import rounds
from fastcritic.optimizers.search import FALLBACK, Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Candidate, Space, Vector

_SCREEN, _PROOF = 0.2, 0.05  # shares of the budget
_PROVEN = 3  # the last incumbents. A small sample can favour one that fails badly in a rare lifetime
_SIGMAS = (1.0, 0.4, 1.0, 0.4)  # of the strategies: wide ones leave a local optimum, narrow ones keep to a ridge
_HEATS = ((4, 0.3), (2, 0.2), (1, 0.2), (1, 0.15), (1, 0.15))  # strategies, and their share of the refining
_CHECK = 0.08  # the share of a heat that goes to comparing its results
_POPULATION, _GENERATIONS = 32, 120
_MOST_VALUES = 2**25  # in the vectors of the screen
_LARGEST_TABLE = 200_000  # outcomes, for the table to be tried unasked


class _Seed(NamedTuple):
    chart: Parameterization
    point: Vector
    candidate: Candidate

    def place(self, moves: Vector) -> Vector:
        return self.chart.place(self.point + np.pad(moves, [(0, 0), (self.chart.n_held, 0)]))

    def refined(self, search: Search, sigma: float, each: int) -> Iterator[tuple[Vector, float]]:
        size = self.chart.size - self.chart.n_held
        return generations(search, self.chart.space, self.place, size, sigma, _POPULATION, each)


class Auto(Method):
    name: ClassVar[str] = "auto"

    def run(self, search: Search) -> Iterator[Milestone]:
        baselines = _baselines(search)
        proof = max(int(_PROOF * search.left), min(-(-search.left // 2), 16 * (len(baselines) + _PROVEN)))
        leaders: list[Candidate] = []
        for milestone in itertools.islice(_explore(search, proof), self.iterations):
            if not leaders or milestone.candidate is not leaders[0]:
                leaders = [milestone.candidate, *leaders[: _PROVEN - 1]]
            yield milestone
        yield _prove(search, leaders, baselines, min(search.left, 2 * proof))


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
        unprimed = search.start.replace(initial_q=None)
        plain = Space(search.domain, plain.feature_set, search.agent, search.constraints, unprimed)
    found = [Candidate(plain, plain.with_weights(plain.project(fitness)))]
    if search.start is not None:
        own = asked if bound or asked.can_pay(search.start) else search.space(search.start.features)
        found.insert(0, Candidate(own, own.start))
    return found


def _explore(search: Search, reserve: int) -> Iterator[Milestone]:
    """Each milestone holds the incumbent, which only a comparison on fresh lifetimes replaces."""
    budget = search.left - reserve
    each = search.sample_size(max(4, min(search.domain.round_size, 12), budget / _POPULATION / _GENERATIONS / 1.25))
    refining = budget * (1 - _SCREEN) >= 10 * _POPULATION * each
    screen = int(budget * (_SCREEN if refining else 1))
    seeds = _seeds(search, max(screen // 8, 1))
    candidates = [seed.candidate for seed in seeds]
    ranked = None
    for ranked, scores in rounds(search, candidates, screen, finalists=2 * len(_SIGMAS)):
        yield Milestone(candidates[ranked[0]], scores[0], "screen")
    if ranked is None or not refining:
        return

    best, budget = candidates[ranked[0]], search.left - reserve
    strategies = [
        (seeds[index], seeds[index].refined(search, sigma, each)) for index, sigma in zip(ranked, _SIGMAS, strict=False)
    ]
    for count, share in _HEATS:
        strategies, centres = strategies[:count], []
        turns = int(budget * share * (1 - _CHECK) / len(strategies) / _POPULATION / each)
        if not turns:
            continue
        for seed, strategy in strategies:
            for _ in range(turns):
                centre, fitness = next(strategy)
                yield Milestone(best, fitness, "refine")
            centres += seed.chart.space.candidates(seed.place(centre))
        field = [*centres, best]
        scores = mean_score(
            search.fitness(field, search.fresh(search.sample_size(budget * share * _CHECK / len(field))))
        )
        strategies = [strategies[index] for index in np.argsort(-scores[:-1], kind="stable")]
        best = field[scores.argmax()]
        yield Milestone(best, scores.max(), "compare")


def _seeds(search: Search, count: int) -> list[_Seed]:
    """Random mixtures on each feature set, and the start with less and less mixed in."""
    basis, spaces, seeds = RewardBasis(search.domain), _spaces(search), []
    count = max(1, min(count, _MOST_VALUES // max(space.size for space in spaces)) // len(spaces))
    for space in spaces:
        chart, near = Parameterization(space, basis, from_start=False), 0
        if search.start is not None:
            around, near = Parameterization(space, basis, from_start=True), -(-count // 4)
            points = around.sample(near, search.random) * np.linspace(0, 1, near)[:, None]
            seeds += _sown(around, points)
        seeds += _sown(chart, chart.sample(count - near, search.random))
    return seeds


def _sown(chart: Parameterization, points: Vector) -> list[_Seed]:
    return [_Seed(chart, *pair) for pair in zip(points, chart.space.candidates(chart.place(points)), strict=True)]


def _prove(search: Search, leaders: list[Candidate], baselines: list[Candidate], budget: int) -> Milestone:
    """The best of the leaders that are measurably above the better baseline, or else that baseline."""
    field = [*baselines, *leaders[: max(1, budget // 16 - len(baselines))]][:budget]
    indices = search.fresh(search.sample_size(budget / len(field)))
    fitness = search.fitness(field, indices)
    scores = mean_score(fitness)
    safe = int(scores[: len(baselines)].argmax())
    gains = estimate_rows(fitness - fitness[safe], search.environments(indices), search.domain.round_size)
    proven = [
        index for index in range(len(baselines), len(field)) if scores[safe] == -np.inf or gains.ci_low[index] > 0
    ]
    winner = max([safe, *proven], key=lambda index: scores[index])
    return Milestone(field[winner], scores[winner], FALLBACK if winner == safe else "proof")
