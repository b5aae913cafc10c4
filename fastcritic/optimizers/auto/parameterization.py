"""The few coordinates in which `auto` searches one feature set."""

import numpy as np

from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.auto.basis import RewardBasis
from fastcritic.optimizers.cma import FARTHEST, KNEE, unwarp, warp
from fastcritic.optimizers.projection import outcome_kinds
from fastcritic.optimizers.space import Space, Vector

_MOST_MOVES = 64  # for weights: what CMA-ES can adapt to in a hundred generations
_SIGNALS_MIXED, _SIGNAL_RANGE = 2, (0.0, 6.0)  # in a first mixture: about how many, and their moves of either sign


class Parameterization:
    """A point is the amounts of some ingredients, which are mixed, then moves from that mixture, then its growth.

    Few weights each have a move of their own. Many move in the groups that smaller feature sets put them in.
    """

    def __init__(self, space: Space, basis: RewardBasis, from_start: bool) -> None:
        self.space = space
        found = basis.ingredients(space.features).values()
        rows = [self._row(space.weights, space.reward_unit * space.project(each.rewards)) for each in found]
        draws = [(each.chance, each.least, each.most) for each in found]
        if space.table.stop > space.table.start:
            advice = observed_advantages(space.domain).mean(axis=0).ravel()
            rows += [self._row(space.table, space.reward_unit * table) for table in (advice, np.ones_like(advice))]
            draws += [(0.5, 0.0, 9.0), (0.5, -6.0, 6.0)]
        useful = [bool(row[space.free].any()) for row in rows]
        self._ingredients = np.array(rows)[useful]
        self._draws = np.array(draws)[useful].T
        self._base = space.start if from_start else space.with_weights(np.zeros(len(space.features.names)))

        own = space.free.copy()
        for part in (space.weights, space.table):
            own[part] &= own[part].sum() <= _MOST_MOVES
        self._own = np.flatnonzero(own)
        self._groups = np.zeros((0, space.size)) if own[space.weights].any() else self._coarser_groups()
        self.n_amounts = len(self._ingredients)
        self.size = self.n_amounts + len(self._own) + len(self._groups) + 1
        # Signals must be weighed finely against weights, which is slow while amounts move those weights too.
        self.n_held = self.n_amounts if space.signal_names and own[space.weights].any() else 0

    def _row(self, part: slice, values: Vector) -> Vector:
        row = np.zeros(self.space.size)
        row[part] = values
        return row

    def _coarser_groups(self) -> Vector:
        space, rows = self.space, list[Vector]()
        for name in space.domain.feature_makers:
            coarser = space.domain.features(name)
            present = np.unique(coarser.matrix.indices)
            if len(rows) + len(present) <= _MOST_MOVES:
                kinds = outcome_kinds(space.domain, coarser)
                for column in coarser.matrix[:, present].toarray().T:
                    rows.append(self._row(space.weights, space.project(column[kinds])) / space.unit * space.free)
        return np.array([row / abs(row).max() for row in rows if row.any()]).reshape(-1, space.size)

    def place(self, points: Vector) -> Vector:
        """The vector of each row of points."""
        amounts, own, grouped, growth = np.split(points, [self.n_amounts, self.n_amounts + len(self._own), -1], axis=1)
        mixed = self._base + KNEE * np.sinh(np.clip(amounts, -FARTHEST, FARTHEST)) @ self._ingredients
        coordinates = warp(self.space, self.space.clip(mixed))
        moves = grouped @ self._groups
        moves[:, self._own] += own
        limit = np.maximum(abs(coordinates), FARTHEST)
        vectors = unwarp(self.space, np.clip(coordinates + moves, -30, 30))
        vectors[:, : self.space.settings.start] *= np.exp(np.clip(growth, -FARTHEST, FARTHEST))
        return unwarp(self.space, np.clip(warp(self.space, self.space.clip(vectors)), -limit, limit))

    def sample(self, count: int, random: np.random.Generator) -> Vector:
        """Points with random mixtures. Half also have random moves in the weights, and half in the rest."""
        chance, least, most = self._draws
        points, shape = np.zeros((count, self.size)), (count, self.n_amounts)
        points[:, : self.n_amounts] = random.uniform(least, most, shape) * (random.random(shape) < chance)
        others = self.n_amounts + np.flatnonzero(self._own >= self.space.weights.stop)
        points[::2, others] = random.normal(0, 2, points[::2, others].shape)
        weights = self.n_amounts + np.flatnonzero(self._own < self.space.weights.stop)
        points[1::2, weights] = random.normal(0, 3 / np.sqrt(len(weights) + 1), points[1::2, weights].shape)
        signals = self.n_amounts + np.flatnonzero(np.isin(self._own, np.r_[self.space.signals]))
        if len(signals):
            shape = count, len(signals)
            mixed = random.random(shape) < min(0.7, _SIGNALS_MIXED / len(signals))
            points[:, signals] = random.uniform(*_SIGNAL_RANGE, shape) * random.choice([-1, 1], shape) * mixed
            points[1::2, 1 : self.n_amounts] = 0  # fitness alone, since a signal may itself be the step cost
        return points
