"""A domain's map, bare or with visits, values, a policy or rewards on it.

A domain has a map if it lies on a grid, or if its state variables include row and column, or x and y.
Several states may share a cell. `states` chooses among them: the values of named variables, such as
`{"thirsty": True}`; a mask; or a test of a state. States that cannot be reached in the environment are always left
out, and a cell with none left is hatched.
"""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, SymLogNorm
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains import CriticLike, DomainLike, FiniteDomain, critic_rewards, fixed_critic, load_domain
from fastcritic.domains.grid import MOVES
from fastcritic.plot.layout import Layout, States, chosen_states, layout_of, slice_mask, slice_text, slices_of
from fastcritic.plot.style import as_text, linear_reach, styled

_WALL = "#333333"
_HALO = [withStroke(linewidth=2, foreground="white")]
_TIED = 1e-9  # of the largest value
_WIDEST_WITH_WORDS = 20  # cells. On a wider map a name is cut to its first letter
_MOST_NAMED_TIES = 2  # more are as a rule actions that were never tried
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_ARROW = np.array([0.38, 0.18 + 0.13j, 0.18 + 0.04j, 0.04j, -0.04j, 0.18 - 0.04j, 0.18 - 0.13j])  # as x + iy
_SIDE = np.array([0, 0.5 + 0.5j, 0.5 - 0.5j])


def _shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if np.shape(values) != shape:
        raise InputError(f"{name} should have shape {shape}, not {np.shape(values)}.")
    return np.asarray(values, float)


def _by_cell(
    domain: FiniteDomain, values: NDArray[np.float64], environment: int, states: States, add: bool = False
) -> NDArray[np.float64]:
    """The mean or the sum of `values` over each cell's chosen states, by (row, column). NaN where it has none."""
    layout, chosen = layout_of(domain, environment), chosen_states(domain, environment, states)
    cells = tuple(layout.cells[chosen].T)
    sums, counts = np.zeros((2, *layout.grid.shape))
    np.add.at(sums, cells, values[chosen])
    np.add.at(counts, cells, 1)
    return np.where(counts > 0, sums if add else sums / np.maximum(counts, 1), np.nan)


def _squares(cells: Any) -> Any:
    """The corners of some (row, column) cells."""
    return np.reshape(list(cells), (-1, 1, 2))[..., ::-1] + _SQUARE


def _turned(shape: NDArray[np.complex128], row: int, column: int, down: int, right: int) -> NDArray[np.float64]:
    """The corners of a shape that points to the right, when it is put in a cell and turned."""
    corners = complex(column, row) + shape * complex(right, down) / abs(complex(right, down))
    return np.column_stack([corners.real, corners.imag])


def _write(axes: Axes, layout: Layout, x: float, y: float, names: list[str], **font: Any) -> None:
    """Put names in a cell, as far as there is room."""
    is_wide = max(layout.grid.shape) > _WIDEST_WITH_WORDS
    text = "".join(name[:1] for name in names) if is_wide else "\n".join(names[:2]) + ("…" if names[2:] else "")
    size = 5 if is_wide else 6 if max(layout.grid.shape) > 10 else 7
    axes.text(x, y, as_text(text), ha="center", size=size, path_effects=_HALO, zorder=5, in_layout=False, **font)


def _frame(axes: Axes, layout: Layout) -> None:
    rows, columns = layout.grid.shape
    if max(rows, columns) <= 40:
        axes.hlines(np.arange(rows) - 0.5, -0.5, columns - 0.5, color="#cccccc", linewidth=0.4, zorder=2)
        axes.vlines(np.arange(columns) - 0.5, -0.5, rows - 0.5, color="#cccccc", linewidth=0.4, zorder=2)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal")
    for axis, name, levels in zip((axes.yaxis, axes.xaxis), layout.names, layout.levels, strict=True):
        texts = {at: f"{level:.4g}" for at, level in enumerate(levels)}
        axis.set_label_text(as_text(name))
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axis.set_major_formatter(FuncFormatter(lambda at, _, texts=texts: texts.get(at, "")))
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=_WALL, linewidth=2)


def _note(axes: Axes, text: str) -> None:
    """Add a remark under the map."""
    axes.set_xlabel(f"{axes.get_xlabel()}\n{textwrap.fill(text, 46)}", size="small")


def grid_map(domain: DomainLike, axes: Axes | None = None, *, environment: int = 0, states: States = None) -> Axes:
    """Draw the walls and the landmarks of one environment.

    Args:
        domain: A domain that has a map, or anything that `fastcritic.domain` takes for one.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count, as this module describes. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    layout, axes = layout_of(domain, environment), styled(axes)
    landmarks = layout.landmarks[environment]
    occupied = np.isfinite(_by_cell(domain, np.ones(len(domain.states)), environment, states))
    empty = _squares(cell for cell in layout.grid.cells if not occupied[cell] and cell not in landmarks)
    axes.add_collection(PolyCollection(empty, facecolor="white", edgecolor="#bbbbbb", hatch="////", linewidth=0))
    axes.add_collection(PolyCollection(_squares(sorted(layout.grid.blocked)), color=_WALL, linewidth=0.3, zorder=3))
    between = [(np.add(*pair)[::-1] / 2, np.subtract(*pair) / 2) for pair in sorted(layout.grid.thin_walls)]
    walls = [(middle - along, middle + along) for middle, along in between]
    axes.add_collection(LineCollection(walls, color=_WALL, linewidth=3, capstyle="projecting", zorder=3))

    crowded = sum(name == "start" for name in landmarks.values()) > 3  # a room full of labels would hide the values
    for (row, column), name in landmarks.items():
        if name == "goal":
            axes.plot(column, row, "*", color="#F0E442", markeredgecolor="black", markersize=13, zorder=5)
        elif name != "start" or not crowded:
            _write(axes, layout, column, row - 0.45, [name], va="top", weight="bold")
    _frame(axes, layout)
    return axes


def _paint(axes: Axes, shapes: Any, values: NDArray[np.float64], label: str, log: bool = False) -> None:
    """Colour the shapes, and add a colour bar. Values of both signs are white at 0, and so is 0 on a log scale."""
    known = values[np.isfinite(values)]
    signed = not log and known.min(initial=0) < 0 < known.max(initial=0)
    scale = LogNorm() if log and (known > 0).any() else CenteredNorm() if signed else Normalize()
    if signed and (reach := linear_reach(known)):
        scale = SymLogNorm(
            max(reach, 10 ** np.floor(np.log10(abs(known).max()) - 2)), vmin=-abs(known).max(), vmax=abs(known).max()
        )
    elif not signed and not log and len(known) and np.ptp(known) <= _TIED * abs(known).max():
        scale = Normalize(min(known[0], 0), max(known[0], 0) if known[0] else 1)  # or rounding would get the colours
    painted = PolyCollection(shapes, cmap="RdBu" if signed else "viridis", norm=scale, edgecolor="face", linewidth=0.2)
    painted.set_array(values)
    axes.add_collection(painted, autolim=False)
    bar = axes.figure.colorbar(painted, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(as_text(label), size="small")
    bar.ax.tick_params(labelsize="small")
    if type(scale) in (Normalize, CenteredNorm):
        bar.locator = MaxNLocator(4)
        bar.formatter = FuncFormatter(lambda value, _: f"{value:z.6g}".replace("-", "\N{MINUS SIGN}"))


def _paint_cells(axes: Axes, cells: NDArray[np.float64], label: str, log: bool) -> Axes:
    known = np.isfinite(cells)
    _paint(axes, _squares(np.argwhere(known)), cells[known], label, log)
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
        domain: A domain that has a map, or anything that `fastcritic.domain` takes for one.
        values: One for each state.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count, as this module describes. By default, all.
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
        domain: A domain that has a map, or anything that `fastcritic.domain` takes for one.
        visits: A count for each state, or a row of them for each lifetime.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count, as this module describes. By default, all.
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

    A move is an arrow, and any other action is its name. Moves that tie are all shown, unless every action ties.
    Where several of `states` share a cell, the largest slice of them is drawn, and named under the map.

    Args:
        domain: A domain that has a map, or anything that `fastcritic.domain` takes for one.
        q: Action values, by (state, action) or by (observation, action).
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count, as this module describes. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    chosen, mdp = chosen_states(domain, environment, states), domain.environments[environment]
    table = np.asarray(q, float)
    if table.shape != (len(domain.states), len(domain.actions)):
        table = _shaped("q", table, domain.q_shape)[mdp.observation]
    table = np.where(mdp.legal_actions, table, -np.inf)
    [part] = slices_of(domain, chosen, 1 + mdp.start, 1)
    chosen &= slice_mask(domain, part)
    top = table.max(axis=1)
    axes = value_map(domain, top, axes, environment=environment, states=chosen, label="best value")
    best = (table >= (top - _TIED * abs(top))[:, None]) & chosen[:, None] & mdp.legal_actions
    best[(best == mdp.legal_actions).all(axis=1) & (best.sum(axis=1) > 1)] = False
    _actions(axes, domain, environment, best)
    if part:
        _note(axes, as_text(slice_text(part), 120))
    return axes


def _actions(axes: Axes, domain: FiniteDomain, environment: int, flags: NDArray[np.bool_]) -> None:
    """Draw the flagged (state, action) pairs. A turn on the spot is left out where an arrow shows what it is for."""
    layout, mdp = layout_of(domain), domain.environments[environment]
    ways, (states, actions) = layout.directions(mdp), np.nonzero(flags)
    moves = ways[states, actions].any(axis=1)
    arrows = np.unique(np.column_stack([layout.cells[states], ways[states, actions]])[moves], axis=0).tolist()
    look: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "zorder": 4, "label": "_arrows"}
    edge = 0.5 if max(layout.grid.shape) <= _WIDEST_WITH_WORDS else 0.15
    axes.add_collection(PolyCollection([_turned(_ARROW, *each) for each in arrows], linewidth=edge, **look))
    turns = layout.turns(domain, mdp)
    names: dict[tuple[int, ...], dict[str, None]] = {}
    for state, action in zip(states[~moves].tolist(), actions[~moves].tolist(), strict=True):
        if action not in turns and flags[state].sum() <= _MOST_NAMED_TIES:
            names.setdefault(tuple(layout.cells[state]), {})[domain.actions[action]] = None
    with_arrows = {(row, column) for row, column, _, _ in arrows}
    for (row, column), own in names.items():
        shift, side = (0.47, "bottom") if (row, column) in with_arrows else (0, "center")
        _write(axes, layout, column, row + shift, list(own), va=side)


def _action_shape(row: int, column: int, part: int, n_others: int) -> NDArray[np.float64]:
    """A part of a cell: a triangle for each of the four moves, and then the wedges of a disc for the other actions."""
    if part < len(MOVES):
        return _turned(_SIDE, row, column, *list(MOVES.values())[part])
    angles = np.pi / 2 + 2 * np.pi * (part - len(MOVES) + np.linspace(0, 1, 24 // n_others + 2)) / n_others
    return _turned(np.append(0, 0.22 * np.exp(1j * angles)), row, column, 0, 1)


def reward_map(
    domain: DomainLike, critic: CriticLike, axes: Axes | None = None, *, environment: int = 0, states: States = None
) -> Axes:
    """Draw a critic's mean reward for each action: a move's is the triangle on that side, and the others share a disc.

    Args:
        domain: A domain that has a map, or anything that `fastcritic.domain` takes for one.
        critic: A name, a file or a results folder, a `Critic`, weights by name, or a vector of weights.
        axes: Where to draw. By default, on a new figure.
        environment: The index of the environment to draw.
        states: Which of the states that share a cell to count, as this module describes. By default, all.

    Returns:
        The axes.
    """
    domain = load_domain(domain)
    features, rewards = critic_rewards(domain, fixed_critic(domain, critic))
    axes = grid_map(domain, axes, environment=environment, states=states)
    layout, mdp = layout_of(domain), domain.environments[environment]
    state, action = np.nonzero(chosen_states(domain, environment, states)[:, None] & mdp.legal_actions)
    is_side = (layout.directions(mdp)[state, action][:, None] == np.array(list(MOVES.values()))).all(axis=2)
    others = np.unique(action[~is_side.any(axis=1)])
    part = np.where(is_side.any(axis=1), is_side.argmax(axis=1), len(MOVES) + np.searchsorted(others, action))
    entries, entry = np.unique(np.column_stack([part, layout.cells[state]]), axis=0, return_inverse=True)
    paid = mdp.expected(rewards[features.kinds[environment]])[state, action]
    shapes = [_action_shape(row, column, part, len(others)) for part, row, column in entries.tolist()]
    _paint(axes, shapes, np.bincount(entry.ravel(), paid) / np.bincount(entry.ravel()), "mean reward")
    if len(others):
        names = ", ".join(domain.actions[each] for each in others)
        _note(axes, f"discs, clockwise from the bottom: {as_text(names, 100)}")
    return axes
