"""`fastcritic optimize` with no options on the three domains, over five seeds, each scored on fresh lifetimes;
and the same with parts of its budget."""

import time
from typing import Any

import pandas as pd

import fastcritic as fc

RIVALS = {"three-rooms": "delta-v", "hunger-thirst": "singh", "boxes": "simple"}  # the best published or hand-made


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for domain, rival in RIVALS.items():
        sizes: dict[str, Any] = {"budget": 100, "steps": 500} if quick else {}
        for seed in range(1 if quick else 5):
            began = time.perf_counter()
            result = fc.optimize(domain, seed=seed, **sizes)
            told = result.to_data()
            tuned, seconds = told["assessment"]["learners"][-1], time.perf_counter() - began
            whole, parts = result.settings["arguments"]["budget"], {"half": 2, "quarter": 4}
            fewer = {name: fc.optimize(domain, seed=seed, **sizes | {"budget": whole // parts[name]}) for name in parts}
            rows.append(
                {"domain": domain, "seed": seed, "fitness": result.score.mean, "rules": result.critic.weights}
                | {"terms": told["terms"], "largest": told["largest_weight"], "seconds": seconds}
                | {"lifetimes_used": result.lifetimes_used, **{name: each.score.mean for name, each in fewer.items()}}
                | {
                    "rival": rival,
                    "rival_fitness": result.report[rival].estimate.mean,
                    "ceiling": result.report.ceiling,
                }
                | {"own_tuned": tuned["own"], "found_tuned": tuned["found"]}
            )
    return rows


def shown(table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby("domain", sort=False, as_index=False).agg(
        median=("fitness", "median"),
        worst_seed=("fitness", "min"),
        best_seed=("fitness", "max"),
        half_the_budget=("half", "median"),
        a_quarter=("quarter", "median"),
        most_rules=("terms", "max"),
        best_built_in=("rival_fitness", "mean"),
        own_reward_tuned=("own_tuned", "median"),
        rules_tuned=("found_tuned", "median"),
        ceiling=("ceiling", "first"),
        seconds=("seconds", "median"),
    )
