"""Sweeps over part of a life: balanced parts, and lifetimes that pause."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic._support.errors import InputError
from fastcritic.agents import ExpectedSarsa
from fastcritic.engine import BackwardOptions, differentiate, gradient
from fastcritic.engine.gradient import Stretch
from tests.twins.examples import TRAITS, certain_mdp, cohort_in, random_cohort
from tests.twins.gradient import complex_step
from tests.twins.lifetime import live_all

AGENT = ExpectedSarsa(alpha=0.2, gamma=0.9, tau=0.3, precision="float64")


def test_balanced_parts_count_alike():
    cohort = random_cohort(1, AGENT, lifetimes=1, **TRAITS["all"])
    out = differentiate([cohort], BackwardOptions(balance=3, initial_q=True, profile_points=7))
    [life] = live_all([cohort], out.environment)
    since = [complex_step(life, begin) for begin in (0, 50, 100)]
    parts = -np.diff([each.rewards for each in since], axis=0, append=0)
    assert_allclose(out.rewards[0], np.mean([part / abs(part).max() for part in parts], axis=0), atol=1e-9)
    assert_allclose(out.initial_q[0], since[0].initial_q / abs(since[0].initial_q).max(), atol=1e-9)
    assert_array_equal(out.profile, differentiate([cohort], BackwardOptions(profile_points=7)).profile)


@pytest.mark.usefixtures("use_lanes")
@pytest.mark.parametrize("form", ["exact", "literal"])
def test_recomputing_the_tape_changes_no_balanced_sweep(monkeypatch, form):
    cohorts, options = [random_cohort(2, AGENT, steps=500)], BackwardOptions(balance=7, form=form, last_steps=400)
    whole = differentiate(cohorts, options)
    monkeypatch.setattr(gradient, "_plan", lambda *_: (8, 1, 33))
    assert_array_equal(differentiate(cohorts, options).rewards, whole.rewards)


@pytest.mark.parametrize("trace_decay", [0, 0.6])
def test_each_stretch_is_the_truncated_sweep_of_a_life_that_ends_there(trace_decay):
    cohort = random_cohort(3, AGENT.replace(trace_decay=trace_decay), lifetimes=11, **TRAITS["all"])
    stretch = Stretch()
    for stretch.end, lived, new in ((60, 60, 60), (120, 120, 60), (180, 150, 30)):
        found = differentiate([cohort], BackwardOptions(last_steps=60), stretch=stretch)
        wanted = differentiate([dataclasses.replace(cohort, steps=lived)], BackwardOptions(last_steps=new))
        assert_array_equal(found.fitness, wanted.fitness)
        assert_array_equal(found.rewards, wanted.rewards)


def test_a_paused_life_goes_on_under_its_new_rewards():
    """Only action 0 pays fitness. It is first rewarded, and then punished."""
    cohort, stretch = (
        cohort_in(certain_mdp([0], [[1.0, 0, 0, 0]]), AGENT.replace(tau=0.05), 2000, 8),
        Stretch(1000),
    )
    first = differentiate([cohort], stretch=stretch).fitness
    stretch.end = 2000
    second = differentiate([dataclasses.replace(cohort, rewards=-cohort.rewards)], stretch=stretch).fitness - first
    assert first.min() > 900
    assert 0 < second.min() <= second.max() < 300


def test_a_pause_between_episodes_counts_no_episode_under_way():
    cohort = cohort_in(certain_mdp([0], 1.0, terminated=True), AGENT, 20, 8)
    cohort = dataclasses.replace(cohort, domain=cohort.domain.replace(objective="episode-return"))
    assert_array_equal(differentiate([cohort], stretch=Stretch(10)).fitness, 1)


def test_changing_rewards_cannot_choose_a_float_width():
    with pytest.raises(InputError, match="float64"):
        differentiate([random_cohort(0, AGENT.replace(precision="auto"))], stretch=Stretch(10))
