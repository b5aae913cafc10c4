"""The small functions of a step, called as plain NumPy with one entry a lane."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from fastcritic.kernels.numerics import LOG2_E, exp2
from fastcritic.kernels.policy import choose, epsilon_greedy, exact_weights, sample, softmax, weigh_gaps
from fastcritic.kernels.random import draw_bits, new_stream, next_lattice_point, scramble, uniform
from tests.twins import draws

both_widths = pytest.mark.parametrize("width", [np.float32, np.float64])
LARGEST_DRAW = np.array([2**32 - 1], np.uint32)


def first_words(seeds, indices, count):
    """(draw, lifetime)."""
    stream, words = new_stream(np.array(seeds, np.uint64), np.array(indices, np.uint64)), []
    for _ in range(count):
        stream, bits = draw_bits(stream)
        words.append(bits)
    return np.array(words)


def test_the_hash_is_splitmix64():
    assert scramble(np.zeros(1, np.uint64))[0] == draws.splitmix64(0) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize(("seed", "index"), [(0, 0), (1, 0), (0, 1), (2**64 - 1, 2**63)])
def test_a_stream_equals_its_twin(seed, index):
    assert first_words([seed], [index], 50).ravel().tolist() == list(itertools.islice(draws.words(seed, index), 50))


def test_seeds_0_and_1_have_no_stretch_of_draws_in_common():
    words = first_words([0] * 500 + [1] * 500, [*range(500)] * 2, 200).astype(np.uint64)
    pairs = words[:-1] << 32 | words[1:]
    assert len(np.unique(pairs)) == pairs.size


def test_first_draws_are_uniform_and_unrelated_across_lifetimes():
    values = first_words([0] * 20_000, range(20_000), 4) / 2**32
    assert min(kstest(draw, "uniform").pvalue for draw in values) > 1e-3
    with_neighbours = np.concatenate([values[:, :-1], values[:, 1:]])
    assert abs(np.corrcoef(with_neighbours) - np.eye(8)).max() < 4.5 / np.sqrt(20_000)


@pytest.mark.parametrize("fixed", range(3))
@pytest.mark.parametrize("low", [0, 0x5A5A5A5A, 2**32 - 2**20])
def test_the_three_draws_of_a_word_are_independent_even_where_one_is_rare(fixed, low):
    """Take all the words whose `fixed` draw lies in a sliver. Chance alone would miss each count by about 64."""
    words = (low + np.arange(2**20)) * pow(draws.next_lattice_point(1), -fixed, 2**32) % 2**32
    three = [words := words.astype(np.uint32), next_lattice_point(words), next_lattice_point(next_lattice_point(words))]
    assert np.ptp(three.pop(fixed)) == 2**20 - 1
    counts = np.bincount((three[0] >> 28 << 4 | three[1] >> 28).astype(int), minlength=256)
    assert abs(counts - 2**12).max() <= 32


@both_widths
def test_weights_are_good_to_the_last_bits_and_exact_at_the_ends(width):
    gaps = np.append(np.linspace(0, 39.9, 100_003), 200).astype(width)[None]
    weights = np.empty_like(gaps)
    exact_weights(np.minimum(gaps, 40 if width is np.float32 else 200), weights)
    assert_allclose(weights[0, :-1], np.exp2(-gaps[0, :-1].astype(float)), rtol=4 * np.finfo(width).eps)
    assert weights[0, [0, -1]].tolist() == [1, 0]


@pytest.mark.parametrize("random_bits", [0, 2**32 - 1])
def test_extreme_luck_never_picks_an_action_held_at_the_widest_gap(random_bits):
    gaps = np.full((201, 1), 40, np.float32)
    gaps[100], weights = 0, np.empty_like(gaps)
    mass, _ = weigh_gaps(gaps, weights)
    assert choose(weights, mass, np.array([random_bits], np.uint32)) == 100


@both_widths
def test_exp2_is_good_to_the_last_bits(width):
    x = np.linspace(-100, 100, 100_003).astype(width)
    assert_allclose(exp2(x), np.exp2(x.astype(float)), rtol=3 * np.finfo(width).eps)
    assert exp2(np.zeros(1, width)) == 1


@both_widths
@pytest.mark.parametrize(
    ("row", "tau", "first"),
    [((1000, 999), 1, 0.7310586), ((-1000, -1000), 1, 0.5), ((1, 0), 1e-6, 1.0), ((1, 0), np.inf, 0.5)],
)
def test_softmax_of_extreme_rows(row, tau, first, width):
    q = np.array(row, width)[:, None]
    weights = np.empty_like(q)
    mass, mean = softmax(q, np.array([LOG2_E / tau], width), weights)
    assert_allclose((weights / mass).ravel(), [first, 1 - first], rtol=1e-6)
    assert_allclose(mean, first * row[0] + (1 - first) * row[1], rtol=1e-6)


@pytest.mark.parametrize("epsilon", [0.0, 0.2, 1.0])
def test_tied_actions_share_the_greedy_part(epsilon):
    q, weights = np.array([[1.0], [0.0], [1.0], [1.0]]), np.empty((4, 1))
    mass = epsilon_greedy(q, np.array([epsilon]), weights)
    assert_allclose(weights / mass, epsilon / 4 + (1 - epsilon) * q / 3)


@both_widths
def test_extreme_draws_never_pick_an_action_of_weight_0(width):
    weights = np.zeros((12, 1000), width)
    weights[1:11] = np.random.default_rng(0).uniform(0.01, 1, (10, 1000))
    mass, like = weights.cumsum(axis=0)[-1], np.zeros(1000, np.uint32)
    assert_array_equal(sample(weights, uniform(like + LARGEST_DRAW, mass) * mass, like), 10)
    assert_array_equal(sample(weights, uniform(like, mass) * mass, like), 1)
