"""A lifetime is a pure function of its environment, agent, rewards, seed and index."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy.stats import chisquare

from fastcritic.agents import Decay, ExpectedSarsa, QLearning
from fastcritic.engine import BackwardOptions, Recording, differentiate, gradient, lanes, packing, simulate
from fastcritic.engine.cohort import deal_environments
from tests.twins.examples import EVERYTHING, TRAITS, random_cohort

pytestmark = pytest.mark.usefixtures("use_lanes")

SINGLE = ExpectedSarsa(alpha=0.2, gamma=0.9, tau=0.3)
SCHEDULED = SINGLE.replace(alpha=Decay(start=0.5, end=0.1), tau=Decay(start=1, end=0.1, shape="exponential"))
TRACED = SCHEDULED.replace(trace_decay=0.6, precision="float64")


def busy_cohorts(*agents, steps=3000, lifetimes=11, **more):
    return [random_cohort(seed, agent, steps, lifetimes, **TRAITS["all"], **more) for seed, agent in enumerate(agents)]


def entries(result, where=slice(None)):
    """Every field of a result, for `assert_equal`, which compares exactly."""
    return {name: values[where] for name, values in vars(result).items()}


@pytest.mark.parametrize("jobs", [2, 5])
def test_any_number_of_workers(jobs):
    cohorts = busy_cohorts(SINGLE, SCHEDULED, TRACED, QLearning(gamma=0.9), lifetimes=20)
    assert_equal(entries(simulate(cohorts, EVERYTHING, jobs)), entries(simulate(cohorts, EVERYTHING, 1)))
    assert_equal(entries(differentiate(cohorts[:2], jobs=jobs)), entries(differentiate(cohorts[:2], jobs=1)))


@pytest.mark.parametrize(("n_lanes", "group"), [(1, 8), (32, 8), (48, 8), (32, 16)])
def test_any_number_of_lanes_in_groups_of_any_width(use_lanes, n_lanes, group):
    cohorts = busy_cohorts(SINGLE, SCHEDULED, lifetimes=21)
    expected = entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts))
    use_lanes(n_lanes, group)
    assert_equal((entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts))), expected)


def test_the_order_of_phases_that_a_large_world_gets(use_lanes, monkeypatch):
    cohorts = busy_cohorts(SINGLE, SCHEDULED, lifetimes=21)
    expected = entries(simulate(cohorts, EVERYTHING))
    use_lanes(24)
    monkeypatch.setattr(packing, "_CACHED_CELLS", 0)
    assert packing.pack(cohorts)[0].variant(24).prefetches
    assert_equal(entries(simulate(cohorts, EVERYTHING)), expected)


@pytest.mark.parametrize("form", ["exact", "corrected", "literal"])
def test_groups_of_lanes_side_by_side(use_lanes, form):
    cohorts, options = (
        busy_cohorts(SINGLE, SCHEDULED, TRACED, lifetimes=20),
        BackwardOptions(form=form, profile_points=3),
    )
    expected = entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts, options, jobs=5))
    use_lanes(24)
    assert_equal((entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts, options, jobs=1))), expected)


@pytest.mark.parametrize("call_work", [1, 5000])
def test_any_number_of_steps_to_a_call(monkeypatch, call_work):
    cohorts = busy_cohorts(SCHEDULED, TRACED, QLearning(gamma=0.9), steps=300, lifetimes=3)
    options = BackwardOptions(initial_q=True, profile_points=3)
    expected = entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts[:2], options))
    monkeypatch.setattr(lanes, "_CALL_WORK", call_work)
    assert_equal((entries(simulate(cohorts, EVERYTHING)), entries(differentiate(cohorts[:2], options))), expected)


def test_whatever_is_recorded():
    """Without tables to read out, one call runs many groups of lanes in the same memory."""
    cohorts = [
        random_cohort(0, SINGLE.replace(initial_q=1.0), 200, 100, time_limit=9),
        random_cohort(1, SINGLE, 200, 5),
    ]
    bare, full = simulate(cohorts, Recording(curve_points=7), jobs=1), simulate(cohorts, EVERYTHING)
    assert_equal((bare.fitness, bare.curves, bare.episodes), (full.fitness, full.curves, full.episodes))
    assert_array_equal(differentiate(cohorts).fitness, full.fitness)


def test_any_neighbours():
    """Among them are other sizes, widths, lengths, trace depths and objectives, and a learner that diverges."""
    agents = [SINGLE, SCHEDULED, TRACED, TRACED.replace(trace_cutoff=0.05), SINGLE.replace(precision="float64")]
    cohorts = [
        random_cohort(seed, agent, 400 + seed % 2, 1 + seed % 3, guide=seed % 4 == 0, **traits)
        for seed, traits in enumerate(TRAITS.values())
        for agent in agents
    ]
    cohorts.insert(1, dataclasses.replace(cohorts[2], rewards=np.full_like(cohorts[2].rewards, 1e308)))
    options = BackwardOptions(initial_q=True, profile_points=3)
    for run in (lambda batch: simulate(batch, EVERYTHING), lambda batch: differentiate(batch, options)):
        together, first = run(cohorts), 0
        for cohort in cohorts:
            assert_equal(entries(together, slice(first, first := first + len(cohort.indices))), entries(run([cohort])))


@pytest.mark.parametrize("part", [range(8), range(13, 22)])
def test_some_of_64_lifetimes_equal_a_run_of_those_alone(part):
    [cohort] = busy_cohorts(SINGLE, steps=500)
    many, few = (simulate([dataclasses.replace(cohort, indices=each)], EVERYTHING) for each in (range(64), part))
    assert_equal(entries(many, slice(part.start, part.stop)), entries(few))
    assert len(set(many.fitness)) == 64


@pytest.mark.parametrize("form", gradient.FORMS)
@pytest.mark.parametrize("last_steps", [None, 2048, 3001])
def test_a_tape_recomputed_from_checkpoints_equals_a_whole_one(monkeypatch, form, last_steps):
    cohorts = busy_cohorts(SCHEDULED, TRACED, steps=5000, lifetimes=2) + busy_cohorts(SINGLE, steps=4096, guide=True)
    options = BackwardOptions(form=form, last_steps=last_steps, initial_q=True, profile_points=7)
    whole = differentiate(cohorts, options)
    monkeypatch.setattr(gradient, "_plan", lambda *_: (8, 1, 1024))
    assert_equal(entries(differentiate(cohorts, options)), entries(whole))


def test_seeds_0_and_1_share_no_lifetime_and_leave_numpy_alone():
    before = np.random.get_state()  # noqa: NPY002
    [cohort] = busy_cohorts(SINGLE, steps=100, lifetimes=50)
    zero, again, one = (simulate([dataclasses.replace(cohort, seed=seed)], EVERYTHING).fitness for seed in (0, 0, 1))
    assert_array_equal(zero, again)
    assert len({*zero, *one}) == 100
    assert_equal(np.random.get_state(), before)  # noqa: NPY002


def deal(n_environments, seed, indices):
    return deal_environments(n_environments, np.full(len(indices), seed, np.uint64), np.array(indices, np.uint64))


@pytest.mark.parametrize("count", [1, 2, 12])
def test_each_round_deals_every_environment_once(count):
    dealt = deal(count, 0, range(50 * count))
    assert_array_equal(np.sort(dealt.reshape(50, count)), np.tile(range(count), (50, 1)))
    assert_array_equal(deal(count, 0, range(5, 31)), dealt[5:31])


def test_every_order_of_a_round_is_as_likely_and_seeds_differ():
    zero, one = (deal(4, seed, range(4 * 2400)).reshape(-1, 4) for seed in (0, 1))
    _, counts = np.unique(zero, axis=0, return_counts=True)
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 1e-3
    assert (zero == one).all(axis=1).mean() < 2 / 24


def test_the_engine_deals_by_seed_and_index():
    cohorts = busy_cohorts(SINGLE, SINGLE, steps=1, lifetimes=30)
    expected = np.concatenate([deal(2, cohort.seed, cohort.indices) for cohort in cohorts])
    assert_array_equal(simulate(cohorts, EVERYTHING).environment, expected)
