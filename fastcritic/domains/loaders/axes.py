"""Where a user's arrays keep each state, action and next state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.domains.finite.mdp import RowError
from fastcritic.domains.finite.tabulate import check_size

BY_STATE, BY_ACTION, ACTION_LAST = "state-action-next", "action-state-next", "state-next-action"
_TRANSPOSES = {BY_STATE: (0, 1, 2), BY_ACTION: (1, 0, 2), ACTION_LAST: (0, 2, 1)}
SUCCESSORS = "state-action"  # whole numbers: the next state, or -1 for the end of the episode
_PACKAGES = {"quantecon": BY_STATE, "pymdptoolbox": BY_ACTION, "matlab": ACTION_LAST, "r": ACTION_LAST}
_FORMS = (
    "an array of shape (state, action, next state), (action, state, next state) or (state, next state, action); "
    "a list of (state, next state) matrices, one for each action; a matrix of shape (state * action, next state); "
    "or the next states, as integers of shape (state, action)"
)
_PAIRS = "If the actions differ by state, give the state of each row as s_indices, and its action as a_indices."
_NEAR = 1e-3  # a sum this close to 1 speaks for an order of the axes, even if it is then refused


class ArrayLayout(NamedTuple):
    """The sizes of a user's arrays, and where they keep each state and action."""

    n_states: int
    n_actions: int
    axes: str | None  # None for pairs that are given by their indices
    rows: NDArray[np.int64] | None  # (state, action): its row in a matrix or a flat array, or -1; None if unknown
    other_orders: tuple[str, ...] = ()  # the other orders of the axes that fit

    def matrix(self, name: str, values: Any) -> sparse.csr_array:
        """A matrix of shape (state * action, next state), from what `as_numbers` returns."""
        n_states, n_actions = self.n_states, self.n_actions
        if isinstance(values, list):
            if [each.shape for each in values] != [(n_states, n_states)] * n_actions:
                raise InputError(f"{name} should be {n_actions} square matrices of one size, ({n_states}, {n_states}).")
            stacked = sparse.vstack([_of_action(name, each, action) for action, each in enumerate(values)], "csr")
            stacked.sum_duplicates()
            return stacked[_row_numbers(n_states, n_actions, BY_ACTION).ravel()]
        if values.ndim == 3 and self.axes:
            cube = values.transpose(_TRANSPOSES[self.axes])
            if cube.shape == (n_states, n_actions, n_states):
                return sparse.csr_array(cube.reshape(-1, n_states))
        if (rows := self.rows) is None or values.shape != (self._n_rows, n_states):
            wanted = f"({n_states}, {n_actions}), by state and action," if self.axes else f"({self._n_rows},),"
            raise InputError(
                f"{name} should have the shape {wanted} ({n_states},) or that of transitions, not {values.shape}."
            )
        matrix = _checked(name, values, lambda row: np.argwhere(rows == row)[0].tolist())
        if self.axes == BY_STATE:
            return matrix
        return sparse.vstack([matrix, sparse.csr_array((1, n_states))], "csr")[rows.ravel()]  # row -1 is empty

    def where(self, is_guess: bool, state: int, action: int) -> str:
        """For a message, the row that a state and an action were read from, or the order of axes that was guessed."""
        if self.axes is None and self.rows is not None and self.rows[state, action] >= 0:
            return f" (row {self.rows[state, action]} of the pairs)"
        if is_guess and (self.axes != BY_STATE or self.n_states == self.n_actions):
            return f" (read as {self.axes}; for another order, give axes)"
        return ""

    @property
    def _n_rows(self) -> int | None:
        return None if self.rows is None else int(self.rows.max()) + 1

    def fitness(self, given: Any, axes: str | None, row: NDArray[np.int64], ahead: NDArray[np.int64]) -> NDArray[Any]:
        """What each outcome pays, by its `row` and the state `ahead`. `given` and `axes` are the user's."""
        values = as_numbers("fitness", given, axes)
        shape = None if isinstance(values, list) else values.shape
        if self.axes == BY_ACTION and _holds_arrays(given) and shape == (self.n_actions, self.n_states):
            return values.T.reshape(-1)[row]
        if self.axes and shape == (self.n_states, self.n_actions):
            return _dense(values).reshape(-1)[row]
        if self.rows is not None and shape == (self._n_rows,):
            return _dense(values)[self.rows.ravel()[row]]
        if shape == (self.n_states,):
            return _dense(values)[row // self.n_actions]
        matrix = self.matrix("fitness", values)
        if len(wrong := np.flatnonzero(~(matrix.data < np.inf))):
            complaint = f"pays the fitness {matrix.data[wrong[0]]}"
            raise RowError(*divmod(_row_of(matrix, wrong[0]), self.n_actions), complaint)
        return matrix[row, ahead] if len(row) else np.empty(0)


def as_numbers(name: str, values: Any, axes: str | None) -> Any:
    """A user's values as an array of floats, a sparse matrix, or a list of matrices, one for each action."""
    if sparse.issparse(values):
        return values
    if isinstance(values, np.ndarray) and values.dtype == object and 1 in (values.ndim, *values.shape[:2]):
        values = list(values.ravel())  # as pymdptoolbox and MATLAB keep a matrix for each action
    if isinstance(values, list | tuple) and (
        any(map(sparse.issparse, values)) or (axes is None and any(map(_is_square_array, values)))
    ):
        return [each if sparse.issparse(each) else _floats(name, each) for each in values]
    return _floats(name, values)


def resolve_axes(axes: str | None) -> str | None:
    """The order that a user's `axes` means, which may be a package's name."""
    name = None if axes is None else resolve_name("axes", axes, [*_TRANSPOSES, SUCCESSORS, *_PACKAGES])
    return _PACKAGES.get(name or "", name)


def layout_of(values: Any, axes: str | None, s_indices: Any, a_indices: Any, n_named: int) -> ArrayLayout:
    """The layout of transitions from `as_numbers`. The other arguments, and `n_named` actions, are `from_arrays`'s."""
    if s_indices is None and a_indices is None:
        return _layout_of_axes(values, axes)
    if s_indices is None or axes is not None:
        raise InputError("For a matrix of pairs, give s_indices, with or without a_indices, and no axes.")
    return _layout_of_pairs(values, s_indices, a_indices, n_named)


def _layout_of_axes(values: Any, axes: str | None) -> ArrayLayout:
    """The layout of transitions in which every state has every action."""
    if isinstance(values, list):
        if axes not in (None, BY_ACTION):
            raise InputError(f"A list of sparse matrices holds one for each action, so its axes are {BY_ACTION}.")
        return _of_cube(max(max(each.shape, default=0) for each in values), len(values), BY_ACTION)
    if values.ndim == 3 and values.size:
        return _layout_of_cube(values, axes)
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(f"transitions should be {_FORMS}, but has shape {values.shape}.")
    n_rows, n_states = values.shape
    if axes == ACTION_LAST:
        raise InputError(f"The axes {axes} need an array of three dimensions, but transitions is a matrix.")
    if n_rows % n_states:
        raise InputError(f"The {n_rows:,} rows of transitions do not fit {n_states:,} states. {_PAIRS}")
    n_actions, axes = n_rows // n_states, axes or BY_STATE
    check_size(n_states, n_actions, 0)
    return ArrayLayout(n_states, n_actions, axes, _row_numbers(n_states, n_actions, axes))


def _layout_of_cube(cube: NDArray[np.float64], axes: str | None) -> ArrayLayout:
    readings = {order: cube.transpose(_TRANSPOSES[order]) for order in ([axes] if axes else _TRANSPOSES)}
    sums = {order: each.sum(axis=2) for order, each in readings.items() if each.shape[0] == each.shape[2]}
    if not sums:
        wanted = f"have the axes {axes}" if axes else f"be {_FORMS}"
        raise InputError(f"transitions should {wanted}, but has shape {cube.shape}.")
    whole = {order: abs(each - 1) <= _NEAR for order, each in sums.items()}
    best = max(whole, key=lambda order: whole[order].sum())  # if none fits, a fault is named in the nearest
    # A state that cannot be reached needs no outcomes, so empty rows do not rule an order out.
    other_orders = tuple(order for order in sums if order != best and (whole[order] | (sums[order] == 0)).all())
    n_states, n_actions = sums[best].shape
    return _of_cube(n_states, n_actions, best)._replace(other_orders=other_orders)


def _of_cube(n_states: int, n_actions: int, axes: str) -> ArrayLayout:
    """The layout of three axes. In an unusual order it has no `rows`, as a flat array might run either way."""
    check_size(n_states, n_actions, 0)
    is_plain = axes == BY_STATE or 1 in (n_states, n_actions)
    return ArrayLayout(n_states, n_actions, axes, _row_numbers(n_states, n_actions, BY_STATE) if is_plain else None)


def _layout_of_pairs(values: Any, s_indices: Any, a_indices: Any, n_named: int) -> ArrayLayout:
    """A matrix with a row for each pair of a state and an action that it has. `n_named` actions have names."""
    if isinstance(values, list) or values.ndim != 2 or 0 in values.shape:
        raise InputError("With s_indices, transitions should be a matrix of shape (pair, next state).")
    n_rows, n_states = values.shape
    state = _indices("s_indices", s_indices, n_rows, n_states)
    if a_indices is None:
        order, action = np.argsort(state, kind="stable"), np.empty_like(state)
        action[order] = np.arange(n_rows) - np.searchsorted(state[order], state[order])
    else:
        action = _indices("a_indices", a_indices, n_rows, n_named or 2**31)
    n_actions = max(int(action.max()) + 1, n_named)
    check_size(n_states, n_actions, 0)
    rows = np.full((n_states, n_actions), -1)
    rows[state, action] = np.arange(n_rows)
    if len(twice := np.flatnonzero(rows[state, action] != np.arange(n_rows))):
        raise InputError(f"s_indices and a_indices give state {state[twice[0]]}, action {action[twice[0]]} twice.")
    return ArrayLayout(n_states, n_actions, None, rows)


def refuse_bare_pairs(transitions: Any, fitness: Any, layout: ArrayLayout) -> None:
    """Refuse a matrix with flat fitness, in which nothing shows that every state has the same number of rows."""
    dimensions = [getattr(each, "ndim", None) for each in (transitions, as_numbers("fitness", fitness, None))]
    if dimensions == [2, 1] and layout.n_actions > 1:
        raise InputError(
            f"The rows of transitions may be {layout.n_actions} actions in each state, or other pairs. If every state "
            f"has them all, give axes={BY_STATE!r} or {BY_ACTION!r}, or the names of the actions. {_PAIRS}"
        )


def _indices(name: str, given: Any, n_rows: int, limit: int) -> NDArray[np.int64]:
    values = _floats(name, given)
    if values.shape != (n_rows,):
        raise InputError(f"{name} should have an entry for each of the {n_rows:,} rows, not shape {values.shape}.")
    if len(wrong := np.flatnonzero(~((values >= 0) & (values < limit) & (values == np.floor(values))))):
        wanted = f"whole numbers from 0 to {limit - 1}"
        raise InputError(f"{name} should hold {wanted}, but entry {wrong[0]} is {values[wrong[0]]:g}.")
    return values.astype(np.int64)


def _row_numbers(n_states: int, n_actions: int, axes: str) -> NDArray[np.int64]:
    return np.arange(n_states * n_actions).reshape((n_states, n_actions), order="C" if axes == BY_STATE else "F")


def _floats(name: str, values: Any) -> NDArray[np.float64]:
    try:
        return np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} should be a rectangular array of real numbers.") from None


def _dense(values: Any) -> NDArray[Any]:
    return values.toarray() if sparse.issparse(values) else values


def _is_square_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[0] == values.shape[1]


def _holds_arrays(values: Any) -> bool:
    return isinstance(values, list | tuple) and any(isinstance(each, np.ndarray) for each in values)


def _row_of(matrix: Any, entry: Any) -> int:
    return int(np.searchsorted(matrix.indptr, entry, side="right")) - 1


def _of_action(name: str, matrix: Any, action: int) -> sparse.csr_array:
    return _checked(name, matrix, lambda state: [state, action])


def _checked(name: str, matrix: Any, pair_of: Callable[[int], list[int]]) -> sparse.csr_array:
    try:
        if hasattr(matrix, "check_format"):  # SciPy does not look at the indices of a matrix when it is made
            matrix.check_format()
    except ValueError as error:
        n_states = matrix.shape[1]
        outside = np.flatnonzero((matrix.indices < 0) | (matrix.indices >= n_states))
        if matrix.format != "csr" or not len(outside):
            raise InputError(f"{name} is not a valid sparse matrix: {error}.") from None
        state, action = pair_of(_row_of(matrix, outside[0]))
        complaint = f"leads to state {matrix.indices[outside[0]]}, but the states are 0 to {n_states - 1}"
        raise RowError(state, action, complaint) from None
    return sparse.csr_array(matrix, dtype=float)
