"""One lifetime's draws, in the order in which the experiments make them."""

import math

import numpy as np

from tests.twins.draws import N_DRAWS, alias_columns, pick_action, pick_start, words


class Chance:
    def __init__(self, seed, index):
        self.words, self._columns = words(seed, index), {}

    def uniform(self):
        return next(self.words) // 2**8 / 2**24

    def below(self, count):
        return next(self.words) * count // 2**32

    def normal(self):
        return math.sqrt(-2 * math.log(1 - self.uniform())) * math.cos(2 * math.pi * self.uniform())

    def weighted(self, weights):
        return pick_action(weights / weights.sum(), next(self.words))

    def greedy(self, values, epsilon):
        best = values == values.max()
        return pick_action(epsilon / len(values) + (1 - epsilon) * best / best.sum(), next(self.words))

    def start(self, mdp):
        return int(pick_start(mdp, next(self.words)))

    def outcome(self, mdp, state, action):
        """`pick_outcome`, with each row's columns kept, so that the benchmark's twin is not needlessly slow."""
        if (mdp, state, action) not in self._columns:
            edges = mdp.row_start[state * mdp.n_actions : (state + 1) * mdp.n_actions + 1]
            columns = alias_columns(mdp.probability[edges[action] : edges[action + 1]], np.diff(edges).max())
            self._columns[mdp, state, action] = int(edges[action]), columns.tolist()
        (first, columns), draw = self._columns[mdp, state, action], next(self.words) // 2
        threshold, below, above = columns[draw * len(columns) // N_DRAWS]
        return first + (below if draw < threshold else above)
