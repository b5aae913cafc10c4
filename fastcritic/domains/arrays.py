"""A domain from NumPy or SciPy arrays."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic.domains.defaults import customise, new_domain
from fastcritic.domains.domain import Domain
from fastcritic.domains.tabulate import Listing, absorbed, check_size, start_chances, tabulate
from fastcritic.errors import InputError
from fastcritic.mdp import RowError

_FORMS = (
    "an array of shape (state, action, next state), a matrix of shape (state * action, next state), "
    "or a list of sparse (state, next state) matrices, one for each action"
)


def from_arrays(
    transitions: Any,
    fitness: Any,
    *,
    start: Any = 0,
    terminal: Any = None,
    states: Sequence[Hashable] = (),
    actions: Sequence[Any] = (),
    observation: Any = None,
    name: str = "arrays",
    **options: Any,
) -> Domain:
    """One environment. `combine` makes a weighted list of several.

    Args:
        transitions: Probabilities: an array (state, action, next state); a matrix (state * action, next state),
            dense or sparse; or a list of sparse (state, next state) matrices, one for each action.
        fitness: An array (state, action), flat or not, or in any form that `transitions` may take.
        start: A state's number, a list of numbers, or an array of floats with a chance for each state.
        terminal: The states that end an episode when entered, as numbers or a mask. By default, those that are
            never left and pay nothing.
        states, actions: Their names. By default, numbers.
        observation: For each state, the row of Q that the learner uses in it.
        options: Those that `fastcritic.domain` takes for any domain.
    """
    matrix = _as_matrix("transitions", transitions)
    n_rows, n_states = matrix.shape
    if not n_states or n_rows % n_states:
        raise InputError(f"transitions should be {_FORMS}; its {n_rows:,} rows do not fit {n_states:,} states.")
    n_actions = n_rows // n_states
    check_size(n_states, n_actions, matrix.nnz)
    states, actions = _names("states", states, n_states), _names("actions", actions, n_actions)
    row, next_state = np.repeat(np.arange(n_rows), np.diff(matrix.indptr)), matrix.indices.astype(np.int64)
    try:
        paid = _fitness_of(fitness, row, next_state, n_states, n_actions)
    except RowError as error:
        raise RowError(states[error.state], actions[error.action], error.complaint) from None
    listing = Listing(*np.divmod(row, n_actions), matrix.data, next_state, paid, np.empty(0, bool))
    ended = absorbed(listing, n_states) if terminal is None else _mask(terminal, n_states)[next_state]
    listing = listing._replace(terminated=ended)
    mdp = tabulate(listing, states, actions, _start(start, n_states), observation=observation)
    return customise(new_domain(name, [mdp], states=states, actions=actions), **options)


def _names(what: str, given: Any, count: int) -> Sequence[Any]:
    if len(given) not in (0, count):
        raise InputError(f"There are {count:,} {what}, but {len(given):,} names for them.")
    return (given.tolist() if isinstance(given, np.ndarray) else list(given)) or range(count)


def _numbers(name: str, values: Any) -> NDArray[np.float64]:
    try:
        return np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} should be a rectangular array of real numbers.") from None


def _is_by_action(values: Any) -> bool:
    return isinstance(values, list | tuple) and len(values) > 0 and all(map(sparse.issparse, values))


def _as_matrix(name: str, values: Any) -> sparse.csr_array:
    """(state * action, next state)."""
    if _is_by_action(values):
        if len({matrix.shape for matrix in values} | {values[0].shape[::-1]}) > 1:
            raise InputError(f"The matrices of {name} should be square and of one size.")
        return sparse.hstack([_as_matrix(name, matrix) for matrix in values]).reshape(-1, values[0].shape[0]).tocsr()
    values = values if sparse.issparse(values) else _numbers(name, values)
    if values.ndim == 3 and values.shape[0] == values.shape[2] > 0:
        values = values.reshape(-1, values.shape[2])
    if values.ndim != 2:
        hint = " If actions come first, swap the first two axes." * (values.ndim == 3)
        raise InputError(f"{name} should be {_FORMS}, but has shape {values.shape}.{hint}")
    try:
        if hasattr(values, "check_format"):  # SciPy does not look at the indices of a matrix when it is made
            values.check_format()
    except ValueError as error:
        raise _index_error(name, values, error) from None
    return sparse.csr_array(values, dtype=float)


def _index_error(name: str, matrix: Any, error: ValueError) -> InputError:
    n_rows, n_states = matrix.shape
    outside = np.flatnonzero((matrix.indices < 0) | (matrix.indices >= n_states))
    if matrix.format != "csr" or not len(outside):
        return InputError(f"{name} is not a valid sparse matrix: {error}.")
    row = int(np.searchsorted(matrix.indptr, outside[0], side="right")) - 1
    complaint = f"leads to state {matrix.indices[outside[0]]}, but the states are 0 to {n_states - 1}"
    return RowError(*divmod(row, max(1, n_rows // n_states)), complaint)


def _fitness_of(
    fitness: Any, row: NDArray[np.int64], next_state: NDArray[np.int64], n_states: int, n_actions: int
) -> NDArray[np.float64]:
    shape = None
    if not _is_by_action(fitness):
        fitness = fitness if sparse.issparse(fitness) else _numbers("fitness", fitness)
        shape = fitness.shape
    if shape in ((n_states, n_actions), (n_states * n_actions,)):
        return (fitness.toarray() if sparse.issparse(fitness) else fitness).reshape(-1)[row]
    matrix = None if shape is not None and len(shape) < 2 else _as_matrix("fitness", fitness)
    if matrix is None or matrix.shape != (n_states * n_actions, n_states):
        wanted = f"({n_states}, {n_actions}), by state and action, or that of transitions"
        raise InputError(f"fitness should have the shape {wanted}, not {shape or 'that of these matrices'}.")
    if len(wrong := np.flatnonzero(~np.isfinite(matrix.data))):
        at = int(np.searchsorted(matrix.indptr, wrong[0], side="right")) - 1
        raise RowError(*divmod(at, n_actions), f"pays the fitness {matrix.data[wrong[0]]}")
    return matrix[row, next_state] if len(row) else np.empty(0)


def _mask(terminal: Any, n_states: int) -> NDArray[np.bool_]:
    given = np.atleast_1d(list(terminal) if isinstance(terminal, set) else terminal)
    if given.dtype == bool and given.shape == (n_states,):
        return given
    if given.ndim > 1 or given.dtype == bool or not np.isin(given, np.arange(n_states)).all():
        raise InputError(f"terminal should be a mask of {n_states} states, or numbers from 0 to {n_states - 1}.")
    if len(given) == n_states > 1 and given.max() <= 1:
        raise InputError("terminal looks like a mask of 0s and 1s: make it an array of booleans.")
    return np.isin(np.arange(n_states), given)


def _start(start: Any, n_states: int) -> NDArray[np.float64]:
    if isinstance(start, dict | set):
        return start_chances(start, range(n_states))
    given = np.atleast_1d(start)
    if n_states == 2 and given.dtype.kind in "iu" and sorted(given.tolist()) == [0, 1]:
        raise InputError(f"start={given.tolist()} may mean two states or two chances: give chances, as floats.")
    if given.shape == (n_states,) and (given.dtype.kind in "fb" or len(np.unique(given)) < n_states):
        return given / (max(given.sum(), 1) if given.dtype == bool else 1)
    if given.ndim > 1 or given.dtype.kind not in "iu":
        raise InputError(
            f"start should be a state's number, a list of them, or a chance for each of {n_states} states."
        )
    return start_chances(given.tolist(), range(n_states))
