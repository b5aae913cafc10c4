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
_SCREEN, _SCREEN_LENGTH = 0.3, 0.5  # the share of a generation's budget, and of a lifetime
_SCREEN_LIFETIMES = 4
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
    n_rounds = max(1, math.ceil(math.log(max(len(alive) / _POOL, 1), _CUT))) if alive else 0
    for left in range(n_rounds + bool(seeded), 0, -1):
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


def _screened(trials: Trials, rewards: Sequence[Reward], lifetimes: int) -> list[Reward]:
    """The best quarter, in a few short lives of one learner. Most changes do plain harm, and that is cheap to see."""
    learner = trials.learners[trials.search.random.choice(len(trials.shares), p=trials.shares)]
    means = trials.fitness(rewards, learner, lifetimes, _SCREEN_LENGTH * trials.length).mean(axis=1)
    return [
        rewards[at] for at in np.argsort(-np.nan_to_num(means, nan=-np.inf), kind="stable")[: -(-len(rewards) // _CUT)]
    ]


def next_generation(
    trials: Trials, variation: Variation, pool: Sequence[Reward], budget: float, allows: Callable[[Reward], bool]
) -> list[Ranked]:
    """A pool and its offspring, best first. The pool's first has most offspring."""
    random, wanted = trials.search.random, int(_SCREEN * budget / (_SCREEN_LIFETIMES * _SCREEN_LENGTH * trials.length))
    known, offspring = set(map(key_of, pool)), list[Reward]()
    for _ in range(20 * wanted):
        child = variation.changed(pool[min(random.geometric(0.4), len(pool)) - 1])
        if child and key_of(child) not in known and allows(child):
            known.add(key_of(child))
            offspring.append(child)
            if len(offspring) == wanted:
                break
    survivors = _screened(trials, offspring, _SCREEN_LIFETIMES) if offspring else []
    ranked = race(trials, survivors, (1 - _SCREEN) * budget, seeded=pool)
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


def refitted(trials: Trials, reward: Reward, budget: float, free: Sequence[str] | None = None) -> Iterator[Ranked]:
    """The mean of a CMA-ES on the `free` weights after each generation, with that generation's median merit."""
    search, terms, rules = trials.search, trials.terms, list(reward if free is None else free)
    each = max(len(trials.learners), min(budget / _POPULATION / 16, 4 * max(search.domain.round_size, 12)))
    units = _LINEAR_BELOW * np.array([terms.limit(rule) for rule in rules])
    centre, cost = np.arcsinh([reward[rule] for rule in rules] / units), _POPULATION * trials.cost(each)
    strategy, edge = (
        new_strategy(search, len(rules), max(len(rules), 2), _SIGMA, _POPULATION),
        math.asinh(1 / _LINEAR_BELOW),
    )

    def at(point: np.ndarray) -> Reward:
        fitted = terms.tidy(
            dict(zip(rules, units * np.sinh(np.clip(centre + point[: len(rules)], -edge, edge)), strict=True))
        )
        return {
            rule: fitted.get(rule, weight) for rule, weight in reward.items() if rule in fitted or rule not in rules
        }

    for _ in range(int(min(budget, search.left) // cost) if rules else 0):
        points = np.array([strategy.ask() for _ in range(_POPULATION)])
        merit = trials.merit(trials.scores(tried := list(map(at, points)), each), tried)
        beyond = np.maximum(abs(centre + points[:, : len(rules)]) - edge, 0).sum(axis=1)
        ranks = np.argsort(np.argsort(-merit, kind="stable")) + 4 * beyond  # or the mean would drift off beyond a limit
        strategy.tell(list(zip(points, ranks.tolist(), strict=True)))
        yield Ranked(at(strategy.mean), float(np.quantile(merit, 0.5, method="higher")))
