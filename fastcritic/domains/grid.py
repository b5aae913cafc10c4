"""Grid maps: moving on them, and what a plot needs to draw them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fastcritic._support.errors import InputError

MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class Cell(NamedTuple):
    """A place on a grid, counted from 0 at the top left."""

    row: int
    column: int

    def __str__(self) -> str:
        return f"r{self.row}c{self.column}"


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells, with blocked cells and thin walls between cells."""

    shape: tuple[int, int]
    blocked: frozenset[Cell] = frozenset()
    thin_walls: frozenset[tuple[Cell, Cell]] = frozenset()  # between neighbours, the upper or left one first

    @property
    def cells(self) -> list[Cell]:
        """The cells that are not blocked, row by row."""
        everywhere = (Cell(row, column) for row in range(self.shape[0]) for column in range(self.shape[1]))
        return [cell for cell in everywhere if cell not in self.blocked]

    def neighbour(self, cell: Cell, action: str) -> Cell:
        """Where an action leads. A wall, or an action that is no move, leaves the agent in place."""
        down, right = MOVES.get(action, (0, 0))
        target = Cell(cell.row + down, cell.column + right)
        inside = 0 <= target.row < self.shape[0] and 0 <= target.column < self.shape[1]
        walled = target in self.blocked or (min(cell, target), max(cell, target)) in self.thin_walls
        return target if inside and not walled else cell

    def moves(self, actions: Sequence[str], slip: float) -> dict[tuple[Cell, str], list[tuple[float, Cell]]]:
        """For each cell and action, the (chance, cell) pairs of where it ends. A move fails with the chance `slip`."""
        if not 0 <= slip < 1:
            raise InputError(f"slip should be in [0, 1), not {slip}.")
        targets = {(cell, action): self.neighbour(cell, action) for cell in self.cells for action in actions}
        return {
            (cell, action): [(1 - slip, target), (slip, cell)] if slip and target != cell else [(1.0, target)]
            for (cell, action), target in targets.items()
        }


class Drawing:
    """A grid drawn as lines of text of one length, with a symbol for each cell and `#` for a wall."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.symbols = {Cell(row, at): symbol for row, line in enumerate(lines) for at, symbol in enumerate(line)}
        self.grid = Grid((len(lines), len(lines[0])), frozenset(self.find("#")))

    def find(self, symbols: str) -> list[Cell]:
        """The cells that show any of `symbols`, row by row."""
        return [cell for cell, symbol in self.symbols.items() if symbol in symbols]


@dataclass(frozen=True)
class GridMap:
    """How a domain lies on a grid."""

    grid: Grid
    cell_of_state: Sequence[Cell]
    landmarks: Sequence[Mapping[Cell, str]]  # for each environment


FOUR_ROOMS = Grid(
    shape=(6, 6),
    thin_walls=frozenset(
        [(Cell(2, column), Cell(3, column)) for column in range(5)]
        + [(Cell(row, 2), Cell(row, 3)) for row in (1, 2, 3, 5)]
    ),
)
CORNERS = (Cell(0, 0), Cell(0, 5), Cell(5, 0), Cell(5, 5))
