"""Policy iteration, with each policy's values from a sparse LU factorisation."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from fastcritic.domains.finite.solvers.models import at_actions, head_for, look_ahead, mean_ahead, moves, term_sizes
from fastcritic.kernels.bellman import ROUNDING, SMALLEST, Backup, Model, relax

_TOP_PAYOFFS = 4  # the highest payoffs, each of which gets a first policy that makes for it
_PASSES = 8  # of Gauss-Seidel after each evaluation


def elimination_effort(model: Model) -> float:
    """About how many outcomes could be backed up in the time of `policy_iteration`: the cube of the number of states
    that separate the others. A state that very many lead to, as a fall back to the start does, counts only once."""
    source, target = moves(model)
    n_nodes = len(model.start) + 2
    links = sparse.csr_array((np.ones(len(source), bool), (source, target)), shape=(n_nodes, n_nodes))
    links = links + links.T
    ordinary = np.diff(links.indptr) <= max(10 * np.sqrt(n_nodes), 16)
    ordinary[-2:] = False
    links = links[ordinary][:, ordinary]
    width = float(n_nodes - ordinary.sum())
    if links.nnz:
        place = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
        first, second = links.nonzero()
        width += abs(place[first] - place[second]).max()
    return 2 * width**3


def policy_iteration(model: Model, backup: Backup, tolerance: float, values: NDArray[np.float64]) -> None:
    """Replace `values`, a first guess, by the optimal ones."""
    states = values[:-2]
    states[:] = np.max([_evaluate(model, backup, each) for each in _first_policies(model, backup, states)], axis=0)
    while model.payoff.shape[1] > 1:
        before = states.copy()
        if relax(model, backup.discount, np.argsort(-states, kind="stable"), _PASSES, tolerance, values):
            return
        policy = look_ahead(model, backup, states).argmax(axis=1)
        np.maximum(states, _evaluate(model, backup, policy), out=states)
        rounding = ROUNDING / (1 - backup.discount) * at_actions(term_sizes(model, backup, states), policy)
        if (states - before <= rounding + SMALLEST).all():
            return


def _first_policies(model: Model, backup: Backup, guess: NDArray[np.float64]) -> Iterator[NDArray[np.int64]]:
    """Policies to start from: the greedy one, and those that head for an ending or a high payoff.

    An improvement step carries a payoff only a few states back. These carry it along a whole chain at once.
    """
    yield look_ahead(model, backup, guess).argmax(axis=1)
    if model.payoff.shape[1] == 1:
        return
    ending = mean_ahead(model, backup._replace(discount=1.0), np.ones(len(guess))) < 1 - 1e-9
    top_payoffs = (model.payoff == payoff for payoff in np.unique(model.payoff)[::-1][:_TOP_PAYOFFS])
    for goals in (ending, *top_payoffs):
        if goals.any() and not goals.any(axis=1).all():
            yield head_for(model, goals, np.ones_like(goals))


def _evaluate(model: Model, backup: Backup, policy: NDArray[np.int64]) -> NDArray[np.float64]:
    """Solves v = r + gamma P v, with one more unknown for the value of a jump."""
    n_states, n_actions = model.payoff.shape
    chances = sparse.csr_array(
        (model.probability, model.successor, model.row_start), shape=(n_states * n_actions, n_states + 2)
    )
    onward = backup.discount * chances[np.arange(n_states) * n_actions + policy][:, :-1]
    onward = sparse.vstack([onward, sparse.csr_array(np.append(model.start, 0.0)[None])])
    system = (sparse.eye_array(n_states + 1) - onward).tocsc()
    # Pivots on the diagonal mix a state only with those that it leads to, so each keeps its own scale.
    factors = splu(system, diag_pivot_thresh=0.0, options={"SymmetricMode": True, "Equil": False})
    return factors.solve(np.append(at_actions(model.payoff, policy), 0.0))[:-1]
