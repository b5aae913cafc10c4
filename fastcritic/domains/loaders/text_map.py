"""A domain from a text map, in Python or in a TOML file."""

import inspect
import re
import textwrap
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Settings
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.tabulate import Listing, check_size, tabulate
from fastcritic.domains.grid import MOVES, Cell, Drawing, Grid, GridMap

WALL, FLOOR, START, GOAL, HAZARD, MAYBE_GOAL, TEST_GOAL = "#.SGH?!"
FORMAT_VERSION = 1
MAX_CELLS = 1_100_000
_SIDEWAYS = {"up": ("left", "right"), "down": ("left", "right"), "left": ("up", "down"), "right": ("up", "down")}

_Number = Annotated[float, Field(strict=True)]


class Symbol(Settings):
    """What a step that ends on such a cell pays, whether it ends the episode, and the event that it counts as."""

    name: str = Field(min_length=1)
    fitness: _Number = 0.0
    ends: bool = False


class _MapRules(Settings):
    slip: float = Field(ge=0, lt=1)
    veer: float = Field(ge=0, le=1)
    step_fitness: _Number


_USUAL = {GOAL: Symbol(name="goal", fitness=1, ends=True), HAZARD: Symbol(name="hazard", fitness=-1, ends=True)}


def from_map(
    text: str,
    *,
    slip: float = 0.0,
    veer: float = 0.0,
    step_fitness: float = 0.0,
    symbols: Mapping[str, Mapping[str, Any]] | None = None,
    name: str = "map",
    first_line: int = 1,
    **options: Any,
) -> FiniteDomain:
    """A gridworld from a text map.

    `#` is a wall, `.` floor, `S` a start, `G` a goal and `H` a hazard. With no `S`, lifetimes start on any floor.
    In each lifetime one `?` is a goal and the others are floor; in each test lifetime, one `!` is.

    Args:
        text: The map, with a line for each row of cells.
        slip: The chance that a move fails, and the agent stays.
        veer: The chance that a move that does not fail goes to one side instead.
        step_fitness: What a step pays unless it ends on a symbol with a fitness of its own.
        symbols: For `G`, `H` or any new character, its `name`, its `fitness` and whether it `ends` the episode.
        name: What results call the domain.
        first_line: The number that messages give to the first line of `text`.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    rules = _MapRules(slip=slip, veer=veer, step_fitness=step_fitness)
    legend = _legend({} if symbols is None else symbols, rules)
    drawing = Drawing(_rows(text, [WALL, FLOOR, START, MAYBE_GOAL, TEST_GOAL, *legend], first_line))
    grid = drawing.grid
    cells = grid.cells
    symbol = np.array([drawing.symbols[cell] for cell in cells], "U1")
    starts = symbol == (START if START in symbol else FLOOR)
    if not starts.any():
        raise InputError(f"The map has no start: it needs an {START}, or a {FLOOR} to begin on.")
    training, testing = np.flatnonzero(symbol == MAYBE_GOAL), np.flatnonzero(symbol == TEST_GOAL)
    if len(testing) and not len(training):
        raise InputError(f"The map has a {TEST_GOAL} for a goal in tests, but no {MAYBE_GOAL} for one in training.")
    moves = _moves(grid, cells, rules)
    check_size(len(cells), len(MOVES), len(moves.state) * (len(training) + len(testing)))

    def environment(symbol: np.ndarray) -> MDP:
        fitness, ends = np.full(len(cells), rules.step_fitness), np.zeros(len(cells), bool)
        events: dict[str, Any] = {}
        for mark, meaning in legend.items():
            if (here := symbol == mark).any():
                fitness[here], ends[here] = meaning.fitness, meaning.ends
                events[meaning.name] = here[moves.next_state] | events.get(meaning.name, False)
        listing = moves._replace(fitness=fitness[moves.next_state], terminated=ends[moves.next_state])
        return tabulate(listing, cells, list(MOVES), starts / starts.sum(), events)

    versions = [np.where(np.arange(len(cells)) == at, GOAL, symbol) for at in (*training, *testing)] or [symbol]
    names = {mark: meaning.name for mark, meaning in legend.items()} | {START: "start"}
    landmarks = [{cells[at]: names[own[at]] for at in np.flatnonzero(np.isin(own, list(names)))} for own in versions]
    mdps, n_training = list(map(environment, versions)), len(training) or 1
    fields = {"states": cells, "actions": list(MOVES), "grid": GridMap(grid, cells, landmarks)}
    inferred = {} if START in symbol else {"start": "any floor cell"}
    return customise(new_domain(name, mdps[:n_training], inferred, held_out=mdps[n_training:], **fields), **options)


def _legend(symbols: Any, rules: _MapRules) -> dict[str, Symbol]:
    if not isinstance(symbols, Mapping) or not all(isinstance(each, Mapping) for each in symbols.values()):
        raise InputError('symbols should give each character its settings, such as M = { name = "mud", fitness = -1 }.')
    legend = dict(_USUAL)
    for mark, settings in symbols.items():
        if len(mark) != 1 or not mark.isprintable() or mark in (WALL, FLOOR, START, MAYBE_GOAL, TEST_GOAL, " "):
            raise InputError(f"{mark!r} cannot be a symbol: take one visible character, other than # . S ? and !")
        try:
            legend[mark] = _USUAL.get(mark, Symbol(name=mark, fitness=rules.step_fitness)).replace(**settings)
        except InputError as error:
            raise InputError(f"Symbol {mark}: {error}") from None
    return legend


def _rows(text: Any, known: Sequence[str], first_line: int) -> list[str]:
    if not isinstance(text, str) or not text.strip():
        raise InputError("The map should be text, with one line for each row of cells.")
    numbered = [(number, line.rstrip()) for number, line in enumerate(textwrap.dedent(text).splitlines(), first_line)]
    lines = [(number, line) for number, line in numbered if line]
    widths = [len(line) for _, line in lines]
    if sum(widths) > MAX_CELLS:
        raise InputError(f"The map has {sum(widths):,} cells, and the limit is {MAX_CELLS:,}: give it as arrays.")
    [(usual, _)] = Counter(widths).most_common(1)
    for number, line in lines:
        for column, symbol in enumerate(line, 1):
            if symbol not in known:
                advice = f"Use {' '.join(known)}, or add it under symbols."
                raise InputError(f"Line {number} has the unknown symbol {symbol!r} in cell {column}. {advice}")
        if len(line) != usual:
            raise InputError(f"The map is ragged: line {number} has {len(line)} cells, where others have {usual}.")
    return [line for _, line in lines]


def _moves(grid: Grid, cells: Sequence[Cell], rules: _MapRules) -> Listing:
    """Where each move may end, with nothing paid yet."""
    number = {cell: index for index, cell in enumerate(cells)}
    target = {move: np.array([number[grid.neighbour(cell, move)] for cell in cells]) for move in MOVES}
    chances = np.array([1 - rules.veer, rules.veer / 2, rules.veer / 2]) * (1 - rules.slip)
    chances, here = np.append(chances, rules.slip), np.arange(len(cells))
    ends = np.array([[target[move], *(target[side] for side in _SIDEWAYS[move]), here] for move in MOVES])
    ends = ends[:, chances > 0].transpose(2, 0, 1)
    state, action, way = np.indices(ends.shape).reshape(3, -1)
    return Listing(state, action, chances[chances > 0][way], ends.ravel(), np.empty(0), np.empty(0, bool))


def read_map(
    path: Path, slip: float | None = None, veer: float | None = None, step_fitness: float | None = None
) -> FiniteDomain:
    """The domain in a .toml file, whose keys are `map` and arguments of `from_map`. Those given here replace them."""
    text = path.read_text(encoding="utf-8-sig")
    known = ["map", "version", "slip", "veer", "step_fitness", "symbols", *inspect.signature(customise).parameters]
    known = [key for key in known if key not in ("domain", "events", "variables")]
    settings = {resolve_name("setting", key, known): value for key, value in tomllib.loads(text).items()}
    if (version := settings.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"It has format version {version!r}, and this fastcritic reads {FORMAT_VERSION}.")
    if "map" not in settings:
        raise InputError("It needs a map, above any [table]: map = ''' and then a line for each row of cells.")
    given = {"slip": slip, "veer": veer, "step_fitness": step_fitness}
    settings |= {key: value for key, value in given.items() if value is not None}
    opening = re.search(r"""^\s*["']?map["']?\s*=\s*["']+\n?""", text, re.MULTILINE | re.IGNORECASE)
    first_line = text.count("\n", 0, opening.end() if opening else 0) + 1
    return from_map(settings.pop("map"), first_line=first_line, **settings)
