"""Random cohorts with channels, signals and changes, and their comparison with the twin."""

import dataclasses
import functools
import importlib

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic.critics.signals import in_order
from fastcritic.domains.channels import Channel
from fastcritic.domains.finite.changes import changing
from fastcritic.engine import simulate
from tests.twins.examples import EVERYTHING, random_cohort
from tests.twins.learners import live


def motivated_cohort(seed, agent, signals=(), changes=(), scale=0.05, **traits):
    """Random weights on `signals`. There are three channels, of which two are regulated, and a cue."""
    rng, cohort = np.random.default_rng([seed, 1]), random_cohort(seed, agent, **traits)
    domain, size = cohort.domain, len(cohort.domain.states)
    if changes:
        domain = changing(domain, {step: random_cohort(seed + step, agent, **traits).domain for step in changes})
    channels = {
        "heat": Channel(rng.normal(size=size), set_point=0.5),
        "salt": Channel(rng.normal(size=size), set_point=-0.25),
        "x": rng.uniform(0, 3, size),
        "bell": Channel(rng.integers(3, size=size), cue=True),
    }
    domain = domain.replace(channels=channels)
    features, weights = domain.features("table"), in_order({name: rng.normal(0, scale) for name in signals})
    rewards = rng.uniform(-1, 1, len(features.fitness))
    initial_q = None if cohort.initial_q is None else rng.uniform(-1, 1, domain.q_shape)
    return dataclasses.replace(
        cohort, domain=domain, features=features, rewards=rewards, initial_q=initial_q, signals=weights
    )


def assert_equals_twin(cohorts, tolerance=1e-10, **own):
    out = simulate(cohorts, EVERYTHING)
    births = [(cohort, index) for cohort in cohorts for index in cohort.indices]
    for at, (cohort, index) in enumerate(births):
        life, _ = live(cohort, index, out.environment[at], **own)
        assert_array_equal(out.trajectories[at], [step.outcome for step in life.steps])
        assert out.curves[at, -1] == out.fitness[at] == np.cumsum([step.fitness for step in life.steps])[-1]
        assert_allclose(out.q[at], life.q, rtol=tolerance, atol=tolerance)


def run_in_numpy(monkeypatch):
    """Runs the step loops as plain NumPy, which for a few short lifetimes is quicker than compiling them."""
    for module, name in (
        ("engine.simulation", "step_loop"),
        ("engine.tape", "step_loop"),
        ("engine.tape", "backward_loop"),
        ("engine.meter", "replay_loop"),
    ):
        home = importlib.import_module(f"fastcritic.{module}")
        monkeypatch.setattr(home, name, functools.partial(_uncompiled, getattr(home, name)))


def _uncompiled(factory, variant):
    kernel = factory(variant)
    return np.errstate(all="ignore")(getattr(kernel, "py_func", kernel))
