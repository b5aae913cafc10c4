from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastcritic as fc
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.engine.columns import columns_of, lay_out
from fastcritic.kernels import layout
from fastcritic.kernels.outcomes import draw_outcome
from tests.twins.draws import N_DRAWS, alias_columns

TENTHS = [0.1] * 10 + [0.0]


def draws_of_each(columns):
    size, draws = N_DRAWS // len(columns), Counter()
    for column, (threshold, below, above) in enumerate(columns.tolist()):
        assert column * size <= threshold <= (column + 1) * size
        draws[below] += threshold - column * size
        draws[above] += (column + 1) * size - threshold
    return draws


weights = st.lists(st.sampled_from([0, 1e-12, 1, 2]) | st.floats(0, 1), min_size=1, max_size=70).filter(any)


@settings(max_examples=300)
@given(weights, st.integers(0, 20))
@example(TENTHS, 0)
@example([1] * 5, 0)
@example([1] * 65, 0)
def test_each_outcome_gets_its_share_of_all_draws(weights, spare_width):
    probability = np.array(weights) / sum(weights)
    draws = draws_of_each(alias_columns(probability, len(weights) + spare_width))
    assert set(draws) <= set(np.flatnonzero(probability))
    for outcome, chance in enumerate(probability):
        assert draws[outcome] == pytest.approx(chance * N_DRAWS, abs=len(weights))


def test_extreme_draws_give_possible_outcomes_of_the_row():
    mdp = MDP(
        n_actions=2,
        row_start=[0, 11, 12],
        probability=[*TENTHS, 1],
        next_state=[0] * 12,
        fitness=range(12),
        start=[1],
    )
    columns = lay_out(mdp, np.zeros(12, int))
    edges = np.arange(0, 2**32, 2**20)
    bits = np.concatenate([edges, edges + 2**20 - 1]).astype(np.uint32)
    zero = np.zeros_like(bits)
    start = draw_outcome(columns.words, zero, zero + columns.start_address, zero, bits)
    slots = draw_outcome(columns.words, zero, start.address, zero, bits).slot
    assert set(columns.outcome.ravel()[slots]) == set(range(10))


def test_a_wide_row_widens_no_other_state():
    def n_columns(width):
        mdp = MDP(
            n_actions=1,
            row_start=[0, *range(width, width + 100)],
            probability=[1 / width] * width + [1] * 99,
            next_state=[*range(width), *[0] * 99],
            fitness=[0] * (width + 99),
            start=np.eye(100)[0],
        )
        domain = FiniteDomain(name="wide", environments=[mdp], steps=1)
        return len(columns_of(domain, domain.features()).words)

    assert n_columns(92) - n_columns(1) == 127


def one_row(probability, fitness=0.0):
    """In one state, with a second action so that the word is shared with a choice."""
    size = len(probability)
    paid = np.append(np.broadcast_to(fitness, size), 0.0)
    tables = {"probability": [*probability, 1], "next_state": [0] * (size + 1), "fitness": paid}
    return MDP(n_actions=2, row_start=[0, size, size + 1], start=[1], **tables)


def chances_in(laid, place):
    """Of each outcome of a place's first row, from the words that the kernel reads."""
    first, chances = place >> layout.SHIFT_BITS, Counter()
    columns = np.arange(first, first + (N_DRAWS >> (place & 31)))
    for slot, draws in draws_of_each(np.column_stack([laid.words[columns, 0], 2 * columns, 2 * columns + 1])).items():
        word = (layout.FIRST_OUTCOME, layout.SECOND_OUTCOME)[slot % 2]
        ahead, further = laid.words[slot // 2, word : word + 2].tolist()
        chances[(further,) if ahead == layout.REDRAW else laid.outcome.flat[slot]] += draws / N_DRAWS
    for key in [key for key in chances if isinstance(key, tuple)]:
        redraw = chances.pop(key)
        chances.update({outcome: redraw * chance for outcome, chance in chances_in(laid, *key).items()})
    return chances


@pytest.mark.parametrize(
    "weights",
    [
        [1, 4e-10],
        [1] + [9e-10] * 20_000,
        [1.0] * 70_000,
        0.1 ** np.arange(22),
        np.random.default_rng(0).random(3_000) ** 4,
    ],
    ids=["one rare", "many rare", "all rare", "of every size", "wide"],
)
def test_each_outcome_gets_its_chance_however_rare(weights):
    probability = np.array(weights) / np.sum(weights)
    laid = lay_out(one_row(probability), np.zeros(len(weights) + 1, int))
    chances = chances_in(laid, int(laid.addresses[0]))
    assert_allclose([chances[outcome] for outcome in range(len(weights))], probability, rtol=1e-4)


@pytest.mark.parametrize("chance", [9e-10, 4e-10])
def test_many_rare_outcomes_pay_their_mean(chance):
    mdp = one_row([1 - 20_000 * chance] + [chance] * 20_000, np.arange(20_001) > 0)
    report = fc.evaluate(mdp, {"fitness": 0.0, "step": 0.0}, lifetimes=96, steps=10**6, curve_points=0)
    assert report["critic"].estimate.mean == pytest.approx(10**10 * chance, abs=4 * (10**10 * chance / 96) ** 0.5)


def test_a_rare_start_is_drawn_at_its_rate():
    mdp = one_row([1.0]).replace(
        row_start=range(5),
        probability=[1] * 4,
        next_state=[0] * 4,
        fitness=[0, 0, 1, 1],
        terminated=[True] * 4,
        start=[1 - 1e-5, 1e-5],
        observation=[0, 1],
    )
    report = fc.evaluate(fc.domain(mdp, objective="total"), lifetimes=96, steps=10**6, curve_points=0)
    assert report["naive"].estimate.mean == pytest.approx(10, abs=4 * (10 / 96) ** 0.5)
