"""What the engine refuses, what it reports while it works, and the memory and cores that it takes."""

import dataclasses
import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcritic._support.errors import InputError
from fastcritic.agents import ExpectedSarsa, QLearning
from fastcritic.domains.loading import load_domain
from fastcritic.engine import BackwardOptions, Recording, differentiate, gradient, simulate, worker_count
from fastcritic.engine.packing import pack
from fastcritic.engine.tape import TapedLanes, blank_tapes, tape_step_bytes
from fastcritic.engine.workers import run_tasks
from tests.twins.examples import EVERYTHING, certain_mdp, cohort_in, named_cohort, random_cohort

pytestmark = pytest.mark.usefixtures("use_lanes")

AGENT = ExpectedSarsa(gamma=0.9, tau=0.3)


def tiny(**changes):
    return dataclasses.replace(cohort_in(certain_mdp([0], 1.0), AGENT, steps=10), **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": np.array([np.nan])}, "rewards should be finite, but holds nan"),
        ({"rewards": np.array([np.inf])}, "rewards should be finite, but holds inf"),
        ({"rewards": np.zeros(2)}, r"rewards should have shape \(1,\), not \(2,\)"),
        ({"initial_q": np.zeros((4, 1))}, r"initial_q should have shape \(1, 4\)"),
        ({"guide": np.full((1, 1, 4), np.nan)}, "guide should be finite"),
        ({"steps": 0}, "steps should be from 1"),
        ({"steps": 2**32}, "steps should be from 1"),
        ({"seed": -1}, "seed"),
        ({"indices": range(-1, 3)}, "indices"),
        ({"indices": range(0, 8, 2)}, "consecutive"),
    ],
)
def test_a_bad_cohort_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        tiny(**changes)


def test_features_of_another_domain_are_refused():
    with pytest.raises(InputError, match="not made for random"):
        simulate([tiny(domain=random_cohort(0, AGENT).domain)])


def test_the_gradient_of_a_greedy_learner_is_refused():
    with pytest.raises(InputError, match="expected-sarsa, not q-learning"):
        differentiate([tiny(agent=QLearning())])


@pytest.mark.parametrize("jobs", [0, -2, 1.5, 10**6])
def test_bad_jobs_are_refused(jobs):
    with pytest.raises(InputError, match="jobs should be from 1"):
        simulate([tiny()], jobs=jobs)


@pytest.mark.parametrize(
    "request_too_much",
    [
        lambda: simulate([tiny(indices=range(10**12))]),
        lambda: simulate([tiny(indices=range(10**5), steps=10**9)], Recording(trajectory=True)),
        lambda: simulate([tiny(indices=range(10**5))], Recording(curve_points=10**9)),
        lambda: differentiate([tiny(indices=range(10**12))]),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_before_it_starts(request_too_much):
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB of memory, and [\d,.]+ GB is free"):
        request_too_much()


def test_nothing_to_run_gives_empty_results():
    for cohorts in ([], [tiny(indices=range(0))]):
        assert simulate(cohorts, EVERYTHING).curves.shape == (0, 7)
        assert differentiate(cohorts).rewards == []


def test_more_curve_points_than_steps():
    assert_array_equal(simulate([tiny(steps=3)], EVERYTHING).curves, [[0, 0, 1, 1, 2, 2, 3]])


def test_progress_adds_up_to_the_steps_asked_for(monkeypatch):
    monkeypatch.setattr(gradient, "MEMORY_BUDGET", 2**20)  # so that tapes are recomputed
    cohorts = [tiny(steps=20_000, indices=range(11)), tiny(indices=range(3))]
    forward, backward = [], []
    simulate(cohorts, EVERYTHING, 2, forward.append)
    differentiate(cohorts, None, 2, backward.append)
    assert sum(forward) == sum(backward) == 11 * 20_000 + 3 * 10


def test_a_long_gradient_keeps_to_its_memory_budget(monkeypatch):
    """Its whole tapes would take 64 MB."""
    monkeypatch.setattr(gradient, "MEMORY_BUDGET", 2**21)
    cohort = random_cohort(0, AGENT, steps=200_000, lifetimes=16)
    differentiate([dataclasses.replace(cohort, steps=1000)], jobs=2)  # compiled and imported before measuring
    tracemalloc.start()
    try:
        out = differentiate([cohort], jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.sum(out.counts) == 16 * 200_000
    assert peak < 2**21


@pytest.mark.parametrize("trace_decay", [0, 0.9, 0.99, 0.998])
@pytest.mark.parametrize("large", [False, True], ids=["one state", "boxes"])
@pytest.mark.parametrize("workers", [1, 64])
def test_ten_million_steps_are_planned_in_under_a_gigabyte(trace_decay, large, workers):
    cohort = named_cohort(load_domain("boxes"), "simple", lifetimes=1) if large else tiny()
    agent = cohort.agent.replace(gamma=0.9999, trace_decay=trace_decay)
    [packed] = pack([dataclasses.replace(cohort, agent=agent, steps=10**7, indices=range(1024))])
    n_lanes, workers, tape_steps = gradient._plan(packed, workers, BackwardOptions())
    checkpoint = TapedLanes(packed, range(n_lanes), n_lanes, blank_tapes(packed, n_lanes, 1), print).checkpoint()
    checkpoint_bytes = sum(map(sys.getsizeof, checkpoint.arrays))
    assert workers * (tape_steps * tape_step_bytes(packed, n_lanes) + 10**7 / tape_steps * checkpoint_bytes) < 1e9


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system cannot pin a process")
def test_one_allowed_cpu_gives_one_worker():
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from fastcritic.engine import worker_count
print(worker_count(None), worker_count(-1))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"1", b"1"]


def test_the_workers_asked_for_run_at_once():
    meeting, met = threading.Barrier(3, timeout=60), []
    run_tasks([lambda _: met.append(meeting.wait())] * 3, worker_count(3))
    assert sorted(met) == [0, 1, 2]


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_stops_the_other_tasks_and_is_raised(failure):
    meeting, late = threading.Barrier(2, timeout=60), []

    def endless(progress):
        meeting.wait()
        while True:
            progress(1)

    def failing(_):
        meeting.wait()
        raise failure

    with pytest.raises(failure):
        run_tasks([endless, failing, late.append], 2)
    assert late == []


def test_worker_threads_are_shut_down_quietly_at_exit():
    code = """
import warnings
from fastcritic.engine.workers import run_tasks
warnings.simplefilter("always", ResourceWarning)
run_tasks([lambda progress: progress(1)] * 2, 2)
"""
    assert subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT) == b""


def test_a_cohort_of_configurations_gives_what_a_cohort_for_each_does():
    cohort, alphas, sizes = random_cohort(0, AGENT), np.array([0.5, 1e-5, 0.2]), np.array([1.0, 2.0, -3.0])
    several = dataclasses.replace(cohort, rewards=sizes[:, None] * cohort.rewards, varied={"alpha": alphas})
    apart = [
        dataclasses.replace(cohort, rewards=size * cohort.rewards, agent=cohort.agent.replace(alpha=alpha))
        for size, alpha in zip(sizes, alphas.tolist(), strict=True)
    ]
    assert len({packed.precision for packed in pack([several])}) == 2
    found, wanted = (simulate([cohort, *each], Recording(q=True)) for each in ([several], apart))
    assert_array_equal(found.q, wanted.q)
