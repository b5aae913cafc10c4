"""The backward sweep against numerical derivatives, plain sweeps and closed forms."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic.agents import Decay, ExpectedSarsa
from fastcritic.engine import BackwardOptions, differentiate
from fastcritic.engine.precision import MIXED, precision_of
from tests.twins import examples
from tests.twins.examples import SHAPES, TRAITS, certain_mdp, cohort_in, random_cohort, settings_within
from tests.twins.gradient import complex_step, plain_sweep
from tests.twins.lifetime import live_all

SINGLE = ExpectedSarsa(alpha=0.2, gamma=0.9, tau=0.3)
DOUBLE = SINGLE.replace(precision="float64")
TRACED = DOUBLE.replace(trace_decay=0.6)


def assert_matches(cohorts, twin=complex_step, tolerance=1e-6, **options):
    """Each derivative to within `tolerance` of itself, or a thousandth of that of the largest."""
    out = differentiate(cohorts, BackwardOptions(initial_q=True, **options))
    for at, life in enumerate(live_all(cohorts, out.environment)):
        expected, scale = twin(life), 2.0 ** out.halvings[at]
        for found, wanted in ((out.rewards[at], expected.rewards), (out.initial_q[at], expected.initial_q)):
            assert_allclose(found * scale, wanted, rtol=tolerance, atol=tolerance * abs(wanted).max() / 1000 + 1e-14)
        swept = life.steps[-options.get("last_steps", len(life.steps)) :]
        assert_array_equal(out.counts[at], np.bincount([step.kind for step in swept], minlength=len(expected.rewards)))
        assert out.fitness[at] == np.cumsum([step.fitness for step in life.steps])[-1]
        if life.cohort.guide is None:
            assert out.surrogate[at] == pytest.approx(expected.objective, rel=tolerance)
    return out


def every_kind(agent, **more):
    return [random_cohort(seed, agent, lifetimes=1, **traits, **more) for seed, traits in enumerate(TRAITS.values())]


@pytest.mark.parametrize("guide", [False, True], ids=["fitness", "guided"])
@pytest.mark.parametrize("agent", [DOUBLE, TRACED], ids=["one step", "traces"])
def test_every_kind_of_environment_side_by_side(agent, guide):
    out = assert_matches(every_kind(agent, guide=guide))
    assert all(abs(gradient).max() > 1e-3 for gradient in out.rewards)


@pytest.mark.parametrize("guide", [False, True], ids=["fitness", "guided"])
def test_float32_is_close(guide):
    cohorts = every_kind(SINGLE, guide=guide)
    assert {precision_of(cohort).tables for cohort in cohorts} == {"float32"}
    assert_matches(cohorts, tolerance=5e-3)


def test_a_float32_softmax_over_float64_tables_is_close():
    cohorts = every_kind(SINGLE.replace(alpha=1e-5))
    assert {precision_of(cohort) for cohort in cohorts} == {MIXED}
    assert_matches(cohorts, tolerance=1e-4)


agents = st.builds(
    DOUBLE.replace,
    alpha=settings_within(0.01, 0.5),
    tau=settings_within(0.1, 3),
    gamma=st.floats(0, 1),
    trace_decay=st.sampled_from([0.0, 0.6]),
)


@given(examples.seeds, agents, examples.traits, st.booleans())
def test_random_environments_and_learners(seed, agent, traits, guide):
    assert_matches([random_cohort(seed, agent, steps=80, lifetimes=1, initial_q=True, guide=guide, **traits)])


def test_lanes_with_different_schedules_traces_and_objectives():
    decays = [Decay(start=0.6, end=0.1, shape=shape, steps=100) for shape in SHAPES]
    agents = [TRACED.replace(**{setting: decay}) for setting in ("alpha", "tau") for decay in decays]
    agents += [TRACED.replace(trace_cutoff=0.05), TRACED.replace(trace_decay=0.5)]
    assert_matches(
        [random_cohort(seed, agent, lifetimes=1, guide=seed % 2, terminal=0.1) for seed, agent in enumerate(agents)]
    )


@pytest.mark.parametrize("last_steps", [2, 40, 150, 1000])
@pytest.mark.parametrize("agent", [DOUBLE, TRACED], ids=["one step", "traces"])
def test_truncated_to_the_last_steps(agent, last_steps):
    cohorts = [random_cohort(5, agent, lifetimes=1, guide=guide, **TRAITS["all"]) for guide in (False, True)]
    assert_matches(cohorts, lambda life: complex_step(life, max(0, 150 - last_steps)), last_steps=last_steps)


def test_gradient_for_the_weights_of_a_linear_critic():
    """By finite differences of the engine's own objective; so small a change alters no choice."""
    cohort, weights = random_cohort(0, DOUBLE, lifetimes=1, terminal=0.1), np.array([0.4, -0.2])
    features = cohort.domain.features("fitness")
    nudged = weights + 1e-7 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
    out = differentiate(
        [dataclasses.replace(cohort, features=features, rewards=row) for row in features.rewards(nudged)]
    )
    assert len(set(out.fitness)) == 1
    assert_allclose(features.matrix.T @ out.rewards[0], (out.surrogate[1:3] - out.surrogate[3:]) / 2e-7, rtol=1e-6)


@pytest.mark.parametrize("form", ["exact", "corrected", "printed", "literal"])
def test_forms_equal_the_plain_sweep(form):
    assert_matches(every_kind(DOUBLE), lambda life: plain_sweep(life, form), form=form)


def test_exploding_adjoints_keep_their_value_and_profile_through_halvings():
    cohorts = [random_cohort(seed, DOUBLE.replace(alpha=0.5), steps=1500, lifetimes=1) for seed in range(8)]
    out = assert_matches(cohorts, lambda life: plain_sweep(life, "corrected"), form="corrected", profile_points=10)
    assert len(set(out.halvings)) >= 3  # lanes side by side, halved never, once and more often
    for profile, life in zip(out.profile, live_all(cohorts, out.environment), strict=True):
        assert_allclose(profile, np.log10(plain_sweep(life, "corrected").sizes.reshape(10, -1).max(axis=1)), atol=1e-6)


def test_a_guide_is_scaled_down_with_the_adjoints():
    cohort = random_cohort(0, DOUBLE, guide=True)
    assert assert_matches([dataclasses.replace(cohort, guide=cohort.guide * 1e12)]).halvings.min() > 0


@pytest.mark.parametrize("agent", [SINGLE, DOUBLE], ids=["float32", "float64"])
def test_adjoints_beyond_any_float_stay_finite(agent):
    cohorts = [random_cohort(seed, agent.replace(alpha=0.9), steps=30_000, lifetimes=1) for seed in range(8)]
    out = differentiate(cohorts, BackwardOptions(form="corrected", initial_q=True, profile_points=5))
    assert out.halvings.max() > 1024
    assert all(0 < abs(gradient).max() < np.inf for gradient in out.rewards)
    assert np.isfinite(out.initial_q).all()
    assert 308 < out.profile.max() < np.inf


def test_profile_of_a_truncated_sweep_is_blank_before_it():
    cohort = random_cohort(0, DOUBLE, steps=200, lifetimes=1)
    whole, part = (differentiate([cohort], BackwardOptions(profile_points=4, last_steps=last)) for last in (None, 100))
    [life] = live_all([cohort], whole.environment)
    assert_allclose(whole.profile[0], np.log10(plain_sweep(life).sizes.reshape(4, -1).max(axis=1)), atol=1e-9)
    assert_array_equal(part.profile[0], [np.nan, np.nan, *whole.profile[0, 2:]])


@pytest.mark.parametrize("agent", [SINGLE, DOUBLE], ids=["float32", "float64"])
def test_two_steps_in_closed_form(agent):
    """With Q = 0, the first step leaves f = alpha in one of four cells, and the second weighs that by a softmax."""
    alpha, gamma, tau = agent.alpha, agent.gamma, agent.tau
    out = differentiate([cohort_in(certain_mdp([0], 1.0), agent, steps=2, reward=0.0)])
    assert out.rewards[0] == pytest.approx([alpha * gamma * alpha * (3 / 16) * alpha / tau], rel=1e-6)


@pytest.mark.parametrize("tau", [1e-6, 1e-200])
def test_a_policy_too_sharp_to_move_has_a_finite_gradient(tau):
    table = np.array([[1.0, 0.0, 0.0, 0.0]])
    cohort = cohort_in(certain_mdp([0], 1.0), SINGLE.replace(tau=tau), 100, 8, reward=0.1, initial_q=table)
    out = differentiate([cohort], BackwardOptions(initial_q=True))
    assert_array_equal(out.rewards, 0)
    assert_array_equal(out.initial_q, 0)
