"""`auto` at its default budget on the three domains, over five seeds, each scored on 1,200 fresh lifetimes."""

from typing import Any

import pandas as pd

import fastcritic as fc

TASKS = {  # with the best published or hand-made critic
    ("three-rooms", "table"): "delta-v",
    ("hunger-thirst", "internal"): "singh",
    ("hunger-thirst", "internal-action"): "singh",
    ("hunger-thirst", "table"): "singh",
    ("boxes", "internal"): "simple",
}


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for (domain, features), rival in TASKS.items():
        for seed in range(1 if quick else 5):
            sizes: dict[str, Any] = {"budget": 100, "steps": 500} if quick else {}
            result = fc.optimize(domain, features=features, seed=seed, **sizes)
            rows.append(
                {"domain": domain, "features": features, "seed": seed, "fitness": result.score.mean}
                | {"rival": rival, "rival_fitness": result.report[rival].estimate.mean}
                | {"ceiling": result.report.ceiling, "lifetimes": result.lifetimes_used, "seconds": result.seconds}
            )
    return rows


def shown(table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby(["domain", "features"], sort=False, as_index=False).agg(
        median=("fitness", "median"),
        worst_seed=("fitness", "min"),
        best_seed=("fitness", "max"),
        best_hand_made=("rival", "first"),
        its_fitness=("rival_fitness", "mean"),
        ceiling=("ceiling", "first"),
        seconds=("seconds", "median"),
    )
