"""What a domain's layout says about its states: how far apart they are, and which are doors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from fastcritic._support.errors import require_memory
from fastcritic.domains import MDP, FiniteDomain
from fastcritic.domains.grid import Cell, Grid

_REACH = 6.2  # cells; beyond it, 1 less the Gaussian is 1 in float64
_SUREST = 1 - 1e-9


def steps_between(mdp: MDP, sources: NDArray[Any]) -> NDArray[np.float64]:
    """For each state, the fewest steps from or to the nearest source, within an episode."""
    moves = mdp.possible & ~mdp.ends_episode
    pairs = mdp.state[moves], mdp.next_state[moves]
    graph = sparse.csr_matrix((np.ones(moves.sum()), pairs), shape=(mdp.n_states,) * 2)
    return dijkstra(graph, directed=False, indices=sources, unweighted=True, min_only=True)


def similarity(domain: FiniteDomain) -> sparse.csr_array:
    """(state, state): a Gaussian of the distance on the grid. Off a grid, a state is similar to itself alone."""
    if domain.grid is None:
        return sparse.eye_array(len(domain.states), format="csr") * _SUREST
    tree = KDTree(domain.grid.cell_of_state)
    require_memory(60 * tree.count_neighbors(tree, _REACH), "The similarity of nearby states")
    pairs = tree.sparse_distance_matrix(tree, _REACH, output_type="ndarray")
    return sparse.csr_array((np.minimum(np.exp(-(pairs["v"] ** 2)), _SUREST), (pairs["i"], pairs["j"])))


def doors(grid: Grid) -> list[Cell]:
    """The cells that fill a gap in a wall. A gap in a thin wall has a cell on either side."""

    def opens(cell: Cell, move: str) -> bool:
        return grid.neighbour(cell, move) != cell

    found = []
    for along, across in ((("up", "down"), ("left", "right")), (("left", "right"), ("up", "down"))):
        for cell in grid.cells:
            beside = [grid.neighbour(cell, side) for side in across if opens(cell, side)]
            if not beside and all(opens(cell, move) for move in along):
                found.append(cell)
            for move in along if grid.thin_walls and beside else ():
                if opens(cell, move) and not any(opens(side, move) for side in beside):
                    found.append(cell)
    return found
