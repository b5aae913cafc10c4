"""Which of MiniGrid's tasks load with seed 0 and the default limit on states, and the processor time that takes."""

import time
from typing import Any

import gymnasium
import minigrid  # noqa: F401
import pandas as pd

import fastcritic as fc

_CAUSES = {"has over": "too many states", "are random": "random steps", "Gymnasium cannot make": "cannot be made"}


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for name in [name for name in gymnasium.registry if name.startswith("MiniGrid-Empty-5" if quick else "MiniGrid-")]:
        began, row = time.process_time(), dict[str, Any](task=name.removeprefix("MiniGrid-"), result="loads")
        try:
            domain = fc.domain(f"gym:{name}")
            row |= {"states": len(domain.states), "seconds": time.process_time() - began}
            row["best_steps"] = fc.solve(domain).episode_length
        except fc.InputError as error:
            cause = next((cause for text, cause in _CAUSES.items() if text in str(error)), str(error))
            row |= {"result": cause, "seconds": time.process_time() - began}
        rows.append(row)
    return rows


def shown(table: pd.DataFrame) -> pd.DataFrame:
    names = table.assign(task=table["task"].str.removesuffix("-v0")).groupby("result", sort=False, as_index=False)
    return names.agg(count=("task", "size"), most_cpu_seconds=("seconds", "max"), tasks=("task", ", ".join))
