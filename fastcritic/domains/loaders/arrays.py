"""A domain from NumPy or SciPy arrays."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP, RESTART, RowError
from fastcritic.domains.finite.tabulate import Listing, absorbed, check_size, named_rows, start_chances, tabulate
from fastcritic.domains.loaders.axes import (
    BY_STATE,
    SUCCESSORS,
    ArrayLayout,
    as_numbers,
    layout_of,
    refuse_bare_pairs,
    resolve_axes,
)
from fastcritic.domains.phrases import state_names


def from_arrays(
    transitions: Any,
    fitness: Any,
    *,
    axes: str | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    legal: Any = None,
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
            action; or a matrix (state * action, next state). Matrices may be sparse. Or integers (state, action): the
            next state, or -1 for the end of the episode.
        fitness: An array (state, action), or in the form of `transitions`, or one number for each row of a matrix or
            for each state that is left. An action that pays -inf is illegal.
        axes: "state-action-next" (or "quantecon"), "action-state-next" ("pymdptoolbox"), "state-next-action" ("matlab",
            "r"), or for integers "state-action". By default, the one order that fits. An array that fits several, as
            different worlds, is refused.
        s_indices: The state of each row of a matrix, as in QuantEcon.
        a_indices: The action of each such row. By default a state's rows are its actions in order. An action that a
            state lacks is illegal there.
        legal: Of shape (state, action): whether the state has that action.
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
    axes, inferred = resolve_axes(axes), dict[str, str]()
    if s_indices is None and a_indices is None and _are_successors(transitions, fitness, axes):
        listing, layout = _successor_listing(transitions, fitness)
    else:
        transitions = as_numbers("transitions", transitions, axes)
        layout, listing = layout_of(transitions, axes, s_indices, a_indices, len(actions)), None
    is_guess, has_named_actions = axes is None and layout.axes is not None, len(actions) > 0
    states, actions = _names("states", states, layout.n_states), _names("actions", actions, layout.n_actions)
    where = functools.partial(layout.where, is_guess and listing is None)
    if listing is None:
        with named_rows(states, actions, where):
            listing = _listing(layout, transitions, fitness, axes)
        if is_guess and not has_named_actions:
            refuse_bare_pairs(transitions, fitness, layout)
    _refuse_names("start", start, states)
    _refuse_names("terminal", terminal, states)
    kept = _legal_part(listing, legal, layout)
    ended = absorbed(kept, len(states)) if terminal is None else _mask(terminal, len(states))[kept.next_state]
    ended, chances = ended & (kept.next_state != RESTART), _start(0 if start is None else start, len(states))
    kept = kept._replace(terminated=ended | (kept.next_state == RESTART))
    mdp = tabulate(kept, states, actions, chances, where=where, observation=observation)
    if layout.axes:
        with named_rows(states, actions, where):
            _refuse_empty_rows(mdp, listing, layout, fitness, legal)
    _refuse_other_orders(layout, listing, transitions, fitness)
    inferred |= {"start": str(states[0])} if start is None else {}
    inferred |= {"terminal states": state_names(states, kept.next_state[ended])} if terminal is None else {}
    inferred |= {"axes": str(layout.axes)} if is_guess else {}
    return customise(new_domain(name, [mdp], inferred=inferred, states=states, actions=actions), **options)


def from_solver(model: Any, **options: Any) -> FiniteDomain:
    """The domain of a QuantEcon `DiscreteDP`, or of a pymdptoolbox solver. Its discount becomes the learner's."""
    if hasattr(model, "beta") and hasattr(model, "Q"):
        layout = (
            {"axes": BY_STATE}
            if model.s_indices is None
            else {"s_indices": model.s_indices, "a_indices": model.a_indices}
        )
        return customise(from_arrays(model.Q, model.R, **layout, **options), agent={"gamma": float(model.beta)})
    if not all(hasattr(model, name) for name in ("P", "R", "discount")):
        raise InputError(f"A {type(model).__name__} holds no whole model: pass its arrays to from_arrays.")
    fitness = np.array([np.ravel(each) for each in model.R]).T
    domain = from_arrays(list(map(sparse.csr_array, model.P)), fitness, **options)
    return customise(domain, agent={"gamma": float(model.discount)})


def _are_successors(transitions: Any, fitness: Any, axes: str | None) -> bool:
    if axes is not None or not isinstance(transitions, np.ndarray | list | tuple):
        return axes == SUCCESSORS
    first = transitions[0] if np.iterable(transitions) and len(transitions) else 0
    if (
        sparse.issparse(first)
        or np.ndim(first) != 1
        or (values := as_numbers("transitions", transitions, None)).ndim != 2
    ):
        return False
    if not values.size or (values != values.round()).any():
        return False
    if not (((values == 0) | (values == 1)).all() and (values.sum(axis=1) == 1).all()):
        return np.asarray(transitions).dtype.kind in "iu" or values.max() > 1 or values.min() < 0
    if (
        np.asarray(transitions).dtype.kind in "iu"
        and getattr(as_numbers("fitness", fitness, None), "shape", None) == values.shape
        and len(values) > 1
    ):
        raise InputError(f"transitions may hold chances or next states. Give axes={BY_STATE!r} or {SUCCESSORS!r}.")
    return False


def _successor_listing(transitions: Any, fitness: Any) -> tuple[Listing, ArrayLayout]:
    ahead, paid = as_numbers("transitions", transitions, SUCCESSORS), as_numbers("fitness", fitness, SUCCESSORS)
    if np.ndim(ahead) != 2 or np.shape(paid) not in (ahead.shape, ahead.shape[:1]):
        raise InputError("With next states as transitions, they and fitness should have the shape (state, action).")
    if not (fine := (ahead == ahead.round()) & (ahead >= RESTART) & (ahead < len(ahead))).all():
        state, action = np.argwhere(~fine)[0]
        raise RowError(
            state,
            action,
            f"leads to {ahead[state, action]:g}, not to a state from 0 to {len(ahead) - 1}, or to -1 for the end",
        )
    state, action = np.indices(ahead.shape).reshape(2, -1)
    paid = np.broadcast_to(paid.reshape(len(ahead), -1), ahead.shape).ravel()
    listing = Listing(
        state, action, np.ones(ahead.size), ahead.ravel().astype(np.int64), paid, np.zeros(ahead.size, bool)
    )
    return listing, ArrayLayout(len(ahead), ahead.shape[1], SUCCESSORS, None)


def _legal_part(listing: Listing, legal: Any, layout: ArrayLayout) -> Listing:
    """Without the actions that `legal` rules out, or that pay -inf."""
    shape = layout.n_states, layout.n_actions
    if legal is not None and (np.shape(legal) != shape or not np.isin(legal, (0, 1)).all()):
        raise InputError(f"legal should hold True or False for each state and action, in the shape {shape}.")
    allowed, barred = np.ones(shape, bool) if legal is None else np.array(legal, bool), listing.fitness == -np.inf
    allowed[listing.state[barred], listing.action[barred]] = False
    return (
        listing
        if allowed.all()
        else Listing._make(column[allowed[listing.state, listing.action]] for column in listing)
    )


def _refuse_empty_rows(mdp: MDP, listing: Listing, layout: ArrayLayout, fitness: Any, legal: Any) -> None:
    """In full arrays, a row of zeros may be a slip. It makes an action illegal only if `legal` or -inf says so."""
    empty = ~mdp.legal_actions & mdp.reachable[:, None] & (True if legal is None else np.asarray(legal, bool))
    empty[listing.state, listing.action] = False
    row = np.flatnonzero(empty)
    if len(row) and len(unexplained := row[layout.fitness(fitness, layout.axes, row, np.zeros_like(row)) > -np.inf]):
        complaint = "has no outcome. If it is illegal, say so with legal=, or with a fitness of -inf"
        raise RowError(*divmod(int(unexplained[0]), mdp.n_actions), complaint)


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
    return Listing(*np.divmod(row, layout.n_actions), matrix.data, next_state, paid, np.zeros(len(row), bool))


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
