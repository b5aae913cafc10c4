"""A domain's grid, bare or with visits, values, a policy or rewards on it.

Several states may share a cell. `states` chooses among them: a mask, or a test such as `lambda state: state.thirsty`.
States that cannot be reached in the environment are always left out, and a cell with none left is hatched.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, SymLogNorm
from matplotlib.patches import Patch, Polygon, Rectangle, Wedge
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains import CriticLike, DomainLike, FiniteDomain, critic_rewards, fixed_critic, load_domain
from fastcritic.domains.grid import MOVES, GridMap
from fastcritic.plot.style import as_text, linear_reach, styled

States: TypeAlias = Callable[[Any], bool] | ArrayLike | None

_WALL = "#333333"
_HALO = [withStroke(linewidth=2, foreground="white")]
_TIED = 1e-9  # of the largest value


def _layout(domain: FiniteDomain, environment: int) -> GridMap:
    """The domain's grid. A domain that has none, or that lacks this environment, is refused."""
    if domain.grid is None:
        raise InputError(f"{domain.name} does not lie on a grid, so it has no map.")
    domain.check_environment(environment)
    return domain.grid


def _shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if np.shape(values) != shape:
        raise InputError(f"{name} should have shape {shape}, not {np.shape(values)}.")
    return np.asarray(values, float)


def _by_cell(
    domain: FiniteDomain, values: NDArray[np.float64], environment: int, states: States, add: bool = False
) -> NDArray[np.float64]:
    """The mean or the sum of `values` over each cell's chosen states, by (row, column). NaN where it has none."""
    layout, chosen = _layout(domain, environment), domain.environments[environment].reachable
    if states is not None:
        mask = [bool(states(state)) for state in domain.states] if callable(states) else states
        chosen = chosen & (_shaped("states", mask, chosen.shape) != 0)
    cells = tuple(np.array(layout.cell_of_state)[chosen].T)
    sums, counts = np.zeros((2, *layout.grid.shape, *values.shape[1:]))
    np.add.at(sums, cells, values[chosen])
    np.add.at(counts, cells, 1)
    return np.where(counts > 0, sums if add else sums / np.maximum(counts, 1), np.nan)


def _square(row: int, column: int) -> Rectangle:
    return Rectangle((column - 0.5, row - 0.5), 1, 1)


def grid_map(domain: DomainLike, axes: Axes | None = None, *, environment: int = 0, states: States = None) -> Axes:
    """Draw the walls and the landmarks of one environment.

    Args:
        domain: A domain that lies on a grid, or anything that `fastcritic.domain` takes for one.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count: a mask, or a test of a state. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    layout, axes = _layout(domain, environment), styled(axes)
    (rows, columns), landmarks = layout.grid.shape, layout.landmarks[environment]
    occupied = np.isfinite(_by_cell(domain, np.ones(len(domain.states)), environment, states))
    empty = [_square(*cell) for cell in layout.grid.cells if not occupied[cell] and cell not in landmarks]
    axes.add_collection(PatchCollection(empty, facecolor="white", edgecolor="#bbbbbb", hatch="////", linewidth=0))
    axes.add_collection(PatchCollection([_square(*cell) for cell in layout.grid.blocked], color=_WALL, zorder=3))
    between = [(np.add(*pair)[::-1] / 2, np.subtract(*pair) / 2) for pair in layout.grid.thin_walls]
    walls = [(middle - along, middle + along) for middle, along in between]
    axes.add_collection(LineCollection(walls, color=_WALL, linewidth=3, capstyle="projecting", zorder=3))

    crowded = sum(name == "start" for name in landmarks.values()) > 3  # a room full of labels would hide the values
    font: dict[str, Any] = {"ha": "center", "va": "top", "size": "small", "weight": "bold", "path_effects": _HALO}
    for (row, column), name in landmarks.items():
        if name == "goal":
            axes.plot(column, row, "*", color="#F0E442", markeredgecolor="black", markersize=13, zorder=5)
        elif name != "start" or not crowded:
            axes.text(column, row - 0.45, as_text(name), zorder=5, **font)
    if max(rows, columns) <= 40:
        axes.hlines(np.arange(rows) - 0.5, -0.5, columns - 0.5, color="#cccccc", linewidth=0.4, zorder=2)
        axes.vlines(np.arange(columns) - 0.5, -0.5, rows - 0.5, color="#cccccc", linewidth=0.4, zorder=2)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal", xlabel="column", ylabel="row")
    axes.locator_params(integer=True)
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=_WALL, linewidth=2)
    return axes


def _paint(axes: Axes, patches: list[Patch], values: NDArray[np.float64], label: str, log: bool = False) -> None:
    """Colour the patches, and add a colour bar. Values of both signs are white at 0, and so is 0 on a log scale."""
    known = values[np.isfinite(values)]
    signed = not log and known.min(initial=0) < 0 < known.max(initial=0)
    scale = LogNorm() if log and (known > 0).any() else CenteredNorm() if signed else Normalize()
    if signed and (reach := linear_reach(known)):
        scale = SymLogNorm(reach, vmin=-abs(known).max(), vmax=abs(known).max())
    painted = PatchCollection(patches, cmap="RdBu" if signed else "viridis", norm=scale, linewidth=0)
    painted.set_array(values)
    axes.add_collection(painted, autolim=False)
    axes.figure.colorbar(painted, cax=axes.inset_axes((1.03, 0, 0.035, 1)), label=as_text(label))


def _paint_cells(axes: Axes, cells: NDArray[np.float64], label: str, log: bool) -> Axes:
    known = np.isfinite(cells)
    _paint(axes, [_square(*cell) for cell in np.argwhere(known)], cells[known], label, log)
    return axes


def value_map(
    domain: DomainLike,
    values: ArrayLike,
    axes: Axes | None = None,
    *,
    environment: int = 0,
    states: States = None,
    label: str = "value",
) -> Axes:
    """Colour each cell by the mean of any value over its states.

    Args:
        domain: A domain that lies on a grid, or anything that `fastcritic.domain` takes for one.
        values: One for each state.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count: a mask, or a test of a state. By default, all.
        label: That of the colour bar.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    cells = _by_cell(domain, _shaped("values", values, (len(domain.states),)), environment, states)
    return _paint_cells(grid_map(domain, axes, environment=environment, states=states), cells, label, log=False)


def visit_map(
    domain: DomainLike,
    visits: ArrayLike,
    axes: Axes | None = None,
    *,
    environment: int = 0,
    states: States = None,
    log: bool = False,
) -> Axes:
    """Colour each cell by its share of all steps.

    Args:
        domain: A domain that lies on a grid, or anything that `fastcritic.domain` takes for one.
        visits: A count for each state, or a row of them for each lifetime.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count: a mask, or a test of a state. By default, all.
        log: Whether the colours have a log scale.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    counts = _shaped("visits", np.atleast_2d(np.asarray(visits)).sum(axis=0), (len(domain.states),))
    cells = _by_cell(domain, counts / (counts.sum() or 1), environment, states, add=True)
    return _paint_cells(grid_map(domain, axes, environment=environment, states=states), cells, "share of steps", log)


def policy_map(
    domain: DomainLike, q: ArrayLike, axes: Axes | None = None, *, environment: int = 0, states: States = None
) -> Axes:
    """Draw the greedy actions on a map of their values.

    A move is an arrow, and any other action is its name. Ties are all shown, unless every action ties.

    Args:
        domain: A domain that lies on a grid, or anything that `fastcritic.domain` takes for one.
        q: Action values, by (state, action) or by (observation, action).
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count: a mask, or a test of a state. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    _layout(domain, environment)
    table = np.asarray(q, float)
    if table.shape != (len(domain.states), len(domain.actions)):
        table = _shaped("q", table, domain.q_shape)[domain.environments[environment].observation]
    axes = value_map(domain, table.max(axis=1), axes, environment=environment, states=states, label="best value")
    cells = _by_cell(domain, table, environment, states)
    top = cells.max(axis=2, keepdims=True)
    best = cells >= top - _TIED * abs(top)
    best &= ~best.all(axis=2, keepdims=True)
    look: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "linewidth": 0.5, "zorder": 4}
    for row, column in np.argwhere(best.any(axis=2)):
        chosen = [domain.actions[action] for action in np.flatnonzero(best[row, column]).tolist()]
        for down, right in (MOVES[name] for name in chosen if name in MOVES):
            axes.arrow(column, row, 0.18 * right, 0.18 * down, width=0.08, head_width=0.26, head_length=0.2, **look)
        if others := "\n".join(as_text(name) for name in chosen if name not in MOVES):
            axes.text(column, row, others, ha="center", va="center", size="x-small", path_effects=_HALO, zorder=5)
    return axes


def _action_patch(row: int, column: int, action: str, others: list[str]) -> Patch:
    """An action's part of a cell: a triangle for a move, or a wedge of the disc that the `others` share."""
    if action in others:
        turn = 360 / len(others)
        start = 90 + turn * others.index(action)
        return Wedge((column, row), 0.2, start, start + turn)
    down, right = np.multiply(MOVES[action], 0.5)
    edge = np.array([column + right, row + down])
    return Polygon([(column, row), edge + np.array([down, right]), edge - np.array([down, right])])


def reward_map(
    domain: DomainLike, critic: CriticLike, axes: Axes | None = None, *, environment: int = 0, states: States = None
) -> Axes:
    """Draw a critic's mean reward for each action: a move's is the triangle on that side, and the others share a disc.

    Args:
        domain: A domain that lies on a grid, or anything that `fastcritic.domain` takes for one.
        critic: A name, a file or a results folder, a `Critic`, weights by name, or a vector of weights.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count: a mask, or a test of a state. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    features, rewards = critic_rewards(domain, fixed_critic(domain, critic))
    axes = grid_map(domain, axes, environment=environment, states=states)
    expected = domain.environments[environment].expected(rewards[features.kinds[environment]])
    cells = _by_cell(domain, expected, environment, states)
    others = [name for name in domain.actions if name not in MOVES]
    entries = sorted(np.argwhere(np.isfinite(cells)), key=lambda entry: domain.actions[entry[2]] in others)
    patches = [_action_patch(row, column, domain.actions[action], others) for row, column, action in entries]
    _paint(axes, patches, np.array([cells[tuple(entry)] for entry in entries]), "mean reward")
    if others:
        axes.set_xlabel(f"column (discs, clockwise from the bottom: {as_text(', '.join(others))})")
    return axes
