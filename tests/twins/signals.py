"""Every signal from its definition, with dense tables and the whole history at hand."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln
from scipy.stats import entropy

from fastcritic.domains.finite.mdp import RESTART

DEFAULTS = {"prior": 1, "limit": 100, "threshold": 0.1, "target": 0.5, "sharpness": 10, "m": 2, "n": 4, "band": 0}


class Move(NamedTuple):
    state: int
    next_state: int  # the same state, after a jump
    pair: tuple[int, int]
    arrival: int  # an observation, or one past the last after a jump
    fitness: float


def move_of(domain, mdp, outcome):
    state, action = divmod(mdp.row[outcome], mdp.n_actions)
    jumped, reached = mdp.next_state[outcome] == RESTART, mdp.next_state[outcome]
    arrival = domain.q_shape[0] if jumped else mdp.observation[reached]
    return Move(state, state if jumped else reached, (mdp.observation[state], action), arrival, mdp.fitness[outcome])


def dirichlet_divergence(after, before):
    def log_beta(counts):
        return gammaln(counts).sum() - gammaln(counts.sum())

    return log_beta(before) - log_beta(after) + (after - before) @ (digamma(after) - digamma(after.sum()))


def running_mean(values, rate, start):
    for value in values:
        start = start + rate * (value - start)
    return start


class Twin:
    """One signal in one lifetime. Each method gives the signal of that name for the last move."""

    def __init__(self, domain, text):
        name, _, given = text.removesuffix(")").partition("(")
        self.given = DEFAULTS | dict(each.split("=") for each in given.split(", ") if each)
        self.domain, self.level = domain, getattr(self, name.replace("-", "_"))
        self.size = domain.q_shape[0] + bool((domain.outcomes.next_state == RESTART).any())
        self.moves, self.levels = [], [np.inf]

    def __call__(self, move):
        self.moves.append(move)
        self.last = move
        self.levels.append(self.level())
        return max(0, self.levels[-1] - self.levels[-2]) if "mode" in self.given else self.levels[-1]

    def setting(self, name, default=None):
        return float(self.given.get(name, default))

    @property
    def tries(self):
        return [move for move in self.moves if move.pair == self.last.pair]

    @property
    def arrivals(self):
        return sum(move.arrival == self.last.arrival for move in self.moves)

    def count(self):
        return len(self.tries) ** -0.5

    def state_count(self):
        return self.arrivals**-0.5

    def first_try(self):
        return float(len(self.tries) == 1)

    def first_visit(self):
        return float(self.arrivals == 1)

    def novelty(self):
        earlier = [move.arrival for move in self.moves[:-1]]
        return -np.log((earlier.count(self.last.arrival) + 1) / (len(earlier) + self.size))

    def dirichlet(self, tries):
        seen = np.bincount([move.arrival for move in tries], minlength=self.size) if tries else np.zeros(self.size)
        return seen + self.setting("prior") / self.size

    def information_gain(self):
        return dirichlet_divergence(self.dirichlet(self.tries), self.dirichlet(self.tries[:-1]))

    def probability(self):
        counts = self.dirichlet(self.tries[:-1])
        return counts[self.last.arrival] / counts.sum()

    def uncertainty(self):
        return 1 - self.probability()

    def surprise(self):
        return min(self.uncertainty() / self.probability(), self.setting("limit"))

    def entropy_drop(self):
        return entropy(self.dirichlet(self.tries[:-1])) - entropy(self.dirichlet(self.tries))

    def familiarity(self):
        same = [(move.pair, move.arrival) == (self.last.pair, self.last.arrival) for move in self.moves[:-1]]
        return running_mean(same, self.setting("rate", 0.05), 0.0)

    def errors(self, after_update=False):
        predicted, found = np.zeros(self.size), []
        for move in self.tries:
            seen = np.eye(self.size)[move.arrival]
            updated = predicted + self.setting("rate", 0.2) * (seen - predicted)
            found.append(abs(seen - (updated if after_update else predicted)).max())
            predicted = updated
        return found

    def mean_error(self, errors):
        return running_mean(errors, self.setting("fast", 0.2), 1.0)

    def prediction_error(self):
        return self.errors()[-1]

    def curiosity(self):
        return float(self.prediction_error() > self.setting("threshold"))

    def predictability(self):
        return 1 - self.prediction_error()

    def intermediate_novelty(self):
        return np.exp(-self.setting("sharpness") * (self.prediction_error() - self.setting("target")) ** 2)

    def step_progress(self):
        return self.errors()[-1] - self.errors(after_update=True)[-1]

    def progress(self):
        return self.mean_error(self.errors()[:-1]) - self.mean_error(self.errors())

    def learning_progress(self):
        return running_mean(self.errors(), self.setting("slow", 0.05), 1.0) - self.mean_error(self.errors())

    def error_surprise(self):
        return min(self.prediction_error() / (self.mean_error(self.errors()[:-1]) + 1e-6), self.setting("limit"))

    def mastery(self):
        return min(1 / (self.mean_error(self.errors()) + 1e-6), self.setting("limit"))

    def channels(self, wanted=lambda channel: not channel.cue, key="of"):
        """(state, channel), each less its set point."""
        known = self.domain.all_channels
        names = self.given[key].split("+") if key in self.given else [name for name in known if wanted(known[name])]
        return np.column_stack([known[name].values - (known[name].set_point or 0) for name in names])

    def channel_error(self):
        changes = [self.channels()[move.next_state] - self.channels()[move.state] for move in self.tries]
        return np.linalg.norm(changes[-1] - running_mean(changes[:-1], self.setting("rate", 0.2), 0.0))

    def gaps(self):
        x = self.channels()
        mean, found = x[self.moves[0].state], []
        for move in self.moves:
            found.append(x[move.next_state] - mean)
            mean = mean + self.setting("rate", 0.05) * found[-1]
        return found

    def heterostasis(self):
        return np.linalg.norm(self.gaps()[-1])

    def stability(self):
        return 1 - self.heterostasis() / np.linalg.norm(np.ptp(self.channels(), axis=0))

    def stillness(self):
        return min(1 / (self.heterostasis() + 1e-6), self.setting("limit"))

    def synchronicity(self):
        moments = running_mean([np.outer(gap, gap) for gap in self.gaps()], self.setting("rate", 0.05), 0.0)
        pairs = itertools.combinations(range(len(moments)), 2)
        return sum(abs(moments[i, j]) / (np.sqrt(moments[i, i] * moments[j, j]) + 1e-6) for i, j in pairs)

    def prototype_novelty(self):
        x = self.channels()
        prototypes = [x[self.moves[0].state]]
        for move in self.moves:
            distance = min(np.linalg.norm(x[move.next_state] - each) for each in prototypes[-16:])
            if distance > self.setting("radius", 1.5):
                prototypes.append(x[move.next_state])
        return distance

    @property
    def body(self):
        return self.channels(lambda channel: channel.set_point is not None)

    def drive(self, deviation):
        outside = np.maximum(abs(deviation) - self.setting("band"), 0)
        return (outside ** self.setting("n")).sum() ** (1 / self.setting("m"))

    def homeostasis(self):
        return -self.drive(self.body[self.last.next_state])

    def drive_reduction(self):
        return self.drive(self.body[self.last.state]) - self.drive(self.body[self.last.next_state])

    def allostasis(self):
        h, cue, effect = self.body, self.channels(lambda channel: channel.cue, "cue").sum(axis=1), 0.0
        for move in self.moves[:-1]:
            miss = h[move.next_state] - h[move.state] - effect * cue[move.state]
            effect = effect + self.setting("rate", 0.1) * miss * cue[move.state] / max(cue[move.state] ** 2, 1)
        set_point = -effect * cue[self.last.next_state]
        return self.drive(h[self.last.state] - set_point) - self.drive(h[self.last.next_state] - set_point)

    def slope(self):
        fitness = [move.fitness for move in self.moves]
        fast, slow = self.setting("fast", 0.1), self.setting("slow", 0.01)
        return running_mean(fitness, fast, 0.0) - running_mean(fitness, slow, 0.0)


def signal_values(domain, names, moves):
    """(step, signal)."""
    twins = [Twin(domain, name) for name in names]
    return np.array([[twin(move) for twin in twins] for move in moves])
