"""The learners without a table, against their twins and against known values."""

import gymnasium
import numpy as np
import pytest

import fastcritic as fc
from fastcritic.engine import Recording, SimulatorCohort, cohorts_of, simulate
from fastcritic.engine.simulators import learners, running
from fastcritic.engine.simulators.networks import new_normalizer
from fastcritic.engine.simulators.table_world import inputs_of
from fastcritic.kernels.simulators import dqn, ppo, tiles
from fastcritic.kernels.simulators.frame import OF_LEARNER
from tests.twins import approximate

CAR = fc.domain("gym:MountainCar-v0")
SMALL = {"net_arch": (3, 2), "learning_rate": 0.02}


def born(domain, agent, steps, record=None, weights=None):
    cohort = SimulatorCohort(domain, weights or {"fitness": 1.0}, 1.0, agent, steps, 3, range(1))
    return running.new_life(cohort, record or Recording())[:3]


def stepped(task, time_limit):
    """Any wrapper keeps a task from being compiled, so that the twin can step the same environment."""
    return gymnasium.wrappers.TransformReward(gymnasium.make(task, max_episode_steps=time_limit), lambda paid: paid / 2)


def arrays(networks, shift=0, n_extra=None):
    found = [each for at in range(len(networks.layers)) for layer in networks.weights(at, shift) for each in layer]
    return found if n_extra is None else [*found, networks.arena.memory[networks.extra + shift :][:n_extra]]


def assert_alike(ours, twins):
    ours, twins = (np.concatenate([each.ravel() for each in own]) for own in (ours, twins))
    assert abs(twins).max() > 0.01
    np.testing.assert_allclose(ours, twins, atol=5e-4 * abs(twins).max())


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("task", ["CartPole-v1", "Pendulum-v1"])
def test_ppo_has_the_finite_difference_gradient_and_the_weights_of_its_twin(task, normalized):
    sizes = {"n_steps": 31, "batch_size": 13, "n_epochs": 2, "clip_range": 0.03, "ent_coef": 0.1}
    agent, random = fc.PPO(**SMALL, **sizes, norm_obs=normalized, norm_reward=normalized), np.random.default_rng(0)
    life, world, spaces = born(fc.domain(stepped(task, 17)), agent, 1000)
    (learner, networks), normalizer = learners.new_ppo(agent, spaces, random), new_normalizer(agent, spaces)
    weights = arrays(networks, 0, len(spaces.bounds))
    twin = approximate.Ppo(agent, weights, stepped(task, 17), world.seed % 2**31)
    for _ in range(2):
        noise = (random.standard_normal if spaces.bounds else random.random)((31, 1))
        order = np.concatenate([random.permutation(31) for _ in range(2)])
        ppo.live(life, learner, normalizer, noise, order, agent.learning_rate)
        twin.live(noise, order)
    assert_alike(arrays(networks, networks.arena.size, len(spaces.bounds)), twin.gradient)
    assert_alike(weights, twin.weights)


@pytest.mark.parametrize("normalized", [False, True])
def test_dqn_has_the_finite_difference_gradient_and_the_weights_of_its_twin(normalized):
    sizes = {"buffer_size": 40, "learning_starts": 10, "batch_size": 7, "target_update_interval": 9, "tau": 0.7}
    agent = fc.DQN(**SMALL | {"net_arch": (5, 4)}, **sizes, norm_obs=normalized, norm_reward=normalized)
    life, world, spaces = born(fc.domain(stepped("CartPole-v1", 17)), agent, 300)
    learner, networks = learners.new_dqn(agent, spaces, 300, 300, np.random.default_rng(1))
    twin = approximate.Dqn(agent, arrays(networks), stepped("CartPole-v1", 17), world.seed % 2**31)
    twin.live(72, 300, approximate.uniforms(int(life.counters[OF_LEARNER, 0])))
    normalizer = new_normalizer(agent, spaces)
    for until in (30, 72):
        dqn.live(life, learner, normalizer, until, agent.learning_rate)
    assert abs(twin.gradient[0]).max() > 0
    assert_alike(arrays(networks, networks.arena.size), twin.gradient)
    assert_alike(arrays(networks), twin.weights)


@pytest.mark.parametrize(("trace_decay", "task"), [(0.0, "MountainCar-v0"), (0.8, "CartPole-v1")])
def test_tile_sarsa_makes_the_choices_of_its_twin(trace_decay, task):
    domain = fc.domain(f"gym:{task}", time_limit=70, objective="total")
    agent = fc.TileSarsa(alpha=0.5, epsilon=0.2, trace_decay=trace_decay, tilings=4, tiles=3, initial_q=0.5)
    weights = {"fitness": 1.0, "next.velocity": 30.0}
    report = fc.evaluate(domain, weights, agent=agent, steps=700, seed=3, lifetimes=1, trajectories=True)
    steps, (life, *_) = report.trajectory("critic"), born(domain, agent, 700, weights=weights)
    q = approximate.tile_sarsa(agent, domain, steps, approximate.uniforms(int(life.counters[OF_LEARNER, 0])))
    coder = learners.tile_coder(agent, domain)
    tiles.live(life, coder, 700)
    last = steps[[f"next.{name}" for name in domain.variables]].to_numpy()[-1]
    cells = coder.weights[coder.active.reshape(-1, 8)[:4, :1] + np.arange(8)].sum(axis=0)
    found = cells[::2] + cells[1::2] * coder.numbers[tiles.CREDIT, 0] if trace_decay else cells
    np.testing.assert_allclose(found[: len(domain.actions)], q(last), atol=1e-4)


def episode_lengths(episodes, lifetimes, **settings):
    domain = fc.domain(CAR, time_limit=5000, episodes=episodes)
    agent = fc.TileSarsa(gamma=1, epsilon=0, **settings)
    curves = fc.evaluate(domain, agent=agent, lifetimes=lifetimes, curve_points=episodes)["naive"].curves
    return -np.diff(curves.mean(axis=0), prepend=0)


@pytest.mark.parametrize(("alpha", "early", "late"), [(0.1, 200, 138), (0.2, 165, 130), (0.5, 143, 120)])
def test_tile_coding_gives_figure_10_2_of_sutton_and_barto(alpha, early, late):
    lengths = episode_lengths(500, 24, alpha=alpha, trace_decay=0)
    assert [lengths[90:110].mean(), lengths[-20:].mean()] == pytest.approx([early, late], rel=0.1)


def test_tile_coding_gives_figure_12_10_of_sutton_and_barto():
    one_step = min(episode_lengths(50, 24, alpha=alpha, trace_decay=0).mean() for alpha in (1.0, 1.25, 1.5))
    assert one_step == pytest.approx(228, rel=0.1)
    assert episode_lengths(50, 24, alpha=1, trace_decay=0.95).mean() == pytest.approx(180, rel=0.1)


@pytest.mark.parametrize("agent", [fc.TileSarsa(), fc.PPO(n_steps=256), fc.DQN(learning_rate=1e-3)], ids=str)
def test_a_lifetime_is_the_same_alone_among_others_and_in_short_calls(agent, monkeypatch):
    pole = fc.domain("gym:CartPole-v1")

    def scores(indices, jobs):
        return simulate(
            list(cohorts_of(pole, fc.load_critic(pole, "naive"), agent, 900, 5, indices)), jobs=jobs
        ).fitness

    together = scores(range(10), 2)
    monkeypatch.setattr(learners, "_TILE_STEPS", 7)
    monkeypatch.setattr(learners, "_DQN_STEPS", 7)
    assert [scores(range(at, at + 1), 1)[0] for at in (2, 9)] == together[[2, 9]].tolist()
    assert len(set(together)) == 10


@pytest.mark.parametrize("agent", ["tile-sarsa", "ppo", "dqn"])
def test_an_infinite_reward_is_reported_as_divergence(agent):
    report = fc.evaluate(CAR, {"a": {"1 / velocity": 1}, "b": "naive"}, agent=agent, steps=300, lifetimes=2)
    assert (report["a"].diverged, report["b"].diverged) == (2, 0)


def test_the_episode_return_weighs_each_episode_by_the_steps_before_it():
    report = fc.evaluate("gym:CartPole-v1", steps=600, lifetimes=1, trajectories=True, curve_points=600)
    ends = np.flatnonzero(report.trajectory("naive")["episode ended"]) + 1
    begins = np.append(0, ends)
    counted = np.diff(begins)[np.searchsorted(begins, range(begins[-2] + 1))]  # the return of the next to begin
    np.testing.assert_allclose(report["naive"].curves[0, : len(counted)], np.cumsum(counted))
    assert report["naive"].fitness[0] == pytest.approx(report["naive"].curves[0, -1] / 600)


def corridor(state, action):
    """Going on pays at the far end. `stop` is illegal beyond the start, where it would pay most."""
    if action == "stop":
        return [] if state else [(1.0, 0, 0.0, True)]
    return [(1.0, (state + 1) % 3, float(state == 2), state == 2)]


@pytest.mark.parametrize("agent", [fc.PPO(n_steps=128, learning_rate=3e-3), fc.DQN(target_update_interval=50)], ids=str)
def test_networks_learn_a_finite_domain_by_legal_actions(agent):
    domain = fc.from_function(corridor, ["stop", "on"], [0], objective="total")
    assert domain.legal is not None
    report = fc.evaluate(domain, agent=agent, steps=1500, lifetimes=2, trajectories=True, visits=True)
    steps = report.trajectory("naive")
    assert (steps["action"][steps["state"] != domain.state_numbers[0]] == 1).all()
    assert steps["fitness"][-300:].sum() > 90
    assert report["naive"].fitness[0] == steps["fitness"].sum()
    assert report["naive"].visits[0].tolist() == np.bincount(steps["state"]).tolist()


def test_learners_with_and_without_tables_run_in_one_batch(in_numpy):
    critics = {name: fc.Critic({"fitness": 1}, agent=fc.DQN() if name == "b" else None) for name in "abc"}
    sizes = {"steps": 40, "lifetimes": 2, "events": False}
    together = fc.evaluate("river-swim", critics, **sizes)
    for name, critic in critics.items():
        assert together[name].fitness.tolist() == fc.evaluate("river-swim", critic, **sizes)["critic"].fitness.tolist()
    assert together["a"].fitness.tolist() != together["b"].fitness.tolist()


def test_networks_are_not_fed_what_an_observation_hides():
    seen = fc.domain("cued-shock")
    hidden = seen.replace(environments=[seen.environments[0].replace(observation=np.arange(len(seen.states)) % 2)])
    assert len(np.unique(inputs_of(seen), axis=0)) == seen.q_shape[0]
    assert len(np.unique(inputs_of(hidden), axis=0)) == 2
