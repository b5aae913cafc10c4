"""Which of MiniGrid's tasks load with seed 0 and a tenth of the default limit on states, and in what time."""

import time
from typing import Any

import gymnasium
import joblib
import minigrid  # noqa: F401
import pandas as pd

import fastcritic as fc

_MAX_STATES = 10_000
_CAUSES = {
    "has over": f"over {_MAX_STATES:,} states",
    "are random": "random steps",
    "minigrid[wfc]": "needs the extra `minigrid[wfc]`",
}


def _row(name: str) -> dict[str, Any]:
    began, row = time.process_time(), dict[str, Any](task=name.removeprefix("MiniGrid-"), result="loads")
    try:
        domain = fc.domain(f"gym:minigrid:{name}", max_states=_MAX_STATES)
    except fc.InputError as error:
        row["result"] = next((cause for text, cause in _CAUSES.items() if text in str(error)), str(error))
    else:
        row["states"] = len(domain.states)
    return row | {"seconds": time.process_time() - began}


def run(quick: bool = False) -> list[dict[str, Any]]:
    names = [name for name in gymnasium.registry if name.startswith("MiniGrid-Empty-5" if quick else "MiniGrid-")]
    return list(joblib.Parallel(1 if quick else -1, batch_size=1)(map(joblib.delayed(_row), names)))


def shown(table: pd.DataFrame) -> pd.DataFrame:
    names = table.assign(task=table["task"].str.removesuffix("-v0")).groupby("result", sort=False, as_index=False)
    return names.agg(count=("task", "size"), most_cpu_seconds=("seconds", "max"), tasks=("task", ", ".join))
