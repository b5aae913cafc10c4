"""A domain from NumPy or SciPy arrays."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.tabulate import Listing, absorbed, check_size, named_rows, start_chances, tabulate
from fastcritic.domains.loaders.axes import ArrayLayout, as_numbers, layout_of, refuse_bare_pairs
from fastcritic.domains.phrases import state_names


def from_arrays(
    transitions: Any,
    fitness: Any,
    *,
    axes: str | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    start: Any = None,
    terminal: Any = None,
    states: Sequence[Hashable] = (),
    actions: Sequence[Any] = (),
    observation: Any = None,
    name: str = "arrays",
    **options: Any,
) -> FiniteDomain:
    """A domain of one environment, from arrays. `combine` makes a weighted list of several.

    Args:
        transitions: Probabilities: an array of three dimensions; a list of (state, next state) matrices, one for each
            action; or a matrix (state * action, next state). Matrices may be sparse.
        fitness: An array (state, action), or in the form of `transitions`, or one number for each row of a matrix.
        axes: "state-action-next", "action-state-next" (pymdptoolbox) or "state-next-action" (MATLAB, R). By default,
            the one order that fits. An array that fits several, as different worlds, is refused.
        s_indices: The state of each row of a matrix, as in QuantEcon.
        a_indices: The action of each such row. By default a state's rows are its actions in order. An action that a
            state lacks repeats its first one.
        start: A state's number, a list of numbers, or an array of floats with a chance for each state. By default, 0.
        terminal: The states that end an episode when entered, as numbers or a mask. By default, those that are
            never left and pay nothing.
        states: The states' names. By default, numbers.
        actions: The actions' names. By default, numbers.
        observation: For each state, the row of Q that the learner uses in it.
        name: What results call the domain.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    transitions = as_numbers("transitions", transitions, axes)
    layout = layout_of(transitions, axes, s_indices, a_indices, len(actions))
    is_guess = axes is None and layout.axes is not None
    has_named_actions = len(actions) > 0
    states, actions = _names("states", states, layout.n_states), _names("actions", actions, layout.n_actions)
    where = functools.partial(layout.where, is_guess)
    with named_rows(states, actions, where):
        listing = _listing(layout, transitions, fitness, axes)
    if is_guess and not has_named_actions:
        refuse_bare_pairs(transitions, fitness, layout)
    _refuse_names("start", start, states)
    _refuse_names("terminal", terminal, states)
    ended = absorbed(listing, len(states)) if terminal is None else _mask(terminal, len(states))[listing.next_state]
    chances = _start(0 if start is None else start, len(states))
    settings: dict[str, Any] = {"observation": observation, "stand_ins": layout.stand_ins}
    mdp = tabulate(listing._replace(terminated=ended), states, actions, chances, where=where, **settings)
    _refuse_other_orders(layout, listing, transitions, fitness)
    inferred = {"start": str(states[0])} if start is None else {}
    if terminal is None:
        inferred["terminal states"] = state_names(states, listing.next_state[ended])
    if is_guess:
        inferred["axes"] = str(layout.axes)
    if layout.stand_ins is not None:
        lacking = np.flatnonzero(layout.stand_ins) // len(actions)
        inferred["missing actions"] = f"repeat the first action in {state_names(states, lacking)}"
    return customise(new_domain(name, [mdp], inferred=inferred, states=states, actions=actions), **options)


def _refuse_other_orders(layout: ArrayLayout, listing: Listing, transitions: Any, fitness: Any) -> None:
    """Refuse arrays whose order of axes was guessed, if another order fits and gives another world."""
    for other in layout.other_orders:
        if not all(map(np.array_equal, listing, _listing(layout._replace(axes=other), transitions, fitness, None))):
            ways = " or ".join(f"axes={order!r}" for order in (layout.axes, *layout.other_orders))
            raise InputError(f"The axes of transitions fit several orders, which are different worlds. Give {ways}.")


def _listing(layout: ArrayLayout, transitions: Any, fitness: Any, axes: str | None) -> Listing:
    """The outcomes in the arrays, with no step marked as terminal yet."""
    matrix = layout.matrix("transitions", transitions)
    check_size(layout.n_states, layout.n_actions, matrix.nnz)
    row, next_state = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices.astype(np.int64)
    paid = layout.fitness(fitness, axes, row, next_state)
    return Listing(*np.divmod(row, layout.n_actions), matrix.data, next_state, paid, np.empty(0, bool))


def _names(what: str, given: Any, count: int) -> Sequence[Any]:
    if len(given) not in (0, count):
        raise InputError(f"There are {count:,} {what}, but {len(given):,} names for them.")
    return (given.tolist() if isinstance(given, np.ndarray) else list(given)) or range(count)


def _refuse_names(what: str, given: Any, states: Sequence[Any]) -> None:
    """Refuse a number that may mean two states, where states are named by other numbers than their own."""
    numbers = np.ravel(list(given) if isinstance(given, dict | set) else given)
    if isinstance(states, range) or numbers.dtype.kind not in "iu":
        return
    if what == "start" and len(numbers) == len(states) and numbers.sum() == 1:  # these are chances
        return
    names = set(states)
    for number in numbers.tolist():
        if number in names and 0 <= number < len(states) and states[number] != number:
            raise InputError(
                f"In {what}, {number} may be the state of that name, or state {states[number]}, which has that number. "
                f"Give {'a chance, as a float,' if what == 'start' else 'True or False'} for each state."
            )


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
        raise InputError(f"start should be a state's number, a list of them, or a chance for each of {n_states}.")
    return start_chances(given.tolist(), range(n_states))
