"""Searches, sweeps and the ways out, on simulators."""

import runpy

import gymnasium
import numpy as np
import pytest

import fastcritic as fc
from fastcritic.optimizers.search import Search

HASTY = fc.PPO(n_steps=64, n_epochs=2, net_arch=(8,), learning_rate=0.01)


def test_a_search_with_a_network_finds_rules_that_help_and_resumes(tmp_path, monkeypatch):
    def search(out):
        return fc.optimize("gym:MountainCar-v0", agent=HASTY.replace(norm_obs=True), steps=1500, budget=150, out=out)

    simulate, calls = Search._simulate, []

    def interrupted(self, cohorts):
        calls.append(len(cohorts))
        if len(calls) == 4:
            raise KeyboardInterrupt
        return simulate(self, cohorts)

    monkeypatch.setattr(Search, "_simulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        search(tmp_path)
    monkeypatch.setattr(fc.Optimized, "save", lambda *_: None)
    result = search(tmp_path)
    assert calls[4] == calls[3] != calls[0]
    assert {"screening", "deciding", "proved"} <= set(result.history["stage"])
    assert result.lifetimes_used <= 150
    assert len(result.critic.weights) <= 6
    assert result.report.difference("optimized", "naive").ci_low > 0


def test_a_sweep_has_the_lifetimes_of_evaluate(tmp_path):
    critic, sizes = {"fitness": 1, "abs(angle)": -1}, {"steps": 500, "lifetimes": 3}
    spec = {"domain": "gym:CartPole-v1", "critic": critic, **sizes, "grid": {"weights.abs(angle)": [-9.0]}}
    fc.sweep(spec, out=tmp_path, jobs=1)
    rows = fc.load_sweep(tmp_path)
    expected = fc.evaluate("gym:CartPole-v1", critic | {"abs(angle)": -9}, **sizes)["critic"].fitness
    assert rows["fitness"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("task", "rules"),
    [
        ("CartPole-v1", {"action == 'left' and angle > 0": -1, "(action - 0.5) * velocity": 2, "end": -3, "stay": 1}),
        ("Pendulum-v1", {"fitness": 0.1, "torque * sign(angular_velocity)": 2, "potential(cos_angle)": 3, "action": 1}),
    ],
)
def test_the_wrapper_and_the_exported_function_pay_what_a_lifetime_was_paid(task, rules, tmp_path):
    domain, critic = fc.domain(f"gym:{task}"), fc.Critic(rules, features="rules", discount=0.9)
    steps = fc.evaluate(domain, critic, agent=HASTY, steps=60, lifetimes=1, trajectories=True).trajectory("critic")
    before, after = (steps[[side + name for name in domain.variables]].to_numpy() for side in ("", "next."))
    actions = steps[["torque"]].to_numpy() if domain.action_bounds else steps["action"]
    taken = list(zip(before, actions, after, steps["fitness"], steps["terminated"], strict=True))
    exported = runpy.run_path(str(fc.export(domain, critic, tmp_path / "reward.py")))["reward"]
    env = fc.gym.CriticReward(gymnasium.make(task), critic)
    np.testing.assert_allclose([exported(*step) for step in taken], steps["critic reward"], atol=1e-12)
    np.testing.assert_allclose(
        [env.reward_of(fc.Transition(*step)) for step in taken], steps["critic reward"], atol=1e-12
    )
    first, _ = env.reset(seed=0)
    second, reward, terminated, _, info = env.step(taken[0][1])
    assert reward == pytest.approx(exported(first, taken[0][1], second, info["fitness"], terminated))


def test_explain_finds_the_rule_that_a_learner_farms():
    critics = {"swing": {"fitness": 1, "abs(next.velocity)": 200}, "shaped": {"fitness": 1, "potential(position)": 1}}
    found = fc.explain("gym:MountainCar-v0", critics, steps=8000, lifetimes=8, learners=[])
    assert (found["swing"].farmed, found["shaped"].farmed) == (True, False)
    assert found["swing"].exploit.rule == "abs(next.velocity)"
    assert found["swing"].exploit.fitness < -190 < -150 < found["swing"].exploit.rival_fitness
    assert 'The rule "abs(next.velocity)"' in " ".join(str(found).split())
