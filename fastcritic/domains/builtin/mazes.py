"""Mazes in which reaching the goal pays 1 and ends the episode: Sutton's three for Dyna, and two for curiosity."""

import functools
import itertools
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from fastcritic._support.validation import Chance, Steps
from fastcritic.agents import DynaQ, DynaQPlus, QLearning
from fastcritic.critics import Critic
from fastcritic.domains.finite.changes import changing
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.grid import MOVES, Cell, Drawing, GridMap
from fastcritic.domains.loaders.function import Outcome, from_function

# A digit is a gate, which some phases close. T is the television, and each g is one environment's goal.
DYNA = """\
.......#G
..#....#.
S.#....#.
..#......
.....#...
.........""".splitlines()
GATED = """\
........G
.........
.........
0#######1
.........
...S.....""".splitlines()
LOUNGE = """\
T...#...G
....#....
....#....
..S......
....#....
....#....""".splitlines()


def _maze(name: str, lines: Sequence[str], gates: str = "", noise: float = 0, cost: float = 0) -> FiniteDomain:
    """The maze that `lines` draw. With the chance `noise`, a move goes in a random direction.

    The cells that show one of `gates` are closed: they can be left but not entered.
    """
    drawing = Drawing(lines)
    grid = drawing.grid
    [start], goals, closed = map(drawing.find, ("S", "Gg", gates))

    def outcomes(goal: Cell, cell: Cell, action: str) -> list[Outcome]:
        found = []
        for move in MOVES:
            end = cell if (target := grid.neighbour(cell, move)) in closed else target
            chance = noise / len(MOVES) + (1 - noise) * (move == action)
            found.append(Outcome(chance, end, 1.0 if end == goal else 0.0 - cost, end == goal))
        return found

    starts: dict[Any, float] = {start: 1.0} | dict.fromkeys(closed, 0.0)
    dynamics = [functools.partial(outcomes, goal) for goal in goals]
    marks = [{start: "start", goal: "goal"} | dict.fromkeys(closed, "shut") for goal in goals]
    return from_function(dynamics, list(MOVES), starts, states=grid.cells, name=name).replace(
        default_features="fitness", grid=GridMap(grid, grid.cells, marks)
    )


def dyna_maze(noise: Chance = 0.0, step_cost: Annotated[float, Field(ge=0, le=1e6)] = 0.0) -> FiniteDomain:
    """The Dyna maze. A move goes in a random direction with the chance `noise`, and costs `step_cost`."""
    return _maze("dyna-maze", DYNA, noise=noise, cost=step_cost).replace(steps=3_000, agent=DynaQ())


def _gated(name: str, closed: Sequence[str], change_after: int) -> FiniteDomain:
    before, after = (_maze(name, GATED, gates) for gates in closed)
    return changing(before, {change_after: after})


def blocking_maze(change_after: Steps = 1_000) -> FiniteDomain:
    """A maze whose near gate closes after `change_after` steps, when the far one opens."""
    agent = DynaQPlus(alpha=1, planning_steps=10, kappa=1e-4)
    return _gated("blocking-maze", ("0", "1"), change_after).replace(steps=3_000, agent=agent)


def shortcut_maze(change_after: Steps = 3_000) -> FiniteDomain:
    """A maze whose near gate opens after `change_after` steps, while the far one stays open."""
    agent = DynaQPlus(alpha=1, planning_steps=50, kappa=1e-3)
    return _gated("shortcut-maze", ("1", ""), change_after).replace(steps=6_000, agent=agent)


def _four_rooms(side: int) -> list[str]:
    """Doors are in the middle of the walls. The start is in one corner; goals are in the others, and at the centre."""
    half = ["." * side + ("." if row == side // 2 else "#") + "." * side for row in range(side)]
    wall = "".join("." if at % (side + 1) == side // 2 else "#" for at in range(2 * side + 1))
    cells = [list(line) for line in (*half, wall, *half)]
    for rows_and_columns in ((0, -1), (side - 1, side + 1)):
        for row, column in itertools.product(rows_and_columns, repeat=2):
            cells[row][column] = "g"
    cells[0][0] = "S"
    return list(map("".join, cells))


def moving_goal(room: Annotated[int, Field(ge=2, le=40)] = 8) -> FiniteDomain:
    """Four square rooms, with the goal in one of seven corners for a whole lifetime."""
    return _maze("moving-goal", _four_rooms(room)).replace(
        steps=10_000,
        agent=QLearning(alpha=0.1, gamma=0.95, epsilon=0.1),
        hand_made={"simple": Critic({"fitness": 1.01, "step": -0.01}, features="fitness")},
    )


class View(NamedTuple):
    """Where the agent is, and what the television shows there."""

    cell: Cell
    picture: int = 0  # 0 away from the television

    def __str__(self) -> str:
        return f"{self.cell} picture {self.picture}" if self.picture else str(self.cell)


def noisy_tv(pictures: Annotated[int, Field(ge=1, le=64)] = 4) -> FiniteDomain:
    """A maze with a television, which shows one of so many `pictures` at random. Nothing else is left to chance."""
    drawing = Drawing(LOUNGE)
    [start], [television], [goal] = map(drawing.find, "STG")

    def outcomes(view: View, action: str) -> list[Outcome]:
        end = drawing.grid.neighbour(view.cell, action)
        if end == television:
            return [Outcome(1 / pictures, View(end, 1 + picture)) for picture in range(pictures)]
        return [Outcome(1.0, View(end), float(end == goal), end == goal)]

    events = {"watched": lambda step: step.next_state.cell == television}
    world = from_function(outcomes, list(MOVES), [View(start)], name="noisy-tv", events=events)
    views: Sequence[Any] = world.states
    return world.replace(
        steps=20_000,
        agent=QLearning(alpha=0.5, gamma=0.95, epsilon=0.1),
        default_features="fitness",
        grid=GridMap(drawing.grid, [view.cell for view in views], [{start: "start", goal: "goal", television: "TV"}]),
    )
