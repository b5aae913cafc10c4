"""The random draws of one lifetime, in Python integers."""

import numpy as np

from fastcritic.kernels.alias import fill_columns

WORD, LONG = 2**32, 2**64
N_DRAWS = 2**31  # an outcome is picked by the top 31 bits of a word


def splitmix64(state):
    z = (state + 0x9E3779B97F4A7C15) % LONG
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % LONG
    z = (z ^ z >> 27) * 0x94D049BB133111EB % LONG
    return z ^ z >> 31


def words(seed, index):
    """SFC32, for ever."""
    first = splitmix64((splitmix64(seed) + index) % LONG)
    second = splitmix64(first ^ splitmix64(index))
    (b, a), (counter, c) = divmod(first, WORD), divmod(second, WORD)
    while True:
        word = (a + b + counter) % WORD
        a, b, c, counter = b ^ b >> 9, 9 * c % WORD, (c * 2**21 + c // 2**11 + word) % WORD, (counter + 1) % WORD
        yield word


def next_lattice_point(word):
    return word * 1812433253 % WORD


def alias_columns(probability, widest):
    """(threshold, outcome below it, outcome from it on) for one row, among rows of up to `widest` outcomes.

    Which draws stand for which outcome is a convention, so it is the product's. That each outcome gets its
    share of them has a test of its own.
    """
    n_columns = 1
    while n_columns < widest - 1:
        n_columns *= 2
    size, columns = len(probability), np.empty((n_columns, 3), np.uint32)
    work = np.empty((2, size), np.int64)
    fill_columns(np.array([0, size]), np.array(probability, float), np.array([0, n_columns]), columns, work)
    return columns


def pick(probability, widest, word):
    columns, draw = alias_columns(probability, widest), word // 2
    threshold, below, above = columns[draw * len(columns) // N_DRAWS].tolist()
    return below if draw < threshold else above


def pick_start(mdp, word):
    starts = np.flatnonzero(mdp.start)
    return starts[pick(mdp.start[starts], len(starts), word)]


def pick_outcome(mdp, state, action, word):
    edges = mdp.row_start[state * mdp.n_actions : (state + 1) * mdp.n_actions + 1]
    return edges[action] + pick(mdp.probability[edges[action] : edges[action + 1]], np.diff(edges).max(), word)


def pick_first_action(n_actions, word):
    return word // 2**12 * n_actions // 2**20


def pick_action(policy, word, offset=0.0):
    return int(np.argmax(np.cumsum(policy) > (word // 2**8 + offset) / 2**24))


def pick_next_action(policy, word):
    return pick_action(policy, word, offset=0.25)
