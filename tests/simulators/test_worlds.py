"""Which way an environment is run, that each is stepped truly, and what a faulty one is told."""

import gymnasium
import numpy as np
import pytest

import fastcritic as fc
from examples.ferry import Ferry
from fastcritic.critics.rules import values_of
from fastcritic.engine import Recording, SimulatorCohort
from fastcritic.engine.simulators import running
from fastcritic.kernels.simulators import frame as at

POLICIES = {  # which reach an ending where there is one
    "MountainCar-v0": lambda seen: 2 * int(seen[1] > 0),
    "MountainCarContinuous-v0": lambda seen: np.array([np.sign(seen[1]) * 0.8], np.float32),
    "CartPole-v1": lambda seen: int(seen[2] > 0),
    "Pendulum-v1": lambda seen: np.array([2 * np.sign(seen[2])], np.float32),
    "Acrobot-v1": lambda seen: 2 * int(seen[5] > 0),
}


@pytest.mark.parametrize("task", POLICIES)
def test_a_compiled_task_takes_the_steps_of_gymnasium(task):
    domain, env, endings = fc.domain(f"gym:{task}"), gymnasium.make(task), 0
    assert domain.dynamics.is_compiled
    assert domain.time_limit == env.spec.max_episode_steps
    cohort = SimulatorCohort(domain, {}, 1.0, fc.PPO(), 1, 0, range(1))
    (life, world, *_), (seen, _) = running.new_life(cohort, Recording()), env.reset(seed=1)
    column, rows = life.frame[:, 0], life.rows
    for _ in range(500):
        column[rows.own :][: len(env.unwrapped.state)] = env.unwrapped.state
        column[at.ACTION : rows.after] = action = POLICIES[task](seen)
        assert at.call_world(world.address, life.frame, life.counters, 1, 0) == 0
        seen, reward, terminated, truncated, _ = env.step(action)
        found = [*column[rows.after : rows.own], column[at.FITNESS], column[at.TERMINATED]]
        assert found == pytest.approx([*seen, reward, float(terminated)], rel=1e-5, abs=1e-6)
        endings += terminated or truncated
        seen = env.reset()[0] if terminated or truncated else seen
    assert endings >= 2


def test_a_compiled_task_starts_and_cuts_its_episodes_as_gymnasium_does():
    report = fc.evaluate("gym:MountainCar-v0", agent={"epsilon": 1}, steps=20_000, lifetimes=1, trajectories=True)
    steps = report.trajectory("naive")
    assert np.flatnonzero(steps["episode ended"]).tolist() == list(range(199, 20_000, 200))
    assert np.quantile(steps["position"][::200], [0, 0.5, 1]) == pytest.approx([-0.6, -0.5, -0.4], abs=0.025)
    assert not steps["velocity"][::200].any()


def changed_gravity():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.gravity = 9.81
    return env


@pytest.mark.parametrize(
    "make",
    [
        changed_gravity,
        lambda: gymnasium.make("MountainCar-v0", goal_velocity=0.01),
        lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Acrobot-v1"), -0.5, 0),
    ],
)
def test_a_modified_task_is_stepped_in_python(make):
    assert not fc.domain(make()).dynamics.is_compiled


def test_a_task_whose_class_was_changed_is_stepped_in_python(monkeypatch):
    monkeypatch.setattr("gymnasium.envs.classic_control.AcrobotEnv.LINK_MASS_2", 1.1)
    assert not fc.domain("gym:Acrobot-v1").dynamics.is_compiled


def test_a_users_environment_keeps_its_names_and_lives_alike_on_processes(monkeypatch):
    domain = fc.domain(Ferry(0.004), time_limit=200)
    assert (list(domain.variables), domain.actions[3]) == (["x", "y", "x_speed", "y_speed"], "north")
    assert fc.domain(Ferry(0.004)).fingerprint == fc.domain(Ferry(0.004)).fingerprint != fc.domain(Ferry()).fingerprint
    monkeypatch.setattr(running, "_WORTH_PROCESSES", 0)
    here, away = (fc.evaluate(domain, steps=300, lifetimes=2, trajectories=True, jobs=jobs) for jobs in (1, 2))
    assert here.trajectory("naive", 1).equals(away.trajectory("naive", 1))
    assert not here.trajectory("naive", 0).equals(here.trajectory("naive", 1))


RULES = [
    "action == 'right' and velocity > 0 or not position <= -0.5",
    "action in ('left', 'none') and -0.55 < next.position <= -0.45",
    "action != 1",
    "(action - 1) * sign(velocity) / (2 + position)",
    "potential(abs(velocity) + (position >= -0.5))",
    "min(velocity, 0) - max(next.velocity, -position) + end + stay + changed(velocity) + step * fitness",
    "velocity not in (0, 1) and +velocity",
]


@pytest.mark.parametrize("rule", RULES)
def test_a_kernel_pays_a_rule_as_it_is_defined(rule):
    domain, critic = fc.domain("gym:MountainCar-v0"), fc.Critic({"fitness": 1, rule: 0.01}, discount=0.9)
    [trace] = fc.evaluate(domain, critic, steps=20_000, lifetimes=1, trajectories=True)["critic"].trajectories
    steps = domain.traced_steps(trace, 0.9)
    assert steps.terminated.any()
    values = values_of(rule, steps)
    assert np.ptp(values)
    np.testing.assert_allclose(domain.trace_columns(trace)["critic reward"], 0.01 * values - 1, rtol=1e-14)


def slide(state, action, parameters, random):
    place = state.place + parameters.speed * action + random.uniform(0.0, 0.01) + random.normal(0.0, 0.001)
    return (min(max(place, -1.0), 1.0), 0), 0.5, place > 0.5


SLIDE = {"variables": {"place": (-1, 1), "other": (0, 1)}, "start": {"place": (-0.1, 0.1), "other": 0}}


def test_a_step_function_is_compiled_with_its_parameters_and_its_own_draws():
    speeds = [{"speed": 0.1}, {"speed": 0.2}]
    domain = fc.from_simulator(slide, **SLIDE, actions=[-1, 1], parameters=speeds, test_parameters={"speed": 0.3})
    assert domain.dynamics.is_compiled
    report = fc.evaluate(domain, {"action": 2}, steps=2000, lifetimes=2, trajectories=True)
    found = []
    for each, lifetime in ((report, 0), (report, 1), (report.test, 0)):
        steps = each.trajectory("critic", lifetime).query("action == 1 and place > -0.9")
        moves = steps["next.place"] - steps["place"]
        found.append(round(moves.mean(), 3))
        assert moves.std() == pytest.approx(np.hypot(0.01 / 12**0.5, 0.001), rel=0.1)
        assert set(each.trajectory("critic", lifetime)["critic reward"]) == {-2, 2}
    assert sorted(found) == [0.105, 0.205, 0.305]


TABLE = np.zeros(3)


def faulty(state, action, parameters):
    """Sound for longer than it is tried out at first."""
    is_due = state.count > 300
    if is_due and parameters.fault == 0:
        raise ValueError("worn out")
    fitness = TABLE[3 * int(is_due and parameters.fault == 1)] + (np.nan if is_due and parameters.fault == 2 else 0)
    count = state.count + (1000 if is_due and parameters.fault == 3 else 1)
    return np.full(2 if is_due and parameters.fault == 4 else 1, count), fitness, False


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *enumerate(
            ["raised ValueError: worn out", "raised IndexError", "the fitness nan", "count = 1301, outside", "in place"]
        )
    ],
)
def test_a_faulty_step_function_gets_one_message(fault, message):
    sizes = {"variables": {"count": (0, 1000)}, "start": {"count": 0}, "actions": ["a", "b"]}
    domain = fc.from_simulator(faulty, **sizes, parameters={"fault": fault})
    assert domain.dynamics.is_compiled
    with pytest.raises(fc.InputError, match=f"The step function faulty .*{message}.* at count = 301 and action"):
        fc.evaluate(domain, steps=400, lifetimes=3)


def test_a_step_function_that_cannot_be_compiled_is_stepped_in_python():
    def lookup(state, action):
        return state, {"kept": float(sorted([str(action.push)])[0] != "")}.get("kept", object()), False

    domain = fc.from_simulator(lookup, **SLIDE, actions={"push": (-1, 1)})
    with pytest.warns(UserWarning, match="Numba cannot compile lookup"):
        assert fc.evaluate(domain, steps=50, lifetimes=1)["naive"].fitness == [50]


class Breaking(Ferry):
    def __init__(self, spoil):
        super().__init__()
        self.spoil, self.age = spoil, 0

    def step(self, action):
        self.age += 1
        observation, reward, *rest = super().step(action)
        return *(self.spoil(observation, reward) if self.age > 1100 else (observation, reward)), *rest


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda seen, reward: 1 / 0, "ZeroDivisionError"),
        (lambda seen, reward: (seen, np.nan), "the reward nan"),
        (lambda seen, reward: (seen * np.nan, reward), "4 finite numbers"),
        (lambda seen, reward: (seen[:3], reward), "4 finite numbers"),
    ],
)
def test_a_faulty_environment_gets_one_message(spoil, message):
    with pytest.raises(fc.InputError, match=message):
        fc.evaluate(Breaking(spoil), steps=1200, lifetimes=1)


def test_an_environment_that_leaves_its_bounds_runs_with_one_warning():
    with pytest.warns(UserWarning, match="outside its observation_space") as warned:
        report = fc.evaluate(Breaking(lambda seen, reward: (seen + 1e9, reward)), steps=1200, lifetimes=2, jobs=1)
    assert len(warned) == 1
    assert np.isfinite(report["naive"].fitness).all()


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: fc.solve("gym:Pendulum-v1"), "needs a table of states.*use evaluate"),
        (lambda: fc.evaluate("gym:Pendulum-v1", agent="q-learning"), "needs a table.*use tile-sarsa, ppo or dqn"),
        (lambda: fc.evaluate("gym:Pendulum-v1", agent="dqn"), "needs discrete actions.*use ppo"),
        (lambda: fc.evaluate("gym:Pendulum-v1", {"torqe": 1}), "Did you mean 'torque'"),
        (lambda: fc.evaluate("gym:Pendulum-v1", agent={"alpha": 0.1}), "Its step size is learning_rate"),
        (lambda: fc.evaluate("gym:Pendulum-v1", fc.Critic(signals={"count": 1})), "signal needs a table"),
        (lambda: fc.optimize("gym:Pendulum-v1", features="table"), "table needs a table.*write rules on cos_angle"),
        (lambda: fc.optimize("gym:Pendulum-v1", method="gradient"), "needs a table.*search for rules"),
        (lambda: fc.optimize("boxes", method="gradient", agent="ppo"), "a learner with a table"),
        (lambda: fc.optimize("gym:Pendulum-v1", agent="sarsa"), "needs a table.*use tile-sarsa, ppo or dqn"),
        (lambda: fc.evaluate("boxes", agent="tile-sarsa"), "is for simulators"),
        (lambda: fc.from_simulator(lambda s, a: np.random.rand(), **SLIDE, actions=[0]), "global generator"),  # noqa: NPY002
        (lambda: fc.from_simulator(slide, **SLIDE | {"start": {"place": 0}}, actions=[0]), "differs in 'other'"),
    ],
)
def test_what_cannot_be_done_says_what_can(work, message):
    with pytest.raises(fc.InputError, match=message):
        work()
