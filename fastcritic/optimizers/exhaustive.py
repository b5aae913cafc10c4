"""Search of a discretised space of rewards (Singh, Lewis and Barto 2009)."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Count
from fastcritic.optimizers.racing import race
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import ALL_WEIGHTS, Space, Vector

# In units: for a weight that is paid only with fitness, for any other, for a signal, and for an entry of the initial Q.
PAID_LEVELS = (0.0, 0.05, 0.1, 0.2, 0.5, 1.0)
UNPAID_LEVELS = (-1.0, -0.5, -0.2, -0.1, -0.05, -0.02, -0.01, -0.005, 0.0, 0.01)
_SIGNAL_LEVELS = (-0.1, -0.01, 0.0, 0.01, 0.1, 1.0)
_TABLE_LEVELS = (-0.1, 0.0, 0.1)
_SETTING_MOVES = (-0.5, 0.0, 0.5)  # in powers of ten
_FEWEST_LIFETIMES = 4  # a candidate

_Levels = Annotated[
    tuple[float, ...],
    BeforeValidator(lambda levels: levels.split(",") if isinstance(levels, str) else levels),
    Field(min_length=1),
]


class Exhaustive(Method):
    """Tries a grid of rewards: by successive halving with `race`, and otherwise each on as many lifetimes."""

    name: ClassVar[str] = "exhaustive"
    rewards: Count = 3240  # the most to try; a larger grid is sampled
    levels: dict[str, _Levels] = {}  # noqa: RUF012 (by the weight's name)
    race: bool = True

    @field_validator("levels", mode="before")
    @classmethod
    def _one_list_is_for_all(cls, levels: Any) -> Any:
        return levels if isinstance(levels, dict) else {ALL_WEIGHTS: levels}

    def default_budget(self, search: Search) -> int:
        space = search.space()
        size = min(self.rewards, _grid_size(self._axes(space))) * len(_SETTING_MOVES) ** len(space.tuned)
        return max(min(super().default_budget(search), 1000 * size), _FEWEST_LIFETIMES * size)

    def run(self, search: Search) -> Iterator[Milestone]:
        space = search.space()
        moves = np.array(list(itertools.product(_SETTING_MOVES, repeat=len(space.tuned))))
        wanted = min(self.rewards, search.left // _FEWEST_LIFETIMES // len(moves))
        if not wanted:
            least = _FEWEST_LIFETIMES * len(moves)
            raise InputError(f"A budget of {search.left:,} lifetimes is too small: one reward takes {least}.")
        require_memory(24 * wanted * len(moves) * space.size, f"A grid of {wanted:,} rewards")
        points = _points(self._axes(space), wanted, search.random)
        vectors = np.tile(space.start, (len(points) * len(moves), 1))
        vectors[:, : space.table.stop] = np.repeat(points, len(moves), axis=0)
        settings = np.tile(space.encode(space.start), (len(moves), 1))
        settings[:, space.settings] += moves
        vectors[:, space.settings] = np.tile(space.decode(settings)[:, space.settings], (len(points), 1))
        candidates = space.candidates(vectors)
        if search.start is not None:
            candidates = space.candidates(space.start[None]) + candidates

        if self.race:
            yield from itertools.islice(race(search, candidates, search.left, "race"), self.iterations)
        else:
            indices = search.fresh(search.sample_size(search.left / len(candidates)))
            scores = mean_score(search.fitness(candidates, indices))
            yield Milestone(candidates[scores.argmax()], scores.max(), "grid")

    def _axes(self, space: Space) -> list[Vector]:
        """The values of each weight and each entry of the initial Q, moved within its bounds."""
        given = {space.index(name): levels for name, levels in self.levels.items() if name != ALL_WEIGHTS}
        unpaid = (space.features.fitness <= 0) @ abs(space.features.matrix) > 0

        def axis(index: int) -> Vector:
            if not space.free[index]:
                return space.start[index : index + 1]
            if index >= space.weights.stop:
                levels = _SIGNAL_LEVELS if index < space.signals.stop else _TABLE_LEVELS
                values = given.get(index) or np.multiply(levels, space.unit[index])
            else:
                usual = np.multiply(UNPAID_LEVELS if unpaid[index] else PAID_LEVELS, space.unit[index])
                values = given.get(index) or self.levels.get(ALL_WEIGHTS) or usual
            return np.unique(np.clip(values, space.lower[index], space.upper[index]))

        return [axis(index) for index in range(space.table.stop)]


def _grid_size(axes: list[Vector]) -> int:
    """Exact up to 2**62, which stands for anything larger."""
    sizes = [len(axis) for axis in axes]
    return math.prod(sizes) if np.log2(sizes).sum() < 62 else 2**62


def _points(axes: list[Vector], wanted: int, random: np.random.Generator) -> Vector:
    """The whole grid if it has at most `wanted` points, and otherwise a sample without repeats."""
    size = _grid_size(axes)
    if size == 2**62:
        return np.column_stack([random.choice(axis, wanted) for axis in axes])
    codes = np.arange(size) if size <= wanted else random.choice(size, wanted, replace=False)
    columns = []
    for axis in axes:
        codes, level = np.divmod(codes, len(axis))
        columns.append(axis[level])
    return np.column_stack(columns)
