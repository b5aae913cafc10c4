"""Seeded random problems, which nothing was tuned on."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

import fastcritic as fc


def random_maze(seed: int, rooms: int = 7, goals: int = 4, steps: int = 10_000) -> fc.FiniteDomain:
    """A spanning tree of rooms x rooms cells with a few more gaps. In each lifetime one of `goals` cells pays."""
    random, number = np.random.default_rng(seed), np.arange(rooms**2).reshape(rooms, rooms)
    ends = np.hstack([[number[:, :-1].ravel(), number[:, 1:].ravel()], [number[:-1].ravel(), number[1:].ravel()]])
    tree = minimum_spanning_tree(
        sparse.coo_array((1 + random.random(ends.shape[1]), tuple(ends)), (rooms**2,) * 2).tocsr()
    )
    opened = np.hstack([tree.nonzero(), ends[:, random.random(ends.shape[1]) < 0.1]])
    cells = np.full((2 * rooms - 1,) * 2, "#")
    cells[::2, ::2] = "."
    cells[(opened // rooms).sum(axis=0), (opened % rooms).sum(axis=0)] = "."
    marked = 2 * np.array(np.divmod(random.choice(rooms**2, goals + 1, replace=False), rooms))
    cells[tuple(marked)] = ["S"] + ["?"] * goals
    return fc.from_map("\n".join(map("".join, cells)), name=f"maze {seed}", slip=0.1, steps=steps)


def random_mdp(
    seed: int, n_states: int = 60, n_actions: int = 4, scale: float = 1.0, steps: int = 5000
) -> fc.FiniteDomain:
    """Each action leads to three random states, and pays (a normal draw - 1) * `scale`: dense and mostly negative."""
    random, rows = np.random.default_rng(seed), n_states * n_actions
    entries = (
        random.dirichlet(np.ones(3), rows).ravel(),
        random.integers(n_states, size=3 * rows),
        3 * np.arange(rows + 1),
    )
    fitness = scale * (random.normal(size=(n_states, n_actions)) - 1)
    return fc.from_arrays(sparse.csr_array(entries, (rows, n_states)), fitness, name=f"random MDP {seed}", steps=steps)
