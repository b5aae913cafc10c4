"""How often the default 95% interval holds the mean, over many seeds. The mean is from a long run of another seed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fastcritic as fc
from tests.twins import pitfalls

SEEDS, REFERENCE_SEED = 400, 10**6


class Case(NamedTuple):
    domain: Callable[[], Any]
    critics: tuple[str, ...] = ("naive",)  # with two, the interval is that of their paired difference
    lifetimes: int | None = None


CASES = {
    "hunger-thirst, naive": Case(lambda: "hunger-thirst"),
    "hunger-thirst, singh less simple": Case(lambda: "hunger-thirst", ("singh", "simple")),
    "boxes, simple": Case(lambda: "boxes", ("simple",)),
    "three-rooms, naive": Case(lambda: "three-rooms"),
    "weights 8, 7, 1, 1, 1, 1, 1; 110 lifetimes": Case(pitfalls.uneven_weights, lifetimes=110),
    "a mine that seldom runs out": Case(pitfalls.mine),
    "haste or care, by episode return": Case(pitfalls.ward),
    "a map with pits": Case(pitfalls.pits),
    "FrozenLake8x8-v1": Case(lambda: "gym:FrozenLake8x8-v1"),
    "CliffWalking-v1, 200 episodes": Case(lambda: fc.domain("gym:CliffWalking-v1", episodes=200)),
}


def _estimate(domain: fc.FiniteDomain, case: Case, seed: int, lifetimes: int | None) -> tuple[Any, int]:
    report = fc.evaluate(domain, case.critics, seed=seed, lifetimes=lifetimes, curve_points=0, events=False)
    found = report.difference(*case.critics) if len(case.critics) > 1 else report[case.critics[0]].estimate
    return found, report.n_lifetimes


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for name, case in CASES.items():
        domain = fc.domain(case.domain())
        found, sizes = zip(
            *(_estimate(domain, case, seed, case.lifetimes) for seed in range(2 if quick else SEEDS)), strict=True
        )
        usual = int(np.median(sizes))
        mean = _estimate(
            domain, case, REFERENCE_SEED, domain.whole_rounds(usual if quick else min(200 * usual, 400_000))
        )[0].mean
        covered = np.mean([each.ci_low <= mean <= each.ci_high for each in found])
        rows.append({"case": name, "mean": mean, "median_lifetimes": usual, "coverage": f"{covered:.1%}"})
    return rows
