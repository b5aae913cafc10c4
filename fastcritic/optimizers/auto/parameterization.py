"""The few coordinates in which `auto` searches one feature set."""

import numpy as np

from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.auto.basis import RewardBasis
from fastcritic.optimizers.cma import LINEAR_RANGE, MAX_COORDINATE, unwarp, warp
from fastcritic.optimizers.space import Space, Vector

_MOST_OFFSETS = 64  # for weights: what CMA-ES can adapt to in a hundred generations
_SIGNALS_MIXED, _SIGNAL_RANGE = 2, (0.0, 6.0)  # in a first mixture: about how many, and their offsets of either sign


class Parameterization:
    """Maps low-dimensional points to the vectors of a space.

    A point holds the coefficients of the basis rewards, then offsets from their mixture, then the log of an overall
    scale. With few weights each has its own offset. With many, those that a coarser feature set groups share one.
    The first `n_frozen` coordinates stay as they are while a point is refined.
    """

    def __init__(self, space: Space, basis: RewardBasis, from_start: bool) -> None:
        self.space = space
        found = basis.rewards_for(space.features).values()
        rows = [self._row(space.weights, space.reward_unit * space.project(each.rewards)) for each in found]
        prior = [(each.probability, each.low, each.high) for each in found]
        if space.has_table:
            advantages = observed_advantages(space.domain).mean(axis=0).ravel()
            tables = advantages, np.ones_like(advantages)
            rows += [self._row(space.table, space.reward_unit * table) for table in tables]
            prior += [(0.5, 0.0, 9.0), (0.5, -6.0, 6.0)]
        useful = [bool(row[space.free].any()) for row in rows]
        self._basis = np.array(rows)[useful]
        self._prior = np.array(prior)[useful].T
        self._base = space.start if from_start else space.with_weights(np.zeros(len(space.features.names)))

        single = space.free.copy()
        for part in (space.weights, space.table):
            single[part] &= single[part].sum() <= _MOST_OFFSETS
        self._single = np.flatnonzero(single)
        self._groups = np.zeros((0, space.size)) if single[space.weights].any() else self._coarser_groups()
        self.n_coefficients = len(self._basis)
        self.size = self.n_coefficients + len(self._single) + len(self._groups) + 1
        # Signals must be weighed finely against weights, which is slow while coefficients move those weights too.
        self.n_frozen = self.n_coefficients if space.signal_names and single[space.weights].any() else 0

    def _row(self, part: slice, values: Vector) -> Vector:
        row = np.zeros(self.space.size)
        row[part] = values
        return row

    def _coarser_groups(self) -> Vector:
        space, rows = self.space, list[Vector]()
        for name in space.domain.feature_makers:
            coarser = space.domain.features(name)
            present = np.unique(coarser.matrix.indices)
            if len(rows) + len(present) <= _MOST_OFFSETS:
                kinds = space.domain.over_outcomes(coarser.kinds)
                for column in coarser.matrix[:, present].toarray().T:
                    rows.append(self._row(space.weights, space.project(column[kinds])) / space.unit * space.free)
        return np.array([row / abs(row).max() for row in rows if row.any()]).reshape(-1, space.size)

    def to_vectors(self, points: Vector) -> Vector:
        """The vector of each row of points."""
        edges = [self.n_coefficients, self.n_coefficients + len(self._single), -1]
        coefficients, single, grouped, log_scale = np.split(points, edges, axis=1)
        coefficients = np.clip(coefficients, -MAX_COORDINATE, MAX_COORDINATE)
        mixed = self._base + LINEAR_RANGE * np.sinh(coefficients) @ self._basis
        coordinates = warp(self.space, self.space.clip(mixed))
        offsets = grouped @ self._groups
        offsets[:, self._single] += single
        limit = np.maximum(abs(coordinates), MAX_COORDINATE)
        vectors = unwarp(self.space, np.clip(coordinates + offsets, -30, 30))
        vectors[:, : self.space.settings.start] *= np.exp(np.clip(log_scale, -MAX_COORDINATE, MAX_COORDINATE))
        return unwarp(self.space, np.clip(warp(self.space, self.space.clip(vectors)), -limit, limit))

    def sample(self, count: int, random: np.random.Generator) -> Vector:
        """Points with random mixtures. Half also have random offsets for the weights, and half for the rest."""
        probability, low, high = self._prior
        points, shape = np.zeros((count, self.size)), (count, self.n_coefficients)
        points[:, : self.n_coefficients] = random.uniform(low, high, shape) * (random.random(shape) < probability)
        others = self.n_coefficients + np.flatnonzero(self._single >= self.space.weights.stop)
        points[::2, others] = random.normal(0, 2, points[::2, others].shape)
        weights = self.n_coefficients + np.flatnonzero(self._single < self.space.weights.stop)
        points[1::2, weights] = random.normal(0, 3 / np.sqrt(len(weights) + 1), points[1::2, weights].shape)
        signals = self.n_coefficients + np.flatnonzero(np.isin(self._single, np.r_[self.space.signals]))
        if len(signals):
            shape = count, len(signals)
            mixed = random.random(shape) < min(0.7, _SIGNALS_MIXED / len(signals))
            points[:, signals] = random.uniform(*_SIGNAL_RANGE, shape) * random.choice([-1, 1], shape) * mixed
            points[1::2, 1 : self.n_coefficients] = 0  # fitness alone, since a signal may itself be the step cost
        return points
