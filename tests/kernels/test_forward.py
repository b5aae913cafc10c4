"""The step loop against its twin, on the same draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastcritic.agents import Decay, ExpectedSarsa, QLearning
from fastcritic.domains.loading import load_domain
from fastcritic.engine import columns, simulate
from fastcritic.engine.precision import MIXED, precision_of
from tests.twins import examples
from tests.twins.examples import EVERYTHING, SHAPES, TRAITS, named_cohort, random_cohort, settings_within
from tests.twins.lifetime import live_all

pytestmark = pytest.mark.usefixtures("use_lanes")

SARSA, Q_LEARNING = ExpectedSarsa(alpha=0.2, gamma=0.9, tau=0.3), QLearning(alpha=0.2, gamma=0.9, epsilon=0.3)
PRECISIONS = {"float32": "auto", "float64": "float64"}
TOLERANCES = {"float32": 2e-5, "float64": 1e-11}


def assert_equals_twin(cohorts, width):
    assert {precision_of(cohort).tables for cohort in cohorts} == {width}
    out = simulate(cohorts, EVERYTHING)
    for at, life in enumerate(live_all(cohorts, out.environment)):
        totals = np.cumsum([step.fitness for step in life.steps])
        states = [step.state for step in life.steps]
        assert_array_equal(out.trajectories[at], [step.outcome for step in life.steps])
        assert out.fitness[at] == totals[-1]
        assert_array_equal(out.curves[at], [totals[point * len(totals) // 7 - 1] for point in range(1, 8)])
        assert_array_equal(out.visits[at], np.bincount(states, minlength=len(life.cohort.domain.states)))
        assert out.episodes[at] == sum(step.ends_episode for step in life.steps)
        assert_allclose(out.q[at], life.q, rtol=TOLERANCES[width], atol=TOLERANCES[width])


@pytest.mark.parametrize("width", PRECISIONS)
@pytest.mark.parametrize("agent", [SARSA, Q_LEARNING], ids=["sarsa", "q-learning"])
def test_every_kind_of_environment_side_by_side(agent, width):
    agent = agent.replace(precision=PRECISIONS[width], initial_q=0.5)
    assert_equals_twin([random_cohort(seed, agent, **traits) for seed, traits in enumerate(TRAITS.values())], width)


@pytest.mark.parametrize("width", PRECISIONS)
@pytest.mark.parametrize(
    ("agent", "setting"), [(SARSA, "alpha"), (SARSA, "tau"), (Q_LEARNING, "alpha"), (Q_LEARNING, "epsilon")]
)
def test_schedules_beside_a_constant(agent, setting, width):
    agent = agent.replace(precision=PRECISIONS[width], initial_q=0.25)
    decays = [Decay(start=0.9, end=0.1, shape=shape, steps=steps) for shape in SHAPES for steps in (None, 60)]
    agents = [agent, *(agent.replace(**{setting: decay}) for decay in decays)]
    assert_equals_twin([random_cohort(seed, each, lifetimes=1) for seed, each in enumerate(agents)], width)


@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
def test_traces_of_several_lengths_side_by_side(traits):
    lengths = [(0.3, 0.2), (0.6, 0.05), (0.6, 0.01), (0.7, 0.03), (0.9, 0.01)]
    agents = [SARSA.replace(trace_decay=decay, trace_cutoff=cutoff, precision="float64") for decay, cutoff in lengths]
    assert_equals_twin([random_cohort(1, agent, lifetimes=1, **traits) for agent in agents], "float64")


@pytest.mark.parametrize("traits", [{}, {"terminal": 0.1, "jumps": 0.1, "time_limit": 7, "widest": 5}])
def test_narrow_columns_give_the_lifetimes_of_wide_ones(monkeypatch, traits):
    narrow, wide = (random_cohort(0, SARSA, steps=2000, **traits) for _ in range(2))
    expected = simulate([narrow], EVERYTHING)
    monkeypatch.setattr(columns, "_suits_narrow", lambda mdp: False)
    assert [columns.columns_of(each.domain, each.features).narrow for each in (narrow, wide)] == [True, False]
    assert_equal(vars(simulate([wide], EVERYTHING)), vars(expected))


def test_a_float32_softmax_over_float64_values_that_float32_could_not_tell_apart():
    agent = SARSA.replace(initial_q=1e9, gamma=1)
    cohort = random_cohort(0, agent, jumps=0.1, time_limit=9)
    assert precision_of(cohort) == MIXED
    out = simulate([cohort], EVERYTHING)
    for at, life in enumerate(live_all([cohort], out.environment)):
        assert_array_equal(out.trajectories[at], [step.outcome for step in life.steps])
        assert_allclose(out.q[at] - 1e9, life.q - 1e9, atol=1e-5)
        assert np.ptp(life.q) > 0.1


shared = {"alpha": settings_within(0.01, 0.5), "gamma": st.floats(0, 1), "precision": st.just("float64")}
agents = st.one_of(
    st.builds(ExpectedSarsa, tau=settings_within(0.05, 3), trace_decay=st.sampled_from([0.0, 0.6]), **shared),
    st.builds(QLearning, epsilon=settings_within(0.01, 1), **shared),
)


@given(examples.seeds, agents, examples.traits)
def test_random_environments_and_learners(seed, agent, traits):
    assert_equals_twin([random_cohort(seed, agent, steps=100, initial_q=True, **traits)], "float64")


def test_three_rooms_at_its_defaults():
    assert_equals_twin([named_cohort(load_domain("three-rooms"), "delta-v", lifetimes=2, steps=1000)], "float32")
