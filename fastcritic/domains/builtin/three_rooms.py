"""Three rooms in a row. Entering the goal pays 1, and puts the agent in any other cell."""

from fastcritic.agents import ExpectedSarsa
from fastcritic.critics import Critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.grid import MOVES, Cell, Drawing, GridMap
from fastcritic.domains.loaders.function import Outcome, from_function

MAP = """\
#################
#.....#....#....#
#.....#....#...G#
#.....#.........#
#.....#....#....#
#.....#....#....#
#..........#....#
#.....#....#....#
#################""".splitlines()


def three_rooms(slip: float = 0.0) -> FiniteDomain:
    """The three rooms, in which a move fails with the chance `slip`."""
    drawing = Drawing(MAP)
    grid = drawing.grid
    [goal] = drawing.find("G")
    actions = list(MOVES)
    moves = grid.moves(actions, slip)

    def outcomes(cell: Cell, action: str) -> list[Outcome]:
        ends = moves[cell, action]
        return [Outcome(chance, None, 1.0) if end == goal else Outcome(chance, end) for chance, end in ends]

    starts = [cell for cell in grid.cells if cell != goal]
    return from_function(outcomes, actions, starts, states=grid.cells, name="three-rooms").replace(
        steps=70_000,
        agent=ExpectedSarsa(alpha=0.1, gamma=0.9, tau=0.01),
        default_features="table",
        hand_made={
            "simple": Critic({"fitness": 1.01, "step": -0.01}, features="fitness"),
            "delta-v": Critic({"fitness": 1.0, "value": -1.0, "next value": 0.9}, features="optimal-value"),
        },
        method_defaults={"gradient": {"iterations": 25, "step": 0.3}},
        grid=GridMap(grid, grid.cells, [{goal: "goal"}]),
    )
