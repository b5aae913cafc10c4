"""On awkward random worlds: whether any critic that `optimize` finds passes the ceiling, and whether `solve` equals
policy iteration in rational numbers."""

from typing import Any

import numpy as np

import fastcritic as fc
from tests.twins.examples import awkward_world
from tests.twins.solvers import exact_action_values

WORLDS, GAMMAS = 200, (0.5, 0.99, 0.9999)
SCORES: dict[str, dict[str, Any]] = {
    "total": {"objective": "total"},
    "policy-value": {"objective": "policy-value"},
    "episode-return": {"objective": "episode-return"},
    "episode-return, 20 episodes": {"objective": "episode-return", "episodes": 20, "time_limit": 30},
}


def _solver_error(world: fc.FiniteDomain, gamma: float) -> float:
    """The worst of any state's value and of what its action forgoes, each beside the size of that state's payoffs."""
    (q, sizes), solved = exact_action_values(world.environments[0], gamma), fc.solve(world, gamma=gamma)
    states, best = np.arange(len(q)), q.max(axis=1)
    error = np.maximum(abs(solved.values[0] - best), best - q[states, solved.policy[0]])
    return float((error / (sizes[states, q.argmax(axis=1)] + 1e-290)).max())


def _errors_above_ceiling(domain: fc.FiniteDomain, budget: int) -> float | None:
    """In standard errors, of lifetimes that the search never saw. None where `optimize` refuses the world."""
    try:
        best = fc.optimize(domain, method="auto", budget=budget)
    except fc.InputError:
        return None
    ceiling = best.report.ceiling
    assert ceiling is not None
    return (best.score.mean - ceiling) / (best.score.standard_error + 1e-9 * abs(ceiling) + 1e-300)


def run(quick: bool = False) -> list[dict[str, Any]]:
    worlds = [awkward_world(seed) for seed in range(4 if quick else WORLDS)]
    rows: list[dict[str, Any]] = []
    for name, options in SCORES.items():
        fit = [world for world in worlds if world.environments[0].episodic or "episode" not in name]
        found = [_errors_above_ceiling(fc.domain(world, **options), 200 if quick else 4_000) for world in fit]
        above = np.array([each for each in found if each is not None])
        rows.append(
            {"check": f"optimize, {name}", "worlds": len(fit), "refused": len(fit) - len(above)}
            | {"failed": int((above > 3.5).sum()), "worst": f"{above.max():+.1f} standard errors"}
        )
    errors = np.array([max(_solver_error(world, gamma) for gamma in GAMMAS) for world in worlds])
    solved = {"check": "solve", "worlds": len(worlds), "refused": 0, "failed": int((errors > 1e-9).sum())}
    return [*rows, solved | {"worst": f"{errors.max():.0e} of a value"}]
