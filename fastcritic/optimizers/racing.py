"""Successive halving (Jamieson and Talwalkar 2016): more lifetimes for fewer candidates."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic.optimizers.search import Milestone, Search, mean_score
from fastcritic.optimizers.space import Candidate

_CUT = 4


def rounds(
    search: Search,
    candidates: Sequence[Any],
    budget: int,
    finalists: int = _CUT,
    fitness: Callable[[Sequence[Any], range], NDArray[np.float64]] | None = None,
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
    """The indices of the candidates that ran in each round, best first, and their scores.

    A round spends half of the budget that is left and keeps a quarter of the candidates. The last, of at most
    `finalists`, spends all of it. Survivors have all lived the same lifetimes. Ties go to the earlier candidate.
    `fitness` stands in for the search's own, for candidates of another kind.
    """
    alive, lived = np.arange(len(candidates)), np.empty((len(candidates), 0))
    while len(alive) <= budget:
        last = len(alive) <= finalists
        indices = search.fresh(search.sample_size(budget / (1 if last else 2) / len(alive)))
        budget -= len(alive) * len(indices)
        lived = np.hstack(
            [lived, (fitness or search.fitness)([candidates[index] for index in alive.tolist()], indices)]
        )
        scores = mean_score(lived)
        order = np.lexsort((alive, -scores))
        yield alive[order], scores[order]
        if last:
            return
        kept = order[: max(2, min(max(-(-len(alive) // _CUT), finalists // 2), budget // 2))]
        alive, lived = alive[kept], lived[kept]


def race(search: Search, candidates: Sequence[Candidate], budget: int, stage: str) -> Iterator[Milestone]:
    """The leader after each round."""
    for ranked, scores in rounds(search, candidates, budget):
        yield Milestone(candidates[ranked[0]], scores[0], stage)
