"""Critics made of rules: what they pay, and that the exported function and the Gymnasium wrapper pay the same."""

import json

import gymnasium
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.domains import critic_rewards
from fastcritic.domains.finite.features import transitions_at
from fastcritic.optimizers.rules.terms import Terms
from fastcritic.optimizers.rules.variation import Variation

BY_HAND = {
    "fitness": lambda step: step.fitness,
    "stay and thirsty": lambda step: step.state == step.next_state and step.state.thirsty,
    "not changed(row, column)": lambda step: step.state.cell == step.next_state.cell,
    "action in ('eat',) or 1 < row <= 3": lambda step: step.action == "eat" or 1 < step.state.cell.row <= 3,
    "abs(next.row - 2) / 4 - min(fed, 1)": lambda step: abs(step.next_state.cell.row - 2) / 4 - step.state.fed,
    "potential(fed)": lambda step: 0.99 * step.next_state.fed - step.state.fed,
    "action == \u2018up\u2019": lambda step: step.action == "up",
}


def paid(domain, critic):
    features, rewards = critic_rewards(domain, fc.load_critic(domain, critic))
    return rewards[domain.over_outcomes(features.kinds)]


def exported(domain, critic, folder):
    source = fc.export(domain, critic, folder / "reward.py", overwrite=True).read_text()
    assert "fastcritic" not in source.partition("\n")[2]
    exec(source, names := {})
    return names


def random_rules(domain, count=25):
    """As the search would make them."""
    variation = Variation(Terms(domain, {}, None), 100, np.random.default_rng(0))
    rules = {"fitness": 1.0}
    while len(rules) < count:
        rules = variation.changed(rules)
    return fc.Critic(rules, features="rules")


@pytest.mark.parametrize("rule", BY_HAND)
def test_a_rule_pays_what_a_python_function_does(rule):
    domain = fc.domain("hunger-thirst")
    assert_allclose(paid(domain, {rule: 2}), 2 * paid(domain, BY_HAND[rule]))


def test_a_potential_is_the_feature_set_of_that_name_and_keeps_its_discount(tmp_path):
    rooms = fc.domain("three-rooms")  # whose jumps lead to the mean over the starts
    by_state = {
        f"potential {cell}": float(cell.column)
        for cell, start in zip(rooms.states, rooms.environments[0].start, strict=True)
        if start
    }
    assert_allclose(paid(rooms, {"potential(column)": 1}), paid(rooms, by_state), atol=1e-12)
    fc.load_critic(rooms, {"potential(column)": 1}).save(tmp_path / "critic.json")
    assert fc.load_critic(fc.domain("boxes"), tmp_path / "critic.json").discount == 0.9


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("stay and thirst", "Did you mean 'thirsty'"),
        ("action == 'drnk'", "never 'drnk'. Did you mean 'drink'"),
        ("action == drink", "Text needs quotes"),
        ("row = 3", "Write == to compare"),
        ("row == 'top'", "row is a number"),
        ("__import__('os').getcwd()", "is not allowed"),
        ("row ** 999999", "is not allowed"),
        ("potential(next.row)", "state variables alone"),
        ("1 / row", "not finite"),
    ],
)
def test_a_faulty_rule_is_refused(rule, message):
    with pytest.raises(fc.InputError, match=message):
        paid(fc.domain("hunger-thirst"), {"fitness": 1, rule: 1})


def test_a_file_may_be_just_weights_by_rule_and_a_function_has_none(tmp_path):
    domain = fc.domain("hunger-thirst")
    (tmp_path / "mine.json").write_text(json.dumps({"fitness": 1, "thirsty": -0.1}))
    assert fc.load_critic(domain, tmp_path / "mine.json").features == "rules"
    assert_allclose(paid(domain, {"step": -1}), -1)  # and fitness gets 0
    with pytest.raises(fc.InputError, match="holds no code"):
        fc.load_critic(domain, BY_HAND["fitness"]).save(tmp_path / "code.json")


def table_world():
    columns = ["state", "size", "action", "next_state", "reward", "event"]
    rows = [("a'\"", 1, "go", "b", 1, "odd one"), ("a'\"", 1, "wait", "a'\"", 0, None), ("b", 3, "go", "c", 0, None)]
    return fc.domain(pd.DataFrame([*rows, ("c", 4, "go", "a'\"", -1, "odd one")], columns=columns))


def record_world():
    def order(state, amount):
        return [
            (0.5, {"stock": min(state["stock"] + amount, 4) - sold, "tags": ("x", sold > 0)}, sold)
            for sold in (0, min(state["stock"], 1))
        ]

    return fc.from_function(order, [0, 2, 3], [{"stock": 0, "tags": ("x", False)}])


@pytest.mark.parametrize(
    "make", ["boxes", "gym:Taxi-v4", lambda: fc.from_map("S.H\n.#.\n..G"), table_world, record_world]
)
def test_the_exported_function_pays_what_the_engine_does(make, tmp_path):
    domain = make() if callable(make) else fc.domain(make)
    critic, outcomes = random_rules(domain), domain.outcomes
    critic = critic.replace(weights=critic.weights | {f"event({name!r})": 0.5 for name in domain.events})
    reward, entries = (
        exported(domain, critic, tmp_path)["reward"],
        np.arange(0, len(outcomes.state), len(outcomes.state) // 300 + 1),
    )
    flags, found = domain.event_kinds.flags[domain.over_outcomes(domain.event_kinds.kinds)], []
    for at, step in zip(entries, transitions_at(domain, entries), strict=True):
        step = step._replace(state=outcomes.state[at], next_state=outcomes.next_state[at]) if make == "boxes" else step
        found.append(reward(*step, *([np.array(domain.events)[flags[at]].tolist()] if domain.events else [])))
    assert_allclose(found, paid(domain, critic)[entries], atol=1e-9)


def test_rules_are_paid_alike_in_a_layout_that_no_search_saw(tmp_path):
    domain = fc.domain("gym:minigrid:MiniGrid-DoorKey-5x5-v0")
    critic = fc.load_critic(domain, random_rules(domain))
    names, env = (
        exported(domain, critic, tmp_path),
        fc.gym.CriticReward(gymnasium.make("MiniGrid-DoorKey-8x8-v0"), critic),
    )
    env.reset(seed=5)
    rewards = set()
    for action in np.random.default_rng(0).integers(6, size=100).tolist():
        before = names["variables"](env)
        _, reward, terminated, _, info = env.step(action)
        assert reward == pytest.approx(
            names["reward"](before, action, names["variables"](env), info["fitness"], terminated)
        )
        rewards.add(reward)
    assert len(rewards) > 5


def test_the_wrapper_pays_a_step_that_the_model_lacks():
    model = fc.domain("gym:FrozenLake-v1", is_slippery=False)
    env = fc.gym.CriticReward(gymnasium.make("FrozenLake-v1"), {"next.row - row": 1, "action == 'up'": 10}, model)
    moves = set()
    for seed in range(20):
        env.reset(seed=seed)
        state, reward, *_ = env.step(2)  # right, which may slip down
        assert reward == state // 4
        moves.add(state)
    assert 4 in moves


def test_the_command_writes_a_table_and_every_outcome_and_loses_no_edit(tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps({"fitness": 1, "row < 2 and not thirsty": -0.25}))

    def run(name, *more):
        arguments = ["export", "hunger-thirst", "--critic", str(tmp_path / "mine.json"), "--out", str(tmp_path / name)]
        return CliRunner().invoke(main, [*arguments, *more])

    assert [run(name).exit_code for name in ("r.tex", "r.csv", "r.tex", "r.txt")] == [0, 0, 0, 2]
    assert "$-$0.25" in (tmp_path / "r.tex").read_text()
    table = pd.read_csv(tmp_path / "r.csv")
    assert_allclose(table["reward"], table["fitness"] - 0.25 * ((table["row"] < 2) & ~table["thirsty"]))
    (tmp_path / "r.py").write_text("# mine")
    assert (run("r.py").exit_code, (tmp_path / "r.py").read_text()) == (2, "# mine")
    assert run("r.py", "--overwrite").exit_code == 0
