import json

import pandas as pd
import pytest

import fastcritic as fc
from fastcritic.domains.critics import load_critic

# A file of format version 1, which every later release must open.
VERSION_1 = """{"format": "fastcritic-critic", "version": 1, "features": "fitness",
"agent": {"name": "q-learning", "alpha": {"start": 0.5, "end": 0.1, "shape": "linear"}, "epsilon": 0.2},
"weights": {"fitness": 1.5, "step": -0.1}, "initial_q": [[0.0, 1.0]]}"""
STORED = fc.Critic(
    {"fitness": 1.5, "step": -0.1},
    features="fitness",
    agent=fc.QLearning(alpha=fc.Decay(start=0.5, end=0.1), epsilon=0.2),
    initial_q=[[0, 1]],
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_critic_opens_whole(encoding, tmp_path):
    (tmp_path / "critic.json").write_text(VERSION_1, encoding=encoding, newline="\r\n")
    assert fc.Critic.load(tmp_path / "critic.json") == STORED.replace(version=1)


@pytest.mark.parametrize(("changes", "version"), [({}, 2), ({"initial_q": None}, 1), ({"version": 1}, 1)])
def test_saving_loses_nothing(changes, version, tmp_path):
    critic = STORED.replace(weights={"é, $x_1$": 0.1 + 0.2, "tiny": 5e-324}, **changes)
    critic.save(tmp_path / "critic.json")
    assert fc.Critic.load(tmp_path / "critic.json") == critic
    assert json.loads((tmp_path / "critic.json").read_bytes())["version"] == version


def ring(states, actions):
    rows = [(state, action, states[at - 1], 1) for at, state in enumerate(states) for action in actions]
    return fc.domain(pd.DataFrame(rows, columns=["state", "action", "next_state", "fitness"]))


def stored_with(initial_q, **version):
    return {"weights": {"fitness": 1.0, "step": 0.0}, "initial_q": initial_q, **version}


def test_a_version_1_table_of_q_keeps_its_states_and_actions(tmp_path):
    domain, path = ring("cab", "zxy"), tmp_path / "critic.json"
    path.write_text(json.dumps(stored_with([[1, 2, 3], [4, 5, 6], [7, 8, 9]], version=1)))
    opened = load_critic(domain, path)
    assert (domain.states, domain.actions) == (["a", "b", "c"], ("x", "y", "z"))
    assert opened.initial_q == [[5, 6, 4], [8, 9, 7], [2, 3, 1]]
    opened.save(path)
    assert load_critic(domain, opened) == load_critic(domain, opened.to_data()) == load_critic(domain, path) == opened


def test_a_version_1_table_of_q_keeps_its_places_in_combined_tables():
    domain = fc.combine([ring("db", "yx"), ring("cab", "xy")])
    opened = load_critic(domain, stored_with([[1, 2], [3, 4], [5, 6], [7, 8]], version=1))
    assert domain.actions == ("x", "y")
    assert dict(zip(domain.states, opened.initial_q, strict=True)) == {
        "d": [2, 1],
        "b": [4, 3],
        "c": [6, 5],
        "a": [8, 7],
    }


def test_a_table_of_q_without_a_version_is_refused_only_where_the_versions_differ():
    assert fc.load_critic(ring([1, 0], "x"), stored_with([[1], [2]])).initial_q == [[1], [2]]
    with pytest.raises(fc.InputError, match='Add "version": 2'):
        fc.load_critic(ring("ba", "x"), stored_with([[1], [2]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:100], "line 2"),
        ("[1, 2]", "one JSON object"),
        ('{"version": 99, "weights": {"a": 1}}', "version 99"),
        ('{"weights": {"a": NaN}}', "finite"),
        ('{"weights": {"a": "one"}}', "weights.a"),
        ('{"weights": {"a": 1, "a": 2}}', "given twice"),
        ('{"weights": {"a": 1}, "feature": "table"}', "Did you mean 'features'"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "critic.json").write_text(text)
    with pytest.raises(fc.InputError, match=f"critic.json.*{message}"):
        fc.Critic.load(tmp_path / "critic.json")
