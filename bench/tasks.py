"""`fastcritic optimize` with no options on ten tasks that its search was not developed on."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import poisson

import fastcritic as fc
from fastcritic._support.formatting import number

_CAPACITY, _DEMAND = 20, poisson(4)


class Shelf(NamedTuple):
    stock: int


def inventory() -> fc.FiniteDomain:
    """Orders arrive at once, up to the capacity. A sale brings 3; a unit costs 1, an order 4, and storage 0.1."""

    def outcomes(shelf: Shelf, order: int) -> list[fc.Outcome]:
        if (held := shelf.stock + order) > _CAPACITY:
            return []
        cost, chances = order + 4 * (order > 0) + 0.1 * held, [*_DEMAND.pmf(range(held)), _DEMAND.sf(held - 1)]
        return [fc.Outcome(chance, Shelf(held - sold), 3 * sold - cost) for sold, chance in enumerate(chances)]

    return fc.from_function(outcomes, list(range(0, _CAPACITY + 1, 2)), [Shelf(0)], name="inventory")


def mazes() -> fc.FiniteDomain:
    """Perfect mazes of 5 by 5 rooms, from the top left to the bottom right."""

    def draw(random: np.random.Generator) -> fc.FiniteDomain:
        cells, path = np.full((9, 9), "#"), [(0, 0)]
        cells[0, 0] = "S"
        while path:
            row, column = path[-1]
            near = [(row + down, column + right) for down, right in ((2, 0), (-2, 0), (0, 2), (0, -2))]
            if not (new := [cell for cell in near if min(cell) >= 0 and max(cell) < 9 and cells[cell] == "#"]):
                path.pop()
                continue
            path.append(cell := new[random.integers(len(new))])
            cells[cell] = cells[(row + cell[0]) // 2, (column + cell[1]) // 2] = "."
        cells[-1, -1] = "G"
        return fc.from_map("\n".join(map("".join, cells)), slip=0.1)

    return fc.generate(draw, train=12, test=12, name="random mazes")


def _minigrid(name: str) -> Callable[[], fc.FiniteDomain]:
    return lambda: fc.domain(f"gym:minigrid:MiniGrid-{name}-v0", seeds="0-5", test_seeds="6-11")


TASKS: dict[str, Callable[[], fc.FiniteDomain]] = {
    "FrozenLake": lambda: fc.domain("gym:FrozenLake-v1"),
    "FrozenLake8x8": lambda: fc.domain("gym:FrozenLake8x8-v1"),
    "CliffWalking": lambda: fc.domain("gym:CliffWalking-v1"),
    "CliffWalkingSlippery": lambda: fc.domain("gym:CliffWalkingSlippery-v1"),
    "Blackjack": lambda: fc.domain("gym:Blackjack-v1"),
    "MiniGrid LavaCrossingS9N1": _minigrid("LavaCrossingS9N1"),
    "MiniGrid FourRooms": _minigrid("FourRooms"),
    "MiniGrid Unlock": _minigrid("Unlock"),
    "inventory": inventory,
    "random mazes": mazes,
}


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for name, make in list(TASKS.items())[:: 9 if quick else 1]:
        domain, began = make(), time.perf_counter()
        result = fc.optimize(domain, budget=100, steps=500) if quick else fc.optimize(domain)
        learners = result.assessment.learners
        shared = {"task": name, "rules": result.critic.weights, "seconds": time.perf_counter() - began}
        rows += [shared | row | {key: row.get(f"test_{key}", row[key]) for key in _SCORES} for row in learners]
    return rows


_SCORES = "own", "found", "ci_low", "ci_high"  # in the held-out environments, where there are any


def _cell(row: dict[Any, Any]) -> str:
    verdict = "" if row["ci_low"] > 0 else " (loss)" if row["ci_high"] < 0 else " (tie)"
    beside = max(abs(row["own"]), abs(row["found"]))
    return f"{number(row['own'], beside)} to {number(row['found'], beside)}{verdict}"


def shown(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for task, own in table.groupby("task", sort=False):
        cells = {"tuned" if row["tuned"] else row["learner"].split()[0]: _cell(row) for row in own.to_dict("records")}
        rows.append({"task": task, "rules": len(own["rules"].iloc[0]), **cells})
    return pd.DataFrame(rows)
