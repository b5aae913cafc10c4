"""Improving rewards within a budget: racing changed ones, and fitting the weights of one."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.optimizers.cma import new_strategy
from fastcritic.optimizers.rules.terms import Reward
from fastcritic.optimizers.rules.trials import Scores, Trials
from fastcritic.optimizers.rules.variation import Variation

_POOL = 5  # rewards that live on, and have offspring
_SCREEN, _SCREEN_LENGTH = 0.5, 0.5  # the share of a generation's budget, and of a lifetime
_SCREEN_LIFETIMES = 2, 4  # in each round
_CUT = 4
_POPULATION, _SIGMA = 12, 0.25
_LINEAR_BELOW = 0.003  # of a weight's limit; above that, it is searched on a log scale


class Ranked(NamedTuple):
    """A reward, and the merit that it has just shown."""

    reward: Reward
    merit: float


def key_of(reward: Reward) -> frozenset[tuple[str, float]]:
    """What is equal for equal rewards."""
    return frozenset(reward.items())


def race(trials: Trials, rewards: Sequence[Reward], budget: float, seeded: Sequence[Reward] = ()) -> list[Ranked]:
    """Successive halving under all learners. The finalists, best first, and then the others as far as they got.

    The `seeded` rewards join the last round.
    """
    alive, scores, fallen = list(rewards), None, list[Ranked]()
    n_rounds = math.ceil(math.log(max(len(alive) / _POOL, 1), _CUT))
    for left in range(n_rounds + 1 if seeded else max(n_rounds, bool(alive)), 0, -1):
        is_last = left == 1
        alive, scores = ([*seeded, *alive], None) if is_last and seeded else (alive, scores)
        each = min(budget, trials.search.left) / left / len(alive)
        if trials.cost(each) * len(alive) > trials.search.left:
            break
        budget -= trials.cost(each) * len(alive)
        scores = _extended(scores, trials.scores(alive, each))
        merit = trials.merit(scores, alive)
        order, kept = np.argsort(-merit, kind="stable"), 0 if is_last else max(_POOL, len(alive) // _CUT)
        fallen[:0] = [Ranked(alive[at], float(merit[at])) for at in order[kept:]]
        alive, scores = [alive[at] for at in order[:kept]], scores.of(order[:kept])
    return [*(Ranked(each, math.nan) for each in alive), *fallen]


def _extended(scores: Scores | None, more: Scores) -> Scores:
    return more if scores is None else scores.joined(more)


def _screened(trials: Trials, rewards: Sequence[Reward]) -> Sequence[Reward]:
    """The best few, in short lives of one learner. Most changes do plain harm, and that is cheap to see."""
    learner = trials.learners[trials.search.random.choice(len(trials.shares), p=trials.shares)]
    totals = np.zeros(len(rewards))
    for lifetimes in _SCREEN_LIFETIMES:
        if len(rewards) <= _POOL:
            break
        totals += trials.fitness(rewards, [(learner, lifetimes)], _SCREEN_LENGTH * trials.length)[0].sum(axis=1)
        kept = np.argsort(-np.nan_to_num(totals, nan=-np.inf), kind="stable")[: max(_POOL, len(rewards) // _CUT)]
        rewards, totals = [rewards[at] for at in kept], totals[kept]
    return rewards


def next_generation(
    trials: Trials, variation: Variation, pool: Sequence[Reward], budget: float, allows: Callable[[Reward], bool]
) -> list[Ranked]:
    """A pool and its offspring, best first. The pool's first has most offspring."""
    search, random, end = trials.search, trials.search.random, trials.search.left - budget
    lifetimes = sum(count / _CUT**at for at, count in enumerate(_SCREEN_LIFETIMES))  # for each offspring
    wanted = int(_SCREEN * budget / (lifetimes * _SCREEN_LENGTH * trials.length))
    known, offspring = set(map(key_of, pool)), list[Reward]()
    for _ in range(20 * wanted):
        child = variation.changed(pool[min(random.geometric(0.4), len(pool)) - 1])
        if child and key_of(child) not in known and allows(child):
            known.add(key_of(child))
            offspring.append(child)
            if len(offspring) == wanted:
                break
    survivors = _screened(trials, offspring)
    ranked = race(trials, survivors, search.left - end, seeded=pool)
    inherited = {rule for reward in pool[:1] for rule in reward}
    found = [term for reward, _ in ranked[: 3 * _POOL] for term in reward.items() if term[0] not in inherited]
    variation.promising = [*variation.promising[-40:], *found]
    return ranked


def best_of_each_form(ranked: Sequence[Ranked], count: int = _POOL) -> list[Ranked]:
    """The first few that have rules of their own."""
    first: dict[frozenset[str], Ranked] = {}
    for each in ranked:
        first.setdefault(frozenset(each.reward), each)
    return list(first.values())[:count]


def refitted(trials: Trials, reward: Reward, budget: float) -> Iterator[Ranked]:
    """The mean of a CMA-ES on the weights after each generation, with that generation's median merit."""
    search, terms, rules = trials.search, trials.terms, list(reward)
    each = max(len(trials.learners), min(budget / _POPULATION / 16, 4 * max(search.domain.round_size, 12)))
    units = _LINEAR_BELOW * np.array([terms.limit(rule) for rule in rules])
    centre, cost = np.arcsinh([reward[rule] for rule in rules] / units), _POPULATION * trials.cost(each)
    strategy, edge = (
        new_strategy(search, len(rules), max(len(rules), 2), _SIGMA, _POPULATION),
        math.asinh(1 / _LINEAR_BELOW),
    )

    def at(point: np.ndarray) -> Reward:
        weights = units * np.sinh(np.clip(centre + point[: len(rules)], -edge, edge))
        return terms.tidy(dict(zip(rules, weights, strict=True)))

    for _ in range(int(min(budget, search.left) // cost) if rules else 0):
        points = np.array([strategy.ask() for _ in range(_POPULATION)])
        merit = trials.merit(trials.scores(tried := list(map(at, points)), each), tried)
        beyond = np.maximum(abs(centre + points[:, : len(rules)]) - edge, 0).sum(axis=1)
        ranks = np.argsort(np.argsort(-merit, kind="stable")) + 4 * beyond  # or the mean would drift off beyond a limit
        strategy.tell(list(zip(points, ranks.tolist(), strict=True)))
        yield Ranked(at(strategy.mean), float(np.quantile(merit, 0.5, method="higher")))
