"""Objectives, counts of events, weighted environments and very wide rows, against what trajectories show."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic.agents import ExpectedSarsa, QLearning
from fastcritic.domains.finite.mdp import RESTART
from fastcritic.engine import Recording, differentiate, simulate
from fastcritic.engine.columns import columns_of
from tests.twins.examples import EVERYTHING, certain_mdp, cohort_in, random_cohort, random_mdp
from tests.twins.lifetime import live, live_all

pytestmark = pytest.mark.usefixtures("use_lanes")

AGENT = ExpectedSarsa(gamma=0.9, tau=0.3)
EPISODIC = {"terminal": 0.25, "jumps": 0.15, "time_limit": 7, "aliased": True}


def changed(cohort, **changes):
    return dataclasses.replace(cohort, domain=cohort.domain.replace(**changes))


def under_time_limit(cohort, limit, **changes):
    return changed(
        cohort, environments=[mdp.replace(time_limit=limit) for mdp in cohort.domain.environments], **changes
    )


def episodes_of(steps):
    """The first step of each whole episode, and its return."""
    ends = [at + 1 for at, step in enumerate(steps) if step.ends_episode]
    return [(first, sum(step.fitness for step in steps[first:end])) for first, end in itertools.pairwise([0, *ends])]


@pytest.mark.parametrize(
    "traits", [{}, {"time_limit": None}, {"time_limit": None, "terminal": 0.02, "jumps": 0}], ids=str
)
def test_each_step_counts_for_the_return_of_the_next_episode_to_begin(traits):
    plain = random_cohort(1, AGENT, 40, 24, **EPISODIC | traits)
    cohort = changed(plain, objective="episode-return")
    out, alone = simulate([cohort], EVERYTHING), simulate([plain], EVERYTHING)
    longer = dataclasses.replace(under_time_limit(plain, plain.domain.environments[0].time_limit or 40), steps=120)
    lives = [episodes_of(life.steps) for life in live_all([longer], out.environment)]
    expected = [np.mean([next(paid for first, paid in life if first >= step) for step in range(40)]) for life in lives]
    assert_allclose(out.fitness, expected)
    assert_array_equal(simulate([cohort]).fitness, out.fitness)
    assert_allclose(differentiate([cohort]).fitness, out.fitness)
    assert_array_equal(differentiate([cohort]).rewards, differentiate([plain]).rewards)
    for kept in ("curves", "visits", "q", "trajectories"):  # the steps after the end of life leave no trace
        assert_array_equal(getattr(out, kept), getattr(alone, kept))


@pytest.mark.parametrize("record", [EVERYTHING, EVERYTHING._replace(q=False)], ids=["alone", "side by side"])
def test_a_lifetime_of_so_many_episodes(record):
    plain = random_cohort(1, AGENT, 98, 24, **EPISODIC)
    cohort = changed(plain, objective="episode-return", episodes=14)
    out = simulate([cohort], record)
    assert len(set(out.steps)) > 5
    for index, life in enumerate(live_all([plain], out.environment)):
        returns = [paid for _, paid in episodes_of(life.steps)[:14]]
        lived = life.steps[: np.flatnonzero([step.ends_episode for step in life.steps])[13] + 1]
        assert out.fitness[index] == pytest.approx(np.mean(returns))
        assert_allclose(out.curves[index], np.cumsum(returns)[1::2])
        assert out.trajectories[index].tolist() == [step.outcome for step in lived]
        assert out.visits[index].sum() == out.steps[index] == len(lived)
        if record.q:
            shorter = dataclasses.replace(plain, steps=len(lived))
            assert_allclose(out.q[index], live(shorter, plain.indices[index], life.environment).q, atol=1e-5)
    assert_array_equal(simulate([cohort]).fitness, out.fitness)
    assert_allclose(simulate([changed(cohort, objective="total")]).fitness, 14 * out.fitness)


def test_in_a_lifetime_of_episodes_a_schedule_counts_those():
    cohort = cohort_in(certain_mdp([0], 1.0, time_limit=3), QLearning(alpha="1:0.5", gamma=0, epsilon=0), steps=6)
    [q] = simulate([changed(dataclasses.replace(cohort, rewards=-cohort.rewards), episodes=2)], Recording(q=True)).q
    assert sorted(q[0]) == pytest.approx([-1, -1, -1, -(1 - 0.25**3)])


def test_an_agent_that_never_arrives_pays_for_its_whole_life():
    cohort = cohort_in(certain_mdp([0, 1], -1.0, terminated=[False, True]), AGENT, steps=500)
    assert simulate([changed(cohort, objective="episode-return")]).fitness == -500


@pytest.mark.parametrize("steps", [3, 200])  # after three steps, most actions are still tied
def test_the_policy_value_solves_the_greedy_policys_linear_equations(steps):
    cohort = changed(random_cohort(2, AGENT, steps, 9, **EPISODIC), objective="policy-value", agent=AGENT)
    out = simulate([cohort], Recording(q=True))
    assert_array_equal(simulate([cohort]).fitness, out.fitness)
    for score, q, environment in zip(out.fitness, out.q, out.environment, strict=True):
        mdp = cohort.domain.environments[environment]
        moves, paid = np.zeros((mdp.n_states, mdp.n_states)), np.zeros(mdp.n_states)
        for outcome, row in enumerate(mdp.row):
            state, action = divmod(row, mdp.n_actions)
            best = q[mdp.observation[state]] == q[mdp.observation[state]].max()
            chance, ahead = mdp.probability[outcome] * best[action] / best.sum(), mdp.next_state[outcome]
            paid[state] += chance * mdp.fitness[outcome]
            if not mdp.terminated[outcome]:
                moves[state] += chance * (mdp.start if ahead == RESTART else np.eye(mdp.n_states)[ahead])
        assert score == pytest.approx(mdp.start @ np.linalg.solve(np.eye(mdp.n_states) - 0.9 * moves, paid), abs=1e-8)


def test_objectives_that_share_lanes_score_as_they_do_alone():
    base = random_cohort(3, AGENT, lifetimes=3, **EPISODIC)
    cohorts = [changed(base, objective=name) for name in ("policy-value", "total", "episode-return")]
    assert_array_equal(simulate(cohorts).fitness, np.concatenate([simulate([each]).fitness for each in cohorts]))


def test_events_are_counted_in_each_domains_own_order_and_change_nothing():
    def eventful(seed, names):
        cohort, rng = random_cohort(seed, AGENT, lifetimes=35, **EPISODIC), np.random.default_rng(seed)
        mdps = cohort.domain.environments
        flags = [{name: rng.random(len(mdp.row)) < 0.4 for name in names} for mdp in mdps]
        return changed(cohort, environments=[mdp.replace(events=own) for mdp, own in zip(mdps, flags, strict=True)])

    cohorts = [eventful(4, "ab"), eventful(5, ""), eventful(6, "cba")]
    counted, traced = simulate(cohorts, Recording(events=True)), simulate(cohorts, EVERYTHING)
    assert_array_equal(counted.fitness, traced.fitness)
    for index, (environment, outcomes) in enumerate(zip(traced.environment, traced.trajectories, strict=True)):
        events = cohorts[index // 35].domain.environments[environment].events
        expected = [flags[outcomes].sum() for flags in events.values()]
        assert counted.events[index].tolist() == expected + [0] * (3 - len(expected))


def test_each_round_gives_the_environments_their_weights():
    cohort = changed(random_cohort(7, AGENT, steps=1, lifetimes=1), weights=[0.25, 0.75])
    rounds = simulate([dataclasses.replace(cohort, indices=range(200))]).environment.reshape(-1, 4)
    assert (rounds.sum(axis=1) == 3).all()
    assert len(np.unique(rounds, axis=0)) == 4


def test_a_wide_row_among_200_actions_widens_no_other_and_is_drawn_fairly():
    mdp = random_mdp(np.random.default_rng(0), n_states=2, n_actions=200, widest=10_000, jumps=0.1)
    wide = int(np.argmax(np.diff(mdp.row_start)))
    preferred = np.where(np.arange(400) % 200 == wide % 200, 0.0, -5.0).reshape(2, 200)
    cohort = cohort_in(mdp, ExpectedSarsa(alpha=1e-9, tau=1), 40_000, lifetimes=8, reward=0.0, initial_q=preferred)
    assert len(columns_of(cohort.domain, cohort.features).words) < 2 * len(mdp.row)

    out = simulate([cohort], EVERYTHING)
    outcomes = np.concatenate(out.trajectories)
    assert_allclose(out.fitness, [mdp.fitness[own].sum() for own in out.trajectories])
    assert_array_equal(np.sum(out.visits, axis=0), np.bincount(mdp.row[outcomes] // 200))
    seen = np.bincount(outcomes, minlength=len(mdp.row))
    expected = np.bincount(mdp.row, seen)[mdp.row] * mdp.probability
    assert not seen[expected == 0].any()
    assert seen[mdp.row == wide].sum() > 50_000
    often = expected > 5
    assert np.mean((seen[often] - expected[often]) ** 2 / expected[often]) < 1.1
