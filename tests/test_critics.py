import json

import pytest

import fastcritic as fc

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
    assert fc.Critic.load(tmp_path / "critic.json") == STORED


def test_saving_loses_nothing(tmp_path):
    critic = STORED.replace(weights={"é, $x_1$": 0.1 + 0.2, "tiny": 5e-324})
    critic.save(tmp_path / "critic.json")
    assert fc.Critic.load(tmp_path / "critic.json") == critic
    assert json.loads((tmp_path / "critic.json").read_bytes())["version"] == 1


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
