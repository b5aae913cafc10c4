"""Dyna, TD-delta-pi and the entropy balance against their twins, and worlds that change."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import entropy

import fastcritic as fc
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.solvers import greedy_policy, policy_values
from fastcritic.domains.grid import Cell
from fastcritic.engine import simulate
from fastcritic.engine.packing import pack
from fastcritic.evaluation.statistics import estimate
from tests.twins.examples import EVERYTHING, TRAITS, certain_mdp, cohort_in
from tests.twins.motivated import assert_equals_twin, motivated_cohort

Q_LEARNING = fc.QLearning(alpha=0.3, gamma=0.9, epsilon=0.2, precision="float64")
DYNA = fc.DynaQ(alpha=0.3, gamma=0.9, epsilon=0.2, precision="float64")
PLUS = fc.DynaQPlus(alpha=0.3, gamma=0.9, epsilon=0.2, kappa=0.05)
BALANCE = fc.EntropyBalance(precision="float64")
FAMILIES = {
    "dyna": [DYNA, DYNA.replace(planning_steps=2, outcomes="counts"), PLUS, PLUS.replace(outcomes="counts")],
    "td-delta-pi": [fc.TDDeltaPi(), fc.TDDeltaPi(mode="literal"), fc.TDDeltaPi(kappa=0.02, crossing_width=5)],
    "entropy-balance": [
        BALANCE,
        BALANCE.replace(tau=0.1, tau_rate=0.5, reward_rate=0.1, low_reward=-0.5, high_reward=0.5),
        BALANCE.replace(tau_rate=0.2, low_entropy=1, high_entropy=1),
    ],
}
KINDS = [TRAITS[name] for name in ("plain", "one state", "all")]


def lived(world, agents, lifetimes=32, **options):
    """With everything recorded, to share the twins' kernels."""
    critics = {label: load_critic(world, "naive").replace(agent=agent) for label, agent in agents.items()}
    return fc.evaluate(world, critics, lifetimes=lifetimes, visits=True, q=True, trajectories=True, **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_learners_side_by_side_against_their_twins(family):
    pairs = [(agent, traits) for agent in FAMILIES[family] for traits in KINDS]
    assert_equals_twin(
        [motivated_cohort(seed, agent, lifetimes=1, **traits) for seed, (agent, traits) in enumerate(pairs)]
    )


@pytest.mark.usefixtures("in_numpy")
@pytest.mark.parametrize(
    "agent",
    [
        fc.Sarsa(alpha=0.3, gamma=0.9, epsilon=0.3, precision="float64"),
        fc.ActorCritic(alpha=0.3, gamma=0.9, eta=0.5, precision="float64"),
        Q_LEARNING.replace(ties="first"),
        DYNA.replace(ties="first", planning_steps=1),
    ],
    ids=str,
)
def test_simple_learners_against_their_twins(agent):
    assert_equals_twin(
        [motivated_cohort(seed, agent, steps=60, lifetimes=1, **kind) for seed, kind in enumerate(KINDS)]
    )


@pytest.mark.usefixtures("in_numpy")
@pytest.mark.parametrize("agent", [fc.Sarsa(alpha=0.5, gamma=0.5), fc.ActorCritic(alpha=0.5, gamma=0.5)], ids=str)
def test_a_constant_reward_gets_its_closed_form_value(agent):
    cohort = cohort_in(certain_mdp([0], [1.0]), agent.replace(initial_q=2.0), steps=30)
    assert simulate([cohort], EVERYTHING).q[0] == pytest.approx(2.0)  # 1 / (1 - gamma) is a fixed point
    [q] = simulate([dataclasses.replace(cohort, agent=agent, steps=1)], EVERYTHING._replace(curve_points=0)).q
    assert (q.max() if agent.name == "sarsa" else q.mean()) == pytest.approx(0.5)


def test_usual_ties_leave_a_learners_stored_data_as_it_was():
    assert "ties" not in fc.QLearning().model_dump()
    assert fc.QLearning(**fc.QLearning(ties="first").model_dump()).first_tie


@pytest.mark.usefixtures("in_numpy")
def test_a_learner_with_tables_takes_signals_too():
    assert_equals_twin([motivated_cohort(0, PLUS.replace(planning_steps=1), ["novelty", "surprise"], steps=40)])


def test_dyna_with_no_planning_is_q_learning():
    cohort = motivated_cohort(0, Q_LEARNING, steps=2000, **TRAITS["all"])
    plain, dyna = (
        simulate([dataclasses.replace(cohort, agent=each)], EVERYTHING)
        for each in (Q_LEARNING, DYNA.replace(planning_steps=0))
    )
    assert_array_equal(dyna.trajectories, plain.trajectories)
    assert_array_equal(dyna.q, plain.q)


def test_only_dyna_q_plus_takes_the_shortcut():
    world = fc.domain("shortcut-maze")
    report = lived(world, {"plus": world.agent, "plain": fc.DynaQ(alpha=1, planning_steps=50)}, 16)
    gate = world.states.index(Cell(3, 8))
    assert np.median(report["plus"].visits[:, gate]) > 100
    assert np.median(report["plain"].visits[:, gate]) < 5


def test_guarded_td_delta_pi_beats_a_random_walk_and_the_literal_form_is_stuck():
    world, walk = fc.domain("dyna-maze", noise=0.1, step_cost=0.001), fc.DynaQ(epsilon=1, planning_steps=0)
    report = lived(
        world, {"guarded": fc.TDDeltaPi(), "walk": walk, "literal": fc.TDDeltaPi(mode="literal")}, steps=4000
    )
    guarded, random, literal = (
        estimate(np.array([policy_values(world.environments[0], greedy_policy(q), 0.95).mean() for q in result.q]))
        for result in report.results.values()
    )
    assert guarded.ci_low > random.ci_high > random.ci_low > literal.ci_high


@pytest.mark.parametrize("target", [0.3, 0.8, 1.2])
def test_the_balance_holds_a_fixed_entropy(target):
    share = target / np.log(4)
    agent = fc.EntropyBalance(gamma=0, low_entropy=share, high_entropy=share)
    report = lived(fc.domain("switching-bandit"), {"fixed": agent}, 8, steps=10_000)
    entropies = [entropy(np.bincount(report.trajectory("fixed", each).action[5000:])) for each in range(8)]
    assert np.mean(entropies) == pytest.approx(target, abs=0.03)


def test_lifetimes_cross_changes_as_the_twin_does():
    timings = [([1], {}), ([40, 41, 100], TRAITS["all"])]
    cohorts = [motivated_cohort(seed, DYNA, changes=steps, **traits) for seed, (steps, traits) in enumerate(timings)]
    assert_equals_twin([*cohorts, motivated_cohort(7, DYNA, changes=[1], n_states=3)])


@pytest.mark.usefixtures("in_numpy")
def test_a_change_to_the_same_world_changes_nothing_even_in_ragged_rows():
    still = motivated_cohort(0, Q_LEARNING, steps=30, lifetimes=8, n_states=2, widest=3000, n_actions=9)
    world = fc.changing(still.domain, dict.fromkeys([5, 9, 500], still.domain))
    moved = dataclasses.replace(still, domain=world, features=world.features("table"))
    assert pack([moved])[0].variant(8).detours
    assert_array_equal(simulate([moved], EVERYTHING).trajectories, simulate([still], EVERYTHING).trajectories)


def test_a_trajectory_is_read_in_the_environment_of_its_time():
    world = fc.domain("blocking-maze")
    steps = lived(world, {"plus": world.agent}, 8).trajectory("plus")
    entered = steps[steps.state != steps.next_state].next_state
    far, near = (entered.index[entered == world.states.index(Cell(3, column))] for column in (0, 8))
    assert near.max() < 1000 <= far.min()
    assert (steps.next_state[:-1].to_numpy() == steps.state[1:])[~steps.terminated[:-1].to_numpy()].all()


def test_ceilings_of_changing_worlds_weigh_each_phase_by_its_steps():
    world = fc.domain("blocking-maze")
    assert world.ceiling() == pytest.approx(1000 / 10 + 2000 / 16)
    assert world.ceiling(500) == pytest.approx(500 / 10)
    assert fc.domain("dyna-maze").ceiling(1400) == pytest.approx(100)
    assert fc.domain("boxes-step").ceiling(10_000) == pytest.approx(0, abs=1e-6)


def corridor(length, starts=(0,)):
    def step(cell, move):
        return [(1.0, max(0, min(cell + move, length - 1)) if cell < length else cell - 1)]

    return fc.from_function(step, [-1, 1], starts if isinstance(starts, dict) else list(starts))


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (lambda: {5: corridor(2)}, "state 2, which the later domain has no way out of"),
        (lambda: {0: corridor(3)}, "changes.0 should be greater"),
        (lambda: {}, "by the step at which"),
        (lambda: {5: fc.combine([corridor(3)] * 2)}, "same number of environments"),
        (lambda: {5: fc.domain(corridor(3), time_limit=4)}, "keep the time limit"),
        (lambda: {5: fc.changing(corridor(3), {2: corridor(3)})}, "changes during a lifetime"),
    ],
)
def test_changes_that_cannot_be_made(later, message):
    with pytest.raises(fc.InputError, match=message):
        fc.changing(corridor(3), later())


def test_a_state_that_a_change_cuts_off_can_be_left():
    world = fc.changing(corridor(3), {5: corridor(2, {0: 1, 2: 0})})
    assert world.environments[1].reachable.all()
    assert world.fingerprint != fc.changing(corridor(3), {6: corridor(2, {0: 1, 2: 0})}).fingerprint
