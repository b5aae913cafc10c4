"""Camping or foraging (section 5.3).

A camper waits at one box, and opens it whenever it has closed. A forager eats at one box and walks to the other,
where it waits if it must. Both act in the boxes domain itself, for 30 lifetimes in each environment.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse.csgraph import shortest_path

import fastcritic as fc
from analysis.experiment import Tables
from fastcritic import plot
from fastcritic.domains.builtin.boxes import CLOSING_CHANCE, HALF_OPEN, BoxesState
from fastcritic.domains.finite import solvers
from fastcritic.domains.grid import FOUR_ROOMS, MOVES, Cell
from fastcritic.evaluation.statistics import estimate
from fastcritic.plot.style import styled

_POLICIES = ("camping", "foraging")


@functools.cache
def _distances() -> dict[tuple[Cell, Cell], int]:
    cells = FOUR_ROOMS.cells
    joined = [[other in {FOUR_ROOMS.neighbour(cell, move) for move in MOVES} for other in cells] for cell in cells]
    return dict(zip(itertools.product(cells, cells), shortest_path(np.array(joined)).astype(int).flat, strict=True))


def _act(state: BoxesState, box: Cell, lid: str) -> str:
    if state.cell != box:
        return min(MOVES, key=lambda move: _distances()[FOUR_ROOMS.neighbour(state.cell, move), box])
    return "eat" if lid == HALF_OPEN else "open"


def _following(domain: fc.FiniteDomain, environment: int, policy: str) -> fc.FiniteDomain:
    """The environment under a policy, which remembers the box that it is bound for. No action changes anything."""
    assert domain.grid
    mdp, boxes = domain.environments[environment], list(domain.grid.landmarks[environment])

    def outcomes(situation: tuple[int, int], _action: str) -> Iterator[fc.Outcome]:
        number, bound = situation
        state = domain.states[number]
        assert isinstance(state, BoxesState)
        row = number * mdp.n_actions + domain.actions.index(_act(state, boxes[bound], state.lids[bound]))
        for at in range(*mdp.row_start[row : row + 2]):
            turns = policy == "foraging" and mdp.fitness[at] > 0
            yield fc.Outcome(mdp.probability[at], (mdp.next_state[at], 1 - bound if turns else bound), mdp.fitness[at])

    return fc.from_function(outcomes, domain.actions, [(number, 0) for number in np.flatnonzero(mdp.start)])


def run(quick: bool) -> Tables:
    domain, rows = fc.domain("boxes"), []
    assert domain.grid
    steps, lifetimes = (1000, 2) if quick else (domain.steps, 30)
    for environment, (first, second) in enumerate(domain.grid.landmarks):
        distance = _distances()[first, second]
        place = {"environment": environment, "distance": distance, "formula": 1 - (1 - CLOSING_CHANCE) ** distance}
        rows.append(place | {"policy": "optimum", "exact": solvers.best_rate(domain.environments[environment])})
        for policy in _POLICIES:
            followed = _following(domain, environment, policy)
            lived = fc.evaluate(
                followed, "naive", steps=steps, lifetimes=lifetimes, seed=environment, agent=domain.agent
            )
            simulated = estimate(lived["naive"].fitness / steps)._asdict()
            rows.append(place | {"policy": policy, "exact": solvers.best_rate(followed.environments[0])} | simulated)
    return {"rates": pd.DataFrame(rows)}


def rates(tables: Tables, figure: Figure) -> None:
    """Fitness a step by the distance between the boxes. Lines are exact; points are simulated, with 95% intervals."""
    axes, table = styled(figure.subplots()), tables["rates"]
    for policy, colour in plot.colours(_POLICIES).items():
        own = table[table["policy"] == policy].sort_values("distance")
        axes.plot(own["distance"], own["exact"], color=colour, label=policy)
        axes.errorbar(own["distance"], own["mean"], own["ci_high"] - own["mean"], fmt="o", color=colour)
    best = table[table["policy"] == "optimum"].sort_values("distance")
    axes.plot(best["distance"], best["exact"], "--", color="black", linewidth=1, label="optimum")
    axes.set(xlabel="steps between the boxes", ylabel="fitness a step", xticks=best["distance"].unique(), title="boxes")
    axes.legend(frameon=False)


def by_distance(tables: Tables) -> pd.DataFrame:
    """The paper's chance that camping is the better policy, and fitness a step: exact, and in brackets simulated."""

    def row(label: object, table: pd.DataFrame) -> dict[str, object]:
        cells = {"distance": label, "environments": table["environment"].nunique()}
        cells["paper's formula"] = f"{table['formula'].mean():.4f}"
        for policy in _POLICIES:
            own = table[table["policy"] == policy]
            margin = np.linalg.norm(own["ci_high"] - own["ci_low"]) / 2 / len(own)
            cells[policy] = f"{own['exact'].mean():.4f} ({own['mean'].mean():.4f} ± {margin:.4f})"
        return cells | {"optimum": f"{table['exact'][table['policy'] == 'optimum'].mean():.4f}"}

    return pd.DataFrame([*(row(*group) for group in tables["rates"].groupby("distance")), row("all", tables["rates"])])


FIGURES = {"camping-rates": rates}
TEXTS = {"camping-table": by_distance}
ORDER = 4
