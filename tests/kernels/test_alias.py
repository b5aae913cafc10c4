from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastcritic.domains.domain import Domain
from fastcritic.engine.columns import columns_of, lay_out
from fastcritic.kernels.world import draw_outcome
from fastcritic.mdp import MDP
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
    start = draw_outcome(columns.words, zero, zero + columns.start_place, zero, bits)
    slots = draw_outcome(columns.words, zero, start.place, zero, bits).slot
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
        domain = Domain(name="wide", environments=[mdp], steps=1)
        return len(columns_of(domain, domain.features()).words)

    assert n_columns(92) - n_columns(1) == 127
