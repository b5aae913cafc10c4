"""What the solvers share: an environment's `Model`, one step of looking ahead in it, and the ways through it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.mdp import MDP
from fastcritic.kernels.bellman import Backup, Model, back_up, measure_distances

QUICK = 2e8  # outcomes backed up in a few tenths of a second
EPISODE = Backup(discount=1.0, restarts=0.0, jumps=0.0, inertia=0.0)
LIFE = Backup(discount=1.0, restarts=1.0, jumps=1.0, inertia=0.0)


def model_of(mdp: MDP, payoffs: NDArray[np.float64] | None) -> Model:
    """The model of `mdp`, paying `payoffs` for each outcome if they are given, and otherwise fitness."""
    return mdp.model if payoffs is None else mdp.model._replace(payoff=mdp.expected(payoffs))


def blank_values(model: Model) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Zeroed state values and action values. The kernels keep two more state values: of a jump, and of an ending."""
    return np.zeros(len(model.start) + 2), np.zeros(model.payoff.shape)


def passes_at_once(model: Model) -> int:
    """How many passes to make between tests for convergence, which are also the chances for Ctrl-C."""
    return int(np.clip(1e7 / len(model.probability), 1, 50))


def look_ahead(model: Model, backup: Backup, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The action values, of shape (state, action), after one Bellman backup of the state `values`."""
    scratch, q = blank_values(model)
    scratch[:-2] = values
    back_up(model, backup, 1, scratch, q)
    return q


def mean_ahead(model: Model, backup: Backup, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """As `look_ahead`, with no payoff."""
    return look_ahead(model._replace(payoff=np.zeros(model.payoff.shape)), backup, values)


def term_sizes(model: Model, backup: Backup, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the sizes of the terms in `look_ahead`. Errors are judged against it, state by state, so that a
    huge payoff in one place blurs no other."""
    return look_ahead(model._replace(payoff=abs(model.payoff)), backup, abs(values))


def at_actions(table: NDArray[Any], actions: NDArray[np.int64]) -> NDArray[Any]:
    """Each state's entry of a (state, action) table."""
    return table[np.arange(len(table)), actions]


def moves(model: Model) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The source and the target of each outcome, and then of a step from node n_states, where jumps lead, to each
    start state. Node n_states + 1 is the end of an episode."""
    n_states, n_actions = model.payoff.shape
    starts = np.flatnonzero(model.start)
    source = np.repeat(np.arange(n_states + 1), np.append(np.diff(model.row_start[::n_actions]), len(starts)))
    return source, np.append(model.successor, starts)


def strong_components(source: NDArray[Any], target: NDArray[Any], n_nodes: int) -> tuple[int, NDArray[np.int32]]:
    """The number of strongly connected parts of a graph with these edges, and each node's part."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    edges = source.astype(np.int32), target.astype(np.int32)  # csgraph works on 32-bit indices
    graph = sparse.csr_array((np.ones(len(source)), edges), shape=(n_nodes, n_nodes))
    graph.sum_duplicates()  # SciPy 1.13.0 keeps them, and csgraph then never returns
    return connected_components(graph, connection="strong")


def steps_to(model: Model, targets: NDArray[np.bool_], allowed: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """For each state, the fewest steps to one of `targets`, or -1. `allowed` flags the (state, action) pairs to use."""
    source, target = moves(model)
    n_nodes = len(model.start) + 2
    chance = model.probability if allowed is None else model.probability * np.repeat(allowed, np.diff(model.row_start))
    order = np.argsort(target, kind="stable")
    backwards = Model(
        row_start=np.append(0, np.cumsum(np.bincount(target, minlength=n_nodes))),
        probability=np.append(chance, model.start[model.start > 0])[order],
        successor=source[order],
        payoff=np.zeros((n_nodes, 1)),
        start=np.append(targets, [0.0, 0.0]),
    )
    distance = np.empty(n_nodes, np.int64)
    measure_distances(backwards, distance, np.zeros(n_nodes + 1, np.int64))
    return distance[:-2]


def head_for(model: Model, goals: NDArray[np.bool_], allowed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """A policy of `allowed` actions that makes for the nearest of the (state, action) pairs `goals`."""
    distance = steps_to(model, goals.sum(axis=1) > 0, allowed)
    far = float(len(distance))
    nearness = mean_ahead(model, LIFE._replace(restarts=0.0), np.where(distance < 0, 0.0, far - distance))
    return np.where(allowed, nearness + 2 * far * goals, -1.0).argmax(axis=1)
