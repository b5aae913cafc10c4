"""What a user would put around the JAX peer to find a reward: CMA-ES or Optuna, on fastcritic's candidate rules."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Scorer: TypeAlias = Callable[[Floats, int], Floats]  # from rewards by (candidate, kind), and a seed

_LINEAR, _SIGMA = 0.005, 0.7  # the share of its limit below which a weight's scale is linear, and the first spread


class Candidates(NamedTuple):
    """The rules to choose from. The first is fitness, and the second is 1 on every step."""

    values: Floats  # (rule, kind)
    limits: Floats  # of each rule's weight
    is_test: NDArray[np.bool_]  # whether it may be joined to another by "and"


def cma_es(rules: Candidates, score: Scorer, population: int, seed: int) -> Iterator[Floats]:
    """The mean after each generation, as a reward by kind. Every rule gets a weight, on a log scale, so the answer
    is not short. It starts from fitness and a cost of a step."""
    import cmaes

    units, edge, start = _LINEAR * rules.limits, np.arcsinh(1 / _LINEAR), np.zeros(len(rules.limits))
    start[:2] = np.arcsinh(np.array([0.3, -0.03]) / _LINEAR)
    strategy = cmaes.SepCMA(start, _SIGMA, population_size=population, seed=seed)

    def paid(points: Floats) -> Floats:
        return (units * np.sinh(np.clip(points, -edge, edge))) @ rules.values

    for generation in itertools.count(1000 * seed):
        points = np.array([strategy.ask() for _ in range(population)])
        strategy.tell(list(zip(points, (-score(paid(points), generation)).tolist(), strict=True)))
        yield paid(strategy.mean)


def optuna_tpe(rules: Candidates, score: Scorer, population: int, seed: int) -> Iterator[Floats]:
    """The best trial after each batch: fitness, a cost of a step, and four rules of which each may join two tests."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    tests, rewards = np.flatnonzero(rules.is_test).tolist(), list[Floats]()

    def paid(trial: optuna.Trial) -> Floats:
        reward = rules.limits[0] * trial.suggest_float("fitness", 0.01, 1, log=True) * rules.values[0]
        reward -= rules.limits[1] * trial.suggest_float("step", 0.001, 1, log=True)
        for slot in range(4):
            rule = trial.suggest_categorical(f"rule {slot}", range(2, len(rules.limits)))
            is_joined = rules.is_test[rule] and trial.suggest_categorical(f"joined {slot}", (False, True))
            also = rules.values[trial.suggest_categorical(f"test {slot}", tests)] if is_joined else 1
            size = rules.limits[rule] * trial.suggest_float(f"size {slot}", 0.003, 1, log=True)
            reward += trial.suggest_categorical(f"sign {slot}", (-1, 1)) * size * rules.values[rule] * also
        return reward

    while True:
        trials = [study.ask() for _ in range(population)]
        rewards += map(paid, trials)
        # Every batch lives the same lifetimes, or a lucky one would hold the lead.
        for trial, mean in zip(trials, score(np.array(rewards[-population:]), seed).tolist(), strict=True):
            study.tell(trial, mean)
        yield rewards[study.best_trial.number]
