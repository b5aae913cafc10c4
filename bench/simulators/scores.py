"""Scores that can be read off our lifetimes and Stable-Baselines3's runs alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastcritic as fc


def our_run(
    task: str, agent: str, steps: int, seed: int, settings: dict[str, Any], rules: dict[str, float] | None = None
) -> dict[str, Any]:
    """One lifetime, in the form of `sb3.train`."""
    domain = fc.domain(f"gym:{task}", objective="total")
    learner = {"name": agent, **settings}
    report = fc.evaluate(
        domain,
        {"paid": rules or "naive"},
        agent=learner,
        steps=steps,
        seed=seed,
        lifetimes=1,
        trajectories=True,
        jobs=1,
    )
    taken = report.trajectory("paid")
    ends = np.flatnonzero(taken["episode ended"])
    return {"ends": ends + 1, "returns": np.diff(taken["fitness"].cumsum().to_numpy()[ends], prepend=0)}


def return_between(run: dict[str, Any], first: float, last: float) -> float:
    """The mean return of the episodes that ended between two steps."""
    return float(run["returns"][(first < run["ends"]) & (run["ends"] <= last)].mean())


def recent_returns(run: dict[str, Any], episodes: int) -> NDArray[np.float64]:
    """After each episode, the mean return of the last so many; NaN until there are as many."""
    means = np.convolve(run["returns"], np.ones(episodes) / episodes)[: len(run["returns"])]
    means[: episodes - 1] = np.nan
    return means
