import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import shortest_path

from fastcritic._support.errors import InputError
from fastcritic.critics.critic import RandomCritic
from fastcritic.domains.builtin import BUILT_IN
from fastcritic.domains.critics import baselines
from fastcritic.domains.domain import named_critics
from fastcritic.domains.grid import CORNERS, FOUR_ROOMS, MOVES
from fastcritic.domains.loading import load_domain
from fastcritic.engine import simulate
from fastcritic.evaluation.statistics import estimate
from tests.twins.examples import named_cohort
from tests.twins.motivated import run_in_numpy

pytestmark = pytest.mark.usefixtures("use_lanes")


@pytest.mark.parametrize("name", BUILT_IN)
def test_contract(name, monkeypatch):
    run_in_numpy(monkeypatch)
    domain = load_domain(name)
    assert domain.name == name
    assert len(set(map(str, domain.states))) == len(domain.states)
    assert len(set(domain.actions)) == len(domain.actions)
    assert BUILT_IN[name]().fingerprint == domain.fingerprint
    if domain.grid:
        assert len(domain.grid.cell_of_state) == len(domain.states)
        assert len(domain.grid.landmarks) == len(domain.environments)

    assert domain.default_features in domain.feature_sets
    for features in map(domain.features, domain.feature_sets):
        assert len(set(features.names)) == len(features.names)
        assert features.matrix.shape == (len(features.fitness), len(features.names))
        for mdp, kinds in zip(domain.environments, features.kinds, strict=True):
            assert_array_equal(features.fitness[kinds][mdp.possible], mdp.fitness[mdp.possible])

    critics = [name for name, critic in named_critics(domain).items() if not isinstance(critic, RandomCritic)]
    assert set(baselines(domain)) <= set(critics)
    out = simulate([named_cohort(domain, critic, domain.n_per_phase, steps=5) for critic in critics])
    assert set(out.environment) == set(range(domain.n_per_phase))
    assert np.isfinite(out.fitness).all()


@pytest.mark.parametrize(
    ("name", "states", "actions", "environments", "steps", "ceiling"),
    [
        ("three-rooms", 93, 4, 1, 70_000, 6277),
        ("hunger-thirst", 144, 6, 12, 75_000, 19_802),
        ("boxes", 648, 6, 6, 150_000, 15_689),
    ],
)
def test_sizes_and_ceilings(name, states, actions, environments, steps, ceiling):
    domain = load_domain(name)
    assert (*domain.q_shape, len(domain.environments), domain.steps) == (states, actions, environments, steps)
    assert domain.ceiling() == pytest.approx(ceiling, abs=1)


def mean_fitness(name, critic, lifetimes):
    out = simulate([named_cohort(load_domain(name), critic, lifetimes)])
    return estimate(out.fitness, out.environment)


@pytest.mark.parametrize(
    ("name", "critic", "mean", "standard_error"),
    [
        ("three-rooms", "naive", 780, 10),
        ("three-rooms", "simple", 3459, 11),
        ("three-rooms", "delta-v", 5959, 2),
        ("three-rooms", "optimal-value", 0, 0.5),
        ("hunger-thirst", "simple", 7248, 90),
        ("hunger-thirst", "singh", 8297, 101),
        ("boxes", "naive", 12_270, 20),
        ("boxes", "simple", 13_955, 19),
    ],
)
def test_mean_fitness_agrees_with_an_independent_implementation(name, critic, mean, standard_error):
    found = mean_fitness(name, critic, 240)
    assert found.mean == pytest.approx(mean, abs=3.5 * math.hypot(standard_error, found.standard_error))
    assert found.standard_error < max(0.05 * mean, 1)  # or the comparison would show nothing


def test_the_naive_critic_hardly_ever_eats():
    assert mean_fitness("hunger-thirst", "naive", 240).ci_low < 200


def test_corners_are_as_far_apart_as_in_the_report():
    cells = FOUR_ROOMS.cells
    adjacent = [[any(FOUR_ROOMS.neighbour(a, move) == b for move in MOVES) for b in cells] for a in cells]
    distance = shortest_path(np.array(adjacent))
    pairs = itertools.combinations(map(cells.index, CORNERS), 2)
    assert sorted(distance[pair] for pair in pairs) == [5, 5, 7, 10, 10, 15]


@pytest.mark.parametrize(
    ("name", "features", "count"),
    [("hunger-thirst", "internal", 4), ("hunger-thirst", "internal-action", 48), ("boxes", "internal", 18)],
)
def test_feature_counts(name, features, count):
    assert len(load_domain(name).features(features).names) == count


def test_slip_makes_every_journey_longer_by_as_much():
    slippery, firm = load_domain("Three_Rooms", slip="0.25"), load_domain("three-rooms")
    assert slippery.ceiling() == pytest.approx(0.75 * firm.ceiling(), abs=0.5)  # but for the last, unfinished one


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("hunger-thurst", {}, "Did you mean 'hunger-thirst'"),
        ("boxes", {"slop": 0.1}, "Did you mean 'slip'"),
        ("boxes", {"slip": 1}, r"slip should be in \[0, 1\)"),
        ("boxes", {"slip": "much"}, "slip should be a valid number"),
    ],
)
def test_a_bad_name_or_parameter_is_refused(name, parameters, message):
    with pytest.raises(InputError, match=message):
        load_domain(name, **parameters)


def test_a_common_parameter_may_be_spelt_with_a_space():
    assert load_domain("three-rooms", **{"time limit": 500}).environments[0].time_limit == 500
