"""Where a domain's states lie on a map, which way its actions lead, and which of a cell's states to draw."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError, resolve_name, suggest
from fastcritic.domains import MDP, FiniteDomain, distinct_rows
from fastcritic.domains.grid import MOVES, Cell, Grid

States: TypeAlias = Mapping[str, Any] | Callable[[Any], bool] | ArrayLike | None
Flags = NDArray[np.bool_]

_COORDINATES = (("row", "column"), ("row", "col"), ("y", "x"))
_UNNAMED = (("state_0", "state_1"), ("state_0_0", "state_0_1"))  # a tuple's first parts, if steps are short in them
_HEADINGS = ("direction", "heading", "facing")  # a policy's arrows show these, so they need no slice
_UP, _DOWN = ("up", "north", "n"), ("down", "south", "s")
_MOST_CELLS, _MOST_GOALS = 2_000_000, 4
_layouts: WeakKeyDictionary[FiniteDomain, "Layout | None"] = WeakKeyDictionary()


class Layout(NamedTuple):
    """A domain's map.

    Attributes:
        grid: Its size and walls.
        cells: The (row, column) of each state, or -1 for one that has no place.
        names: The variables down and across it.
        levels: Their values at each row and each column.
        landmarks: For each environment, the names of some cells.
        moves: The (down, right) of each action that always leads one way, by the action's number.
    """

    grid: Grid
    cells: NDArray[np.int64]
    names: tuple[str, str]
    levels: tuple[NDArray[Any], NDArray[Any]]
    landmarks: Sequence[Mapping[Cell, str]]
    moves: Mapping[int, tuple[int, int]]

    def directions(self, mdp: MDP) -> NDArray[np.int64]:
        """The (down, right) that each (state, action) leads in, or 0 where it is no move."""
        found = _likeliest_moves(self.cells, mdp)
        for action, move in self.moves.items():
            found[:, action] = move
        return found

    def turns(self, domain: FiniteDomain, mdp: MDP) -> set[int]:
        """The actions that always change the agent's heading, and never its cell."""
        own, found = mdp.possible & ~mdp.ends_episode, set[int]()
        for heading in (domain.variables[name] for name in _HEADINGS if name in domain.variables):
            stays = (self.cells[mdp.state] == self.cells[mdp.next_state]).all(axis=1)
            turned = stays & (heading[mdp.state] != heading[mdp.next_state])
            found |= set(mdp.action[own].tolist()) - set(mdp.action[own & ~turned].tolist())
        return found


def find_layout(domain: FiniteDomain) -> Layout | None:
    """The domain's own grid, or else that of its variables row and column, or x and y. None if it has neither."""
    if domain not in _layouts:
        _layouts[domain] = _own_layout(domain) or _layout_of_variables(domain)
    return _layouts[domain]


def layout_of(domain: FiniteDomain, environment: int = 0) -> Layout:
    """As `find_layout`. A domain that has no map, or that lacks this environment, is refused."""
    if (layout := find_layout(domain)) is None:
        advice = "Name two of its state variables row and column, or x and y."
        raise InputError(f"{domain.name} does not lie on a grid, so it has no map. {advice}")
    domain.check_environment(environment)
    return layout


def _own_layout(domain: FiniteDomain) -> Layout | None:
    if not (own := domain.grid):
        return None
    moves = {at: MOVES[name] for at, name in enumerate(domain.actions) if name in MOVES}
    levels = np.arange(own.grid.shape[0]), np.arange(own.grid.shape[1])
    return Layout(own.grid, np.array(own.cell_of_state), ("row", "column"), levels, own.landmarks, moves)


def _layout_of_variables(domain: FiniteDomain) -> Layout | None:
    numeric = {name.lower(): name for name, values in domain.variables.items() if values.dtype.kind in "if"}
    for pair in (*_COORDINATES, *_UNNAMED):
        if numeric.keys() >= set(pair) and (layout := _placed(domain, (numeric[pair[0]], numeric[pair[1]]))):
            if pair in _UNNAMED and not _has_short_steps(layout.cells, domain.environments[0]):
                continue
            return _upright(domain, layout, rises=pair[0] == "y")
    return None


def _placed(domain: FiniteDomain, names: tuple[str, str], flipped: bool = False) -> Layout | None:
    """The map with one variable down it, or if `flipped` up it, and another across. A cell with no state is a wall."""
    values = np.array([domain.variables[name] for name in names], float)
    placed = np.isfinite(values).all(axis=0)
    levels = [_levels(np.unique(each[placed])) for each in values]
    if not 1 < len(levels[0]) * len(levels[1]) <= _MOST_CELLS:
        return None
    cells = np.column_stack([np.searchsorted(*each) for each in zip(levels, values, strict=True)])
    if flipped:
        cells[:, 0], levels[0] = len(levels[0]) - 1 - cells[:, 0], levels[0][::-1]
    cells[~placed] = -1
    empty = np.ones((len(levels[0]), len(levels[1])), bool)
    empty[tuple(cells[placed].T)] = False
    grid = Grid((len(levels[0]), len(levels[1])), frozenset(Cell(*cell) for cell in np.argwhere(empty).tolist()))
    landmarks = [_landmarks(cells, mdp) for mdp in domain.environments]
    return Layout(grid, cells, names, (levels[0], levels[1]), landmarks, _usual_moves(cells, domain.environments[0]))


def _levels(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """With the whole numbers that lie between whole ones, unless these come in strides: such a gap is a wall."""
    are_neighbours = len(values) > 1 and (values == values.round()).all() and np.diff(values).min() == 1
    return np.arange(values[0], values[-1] + 1) if are_neighbours and np.ptp(values) < 4 * len(values) else values


def _upright(domain: FiniteDomain, layout: Layout, rises: bool) -> Layout | None:
    """The layout turned so that an action called up leads up. Without one, y rises and rows fall."""
    names = layout.names
    for action, (down, right) in layout.moves.items():
        if sign := (domain.actions[action].lower() in _UP) - (domain.actions[action].lower() in _DOWN):
            names, rises = (names[::-1], sign * right > 0) if not down else (names, sign * down > 0)
            break
    return _placed(domain, names, rises) if rises or names != layout.names else layout


def _landmarks(cells: NDArray[np.int64], mdp: MDP) -> dict[Cell, str]:
    """The cells where episodes start, and those where they end with a prize."""
    won = mdp.next_state[mdp.possible & mdp.terminated & (mdp.fitness > 0) & (mdp.next_state >= 0)]
    goals = np.unique(cells[won], axis=0)
    marked = {"start": cells[mdp.start > 0], "goal": goals if len(goals) <= _MOST_GOALS else goals[:0]}
    return {Cell(*cell): name for name, own in marked.items() for cell in own.tolist() if cell[0] >= 0}


def _shifts(cells: NDArray[np.int64], mdp: MDP) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The outcomes that change cell, and by how many rows and columns."""
    here, there = cells[mdp.state], cells[mdp.next_state]
    moved = mdp.possible & (mdp.next_state >= 0) & (here[:, 0] >= 0) & (there[:, 0] >= 0) & (here != there).any(axis=1)
    return np.flatnonzero(moved), (there - here)[moved]


def _has_short_steps(cells: NDArray[np.int64], mdp: MDP) -> bool:
    _, shifts = _shifts(cells, mdp)
    return bool(shifts.any(axis=0).all() and (abs(shifts).max(axis=1) == 1).mean() > 0.9)


def _likeliest_moves(cells: NDArray[np.int64], mdp: MDP) -> NDArray[np.int64]:
    """(state, action, 2): the way in which the mean step leads, to the nearest of eight."""
    moved, shifts = _shifts(cells, mdp)
    mean = np.zeros((mdp.n_states * mdp.n_actions, 2))
    np.add.at(mean, mdp.row[moved], np.sign(shifts) * mdp.probability[moved, None])
    return _nearest_way(mean).reshape(mdp.n_states, mdp.n_actions, 2)


def _nearest_way(shifts: NDArray[np.float64]) -> NDArray[np.int64]:
    return (np.sign(shifts) * (abs(shifts) > np.maximum(abs(shifts).max(axis=-1, keepdims=True) / 2, 1e-9))).astype(int)


def _usual_moves(cells: NDArray[np.int64], mdp: MDP) -> dict[int, tuple[int, int]]:
    ways = _likeliest_moves(cells, mdp)
    means = ways.sum(axis=0) / np.maximum(ways.any(axis=2).sum(axis=0), 1)[:, None]
    steady = np.flatnonzero(abs(means).max(axis=1) > 0.7).tolist()
    return {action: tuple(_nearest_way(means[action]).tolist()) for action in steady}


def slice_mask(domain: FiniteDomain, values: Mapping[str, Any], environment: int | None = None) -> Flags:
    """The states whose variables have these values, which may be written as text. A slice of none is refused."""
    mask = np.ones(len(domain.states), bool)
    for given, value in values.items():
        name = resolve_name("state variable", given, domain.variables)
        levels, level = np.unique(domain.variables[name], return_inverse=True)
        texts = [_text(each) for each in levels.tolist()]
        if (wanted := _text(value, levels.dtype.kind)) not in texts:
            raise InputError(f"{name} is never {value!r}. {suggest(wanted, texts)}")
        mask &= level == texts.index(wanted)
    worlds = domain.environments if environment is None else [domain.environments[environment]]
    if not any((mask & mdp.reachable).any() for mdp in worlds):
        raise InputError(f"No state that can be reached has {slice_text(values)}: fix fewer variables.")
    return mask


def _text(value: Any, kind: str = "") -> str:
    """A variable's value as text. With the `kind` of its array, other spellings of a truth or a number are mended."""
    if kind == "b":
        return {"1": "true", "yes": "true", "0": "false", "no": "false"}.get(text := str(value).lower(), text)
    if kind in ("i", "f"):
        try:
            value = float(value)
        except (TypeError, ValueError):
            return str(value)
    return (
        str(value).lower() if isinstance(value, bool) else f"{value:.10g}" if isinstance(value, float) else str(value)
    )


def slice_text(values: Mapping[str, Any]) -> str:
    """A slice in words."""
    return ", ".join(f"{name} = {_text(value)}" for name, value in values.items())


def chosen_states(domain: FiniteDomain, environment: int, states: States) -> Flags:
    """Those of `states` that can be reached in an environment, and that have a place on the map."""
    chosen = (layout_of(domain, environment).cells[:, 0] >= 0) & domain.environments[environment].reachable
    if isinstance(states, Mapping):
        return chosen & slice_mask(domain, states, environment)
    if states is None:
        return chosen
    mask = [bool(states(state)) for state in domain.states] if callable(states) else states
    if np.shape(mask) != chosen.shape:
        raise InputError(f"states should have shape {chosen.shape}, not {np.shape(mask)}.")
    return chosen & (np.asarray(mask) != 0)


def slices_of(domain: FiniteDomain, chosen: Flags, weights: NDArray[np.float64], most: int) -> list[dict[str, Any]]:
    """The slices with most weight, among some states. Each fixes as few variables as leave one state to a cell."""
    layout, states = layout_of(domain), np.flatnonzero(chosen)
    if not len(states):
        return [{}]
    columns = {name: np.unique(values[states], return_inverse=True)[1] for name, values in domain.variables.items()}
    free = [*layout.cells[states].T, *(columns[name] for name in _HEADINGS if name in columns)]
    needed = [name for name in columns if name not in (*layout.names, *_HEADINGS)]

    def count(names: Sequence[str]) -> int:
        return len(distinct_rows(*free, *(columns[name] for name in names))[0])

    whole = count(needed)
    for name in needed.copy():
        if count([other for other in needed if other != name]) == whole:
            needed.remove(name)
    examples, part = distinct_rows(np.zeros(len(states), bool), *(columns[name] for name in needed))
    heaviest = np.argsort(-np.bincount(part, weights[states]), kind="stable")[:most]
    return [{name: domain.variables[name][states[at]].item() for name in needed} for at in examples[heaviest]]
